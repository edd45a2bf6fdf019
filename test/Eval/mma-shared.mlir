// `lane.mma_shared`, on an operand that is laid out here by the PTX ISA's rule for the 32-byte
// swizzle: bit 7 of the address flips bit 4. Row r holds r in its first half and 1 in its second, so
// the product of rows r and c is 8 (r c + 1).

// RUN: mla-eval %s --print | FileCheck %s
// RUN: mla-eval %s --print --reverse | FileCheck %s
// Thread t has the rows 16 (t / 32) + t % 32 / 4 and 8 more, and the columns 2 (t % 4) and 1 more.
// CHECK: arg0[0] = 8 8 8 72
// CHECK: arg0[22] = 168 208 424 528
// CHECK: arg0[127] = 2648 3088 3032 3536

// DEFINE: %{refuse} = not mla-eval --print 2>&1 | FileCheck %s --check-prefix=ERROR
// RUN: sed '/^ /s/ fenced//' %s | %{refuse} -DCAUSE="which wave 0 writes with no fenced barrier between"
// RUN: sed '/^ .*consumed/d' %s | %{refuse} -DCAUSE="which wave 1 reads with no barrier between"
// RUN: sed '/^ /s/transposed .%%c0 + 0/transposed [%%c0 + 32/' %s | %{refuse} -DCAUSE="has an operand at byte 32"
// RUN: sed '/^ /s/transposed .%%c0/transposed [%%own/' %s | %{refuse} -DCAUSE="must be the same in all"
// RUN: sed '/^ /s/transposed .%%c0/transposed [%%quarter/' %s | %{refuse} -DCAUSE="not with the same addresses in wave 1"
// RUN: sed '/^ /s/wgmma_64x8x16/mma_16x8x16/' %s | %{refuse} -DCAUSE="has no instruction 'mma_16x8x16' that reads"
// ERROR: error: {{.*}}[[CAUSE]]

module attributes {tile.target = "sm_90a"} {
  func.func @gram(%out: memref<128x4xf32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@gram workgroups %c1 threads 128 (%out : memref<128x4xf32>)
    return
  }
  module @kernels {
    func.func @gram(%out: !llvm.ptr<1>) attributes {lane.threads = 128, lane.shared_bytes = 2048} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %c3 = arith.constant 3 : i32
      %c16 = arith.constant 16 : i32
      %c512 = arith.constant 512 : i32
      %thread = lane.thread
      %wave = lane.wave
      %quarter = arith.muli %wave, %c512 : i32
      %own = arith.muli %thread, %c16 : i32
      %shifted = arith.shrui %own, %c3 : i32
      %flip = arith.andi %shifted, %c16 : i32
      %address = arith.xori %own, %flip : i32

      %row = arith.shrui %thread, %c1 : i32
      %second = arith.trunci %thread : i32 to i1
      %number = arith.select %second, %c1, %row : i32
      %real = arith.sitofp %number : i32 to bf16
      %half = vector.broadcast %real : bf16 to vector<8xbf16>
      lane.write %half, [%address + 0] : vector<8xbf16>
      lane.barrier fenced

      %zero = arith.constant dense<0.0> : vector<4xf32>
      %sum = lane.mma_shared "wgmma_64x8x16" bf16 [%c0 + 0] pitch 32,
          transposed [%c0 + 0] pitch 32, %zero : vector<4xf32>
      lane.barrier // consumed
      lane.write %half, [%address + 0] : vector<8xbf16>
      %offset = arith.extui %own : i32 to i64
      lane.store %sum, %out[%offset + 0] : vector<4xf32>
      return
    }
  }
}
