// Where the waves split only rows, the second product takes the weights from the registers that the
// first left them in. A score costs one multiply-add and one exponential.

// RUN: mla-gen --op=attention --heads=64 --kv-heads=1 --max-q-len=1 -o %t
// RUN: mla-opt %t --mla-lower='target=gfx950 stop-after=tile-synchronize' | FileCheck %s
// RUN: mla-opt %t --mla-lower='target=gfx950 schedule="mma = 32, waves = 2, row_waves = 2" stop-after=tile-synchronize' | FileCheck %s
// RUN: mla-opt %t --mla-lower='target=sm_90a stop-after=tile-synchronize' | FileCheck %s

// CHECK:      tile.dot %{{.+}}, transposed
// CHECK-NOT:  {{tile.write|tile.barrier}}
// CHECK:      %[[EXPONENTS:.+]] = math.fma {{.*}} : tensor<64x64xf32
// CHECK:      %[[SELDOM:.+]] = tile.rescale %[[EXPONENTS]]
// CHECK-NEXT: %[[WEIGHTS:.+]] = math.exp2 %[[SELDOM]]
// CHECK-NOT:  {{tile.write|tile.barrier}}
// CHECK:      arith.truncf %[[WEIGHTS]]
// CHECK-NOT:  {{tile.write|tile.barrier}}
// CHECK:      tile.dot {{.*}} -> tensor<64x128xf32

// So does the scaled instruction, since each weight stays in the block of its scale.
// RUN: mla-gen --op=attention --prefill --kv-format=fp8 --precision=fast | \
// RUN:   mla-opt --mla-lower='target=gfx950 stop-after=tile-assign-layouts' | FileCheck %s --check-prefix=SCALED

// SCALED:     math.exp2 {{.*}} : tensor<256x128xf32
// SCALED:     %[[WEIGHTS:.+]] = tile.quantize {{.*}} -> tensor<256x128xf8E4M3FN
// SCALED-NOT: tile.convert_layout
// SCALED:     tile.dot %[[WEIGHTS]] by
