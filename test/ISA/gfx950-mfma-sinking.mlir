// A scaled MFMA stays where all lanes are active, though only one of them uses its result.

// RUN: cat %s | %assemble | FileCheck %s
// CHECK: v_mfma_scale_f32_16x16x128_f8f6f4
// CHECK: s_and_saveexec_b64
// CHECK: global_store_dwordx4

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
      %zero = arith.constant dense<0.0> : vector<4xf32>
      %sums = lane.mma "mfma_scale_16x16x128" %x by %two, %x by %two, %zero
          : vector<32xf8E4M3FN>, vector<32xf8E4M3FN> -> vector<4xf32>
      %five = arith.constant 5 : i32
      %chosen = arith.cmpi eq, %thread, %five : i32
      scf.if %chosen {
        llvm.store %sums, %own : vector<4xf32>, !llvm.ptr<1>
      }
      return
    }
  }
}
