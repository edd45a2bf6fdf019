; Two kernels for testing the runtime, and room for a manifest.
target triple = "amdgcn-amd-amdhsa"

@mla_manifest = protected addrspace(4) constant { [8 x i8], [300000 x i8] }
    { [8 x i8] c"MANIFEST", [300000 x i8] zeroinitializer }

; One workgroup of 64 a row: to[row][lane] += from[row * stride + lane]
define amdgpu_kernel void @add_rows(ptr addrspace(1) %to, ptr addrspace(1) %from, i64 %stride) #0 {
  %row32 = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane32 = call i32 @llvm.amdgcn.workitem.id.x()
  %row = zext i32 %row32 to i64
  %lane = zext i32 %lane32 to i64
  %start = mul i64 %row, %stride
  %index = add i64 %start, %lane
  %source = getelementptr i32, ptr addrspace(1) %from, i64 %index
  %target = getelementptr [64 x i32], ptr addrspace(1) %to, i64 %row, i64 %lane
  %addend = load i32, ptr addrspace(1) %source
  %old = load i32, ptr addrspace(1) %target
  %sum = add i32 %old, %addend
  store i32 %sum, ptr addrspace(1) %target
  ret void
}

; Stores its arguments: %wide in words 0 and 1, %narrow in word 2.
define amdgpu_kernel void @record(ptr addrspace(1) %to, i32 %narrow, i64 %wide) #0 {
  store i64 %wide, ptr addrspace(1) %to
  %third = getelementptr i32, ptr addrspace(1) %to, i64 2
  store i32 %narrow, ptr addrspace(1) %third
  ret void
}

attributes #0 = { "amdgpu-no-dispatch-ptr" "amdgpu-no-dispatch-id" "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" }
