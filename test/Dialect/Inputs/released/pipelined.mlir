#layout = #tile.layout<register = [[0, 1], [0, 2], [0, 16], [16, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 4], [0, 8]], wave = [[0, 32], [32, 0]]>
#layout1 = #tile.layout<register = [[0, 4], [16, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2]], wave = [[32, 0], [0, 0]]>
#layout2 = #tile.layout<register = [[0, 4], [16, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 1], [0, 2]], wave = [[0, 0], [32, 0]]>
#layout3 = #tile.layout<register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 64], [0, 128], [16, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 16], [0, 32]], wave = [[0, 0], [32, 0]]>
#layout4 = #tile.layout<register = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16], [0, 128], [16, 0]], lane = [[1, 0], [2, 0], [4, 0], [8, 0], [0, 32], [0, 64]], wave = [[32, 0], [0, 0]]>
"builtin.module"() ({
  "func.func"() <{arg_attrs = [{host.name = "a"}, {host.name = "a_scale"}, {host.name = "b"}, {host.name = "b_scale"}, {host.name = "c"}], function_type = (memref<?x1024xf8E4M3FN>, memref<?x32xi8>, memref<?x512xi8>, memref<?x32xi8>, memref<?x?xf32, strided<[?, 1]>>) -> (), sym_name = "scaled_gemm"}> ({
  ^bb0(%arg0: memref<?x1024xf8E4M3FN>, %arg1: memref<?x32xi8>, %arg2: memref<?x512xi8>, %arg3: memref<?x32xi8>, %arg4: memref<?x?xf32, strided<[?, 1]>>):
    %0 = "arith.constant"() <{value = 128 : i32}> : () -> i32
    %1 = "arith.constant"() <{value = 512 : i32}> : () -> i32
    %2 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    %3 = "arith.constant"() <{value = true}> : () -> i1
    %4 = "arith.constant"() <{value = 0.000000e+00 : f32}> : () -> f32
    %5 = "arith.constant"() <{value = 0 : i32}> : () -> i32
    %6 = "arith.constant"() <{value = 2 : i32}> : () -> i32
    %7 = "arith.constant"() <{value = 32 : i32}> : () -> i32
    %8 = "arith.constant"() <{value = 64 : i32}> : () -> i32
    %9 = "arith.constant"() <{value = 256 : i32}> : () -> i32
    %10 = "arith.constant"() <{value = 1024 : i32}> : () -> i32
    %11 = "host.dim"(%arg0) <{axis = 0 : i32}> : (memref<?x1024xf8E4M3FN>) -> i32
    %12 = "host.dim"(%arg2) <{axis = 0 : i32}> : (memref<?x512xi8>) -> i32
    %13 = "arith.divui"(%12, %8) : (i32, i32) -> i32
    %14 = "arith.muli"(%13, %8) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "host.require_size"(%arg1, %11) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x32xi8>, i32) -> ()
    "host.require_size"(%arg2, %14) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x512xi8>, i32) -> ()
    "host.require_size"(%arg3, %14) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x32xi8>, i32) -> ()
    "host.require_size"(%arg4, %11) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x?xf32, strided<[?, 1]>>, i32) -> ()
    "host.require_size"(%arg4, %14) <{axis = 1 : i32, relation = 0 : i32}> : (memref<?x?xf32, strided<[?, 1]>>, i32) -> ()
    %15 = "arith.ceildivui"(%11, %8) : (i32, i32) -> i32
    %16 = "arith.muli"(%15, %13) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "tile.grid"(%16) <{schedule = #tile.schedule<waves = 4, row_waves = 2, depth = 3>}> ({
    ^bb0(%arg5: i32):
      %17 = "tile.broadcast"(%4) <{dims = array<i64>}> : (f32) -> tensor<64x64xf32, #layout>
      %18 = "arith.divui"(%arg5, %13) : (i32, i32) -> i32
      %19 = "arith.remui"(%arg5, %13) : (i32, i32) -> i32
      %20 = "arith.muli"(%18, %8) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %21 = "arith.muli"(%19, %8) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %22 = "arith.subi"(%11, %20) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %23 = "tile.alloc"() : () -> !tile.shared<tensor<64x256xf8E4M3FN>, slots = 3>
      %24 = "tile.alloc"() : () -> !tile.shared<tensor<64x256xf4E2M1FN>, slots = 3>
      %25 = "tile.load"(%arg3, %21, %5, %3) <{operandSegmentSizes = array<i32: 1, 2, 1, 0>}> : (memref<?x32xi8>, i32, i32, i1) -> tensor<64x8xf8E8M0FNU, #layout1>
      %26 = "tile.load"(%arg1, %20, %5, %22) <{operandSegmentSizes = array<i32: 1, 2, 0, 1>}> : (memref<?x32xi8>, i32, i32, i32) -> tensor<64x8xf8E8M0FNU, #layout2>
      "tile.copy_async"(%arg0, %20, %5, %22, %23, %5) <{operandSegmentSizes = array<i32: 1, 2, 0, 1, 1, 1>}> : (memref<?x1024xf8E4M3FN>, i32, i32, i32, !tile.shared<tensor<64x256xf8E4M3FN>, slots = 3>, i32) -> ()
      "tile.copy_async"(%arg2, %21, %5, %3, %24, %5) <{operandSegmentSizes = array<i32: 1, 2, 1, 0, 1, 1>}> : (memref<?x512xi8>, i32, i32, i1, !tile.shared<tensor<64x256xf4E2M1FN>, slots = 3>, i32) -> ()
      "tile.commit"() : () -> ()
      "tile.copy_async"(%arg0, %20, %9, %22, %23, %2) <{operandSegmentSizes = array<i32: 1, 2, 0, 1, 1, 1>}> : (memref<?x1024xf8E4M3FN>, i32, i32, i32, !tile.shared<tensor<64x256xf8E4M3FN>, slots = 3>, i32) -> ()
      "tile.copy_async"(%arg2, %21, %0, %3, %24, %2) <{operandSegmentSizes = array<i32: 1, 2, 1, 0, 1, 1>}> : (memref<?x512xi8>, i32, i32, i1, !tile.shared<tensor<64x256xf4E2M1FN>, slots = 3>, i32) -> ()
      "tile.commit"() : () -> ()
      %27:5 = "scf.for"(%5, %10, %9, %17, %5, %6, %25, %26) ({
      ^bb0(%arg6: i32, %arg7: tensor<64x64xf32, #layout>, %arg8: i32, %arg9: i32, %arg10: tensor<64x8xf8E8M0FNU, #layout1>, %arg11: tensor<64x8xf8E8M0FNU, #layout2>):
        "tile.wait"() <{pending = 1 : i32}> : () -> ()
        %28 = "arith.addi"(%arg6, %1) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %29 = "arith.cmpi"(%28, %10) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %30 = "arith.divui"(%28, %6) : (i32, i32) -> i32
        %31 = "arith.select"(%29, %22, %5) : (i1, i32, i32) -> i32
        %32 = "arith.addi"(%arg6, %9) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %33 = "arith.cmpi"(%32, %10) <{predicate = 2 : i64}> : (i32, i32) -> i1
        %34 = "arith.divui"(%32, %7) : (i32, i32) -> i32
        %35 = "tile.load"(%arg3, %21, %34, %33) <{operandSegmentSizes = array<i32: 1, 2, 1, 0>}> : (memref<?x32xi8>, i32, i32, i1) -> tensor<64x8xf8E8M0FNU, #layout1>
        %36 = "arith.select"(%33, %22, %5) : (i1, i32, i32) -> i32
        %37 = "tile.load"(%arg1, %20, %34, %36) <{operandSegmentSizes = array<i32: 1, 2, 0, 1>}> : (memref<?x32xi8>, i32, i32, i32) -> tensor<64x8xf8E8M0FNU, #layout2>
        "tile.copy_async"(%arg0, %20, %28, %31, %23, %arg9) <{operandSegmentSizes = array<i32: 1, 2, 0, 1, 1, 1>}> : (memref<?x1024xf8E4M3FN>, i32, i32, i32, !tile.shared<tensor<64x256xf8E4M3FN>, slots = 3>, i32) -> ()
        "tile.copy_async"(%arg2, %21, %30, %29, %24, %arg9) <{operandSegmentSizes = array<i32: 1, 2, 1, 0, 1, 1>}> : (memref<?x512xi8>, i32, i32, i1, !tile.shared<tensor<64x256xf4E2M1FN>, slots = 3>, i32) -> ()
        "tile.commit"() : () -> ()
        %38 = "tile.read"(%23, %arg8) : (!tile.shared<tensor<64x256xf8E4M3FN>, slots = 3>, i32) -> tensor<64x256xf8E4M3FN, #layout3>
        %39 = "tile.read"(%24, %arg8) : (!tile.shared<tensor<64x256xf4E2M1FN>, slots = 3>, i32) -> tensor<64x256xf4E2M1FN, #layout4>
        %40 = "tile.dot"(%38, %39, %arg7, %arg11, %arg10) <{atom = "mfma_scale_16x16x128", operandSegmentSizes = array<i32: 1, 1, 1, 1, 1>, transposed}> : (tensor<64x256xf8E4M3FN, #layout3>, tensor<64x256xf4E2M1FN, #layout4>, tensor<64x64xf32, #layout>, tensor<64x8xf8E8M0FNU, #layout2>, tensor<64x8xf8E8M0FNU, #layout1>) -> tensor<64x64xf32, #layout>
        %41 = "arith.cmpi"(%arg8, %6) <{predicate = 0 : i64}> : (i32, i32) -> i1
        %42 = "arith.addi"(%arg8, %2) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
        %43 = "arith.select"(%41, %5, %42) : (i1, i32, i32) -> i32
        "scf.yield"(%40, %43, %arg8, %35, %37) : (tensor<64x64xf32, #layout>, i32, i32, tensor<64x8xf8E8M0FNU, #layout1>, tensor<64x8xf8E8M0FNU, #layout2>) -> ()
      }) : (i32, i32, i32, tensor<64x64xf32, #layout>, i32, i32, tensor<64x8xf8E8M0FNU, #layout1>, tensor<64x8xf8E8M0FNU, #layout2>) -> (tensor<64x64xf32, #layout>, i32, i32, tensor<64x8xf8E8M0FNU, #layout1>, tensor<64x8xf8E8M0FNU, #layout2>)
      "tile.wait"() <{pending = 0 : i32}> : () -> ()
      "tile.store"(%27#0, %arg4, %20, %21, %22) <{operandSegmentSizes = array<i32: 1, 1, 2, 0, 1>}> : (tensor<64x64xf32, #layout>, memref<?x?xf32, strided<[?, 1]>>, i32, i32, i32) -> ()
    }) : (i32) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) {tile.target = "gfx950"} : () -> ()

