// Only the first source of a packed f32 instruction gives its high half to the low result.
// test/Exec/test_gfx950_packed_f32.py runs every such form.

// RUN: cat %s | %assemble | FileCheck %s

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
      %x = llvm.load volatile %own : !llvm.ptr<1> -> vector<2xf32>
      %y = llvm.load volatile %own : !llvm.ptr<1> -> vector<2xf32>
      %high = vector.shuffle %y, %y [1, 1] : vector<2xf32>, vector<2xf32>

      // The sources trade places, with their signs.
      // CHECK: v_pk_add_f32 {{.*}} op_sel:[1,0] neg_lo:[1,0] neg_hi:[1,0]
      %swapped = arith.subf %x, %high : vector<2xf32>
      llvm.store volatile %swapped, %own : vector<2xf32>, !llvm.ptr<1>
      amdgpu.sched_barrier allow = <none>

      // An addend cannot.
      // CHECK-NOT:     v_{{pk|mov}}_
      // CHECK-COUNT-2: v_fma
      // CHECK-NOT:     v_{{pk|mov}}_
      // CHECK:         global_store
      %split = llvm.intr.fma(%x, %y, %high) : (vector<2xf32>, vector<2xf32>, vector<2xf32>) -> vector<2xf32>
      llvm.store volatile %split, %own : vector<2xf32>, !llvm.ptr<1>
      amdgpu.sched_barrier allow = <none>

      // The high result may take any half.
      // CHECK: v_pk_mul_f32 {{.*}}] op_sel_hi:[1,0]
      %low = vector.shuffle %y, %y [0, 0] : vector<2xf32>, vector<2xf32>
      %kept = arith.mulf %x, %low : vector<2xf32>
      llvm.store volatile %kept, %own : vector<2xf32>, !llvm.ptr<1>
      return
    }
  }
}
