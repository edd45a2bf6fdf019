// RUN: mla-opt %s --lane-guide-llvm | FileCheck %s

// CHECK-LABEL: func.func @gathers
// CHECK-NEXT:    lane.read
// CHECK-NEXT:    lane.await_reads pending 0
// CHECK-NEXT:    lane.copy_async
// CHECK-NEXT:    lane.copy_async
// CHECK-NEXT:    lane.commit
// CHECK-NEXT:    lane.copy_async {{.*}} below
func.func @gathers(%at: i32, %base: !llvm.ptr<1>, %offset: i64) attributes {lane.threads = 64 : i32} {
  %0 = lane.read [%at + 0] : i32
  lane.copy_async %base[%offset + 0] to [%at + 0]
  lane.copy_async %base[%offset + 64] to [%at + 1024]
  lane.commit
  lane.copy_async %base[%offset + 0] at %at below %at to [%at + 2048]
  return
}

// CHECK-LABEL: func.func @bytes
// CHECK:         scf.for {{.*}} -> (i32)
// CHECK:           %[[BYTE:.+]] = lane.load
// CHECK-NEXT:      %[[WORD:.+]] = arith.extui %[[BYTE]] : i8 to i32
// CHECK:           scf.yield %[[WORD]]
func.func @bytes(%n: i32, %base: !llvm.ptr<1>, %offset: i64, %first: i8) attributes {lane.threads = 64 : i32} {
  %last = scf.for %i = %n to %n step %n iter_args(%byte = %first) -> i8 : i32 {
    lane.write %byte, [%i + 0] : i8
    %next = lane.load %base[%offset + 0] : i8
    scf.yield %next : i8
  }
  return
}

// CHECK-LABEL: func.func @scratch
// CHECK:         %[[SCALE:.+]] = lane.load {{.*}} invariant
// CHECK:         %[[HIDDEN:.+]] = llvm.inline_asm "", "=v,0" %arg1
// CHECK:         scf.for
// CHECK-COUNT-2:   lane.load %[[HIDDEN]]
// CHECK-NEXT:      lane.fence
// CHECK-NEXT:      arith.mulf
// CHECK:           llvm.inline_asm has_side_effects "", "s" %[[SCALE]]
func.func @scratch(%n: i32, %base: !llvm.ptr<1>, %offset: i64) attributes {lane.threads = 64 : i32} {
  %c0 = arith.constant 0 : i64
  %scale = lane.load %base[%c0 + 0] invariant : f32
  scf.for %i = %n to %n step %n : i32 {
    %a = lane.load %base[%offset + 0] : f32
    %scaled = arith.mulf %a, %scale : f32
    %b = lane.load %base[%offset + 4] : f32
    %sum = arith.addf %scaled, %b : f32
    lane.write %sum, [%i + 0] : f32
  }
  return
}

// CHECK-LABEL: func.func @staggered
// CHECK:         %[[OWN:.+]] = arith.andi
// CHECK:         %[[ZERO:.+]] = llvm.inline_asm has_side_effects "", "=v,0"
// CHECK-NEXT:    llvm.call_intrinsic "llvm.fake.use"(%[[OWN]])
// CHECK-NEXT:    lane.wait
// CHECK-NEXT:    scf.for %[[BOUND:.+]] = {{.*}} = %[[ZERO]])
// CHECK:           %[[CLAMPED:.+]] = arith.maxsi %[[BOUND]],
// CHECK-NEXT:      %[[REST:.+]] = arith.subi %[[CLAMPED]], %[[OWN]]
// CHECK-NEXT:      arith.cmpi slt, %c4_i32, %[[REST]]
// CHECK-NEXT:      arith.addi %arg0, %c4_i32
// CHECK-NEXT:      arith.cmpi slt, %{{[0-9]+}}, %[[BOUND]]
func.func @staggered(%n: i32) attributes {lane.threads = 128 : i32} {
  %c4 = arith.constant 4 : i32
  %zero = arith.constant 0.0 : f32
  %thread = lane.thread
  %own = arith.andi %thread, %c4 : i32
  %place = arith.addi %own, %c4 : i32
  lane.wait pending 0
  %last = scf.for %i = %n to %n step %n iter_args(%sum = %zero) -> f32 : i32 {
    %seen = arith.cmpi slt, %place, %i : i32
    %unbounded = arith.addi %n, %c4 : i32
    %other = arith.cmpi slt, %unbounded, %i : i32
    lane.phase priority 0
    scf.yield %sum : f32
  }
  return
}

// Eight choices on one bound go under a branch, which a wave takes only if the last may hide something.
// They then take a bit each, and no comparison.
// CHECK-LABEL: func.func @skipped
// CHECK:         %[[REST:.+]] = arith.subi
// CHECK:         %[[LAST:.+]] = arith.constant 8 : i32
// CHECK-NEXT:    %[[HIDES:.+]] = arith.cmpi sle, %[[REST]], %[[LAST]]
// CHECK-NEXT:    %[[ANY:.+]] = lane.any %[[HIDES]]
// CHECK-NEXT:    scf.if %[[ANY]]
// CHECK-COUNT-8:   llvm.amdgcn.sbfe
// CHECK-NOT:       arith.select
// CHECK:         } else {
// CHECK-NEXT:      scf.yield %arg1, %arg1,
func.func @skipped(%n: i32, %x: f32, %hidden: f32) attributes {lane.threads = 128 : i32} {
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c4 = arith.constant 4 : i32
  %c5 = arith.constant 5 : i32
  %c6 = arith.constant 6 : i32
  %c7 = arith.constant 7 : i32
  %c8 = arith.constant 8 : i32
  %thread = lane.thread
  %own = arith.andi %thread, %c8 : i32
  scf.for %i = %n to %n step %n : i32 {
    %place1 = arith.addi %own, %c1 : i32
    %seen1 = arith.cmpi slt, %place1, %i : i32
    %x1 = arith.select %seen1, %x, %hidden : f32
    %place2 = arith.addi %own, %c2 : i32
    %seen2 = arith.cmpi slt, %place2, %i : i32
    %x2 = arith.select %seen2, %x, %hidden : f32
    %place3 = arith.addi %own, %c3 : i32
    %seen3 = arith.cmpi slt, %place3, %i : i32
    %x3 = arith.select %seen3, %x, %hidden : f32
    %place4 = arith.addi %own, %c4 : i32
    %seen4 = arith.cmpi slt, %place4, %i : i32
    %x4 = arith.select %seen4, %x, %hidden : f32
    %place5 = arith.addi %own, %c5 : i32
    %seen5 = arith.cmpi slt, %place5, %i : i32
    %x5 = arith.select %seen5, %x, %hidden : f32
    %place6 = arith.addi %own, %c6 : i32
    %seen6 = arith.cmpi slt, %place6, %i : i32
    %x6 = arith.select %seen6, %x, %hidden : f32
    %place7 = arith.addi %own, %c7 : i32
    %seen7 = arith.cmpi slt, %place7, %i : i32
    %x7 = arith.select %seen7, %x, %hidden : f32
    %place8 = arith.addi %own, %c8 : i32
    %seen8 = arith.cmpi slt, %place8, %i : i32
    %x8 = arith.select %seen8, %x, %hidden : f32
    lane.phase priority 0
  }
  return
}
