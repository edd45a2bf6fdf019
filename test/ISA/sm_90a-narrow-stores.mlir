// ptxas converts a float's register that a narrow store names, so such stores name 16-bit registers.
// RUN: mla-gen --op=attention --heads=4 --head-dim=128 --max-q-len=1 --out-format=int8 \
// RUN:   | mla-opt --mla-lower=target=sm_90a | mla-translate --mla-to-asm \
// RUN:   | FileCheck %s --implicit-check-not='{{st\.[a-z.]+\.b(8|16).*, %r[0-9]+;}}'

// CHECK: st.global.b8 [{{.+}}], %rs{{[0-9]+}};
