// RUN: mla-opt %s --convert-lane-to-nvvm -o %t
// RUN: FileCheck %s --implicit-check-not=' lane.{{[a-z_]+ [^=]}}' < %t

// mla-eval stops above this pass. That LLVM makes the intended PTX of it needs no GPU.
// RUN: mla-opt %t --pass-pipeline='builtin.module(builtin.module(convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts))' \
// RUN:   | mla-translate --mla-to-asm | FileCheck %s --check-prefix=PTX
// PTX:     .target sm_90a
// PTX:     .entry product(
// PTX-NOT: {{ld.global|cp.async}}
// PTX:     griddepcontrol.wait
// PTX:     cp.async.cg.shared.global
// PTX:     cp.async.commit_group
// PTX:     cp.async.wait_group 0
// PTX:     {{bar(rier)?}}.sync
// PTX:     ldmatrix.sync.aligned.m8n8.x4.trans
// PTX:     mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// PTX:     shfl.sync.bfly
// PTX:     ex2.approx
// PTX:     st.global

// A masked load is predicated, and goes behind the barrier if only the next iteration uses it.
// PTX:     .entry count(
// PTX:     cp.async.wait_group 0
// PTX:     {{bar(rier)?}}.sync
// PTX:     @%p{{[0-9]+}} ld.global.b32
// PTX-NOT: shfl
// PTX:     redux.sync.add

module attributes {tile.target = "sm_90a"} {
  // The host's code is left alone.
  // CHECK-LABEL: func.func @entry
  // CHECK-NEXT:    arith.constant 1
  // CHECK-NEXT:    host.launch
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@product workgroups %c1 threads 32 (%data : memref<?xf32>)
    host.launch @kernels::@count workgroups %c1 threads 32 (%data, %c1 : memref<?xf32>, i32)
    return
  }

  module @kernels {
    // The grid before may still be writing, so no load is invariant.
    // CHECK:       llvm.mlir.global external @product_shared() {{.*}}addr_space = 3{{.*}} !llvm.array<0 x i8>
    // CHECK-LABEL: llvm.func @product
    // CHECK-SAME:      nvvm.kernel, nvvm.maxntid = array<i32: 32, 1, 1>
    // CHECK-NOT:     invariant
    // CHECK:         llvm.nvvm.e4m3x2.to.f16x2.rn
    // CHECK:         llvm.nvvm.mma.m16n8k16.row.col.f32.f32
    // CHECK:         nvvm.shfl.sync bfly
    func.func @product(%data: !llvm.ptr<1>) attributes {lane.threads = 32, lane.shared_bytes = 512} {
      %c0 = arith.constant 0 : i32
      %c16 = arith.constant 16 : i32
      %one = arith.constant 1.0 : f32
      %zero = arith.constant dense<0.0> : vector<4xf32>
      %thread = lane.thread
      %own = arith.muli %thread, %c16 : i32
      %offset = arith.extui %own : i32 to i64
      lane.copy_async %data[%offset + 0] to [%c0 + 0]
      lane.commit
      lane.wait pending 0
      lane.barrier
      %lhs = lane.read "ldmatrix_trans" [%own + 0] : vector<8xf16>
      %fp8 = lane.load %data[%offset + 512] invariant : vector<4xf8E4M3FN>
      %rhs = lane.convert %fp8 by %one : vector<4xf8E4M3FN> -> vector<4xf16>
      %sums = lane.mma "mma_16x8x16" %lhs, %rhs, %zero : vector<8xf16>, vector<4xf16> -> vector<4xf32>
      %0 = vector.extract %sums[0] : f32 from vector<4xf32>
      %1 = lane.reduce max %0 xor 2 : f32
      %2 = math.exp2 %1 : f32
      lane.store %2, %data[%offset + 1024] : f32
      return
    }

    func.func @count(%data: !llvm.ptr<1>, %iterations: i32) attributes {lane.threads = 32, lane.shared_bytes = 0} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %thread = lane.thread
      %offset = arith.extui %thread : i32 to i64
      %last = scf.for %i = %c0 to %iterations step %c1 iter_args(%old = %c0) -> i32 : i32 {
        %wanted = arith.cmpi slt, %thread, %old : i32
        %new = lane.load %data[%offset + 0] if %wanted invariant : i32
        lane.wait pending 0
        lane.barrier
        scf.yield %new : i32
      }
      %0 = lane.reduce add %last xor 1 : i32
      %1 = lane.reduce add %0 xor 2 : i32
      %2 = lane.reduce add %1 xor 4 : i32
      %3 = lane.reduce add %2 xor 8 : i32
      %4 = lane.reduce add %3 xor 16 : i32
      lane.store %4, %data[%offset + 128] : i32
      return
    }
  }
}
