// An accumulator is forwarded only to an MFMA of the same opcode and passes.

// RUN: cat %s | %assemble | FileCheck %s
// CHECK:      v_mfma_f32_16x16x32_bf16
// CHECK-NEXT: v_mfma_f32_16x16x32_bf16
// CHECK-NEXT: s_nop 5
// CHECK-NEXT: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}} cbsz:4 blgp:4
// CHECK-NEXT: s_nop 5
// CHECK-NEXT: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}} cbsz:4{{$}}
// CHECK-NEXT: v_mfma_scale_f32_16x16x128_f8f6f4 {{.*}} op_sel_hi:[0,0,0]{{$}}
// CHECK-NEXT: s_nop 9
// CHECK-NEXT: v_mfma_f32_16x16x32_bf16

module attributes {tile.target = "gfx950"} {
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@test workgroups %c1 threads 64 (%data : memref<?xf32>)
    return
  }

  module @kernels {
    func.func @test(%data: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %thread = lane.thread
      %own = llvm.getelementptr %data[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<16xf32>
      %zero = arith.constant dense<0.0> : vector<4xf32>
      %byte = arith.trunci %thread : i32 to i8
      %scale = arith.bitcast %byte : i8 to f8E8M0FNU
      %eight = llvm.load volatile %own : !llvm.ptr<1> -> vector<8xi32>
      %four = llvm.load volatile %own : !llvm.ptr<1> -> vector<4xi32>
      %fp8 = vector.bitcast %eight : vector<8xi32> to vector<32xf8E4M3FN>
      %fp4 = vector.bitcast %four : vector<4xi32> to vector<32xf4E2M1FN>
      %bf16 = vector.bitcast %four : vector<4xi32> to vector<8xbf16>
      amdgpu.sched_barrier allow = <none>
      %0 = lane.mma "mfma_16x16x32" %bf16, %bf16, %zero : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      %1 = lane.mma "mfma_16x16x32" %bf16, %bf16, %0 : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      %2 = lane.mma "mfma_scale_16x16x128" %fp4 by %scale, %fp4 by %scale, %1
          : vector<32xf4E2M1FN>, vector<32xf4E2M1FN> -> vector<4xf32>
      %3 = lane.mma "mfma_scale_16x16x128" %fp8 by %scale, %fp4 by %scale, %2
          : vector<32xf8E4M3FN>, vector<32xf4E2M1FN> -> vector<4xf32>
      %4 = lane.mma "mfma_scale_16x16x128" %fp8 by %scale, %fp8 by %scale, %3
          : vector<32xf8E4M3FN>, vector<32xf8E4M3FN> -> vector<4xf32>
      %5 = lane.mma "mfma_16x16x32" %bf16, %bf16, %4 : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      amdgpu.sched_barrier allow = <none>
      llvm.store %5, %own : vector<4xf32>, !llvm.ptr<1>
      return
    }
  }
}
