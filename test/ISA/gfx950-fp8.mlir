// The main loop of the default fp8 kernel.

// RUN: mla-gen --kv-format=fp8 -o %t.mlir
// RUN: mla-opt %t.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-asm -o %t.s
// RUN: awk -f %S/Inputs/main-loop.awk %t.s > %t.loop

// Both products use the scaled instruction, and V comes by transposing reads.
// RUN: FileCheck %s < %t.loop
// CHECK-DAG: v_mfma_scale_f32_{{.+}}_f8f6f4
// CHECK-DAG: ds_read_b64_tr_b8
// RUN: grep v_mfma %t.loop | not grep -vE 'v_mfma_scale_f32_(16x16x128|32x32x64)_f8f6f4'

// The next tile stays in flight, and goes straight to LDS.
// RUN: not grep -F 'vmcnt(0)' %t.loop
// RUN: grep -E '(buffer|global|flat)_load' %t.loop | not grep -vE ' lds$'

// An iteration copies each row of its tile once.
// RUN: mla-opt %t.mlir --mla-lower='target=gfx950 stop-after=mla-tile' -o %t.tiled
// RUN: cat %t.tiled %t.loop | FileCheck %s --check-prefix=ONCE
// ONCE: mla.attend {{.*}} limit [[#TILE:]]
// ONCE: {{^}}[[#mul(TILE, 576)]] bytes copied

// Nothing spills.
// RUN: not grep -E '(spill_count|private_segment_fixed_size):? +[1-9]' %t.s
