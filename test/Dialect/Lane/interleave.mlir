// RUN: mla-opt %s --lane-interleave -o %t && FileCheck %s < %t

// RUN: mla-opt %examples/scaled-gemm.mlir --mla-lower='target=sm_90a stop-after=convert-tile-to-lane' -o %t.before
// RUN: mla-opt %t.before --lane-interleave -o %t.after
// RUN: not diff -q %t.before %t.after
// RUN: mla-eval %t.before --compare-with=%t.after --size=64 --fill=a_scale:e8m0,b_scale:e8m0 --tolerance=0

// RUN: echo 'module {}' | not mla-opt --lane-interleave 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: no target

!lhs = vector<8xf16>
!rhs = vector<4xf16>
!sum = vector<4xf32>

module attributes {tile.target = "sm_90a"} {
  // The reads come to be in the order of their uses, and the work on each just before its use.
  // CHECK-LABEL: func.func @sinks
  // CHECK-NEXT:    %[[FIRST:.+]] = lane.read{{ ?}}[%arg0 + 0]
  // CHECK-NEXT:    %[[SECOND:.+]] = lane.read{{ ?}}[%arg0 + 16]
  // CHECK-NEXT:    lane.mma "mma_16x8x16" %[[FIRST]],
  // CHECK-NEXT:    %[[NEGATED:.+]] = arith.negf %[[SECOND]]
  // CHECK-NEXT:    lane.mma "mma_16x8x16" %[[NEGATED]],
  func.func @sinks(%at: i32, %rhs: !rhs, %acc: !sum) -> !sum {
    %second = lane.read [%at + 16] : !lhs
    %negated = arith.negf %second : !lhs
    %first = lane.read [%at + 0] : !lhs
    %0 = lane.mma "mma_16x8x16" %first, %rhs, %acc : !lhs, !rhs -> !sum
    %1 = lane.mma "mma_16x8x16" %negated, %rhs, %0 : !lhs, !rhs -> !sum
    return %1 : !sum
  }

  // CHECK-LABEL: func.func @left_alone
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 32]
  // CHECK-NEXT:    lane.barrier
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 16]
  // CHECK-NEXT:    lane.write
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 0]
  func.func @left_alone(%at: i32, %rhs: !rhs, %acc: !sum) -> !sum {
    %before_barrier = lane.read [%at + 32] : !lhs
    lane.barrier
    %before_write = lane.read [%at + 16] : !lhs
    lane.write %rhs, [%at + 16] : !rhs
    %last = lane.read [%at + 0] : !lhs
    %0 = lane.mma "mma_16x8x16" %last, %rhs, %acc : !lhs, !rhs -> !sum
    %1 = lane.mma "mma_16x8x16" %before_write, %rhs, %0 : !lhs, !rhs -> !sum
    %2 = lane.mma "mma_16x8x16" %before_barrier, %rhs, %1 : !lhs, !rhs -> !sum
    return %2 : !sum
  }
}
