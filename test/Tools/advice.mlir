// What a message advises helps, and what it rules out would not.

// RUN: mla-gen > %t.decode
// DEFINE: %{target} = gfx950
// DEFINE: %{lower} = mla-opt %t.decode -o /dev/null 2>&1 --mla-lower="stop-after=tile-synchronize target=%{target}

// RUN: not %{lower} schedule='tile = 32, depth = 8'" | FileCheck %s --check-prefix=DEPTH
// RUN: %{lower} schedule='tile = 32, depth = 4'"
// RUN: not %{lower} schedule='tile = 32, depth = 5'"
// DEPTH: but gfx950 has 163840; depth = 4 would fit
// DEPTH: note: 262144 bytes hold 8 of 'tensor<32x512xbf16>'

// RUN: not %{lower} schedule='tile = 256, depth = 3'" | FileCheck %s --check-prefix=NONE
// RUN: not %{lower} schedule='tile = 256, depth = 1'" | FileCheck %s --check-prefix=NONE
// NONE: no depth would fit, so its buffers must be smaller

// REDEFINE: %{target} = gfx942
// RUN: not %{lower} schedule='tile = 64, depth = 3'" | FileCheck %s --check-prefix=SLOTS
// RUN: %{lower} schedule='tile = 64, depth = 2'"
// SLOTS: depth = 2 would need less

// No pass is advised that has run already.
// RUN: not mla-translate --mla-to-hsaco < /dev/null 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: error: the input is empty, and so has no lowered kernel{{$}}

// RUN: not mla-opt %s --mla-lower 2>&1 | FileCheck %s --check-prefix=OUTSIDE
// OUTSIDE: error: 'tile.store' op uses 'tensor<64xi32>' outside any 'tile.grid'
func.func @outside(%out: memref<64xi32>) {
  %c0 = arith.constant 0 : i32
  %0 = tile.iota : tensor<64xi32>
  tile.store %0, %out[%c0 : i32] : tensor<64xi32>, memref<64xi32>
  return
}
