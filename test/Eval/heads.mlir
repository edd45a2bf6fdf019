// `mla.attention` against the same attention written in the algebra, an item for each KV head and
// pair of query tokens. test_stages.py holds `mla.attention` itself to NumPy.

// RUN: split-file %s %t
// DEFINE: %{batch} = --lengths=40,7,3,0,19 --q-lengths=5,0,6,1,1 --padding=2
// DEFINE: %{compare} = mla-eval %t/attention.mlir %{batch} --tolerance=1e-6 --compare-with
// RUN: %{compare}=%t/algebra.mlir | FileCheck %s
// RUN: %{compare}=%t/algebra.mlir --reverse | FileCheck %s
// CHECK: lse: largest difference
// CHECK: out: largest difference

// RUN: sed 's/window_right 2/window_right 1/' %t/attention.mlir > %t/near.mlir
// RUN: not %{compare}=%t/near.mlir 2>&1 | FileCheck %s --check-prefix=DIFFERS
// RUN: sed 's/mla.head %%values\[%%head\]/mla.head %%values[%%c0]/' %t/algebra.mlir > %t/head.mlir
// RUN: not %{compare}=%t/head.mlir 2>&1 | FileCheck %s --check-prefix=DIFFERS
// DIFFERS: error: out[{{.*}}] differs by

// Token 13 is the first that pads the batch.
// RUN: sed '/mla.pad/d' %t/algebra.mlir > %t/unpadded.mlir
// RUN: not %{compare}=%t/unpadded.mlir 2>&1 | FileCheck %s --check-prefix=PADDING
// RUN: sed 's/causal false/& pad none/' %t/attention.mlir > %t/kept.mlir
// RUN: not %{compare}=%t/kept.mlir 2>&1 | FileCheck %s --check-prefix=PADDING
// PADDING: error: element 0 of lse[13] is nan, but the first program gives -inf
// PADDING: error: element 0 of out[13, 0] is nan, but the first program gives 0

// RUN: sed 's/stream(%%c0,/stream(%%c1,/' %t/algebra.mlir > %t/stream.mlir
// RUN: not %{compare}=%t/stream.mlir 2>&1 | FileCheck %s --check-prefix=STREAM
// RUN: not %{compare}=%t/stream.mlir --lengths=9 --q-lengths=3 --reverse 2>&1 | FileCheck %s --check-prefix=REVERSED
// STREAM: error: 'mla.attend' op sees token 0, but the stream of its 'mla.work' is 1 up to 40
// STREAM: remark: in head 0, block 0
// REVERSED: remark: in head 1, block 1
// RUN: sed 's/gang %%c1/gang %%c0/' %t/algebra.mlir > %t/gang.mlir
// RUN: not %{compare}=%t/gang.mlir 2>&1 | FileCheck %s --check-prefix=GANG
// GANG: error: 'mla.work' op gang is 0, but must be 1 or more

// RUN: sed 's/%%q\[%%qo_indptr\]/%%q/' %t/attention.mlir > %t/single.mlir
// RUN: not mla-eval %t/single.mlir --print --padding=1 2>&1 | FileCheck %s --check-prefix=SINGLE
// SINGLE: error: --padding needs a qo_indptr

//--- attention.mlir
!q = memref<?x4x72xbf16>
!out = memref<?x4x40xf32>
func.func @attention(%q: !q, %qo_indptr: memref<?xi32>, %k: memref<?x2x72xbf16>,
                     %v: memref<?x2x40xbf16>, %kv_indptr: memref<?xi32>, %sm_scale: memref<f32>,
                     %out: !out, %lse: memref<?x4xf32>) {
  %k_cache = mla.cache bf16 %k heads : memref<?x2x72xbf16>
  %v_cache = mla.cache bf16 %v heads : memref<?x2x40xbf16>
  %keys = mla.ragged %k_cache[%kv_indptr]
  %values = mla.ragged %v_cache[%kv_indptr]
  mla.attention %q[%qo_indptr], %keys, %values, %sm_scale -> %out, %lse causal false window_right 2
      : !q -> !out, memref<?x4xf32>
  return
}

//--- algebra.mlir
!q = memref<?x4x72xbf16>
!k = memref<?x2x72xbf16, strided<[?, ?, 1]>>
!state = !mla.state<4, 40>
!out = memref<?x4x40xf32>
!lse = memref<?x4xf32>
!rows = tensor<4xi32>
func.func @attention(%q: !q, %qo_indptr: memref<?xi32>, %k: !k, %v: memref<?x2x40xbf16>,
                     %kv_indptr: memref<?xi32>, %sm_scale: memref<f32>, %out: !out, %lse: !lse) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c4 = arith.constant 4 : i32
  %c40 = arith.constant 40 : i32
  %tokens = host.dim %q[0] : !q
  host.require_size %out[0] eq %tokens : !out
  host.require_size %lse[0] eq %tokens : !lse
  %offsets = host.dim %qo_indptr[0] : memref<?xi32>
  %requests = arith.subi %offsets, %c1 : i32
  %k_cache = mla.cache bf16 %k heads : !k
  %v_cache = mla.cache bf16 %v heads : memref<?x2x40xbf16>
  %keys = mla.ragged %k_cache[%kv_indptr]
  %values = mla.ragged %v_cache[%kv_indptr]
  mla.pad %out, %lse around [%qo_indptr] : !out, !lse
  tile.grid %requests <waves = 1> {
  ^bb0(%request: i32):
    %next = arith.addi %request, %c1 : i32
    %r = arith.index_cast %request : i32 to index
    %s = arith.index_cast %next : i32 to index
    %origin = memref.load %kv_indptr[%r] : memref<?xi32>
    %kv_end = memref.load %kv_indptr[%s] : memref<?xi32>
    %length = arith.subi %kv_end, %origin : i32
    %q_begin = memref.load %qo_indptr[%r] : memref<?xi32>
    %q_end = memref.load %qo_indptr[%s] : memref<?xi32>
    %n = arith.subi %q_end, %q_begin : i32
    %rounded = arith.addi %n, %c1 : i32
    %blocks = arith.divsi %rounded, %c2 : i32
    %scale = memref.load %sm_scale[] : memref<f32>
    mla.work heads 2 blocks %blocks stream(%c0, %length) gang %c1 {
    ^bb0(%head: i32, %block: i32):
      %skipped = arith.muli %block, %c2 : i32
      %token = arith.addi %q_begin, %skipped : i32
      %first_head = arith.muli %head, %c2 : i32
      %later = arith.constant dense<[0, 0, 1, 1]> : !rows
      %within = arith.constant dense<[0, 1, 0, 1]> : !rows
      %0 = tile.broadcast %token : i32 -> !rows
      %ts = arith.addi %0, %later : !rows
      %1 = tile.broadcast %first_head : i32 -> !rows
      %hs = arith.addi %1, %within : !rows
      %2 = tile.broadcast %q_end : i32 -> !rows
      %real = arith.cmpi slt, %ts, %2 : !rows
      %front = tile.load %q[%ts, %hs, %c0 : !rows, !rows, i32] if(%real : tensor<4xi1>)
          : !q -> tensor<4x64xbf16>
      %back = tile.load %q[%ts, %hs, %c40 : !rows, !rows, i32] if(%real : tensor<4xi1>)
          : !q -> tensor<4x32xbf16>

      // The keys up to p + 2, where p = length - (q_end - token).
      %from = arith.constant dense<0> : !rows
      %three = arith.constant dense<3> : !rows
      %shift = arith.subi %length, %q_end : i32
      %3 = tile.broadcast %shift : i32 -> !rows
      %positions = arith.addi %ts, %3 : !rows
      %to = arith.addi %positions, %three : !rows
      %key = mla.head %keys[%head]
      %value = mla.head %values[%head]
      %empty = mla.init : !state
      %state = mla.attend %empty, (%front, %back : tensor<4x64xbf16>, tensor<4x32xbf16>),
          %key, %value at %origin range(%c0, %length) scale %scale accurate
          visible(%from, %to : !rows, !rows) : !state

      %4 = arith.muli %token, %c4 : i32
      %first = arith.addi %4, %first_head : i32
      %left = arith.subi %q_end, %token : i32
      %count = arith.muli %left, %c2 : i32
      mla.finalize %state -> %out, %lse rows(%first, %count) group 2 : !state -> !out, !lse
    }
  }
  return
}
