// How the weights become the lhs of the values' product.
// DEFINE: %{lower} = mla-opt --mla-lower=target=sm_90a -o %t
// DEFINE: %{ptx} = mla-translate --mla-to-asm %t

// Speculative weights are copied while the next scores' product runs. No vector of f32 reaches LLVM.
// RUN: mla-gen --op=attention --v-dim=64 | %{lower}
// RUN: %{ptx} | FileCheck %s --check-prefix=COPY
// RUN: FileCheck %s --check-prefix=SCALAR < %t
// SCALAR-NOT: llvm.fmul {{.*}}xf32>
// COPY:     wgmma.commit_group
// COPY:     wgmma.wait_group.sync.aligned 0
// COPY:     m64n128k16
// COPY-NOT: wgmma.wait_group
// COPY:     min.u32 {{.*}}, -2;
// COPY-NOT: wgmma.wait_group
// COPY:     m64n64k16

// Two conversions to fp8 are joined in the one way that costs no instruction.
// RUN: mla-gen --op=attention --kv-format=fp8 --q-format=fp8 --precision=fast | %{lower}
// RUN: %{ptx} | FileCheck %s --check-prefix=FP8
// FP8:      cvt.rn.satfinite.e4m3x2.f32 [[LOW:%rs[0-9]+]]
// FP8-NEXT: cvt.rn.satfinite.e4m3x2.f32 [[HIGH:%rs[0-9]+]]
// FP8:      mov.b32 %r{{[0-9]+}}, {[[LOW]], [[HIGH]]};

// The producer transposes V with one permutation a word, and the weights need none.
// RUN: %{ptx} | sed -n '/entry attention_3/,/entry attention_4/p' | FileCheck %s --check-prefix=BYTES
// BYTES:     wgmma.mma_async
// BYTES-NOT: prmt.b32
// BYTES:     st.global
// BYTES:     ldmatrix.sync.aligned.m8n8.x4.trans
