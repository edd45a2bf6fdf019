// Block-sparse attention. The seeded lists are shuffled, and name blocks past the last too.

// DEFINE: %{flags} =
// DEFINE: %{mask} = --mask-mod='%%keep = arith.cmpi sge, %%position, %%key : i32 return %%keep'
// DEFINE: %{make} = mla-gen --op=attention --head-dim=64 %{mask} %{flags} -o %t
// DEFINE: %{same} = mla-eval --compare-with=%t --lengths=0,300,70 --q-lengths=2,140,4

// REDEFINE: %{flags} = --heads=1 --block-queries=128 --q-sequences
// RUN: %{make} && mla-opt %t --verify-roundtrip | FileCheck %s
// CHECK: %[[MASK:.+]] = mla.block_mask 128 by 128 partial({{.+}}) whole(
// CHECK: mla.attention {{.*}} block_mask %[[MASK]]

// RUN: mla-opt %t --mla-expand=target=gfx950 --verify-roundtrip | FileCheck %s --check-prefix=EXPAND
// EXPAND:     tile.grid
// EXPAND:       %[[KEYS:.+]] = mla.listed {{.+}} whole_first count %{{.+}} pitch 128 end
// EXPAND:       mla.attend {{.+}}, %[[KEYS]], %{{.+}} at
// EXPAND-NOT: tile.grid
// RUN: mla-opt %t --mla-lower=stop-after=mla-split-kv | %{same} --splits=2

// The mask is computed in a branch that whole blocks do not take.
// RUN: mla-opt %t --mla-lower=stop-after=convert-mla-to-tile | FileCheck %s --check-prefix=TILES
// TILES:      %[[PRODUCTS:.+]] = tile.dot
// TILES:      %[[BOUNDED:.+]] = scf.if
// TILES:      scf.yield %[[PRODUCTS]]
// TILES-NEXT: }
// TILES-NEXT: scf.if
// TILES-NEXT:   scf.yield %[[BOUNDED]]
// TILES-NEXT: } else {
// TILES:        arith.cmpi sge

// On sm_90a a consumer asks for its block's number once both dots are on their way.
// RUN: mla-opt %t --mla-lower='target=sm_90a stop-after=tile-overlap' | FileCheck %s --check-prefix=LATE
// LATE:      tile.dot %{{.+}}, transposed
// LATE:      scf.for
// LATE-NOT:    tile.load
// LATE:        tile.dot %{{.+}}, transposed
// LATE-NOT:    tile.load
// LATE:        tile.dot
// LATE:        tile.load {{.+}} -> tensor<1xi32
// RUN: mla-opt %t --mla-lower='target=sm_90a stop-after=lane-schedule' | %{same} --tolerance=0.01

// Blocks that are no whole tiles, a mask for each head of a group, pages, and masks of the op's own.
// REDEFINE: %{flags} = --heads=2 --kv-heads=1 --block-queries=48 --block-keys=80 --block-heads \
// REDEFINE:   --layout=block-table --page-size=16 --window=100 --softcap=2
// RUN: %{make} && mla-opt %t --mla-lower=stop-after=mla-expand | %{same}
// RUN: mla-opt %t --mla-lower='target=gfx942 stop-after=tile-synchronize' | %{same} --tolerance=0.01

// REDEFINE: %{flags} = --heads=3 --kv-heads=1 --block-queries=20 --full-blocks=false --max-q-len=4 --causal=false
// RUN: %{make} && mla-opt %t --mla-lower=stop-after=mla-tile | %{same}

// RUN: mla-opt %t --mla-expand=target=gfx950 | sed 's/pitch 128/pitch 48/' | not mla-opt --mla-tile 2>&1 | FileCheck %s --check-prefix=PITCH
// PITCH: their pitch and its range's start must be multiples of the tile, which is 128

// RUN: not mla-gen --layout=sparse --block-queries=64 2>&1 | FileCheck %s --check-prefix=SPARSE
// SPARSE: takes no block_mask with a sparse view or with dealt keys
// RUN: not mla-gen --op=attention --mask-mod=true 2>&1 | FileCheck %s --check-prefix=RETURN
// RETURN: --mask-mod must end in 'return %value'
// RUN: not mla-gen --captured='a b: memref<f32>' 2>&1 | FileCheck %s --check-prefix=NAME
// NAME: --captured has 'a b: memref<f32>', but needs 'name: type'
