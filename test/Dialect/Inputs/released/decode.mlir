"builtin.module"() ({
  "func.func"() <{function_type = (memref<?x16x576xbf16, strided<[?, ?, 1]>>, memref<?xi32>, memref<?x576xf8E4M3FN>, memref<f32>, memref<?xi32>, memref<f32>, memref<?x16x512xbf16>, memref<?x16xf32>) -> (), sym_name = "decode"}> ({
  ^bb0(%arg0: memref<?x16x576xbf16, strided<[?, ?, 1]>>, %arg1: memref<?xi32>, %arg2: memref<?x576xf8E4M3FN>, %arg3: memref<f32>, %arg4: memref<?xi32>, %arg5: memref<f32>, %arg6: memref<?x16x512xbf16>, %arg7: memref<?x16xf32>):
    %0 = "mla.cache"(%arg2, %arg3) <{format = 2 : i32}> : (memref<?x576xf8E4M3FN>, memref<f32>) -> !mla.cache
    %1 = "mla.ragged"(%0, %arg4) : (!mla.cache, memref<?xi32>) -> !mla.view
    "mla.decode"(%arg0, %arg1, %1, %arg5, %arg6, %arg7) <{causal = true, max_q_len = 1 : i32, operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 0, 0, 0>, precision = 0 : i32}> ({
    }) : (memref<?x16x576xbf16, strided<[?, ?, 1]>>, memref<?xi32>, !mla.view, memref<f32>, memref<?x16x512xbf16>, memref<?x16xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

