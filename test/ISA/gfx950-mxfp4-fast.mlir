// The main loop of the default MXFP4 kernel at `fast` precision.

// RUN: mla-gen --kv-format=mxfp4 --precision=fast -o %t.mlir
// RUN: mla-opt %t.mlir --mla-lower=target=gfx950 | mla-translate --mla-to-asm -o %t.s
// RUN: awk -f %S/Inputs/main-loop.awk %t.s > %t.loop

// Both products use the scaled instruction, and V comes by transposing reads.
// RUN: FileCheck %s < %t.loop
// CHECK-DAG: v_mfma_scale_f32_{{.+}}_f8f6f4
// CHECK-DAG: ds_read_b64_tr_b4
// RUN: grep v_mfma %t.loop | not grep -vE 'v_mfma_scale_f32_(16x16x128|32x32x64)_f8f6f4'

// Scales go from their loads to the instruction as they are.
// RUN: not grep -E 'v_and_b32.*0xff' %t.loop

// The next tile stays in flight, and only scales pass through registers.
// RUN: not grep -F 'vmcnt(0)' %t.loop
// RUN: grep -E '(buffer|global|flat)_load' %t.loop | not grep -vE ' lds$|_load_ubyte'

// An iteration copies each row of its two tiles once.
// RUN: mla-opt %t.mlir --mla-lower='target=gfx950 stop-after=mla-tile' -o %t.tiled
// RUN: cat %t.tiled %t.loop | FileCheck %s --check-prefix=ONCE
// ONCE: mla.attend {{.*}} limit [[#TILE:]]
// ONCE: {{^}}[[#mul(TILE, mul(2, 288))]] bytes copied

// Nothing spills.
// RUN: not grep -E '(spill_count|private_segment_fixed_size):? +[1-9]' %t.s
