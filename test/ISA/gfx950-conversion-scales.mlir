// A scale that all lanes share moves to a VGPR, once and before the loop. An inline constant stays.

// RUN: cat %s | %assemble | FileCheck %s
// CHECK:     v_mov_b32_e32 [[SCALE:v[0-9]+]], s{{[0-9]+$}}
// CHECK:     global_load_dword
// CHECK-DAG: v_cvt_scalef32_pk_f32_fp8 {{.*}}, [[SCALE]]{{$}}
// CHECK-DAG: v_cvt_scalef32_pk_f32_fp8 {{.*}}, [[SCALE]] op_sel
// CHECK-DAG: v_cvt_scalef32_pk_fp8_f32 {{.*}}, 2.0{{$}}
// CHECK:     s_cbranch

module attributes {tile.target = "gfx950"} {
  func.func @entry(%data: memref<?xf32> {host.name = "data", host.access = "inout"}) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@test workgroups %c1 threads 64 (%data, %c1 : memref<?xf32>, i32)
    return
  }

  module @kernels {
    func.func @test(%data: !llvm.ptr<1>, %count: i32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %thread = lane.thread
      %own = llvm.getelementptr %data[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<16xf32>
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %two = arith.constant 2.0 : f32
      %scale = arith.bitcast %count : i32 to f32
      scf.for %i = %zero to %count step %one : i32 {
        %word = llvm.load volatile %own : !llvm.ptr<1> -> vector<1xi32>
        %narrow = vector.bitcast %word : vector<1xi32> to vector<4xf8E4M3FN>
        %wide = lane.convert %narrow by %scale : vector<4xf8E4M3FN> -> vector<4xf32>
        %again = lane.convert %wide by %two : vector<4xf32> -> vector<4xf8E4M3FN>
        %start = arith.constant 0 : i64
        lane.store %again, %own[%start + 0] : vector<4xf8E4M3FN>
      }
      return
    }
  }
}
