// Keys that are dealt to several ranks.

// RUN: mla-gen --op=attention --heads=2 --head-dim=32 --window=9 --alibi --cp-size=2 --cp-interleave=3 > %t
// RUN: mla-opt %t --verify-roundtrip | FileCheck %s
// RUN: mla-opt %t --mla-lower=stop-after=mla-tile | mla-eval --compare-with=%t --lengths=0,1,40 --q-lengths=1,4,4
// CHECK: mla.attention {{.*}} window 9 dealt %{{.*}} rank %{{.*}} ranks 2 interleave 3

// RUN: sed 's/ ranks 2//' %t | not mla-opt 2>&1 | FileCheck %s --check-prefix=APART
// APART: dealt, rank and ranks go together, and interleave needs them

// RUN: sed 's/ranks 2/ranks 1/' %t | not mla-opt 2>&1 | FileCheck %s --check-prefix=ONE
// ONE: ranks is 1, but must be 2 to 1024

// RUN: not mla-gen --layout=sparse --cp-size=2 2>&1 | FileCheck %s --check-prefix=SPARSE
// SPARSE: --layout=sparse has no positions, so it takes no --cp-size
