"builtin.module"() ({
  "func.func"() <{function_type = (memref<64x64xf32>, memref<64x64xi8>, memref<64x4xf8E8M0FNU>, memref<64x128xf32>) -> (), sym_name = "scales_along_n"}> ({
  ^bb0(%arg0: memref<64x64xf32>, %arg1: memref<64x64xi8>, %arg2: memref<64x4xf8E8M0FNU>, %arg3: memref<64x128xf32>):
    %0 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    "tile.grid"(%1) <{schedule = #tile.schedule<waves = 4>}> ({
    ^bb0(%arg4: i32):
      %2 = "tile.load"(%arg0, %0, %0) <{operandSegmentSizes = array<i32: 1, 2, 0, 0>}> : (memref<64x64xf32>, i32, i32) -> tensor<64x64xf32>
      %3 = "tile.load"(%arg1, %0, %0) <{operandSegmentSizes = array<i32: 1, 2, 0, 0>}> : (memref<64x64xi8>, i32, i32) -> tensor<64x128xf4E2M1FN>
      %4 = "tile.load"(%arg2, %0, %0) <{operandSegmentSizes = array<i32: 1, 2, 0, 0>}> : (memref<64x4xf8E8M0FNU>, i32, i32) -> tensor<64x4xf8E8M0FNU>
      %5 = "math.tanh"(%2) <{fastmath = #arith.fastmath<none>}> : (tensor<64x64xf32>) -> tensor<64x64xf32>
      %6 = "math.absf"(%5) <{fastmath = #arith.fastmath<none>}> : (tensor<64x64xf32>) -> tensor<64x64xf32>
      %7 = "tile.roundable"(%6) <{precision = 0 : i32, unit}> : (tensor<64x64xf32>) -> tensor<64x64xf32>
      %8 = "tile.dequant"(%3, %4) <{dims = array<i64: 0, 1>}> : (tensor<64x128xf4E2M1FN>, tensor<64x4xf8E8M0FNU>) -> tensor<64x128xf32>
      %9 = "arith.constant"() <{value = dense<0.000000e+00> : tensor<64x128xf32>}> : () -> tensor<64x128xf32>
      %10 = "tile.dot"(%7, %8, %9) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0>}> : (tensor<64x64xf32>, tensor<64x128xf32>, tensor<64x128xf32>) -> tensor<64x128xf32>
      "tile.store"(%10, %arg3, %0, %0) <{operandSegmentSizes = array<i32: 1, 1, 2, 0, 0>}> : (tensor<64x128xf32>, memref<64x128xf32>, i32, i32) -> ()
    }) : (i32) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

