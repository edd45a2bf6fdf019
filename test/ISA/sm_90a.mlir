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

// CHECK: remark: decode_0: {{[0-9]+}} threads, {{[1-9][0-9]*}} registers
