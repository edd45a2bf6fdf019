// One ring, filled a block ahead of its use, on both targets.

// DEFINE: %{target} =
// DEFINE: %{lower} = mla-opt %s --mla-lower='target=%{target} stop-after=lane-schedule' -o %t \
// DEFINE:   && mla-eval %s --compare-with=%t --tolerance=0 && mla-eval %s --compare-with=%t --tolerance=0 --reverse
// REDEFINE: %{target} = gfx950
// RUN: %{lower} && FileCheck %s --check-prefix=GROUPS --implicit-check-not=mbarrier < %t
// RUN: mla-opt %s --mla-lower=target=gfx950 | mla-translate --mla-to-hsaco -o /dev/null
// GROUPS:      scf.for
// GROUPS:        lane.wait pending 0
// GROUPS:        lane.barrier
// GROUPS:        lane.read
// REDEFINE: %{target} = sm_90a
// RUN: %{lower} && FileCheck %s --check-prefix=BARRIERS < %t
// BARRIERS:    lane.mbarrier_init[%{{.+}}] arrivals 128
// BARRIERS:    lane.mbarrier_init[%{{.+}}] arrivals 128
// BARRIERS:    lane.barrier fenced
// BARRIERS:    scf.for
// BARRIERS-NOT:  lane.barrier
// BARRIERS:      lane.mbarrier_arrive[%{{.+}}] copies

!block = tensor<32x64xf32>
!slots = !tile.shared<!block, slots = 2>
!rows = memref<150x64xf32>

func.func @sum(%in: !rows, %out: memref<32x64xf32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c32 = arith.constant 32 : i32
  %c150 = arith.constant 150 : i32
  tile.grid %c1 <waves = 4> {
  ^bb0(%id: i32):
    %blocks = tile.alloc : !slots
    %ring = tile.ring %blocks : !slots
    %zero = arith.constant dense<0.0> : !block
    %first = tile.acquire %ring
    tile.copy_async %in[%c0, %c0 : i32, i32] to %blocks[%first] : !rows -> !slots
    tile.publish %ring[%first]
    %sum = scf.for %row = %c0 to %c150 step %c32 iter_args(%acc = %zero) -> !block : i32 {
      %full = tile.await %ring
      %next = arith.addi %row, %c32 : i32
      %left = arith.subi %c150, %next : i32
      %empty = tile.acquire %ring
      tile.copy_async %in[%next, %c0 : i32, i32] rows %left to %blocks[%empty] : !rows -> !slots
      tile.publish %ring[%empty]
      %block = tile.read %blocks[%full] : !slots -> !block
      tile.release %ring[%full]
      %more = arith.addf %acc, %block : !block
      scf.yield %more : !block
    }
    %spare = tile.await %ring
    tile.release %ring[%spare]
    tile.store %sum, %out[%c0, %c0 : i32, i32] : !block, memref<32x64xf32>
  }
  return
}
