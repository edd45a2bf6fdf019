// RUN: mla-opt %s --mla-expand=target=gfx950 --tile-assign-layouts -o %t.amd
// RUN: mla-opt %s --mla-expand=target=sm_90a --tile-assign-layouts -o %t.nv
// RUN: FileCheck %s -DATOM=mfma_16x16x32 < %t.amd
// RUN: FileCheck %s -DATOM=mma_16x8x16 < %t.nv

// Layouts mean something only once tiles are spread over lanes.
// DEFINE: %{lanes} = mla-opt --tile-plan-shared --tile-synchronize --convert-tile-to-lane
// RUN: %{lanes} %t.amd -o %t.amd.lanes
// RUN: %{lanes} %t.nv -o %t.nv.lanes
// RUN: mla-eval %s --compare-with=%t.amd.lanes --entry=two_dots --tolerance=1e-3
// RUN: mla-eval %s --compare-with=%t.nv.lanes --entry=two_dots --tolerance=1e-3
// RUN: mla-eval %s --compare-with=%t.amd.lanes --entry=column_sums --tolerance=1e-5
// RUN: mla-eval %s --compare-with=%t.nv.lanes --entry=column_sums --tolerance=1e-5

!narrow = tensor<64x64xbf16>
!wide = tensor<64x64xf32>

// The first product leaves its dot in one layout and enters the next in another. The constant,
// which canonicalization has left outside the grid, is made again inside.
// CHECK-LABEL: func.func @two_dots
// CHECK:         tile.grid
// CHECK:           %[[ZERO:.+]] = tile.broadcast %{{.+}} : f32 -> tensor<64x64xf32, #[[ACC:.+]]>
// CHECK:           %[[FIRST:.+]] = tile.dot {{.*}}, %[[ZERO]] atom "[[ATOM]]" : tensor<64x64xbf16, #[[LHS:layout[0-9]*]]>
// CHECK-NEXT:      %[[ROUNDED:.+]] = arith.truncf %[[FIRST]] : {{.*}} to tensor<64x64xbf16, #[[ACC]]>
// CHECK-NEXT:      %[[MOVED:.+]] = tile.convert_layout %[[ROUNDED]] : {{.*}} -> tensor<64x64xbf16, #[[LHS]]>
// CHECK-NEXT:      %[[SECOND:.+]] = tile.dot %[[MOVED]], {{.*}} atom "[[ATOM]]"
// CHECK-NEXT:      tile.store %[[SECOND]]
func.func @two_dots(%a: memref<64x64xbf16>, %b: memref<64x64xbf16>, %out: memref<64x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !wide
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %lhs = tile.load %a[%c0, %c0 : i32, i32] : memref<64x64xbf16> -> !narrow
    %rhs = tile.load %b[%c0, %c0 : i32, i32] : memref<64x64xbf16> -> !narrow
    %0 = tile.dot %lhs, transposed %rhs, %zero : !narrow, !narrow -> !wide
    %1 = arith.truncf %0 : !wide to !narrow
    %2 = tile.dot %1, transposed %rhs, %zero : !narrow, !narrow -> !wide
    tile.store %2, %out[%c0, %c0 : i32, i32] : !wide, memref<64x64xf32>
  }
  return
}

// Each of the four waves holds some rows, and sums those first.
// CHECK-LABEL: func.func @column_sums
// CHECK:         %[[PARTS:.+]] = tile.reduce add {{.*}} -> tensor<4x64xf32,
// CHECK-NEXT:    %[[GATHERED:.+]] = tile.convert_layout %[[PARTS]]
// CHECK-NEXT:    tile.reduce add %[[GATHERED]] {{.*}} -> tensor<64xf32,
func.func @column_sums(%in: memref<64x64xf32>, %out: memref<64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.load %in[%c0, %c0 : i32, i32] : memref<64x64xf32> -> !wide
    %1 = tile.reduce add %0 dims [1] : !wide -> tensor<64xf32>
    tile.store %1, %out[%c0 : i32] : tensor<64xf32>, memref<64xf32>
  }
  return
}

// An iota is cheaper to make twice than to convert.
// CHECK-LABEL: func.func @recomputed
// CHECK-COUNT-2: tile.iota
// CHECK-NOT:     tile.convert_layout
func.func @recomputed(%out: memref<64x64xi32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %0 = tile.iota : tensor<64xi32>
    %rows = tile.broadcast %0 dims [0] : tensor<64xi32> -> tensor<64x64xi32>
    %columns = tile.broadcast %0 dims [1] : tensor<64xi32> -> tensor<64x64xi32>
    %1 = arith.muli %rows, %columns : tensor<64x64xi32>
    tile.store %1, %out[%c0, %c0 : i32, i32] : tensor<64x64xi32>, memref<64x64xi32>
  }
  return
}

// CHECK-LABEL: func.func private @outside_any_grid
// CHECK-NEXT:    tile.iota : tensor<64xi32>{{$}}
func.func private @outside_any_grid() {
  %0 = tile.iota : tensor<64xi32>
  return
}
