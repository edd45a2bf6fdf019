// RUN: mla-opt %s --verify-roundtrip | mla-opt | FileCheck %s

// CHECK-LABEL: func.func @across_a_wave
func.func @across_a_wave(%x: f32, %flag: i1) {
  // CHECK: lane.thread
  // CHECK: lane.wave
  // CHECK: lane.workgroup
  %thread = lane.thread
  %wave = lane.wave
  %workgroup = lane.workgroup
  // CHECK: lane.reduce max %arg0 xor 16 : f32
  %max = lane.reduce max %x xor 16 : f32
  %words = arith.constant dense<[1, 2]> : vector<2xi32>
  // CHECK: lane.swap %{{.+}} xor 16 : vector<2xi32>
  %swapped = lane.swap %words xor 16 : vector<2xi32>
  // CHECK: lane.any %arg1
  %any = lane.any %flag
  // CHECK: lane.uniform %arg0 : f32
  %uniform = lane.uniform %x : f32
  return
}

// CHECK-LABEL: func.func @numbers
func.func @numbers(%a: vector<8xbf16>, %b: vector<32xf4E2M1FN>, %acc: vector<4xf32>,
                   %s: f8E8M0FNU, %scale: f32) {
  // CHECK: lane.mma "mfma_16x16x32" %arg0, %arg0, %arg2 : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
  %0 = lane.mma "mfma_16x16x32" %a, %a, %acc : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
  // CHECK: lane.mma "mfma_scale_16x16x128" %arg1 by %arg3, %arg1 by %arg3, %arg2 :
  %1 = lane.mma "mfma_scale_16x16x128" %b by %s, %b by %s, %acc
      : vector<32xf4E2M1FN>, vector<32xf4E2M1FN> -> vector<4xf32>
  // CHECK: lane.convert %arg0 by %arg4 : vector<8xbf16> -> vector<8xf4E2M1FN>
  %2 = lane.convert %a by %scale : vector<8xbf16> -> vector<8xf4E2M1FN>
  return
}

// CHECK-LABEL: func.func @global_memory
func.func @global_memory(%p: !llvm.ptr<1>, %offset: i64, %mask: i1, %n: i32) {
  // CHECK: %[[X:.+]] = lane.load %arg0[%arg1 + 16] : vector<4xf32>
  %0 = lane.load %p[%offset + 16] : vector<4xf32>
  // CHECK: lane.load %arg0[%arg1 + 0] if %arg2 invariant : i32
  %1 = lane.load %p[%offset + 0] if %mask invariant : i32
  // CHECK: lane.load %arg0[%arg1 + 4] at %arg3 below %arg3 : i8
  %2 = lane.load %p[%offset + 4] at %n below %n : i8
  // CHECK: lane.store %[[X]], %arg0[%arg1 + 32] : vector<4xf32>
  lane.store %0, %p[%offset + 32] : vector<4xf32>
  // CHECK: lane.atomic_add %arg0[%arg1], %arg3
  %3 = lane.atomic_add %p[%offset], %n
  return
}

// CHECK-LABEL: func.func @shared_memory
func.func @shared_memory(%p: !llvm.ptr<1>, %offset: i64, %mask: i1, %n: i32) {
  // CHECK: lane.copy_async %arg0[%arg1 + 0] if %arg2 to{{ ?}}[%arg3 + 1024]
  lane.copy_async %p[%offset + 0] if %mask to [%n + 1024]
  // CHECK: lane.copy_async %arg0[%arg1 + 64] at %arg3 below %arg3 to{{ ?}}[%arg3 + 0]
  lane.copy_async %p[%offset + 64] at %n below %n to [%n + 0]
  // CHECK: lane.commit
  // CHECK: lane.wait pending 1
  lane.commit
  lane.wait pending 1
  // CHECK: lane.barrier{{$}}
  // CHECK: lane.barrier global
  lane.barrier
  lane.barrier global
  // CHECK: %[[X:.+]] = lane.read{{ ?}}[%arg3 + 8] : vector<4xbf16>
  %0 = lane.read [%n + 8] : vector<4xbf16>
  // CHECK: lane.read "tr_b16"{{ ?}}[%arg3 + 0] : vector<4xbf16>
  %1 = lane.read "tr_b16" [%n + 0] : vector<4xbf16>
  // CHECK: lane.write %[[X]], [%arg3 + 16] : vector<4xbf16>
  lane.write %0, [%n + 16] : vector<4xbf16>
  return
}

// CHECK-LABEL: func.func @shared_operands
func.func @shared_operands(%at: i32, %acc: vector<4xf32>) {
  // CHECK: lane.barrier fenced
  // CHECK: lane.barrier global fenced
  lane.barrier fenced
  lane.barrier global fenced
  // CHECK: %[[X:.+]] = lane.mma_shared "narrow" bf16 [%arg0 + 32] pitch 128, transposed [%arg0 + 0] pitch 64, %arg1 : vector<4xf32>
  %0 = lane.mma_shared "narrow" bf16 [%at + 32] pitch 128, transposed [%at + 0] pitch 64, %acc : vector<4xf32>
  // CHECK: lane.mma_shared "wide" f16 [%arg0 + 0] pitch 32, [%arg0 + 16] pitch 128 stride 8192, %[[X]] : vector<4xf32>
  %1 = lane.mma_shared "wide" f16 [%at + 0] pitch 32, [%at + 16] pitch 128 stride 8192, %0 : vector<4xf32>
  return
}
