// The options of --mla-lower.

// DEFINE: %{lower} = mla-opt %examples/decode-bf16.mlir --mla-lower
// RUN: %{lower} | FileCheck %s --check-prefix=AMD
// RUN: %{lower}=target=sm_90a | FileCheck %s --check-prefix=NV
// AMD: module attributes {tile.target = "gfx950"}
// AMD: host.launch
// AMD: rocdl.mfma
// NV:  module attributes {tile.target = "sm_90a"}
// NV:  host.launch
// NV:  nvvm.kernel

// RUN: %{lower}='stop-after=mla-tile schedule="tile = 32"' | FileCheck %s --check-prefix=STOP -DTILE=32
// RUN: %{lower}='stop-after=mla-tile table=%S/../Dialect/MLA/Inputs/table.json' \
// RUN:   | FileCheck %s --check-prefix=STOP -DTILE=256
// STOP: mla.attend {{.*}} limit [[TILE]] scale

// A module that was stopped early can go on.
// RUN: %{lower}='target=sm_90a stop-after=tile-quantize' | mla-opt --mla-lower=target=sm_90a \
// RUN:   | FileCheck %s --check-prefix=NV
// RUN: mla-gen --kv-format=mxfp4 --layout=paged --latent-dim=128 -o %t.mlir
// RUN: mla-opt %t.mlir --mla-lower=stop-after=tile-synchronize | mla-opt --mla-lower=stop-after=lane-interleave -o %t
// RUN: mla-eval %t.mlir --compare-with=%t --lengths=1,150

// DEFINE: %{refuse} = not mla-opt %examples/decode-bf16.mlir 2>&1 --mla-lower
// RUN: %{refuse}=stop-after=mla-tiles | FileCheck %s -DCAUSE="must be one of mla-expand, tile-inline, mla-split-kv,"
// RUN: %{refuse}='target=sm_90a stop-after=convert-lane-to-amdgpu' | FileCheck %s -DCAUSE="convert-lane-to-nvvm"
// RUN: %{refuse}=chip=gfx950 | FileCheck %s -DCAUSE="takes the options target, schedule, table and stop-after"
// RUN: %{refuse}=target=sm_80 | FileCheck %s -DCAUSE='unknown target "sm_80"'
// RUN: %{refuse}='schedule="tile = 512"' | FileCheck %s -DCAUSE="bytes of shared memory (LDS), but gfx950 has"
// RUN: not mla-opt %s --mla-lower 2>&1 | FileCheck %s -DCAUSE="the module has no kernel"
// CHECK: [[CAUSE]]

func.func @nothing_to_do() {
  return
}
