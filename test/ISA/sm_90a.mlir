// ptxas takes the default kernels, and neither spills nor serializes. Either would be a warning.
// REQUIRES: ptxas

// DEFINE: %{assemble} = mla-opt --mla-lower=target=sm_90a \
// DEFINE:   | mla-translate --mla-to-cubin --mla-remarks -o %t.cubin 2>&1 \
// DEFINE:   | FileCheck %s --implicit-check-not=warning --implicit-check-not=error
// RUN: mla-gen --kv-format=bf16 | %{assemble}
// RUN: mla-gen --kv-format=fp8 | %{assemble}
// RUN: mla-gen --kv-format=mxfp4 | %{assemble}
// RUN: mla-gen --heads=32 --kv-format=fp8 | %{assemble}
// RUN: mla-gen --heads=128 | %{assemble}
// RUN: mla-gen --heads=128 --kv-format=fp8 | %{assemble}
// RUN: mla-gen --heads=128 --kv-format=mxfp4 | %{assemble}
// RUN: mla-gen --heads=128 --kv-format=fp8-block --layout=sparse | %{assemble}
// RUN: mla-gen --max-q-len=4 --kv-format=fp16 --layout=paged --page-size=64 | %{assemble}
// RUN: mla-gen --heads=128 --kv-format=fp8-block | %{assemble}
// RUN: mla-gen --heads=32 --kv-format=fp8-block --layout=sparse | %{assemble}
// RUN: mla-gen --heads=128 --layout=block-table --page-size=16 --alibi | %{assemble}
// RUN: mla-gen --heads=128 --kv-format=mxfp4 --layout=paged --page-size=64 | %{assemble}
// These spill at first, and fit at a later try.
// RUN: mla-gen --heads=96 --kv-format=fp8-block --max-q-len=3 | %{assemble}
// DEFINE: %{blocks} = mla-gen --heads=96 --kv-format=fp8-block --max-q-len=2 --layout=block-table
// RUN: %{blocks} --page-size=16 | %{assemble}
// RUN: %{blocks} --page-size=64 | %{assemble}
// RUN: mla-gen --op=attention --heads=32 --kv-heads=2 --head-dim=256 --kv-format=fp16 --max-q-len=4 \
// RUN:   --layout=block-table --page-size=16 | %{assemble}
// DEFINE: %{sparse} = mla-gen --layout=sparse
// RUN: %{sparse} --heads=64 --kv-format=fp8-block | %{assemble}
// RUN: %{sparse} --heads=64 --kv-format=fp8-block --page-size=64 | %{assemble}
// RUN: %{sparse} --heads=128 --kv-format=deepseek-v4 --rope-dim=0 --page-size=64 \
// RUN:   --extra-format=deepseek-v4 --extra-page-size=64 | %{assemble}
// DEFINE: %{gqa} = mla-gen --op=attention --heads=32 --kv-heads=8
// RUN: %{gqa} --head-dim=64 --mask | %{assemble}
// RUN: mla-gen --op=attention --heads=28 --kv-heads=4 --head-dim=64 | %{assemble}
// RUN: %{gqa} --head-dim=96 --layout=block-table --page-size=16 | %{assemble}
// RUN: %{gqa} --head-dim=128 | %{assemble}
// RUN: %{gqa} --head-dim=128 --layout=block-table --page-size=16 | %{assemble}
// RUN: %{gqa} --head-dim=128 --kv-format=fp8 --q-format=fp8 --precision=fast | %{assemble}
// RUN: %{gqa} --head-dim=128 --kv-format=int8 --q-format=int8 | %{assemble}
// RUN: %{gqa} --head-dim=192 --v-dim=128 | %{assemble}
// DEFINE: %{paged} = %{gqa} --prefill --layout=block-table --page-size=16
// RUN: %{paged} --head-dim=128 --kv-format=fp8 --q-format=fp8 --precision=fast | %{assemble}
// RUN: %{paged} --head-dim=192 --v-dim=128 --kv-format=fp8 | %{assemble}
// RUN: %{paged} --head-dim=256 --kv-format=fp8 | %{assemble}
// RUN: %{paged} --head-dim=128 --kv-format=fp8 | %{assemble}
// RUN: %{paged} --head-dim=256 --kv-format=fp8 --q-format=fp8 --precision=fast | %{assemble}
// RUN: %{paged} --head-dim=256 --kv-format=mxfp4 | %{assemble}
// RUN: %{gqa} --head-dim=256 --causal=false | %{assemble}
// RUN: %{gqa} --head-dim=512 --layout=block-table --page-size=16 | %{assemble}

// CHECK: remark: {{decode|attention}}_0: {{[0-9]+}} threads, {{[1-9][0-9]*}} registers
