// Each choice comes from the option, else the op, else the first entry of the table that matches.
// DEFINE: %{expand} = mla-opt %s --mla-expand='target=gfx950 table=%S/Inputs/table.json
// RUN: %{expand}' | FileCheck %s --check-prefix=OP
// RUN: %{expand} schedule="tile = 16, occupancy = 2"' | FileCheck %s --check-prefix=OPTION
// OP:     tile.grid {{.*}} <rows = 16, tile = 32, {{.*}}depth = 7, mma = 16, occupancy = 3
// OP:     tile.grid {{.*}} <tile = 128, waves = 2>
// OPTION: tile.grid {{.*}} <rows = 16, tile = 16, {{.*}}depth = 7, mma = 16, occupancy = 2
// OPTION: tile.grid {{.*}} <tile = 16, waves = 2, occupancy = 2>

// An entry without `op` is for latent attention alone. Each grid of general attention has its own.
// RUN: echo '{"version": 1, "entries": [{"match": {}, "schedule": "depth = 7"}, \
// RUN:   {"match": {"op": "prefill", "head_dim": 256}, "schedule": "depth = 6"}, \
// RUN:   {"match": {"op": "prefill", "head_dim": 128}, "schedule": "depth = 5"}, \
// RUN:   {"match": {"op": "attention"}, "schedule": "depth = 4"}]}' > %t.json
// RUN: mla-gen --op=attention --head-dim=72 | mla-opt --mla-expand='target=gfx950 table=%t.json' \
// RUN:   | FileCheck %s --check-prefix=GENERAL
// GENERAL: tile.grid {{.*}} <rows = 16, {{.*}}depth = 4
// GENERAL: tile.grid {{.*}} <rows = 128, {{.*}}depth = 5

// DEFINE: %{refuse} = not mla-opt %s 2>&1 --mla-expand
// RUN: %{refuse} | FileCheck %s -DCAUSE="no target"
// RUN: %{refuse}=target=gfx90a | FileCheck %s -DCAUSE='unknown target "gfx90a"'
// RUN: mla-opt %s --mla-expand=target=gfx950 | not mla-opt --mla-expand=target=sm_90a 2>&1 \
// RUN:   | FileCheck %s -DCAUSE="target is sm_90a, but the module is for gfx950"
// RUN: mla-gen --kv-format=mxfp4 --precision=fp4 | not mla-opt --mla-expand=target=sm_90a 2>&1 \
// RUN:   | FileCheck %s -DCAUSE="precision fp4 needs fp4 arithmetic, which sm_90a lacks"

// RUN: %{refuse}='target=gfx950 schedule="tile = 48"' \
// RUN:   | FileCheck %s -DCAUSE="tile is 48, but must be a power of two from 16 to 512"
// RUN: %{refuse}='target=gfx950 schedule="depth = 17"' \
// RUN:   | FileCheck %s -DCAUSE="depth is 17, but must be 1 to 16"
// RUN: %{refuse}='target=gfx950 schedule="tiles = 64"' | FileCheck %s -DCAUSE="bad schedule 'tiles = 64'"
// RUN: %{refuse}='target=gfx950 schedule="tile = 99999999999"' | FileCheck %s -DCAUSE="bad schedule"
// RUN: %{refuse}='target=gfx950 schedule="tile = -1"' | FileCheck %s -DCAUSE="unexpected characters"

// DEFINE: %{refuse_table} = %{refuse}='target=gfx950 table=%t.json' | FileCheck %s
// RUN: rm -f %t.json
// RUN: %{refuse_table} -DCAUSE="cannot read tuning table"
// RUN: echo '{"version": 1, "entries": [' > %t.json
// RUN: %{refuse_table} -DCAUSE="Unexpected EOF"
// RUN: echo '[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]' > %t.json
// RUN: %{refuse_table} -DCAUSE="16 levels deep"
// RUN: echo '[]' > %t.json
// RUN: %{refuse_table} -DCAUSE="expected an object with a 'version' and a list of 'entries'"
// RUN: echo '{"version": 2, "entries": []}' > %t.json
// RUN: %{refuse_table} -DCAUSE="version is 2, but this compiler reads 1"
// RUN: echo '{"version": 1, "entries": [{"match": {}}]}' > %t.json
// RUN: %{refuse_table} -DCAUSE="entry 0 needs an object 'match' and a string 'schedule'"
// RUN: echo '{"version": 1, "entries": [{"match": {"colour": 1}, "schedule": ""}]}' > %t.json
// RUN: %{refuse_table} -DCAUSE="entry 0 matches on 'colour', but the keys are target,"
// RUN: echo '{"version": 1, "entries": [{"match": {}, "schedule": "waves = 3"}]}' > %t.json
// RUN: %{refuse_table} -DCAUSE="waves is 3, but must be a power of two"

// CHECK: error: {{.*}}[[CAUSE]]

func.func @decode(%q: memref<?x16x128xbf16>, %kv: memref<?x128xbf16>, %kv_indptr: memref<?xi32>,
                  %sm_scale: memref<f32>, %out: memref<?x16x128xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q, %keys, %sm_scale -> %out, %lse schedule <tile = 32>
      : memref<?x16x128xbf16> -> memref<?x16x128xbf16>, memref<?x16xf32>
  return
}

// A grid written by hand takes the option too, but nothing from the table.
func.func @by_hand(%n: i32) {
  tile.grid %n <tile = 128, waves = 2> {
  ^bb0(%id: i32):
  }
  return
}
