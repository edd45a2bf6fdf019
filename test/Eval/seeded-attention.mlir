// Seeded inputs for every tensor that a generated attention kernel takes, in each layout.

// DEFINE: %{flags} =
// DEFINE: %{check} = mla-gen --op=attention --heads=4 --kv-heads=2 --head-dim=40 --v-dim=32 %{flags} > %t && \
// DEFINE:   mla-opt %t --mla-lower='target=gfx950 stop-after=convert-mla-to-tile' -o %t.tile && \
// DEFINE:   mla-eval %t --compare-with=%t.tile --lengths=90,0,5,200,7 --q-lengths=70,2,9,1,0 --padding=3 | \
// DEFINE:   FileCheck %s

// REDEFINE: %{flags} = --mask --sinks
// RUN: %{check}
// REDEFINE: %{flags} = --layout=paged --page-size=7 --kv-format=fp16 --alibi --request-slopes
// RUN: %{check}
// REDEFINE: %{flags} = --layout=block-table --page-size=16 --causal=false --window-right=3
// RUN: %{check}

// CHECK: lse: largest difference
// CHECK: out: largest difference

// The mask hides some keys and shows others.
// RUN: mla-gen --op=attention --heads=1 --head-dim=32 --mask > %t.mask
// RUN: mla-eval %t.mask --lengths=1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 --print | FileCheck %s --check-prefix=MASK
// MASK-DAG: lse[{{.*}}] = -inf
// MASK-DAG: lse[{{.*}}] = {{-?[0-9]}}
