// An entry of a tuning table that no kernel can match is reported. The table still loads.

// RUN: mla-gen | mla-opt --mla-expand='target=gfx950 table=%S/Inputs/unmatchable.json' -o %t 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=warning
// CHECK: warning: tuning table {{.*}}: entry 0 can never match: 'target' is "GFX950", but must be one of ["gfx942","gfx950","sm_90a"]
// CHECK: warning: {{.*}} entry 1 can never match: 'format' is "fp8-block", but {{.*}}"fp8_block"
// CHECK: warning: {{.*}} entry 2 can never match: 'rows' is "16"
// CHECK: warning: {{.*}} entry 3 can never match: 'rows' is 48
// CHECK: warning: {{.*}} entry 4 can never match: 'gathered' is 1, but must be one of [false,true]
// CHECK: warning: {{.*}} entry 5 can never match: 'op' is "merge"
// CHECK: warning: {{.*}} entry 6 can never match: 'precision' is "quick"
// CHECK: warning: {{.*}} entry 7 can never match: 'head_dim' is 576
// CHECK: warning: {{.*}} entry 8 can never match: no decode has a 'head_dim' of 64
// CHECK: warning: {{.*}} entry 9 can never match: precision fp4 is only for the format mxfp4, on a target that multiplies fp4
// CHECK: warning: {{.*}} entry 10 can never match: precision fp4

// RUN: FileCheck %s --check-prefix=LAST < %t
// LAST: tile = 32,

// Pages are small if a tile of 64 tokens may span two.
// DEFINE: %{describe} = mla-opt --mla-expand=target=sm_90a --remarks-filter-analyse=mla-expand -o %t 2>&1
// RUN: mla-gen --layout=paged --page-size=96 | %{describe} | FileCheck %s --check-prefix=PAGES -DSMALL=true
// RUN: mla-gen --layout=block-table --page-size=128 | %{describe} | FileCheck %s --check-prefix=PAGES -DSMALL=false
// RUN: mla-gen --layout=sparse | %{describe} | FileCheck %s --check-prefix=PAGES -DSMALL=false
// RUN: mla-gen | %{describe} | FileCheck %s --check-prefix=PAGES -DSMALL=false
// PAGES: "small_pages":[[SMALL]]
