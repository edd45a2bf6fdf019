// RUN: mla-eval %s --print --entry=integers | FileCheck %s --check-prefix=INTEGERS
// RUN: mla-eval %s --print --entry=floats | FileCheck %s --check-prefix=FLOATS
// RUN: mla-eval %s --print --entry=vectors | FileCheck %s --check-prefix=VECTORS
// RUN: mla-eval %s --print --entry=loops | FileCheck %s --check-prefix=LOOPS

// A result that is not defined is all ones.
// INTEGERS:      arg0[0] = -3 -1 -2147483648 0
// INTEGERS-NEXT: arg0[1] = -4 -1 -2147483648 0
// INTEGERS-NEXT: arg0[2] = 1 -1 -2147483648 5
// INTEGERS-NEXT: arg0[3] = -2 7 -1 -1
// INTEGERS-NEXT: arg0[4] = 2 0 -2147483648 5
// INTEGERS-NEXT: arg0[5] = 249 7 0 5
func.func @integers(%out: memref<6x4xi32>) {
  %x = arith.constant dense<[-7, 7, -2147483648, 5]> : tensor<4xi32>
  %y = arith.constant dense<[2, 0, -1, 40]> : tensor<4xi32>
  %r0 = arith.divsi %x, %y : tensor<4xi32>
  %r1 = arith.floordivsi %x, %y : tensor<4xi32>
  %r2 = arith.remui %x, %y : tensor<4xi32>
  %r3 = arith.shrsi %x, %y : tensor<4xi32>
  %below = arith.cmpi ult, %x, %y : tensor<4xi32>
  %r4 = arith.select %below, %x, %y : tensor<4xi1>, tensor<4xi32>
  %byte = arith.trunci %x : tensor<4xi32> to tensor<4xi8>
  %r5 = arith.extui %byte : tensor<4xi8> to tensor<4xi32>
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  tile.store %r0, %out[%c0, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  tile.store %r1, %out[%c1, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  tile.store %r2, %out[%c2, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  tile.store %r3, %out[%c3, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  tile.store %r4, %out[%c4, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  tile.store %r5, %out[%c5, %c0 : i32, i32] : tensor<4xi32>, memref<6x4xi32>
  return
}

// FLOATS:      arg0[0] = 2.5 -0.3125 nan nan
// FLOATS-NEXT: arg0[1] = 2 -0.5 6 -6
// FLOATS-NEXT: arg0[2] = 5.656854 0.8122524 inf nan
// FLOATS-NEXT: arg0[3] = 2.5 0 500 0
// FLOATS-NEXT: arg0[4] = 8.75 -0.21 250500 nan
// FLOATS-NEXT: arg0[5] = 2 0 500 -1
func.func @floats(%out: memref<6x4xf32>) {
  %x = arith.constant dense<[2.5, -0.3, 500.0, 0x7FC00000]> : tensor<4xf32>
  %zero = arith.constant dense<0.0> : tensor<4xf32>
  %fp8 = arith.truncf %x : tensor<4xf32> to tensor<4xf8E4M3FN>
  %r0 = arith.extf %fp8 : tensor<4xf8E4M3FN> to tensor<4xf32>
  %fp4 = arith.truncf %x : tensor<4xf32> to tensor<4xf4E2M1FN>
  %r1 = arith.extf %fp4 : tensor<4xf4E2M1FN> to tensor<4xf32>
  %r2 = math.exp2 %x : tensor<4xf32>
  %r3 = arith.maxnumf %x, %zero : tensor<4xf32>
  %r4 = math.fma %x, %x, %x : tensor<4xf32>
  %whole = arith.fptosi %x : tensor<4xf32> to tensor<4xi32>
  %r5 = arith.sitofp %whole : tensor<4xi32> to tensor<4xf32>
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  tile.store %r0, %out[%c0, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  tile.store %r1, %out[%c1, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  tile.store %r2, %out[%c2, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  tile.store %r3, %out[%c3, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  tile.store %r4, %out[%c4, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  tile.store %r5, %out[%c5, %c0 : i32, i32] : tensor<4xf32>, memref<6x4xf32>
  return
}

// The nibbles 1 to 8 become 3, 4, 0, 1, 8, 8, poison and 2: 0x2F881043.
// VECTORS: arg0 = 797446211
func.func @vectors(%out: memref<i32>) {
  %word = arith.constant 0x87654321 : i32
  %words = vector.from_elements %word : vector<1xi32>
  %nibbles = vector.bitcast %words : vector<1xi32> to vector<8xi4>
  %low = vector.extract_strided_slice %nibbles {offsets = [1], sizes = [3], strides = [1]}
      : vector<8xi4> to vector<3xi4>
  %parts:8 = vector.to_elements %nibbles : vector<8xi4>
  %eights = vector.broadcast %parts#7 : i4 to vector<2xi4>
  %mixed = vector.shuffle %low, %eights [1, 2, 0, 0, 3, 4, 0, 0] : vector<3xi4>, vector<2xi4>
  %zero = arith.constant 0 : i4
  %poison = ub.poison : i4
  %0 = vector.insert %zero, %mixed[2] : i4 into vector<8xi4>
  %1 = vector.insert %parts#0, %0[3] : i4 into vector<8xi4>
  %2 = vector.insert %poison, %1[6] : i4 into vector<8xi4>
  %packed = vector.bitcast %2 : vector<8xi4> to vector<1xi32>
  %result = vector.extract %packed[0] : i32 from vector<1xi32>
  memref.store %result, %out[] : memref<i32>
  return
}

// Carried values change all at once, and a counter near the largest integer does not wrap.
// LOOPS: arg0 = 5
// LOOPS: arg1 = 8
func.func @loops(%first: memref<i32>, %second: memref<i32>) {
  %one = arith.constant 1 : i32
  %step = arith.constant 100 : i32
  %begin = arith.constant 2147483300 : i32
  %end = arith.constant 2147483647 : i32
  %a, %b = scf.for %i = %begin to %end step %step iter_args(%x = %one, %y = %one) -> (i32, i32) : i32 {
    %sum = arith.addi %x, %y : i32
    scf.yield %y, %sum : i32, i32
  }
  memref.store %a, %first[] : memref<i32>
  memref.store %b, %second[] : memref<i32>
  return
}
