// RUN: mla-opt %s --lane-schedule | FileCheck %s
// RUN: sed 's/"gfx950"/"sm_90a"/' %s | mla-opt --lane-schedule | FileCheck %s --check-prefix=PLAIN
// PLAIN-NOT: {{lane.await_reads|lane.fence}}

!word = vector<8xbf16>
!sum = vector<4xf32>

module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @batch
  // CHECK-COUNT-2: lane.read
  // CHECK-NEXT:    lane.await_reads pending 0
  // CHECK-NEXT:    lane.mma
  // CHECK-NEXT:    lane.read
  // CHECK-NEXT:    lane.mma
  func.func @batch(%at: i32, %acc: !sum) -> !sum {
    %a = lane.read [%at + 0] : !word
    %b = lane.read [%at + 16] : !word
    %0 = lane.mma "mfma_16x16x32" %a, %b, %acc : !word, !word -> !sum
    %c = lane.read [%at + 32] : !word
    %1 = lane.mma "mfma_16x16x32" %a, %c, %0 : !word, !word -> !sum
    return %1 : !sum
  }

  // CHECK-LABEL: func.func @copies
  // CHECK-NEXT:    lane.copy_async {{.*}}[%arg0 + 0]
  // CHECK-NEXT:    lane.copy_async {{.*}}[%arg0 + 1024]
  // CHECK-NEXT:    lane.commit
  // CHECK-NEXT:    lane.fence memory
  func.func @copies(%at: i32, %base: !llvm.ptr<1>, %offset: i64) {
    lane.copy_async %base[%offset + 64] to [%at + 1024]
    lane.copy_async %base[%offset + 0] to [%at + 0]
    lane.commit
    return
  }
}
