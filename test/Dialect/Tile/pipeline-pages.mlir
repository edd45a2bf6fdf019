// Every layout is pipelined, although finding a page takes a division that is not speculatable.

// DEFINE: %{pipeline} = mla-opt --mla-lower="schedule='tile = 64, depth = 2' stop-after=tile-pipeline" \
// DEFINE:   | FileCheck %s
// RUN: mla-gen --layout=paged --page-size=64 | %{pipeline}
// RUN: mla-gen --layout=block-table --page-size=480 | %{pipeline}
// RUN: mla-gen --layout=sparse --page-size=64 | %{pipeline}

// CHECK: tile.copy_async {{.*}} slots = 2
// CHECK: tile.wait pending 1
// CHECK: tile.dot
