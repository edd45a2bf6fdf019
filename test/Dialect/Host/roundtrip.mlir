// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s

// CHECK-LABEL: func.func @queries
// CHECK-SAME: {host.access = "inout", host.align = 16 : i32, host.name = "rows"}
func.func @queries(%rows: memref<?x8xf32> {host.name = "rows", host.access = "inout", host.align = 16 : i32}) {
  // CHECK: %[[N:.+]] = host.dim %arg0[0] : memref<?x8xf32>
  %n = host.dim %rows[0] : memref<?x8xf32>
  // CHECK: host.stride %arg0[1] : memref<?x8xf32>
  %stride = host.stride %rows[1] : memref<?x8xf32>
  // CHECK: host.option splits
  // CHECK: host.option batch_invariant
  // CHECK: host.option units
  %splits = host.option splits
  %invariant = host.option batch_invariant
  %units = host.option units
  // CHECK: host.scratch %[[N]] : memref<?x4xf32>
  // CHECK: host.scratch %[[N]] zeroed : memref<?xi32>
  %partials = host.scratch %n : memref<?x4xf32>
  %counters = host.scratch %n zeroed : memref<?xi32>
  return
}

// CHECK-LABEL: func.func @preconditions
func.func @preconditions(%list: memref<?xi32>, %table: memref<?x?xi32>, %n: i32) {
  // CHECK: host.require_size %arg1[1] ge %arg2 : memref<?x?xi32>
  host.require_size %table[1] ge %n : memref<?x?xi32>
  // CHECK: host.require_span %arg1[0] le 4096 : memref<?x?xi32>
  host.require_span %table[0] le 4096 : memref<?x?xi32>
  // CHECK: host.require_offsets %arg0 le %arg2 : memref<?xi32>
  // CHECK: host.require_offsets %arg0 le %arg2 step 4 : memref<?xi32>
  host.require_offsets %list le %n : memref<?xi32>
  host.require_offsets %list le %n step 4 : memref<?xi32>
  // CHECK: host.require_entries %arg0 in{{ ?}}[%arg2, %arg2] all : memref<?xi32>
  host.require_entries %list in [%n, %n] all : memref<?xi32>
  // CHECK: leading(%arg0 : memref<?xi32>) {divisor = 16 : i32} : memref<?x?xi32>
  host.require_entries %table in [%n, %n] leading(%list : memref<?xi32>) {divisor = 16 : i32}
      : memref<?x?xi32>
  return
}

// CHECK-LABEL: func.func @launches
func.func @launches(%list: memref<?xi32>, %n: i32) {
  // CHECK: host.launch @kernels::@idle workgroups %arg1 threads 64{{$}}
  host.launch @kernels::@idle workgroups %n threads 64
  // CHECK: host.launch @kernels::@work workgroups %arg1 threads 256(%arg0, %arg1 : memref<?xi32>, i32)
  host.launch @kernels::@work workgroups %n threads 256 (%list, %n : memref<?xi32>, i32)
  return
}

module @kernels {
  func.func private @idle()
  func.func private @work(!llvm.ptr<1>, i32)
}

// CHECK-LABEL: func.func @map
func.func @map(%k: memref<?x8x128xbf16>) {
  // CHECK: host.tensor_map %arg0 along 0 box 64 by 128 : memref<?x8x128xbf16>
  %map = host.tensor_map %k along 0 box 64 by 128 : memref<?x8x128xbf16>
  return
}
