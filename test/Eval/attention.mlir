// `mla.decode` against the same attention written in the algebra: cut in two, one part passed through
// memory, and merged. test_eval.py holds `mla.decode` itself to NumPy.

// RUN: split-file %s %t
// RUN: mla-eval %t/decode.mlir --compare-with=%t/algebra.mlir --lengths=0,1,40,129 --tolerance=1e-6 | FileCheck %s
// RUN: sed 's/range(%%c0, %%end) limit 32/range(%%c0, %%end) limit 16/' %t/algebra.mlir > %t/gap.mlir
// RUN: not mla-eval %t/decode.mlir --compare-with=%t/gap.mlir --lengths=40 2>&1 | FileCheck %s --check-prefix=GAP
// RUN: sed 's/limit 32//' %t/algebra.mlir | sed 's/range(%%c0, %%end)/range(%%c0, %%c32)/' > %t/unowned.mlir
// RUN: not mla-eval %t/decode.mlir --compare-with=%t/unowned.mlir --lengths=30 2>&1 | FileCheck %s --check-prefix=UNOWNED

// CHECK: lse: largest difference
// CHECK: out: largest difference
// GAP: error: out[0, {{[0-3]}}] differs by
// UNOWNED: error: element 0 of out[0, 0] is nan, but the first program gives

//--- decode.mlir
func.func @decode(%q: memref<?x4x128xbf16>, %kv: memref<?x128xbf16>, %kv_indptr: memref<?xi32>,
                  %sm_scale: memref<f32>, %sinks: memref<4xf32>, %out: memref<?x4x128xf32>,
                  %lse: memref<?x4xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q, %keys, %sm_scale -> %out, %lse sinks(%sinks : memref<4xf32>)
      : memref<?x4x128xbf16> -> memref<?x4x128xf32>, memref<?x4xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %i: i32, %p: i32, %j: i32):
    %keep = arith.cmpi ne, %j, %head : i32
    %capped = math.tanh %score : f32
    mla.yield %capped, %keep
  }
  return
}

//--- algebra.mlir
!state = !mla.state<4, 128>
!out = memref<?x4x128xf32>
!lse = memref<?x4xf32>
func.func @decode(%q: memref<?x4x128xbf16>, %kv: memref<?x128xbf16>, %kv_indptr: memref<?xi32>,
                  %sm_scale: memref<f32>, %sinks: memref<4xf32>, %out: !out, %lse: !lse) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c32 = arith.constant 32 : i32
  %tokens = host.dim %q[0] : memref<?x4x128xbf16>
  host.require_size %out[0] eq %tokens : !out
  host.require_size %lse[0] eq %tokens : !lse
  %part = host.scratch %tokens : !out
  %part_lse = host.scratch %tokens : !lse
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  tile.grid %tokens <waves = 1> {
  ^bb0(%id: i32):
    %next = arith.addi %id, %c1 : i32
    %i = arith.index_cast %id : i32 to index
    %j = arith.index_cast %next : i32 to index
    %origin = memref.load %kv_indptr[%i] : memref<?xi32>
    %last = memref.load %kv_indptr[%j] : memref<?xi32>
    %end = arith.subi %last, %origin : i32
    %scale = memref.load %sm_scale[] : memref<f32>
    %query = tile.load %q[%id, %c0, %c0 : i32, i32, i32] : memref<?x4x128xbf16> -> tensor<4x128xbf16>
    %heads = tile.iota : tensor<4xi32>
    %from = tile.broadcast %c32 : i32 -> tensor<4xi32>
    %to = tile.broadcast %end : i32 -> tensor<4xi32>
    %first = arith.muli %id, %c4 : i32
    %empty = mla.init : !state
    %head = mla.attend %empty, (%query : tensor<4x128xbf16>), %keys, %keys at %origin
        range(%c0, %end) limit 32 scale %scale accurate facts(%heads : tensor<4xi32>) : !state score {
    ^bb0(%score: f32, %position: i32, %h: i32):
      %keep = arith.cmpi ne, %position, %h : i32
      %capped = math.tanh %score : f32
      mla.yield %capped, %keep
    }
    %tail = mla.attend %empty, (%query : tensor<4x128xbf16>), %keys, %keys at %origin
        range(%c1, %end) scale %scale accurate visible(%from, %to : tensor<4xi32>, tensor<4xi32>)
        : !state score {
    ^bb0(%score: f32, %position: i32):
      %keep = arith.constant true
      %capped = math.tanh %score : f32
      mla.yield %capped, %keep
    }
    mla.finalize %tail -> %part, %part_lse rows(%first, %c4) : !state -> !out, !lse
    %again = mla.reload %part, %part_lse rows(%first, %c4) : !out, !lse -> !state
    %whole = mla.merge %head, %again : !state
    mla.finalize %whole -> %out, %lse rows(%first, %c4) sinks(%sinks : memref<4xf32>)
        : !state -> !out, !lse
  }
  return
}
