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
