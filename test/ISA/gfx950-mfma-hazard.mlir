// The result of a 64-cycle MFMA needs 20 wait states. LLVM 22 overlooks a gap of exactly 19.

// RUN: cat %s | %assemble | FileCheck %s --check-prefixes=CHECK,SHORT
// RUN: sed 's/constant 2 : i16/constant 3 : i16/' %s | %assemble | FileCheck %s --check-prefixes=CHECK,ENOUGH
// CHECK:       v_mfma_scale_f32_32x32x64_f8f6f4
// CHECK-NEXT:  s_nop 15
// SHORT-NEXT:  s_nop 2
// SHORT-NEXT:  s_nop 0
// ENOUGH-NEXT: s_nop 3
// CHECK-NEXT:  v_add_f32

module attributes {tile.target = "gfx950"} {
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@product workgroups %c1 threads 64 (%data : memref<?xf32>)
    return
  }

  module @kernels {
    func.func @product(%data: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %start = arith.constant 0 : i64
      %two = arith.constant 2.0 : f8E8M0FNU
      %zero = arith.constant dense<0.0> : vector<16xf32>
      %sixteen_states = arith.constant 15 : i16
      %three_states = arith.constant 2 : i16
      %thread = lane.thread
      %words = vector.broadcast %thread : i32 to vector<8xi32>
      %x = vector.bitcast %words : vector<8xi32> to vector<32xf8E4M3FN>
      %sums = lane.mma "mfma_scale_32x32x64" %x by %two, %x by %two, %zero
          : vector<32xf8E4M3FN>, vector<32xf8E4M3FN> -> vector<16xf32>
      %first = vector.extract %sums[0] : f32 from vector<16xf32>
      amdgpu.sched_barrier allow = <none>
      llvm.call_intrinsic "llvm.amdgcn.s.nop"(%sixteen_states) : (i16) -> ()
      llvm.call_intrinsic "llvm.amdgcn.s.nop"(%three_states) : (i16) -> ()
      amdgpu.sched_barrier allow = <none>
      %doubled = arith.addf %first, %first : f32
      amdgpu.sched_barrier allow = <none>
      lane.store %doubled, %data[%start + 0] : f32
      return
    }
  }
}
