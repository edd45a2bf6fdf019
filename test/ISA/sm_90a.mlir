// ptxas takes the default kernels, and spills nothing. A spill would be a warning.
// REQUIRES: ptxas

// DEFINE: %{assemble} = mla-opt --mla-lower=target=sm_90a \
// DEFINE:   | mla-translate --mla-to-cubin --mla-remarks -o %t.cubin 2>&1 \
// DEFINE:   | FileCheck %s --implicit-check-not=spills --implicit-check-not=error
// RUN: mla-gen --kv-format=bf16 | %{assemble}
// RUN: mla-gen --kv-format=fp8 | %{assemble}
// RUN: mla-gen --kv-format=mxfp4 | %{assemble}
// RUN: mla-gen --heads=32 --kv-format=fp8 | %{assemble}
// RUN: mla-gen --heads=128 | %{assemble}

// CHECK: remark: decode_0: {{[0-9]+}} threads, {{[1-9][0-9]*}} registers
