// A producer sends three blocks of keys through a ring of two slots. A second role multiplies by each
// and sends the sum on to a third through another ring.

// DEFINE: %{eval} = mla-eval --print --fill=arg0:iota
// RUN: %{eval} %s | FileCheck %s
// RUN: %{eval} %s --reverse | FileCheck %s
// RUN: %{eval} %s --copies=early | FileCheck %s
// RUN: sed '/^ /s/copy_tensor/copy_async/; /^ .*published/a tile.commit tile.wait pending 1' %s | %{eval} | FileCheck %s
// CHECK:      arg1[0] = 228 228 324 324
// CHECK-NEXT: arg1[1] = 228 228 324 324

// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix
// DEFINE: %{refuse} = > %t && not %{eval} --reverse %t %{check}=ANY && not %{eval} %t %{check}
// ANY: error:

// RUN: sed '/^ /s/%%sent = %%c0/%%sent = %%c2/' %s %{refuse}=DEADLOCK
// DEADLOCK: error: deadlock: no role can go on
// DEADLOCK: note: role 0 has ended
// DEADLOCK: note: role 1 waits at 'tile.await' for slot 0 to be full for use 1
// DEADLOCK: note: role 2 waits at 'tile.await' for slot 0 to be full for use 0
// RUN: sed '/^ /s/to %%keys.%%slot/to %%keys[%%c1/' %s %{refuse}=UNACQUIRED
// UNACQUIRED: error: 'tile.copy_tensor' op writes slot 1 of a ring, which its role has not acquired
// RUN: sed '/^ /s/%%keys.%%slot., %%acc/%%keys[%%c0], %%acc/' %s %{refuse}=RELEASED
// RELEASED: error: 'tile.dot_async' op reads slot 0 of a ring, which its role has released and not awaited again
// RELEASED: note: the role gives it up here
// RUN: sed '/^ /s/read %%sums.%%slot./read %%keys[%%slot]/' %s %{refuse}=UNAWAITED
// UNAWAITED: error: 'tile.read' op reads slot 0 of a ring, which its role has not awaited
// RUN: sed '/^ .*published/p' %s %{refuse}=PUBLISH
// PUBLISH: error: 'tile.publish' op publishes slot 0 of a ring, which its role has published and not acquired again
// RUN: sed '/^ .*released/p' %s %{refuse}=RELEASE
// RELEASE: error: 'tile.release' op releases slot 0 of a ring, which its role has released
// RUN: sed '/^ .*released/d; /^ .*pass_turn/a tile.release %%ring[%%slot]' %s %{refuse}=HASTY
// HASTY: error: 'tile.release' op releases a slot that a 'tile.dot_async' reads, with no 'tile.dot_wait' between
// HASTY: note: the dot
// RUN: sed '/^ .*pass_turn/a tile.write %%ones, %%queries : !tile, !one' %s %{refuse}=OVERWRITE
// OVERWRITE: error: 'tile.write' op writes a slot that a 'tile.dot_async' reads
// RUN: sed '/^ /s/read %%sums.%%slot./read %%queries/' %s | sed '/^ .*tile.read/s/!two/!one/' %{refuse}=RINGLESS
// RINGLESS: error: 'tile.read' op touches a buffer that another role touches too, and that is in no ring
// RINGLESS: note: the other access
// RUN: sed '/^ .*pass_turn/d' %s %{refuse}=KEPT
// KEPT: error: 'tile.take_turn' op takes a turn before the last has been passed
// RUN: sed '/^ .*take_turn/d' %s %{refuse}=UNTAKEN
// UNTAKEN: error: 'tile.pass_turn' op passes a turn that its role has not taken
// RUN: sed '/^ .*tile.store/a tile.take_turn' %s %{refuse}=UNPASSED
// UNPASSED: error: 'tile.take_turn' op takes a turn that its role never passes

!tile = tensor<2x4xf32>
!one = !tile.shared<tensor<2x4xf32>>
!two = !tile.shared<tensor<2x4xf32>, slots = 2>
func.func @sums(%in: memref<6x4xf32>, %out: memref<2x4xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c6 = arith.constant 6 : i32
  tile.grid %c2 <waves = 4> {
  ^bb0(%id: i32):
    %queries = tile.alloc : !one
    %keys = tile.alloc : !two
    %sums = tile.alloc : !two
    %ring = tile.ring %keys : !two
    %results = tile.ring %sums : !two
    tile.role waves 4 from 0 {
      scf.for %sent = %c0 to %c6 step %c2 : i32 {
        %slot = tile.acquire %ring
        tile.copy_tensor %in[%sent, %c0 : i32, i32] to %keys[%slot] : memref<6x4xf32> -> !two
        tile.publish %ring[%slot] // published
      }
    }
    tile.role waves 4 from 4 {
      %ones = arith.constant dense<1.0> : !tile
      %zero = arith.constant dense<0.0> : tensor<2x2xf32>
      tile.write %ones, %queries : !tile, !one
      %sum = scf.for %i = %c0 to %c6 step %c2 iter_args(%acc = %zero) -> tensor<2x2xf32> : i32 {
        %slot = tile.await %ring
        tile.take_turn
        %first = tile.dot_async %queries, transposed %keys[%slot], %acc atom "any"
            : !one, !two, tensor<2x2xf32> -> !tile.pending<tensor<2x2xf32>>
        %second = tile.dot_async %ones, transposed %keys[%slot], %first atom "any"
            : !tile, !two, !tile.pending<tensor<2x2xf32>> -> !tile.pending<tensor<2x2xf32>>
        tile.pass_turn
        %done = tile.dot_wait %second : !tile.pending<tensor<2x2xf32>>
        tile.release %ring[%slot] // released
        scf.yield %done : tensor<2x2xf32>
      }
      %wide = tile.broadcast %sum dims [0, 1] : tensor<2x2xf32> -> !tile
      %slot = tile.acquire %results
      tile.write %wide, %sums[%slot] : !tile, !two
      tile.publish %results[%slot]
    }
    tile.role waves 1 from 8 {
      %slot = tile.await %results
      %sum = tile.read %sums[%slot] : !two -> !tile
      tile.release %results[%slot]
      tile.store %sum, %out[%c0, %c0 : i32, i32] : !tile, memref<2x4xf32>
    }
  }
  return
}
