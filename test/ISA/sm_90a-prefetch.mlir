// A copy asks for its whole cache line only if the rest of that line belongs to a neighbouring row.
// DEFINE: %{ptx} = mla-opt --mla-lower=target=sm_90a | mla-translate --mla-to-asm
// RUN: mla-gen --kv-format=fp8 | %{ptx} | FileCheck %s --check-prefix=LINES
// RUN: mla-gen --kv-format=fp8 --layout=paged --page-size=64 | %{ptx} | FileCheck %s --check-prefix=LINES
// RUN: mla-gen --kv-format=fp8 --layout=paged | %{ptx} | FileCheck %s --implicit-check-not=L2::128B
// RUN: mla-gen --kv-format=fp8 --layout=sparse --page-size=64 | %{ptx} \
// RUN:   | FileCheck %s --implicit-check-not=L2::128B

// LINES: cp.async.cg.shared.global.L2::cache_hint.L2::128B
// CHECK: cp.async.cg.shared.global.L2::cache_hint [

// A producer that widens sparse rows loads the next slots before this tile's rows, and has L2 fetch the later ones.
// RUN: mla-gen --heads=64 --kv-format=fp8 --layout=sparse --rope-dim=0 \
// RUN:   | mla-opt --mla-lower='target=sm_90a stop-after=tile-pipeline' | FileCheck %s --check-prefix=SLOTS
// SLOTS:     tile.load %[[LIST:arg[0-9]+]]{{.*}} -> tensor<64xi32
// SLOTS:     tile.load %[[POOL:arg[0-9]+]]{{.*}} -> tensor<64x256xf8E4M3FN
// SLOTS-NEXT: tile.load %[[POOL]]
// SLOTS-NOT: tile.load
// SLOTS:     tile.prefetch %[[POOL]]
// SLOTS:     tile.publish
// SLOTS:     tile.prefetch %[[LIST]]

// It has L2 fetch a request's first tile before it waits for room for that request's Q.
// RUN: mla-gen --heads=64 --kv-format=fp8 --rope-dim=0 --layout=block-table --page-size=64 \
// RUN:   | mla-opt --mla-lower='target=sm_90a stop-after=tile-pipeline' | FileCheck %s --check-prefix=FIRST
// FIRST:      tile.prefetch %[[CACHE:arg[0-9]+]]
// FIRST-NEXT: }
// FIRST-NEXT: tile.acquire
// FIRST-NEXT: tile.copy_async %arg0
// FIRST:      scf.for
// FIRST:      tile.load %[[CACHE]]
