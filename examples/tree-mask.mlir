// Verifies a tree of draft tokens in one call. A request's last cached tokens are its drafts, parents
// before children, and each draft is also a query. A draft sees every token before the tree, but
// within it only itself and its ancestors: bit k of ancestors[request, i] says that draft i sees
// draft k.
//
//   mla-opt tree-mask.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-hsaco -o tree.hsaco

func.func @verify_tree(
    %q: memref<?x16x576xbf16, strided<[?, ?, 1]>>,
    %qo_indptr: memref<?xi32>,
    %kv: memref<?x16x576xbf16, strided<[?, 576, 1]>>,
    %block_table: memref<?x?xi32, strided<[?, 1]>>,
    %kv_len: memref<?xi32>,
    %ancestors: memref<?x8xi32> {host.name = "ancestors"},
    %sm_scale: memref<f32>,
    %out: memref<?x16x512xbf16>,
    %lse: memref<?x16xf32>) {
  // A kernel does not check what a score region loads, so have the launch check the table's size.
  %requests = host.dim %kv_len[0] : memref<?xi32>
  host.require_size %ancestors[0] eq %requests : memref<?x8xi32>

  %cache = mla.cache bf16 %kv : memref<?x16x576xbf16, strided<[?, 576, 1]>>
  %keys = mla.block_table %cache[%block_table, %kv_len] : memref<?x?xi32, strided<[?, 1]>>
  mla.decode %q[%qo_indptr], %keys, %sm_scale -> %out, %lse max_q_len 8
      : memref<?x16x576xbf16, strided<[?, ?, 1]>> -> memref<?x16x512xbf16>, memref<?x16xf32>
      score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    %zero = arith.constant 0 : i32
    %root = arith.subi %position, %query : i32
    %draft = arith.subi %key, %root : i32
    %before_tree = arith.cmpi slt, %draft, %zero : i32

    %row = arith.index_cast %request : i32 to index
    %column = arith.index_cast %query : i32 to index
    %bits = memref.load %ancestors[%row, %column] : memref<?x8xi32>
    %shift = arith.maxsi %draft, %zero : i32
    %shifted = arith.shrui %bits, %shift : i32
    %is_ancestor = arith.trunci %shifted : i32 to i1

    %keep = arith.ori %before_tree, %is_ancestor : i1
    mla.yield %score, %keep
  }
  return
}
