// RUN: mla-opt %s --lane-interleave | FileCheck %s
// RUN: mla-opt %s --lane-interleave --lane-schedule | FileCheck %s --check-prefix=WAITS

!word = vector<8xbf16>
!sum = vector<4xf32>

module attributes {tile.target = "gfx950"} {
  // Each read goes two products before its use, and the copy among them.
  // CHECK-LABEL: func.func @woven
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 0]
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 16]
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 32]
  // CHECK-NEXT:    lane.copy_async
  // CHECK-NEXT:    lane.mma
  // CHECK-NEXT:    lane.read{{ ?}}[%arg0 + 48]
  // CHECK-NEXT:    lane.mma
  // CHECK-NEXT:    lane.commit
  // CHECK-NEXT:    lane.mma
  // CHECK-NEXT:    lane.phase
  // CHECK-NEXT:    lane.mma

  // The first wait takes two of the three reads, and so serves two products.
  // WAITS-LABEL: func.func @woven
  // WAITS:         lane.await_reads pending 1
  // WAITS-NEXT:    lane.mma
  // WAITS-NEXT:    lane.fence
  // WAITS-NOT:     lane.await_reads
  // WAITS:         lane.mma
  // WAITS:         lane.await_reads pending 0
  // WAITS-NOT:     lane.await_reads
  // WAITS:         return
  func.func @woven(%at: i32, %lhs: !word, %acc: !sum, %base: !llvm.ptr<1>, %offset: i64) -> !sum
      attributes {lane.ahead = 2 : i32} {
    lane.copy_async %base[%offset + 0] at %at below %at to [%at + 1024]
    lane.commit
    %a = lane.read [%at + 0] : !word
    %b = lane.read [%at + 16] : !word
    %c = lane.read [%at + 32] : !word
    %d = lane.read [%at + 48] : !word
    %0 = lane.mma "mfma_16x16x32" %lhs, %a, %acc : !word, !word -> !sum
    %1 = lane.mma "mfma_16x16x32" %lhs, %b, %0 : !word, !word -> !sum
    %2 = lane.mma "mfma_16x16x32" %lhs, %c, %1 : !word, !word -> !sum
    %3 = lane.mma "mfma_16x16x32" %lhs, %d, %2 : !word, !word -> !sum
    lane.phase priority 0
    return %3 : !sum
  }

  // An iteration's first read is made by the iteration before, from the address that it hands on.
  // CHECK-LABEL: func.func @across
  // CHECK-NEXT:    %[[FIRST:.+]] = lane.read{{ ?}}[%arg0 + 0]
  // CHECK-NEXT:    scf.for {{.*}}, %[[CARRIED:arg[0-9]+]] = %[[FIRST]])
  // CHECK-NEXT:      lane.mma "mfma_16x16x32" %arg1, %[[CARRIED]],
  // CHECK-NEXT:      lane.phase
  // CHECK:           %[[OTHER:.+]] = arith.xori
  // CHECK-NEXT:      %[[NEXT:.+]] = lane.read{{ ?}}[%[[OTHER]] + 0]
  // CHECK-NEXT:      lane.mma
  // CHECK-NEXT:      scf.yield {{.*}}, %[[NEXT]] :
  func.func @across(%at: i32, %lhs: !word, %acc: !sum, %n: i32) -> !sum attributes {lane.ahead = 2 : i32} {
    %r:2 = scf.for %i = %at to %n step %n iter_args(%sum = %acc, %slot = %at) -> (!sum, i32) : i32 {
      %a = lane.read [%slot + 0] : !word
      %0 = lane.mma "mfma_16x16x32" %lhs, %a, %sum : !word, !word -> !sum
      lane.phase priority 1
      %b = lane.read [%slot + 16] : !word
      %1 = lane.mma "mfma_16x16x32" %lhs, %b, %0 : !word, !word -> !sum
      %other = arith.xori %slot, %n : i32
      scf.yield %1, %other : !sum, i32
    }
    return %r#0 : !sum
  }

  // Past the last iteration this address might be anything.
  // CHECK-LABEL: func.func @stepping
  // CHECK-NEXT:    scf.for
  // CHECK-NEXT:      lane.read
  func.func @stepping(%at: i32, %lhs: !word, %acc: !sum, %n: i32) -> !sum attributes {lane.ahead = 2 : i32} {
    %r = scf.for %i = %at to %n step %n iter_args(%sum = %acc) -> !sum : i32 {
      %a = lane.read [%i + 0] : !word
      %0 = lane.mma "mfma_16x16x32" %lhs, %a, %sum : !word, !word -> !sum
      lane.phase priority 1
      %1 = lane.mma "mfma_16x16x32" %lhs, %a, %0 : !word, !word -> !sum
      scf.yield %1 : !sum
    }
    return %r : !sum
  }
}
