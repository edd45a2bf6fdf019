// Two waves swap halves of a tensor through shared memory, and then reuse the space. Taking out any
// one wait or barrier is an error, whichever wave runs first.

// RUN: mla-eval %s --print --fill=arg0:iota | FileCheck %s
// RUN: mla-eval %s --print --fill=arg0:iota --reverse | FileCheck %s
// RUN: sed '/^ .*landed/d' %s | not mla-eval --print 2>&1 | FileCheck %s --check-prefix=WAIT
// RUN: sed '/^ .*closed/d' %s | not mla-eval --print 2>&1 | FileCheck %s --check-prefix=WAIT
// RUN: sed '/^ .*visible/d' %s | not mla-eval --print 2>&1 | FileCheck %s --check-prefix=BEFORE
// RUN: sed '/^ .*consumed/d' %s | not mla-eval --print 2>&1 | FileCheck %s --check-prefix=REUSE
// RUN: sed '/^ .*rewritten/d' %s | not mla-eval --print --reverse 2>&1 | FileCheck %s --check-prefix=AFTER

// CHECK: arg1[0] = 128 129 130 131
// CHECK: arg1[63] = 124 125 126 127
// WAIT: error: 'lane.read' op in wave 0 reads shared memory at byte 512, which wave 1 copies to and has not waited for
// BEFORE: error: 'lane.copy_async' op in wave 1 writes shared memory at byte 512, which wave 0 reads with no barrier between
// BEFORE: note: the other access
// REUSE: error: 'lane.read' op in wave 1 reads shared memory at byte 0, which wave 0 writes with no barrier between
// AFTER: error: 'lane.write' op in wave 0 writes shared memory at byte 0, which wave 1 reads with no barrier between

module attributes {tile.target = "sm_90a"} {
  func.func @swap(%in: memref<64x4xi32>, %out: memref<64x4xi32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@swap workgroups %c1 threads 64
        (%in, %out : memref<64x4xi32>, memref<64x4xi32>)
    return
  }
  module @kernels {
    func.func @swap(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>)
        attributes {lane.threads = 64, lane.shared_bytes = 1024} {
      %c16 = arith.constant 16 : i32
      %c512 = arith.constant 512 : i32
      %thread = lane.thread
      %wave = lane.wave
      %own = arith.muli %thread, %c16 : i32
      %other = arith.xori %own, %c512 : i32
      %half = arith.muli %wave, %c512 : i32
      %offset = arith.extui %own : i32 to i64
      lane.copy_async %in[%offset + 0] to [%half + 0]
      lane.commit // closed
      lane.wait pending 0 // landed
      lane.barrier // visible
      %value = lane.read [%other + 0] : vector<4xi32>
      lane.barrier // consumed
      lane.write %value, [%own + 0] : vector<4xi32>
      lane.barrier // rewritten
      %unused = lane.read [%other + 0] : vector<4xi32>
      lane.store %value, %out[%offset + 0] : vector<4xi32>
      return
    }
  }
}
