// RUN: mla-opt %s --convert-lane-to-amdgpu | FileCheck %s

module attributes {tile.target = "gfx950"} {
  module @kernels {
    // Younger than the awaited copy are, on entry, two bytes, two words that may become one load, and a
    // copy. Later iterations have one more copy. The load that no loop carries may be dropped or sunk.
    // CHECK-LABEL: llvm.func @prefetches
    // CHECK:         rocdl.raw.ptr.buffer.load.lds
    // CHECK:         amdgpu.sched_barrier allow = <none>
    // CHECK:         rocdl.raw.ptr.buffer.load {{.*}} : i8
    // CHECK:         llvm.fake.use
    // CHECK:         scf.for {{.*}} -> (i32, i32, i32, i32)
    // CHECK:           amdgpu.memory_counter_wait load(4)
    // CHECK:         amdgpu.memory_counter_wait load(0)
    func.func @prefetches(%data: !llvm.ptr<1>, %n: i32) attributes {lane.threads = 64, lane.shared_bytes = 1024} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %start = arith.constant 0 : i64
      %own = lane.thread
      lane.copy_async %data[%start + 0] at %own below %n to [%c0 + 0]
      lane.commit
      %a = lane.load %data[%start + 0] at %own below %n : i8
      %b = lane.load %data[%start + 1] at %own below %n : i8
      %c = lane.load %data[%start + 4] at %own below %n : i32
      %d = lane.load %data[%start + 8] at %own below %n : i32
      %unused = lane.load %data[%start + 2] at %own below %n : i8
      lane.copy_async %data[%start + 0] at %own below %n to [%c0 + 0]
      lane.commit
      %r:4 = scf.for %i = %c0 to %n step %c1 iter_args(%w = %a, %x = %b, %y = %c, %z = %d) -> (i8, i8, i32, i32) : i32 {
        lane.wait pending 1
        %e = lane.load %data[%start + 0] at %i below %n : i8
        %f = lane.load %data[%start + 1] at %i below %n : i8
        %g = lane.load %data[%start + 4] at %i below %n : i32
        %h = lane.load %data[%start + 8] at %i below %n : i32
        lane.copy_async %data[%start + 0] at %own below %n to [%c0 + 0]
        lane.copy_async %data[%start + 0] at %own below %n to [%c0 + 0]
        lane.commit
        scf.yield %e, %f, %g, %h : i8, i8, i32, i32
      }
      lane.wait pending 0
      return
    }

    // Here the later iterations have the smaller group.
    // CHECK-LABEL: llvm.func @shrinking
    // CHECK:         amdgpu.memory_counter_wait load(1)
    func.func @shrinking(%data: !llvm.ptr<1>, %n: i32) attributes {lane.threads = 64, lane.shared_bytes = 1024} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %start = arith.constant 0 : i64
      lane.commit
      lane.copy_async %data[%start + 0] to [%c0 + 0]
      lane.copy_async %data[%start + 0] to [%c0 + 0]
      lane.commit
      scf.for %i = %c0 to %n step %c1 : i32 {
        lane.wait pending 1
        lane.copy_async %data[%start + 0] to [%c0 + 0]
        lane.commit
      }
      return
    }

    // The branch may close a group, so only what follows it is surely younger.
    // CHECK-LABEL: llvm.func @branching
    // CHECK:         amdgpu.memory_counter_wait load(1)
    func.func @branching(%data: !llvm.ptr<1>, %flag: i1) attributes {lane.threads = 64, lane.shared_bytes = 1024} {
      %c0 = arith.constant 0 : i32
      %start = arith.constant 0 : i64
      lane.commit
      lane.copy_async %data[%start + 0] to [%c0 + 0]
      scf.if %flag {
        lane.commit
      }
      lane.copy_async %data[%start + 0] to [%c0 + 0]
      lane.commit
      lane.wait pending 1
      return
    }
  }
}
