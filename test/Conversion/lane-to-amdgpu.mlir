// RUN: mla-opt %s --convert-lane-to-amdgpu -o %t
// RUN: FileCheck %s --implicit-check-not=' lane.{{[a-z_]+ [^=]}}' < %t

// mla-eval stops above this pass, so test/Exec runs its output in the simulator. Here LLVM must
// keep the second group of copies in flight across the barrier and the reads.
// RUN: mla-opt %t --pass-pipeline='builtin.module(builtin.module(convert-amdgpu-to-rocdl{chipset=gfx950},convert-to-llvm,reconcile-unrealized-casts))' \
// RUN:   | mla-translate --mla-to-asm | FileCheck %s --check-prefix=ASM --implicit-check-not='vmcnt(0)'
// ASM-LABEL:   {{^}}pipelined:
// ASM-COUNT-4:   buffer_load_dwordx4 {{.*}} lds
// ASM:           s_waitcnt vmcnt(2)
// ASM:           s_barrier
// ASM:           ds_read_b64_tr_b16
// ASM:           s_endpgm

module attributes {tile.target = "gfx950"} {
  // The host's code is left alone.
  // CHECK-LABEL: func.func @entry
  // CHECK-NEXT:    arith.constant 1
  // CHECK-NEXT:    host.launch
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@pipelined workgroups %c1 threads 128 (%data, %c1 : memref<?xf32>, i32)
    return
  }

  module @kernels {
    // CHECK:       llvm.mlir.global internal @pipelined_shared() {{.*}}addr_space = 3{{.*}} !llvm.array<4096 x i8>
    // CHECK-LABEL: llvm.func @pipelined
    // CHECK-SAME:      rocdl.flat_work_group_size = "128,128", rocdl.kernel
    // CHECK-COUNT-4: rocdl.raw.ptr.buffer.load.lds {{.*}} {alias_scopes = [#[[COPIES:.+]]]}
    // CHECK:         amdgpu.memory_counter_wait load(2)
    // CHECK:         llvm.fence syncscope("wavefront") release
    // CHECK-NEXT:    rocdl.s.barrier
    // CHECK-NEXT:    llvm.fence syncscope("wavefront") acquire
    // CHECK:         rocdl.ds.read.tr16.b64 {{.*}} {noalias_scopes = [#[[COPIES]]]}
    func.func @pipelined(%data: !llvm.ptr<1>, %limit: i32) attributes {lane.threads = 128, lane.shared_bytes = 4096} {
      %c0 = arith.constant 0 : i32
      %c16 = arith.constant 16 : i32
      %start = arith.constant 0 : i64
      %thread = lane.thread
      %own = arith.muli %thread, %c16 : i32
      lane.copy_async %data[%start + 0] at %own below %limit to [%c0 + 0]
      lane.copy_async %data[%start + 1024] at %own below %limit to [%c0 + 1024]
      lane.commit
      lane.copy_async %data[%start + 2048] at %own below %limit to [%c0 + 2048]
      lane.copy_async %data[%start + 3072] at %own below %limit to [%c0 + 3072]
      lane.commit
      lane.wait pending 1
      lane.barrier
      %0 = lane.read "tr_b16" [%own + 0] : vector<4xbf16>
      %offset = arith.extui %own : i32 to i64
      lane.store %0, %data[%offset + 4096] : vector<4xbf16>
      return
    }

    // The instruction's first operand is our rhs.
    // CHECK-LABEL: llvm.func @products
    // CHECK:         amdgpu.mfma 16x16x32 %arg1 * %arg0 + %arg2
    // CHECK:         amdgpu.scaled_mfma 16x16x128 {{.*}} vector<32xf4E2M1FN>, {{.*}} vector<32xf8E4M3FN>,
    // CHECK-COUNT-4: llvm.amdgcn.cvt.scalef32.pk.bf16.fp4
    func.func @products(%a: vector<8xbf16>, %b: vector<8xbf16>, %acc: vector<4xf32>, %words: vector<8xi32>,
                        %scale: f32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %one = arith.constant 1.0 : f8E8M0FNU
      %fp8 = vector.bitcast %words : vector<8xi32> to vector<32xf8E4M3FN>
      %fp4 = vector.bitcast %acc : vector<4xf32> to vector<32xf4E2M1FN>
      %0 = lane.mma "mfma_16x16x32" %a, %b, %acc : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      %1 = lane.mma "mfma_scale_16x16x128" %fp8 by %one, %fp4 by %one, %0
          : vector<32xf8E4M3FN>, vector<32xf4E2M1FN> -> vector<4xf32>
      %word = vector.broadcast %scale : f32 to vector<1xf32>
      %nibbles = vector.bitcast %word : vector<1xf32> to vector<8xf4E2M1FN>
      %2 = lane.convert %nibbles by %scale : vector<8xf4E2M1FN> -> vector<8xbf16>
      return
    }

    // CHECK-LABEL: llvm.func @scalars
    // CHECK:         rocdl.update.dpp
    // CHECK:         llvm.amdgcn.permlane32.swap
    // CHECK:         rocdl.exp2
    // CHECK:         math.ceil
    func.func @scalars(%x: f32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %0 = lane.reduce max %x xor 1 : f32
      %1 = lane.reduce max %0 xor 32 : f32
      %2 = math.exp2 %1 : f32
      %3 = math.ceil %2 : f32
      return
    }
  }
}
