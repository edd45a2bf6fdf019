// RUN: mla-check-numbers | FileCheck %s --match-full-lines

// Nine probes for each positive finite value, and two or three more.
// CHECK:      bf16: 293754 probes
// CHECK-NEXT: f16: 285690 probes
// CHECK-NEXT: f8E4M3FN: 1137 probes
// CHECK-NEXT: f8E4M3FNUZ: 1146 probes
// CHECK-NEXT: f4E2M1FN: 65 probes
