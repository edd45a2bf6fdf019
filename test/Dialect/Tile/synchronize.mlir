// RUN: mla-opt %s --tile-synchronize -o %t && FileCheck %s < %t
// RUN: mla-opt %t --tile-synchronize | diff %t -
// RUN: mla-opt %t --convert-tile-to-lane -o %t.lanes
// RUN: mla-eval %s --compare-with=%t.lanes --entry=exchange --tolerance=0
// RUN: mla-eval %s --compare-with=%t.lanes --entry=copy --tolerance=0

// Neither barrier of the first loop can go.
// RUN: awk '!/tile.barrier/ || ++n != 1' %t | mla-opt --convert-tile-to-lane -o %t.first
// RUN: awk '!/tile.barrier/ || ++n != 2' %t | mla-opt --convert-tile-to-lane -o %t.second
// RUN: not mla-eval %t.first --entry=exchange --print 2>&1 | FileCheck %s --check-prefix=RACE
// RUN: not mla-eval %t.second --entry=exchange --print 2>&1 | FileCheck %s --check-prefix=RACE
// RACE: error: {{.*}}barrier

// The two waves split the rows in one layout and the columns in the other.
#rows = #tile.layout<register = [[0, 1], [0, 2]],
                     lane = [[0, 4], [0, 8], [1, 0], [2, 0], [4, 0], [8, 0]], wave = [[16, 0]]>
#columns = #tile.layout<register = [[0, 1], [0, 2]],
                        lane = [[0, 4], [1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], wave = [[0, 8]]>
!rows = tensor<32x16xf32, #rows>
!columns = tensor<32x16xf32, #columns>
!buffer = !tile.shared<tensor<32x16xf32>, swizzle = <minor = 1, panel = 16>>
!large = !tile.shared<tensor<32x16xf32>, slots = 16, swizzle = <minor = 1, panel = 16>>
!array = memref<3x32x16xf32>

module attributes {tile.target = "gfx950"} {
  // CHECK-LABEL: func.func @exchange
  // CHECK:         tile.alloc at 0
  // CHECK:           tile.load
  // CHECK-NEXT:      tile.barrier
  // CHECK-NEXT:      tile.write
  // CHECK-NEXT:      tile.barrier
  // CHECK-NEXT:      tile.read
  func.func @exchange(%in: !array, %out: !array) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c3 = arith.constant 3 : i32
    tile.grid %c1 <waves = 2> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      scf.for %i = %c0 to %c3 step %c1 : i32 {
        %0 = tile.load %in[%i, %c0, %c0 : i32, i32, i32] : !array -> !rows
        tile.write %0, %buffer : !rows, !buffer
        %1 = tile.read %buffer : !buffer -> !columns
        tile.store %1, %out[%i, %c0, %c0 : i32, i32, i32] : !columns, !array
      }
    }
    return
  }

  // CHECK-LABEL: func.func @copy
  // CHECK-NOT:     tile.barrier
  // CHECK:         tile.wait
  // CHECK-NEXT:    tile.barrier
  // CHECK-NEXT:    tile.read
  func.func @copy(%in: !array, %out: !array) {
    %c0 = arith.constant 0 : i32
    %c3 = arith.constant 3 : i32
    tile.grid %c3 <waves = 2> {
    ^bb0(%id: i32):
      %buffer = tile.alloc : !buffer
      tile.copy_async %in[%id, %c0, %c0 : i32, i32, i32] to %buffer : !array -> !buffer
      tile.commit
      tile.wait pending 0
      %0 = tile.read %buffer : !buffer -> !columns
      tile.store %0, %out[%id, %c0, %c0 : i32, i32, i32] : !columns, !array
    }
    return
  }

  // Four workgroups a compute unit leave each 40 KiB, so two buffers of 32 KiB must take turns.
  // CHECK-LABEL: func.func @tight
  // CHECK:         tile.alloc at 0
  // CHECK:         tile.alloc at 0
  // CHECK-NEXT:    tile.barrier
  // CHECK-NEXT:    tile.write
  func.func @tight() {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 2, occupancy = 4> {
    ^bb0(%id: i32):
      %first = tile.alloc : !large
      %0 = tile.read %first : !large -> !rows
      %second = tile.alloc : !large
      tile.write %0, %second : !rows, !large
    }
    return
  }

  // Sharing between the branch and its parent is enough, so the branch's own buffers stay apart.
  // CHECK-LABEL: func.func @across_blocks
  // CHECK:         tile.alloc at 0
  // CHECK:         scf.if
  // CHECK:           tile.alloc at 0
  // CHECK:           tile.alloc at 32768
  // CHECK-NOT:       tile.barrier
  func.func @across_blocks(%flag: i1) {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 2, occupancy = 4> {
    ^bb0(%id: i32):
      %first = tile.alloc : !large
      %0 = tile.read %first : !large -> !rows
      scf.if %flag {
        %second = tile.alloc : !large
        %1 = tile.read %second : !large -> !rows
        %third = tile.alloc : !buffer
        tile.write %1, %third : !rows, !buffer
      }
    }
    return
  }

  // With room for both, nothing conflicts.
  // CHECK-LABEL: func.func @roomy
  // CHECK:         tile.alloc at 0
  // CHECK-NOT:     tile.barrier
  // CHECK:         tile.alloc at 32768
  // CHECK-NOT:     tile.barrier
  func.func @roomy() {
    %c1 = arith.constant 1 : i32
    tile.grid %c1 <waves = 2, occupancy = 1> {
    ^bb0(%id: i32):
      %first = tile.alloc : !large
      %0 = tile.read %first : !large -> !rows
      %second = tile.alloc : !large
      tile.write %0, %second : !rows, !large
    }
    return
  }
}
