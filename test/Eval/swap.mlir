// RUN: mla-eval %s --print | FileCheck %s
// RUN: sed 's/xor 2/xor 4/' %s | not mla-eval --print 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: 'lane.swap' op gfx950 has no swap at distance 4

module attributes {tile.target = "gfx950"} {
  // Lane l starts with l and 100 + l.
  // CHECK: arg0[0] = 0 2{{$}}
  // CHECK: arg0[1] = 1 3{{$}}
  // CHECK: arg0[2] = 100 102{{$}}
  // CHECK: arg0[63] = 161 163{{$}}
  func.func @swap(%out: memref<64x2xi32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@swap workgroups %c1 threads 64 (%out : memref<64x2xi32>)
    return
  }

  module @kernels {
    func.func @swap(%out: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      %c8 = arith.constant 8 : i32
      %c100 = arith.constant 100 : i32
      %first = lane.thread
      %second = arith.addi %first, %c100 : i32
      %words = vector.from_elements %first, %second : vector<2xi32>
      %swapped = lane.swap %words xor 2 : vector<2xi32>
      %byte = arith.muli %first, %c8 : i32
      %offset = arith.extui %byte : i32 to i64
      lane.store %swapped, %out[%offset + 0] : vector<2xi32>
      return
    }
  }
}
