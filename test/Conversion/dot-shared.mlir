// Two products in a row, (A B^T) B, by an instruction that reads shared memory.

// DEFINE: %{schedule} =
// DEFINE: %{lower} = sed 's/<waves = 8, mma = 64>/<%{schedule}>/' %s | mla-opt --mla-lower
// DEFINE: %{agrees} = %{lower}='target=sm_90a stop-after=lane-interleave' -o %t.other \
// DEFINE:   && mla-eval %s --compare-with=%t.other --tolerance=1e-4
// REDEFINE: %{schedule} = waves = 8, mma = 64
// RUN: %{agrees} && mla-eval %s --compare-with=%t.other --tolerance=1e-4 --reverse
// REDEFINE: %{schedule} = waves = 4, mma = 64, depth = 1
// RUN: %{agrees}
// REDEFINE: %{schedule} = waves = 8, mma = 64, k_waves = 2, depth = 3
// RUN: %{agrees}
// REDEFINE: %{schedule} = waves = 16, mma = 64, lead_waves = 8, roles = 2
// RUN: %{agrees}

// The two warpgroups split the columns of both products. The second's lhs changes hands in shared
// memory, and each dot follows a fence.
// RUN: mla-opt %s --mla-lower='target=sm_90a stop-after=tile-synchronize' -o %t.tile
// RUN: FileCheck %s --check-prefix=TILE < %t.tile
// TILE:      scf.for
// TILE:        tile.wait pending 1
// TILE-NEXT:   tile.barrier fenced
// TILE-NEXT:   tile.dot_async {{.*}} atom "wgmma_64x32x16"
// TILE:        tile.write {{.*}} : tensor<64x64xbf16
// TILE-NEXT:   tile.barrier fenced
// TILE-NEXT:   tile.dot_async {{.*}} atom "wgmma_64x128x16"

// Neither fence can go.
// DEFINE: %{unfenced} = mla-opt --convert-tile-to-lane | not mla-eval --print 2>&1 \
// DEFINE:   | FileCheck %s --check-prefix=FENCE
// RUN: awk '/fenced/ && ++n == 1 { sub(/fenced/, "") } 1' %t.tile | %{unfenced}
// RUN: awk '/fenced/ && ++n == 2 { sub(/fenced/, "") } 1' %t.tile | %{unfenced}
// FENCE: error: 'lane.mma_async' op {{.*}} writes with no fenced barrier between

// RUN: mla-opt %t.tile --convert-tile-to-lane --cse | FileCheck %s --check-prefix=LANE
// LANE:          scf.for
// LANE:            lane.mma_fence
// LANE-COUNT-16:   lane.mma_async "wgmma_64x32x16" bf16 {{.*}} pitch 128 : i32, transposed
// LANE-NEXT:       lane.mma_commit
// LANE-NEXT:       lane.mma_wait pending 0
// LANE-COUNT-4:    lane.mma_async "wgmma_64x128x16" bf16 {{.*}} pitch 128 stride 8192

// Each chain has one fence and one wait. The descriptors' high words are the 128-byte swizzle and
// 1024 bytes for 8 rows; the low ones step by 32 bytes along k, or by 16 rows.
// RUN: mla-opt %s --mla-lower=target=sm_90a -o %t.lowered
// RUN: FileCheck %s --check-prefix=PTX --implicit-check-not=wgmma < %t.lowered
// PTX:          fence.proxy.async.shared::cta
// PTX:          wgmma.fence
// PTX:          wgmma.mma_async.sync.aligned.m64n32k16.f32.bf16.bf16 {{.*}} 0, 1, 1, 0, 0;
// PTX:          add.u32 low, $33, 2; mov.b64 lhs, {low, 0x40000040};
// PTX-COUNT-15: wgmma.mma_async.sync.aligned.m64n32k16
// PTX:          wgmma.commit_group
// PTX:          wgmma.wait_group.sync.aligned 0
// PTX:          fence.proxy.async.shared::cta
// PTX:          wgmma.fence
// PTX:          wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 {{.*}} 1, 1, 1, 0, 1;
// PTX:          add.u32 low, $128, [[#%u,0x2000080]]; mov.b64 rhs, {low, 0x40000040};
// PTX-COUNT-3:  wgmma.mma_async.sync.aligned.m64n128k16
// PTX:          wgmma.commit_group
// PTX:          wgmma.wait_group.sync.aligned 0

// The type of an instruction's sums is spelled out once.
// RUN: FileCheck %s --check-prefix=ALIAS --implicit-check-not='struct<(f32' < %t.lowered
// ALIAS-COUNT-2: !registers{{[0-9]*}} = !llvm.struct<(f32,
// ALIAS:         llvm.extractvalue {{.*}} : !registers

!operand = tensor<64x256xbf16>
!middle = tensor<64x64xf32>
!sum = tensor<64x256xf32>

func.func @twice(%a: memref<64x256xbf16>, %b: memref<150x256xbf16>, %out: memref<64x256xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  %c150 = arith.constant 150 : i32
  tile.grid %c1 <waves = 8, mma = 64> {
  ^bb0(%id: i32):
    %empty = arith.constant dense<0.0> : !middle
    %zero = arith.constant dense<0.0> : !sum
    %lhs = tile.load %a[%c0, %c0 : i32, i32] : memref<64x256xbf16> -> !operand
    %sum = scf.for %row = %c0 to %c150 step %c64 iter_args(%acc = %zero) -> !sum : i32 {
      %left = arith.subi %c150, %row : i32
      %rhs = tile.load %b[%row, %c0 : i32, i32] rows %left : memref<150x256xbf16> -> !operand
      %0 = tile.dot %lhs, transposed %rhs, %empty : !operand, !operand -> !middle
      %peak = tile.reduce max %0 : !middle -> f32
      %peaks = tile.broadcast %peak : f32 -> !sum
      %1 = arith.addf %acc, %peaks : !sum
      %2 = math.roundeven %0 : !middle
      %3 = arith.truncf %2 : !middle to tensor<64x64xbf16>
      %4 = tile.dot %3, %rhs, %1 : tensor<64x64xbf16>, !operand -> !sum
      scf.yield %4 : !sum
    }
    tile.store %sum, %out[%c0, %c0 : i32, i32] : !sum, memref<64x256xf32>
  }
  return
}
