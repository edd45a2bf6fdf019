// What mla-expand makes of the ops around decode, and that it means the same as they do.

// DEFINE: %{expand} = mla-opt %t.mlir --mla-expand=target=gfx950 --cse -o %t.grid.mlir
// DEFINE: %{compare} = mla-eval %t.mlir --compare-with=%t.grid.mlir --size=19
// DEFINE: %{bytes} = %{expand} && %{compare} --tolerance=0
// DEFINE: %{slots} = %{bytes} --fill=slot_mapping:iota

// RUN: mla-gen --op=quantize --kv-format=fp8 -o %t.mlir && %{bytes}
// RUN: FileCheck %s --check-prefix=DYNAMIC < %t.grid.mlir
// DYNAMIC:      memref<f32> {host.access = "out", host.name = "kv_scale"}
// DYNAMIC:      %[[MAXIMA:.+]] = host.scratch
// DYNAMIC:      tile.grid
// DYNAMIC:        memref.store %{{.+}}, %[[MAXIMA]]
// DYNAMIC:      tile.grid
// DYNAMIC:        tile.load %[[MAXIMA]]
// DYNAMIC:        memref.store %{{.+}}, %arg2[]
// DYNAMIC:      tile.grid
// DYNAMIC:        arith.divf
// DYNAMIC:        tile.store %{{.+}}, %arg1

// RUN: mla-gen --op=quantize --kv-format=fp8 --scale=given -o %t.mlir && %{bytes}
// RUN: FileCheck %s --check-prefix=GIVEN --implicit-check-not=tile.grid < %t.grid.mlir
// GIVEN: tile.grid

// RUN: mla-gen --op=quantize --kv-format=mxfp4 -o %t.mlir && %{bytes}
// RUN: mla-gen --op=quantize --kv-format=fp8-block -o %t.mlir && %{bytes}

// RUN: mla-gen --op=append --kv-format=mxfp4 --layout=paged --page-size=3 --padding-slot=4 -o %t.mlir
// RUN: %{slots} && FileCheck %s --check-prefix=APPEND < %t.grid.mlir
// APPEND-DAG: {host.access = "inout", host.name = "kv"}
// APPEND-DAG: {host.access = "inout", host.name = "kv_scale"}
// APPEND:     host.require_entries %arg2 in[%c-2147483648_i32, %{{.+}}] all
// APPEND:     tile.grid

// RUN: mla-gen --op=append --kv-format=fp16 --rope-dim=0 -o %t.mlir && %{slots}
// RUN: %{expand} && %{compare} --fill=slot_mapping:-9..-1 --tolerance=0
// RUN: not %{compare} --fill=slot_mapping:19..19 2>&1 | FileCheck %s --check-prefix=PAST
// PAST: error: 'mla.append' op {{.*}}kv

// RUN: mla-gen --op=merge --heads=3 -o %t.mlir && %{expand} && %{compare} --tolerance=0.002
// RUN: FileCheck %s --check-prefix=MERGE < %t.grid.mlir
// MERGE: %[[A:.+]] = mla.reload %arg0, %arg1
// MERGE: %[[B:.+]] = mla.reload %arg2, %arg3
// MERGE: %[[BOTH:.+]] = mla.merge %[[A]], %[[B]]
// MERGE: mla.finalize %[[BOTH]] -> %arg4, %arg5

// RUN: not mla-opt %t.mlir --convert-mla-to-tile 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: 'mla.merge_results' op must be expanded first; run --mla-expand
