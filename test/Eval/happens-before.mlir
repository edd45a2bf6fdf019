// What orders the waves of one warpgroup, and what does not, in both orders of the waves. The first
// argument says which case to run.

// DEFINE: %{case} = 0
// DEFINE: %{eval} = mla-eval %s --print --fill=arg0:%{case}..%{case}
// DEFINE: %{accept} = %{eval} && %{eval} --reverse
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix=CASE%{case}
// DEFINE: %{refuse} = not %{eval} %{check} && not %{eval} --reverse %{check}

module attributes {tile.target = "sm_90a"} {
  func.func @cases(%which: memref<i32>, %rows: memref<8x16xf16>) {
    %c1 = arith.constant 1 : i32
    %map = host.tensor_map %rows along 0 box 8 by 32 : memref<8x16xf16>
    host.launch @kernels::@cases workgroups %c1 threads 128 (%which, %map : memref<i32>, !host.tensor_map)
    return
  }
  module @kernels {
    func.func @cases(%p: !llvm.ptr<1>, %map: !llvm.ptr {lane.tensor_map})
        attributes {lane.threads = 128, lane.shared_bytes = 2064} {
      %start = arith.constant 0 : i64
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %mbarrier = arith.constant 2048 : i32
      %lanes = arith.constant 2056 : i32
      %wave = lane.wave
      %waves = vector.broadcast %wave : i32 to vector<2xi32>
      %pair = arith.constant dense<[0, 1]> : vector<2xi32>
      %same = arith.cmpi eq, %waves, %pair : vector<2xi32>
      %is:2 = vector.to_elements %same : vector<2xi1>
      %which = lane.load %p[%start + 0] : i32
      %all = vector.broadcast %which : i32 to vector<24xi32>
      %numbers = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23]>
          : vector<24xi32>
      %chosen = arith.cmpi eq, %all, %numbers : vector<24xi32>
      %case:24 = vector.to_elements %chosen : vector<24xi1>
      scf.if %is#0 {
        lane.mbarrier_init [%mbarrier] arrivals 1
        lane.mbarrier_init [%lanes] arrivals 32
      }
      lane.barrier fenced

      // A signal gives, and a fence after it serves the waves that follow.
      // REDEFINE: %{case} = 0
      // RUN: %{accept}
      scf.if %case#0 {
        scf.if %is#0 {
          lane.write %wave, [%c0 + 0] : i32
          lane.group_barrier %c1 waves 2 signal
        }
        scf.if %is#1 {
          lane.group_barrier %c1 waves 2 fenced
          %0 = lane.read [%c0 + 0] : i32
        }
        lane.barrier
        lane.mma_fence
        %0 = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
            transposed [%c0 + 0] pitch 32 : vector<4xf32>
        lane.mma_commit
        lane.mma_wait pending 0
      }

      // Waves may write different bytes of one word.
      // REDEFINE: %{case} = 1
      // RUN: %{accept}
      scf.if %case#1 {
        %0 = arith.trunci %wave : i32 to i8
        lane.write %0, [%wave + 0] : i8
      }

      // A signal does not get.
      // REDEFINE: %{case} = 2
      // RUN: %{refuse}
      // CASE2: op in wave {{.}} {{.*}} at byte 0, which wave {{.}} {{.*}} with no barrier between
      scf.if %case#2 {
        scf.if %is#0 {
          lane.write %wave, [%c0 + 0] : i32
          lane.group_barrier %c1 waves 2
        }
        scf.if %is#1 {
          lane.group_barrier %c1 waves 2 signal
          %0 = lane.read [%c0 + 0] : i32
        }
      }

      // REDEFINE: %{case} = 3
      // RUN: %{refuse}
      // CASE3: op in wave 0 comes to barrier 1 twice before it opens
      scf.if %case#3 {
        scf.if %is#0 {
          lane.group_barrier %c1 waves 2 signal
          lane.group_barrier %c1 waves 2 signal
        }
      }

      // REDEFINE: %{case} = 4
      // RUN: %{refuse}
      // CASE4: comes to barrier 1 for {{.}} waves, but it counts
      scf.if %case#4 {
        scf.if %is#0 {
          lane.group_barrier %c1 waves 2
        }
        scf.if %is#1 {
          lane.group_barrier %c1 waves 3
        }
      }

      // REDEFINE: %{case} = 5
      // RUN: %{refuse}
      // CASE5: comes to barrier 1, but nothing orders that after its last opening
      scf.if %case#5 {
        lane.group_barrier %c1 waves 2
      }

      // REDEFINE: %{case} = 6
      // RUN: %{refuse}
      // CASE6: number is 0, but must be 1 to 15
      scf.if %case#6 {
        lane.group_barrier %c0 waves 4
      }

      // REDEFINE: %{case} = 7
      // RUN: %{refuse}
      // CASE7: wave 0 waits at 'lane.group_barrier' for barrier 1, which has 1 of 2 waves
      scf.if %case#7 {
        scf.if %is#0 {
          lane.group_barrier %c1 waves 2
        }
      }

      // REDEFINE: %{case} = 23
      // RUN: %{refuse}
      // CASE23: comes to barrier 1, where only some waves vote
      scf.if %case#23 {
        scf.if %is#0 {
          %any = lane.group_barrier %c1 waves 2 any %is#0 -> i1
        }
        scf.if %is#1 {
          lane.group_barrier %c1 waves 2
        }
      }

      // An arrival for copies orders no other access.
      // REDEFINE: %{case} = 8
      // RUN: %{refuse}
      // CASE8: in wave 1 reads shared memory at byte 0, which wave 0 writes with no barrier between
      scf.if %case#8 {
        scf.if %is#0 {
          lane.write %wave, [%c0 + 0] : i32
          lane.mbarrier_arrive [%lanes] copies
        }
        scf.if %is#1 {
          lane.mbarrier_wait [%lanes] parity %c0
          %0 = lane.read [%c0 + 0] : i32
        }
      }

      // REDEFINE: %{case} = 9
      // RUN: %{refuse}
      // CASE9: in wave 1 waits for the mbarrier at byte 2048 to reach phase 1, but could miss it
      scf.if %case#9 {
        scf.if %is#0 {
          lane.mbarrier_arrive [%mbarrier]
          lane.mbarrier_wait [%mbarrier] parity %c0
          lane.mbarrier_arrive [%mbarrier]
        }
        scf.if %is#1 {
          lane.mbarrier_wait [%mbarrier] parity %c0
        }
      }

      // REDEFINE: %{case} = 10
      // RUN: %{refuse}
      // CASE10: in wave 0 waits for the mbarrier at byte 2048 to reach phase 0, but could miss it
      scf.if %case#10 {
        scf.if %is#0 {
          lane.mbarrier_wait [%mbarrier] parity %c1
        }
        scf.if %is#1 {
          lane.mbarrier_arrive [%mbarrier]
        }
      }

      // REDEFINE: %{case} = 11
      // RUN: %{refuse}
      // CASE11: arrives at the mbarrier at byte 2048 in phase 1, but follows no wait for phase 0
      scf.if %case#11 {
        lane.mbarrier_arrive [%mbarrier]
      }

      // REDEFINE: %{case} = 12
      // RUN: %{refuse}
      // CASE12: in wave 0 expects bytes on the mbarrier at byte 2048{{.*}} phase 0
      scf.if %case#12 {
        scf.if %is#0 {
          lane.mbarrier_expect [%mbarrier] bytes 256
          lane.copy_tensor %map[%c0, %c0] along 0 rows %c1 of 8 to [%c0 + 0] on [%mbarrier]
        }
        scf.if %is#1 {
          lane.mbarrier_arrive [%mbarrier]
        }
      }

      // REDEFINE: %{case} = 13
      // RUN: %{refuse}
      // CASE13: but the kernel ends with no wait for phase 0
      scf.if %case#13 {
        scf.if %is#0 {
          lane.mbarrier_expect [%mbarrier] bytes 256
          lane.mbarrier_arrive [%mbarrier]
          lane.copy_tensor %map[%c0, %c0] along 0 rows %c1 of 8 to [%c0 + 0] on [%mbarrier]
        }
      }

      // REDEFINE: %{case} = 14
      // RUN: %{refuse}
      // CASE14: expect 1048576 bytes, but it counts at most 1048575
      scf.if %case#14 {
        lane.mbarrier_expect [%mbarrier] bytes 1048576
      }

      // REDEFINE: %{case} = 15
      // RUN: %{refuse}
      // CASE15: parity is 2056, but must be 0 or 1
      scf.if %case#15 {
        lane.mbarrier_wait [%mbarrier] parity %lanes
      }

      // REDEFINE: %{case} = 16
      // RUN: %{refuse}
      // CASE16: at byte 2052, which wave 0 has made an mbarrier
      scf.if %case#16 {
        %0 = lane.read [%mbarrier + 4] : i32
      }

      // REDEFINE: %{case} = 17
      // RUN: %{refuse}
      // CASE17: starts a sum in wave {{.}} with no 'lane.mma_fence' since the last 'lane.mma_wait'
      scf.if %case#17 {
        lane.mma_fence
        lane.mma_wait pending 0
        %0 = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
            transposed [%c0 + 0] pitch 32 : vector<4xf32>
      }

      // REDEFINE: %{case} = 18
      // RUN: %{refuse}
      // CASE18: which ends with no 'lane.mma_commit' after it
      scf.if %case#18 {
        lane.mma_fence
        %0 = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
            transposed [%c0 + 0] pitch 32 : vector<4xf32>
      }

      // A sum stays in flight through a branch.
      // REDEFINE: %{case} = 19
      // RUN: %{refuse}
      // CASE19: 'arith.negf' op in wave {{.}} takes a sum as operand 0 before a 'lane.mma_wait' covers it
      scf.if %case#19 {
        %zero = arith.constant dense<0.0> : vector<4xf32>
        %true = arith.constant true
        lane.mma_fence
        %0 = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
            transposed [%c0 + 0] pitch 32 : vector<4xf32>
        lane.mma_commit
        %1 = scf.if %true -> vector<4xf32> {
          scf.yield %0 : vector<4xf32>
        } else {
          scf.yield %zero : vector<4xf32>
        }
        lane.mma_wait pending 1
        %2 = arith.negf %1 : vector<4xf32>
      }

      // One wave's wait says nothing of the others.
      // REDEFINE: %{case} = 20
      // RUN: %{refuse}
      // CASE20: in wave 0 writes shared memory at byte 0, which wave {{.}} reads
      scf.if %case#20 {
        lane.mma_fence
        %0 = lane.mma_async "wgmma_64x8x16" f16 %c0 pitch 32 : i32,
            transposed [%c0 + 0] pitch 32 : vector<4xf32>
        lane.mma_commit
        lane.mma_wait pending 0
        scf.if %is#0 {
          lane.write %wave, [%c0 + 0] : i32
        }
      }

      // REDEFINE: %{case} = 21
      // RUN: %{refuse}
      // CASE21: but not in wave {{.}} of its warpgroup
      scf.if %case#21 {
        scf.if %is#0 {
          lane.mma_commit
        }
        lane.mma_fence
      }

      // REDEFINE: %{case} = 22
      // RUN: %{refuse}
      // CASE22: wave 0 waits at 'lane.registers' for the rest of its warpgroup
      scf.if %case#22 {
        scf.if %is#0 {
          lane.registers 40
        }
      }
      return
    }
  }
}
