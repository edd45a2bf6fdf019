// RUN: mla-eval %s --print --entry=diverge | FileCheck %s --check-prefix=DIVERGE
// RUN: mla-eval %s --print --entry=window --fill=arg0:iota | FileCheck %s --check-prefix=WINDOW
// RUN: mla-eval %s --print --entry=transpose --fill=arg0:iota | FileCheck %s --check-prefix=TRANSPOSE
// RUN: mla-eval %s --print --entry=convert | FileCheck %s --check-prefix=CONVERT

module attributes {tile.target = "gfx950"} {
  // Odd lanes sum 0 + 1 + ... + (lane - 1), even ones give -1; then lanes 2 apart take the larger.
  // DIVERGE: arg0 = -1 3 -1 3 -1 21 -1 21{{$}}
  func.func @diverge(%out: memref<8xi32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@diverge workgroups %c1 threads 64 (%out : memref<8xi32>)
    return
  }

  // WINDOW: arg1 = 3 4 5 0 0 0 0 0{{$}}
  func.func @window(%in: memref<6xi32>, %out: memref<8xi32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@window workgroups %c1 threads 64 (%in, %out : memref<6xi32>, memref<8xi32>)
    return
  }

  // Sixteen lanes read a 4 x 16 matrix, and each gets a column.
  // TRANSPOSE: arg1[0] = 0 16 32 48
  // TRANSPOSE: arg1[15] = 15 31 47 63
  // TRANSPOSE: arg1[17] = 65 81 97 113
  func.func @transpose(%in: memref<512xi16>, %out: memref<64x4xi16>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@transpose workgroups %c1 threads 64
        (%in, %out : memref<512xi16>, memref<64x4xi16>)
    return
  }

  // CONVERT: arg0 = 1 -18 1792 0{{$}}
  func.func @convert(%out: memref<4xf32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@convert workgroups %c1 threads 64 (%out : memref<4xf32>)
    return
  }

  module @kernels {
    func.func @diverge(%out: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %c4 = arith.constant 4 : i32
      %c8 = arith.constant 8 : i32
      %thread = lane.thread
      %odd = arith.trunci %thread : i32 to i1
      %own = scf.if %odd -> i32 {
        %total = scf.for %i = %c0 to %thread step %c1 iter_args(%sum = %c0) -> i32 : i32 {
          %next = arith.addi %sum, %i : i32
          scf.yield %next : i32
        }
        scf.yield %total : i32
      } else {
        %undefined = arith.divui %thread, %c0 : i32
        scf.yield %undefined : i32
      }
      %larger = lane.reduce max %own xor 2 : i32
      %inside = arith.cmpi slt, %thread, %c8 : i32
      scf.if %inside {
        %byte = arith.muli %thread, %c4 : i32
        %offset = arith.extui %byte : i32 to i64
        lane.store %larger, %out[%offset + 0] : i32
      }
      return
    }

    func.func @window(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>)
        attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %c4 = arith.constant 4 : i32
      %c7 = arith.constant 7 : i32
      %start = arith.constant 8 : i64
      %limit = arith.constant 16 : i32
      %thread = lane.thread
      %place = arith.andi %thread, %c7 : i32
      %byte = arith.muli %place, %c4 : i32
      %value = lane.load %in[%start + 4] at %byte below %limit : i32
      %offset = arith.extui %byte : i32 to i64
      lane.store %value, %out[%offset + 0] : i32
      return
    }

    func.func @transpose(%in: !llvm.ptr<1>, %out: !llvm.ptr<1>)
        attributes {lane.threads = 64, lane.shared_bytes = 1024} {
      %c0 = arith.constant 0 : i32
      %c8 = arith.constant 8 : i32
      %thread = lane.thread
      %byte = arith.muli %thread, %c8 : i32
      %narrow = arith.extui %byte : i32 to i64
      %wide = arith.addi %narrow, %narrow : i64
      lane.copy_async %in[%wide + 0] to [%c0 + 0]
      lane.commit
      lane.wait pending 0
      %column = lane.read "tr_b16" [%byte + 0] : vector<4xi16>
      lane.store %column, %out[%narrow + 0] : vector<4xi16>
      return
    }

    func.func @convert(%out: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %zero = arith.constant 0 : i64
      %scale = arith.constant 4.0 : f32
      %x = arith.constant dense<[1.03, -18.5, 1800.0, 0.001]> : vector<4xf32>
      %narrow = lane.convert %x by %scale : vector<4xf32> -> vector<4xf8E4M3FN>
      %wide = lane.convert %narrow by %scale : vector<4xf8E4M3FN> -> vector<4xf32>
      lane.store %wide, %out[%zero + 0] : vector<4xf32>
      return
    }
  }
}
