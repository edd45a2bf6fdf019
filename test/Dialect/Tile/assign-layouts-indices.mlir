// Four lanes copy each row, and a lane copies two rows. Each lane loads the number of one of them.

// RUN: mla-gen --kv-format=fp8 --layout=paged \
// RUN:   | mla-opt --mla-lower="schedule='tile = 128' stop-after=tile-assign-layouts" | FileCheck %s

// CHECK-DAG: #[[ONE:.+]] = #tile.layout<register = [], lane = {{\[}}[16], [0], [1], [2], [4], [8]],
// CHECK-DAG: #[[TWO:.+]] = #tile.layout<register = {{\[}}[16]], lane = {{\[}}[0], [0], [1], [2], [4], [8]],
// CHECK:     %[[LOADED:[0-9]+]] = tile.load {{.*}} -> tensor<128xi32, #[[ONE]]>
// CHECK:     %[[PAGES:.+]] = tile.convert_layout %[[LOADED]] {{.*}} -> tensor<128xi32, #[[TWO]]>
// CHECK:     tile.copy_async %{{.+}}[%[[PAGES]],
