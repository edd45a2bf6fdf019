// One scaled matrix instruction, with each lane's addresses worked out from the instruction set's
// manual, against the same product of tiles.

// RUN: split-file %s %t
// RUN: mla-eval %t/tile.mlir --compare-with=%t/lane.mlir --fill=arg2:e8m0,arg3:e8m0 --tolerance=1e-6
// RUN: sed 's/%%lhs_scale, %%rhs by %%rhs_scale/%%rhs_scale, %%rhs by %%lhs_scale/' %t/lane.mlir > %t/wrong.mlir
// RUN: not mla-eval %t/tile.mlir --compare-with=%t/wrong.mlir --fill=arg2:e8m0,arg3:e8m0 2>&1 | FileCheck %s

// CHECK: error: arg4[{{[0-9]+}}] differs by {{.*}}, but the tolerance is

//--- tile.mlir
func.func @product(%a: memref<16x128xi8>, %b: memref<16x64xi8>, %as: memref<16x4xi8>,
                   %bs: memref<16x4xi8>, %out: memref<16x16xf32>) {
  %c0 = arith.constant 0 : i32
  %lhs = tile.load %a[%c0, %c0 : i32, i32] : memref<16x128xi8> -> tensor<16x128xf8E4M3FN>
  %rhs = tile.load %b[%c0, %c0 : i32, i32] : memref<16x64xi8> -> tensor<16x128xf4E2M1FN>
  %ls = tile.load %as[%c0, %c0 : i32, i32] : memref<16x4xi8> -> tensor<16x4xf8E8M0FNU>
  %rs = tile.load %bs[%c0, %c0 : i32, i32] : memref<16x4xi8> -> tensor<16x4xf8E8M0FNU>
  %acc = arith.constant dense<1.0> : tensor<16x16xf32>
  %0 = tile.dot %lhs by %ls, transposed %rhs by %rs, %acc
      : tensor<16x128xf8E4M3FN> by tensor<16x4xf8E8M0FNU>,
        tensor<16x128xf4E2M1FN> by tensor<16x4xf8E8M0FNU> -> tensor<16x16xf32>
  tile.store %0, %out[%c0, %c0 : i32, i32] : tensor<16x16xf32>, memref<16x16xf32>
  return
}

//--- lane.mlir
!ptr = !llvm.ptr<1>
module attributes {tile.target = "gfx950"} {
  func.func @product(%a: memref<16x128xi8>, %b: memref<16x64xi8>, %as: memref<16x4xi8>,
                     %bs: memref<16x4xi8>, %out: memref<16x16xf32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@product workgroups %c1 threads 64 (%a, %b, %as, %bs, %out
        : memref<16x128xi8>, memref<16x64xi8>, memref<16x4xi8>, memref<16x4xi8>, memref<16x16xf32>)
    return
  }
  module @kernels {
    func.func @product(%a: !ptr, %b: !ptr, %as: !ptr, %bs: !ptr, %out: !ptr)
        attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %c4 = arith.constant 4 : i64
      %c16 = arith.constant 16 : i64
      %c64 = arith.constant 64 : i64
      %thread = lane.thread
      %lane = arith.extui %thread : i32 to i64
      %row = arith.remui %lane, %c16 : i64
      %group = arith.divui %lane, %c16 : i64
      %row4 = arith.muli %row, %c4 : i64
      %at_scale = arith.addi %row4, %group : i64
      %at64 = arith.muli %at_scale, %c16 : i64
      %row64 = arith.muli %row, %c64 : i64
      %at128 = arith.addi %at64, %row64 : i64

      // A lane holds two runs of 16 fp8, 64 apart, but one run of 32 fp4.
      %low = lane.load %a[%at128 + 0] : vector<2xi64>
      %high = lane.load %a[%at128 + 64] : vector<2xi64>
      %both = vector.shuffle %low, %high [0, 1, 2, 3] : vector<2xi64>, vector<2xi64>
      %lhs = vector.bitcast %both : vector<4xi64> to vector<32xf8E4M3FN>
      %rhs = lane.load %b[%at64 + 0] : vector<32xf4E2M1FN>
      %lhs_scale = lane.load %as[%at_scale + 0] : f8E8M0FNU
      %rhs_scale = lane.load %bs[%at_scale + 0] : f8E8M0FNU
      %acc = arith.constant dense<1.0> : vector<4xf32>
      %0 = lane.mma "mfma_scale_16x16x128" %lhs by %lhs_scale, %rhs by %rhs_scale, %acc
          : vector<32xf8E4M3FN>, vector<32xf4E2M1FN> -> vector<4xf32>
      lane.store %0, %out[%at64 + 0] : vector<4xf32>
      return
    }
  }
}
