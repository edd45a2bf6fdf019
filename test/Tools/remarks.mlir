// Each slow fallback has a remark. Those of built-in schedules are printed only on request.

// DEFINE: %{ask} = --remarks-filter-missed='.*' -o /dev/null 2>&1 | FileCheck %s
// DEFINE: %{gqa} = mla-gen --op=attention --heads=8 --kv-heads=2
// DEFINE: %{shared} = stop-after=tile-synchronize

// RUN: mla-gen --kv-format=mxfp4 > %t.fp4
// RUN: mla-opt %t.fp4 --mla-lower='target=gfx942 %{shared}' -o /dev/null 2>&1 | count 0
// RUN: mla-opt %t.fp4 --mla-lower='target=gfx942 %{shared}' %{ask} --check-prefix=GFX942
// GFX942: .fp4:{{[0-9]+}}:3: remark: [Missed] SmallerTile | Category:mla-expand | Reason="the tile has 64 tokens and not 128, since only
// GFX942: Widened | Category:tile-quantize | {{.*}}f4E2M1FN is multiplied as bf16, since gfx942 has no instruction for that type
// GFX942: ConversionInLoop | Category:tile-plan-shared | {{.*}}through shared memory
// GFX942: SharedBuffers | Category:tile-synchronize | {{.*}}bytes of 65536

// The filter names passes, and MLIR's other formats work.
// RUN: mla-opt %t.fp4 --mla-lower='target=gfx942 %{shared}' --remarks-filter=tile-quantize \
// RUN:   --remark-format=yaml --remarks-output-file=%t.yaml -o /dev/null
// RUN: FileCheck %s --check-prefix=YAML --implicit-check-not=SmallerTile < %t.yaml
// YAML:      --- !Missed
// YAML-NEXT: Pass: tile-quantize
// YAML-NEXT: Name: Widened

// RUN: %{gqa} --softcap=30 | mla-opt --mla-lower='target=gfx950 %{shared}' %{ask} --check-prefix=SCORED
// SCORED: FewerRows {{.*}}128 rows and not 256
// SCORED: BankConflicts {{.*}}a write of 'tensor<16x4xf32>' has 2-way bank conflicts

// RUN: %{gqa} --layout=block-table --page-size=16 | mla-opt \
// RUN:   --mla-lower="target=sm_90a schedule='depth = 8' stop-after=tile-specialize" %{ask} --check-prefix=PAGES
// PAGES: NoTMA {{.*}}does not bring 'tensor<128x128xbf16>', since its rows are gathered
// PAGES: FewerSlots {{.*}}has a depth of 3 and not 8
// RUN: %{gqa} | mla-opt --mla-lower='target=sm_90a stop-after=tile-specialize' \
// RUN:   --remarks-filter-missed=tile-specialize -o /dev/null 2>&1 | count 0

// RUN: mla-opt %t.fp4 --mla-lower="target=sm_90a schedule='speculate = 2, copy = 2, k_waves = 16, waves = 16, occupancy = 8' %{shared}" \
// RUN:   %{ask} --check-prefix=ASKED
// ASKED: NoSpeculation {{.*}}the values are multiplied in their narrow format
// ASKED: NoCopy {{.*}}since a copy needs 16 bytes for each thread
// ASKED: NoTMA {{.*}}since that takes roles = 2
// ASKED: LowerOccupancy {{.*}}workgroups and not 8

// RUN: mla-gen --op=attention --head-dim=32 --max-q-len=1 \
// RUN:   | mla-opt --mla-lower="schedule='k_waves = 8, waves = 8' stop-after=tile-split-k" %{ask} --check-prefix=SHORT
// SHORT: NotSplit | Category:tile-split-k {{.*}}k = 32 is too short for 8 parts

// RUN: mla-gen --heads=64 | mla-opt --mla-lower="target=sm_90a schedule='mma = 16, tile = 16, roles = 2, waves = 8, lead_waves = 4' stop-after=tile-assign-layouts" \
// RUN:   %{ask} --check-prefix=CROWD
// CROWD: LhsInSharedMemory {{.*}}reads the lhs 'tensor<64x512xbf16>' from shared memory
// CROWD: NoLead {{.*}}lead_waves are ignored
// CROWD: RepeatedDot {{.*}}waves compute the same part of a dot of 64 by 16

// RUN: mla-gen --op=attention --kv-format=fp8 \
// RUN:   | mla-opt --mla-lower="target=sm_90a schedule='publish = 2' stop-after=tile-specialize" %{ask} --check-prefix=JOINT
// JOINT: NoJointPublish {{.*}}publish is ignored, since with overlap

// RUN: mla-gen --layout=sparse --extra-format=fp8 | mla-opt --mla-expand=target=gfx950 %{ask} --check-prefix=TWO
// TWO: TwoLoops {{.*}}the extra cache gets a loop of its own

// The result of one work item is written twice.
// RUN: mla-gen | mla-opt --mla-expand=target=gfx950 | sed '/mla.finalize/p' | mla-opt --mla-split-kv %{ask} --check-prefix=WORK
// WORK: NotSplit | Category:mla-split-kv {{.*}}each request stays with one workgroup

// RUN: mla-opt %s --mla-lower="target=gfx950 schedule='overlap = 2' stop-after=tile-pipeline" %{ask} --check-prefix=LOOPS

// What the user can avoid is printed unasked, and once when asked for.
// RUN: mla-opt %s --mla-lower="target=gfx950 schedule='roles = 2' stop-after=tile-specialize" -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --check-prefix=PLAIN
// RUN: mla-opt %s --mla-lower="target=gfx950 schedule='roles = 2' stop-after=tile-specialize" %{ask} --check-prefix=NAMED \
// RUN:   --implicit-check-not='remark: the'
// PLAIN: remark: the schedule's roles are ignored, since the target has no barriers in memory
// NAMED: NoRoles | Category:tile-specialize | Reason="the schedule's roles are ignored

!rows = memref<?x64xbf16>
!tile = tensor<64x64xbf16>
!sum = tensor<64x64xf32>

func.func @loops(%a: !rows, %out: memref<64x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %rows = host.dim %a[0] : !rows
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %zero = arith.constant dense<0.0> : !sum
    // LOOPS: remarks.mlir:[[@LINE+2]]:{{.*}} NoOverlap {{.*}}no dot makes the lhs of a later one
    // LOOPS: remarks.mlir:[[@LINE+1]]:{{.*}} NotPipelined {{.*}}since it stores
    scf.for %at = %c0 to %rows step %c64 : i32 {
      %x = tile.load %a[%at, %c0 : i32, i32] : !rows -> !tile
      %square = tile.dot %x, transposed %x, %zero : !tile, !tile -> !sum
      tile.store %square, %out[%c0, %c0 : i32, i32] : !sum, memref<64x64xf32>
    }
    // LOOPS: remarks.mlir:[[@LINE+1]]:{{.*}} NotPipelined {{.*}}a copy's address depends on a carried value
    %first:2 = scf.for %at = %c0 to %rows step %c64 iter_args(%acc = %zero, %row = %c0) -> (!sum, i32) : i32 {
      %x = tile.load %a[%row, %c0 : i32, i32] : !rows -> !tile
      %square = tile.dot %x, transposed %x, %acc : !tile, !tile -> !sum
      %later = arith.addi %row, %at : i32
      scf.yield %square, %later : !sum, i32
    }
    %second:2 = scf.for %at = %c0 to %rows step %c64 iter_args(%acc = %first#0, %row = %c0) -> (!sum, i32) : i32 {
      %x = tile.load %a[%at, %c0 : i32, i32] : !rows -> !tile
      // LOOPS: remarks.mlir:[[@LINE+1]]:{{.*}} NoPrefetch {{.*}}its address depends on a carried value
      %y = tile.load %a[%row, %c0 : i32, i32] : !rows -> !tile
      %wide = arith.extf %y : !tile to !sum
      %biased = arith.addf %acc, %wide : !sum
      %square = tile.dot %x, transposed %x, %biased : !tile, !tile -> !sum
      %later = arith.addi %row, %at : i32
      scf.yield %square, %later : !sum, i32
    }
    tile.store %second#0, %out[%c0, %c0 : i32, i32] : !sum, memref<64x64xf32>
  }
  return
}
