// Something comes between the conversions that fill a word: a no-op, or better those of another word.

// RUN: cat %s | %assemble | FileCheck %s
// CHECK:      v_cvt_scalef32_pk_fp8_f32 [[ALONE:v[0-9]+]],
// CHECK-NEXT: s_nop 0
// CHECK-NEXT: v_cvt_scalef32_pk_fp8_f32 [[ALONE]],
// CHECK:      v_cvt_scalef32_pk_fp8_f32 [[FIRST:v[0-9]+]],
// CHECK-NEXT: v_cvt_scalef32_pk_fp8_f32 [[SECOND:v[0-9]+]],
// CHECK-NEXT: v_cvt_scalef32_pk_fp8_f32 [[FIRST]],
// CHECK-NEXT: v_cvt_scalef32_pk_fp8_f32 [[SECOND]],

module attributes {tile.target = "gfx950"} {
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@test workgroups %c1 threads 64 (%data : memref<?xf32>)
    return
  }

  module @kernels {
    func.func @test(%data: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %thread = lane.thread
      %own = llvm.getelementptr %data[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<16xf32>
      %one = arith.constant 1.0 : f32
      %two = arith.constant 2.0 : f32
      %four = arith.constant 4.0 : f32
      %x = llvm.load volatile %own : !llvm.ptr<1> -> vector<4xf32>
      amdgpu.sched_barrier allow = <none>
      %alone = lane.convert %x by %one : vector<4xf32> -> vector<4xf8E4M3FN>
      amdgpu.sched_barrier allow = <none>
      %first = lane.convert %x by %two : vector<4xf32> -> vector<4xf8E4M3FN>
      %second = lane.convert %x by %four : vector<4xf32> -> vector<4xf8E4M3FN>
      amdgpu.sched_barrier allow = <none>
      %start = arith.constant 0 : i64
      lane.store %alone, %own[%start + 0] : vector<4xf8E4M3FN>
      lane.store %first, %own[%start + 16] : vector<4xf8E4M3FN>
      lane.store %second, %own[%start + 32] : vector<4xf8E4M3FN>
      return
    }
  }
}
