// The work of `mla.attention`, as mla-expand states it and as either later pass shares it out.

// RUN: mla-gen --op=attention --heads=6 --kv-heads=2 --head-dim=40 --v-dim=32 --window=150 -o %t.mlir
// RUN: mla-opt %t.mlir --mla-expand=target=gfx950 --cse -o %t.work
// RUN: FileCheck %s --check-prefix=WORK < %t.work

// Only the blocks of long requests share their keys.
// RUN: mla-opt %t.mlir --mla-lower=target=sm_90a | grep -oE 'llvm.func @attention_.|L2::evict_[a-z]+' | uniq \
// RUN:   | FileCheck %s --check-prefix=REUSE
// REUSE:      @attention_0
// REUSE-NEXT: evict_first
// REUSE-NEXT: @attention_1
// REUSE-NEXT: @attention_2
// REUSE-NEXT: @attention_3
// REUSE-NEXT: evict_normal

// A gang of neighbours needs only Q kept. One that reads a list of slots lies apart.
// RUN: mla-gen --heads=128 | mla-opt --mla-lower=target=sm_90a | grep L2::evict_ \
// RUN:   | FileCheck %s --check-prefix=KEPT --implicit-check-not='evict_normal{{.*}}bulk'
// KEPT: evict_normal{{.*}}cp.async.cg
// KEPT: evict_first{{.*}}cp.async.bulk
// RUN: mla-gen --heads=128 | mla-opt --mla-lower="target=sm_90a schedule='reuse = 1'" | not grep L2::evict_normal
// RUN: mla-gen --heads=128 --layout=sparse --kv-format=fp8-block | mla-opt --mla-lower=target=sm_90a \
// RUN:   | not grep L2::evict_first
// The tokens of a sparse prefill share keys, but no queries. Only a copy of Q takes whole lines.
// RUN: mla-gen --heads=128 --layout=sparse | mla-opt --mla-lower=target=sm_90a | grep L2::evict_ \
// RUN:   | FileCheck %s --check-prefix=SHARED --implicit-check-not='evict_normal{{.*}}L2::128B' \
// RUN:     --implicit-check-not='evict_first{{.*}}cache_hint ['
// SHARED: evict_first{{.*}}L2::128B
// SHARED: evict_normal{{.*}}cache_hint [

// Five query tokens fill a block of the first grid. Longer requests are for the second.
// WORK:      mla.pad
// WORK:      tile.grid {{.*}} <rows = 16
// WORK:        mla.work heads 2 blocks %{{.+}} stream(%{{.+}}, %{{.+}}) gang %{{.+}} {
// WORK-NEXT:   ^bb0(%[[HEAD:[^:]+]]: i32,
// WORK:          %[[KEYS:.+]] = mla.head %{{.+}}[%[[HEAD]]]
// WORK:          mla.attend {{.*}} : tensor<16x32xbf16>, tensor<16x32xbf16>), %[[KEYS]], {{.*}} visible(
// WORK:          mla.finalize {{.*}} group 3
// WORK:      tile.grid {{.*}} <rows = 128
// WORK:        mla.work heads 2 blocks %{{[0-9]+}} {

// Each becomes a persistent grid and a merge, and the first writes the padding too.
// RUN: mla-opt %t.work --mla-split-kv -o %t.two
// RUN: FileCheck %s --check-prefix=SPLIT --implicit-check-not={tile.grid,mla.work,mla.pad} < %t.two
// SPLIT-COUNT-4: tile.grid
// RUN: mla-opt %t.mlir --mla-expand='target=gfx950 schedule="launches = 1, setup = 7"' --mla-split-kv -o %t.one

// Without that pass, a request's workgroup loops over its items.
// RUN: mla-opt %t.work --mla-tile -o %t.loops
// RUN: FileCheck %s --check-prefix=LOOPS --implicit-check-not={tile.grid,mla.work,mla.pad} < %t.loops
// LOOPS-COUNT-3: tile.grid

// DEFINE: %{compare} = mla-eval %t.mlir --lengths=300,0,90,700,40 --q-lengths=5,1,100,1,0 --padding=2 \
// DEFINE:   --tolerance=1e-2 --compare-with
// RUN: %{compare}=%t.loops
// RUN: %{compare}=%t.two --units=1
// RUN: %{compare}=%t.two --units=23
// RUN: %{compare}=%t.two --units=23 --batch-invariant
// RUN: %{compare}=%t.one --units=23 --reverse

// Few long requests are split.
// RUN: mla-gen --op=attention --heads=2 --head-dim=32 -o %t.mlir
// RUN: mla-opt %t.mlir --mla-lower='schedule="tile = 32" stop-after=mla-split-kv' -o %t.two
// RUN: mla-eval %t.mlir --lengths=900,150 --q-lengths=20,17 --units=29 --tolerance=1e-2 --compare-with=%t.two
