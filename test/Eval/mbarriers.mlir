// A producer warpgroup brings an lhs by `lane.copy_async`, and three blocks of an rhs through a ring
// of two slots by `lane.copy_tensor`. The consumers multiply each block by that lhs, which is all
// ones, and by one in registers, whose first 8 rows pick the first half of k and the others the second.

// DEFINE: %{eval} = mla-eval --print --fill=arg0:1..1,arg1:iota
// RUN: %{eval} %s | FileCheck %s
// RUN: %{eval} %s --reverse | FileCheck %s
// With s the sum of the numbers of a column's three rows: 384 s + 444, and 192 more. The last two
// columns have only two rows.
// CHECK: arg2[0] = 9660 10812 9852 11004
// CHECK: arg2[127] = 7976 8744 8104 8872

// RUN: mla-opt %s --verify-roundtrip --convert-lane-to-nvvm \
// RUN:   | mla-opt --pass-pipeline='builtin.module(builtin.module(convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts))' -o %t.llvm
// RUN: mla-translate %t.llvm --mla-to-asm | FileCheck %s --check-prefix=PTX
// PTX-DAG: .param .align 64 .b8 sums_param_1[128]
// PTX-DAG: mbarrier.init.shared::cta.b64 [%r{{[0-9]+}}], 128
// PTX-DAG: setmaxnreg.inc.sync.aligned.u32 216
// PTX-DAG: setmaxnreg.dec.sync.aligned.u32 40
// PTX-DAG: mbarrier.expect_tx.shared::cta.b64 [%r{{[0-9]+}}], 256
// PTX-DAG: cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes
// PTX-DAG: cp.async.mbarrier.arrive.noinc
// PTX-DAG: mbarrier.try_wait.parity
// RUN: sed 's/"sm_90a"/"gfx950"/' %s | not mla-opt --convert-lane-to-amdgpu 2>&1 | FileCheck %s --check-prefix=AMD
// AMD: error: 'lane.mbarrier_init' op {{.*}}gfx950

// Each mistake is found in both orders of the waves.
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix
// DEFINE: %{refuse} = > %t && not %{eval} --reverse %t %{check}=ANY && not %{eval} %t %{check}
// ANY: error:

// RUN: sed '/^ .*consumer waits/d' %s %{refuse}=EARLY
// EARLY: error: 'lane.mma_async' op in wave 0 reads shared memory at byte 2048, which wave 4 copies a box to, with no wait for its mbarrier between
// RUN: sed '/^ .*lhs landed/d' %s %{refuse}=UNLANDED
// UNLANDED: error: 'lane.mma_async' op in wave 0 reads shared memory at byte 0, which wave 4 copies to, with no wait for its arrival between
// RUN: sed '/^ .*producer waits/d' %s %{refuse}=AHEAD
// AHEAD: error: 'lane.mbarrier_expect' op in wave 4 expects bytes on the mbarrier at byte 2560 in phase 1, but follows no wait for phase 0
// RUN: sed '/^ .*released/d' %s %{refuse}=DEADLOCK
// DEADLOCK: error: deadlock: no wave can go on
// DEADLOCK: note: wave 0 waits at 'lane.mbarrier_wait' for phase 1 of the mbarrier at byte 2560, which has 0 of 1 arrivals
// DEADLOCK: note: wave 4 waits at 'lane.mbarrier_wait' for phase 0 of the mbarrier at byte 2576, which has 0 of 4 arrivals
// DEADLOCK: note: wave 5 has ended
// RUN: sed '/^ .*mbarrier_expect/d' %s %{refuse}=BYTES
// BYTES: note: wave 0 waits {{.*}} which has 1 of 1 arrivals and 256 bytes too many
// RUN: sed '/^ .*released/d; /^ .*mma_commit/a lane.mbarrier_arrive [%%empty]' %s %{refuse}=HASTY
// HASTY: error: 'lane.copy_tensor' op in wave 4 writes shared memory at byte 2048, which wave 0 reads in a matrix instruction that may not have finished
// RUN: sed '/^ /s/arrivals 128/arrivals 112/' %s %{refuse}=OFTEN
// OFTEN: error: 'lane.mbarrier_arrive' op in wave 7 arrives at the mbarrier at byte 2592 too often: phase 0 gets 128 arrivals, but counts 112
// RUN: sed '/^ .*lane.barrier/s/fenced//' %s %{refuse}=UNFENCED
// UNFENCED: error: {{.*}} uses the mbarrier at byte 2592, which wave 0 initializes with no fenced barrier between
// RUN: sed '/^ .*arrivals 128/d' %s %{refuse}=UNMADE
// UNMADE: error: {{.*}} uses an mbarrier at byte 2592, but none has been initialized there

// RUN: sed '/^ .*mma_commit/d' %s %{refuse}=UNCOVERED
// UNCOVERED: error: 'lane.mma_wait' op in wave 0 takes a sum as operand 0, but does not cover its group
// RUN: sed '/^ .*released/d; /^ /s/%%done = .*//; /^ /s/yield %%done/yield %%second/' %s %{refuse}=CARRIED
// CARRIED: error: 'lane.mma_fence' op in wave 0 takes a sum as operand 0 before a 'lane.mma_wait' covers it
// RUN: sed '/^ /s/plus %%ready#0/plus %%acc/' %s %{refuse}=ACC
// ACC: error: 'lane.mma_async' op acc comes from neither a 'lane.mma_fence' nor a 'lane.mma_async' in wave 0
// RUN: sed '/^ /s/f16 %%ready#1/f16 %%halves/' %s %{refuse}=LHS
// LHS: error: 'lane.mma_async' op lhs comes from neither

// RUN: sed '/^ .*registers 40/d' %s %{refuse}=POOL
// POOL: note: wave 0 waits at 'lane.registers' for 88 more registers for each thread, but 0 are free
// RUN: sed '/^ /s/registers 216/registers 220/' %s %{refuse}=COUNT
// COUNT: error: 'lane.registers' op count is 220, but must be a multiple of 8 from 24 to 256

// RUN: sed '/^ /s/rows %%rows of 8/rows %%rows of 16/' %s %{refuse}=MAP
// MAP: error: 'lane.copy_tensor' op has 2 indices and 16 rows along axis 0, but its map has 2, 8 and 0
// RUN: sed '/^ /s/rows %%rows/rows %%left/' %s %{refuse}=ROWS
// ROWS: error: 'lane.copy_tensor' op rows is 22, but must be 0 to 8
// RUN: sed '/^ /s/rows %%rows/rows %%c8/' %s %{refuse}=OUTSIDE
// OUTSIDE: error: 'lane.copy_tensor' op reads 16 elements from arg1[22, 0], but its shape is [22, 16]
// RUN: sed '/^ /s/%%row, %%c0/%%row, %%c8/' %s %{refuse}=COLUMN
// COLUMN: error: 'lane.copy_tensor' op starts at byte 8 of a row, but must start at a multiple of 16
// RUN: sed '/^ /s/2048. on/1920] on/' %s %{refuse}=PERIOD
// PERIOD: error: 'lane.copy_tensor' op copies to byte 1920, but rows of 32 bytes need a multiple of 256
// RUN: sed '/^ /s/22x16/22x20/' %s %{refuse}=STRIDE
// STRIDE: error: 'host.tensor_map' op axis 0 of arg1 has a stride of 40 bytes, but rows must be dense and aligned to 16

module attributes {tile.target = "sm_90a"} {
  func.func @sums(%lhs: memref<64x16xf16> {host.name = "arg0", host.access = "in"},
                  %rhs: memref<22x16xf16> {host.name = "arg1", host.access = "in", host.align = 16 : i32},
                  %out: memref<128x4xf32> {host.name = "arg2", host.access = "out"}) {
    %c2 = arith.constant 2 : i32
    %map = host.tensor_map %rhs along 0 box 8 by 32 : memref<22x16xf16>
    host.launch @kernels::@sums workgroups %c2 threads 256
        (%lhs, %map, %out : memref<64x16xf16>, !host.tensor_map, memref<128x4xf32>)
    return
  }
  module @kernels {
    func.func @sums(%lhs: !llvm.ptr<1>, %map: !llvm.ptr {lane.tensor_map}, %out: !llvm.ptr<1>)
        attributes {lane.threads = 256, lane.shared_bytes = 2600, lane.occupancy = 2} {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %c3 = arith.constant 3 : i32
      %c4 = arith.constant 4 : i32
      %c8 = arith.constant 8 : i32
      %c16 = arith.constant 16 : i32
      %c22 = arith.constant 22 : i32
      %c127 = arith.constant 127 : i32
      %c512 = arith.constant 512 : i32
      %fulls = arith.constant 2560 : i32
      %empties = arith.constant 2576 : i32
      %lhs_full = arith.constant 2592 : i32
      %thread = lane.thread
      %wave = lane.wave
      %own = arith.andi %thread, %c127 : i32
      %byte = arith.muli %own, %c16 : i32
      %offset = arith.extui %byte : i32 to i64

      %is_first = arith.cmpi eq, %wave, %c0 : i32
      scf.if %is_first {
        scf.for %at = %c0 to %c16 step %c8 : i32 {
          %full = arith.addi %fulls, %at : i32
          %empty = arith.addi %empties, %at : i32
          lane.mbarrier_init [%full] arrivals 1
          lane.mbarrier_init [%empty] arrivals 4
        }
        lane.mbarrier_init [%lhs_full] arrivals 128
      }
      lane.barrier fenced

      %consumes = arith.cmpi slt, %wave, %c4 : i32
      scf.if %consumes {
        lane.registers 216
        lane.mbarrier_wait [%lhs_full] parity %c0 // lhs landed
        %zero = arith.constant dense<0.0> : vector<4xf32>
        %halves = arith.constant dense<[1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0]> : vector<8xf16>
        %sum = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %zero) -> vector<4xf32> : i32 {
          %slot = arith.andi %i, %c1 : i32
          %parity = arith.shrui %i, %c1 : i32
          %at = arith.muli %slot, %c8 : i32
          %full = arith.addi %fulls, %at : i32
          %empty = arith.addi %empties, %at : i32
          %block = arith.shli %slot, %c8 : i32
          lane.mbarrier_wait [%full] parity %parity // consumer waits
          %ready:2 = lane.mma_fence(%acc, %halves : vector<4xf32>, vector<8xf16>)
          %first = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
              transposed [%block + 2048] pitch 32 plus %ready#0 : vector<4xf32>
          %second = lane.mma_async "wgmma_64x8x16" f16 %ready#1 : vector<8xf16>,
              transposed [%block + 2048] pitch 32 plus %first : vector<4xf32>
          lane.mma_commit
          %done = lane.mma_wait pending 0, %second : vector<4xf32>
          lane.mbarrier_arrive [%empty] // released
          scf.yield %done : vector<4xf32>
        }
        lane.store %sum, %out[%offset + 0] : vector<4xf32>
      } else {
        lane.registers 40
        %quarter = arith.muli %wave, %c512 : i32
        lane.copy_async %lhs[%offset + 0] to [%quarter + -2048]
        lane.mbarrier_arrive [%lhs_full] copies
        %elected = arith.cmpi eq, %wave, %c4 : i32
        scf.if %elected {
          scf.for %i = %c0 to %c3 step %c1 : i32 {
            %slot = arith.andi %i, %c1 : i32
            %lap = arith.shrui %i, %c1 : i32
            %parity = arith.xori %lap, %c1 : i32
            %at = arith.muli %slot, %c8 : i32
            %full = arith.addi %fulls, %at : i32
            %empty = arith.addi %empties, %at : i32
            %block = arith.shli %slot, %c8 : i32
            %row = arith.muli %i, %c8 : i32
            %left = arith.subi %c22, %row : i32
            %rows = arith.minsi %left, %c8 : i32
            lane.mbarrier_wait [%empty] parity %parity // producer waits
            lane.mbarrier_expect [%full] bytes 256
            lane.copy_tensor %map[%row, %c0] along 0 rows %rows of 8 to [%block + 2048] on [%full]
            lane.mbarrier_arrive [%full]
          }
        }
      }
      return
    }
  }
}
