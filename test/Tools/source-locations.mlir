// mla-translate names the lines of the file that mla-opt read, and not those of the lowered text.

// RUN: mla-opt %s --mla-lower -o %t
// RUN: mla-translate %t --mla-to-hsaco --mla-remarks -o %t.with 2>&1 | FileCheck %s

// A line of mla-opt's standard input is named, but none of mla-translate's is quoted for it.
// RUN: mla-opt --mla-lower < %s | mla-translate --mla-to-hsaco --mla-remarks -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PIPE

// Locations can be left out, and change nothing in the object. Earlier stages have none.
// RUN: mla-opt %s --mla-lower --mlir-print-debuginfo=false -o %t.bare
// RUN: not grep 'loc(' %t.bare
// RUN: mla-translate %t.bare --mla-to-hsaco | cmp - %t.with
// RUN: mla-opt %s --mla-lower=stop-after=convert-lane-to-amdgpu | not grep 'loc('

// RUN: grep -v host.require_size %s > %t.unsized.mlir
// RUN: mla-opt %t.unsized.mlir --mla-lower | not mla-translate --mla-to-hsaco 2>&1 | FileCheck %s --check-prefix=UNSIZED
// UNSIZED:      unsized.mlir:{{[0-9]+}}:37: error: {{.*}} does not derive axis 0 of 'arg1'
// UNSIZED-NEXT: func.func @fill
func.func @fill(%in: memref<?xi32>, %out: memref<?xi32>) {
  %rows = host.dim %in[0] : memref<?xi32>
  host.require_size %out[0] eq %rows : memref<?xi32>
  // CHECK:      source-locations.mlir:[[@LINE+4]]:3: remark: fill_0: 64 threads
  // CHECK-NEXT: tile.grid %rows
  // PIPE:       <stdin>:[[@LINE+2]]:3: remark: fill_0: 64 threads
  // PIPE-NOT:   ^
  tile.grid %rows <waves = 1> {
  ^bb0(%id: i32):
    %0 = tile.broadcast %id : i32 -> tensor<1xi32>
    tile.store %0, %out[%id : i32] : tensor<1xi32>, memref<?xi32>
  }
  return
}
