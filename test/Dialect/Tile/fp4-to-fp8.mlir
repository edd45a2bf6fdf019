// MXFP4 values have their scales along the channels. On their way to shared memory they become fp8
// whose scales lie along the tokens, as the instruction wants them.

// RUN: mla-gen --op=attention --prefill --kv-format=mxfp4 --precision=fast -o %t

// RUN: mla-opt %t --mla-lower='target=gfx950 stop-after=tile-stage-shared' | FileCheck %s --check-prefix=STAGED
// STAGED: tile.reduce max {{.*}} : tensor<128x4xi32> -> tensor<4x4xi32>
// STAGED: %[[ROUNDED:.+]] = tile.quantize %{{.+}} by %[[SCALES:.+]] dims [0, 1] {{.*}} -> tensor<128x128xf8E4M3FN>
// STAGED: tile.write %[[ROUNDED]],
// STAGED: tile.write %[[SCALES]],
// STAGED: tile.dot {{.*}} tensor<128x128xf8E4M3FN> by tensor<4x128xf8E8M0FNU> -> tensor<256x128xf32>

// Each wave finds its own scales, and the phases order the writes.
// RUN: mla-opt %t --mla-lower='target=gfx950 stop-after=tile-synchronize' | FileCheck %s --check-prefix=PHASES
// PHASES:      tile.dot {{.*}} transposed
// PHASES-NOT:  tile.barrier
// PHASES:      tile.phase priority 1
// PHASES-NEXT: tile.read {{.*}} -> tensor<4x4xf8E8M0FNU

// The instruction picks a scale's byte from its word.
// RUN: mla-opt %t --mla-lower=target=gfx950 | mla-translate --mla-to-asm | FileCheck %s --check-prefix=BYTES
// BYTES: v_mfma_scale_f32_32x32x64_f8f6f4 {{.*}} op_sel:[1,0,0] op_sel_hi:[1,0,0]

// Without a scaled instruction, or with `accurate`, they become bf16.
// RUN: mla-opt %t --mla-lower='target=gfx942 stop-after=tile-quantize' | FileCheck %s --check-prefix=WIDE
// RUN: sed 's/precision fast//' %t | mla-opt --mla-lower='target=gfx950 stop-after=tile-quantize' | FileCheck %s --check-prefix=WIDE
// WIDE-NOT: xf8E4M3FN>
