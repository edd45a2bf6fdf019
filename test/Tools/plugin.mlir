// examples/plugin has a pass that reads and makes our ops.

// DEFINE: %{plugin} = %build/lib/libmla-example-plugin.so
// RUN: mla-gen --op=attention --heads=2 --head-dim=64 --max-q-len=1 > %t.plain
// RUN: mla-gen --op=attention --heads=2 --head-dim=64 --max-q-len=1 --softcap=2 > %t.expected

// RUN: mla-opt %t.plain --load-pass-plugin=%{plugin} --soft-cap=cap=2 -o %t.capped
// RUN: FileCheck %s < %t.capped
// RUN: mla-eval %t.expected --compare-with=%t.capped --lengths=5,70
// RUN: not mla-eval %t.plain --compare-with=%t.capped --lengths=5,70
// CHECK: mla.attention
// CHECK:   math.tanh
// CHECK:   mla.yield

// It may stand in a pipeline beside ours.
// RUN: mla-opt %t.plain --load-pass-plugin %{plugin} \
// RUN:   --pass-pipeline='builtin.module(soft-cap{cap=2},mla-lower{stop-after=tile-quantize})' \
// RUN:   | mla-eval --compare-with=%t.expected --lengths=5,70

// RUN: mla-opt --load-pass-plugin=%{plugin} --help | FileCheck %s --check-prefix=HELP
// HELP: --soft-cap

// RUN: not mla-opt %t.plain --load-pass-plugin=%t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: --load-pass-plugin: {{.*}}.missing{{.*}}No such file
// RUN: not mla-opt %t.plain --load-dialect-plugin=%{plugin} 2>&1 | FileCheck %s --check-prefix=NO-DIALECT
// NO-DIALECT: error: --load-dialect-plugin: Plugin entry point not found
