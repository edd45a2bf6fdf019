// Once the accumulator is dead, LLVM 22 would put the result on a part of it.

// RUN: cat %s | %assemble | FileCheck %s
// CHECK: v_mfma_scale_f32_32x32x64_f8f6f4 v[{{(1[89]|[2-9][0-9]):[0-9]+}}], {{.*}}, v[2:17],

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
      %two = arith.constant 2.0 : f8E8M0FNU
      %words = llvm.load volatile %own : !llvm.ptr<1> -> vector<8xi32>
      %x = vector.bitcast %words : vector<8xi32> to vector<32xf8E4M3FN>
      %acc = llvm.inline_asm has_side_effects "", "={v[2:17]}" : () -> vector<16xf32>
      %sums = lane.mma "mfma_scale_32x32x64" %x by %two, %x by %two, %acc
          : vector<32xf8E4M3FN>, vector<32xf8E4M3FN> -> vector<16xf32>
      %old = vector.extract %acc[3] : f32 from vector<16xf32>
      %doubled = arith.addf %old, %old : f32
      llvm.store volatile %doubled, %own : f32, !llvm.ptr<1>
      llvm.store volatile %sums, %own : vector<16xf32>, !llvm.ptr<1>
      return
    }
  }
}
