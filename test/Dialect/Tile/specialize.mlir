// DEFINE: %{source} = %S/Inputs/two-products.mlir
// DEFINE: %{edit} = -e ''
// DEFINE: %{specialize} = sed %{edit} %{source} | mla-opt --tile-stage-shared --tile-specialize
// DEFINE: %{same} = mla-eval %{source} --compare-with=%t --tolerance=1e-4
// DEFINE: %{agrees} = sed %{edit} %{source} | mla-opt --mla-lower='target=sm_90a stop-after=lane-schedule' -o %t \
// DEFINE:   && %{same} --size=300 && %{same} --size=65 --reverse

// RUN: %{specialize} -o %t && FileCheck %s < %t
// RUN: mla-opt %t --tile-specialize | diff %t -
// RUN: %{same} --size=300
// RUN: %{agrees}
// The lhs is held for a whole item. Each rhs has a ring, since the two are needed at different times.
// CHECK:      %[[A:.+]] = tile.alloc : !tile.shared<tensor<64x128xbf16>, slots = 2, swizzle
// CHECK-NEXT: %[[AS:.+]] = tile.ring %[[A]]
// CHECK:      %[[BS:.+]] = tile.ring
// CHECK:      %[[CS:.+]] = tile.ring
// CHECK:      tile.role waves 4 from 0 {
// CHECK:        scf.for
// CHECK-NEXT:     %[[ITEM:.+]] = tile.await %[[AS]]
// CHECK-NEXT:     scf.for
// CHECK-NEXT:       tile.await %[[BS]]
// CHECK:            tile.dot
// CHECK-NEXT:       tile.release %[[BS]]
// CHECK:            tile.await %[[CS]]
// CHECK:            tile.dot
// CHECK-NEXT:       tile.release %[[CS]]
// CHECK:          tile.release %[[AS]][%[[ITEM]]]
// CHECK-NEXT:     tile.store
// CHECK:      tile.role waves 4 from 4 {
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     %[[SLOT:.+]] = tile.acquire %[[AS]]
// CHECK-NEXT:     tile.copy_tensor %{{.+}} to %[[A]][%[[SLOT]]]
// CHECK-NEXT:     tile.publish %[[AS]][%[[SLOT]]]
// CHECK-NOT:      tile.dot

// RUN: mla-opt %{source} --mla-lower=target=sm_90a | mla-translate --mla-to-manifest | FileCheck %s --check-prefix=MAPS
// MAPS: mla-object 2
// MAPS: map map0 arg0 0 64 128
// MAPS: launch {{.*}} map:map0

// REDEFINE: %{edit} = -e 's/copy = 2/depth = 5/'
// RUN: %{specialize} | FileCheck %s --check-prefix=DEEP --implicit-check-not=copy_tensor
// RUN: %{agrees}
// DEEP: slots = 2>
// DEEP: slots = 5>
// DEEP: tile.copy_async

// Rings get no more slots than fit. The next item's lhs comes before any third slot.
// REDEFINE: %{edit} = -e 's/copy = 2/depth = 16/'
// RUN: %{specialize} | FileCheck %s --check-prefix=FULL
// FULL: slots = 2>
// FULL: slots = 6>
// FULL: slots = 6>

// A lead role hands the lhs of the second product on.
// REDEFINE: %{edit} = -e 's/waves = 4/waves = 8, lead_waves = 4/'
// RUN: %{specialize} | FileCheck %s --check-prefix=LEAD
// RUN: %{agrees}
// LEAD:      %[[P:.+]] = tile.alloc : !tile.shared<tensor<64x64xbf16>
// LEAD-NEXT: %[[PS:.+]] = tile.ring %[[P]]
// LEAD:      tile.role waves 8 from 0
// LEAD:        tile.await %[[PS]]
// LEAD-NOT:    transposed
// LEAD:      tile.role waves 4 from 8
// LEAD:        tile.dot %{{.+}}, transposed
// LEAD:        tile.acquire %[[PS]]
// LEAD-NEXT:   tile.write %{{.+}}, %[[P]]
// LEAD-NEXT:   tile.publish %[[PS]]
// LEAD:      tile.role waves 4 from 12

// With two warpgroups, the main role needs more than an equal share of registers.
// REDEFINE: %{edit} = -e 's/waves = 4/waves = 8/'
// RUN: %{specialize} | FileCheck %s --check-prefix=REGISTERS
// REGISTERS: tile.role waves 8 from 0 registers 224
// REGISTERS: tile.role waves 4 from 8 registers 56

// The producer copies narrow rows, and widens them while the next ones arrive. What it writes is fenced.
// DEFINE: %{narrow} = sed -e 's/%%c: !rows/%%c: memref<?x128xf8E4M3FN>/' \
// DEFINE:   -e '/%%second = /c %%n = tile.load %%c[%%row, %%c0 : i32, i32] rows %%left : memref<?x128xf8E4M3FN> -> tensor<64x128xf8E4M3FN> %%second = arith.extf %%n : tensor<64x128xf8E4M3FN> to !operand' \
// DEFINE:   %{source}
// RUN: %{narrow} > %t.narrow
// RUN: mla-opt %t.narrow --mla-lower='target=sm_90a stop-after=tile-synchronize' | FileCheck %s --check-prefix=NARROW
// RUN: mla-opt %t.narrow --mla-lower='target=sm_90a stop-after=lane-schedule' -o %t
// RUN: mla-eval %t.narrow --compare-with=%t --tolerance=1e-4 --size=200
// RUN: sed '/mbarrier_arrive/s/ fenced//' %t | not mla-eval --print --size=200 2>&1 | FileCheck %s --check-prefix=FENCE
// RUN: mla-opt %t.narrow --mla-lower='target=sm_90a stop-after=tile-overlap' -o %t
// RUN: mla-opt %t --tile-overlap | diff %t -
// NARROW:      tile.role waves 4 from 4
// NARROW:        tile.copy_tensor %arg2{{.+}} to %[[COPIED:[0-9]+]]
// NARROW:        scf.for
// NARROW:          tile.copy_tensor %arg2{{.+}} to %[[COPIED]]
// NARROW:          tile.await
// NARROW-NEXT:     tile.read %[[COPIED]]
// NARROW-NEXT:     tile.release
// NARROW-NEXT:     tile.acquire
// NARROW-NEXT:     arith.extf
// NARROW-NEXT:     tile.write
// NARROW-NEXT:     tile.publish %{{.+}} fenced
// FENCE: error: 'lane.mma_async' op {{.*}} writes with no fenced barrier between

// Without room for those copies it loads the rows, and has L2 fetch the next ones.
// RUN: sed 's/copy = 2/copy = 2, occupancy = 3/' %t.narrow > %t.tight
// RUN: mla-opt %t.tight --mla-lower='target=sm_90a stop-after=tile-synchronize' | FileCheck %s --check-prefix=TIGHT
// RUN: mla-opt %t.tight --mla-lower='target=sm_90a stop-after=lane-schedule' -o %t
// RUN: mla-eval %t.narrow --compare-with=%t --tolerance=1e-4 --size=200
// TIGHT:      tile.role waves 4 from 4
// TIGHT:        tile.load %arg2
// TIGHT:        tile.prefetch %arg2
// TIGHT:        tile.acquire
// TIGHT-NEXT:   arith.extf
// TIGHT-NEXT:   tile.write

// DEFINE: %{reason} =
// DEFINE: %{ignored} = %{specialize} 2>&1 | FileCheck %s --check-prefix=IGNORED -DREASON='%{reason}' \
// DEFINE:   --implicit-check-not=tile.role
// IGNORED: remark: the schedule's roles are ignored, since [[REASON]]
// REDEFINE: %{edit} = -e 's/sm_90a/gfx950/'
// REDEFINE: %{reason} = the target has no barriers in memory
// RUN: %{ignored}
// REDEFINE: %{edit} = -e 's/waves = 4/waves = 2/'
// REDEFINE: %{reason} = the waves are not whole warpgroups
// RUN: %{ignored}
// REDEFINE: %{edit} = -e '/tile.store/a tile.store %%lhs, %%b[%%item, %%c0 : i32, i32] : !operand, !rows' \
// REDEFINE:   -e '/%%lhs = /a %%from = tile.arrive %%n[%%c0], %%c1 : memref<1xi32>' -e 's/%%row = %%item/%%row = %%from/' \
// REDEFINE:   -e 's/%%out: /%%n: memref<1xi32>, %%out: /'
// REDEFINE: %{reason} = a copy depends on what the grid computes
// RUN: %{ignored}
