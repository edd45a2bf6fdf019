; The kernel with which the runtime clears scratch on HIP. ClearKernel.CHIP.inc are its code objects;
; after a change, `python test/Runtime/test_clear_kernel.py` writes them again.
target triple = "amdgcn-amd-amdhsa"

; Each of the `threads` clears every such 16 bytes, and the first few also a byte each of what is left.
define protected amdgpu_kernel void @mla_clear(ptr addrspace(1) %to, i64 %bytes, i64 %threads) #0 {
entry:
  %workgroup = call i32 @llvm.amdgcn.workgroup.id.x()
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %first = mul i32 %workgroup, 256
  %thread32 = add i32 %first, %lane
  %thread = zext i32 %thread32 to i64
  %chunks = lshr i64 %bytes, 4
  br label %loop

loop:
  %chunk = phi i64 [ %thread, %entry ], [ %next, %clear_chunk ]
  %has_chunk = icmp ult i64 %chunk, %chunks
  br i1 %has_chunk, label %clear_chunk, label %rest

clear_chunk:
  %chunk_address = getelementptr <4 x i32>, ptr addrspace(1) %to, i64 %chunk
  store <4 x i32> zeroinitializer, ptr addrspace(1) %chunk_address, align 16
  %next = add i64 %chunk, %threads
  br label %loop

rest:
  %cleared = and i64 %bytes, -16
  %byte = add i64 %cleared, %thread
  %has_byte = icmp ult i64 %byte, %bytes
  br i1 %has_byte, label %clear_byte, label %end

clear_byte:
  %byte_address = getelementptr i8, ptr addrspace(1) %to, i64 %byte
  store i8 0, ptr addrspace(1) %byte_address
  br label %end

end:
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" "uniform-work-group-size"="true" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
