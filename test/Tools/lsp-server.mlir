// RUN: mla-lsp-server --lit-test < %s | FileCheck %s
{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"processId":1,"rootPath":"mlir","capabilities":{}}}
// CHECK: "hoverProvider": true
// -----
{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{"uri":"test:///good.mlir","languageId":"mlir","version":1,
  "text":"func.func @f(%kv: memref<?x576xbf16>) {\n%cache = mla.cache bf16 %kv : memref<?x576xbf16>\nreturn\n}"}}}
// CHECK: "diagnostics": [],
// -----
{"jsonrpc":"2.0","id":1,"method":"textDocument/hover","params":{"textDocument":{"uri":"test:///good.mlir"},"position":{"line":1,"character":2}}}
// CHECK: "value": "Operation: \"mla.cache\"{{.*}}!mla.cache
// -----
{"jsonrpc":"2.0","method":"textDocument/didOpen","params":{"textDocument":{"uri":"test:///bad.mlir","languageId":"mlir","version":1,
  "text":"func.func @f() {\n%0 = tile.iota : tensor<3xi32>\nreturn\n}"}}}
// CHECK: "message": "'tile.iota' op result #0 must be a rank-1 tile
// CHECK: "line": 1
// -----
{"jsonrpc":"2.0","id":2,"method":"shutdown"}
// -----
{"jsonrpc":"2.0","method":"exit"}
