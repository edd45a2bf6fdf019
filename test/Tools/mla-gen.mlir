// The flags' defaults are the first example.
// RUN: mla-gen | mla-opt -o %t.generated
// RUN: mla-opt %examples/decode-bf16.mlir | diff %t.generated -

// The Python package's copy of the flags is current.
// RUN: mla-gen --print-python | diff %S/../../python/mlac/_flags.py -

// DEFINE: %{refuse} = not mla-gen -o %t.refused 2>&1
// RUN: rm -f %t.refused
// RUN: %{refuse} --heads=0 | FileCheck %s -DCAUSE="--heads is 0, but must be 1 to 65536"
// RUN: %{refuse} --heads=65537 | FileCheck %s -DCAUSE="--heads is 65537, but must be 1 to 65536"
// RUN: %{refuse} --heads=many | FileCheck %s -DCAUSE="'many' value invalid"
// RUN: %{refuse} --latent-dim=500 | FileCheck %s -DCAUSE="--latent-dim is 500, but must be one of 1024, 512, 256, 128"
// RUN: %{refuse} --rope-dim=16 | FileCheck %s -DCAUSE="--rope-dim is 16, but must be one of 64, 32, 0"
// RUN: %{refuse} --kv-format=int4 | FileCheck %s -DCAUSE="--kv-format is int4, but must be one of bf16,"
// RUN: %{refuse} --precision=exact | FileCheck %s -DCAUSE="--precision is exact, but must be one of accurate,"
// RUN: %{refuse} --q-format=fp4 | FileCheck %s -DCAUSE="--q-format is fp4, but must be one of same, fp8"
// RUN: %{refuse} --layout=tiled | FileCheck %s -DCAUSE="--layout is tiled, but must be one of ragged,"
// RUN: %{refuse} --max-q-len=0 | FileCheck %s -DCAUSE="--max-q-len is 0, but must be 1 to"
// RUN: %{refuse} --window=-1 | FileCheck %s -DCAUSE="--window is -1, but must be 0 to"
// RUN: %{refuse} --softcap=nan | FileCheck %s -DCAUSE="--softcap is nan"
// RUN: %{refuse} --layout=paged --page-size=0 | FileCheck %s -DCAUSE="--page-size is 0, but must be 1 to"
// RUN: %{refuse} --op=attention --head-dim=60 | FileCheck %s -DCAUSE="--head-dim is 60, but must be a multiple of 8 from 32 to 512"
// RUN: %{refuse} --op=attention --v-dim=520 | FileCheck %s -DCAUSE="--v-dim is 520, but must be a multiple of 8"
// RUN: %{refuse} --op=attention --window-right=-1 | FileCheck %s -DCAUSE="--window-right is -1, but must be 0 to"

// Flags that do not go together.
// RUN: %{refuse} --page-size=16 | FileCheck %s -DCAUSE="--layout=ragged has no pages"
// RUN: %{refuse} --layout=sparse --alibi | FileCheck %s -DCAUSE="--layout=sparse has no positions"
// RUN: %{refuse} --kv-format=fp8-block --rope-dim=0 | FileCheck %s -DCAUSE="fp8-block needs --latent-dim=512"
// RUN: %{refuse} --precision=fp4 | FileCheck %s -DCAUSE="fp4"
// RUN: %{refuse} --op=merge --window=8 | FileCheck %s -DCAUSE="--window applies only to --op=decode"
// RUN: %{refuse} --padding-slot=0 | FileCheck %s -DCAUSE="--padding-slot applies only to --op=append"
// RUN: %{refuse} --op=quantize --kv-format=mxfp4 --scale=given | FileCheck %s -DCAUSE="--scale applies only to"
// RUN: %{refuse} --op=merge --kv-heads=2 | FileCheck %s -DCAUSE="--kv-heads applies only to --op=decode, --op=attention"
// RUN: %{refuse} --kv-format=deepseek-v4 | FileCheck %s -DCAUSE="has 512 channels, but the other flags give kv 576"
// RUN: %{refuse} --kv-format='576 x si8> more' | FileCheck %s -DCAUSE="in the format '576 x si8> more'"
// RUN: %{refuse} --extra-format=fp8 | FileCheck %s -DCAUSE="--extra-format needs --layout=sparse"
// RUN: %{refuse} --op=attention --k-scale=head | FileCheck %s -DCAUSE="the format of k has no scale per tensor"
// RUN: %{refuse} --wide-format=fp16 | FileCheck %s -DCAUSE="--wide-format applies only beside a narrow cache"
// RUN: %{refuse} --kv-rope --rope-dim=0 | FileCheck %s -DCAUSE="--kv-rope needs a --rope-dim"
// RUN: %{refuse} --topk-len | FileCheck %s -DCAUSE="--topk-len needs --layout=sparse"
// RUN: %{refuse} --layout=sparse --pad=both | FileCheck %s -DCAUSE="it takes no --pad"
// RUN: %{refuse} --sinks-in-lse=false | FileCheck %s -DCAUSE="--sinks-in-lse=false needs --sinks"
// RUN: %{refuse} --types=sinks:bf16 | FileCheck %s -DCAUSE="--types has sinks:bf16, but takes"
// RUN: %{refuse} --types=kv_indptr:f16 | FileCheck %s -DCAUSE="--types has kv_indptr:f16, but takes"
// RUN: %{refuse} --types=sm_scale:f16,sm_scale:f64 | FileCheck %s -DCAUSE="--types has sm_scale:f64, but takes"
// RUN: %{refuse} --op=merge --head-dim=128 | FileCheck %s -DCAUSE="takes its width from --v-dim"
// RUN: %{refuse} --op=attention --rope-dim=32 | FileCheck %s -DCAUSE="--rope-dim applies only to"
// RUN: %{refuse} --op=attention --kv-heads=3 | FileCheck %s -DCAUSE="--kv-heads is 3, but must divide --heads, which is 16"
// RUN: %{refuse} --op=attention --q-format=int8 | FileCheck %s -DCAUSE="q has elements of 'si8', but needs 'bf16'"
// RUN: %{refuse} --op=append-kv --layout=sparse | FileCheck %s -DCAUSE="--layout is sparse, which --op=append-kv does not take"
// RUN: %{refuse} --op=attention --chunk-end | FileCheck %s -DCAUSE="--chunk-end needs --chunk"
// RUN: %{refuse} --op=attention --request-slopes | FileCheck %s -DCAUSE="--request-slopes needs --alibi"
// RUN: test ! -e %t.refused

// RUN: not mla-gen -o %t.missing/decode.mlir 2>&1 | FileCheck %s --check-prefix=NO-FOLDER
// NO-FOLDER: error: cannot write '{{.*}}decode.mlir': No such file

// CHECK: mla-gen: {{.*}}[[CAUSE]]
