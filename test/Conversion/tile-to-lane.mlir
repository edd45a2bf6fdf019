// RUN: mla-opt %s --convert-tile-to-lane -o %t
// RUN: FileCheck %s --implicit-check-not=tensor --implicit-check-not=' tile.' < %t
// RUN: mla-eval %s --compare-with=%t --entry=row_maxima --shape=arg0:21x64 --size=21 --tolerance=0
// RUN: mla-eval %s --compare-with=%t --entry=running_sums --tolerance=0
// RUN: mla-eval %s --compare-with=%t --entry=product --tolerance=1e-6

// What has no grid is left alone.
// RUN: mla-opt %t --convert-tile-to-lane | diff %t -

#block = #tile.layout<register = [[0, 1], [0, 2]],
                      lane = [[0, 4], [0, 8], [0, 16], [0, 32], [1, 0], [2, 0]], wave = [[4, 0]]>
#rows = #tile.layout<register = [], lane = [[0], [0], [0], [0], [1], [2]], wave = [[4]]>
#list = #tile.layout<register = [[1]], lane = [[2], [4], [8], [16], [32], [64]], wave = []>
#operand = #tile.layout<register = [[0, 1], [0, 2], [0, 4], [0, 32]],
                        lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 8], [0, 16]], wave = []>
#sum = #tile.layout<register = [[0, 1], [0, 2]],
                    lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 4], [0, 8]], wave = []>
!operand = tensor<16x64xbf16, #operand>
!sum = tensor<16x16xf32, #sum>

module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @row_maxima(
  // CHECK-SAME:      {host.access = "in", host.align = 16 : i64, host.name = "arg0"}
  // CHECK-SAME:      {host.access = "out", host.align = 4 : i64, host.name = "arg1"}
  // CHECK:         %[[BLOCKS:.+]] = arith.ceildivui
  // CHECK:         host.launch @kernels::@row_maxima_0 workgroups %[[BLOCKS]] threads 128
  func.func @row_maxima(%in: memref<?x64xf32>, %out: memref<?xf32>) {
    %c0 = arith.constant 0 : i32
    %c8 = arith.constant 8 : i32
    %rows = host.dim %in[0] : memref<?x64xf32>
    %blocks = arith.ceildivui %rows, %c8 : i32
    tile.grid %blocks <waves = 2> {
    ^bb0(%id: i32):
      %first = arith.muli %id, %c8 : i32
      %left = arith.subi %rows, %first : i32
      %0 = tile.load %in[%first, %c0 : i32, i32] rows %left : memref<?x64xf32> -> tensor<8x64xf32, #block>
      %1 = tile.reduce max %0 dims [0] : tensor<8x64xf32, #block> -> tensor<8xf32, #rows>
      tile.store %1, %out[%first : i32] rows %left : tensor<8xf32, #rows>, memref<?xf32>
    }
    return
  }

  func.func @running_sums(%in: memref<128xi32>, %out: memref<128xi32>) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %0 = tile.load %in[%id : i32] : memref<128xi32> -> tensor<128xi32, #list>
      %1 = tile.scan %0 : tensor<128xi32, #list>
      tile.store %1, %out[%id : i32] : tensor<128xi32, #list>, memref<128xi32>
    }
    return
  }

  func.func @product(%a: memref<16x64xbf16>, %b: memref<16x64xbf16>, %out: memref<16x16xf32>) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 1> {
    ^bb0(%id: i32):
      %lhs = tile.load %a[%id, %id : i32, i32] : memref<16x64xbf16> -> !operand
      %rhs = tile.load %b[%id, %id : i32, i32] : memref<16x64xbf16> -> !operand
      %zero = arith.constant dense<0.0> : !sum
      %0 = tile.dot %lhs, transposed %rhs, %zero atom "mfma_16x16x32" : !operand, !operand -> !sum
      tile.store %0, %out[%id, %id : i32, i32] : !sum, memref<16x16xf32>
    }
    return
  }
}

// Sixteen lanes share a row, and only one of them stores its maximum.
// CHECK-LABEL: func.func @row_maxima_0(
// CHECK-SAME:      lane.shared_bytes = 0 : i32, lane.threads = 128 : i32
// CHECK:         lane.load {{.*}} below {{.*}} invariant : vector<4xf32>
// CHECK-NOT:     lane.load
// CHECK:         lane.reduce max %{{.+}} xor 1 :
// CHECK-NEXT:    lane.reduce max %{{.+}} xor 2 :
// CHECK-NEXT:    lane.reduce max %{{.+}} xor 4 :
// CHECK-NEXT:    lane.reduce max %{{.+}} xor 8 :
// CHECK:         scf.if
// CHECK:           lane.store

// CHECK-LABEL: func.func @product_2(
// CHECK-COUNT-2: lane.mma "mfma_16x16x32" {{.*}} : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
// CHECK-NOT:     lane.mma
