// A score region whose functions only the ROCm device libraries have. test/Exec/test_device_libs.py
// runs it.
// REQUIRES: rocm-device-libs

// RUN: mla-opt %s --mla-lower=target=gfx950 -o %t && FileCheck %s < %t
// CHECK-DAG: llvm.call @__ocml_sin_f32
// CHECK-DAG: llvm.call @__ocml_erf_f32

// RUN: mla-translate --mla-to-llvmir %t | not grep 'declare.*__oc'

// RUN: rm -rf %t.hsaco %t.rocm && mkdir -p %t.rocm/amdgcn/bitcode
// DEFINE: %{refuse} = env ROCM_PATH=%t.rocm not mla-translate --mla-to-hsaco %t -o %t.hsaco 2>&1
// RUN: %{refuse} | FileCheck %s --check-prefix=MISSING
// RUN: echo damaged > %t.rocm/amdgcn/bitcode/ocml.bc
// RUN: %{refuse} | FileCheck %s --check-prefix=DAMAGED
// RUN: test ! -e %t.hsaco
// MISSING: error: a kernel calls the ROCm device libraries, but ROCM_PATH has no {{.*}}ocml.bc
// DAMAGED: error: cannot read {{.*}}ocml.bc

// A kernel that calls none of them does not look for them.
// RUN: mla-gen --op=merge | mla-opt --mla-lower | env ROCM_PATH=%t.rocm mla-translate --mla-to-hsaco -o %t.hsaco

func.func @decode(%q: memref<?x16x128xbf16>, %kv: memref<?x128xbf16>, %kv_indptr: memref<?xi32>,
                  %sm_scale: memref<f32>, %out: memref<?x16x128xbf16>, %lse: memref<?x16xf32>) {
  %cache = mla.cache bf16 %kv : memref<?x128xbf16>
  %keys = mla.ragged %cache[%kv_indptr]
  mla.decode %q, %keys, %sm_scale -> %out, %lse
      : memref<?x16x128xbf16> -> memref<?x16x128xbf16>, memref<?x16xf32> score {
  ^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):
    %j = arith.sitofp %key : i32 to f32
    %ripple = math.sin %j : f32
    %bounded = math.erf %score : f32
    %sum = arith.addf %bounded, %ripple : f32
    %keep = arith.constant true
    mla.yield %sum, %keep
  }
  return
}
