// Two things that LLVM 22 gets wrong on gfx950 unless instruction selection steers around them.

// A workgroup counts itself in only once its write-back has finished.
// RUN: mla-gen | mla-opt --mla-lower="target=gfx950 schedule='launches = 1'" | mla-translate --mla-to-asm \
// RUN:   | FileCheck %s --check-prefix=ARRIVE
// ARRIVE:     buffer_wbl2 sc1
// ARRIVE-NOT: global_atomic_add
// ARRIVE:     s_waitcnt vmcnt(0)
// ARRIVE-NOT: buffer_wbl2
// ARRIVE:     global_atomic_add

// Buffer descriptors stay in scalar registers, so no access is a loop over lanes.
// RUN: mla-gen --layout=paged | mla-opt --mla-lower=target=gfx950 | mla-translate --mla-to-asm \
// RUN:   | FileCheck %s --check-prefix=UNIFORM --implicit-check-not='s_xor_b64 exec, exec'
// RUN: mla-gen --heads=128 --layout=paged --window=100 | mla-opt --mla-lower=target=gfx950 \
// RUN:   | mla-translate --mla-to-asm | FileCheck %s --check-prefix=UNIFORM --implicit-check-not='s_xor_b64 exec, exec'
// UNIFORM: buffer_load_dword
