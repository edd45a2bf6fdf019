// The main loop of the default bf16 kernel.

// RUN: mla-gen --kv-format=bf16 -o %t.mlir
// RUN: mla-opt %t.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-asm -o %t.s
// RUN: awk -f %S/Inputs/main-loop.awk %t.s > %t.loop

// Both products use the K = 32 instruction, and V comes by transposing reads.
// RUN: FileCheck %s < %t.loop
// CHECK-DAG: v_mfma_f32_16x16x32_bf16
// CHECK-DAG: ds_read_b64_tr_b16
// RUN: grep v_mfma %t.loop | not grep -vE 'v_mfma_f32_16x16x32_bf16'

// The next tile stays in flight, and goes straight to LDS.
// RUN: not grep -F 'vmcnt(0)' %t.loop
// RUN: grep -E '(buffer|global|flat)_load' %t.loop | not grep -vE ' lds$'

// An iteration copies each row of its tile once.
// RUN: mla-opt %t.mlir --mla-lower='target=gfx950 stop-after=mla-tile' -o %t.tiled
// RUN: cat %t.tiled %t.loop | FileCheck %s --check-prefix=ONCE
// ONCE: mla.attend {{.*}} limit [[#TILE:]]
// ONCE: {{^}}[[#mul(TILE, 1152)]] bytes copied

// Nothing spills.
// RUN: not grep -E '(spill_count|private_segment_fixed_size):? +[1-9]' %t.s
