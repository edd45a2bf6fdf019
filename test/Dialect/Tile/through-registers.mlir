// Copies through registers, on a loop that is not attention.

// RUN: sed 's/"sm_90a"/"gfx942"/; s/<waves = 4, .*> {/<waves = 4, row_waves = 4> {/' %S/Inputs/two-products.mlir > %t

// The second tile is written once the first product has passed its barrier.
// RUN: mla-opt %t --tile-stage-shared | FileCheck %s --check-prefix=STAGED
// STAGED-NOT: tile.copy_async
// STAGED:     tile.write %{{.*}}, %[[FIRST:[0-9]+]]
// STAGED:     tile.read %[[FIRST]]
// STAGED:     tile.dot
// STAGED:     tile.write %{{.*}}, %[[SECOND:[0-9]+]]
// STAGED:     math.roundeven
// STAGED:     tile.read %[[SECOND]]

// Waves that share no part of a transposed rhs load it as they multiply it.
// RUN: mla-opt %t --mla-lower='target=gfx942 schedule="row_waves = 1" stop-after=tile-stage-shared' | FileCheck %s --check-prefix=STRAIGHT
// STRAIGHT:     %[[ROWS:.+]] = tile.load %arg1
// STRAIGHT-NOT: tile.write
// STRAIGHT:     tile.dot %{{.*}}, transposed %[[ROWS]]

// Each load starts when the one before it has left its registers.
// RUN: mla-opt %t --mla-lower='target=gfx942 stop-after=tile-pipeline' | FileCheck %s --check-prefix=AHEAD
// AHEAD:     tile.wait
// AHEAD:     scf.for
// AHEAD-NOT: tile.load
// AHEAD:     tile.write
// AHEAD:     tile.load %arg1
// AHEAD:     tile.write
// AHEAD:     tile.load %arg2

// With two slots, the phases of a staggered loop order all its writes.
// RUN: mla-opt %t --mla-lower='target=gfx942 schedule="depth = 3, phases = 2" stop-after=tile-synchronize' | FileCheck %s --check-prefix=SLOTS
// SLOTS:         tile.wait
// SLOTS-NEXT:    tile.barrier
// SLOTS:         scf.for
// SLOTS-NOT:     tile.barrier
// SLOTS-COUNT-2: tile.write {{.*}}slots = 2
// SLOTS-NOT:     tile.barrier
// SLOTS:         scf.yield

// DEFINE: %{schedule} =
// DEFINE: %{check} = mla-opt %t --mla-lower='target=gfx942 schedule="%{schedule}" stop-after=lane-schedule' -o %t.lanes && \
// DEFINE:   mla-eval %t --compare-with=%t.lanes --tolerance=2e-2 --shape=arg1:300x128,arg2:300x128
// REDEFINE: %{schedule} = depth = 1
// RUN: %{check}
// REDEFINE: %{schedule} = depth = 2, phases = 2
// RUN: %{check}
// REDEFINE: %{schedule} = depth = 3
// RUN: %{check}
// REDEFINE: %{schedule} = depth = 3, phases = 2, ahead = 6
// RUN: %{check}

// A target that has other copies may choose these, and one that has none refuses them.
// RUN: sed 's/gfx942/gfx950/' %t | mla-opt --mla-lower='target=gfx950 schedule="copy = 3" stop-after=tile-stage-shared' | \
// RUN:   FileCheck %s --check-prefix=STAGED
// RUN: sed 's/gfx942/gfx950/' %t | mla-opt --mla-lower='target=gfx950 stop-after=lane-schedule' | sed 's/gfx950/gfx942/' | \
// RUN:   not mla-opt --convert-lane-to-amdgpu 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: 'lane.copy_async' op is not supported on gfx942
