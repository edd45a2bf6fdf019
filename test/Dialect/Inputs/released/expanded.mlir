"builtin.module"() ({
  "func.func"() <{arg_attrs = [{host.name = "q"}, {host.name = "qo_indptr"}, {host.name = "kv"}, {host.name = "kv_scale"}, {host.name = "kv_indptr"}, {host.name = "sm_scale"}, {host.name = "out"}, {host.name = "lse"}], function_type = (memref<?x16x576xbf16, strided<[?, ?, 1]>>, memref<?xi32>, memref<?x576xf8E4M3FN>, memref<f32>, memref<?xi32>, memref<f32>, memref<?x16x512xbf16>, memref<?x16xf32>) -> (), sym_name = "decode"}> ({
  ^bb0(%arg0: memref<?x16x576xbf16, strided<[?, ?, 1]>>, %arg1: memref<?xi32>, %arg2: memref<?x576xf8E4M3FN>, %arg3: memref<f32>, %arg4: memref<?xi32>, %arg5: memref<f32>, %arg6: memref<?x16x512xbf16>, %arg7: memref<?x16xf32>):
    %0 = "mla.cache"(%arg2, %arg3) <{format = 2 : i32}> : (memref<?x576xf8E4M3FN>, memref<f32>) -> !mla.cache
    %1 = "mla.ragged"(%0, %arg4) : (!mla.cache, memref<?xi32>) -> !mla.view
    %2 = "host.dim"(%arg0) <{axis = 0 : i32}> : (memref<?x16x576xbf16, strided<[?, ?, 1]>>) -> i32
    "host.require_size"(%arg6, %2) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x16x512xbf16>, i32) -> ()
    "host.require_size"(%arg7, %2) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?x16xf32>, i32) -> ()
    %3 = "arith.constant"() <{value = 1 : i32}> : () -> i32
    "host.require_size"(%arg1, %3) <{axis = 0 : i32, relation = 1 : i32}> : (memref<?xi32>, i32) -> ()
    "host.require_offsets"(%arg1, %2) <{step = 1 : i32}> : (memref<?xi32>, i32) -> ()
    %4 = "host.dim"(%arg1) <{axis = 0 : i32}> : (memref<?xi32>) -> i32
    %5 = "arith.subi"(%4, %3) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    %6 = "arith.addi"(%5, %3) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
    "host.require_size"(%arg4, %6) <{axis = 0 : i32, relation = 0 : i32}> : (memref<?xi32>, i32) -> ()
    %7 = "host.dim"(%arg2) <{axis = 0 : i32}> : (memref<?x576xf8E4M3FN>) -> i32
    "host.require_offsets"(%arg4, %7) : (memref<?xi32>, i32) -> ()
    "tile.grid"(%5) <{schedule = #tile.schedule<rows = 16, tile = 128, waves = 4, row_waves = 1, k_waves = 1, depth = 2, mma = 16, occupancy = 1, launches = 2>}> ({
    ^bb0(%arg8: i32):
      %8 = "arith.constant"() <{value = 0 : i32}> : () -> i32
      %9 = "arith.index_cast"(%arg8) : (i32) -> index
      %10 = "memref.load"(%arg1, %9) : (memref<?xi32>, index) -> i32
      %11 = "arith.addi"(%arg8, %3) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %12 = "arith.index_cast"(%11) : (i32) -> index
      %13 = "memref.load"(%arg1, %12) : (memref<?xi32>, index) -> i32
      %14 = "arith.subi"(%13, %10) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %15 = "arith.constant"() <{value = 16 : i32}> : () -> i32
      %16 = "arith.muli"(%14, %15) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %17 = "arith.maxsi"(%16, %8) : (i32, i32) -> i32
      %18 = "arith.minsi"(%17, %15) : (i32, i32) -> i32
      %19 = "arith.subi"(%18, %3) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %20 = "arith.maxsi"(%19, %8) : (i32, i32) -> i32
      %21 = "memref.load"(%arg4, %9) : (memref<?xi32>, index) -> i32
      %22 = "memref.load"(%arg4, %12) : (memref<?xi32>, index) -> i32
      %23 = "arith.subi"(%22, %21) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %24 = "arith.subi"(%23, %14) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %25 = "arith.cmpi"(%18, %8) <{predicate = 4 : i64}> : (i32, i32) -> i1
      %26 = "arith.addi"(%24, %3) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      %27 = "arith.select"(%25, %26, %8) : (i1, i32, i32) -> i32
      %28 = "tile.iota"() : () -> tensor<16xi32>
      %29 = "tile.broadcast"(%8) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %30 = "arith.addi"(%28, %29) <{overflowFlags = #arith.overflow<none>}> : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
      %31 = "tile.broadcast"(%20) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %32 = "arith.minsi"(%30, %31) : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
      %33 = "tile.broadcast"(%15) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %34 = "arith.remui"(%32, %33) : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
      %35 = "tile.broadcast"(%24) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %36 = "tile.broadcast"(%10) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %37 = "arith.addi"(%29, %36) <{overflowFlags = #arith.overflow<none>}> : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi32>
      %38 = "tile.broadcast"(%18) <{dims = array<i64>}> : (i32) -> tensor<16xi32>
      %39 = "arith.cmpi"(%28, %38) <{predicate = 2 : i64}> : (tensor<16xi32>, tensor<16xi32>) -> tensor<16xi1>
      %40 = "tile.load"(%arg0, %37, %34, %8, %39) <{operandSegmentSizes = array<i32: 1, 3, 1, 0>}> : (memref<?x16x576xbf16, strided<[?, ?, 1]>>, tensor<16xi32>, tensor<16xi32>, i32, tensor<16xi1>) -> tensor<16x512xbf16>
      %41 = "arith.constant"() <{value = 512 : i32}> : () -> i32
      %42 = "tile.load"(%arg0, %37, %34, %41, %39) <{operandSegmentSizes = array<i32: 1, 3, 1, 0>}> : (memref<?x16x576xbf16, strided<[?, ?, 1]>>, tensor<16xi32>, tensor<16xi32>, i32, tensor<16xi1>) -> tensor<16x64xbf16>
      %43 = "memref.load"(%arg5) : (memref<f32>) -> f32
      %44 = "memref.load"(%arg3) : (memref<f32>) -> f32
      %45 = "arith.mulf"(%43, %44) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      %46 = "mla.init"() : () -> !mla.state<16, 512>
      %47 = "mla.attend"(%46, %40, %42, %1, %1, %21, %8, %27, %45) <{operandSegmentSizes = array<i32: 1, 2, 1, 1, 1, 1, 1, 1, 0, 0>, precision = 0 : i32}> ({
      }) : (!mla.state<16, 512>, tensor<16x512xbf16>, tensor<16x64xbf16>, !mla.view, !mla.view, i32, i32, i32, f32) -> !mla.state<16, 512>
      %48 = "arith.muli"(%10, %15) <{overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
      "mla.finalize"(%47, %arg6, %arg7, %48, %18, %44) <{operandSegmentSizes = array<i32: 1, 1, 1, 1, 1, 1, 0, 0>}> : (!mla.state<16, 512>, memref<?x16x512xbf16>, memref<?x16xf32>, i32, i32, f32) -> ()
    }) : (i32) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) {tile.target = "gfx950"} : () -> ()

