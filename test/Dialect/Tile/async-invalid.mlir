// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @three_waves(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    // expected-error @+1 {{has 3 waves, but needs a power of two up to 32}}
    tile.role waves 3 from 0 {}
  }
  return
}

// -----

func.func @gap(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    tile.role waves 4 from 0 {}
    // expected-error @+1 {{starts at wave 8, but the next free wave is 4}}
    tile.role waves 4 from 8 {}
  }
  return
}

// -----

func.func @some_registers(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    tile.role waves 4 from 0 registers 200 {}
    // expected-error @+1 {{must state its registers if and only if the first role does}}
    tile.role waves 4 from 4 {}
  }
  return
}

// -----

func.func @tile_beside_a_role(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    // expected-error @+1 {{stands beside a 'tile.role', as only buffers, rings and scalar arithmetic may}}
    %0 = tile.iota : tensor<64xi32>
    tile.role waves 4 from 0 {}
  }
  return
}

// -----

func.func @turn_without_a_role(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    // expected-error @+1 {{must be in a 'tile.role'}}
    tile.take_turn
  }
  return
}

// -----

func.func @barrier_in_a_turn(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    tile.role waves 8 from 0 {
      tile.take_turn
      // expected-error @+1 {{is within a turn, where it would wait for ever}}
      tile.barrier
      tile.pass_turn
    }
  }
  return
}

// -----

!one = !tile.shared<tensor<64xf32>>
!two = !tile.shared<tensor<64xf32>, slots = 2>
func.func @unequal_slots(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    %a = tile.alloc : !one
    %b = tile.alloc : !two
    // expected-error @+1 {{buffer 1 has 2 slots, but the first has 1}}
    %ring = tile.ring %a, %b : !one, !two
  }
  return
}

// -----

!one = !tile.shared<tensor<64xf32>>
func.func @two_rings(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    %a = tile.alloc : !one
    // expected-error @+1 {{buffer 0 must be a 'tile.alloc' in no other ring}}
    %first = tile.ring %a : !one
    %second = tile.ring %a : !one
  }
  return
}

// -----

!one = !tile.shared<tensor<64xf32>>
func.func @handed_on(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    %a = tile.alloc : !one
    // expected-error @+1 {{must be acquired and published by one role}}
    %ring = tile.ring %a : !one
    tile.role waves 4 from 0 {
      %slot = tile.acquire %ring
    }
    tile.role waves 4 from 4 {
      tile.publish %ring[%id]
    }
  }
  return
}

// -----

!one = !tile.shared<tensor<64xf32>>
func.func @never_released(%n: i32) {
  tile.grid %n <> {
  ^bb0(%id: i32):
    %a = tile.alloc : !one
    // expected-error @+1 {{must be released by just the roles that await it}}
    %ring = tile.ring %a : !one
    %slot = tile.await %ring
  }
  return
}

// -----

!buffer = !tile.shared<tensor<8x16xf32>>
func.func @copy_without_a_ring(%rows: memref<?x16xf32>, %buffer: !buffer, %i: i32) {
  // expected-error @+1 {{copies to a buffer that is in no 'tile.ring'}}
  tile.copy_tensor %rows[%i, %i : i32, i32] to %buffer : memref<?x16xf32> -> !buffer
  return
}

// -----

!buffer = !tile.shared<tensor<8x16xf32>>
func.func @gather(%rows: memref<?x16xf32>, %buffer: !buffer, %list: tensor<8xi32>, %i: i32) {
  // expected-error @+1 {{needs a block of rows: a tile of rank 2, and no tile as an index or a mask}}
  tile.copy_tensor %rows[%list, %i : tensor<8xi32>, i32] to %buffer : memref<?x16xf32> -> !buffer
  return
}

// -----

!buffer = !tile.shared<tensor<16x16xbf16>>
!sum = tensor<16x16xf32>
func.func @never_waited_for(%a: !buffer, %acc: !sum) {
  // expected-error @+1 {{needs one use in its own block: a 'tile.dot_wait' or a 'tile.dot_async'}}
  %0 = tile.dot_async %a, %a, %acc atom "any" : !buffer, !buffer, !sum -> !tile.pending<!sum>
  return
}

// -----

!buffer = !tile.shared<tensor<16x16xbf16>>
!sum = tensor<16x16xf32>
func.func @slot_of_a_tile(%a: tensor<16x16xbf16>, %b: !buffer, %acc: !sum, %i: i32) {
  // expected-error @+1 {{has a slot for an lhs that is no buffer}}
  %0 = tile.dot_async %a[%i], %b, %acc atom "any" : tensor<16x16xbf16>, !buffer, !sum -> !tile.pending<!sum>
  %1 = tile.dot_wait %0 : !tile.pending<!sum>
  return
}

// -----

!sum = tensor<16x16xf32>
func.func @two_tiles(%a: tensor<16x16xbf16>, %acc: !sum) {
  // expected-error @+1 {{has an rhs that is no buffer, so it needs an lhs that is}}
  %0 = tile.dot_async %a, %a, %acc atom "any" : tensor<16x16xbf16>, tensor<16x16xbf16>, !sum -> !tile.pending<!sum>
  %1 = tile.dot_wait %0 : !tile.pending<!sum>
  return
}

// -----

func.func @any_as_a_value(%mask: tensor<16x8xi1>) -> i1 {
  // expected-error @+1 {{may only be the condition of an 'scf.if' that gives tiles of 16 rows}}
  %0 = tile.any %mask : tensor<16x8xi1>
  return %0 : i1
}

// -----

func.func @columns_by_the_copy_engine(%in: memref<?x64xbf16>, %n: i32,
                                      %buffer: !tile.shared<tensor<64x64xbf16>>) {
  // expected-error @+1 {{has a count of columns, but the copy engine takes whole rows of a box}}
  tile.copy_tensor %in[%n, %n : i32, i32] columns %n to %buffer
      : memref<?x64xbf16> -> !tile.shared<tensor<64x64xbf16>>
  return
}
