// RUN: mla-opt %s --convert-mla-to-tile --cse -o %t
// RUN: FileCheck %s --implicit-check-not='{{[ !]}}mla.' < %t
// RUN: mla-eval %s --compare-with=%t --lengths=0,1,31,32,33,200 --tolerance=1e-5

// What has no mla op is left alone.
// RUN: mla-opt %t --convert-mla-to-tile | diff %t -

// RUN: sed 's/ limit 32 / /' %s | not mla-opt --convert-mla-to-tile 2>&1 | FileCheck %s --check-prefix=UNTILED
// RUN: mla-gen | not mla-opt --convert-mla-to-tile 2>&1 | FileCheck %s --check-prefix=UNEXPANDED
// UNTILED:    error: 'mla.attend' op has no limit; run --mla-tile first
// UNEXPANDED: error: 'mla.decode' op must be expanded first; run --mla-expand

!rows = memref<?x16x128xbf16>
!out = memref<?x16x128xf32>
!lse = memref<?x16xf32>
!query = tensor<16x128xbf16>
!state = !mla.state<16, 128>

// One load serves as key and value, and only a tile at the edge is masked.
// CHECK-LABEL: func.func @attend
// CHECK:         scf.for {{.*}} -> (tensor<16xf32>, tensor<16xf32>, tensor<16x128xf32>)
// CHECK:           %[[STORED:.+]] = tile.load %arg1[{{.*}}] rows {{.*}} -> tensor<32x128xbf16>
// CHECK-NEXT:      %[[KV:.+]] = arith.extf %[[STORED]]
// CHECK-NOT:       tile.load
// CHECK:           tile.dot %{{.+}}, transposed %[[KV]], {{.*}} -> tensor<16x32xf32>
// CHECK:           %[[SCORES:.+]] = scf.if
// CHECK:             arith.select
// CHECK:           } else {
// CHECK-NEXT:        scf.yield
// CHECK:           tile.reduce max %[[SCORES]] dims [0]
// CHECK:           %[[EXPONENTS:.+]] = math.fma {{.*}} : tensor<16x32xf32>
// CHECK:           %[[SELDOM:.+]] = tile.rescale %[[EXPONENTS]]
// CHECK-NEXT:      %[[WEIGHTS:.+]] = math.exp2 %[[SELDOM]]
// CHECK:           tile.roundable %[[WEIGHTS]] accurate :
// CHECK:           %[[ACC:.+]] = tile.rescale {{.*}} : tensor<16x128xf32>
// CHECK:           tile.dot %{{.+}}, %[[KV]], %[[ACC]]
// CHECK:         tile.store %{{.+}}, %arg3
// CHECK:         tile.store %{{.+}}, %arg4
func.func @attend(%q: !rows {host.name = "q"}, %kv: memref<?x128xbf16> {host.name = "kv"},
                  %kv_indptr: memref<?xi32> {host.name = "kv_indptr"},
                  %out: !out {host.name = "out"}, %lse: !lse {host.name = "lse"}) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  %scale = arith.constant 0.1 : f32
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  %requests = host.dim %q[0] : !rows
  host.require_size %out[0] eq %requests : !out
  host.require_size %lse[0] eq %requests : !lse
  tile.grid %requests <waves = 4> {
  ^bb0(%request: i32):
    %next = arith.addi %request, %c1 : i32
    %i = arith.index_cast %request : i32 to index
    %j = arith.index_cast %next : i32 to index
    %origin = memref.load %kv_indptr[%i] : memref<?xi32>
    %end = memref.load %kv_indptr[%j] : memref<?xi32>
    %length = arith.subi %end, %origin : i32
    %query = tile.load %q[%request, %c0, %c0 : i32, i32, i32] : !rows -> !query
    %empty = mla.init : !state
    %state = scf.for %at = %c0 to %length step %c32 iter_args(%old = %empty) -> !state : i32 {
      %new = mla.attend %old, (%query : !query), %keys, %keys at %origin range(%at, %length)
          limit 32 scale %scale accurate : !state
      scf.yield %new : !state
    }
    %first = arith.muli %request, %c16 : i32
    mla.finalize %state -> %out, %lse rows(%first, %c16) : !state -> !out, !lse
  }
  return
}
