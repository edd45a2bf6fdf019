// By default there are as many KV heads as heads, no hint and no score region.
// RUN: mla-gen --op=attention --heads=4 | FileCheck %s --check-prefix=PLAIN --implicit-check-not=score
// PLAIN: %k: memref<?x4x128xbf16, strided<[?, ?, 1]>>
// PLAIN: %v: memref<?x4x128xbf16, strided<[?, ?, 1]>>
// PLAIN: %out: memref<?x4x128xbf16, strided<[?, ?, 1]>>
// PLAIN: %lse: memref<?x4xf32, strided<[?, ?]>>
// PLAIN: mla.attention %q[%qo_indptr], %keys, %values, %sm_scale -> %out, %lse{{$}}

// RUN: mla-gen --op=attention --heads=6 --kv-heads=2 --head-dim=192 --v-dim=72 --kv-format=fp16 \
// RUN:   --out-format=bf16 --layout=block-table --page-size=48 --max-q-len=1 --causal=false \
// RUN:   --window=9 --window-right=0 --mask --alibi --request-slopes | FileCheck %s --check-prefix=ALL
// ALL: %q: memref<?x6x192xf16, strided<[?, ?, 1]>>
// ALL: %k: memref<?x48x2x192xf16, strided<[?, ?, ?, 1]>>
// ALL: %v: memref<?x48x2x72xf16, strided<[?, ?, ?, 1]>>
// ALL: %out: memref<?x6x72xbf16
// ALL: host.require_size %alibi_slopes[0] eq %requests
// ALL: host.require_size %mask[0] eq %tokens
// ALL: causal false max_q_len 1 window 9 window_right 0

// RUN: mla-gen --heads=256 --max-q-len=4096 | FileCheck %s --check-prefix=DECODE
// DECODE: mla.decode {{.*}} max_q_len 4096
// DECODE-NEXT: memref<?x256x576xbf16

// RUN: mla-gen --op=append-kv --kv-heads=2 --head-dim=40 --padding-slot=0 | FileCheck %s --check-prefix=APPEND
// APPEND: %value: memref<?x2x40xbf16, strided<[?, ?, 1]>>
// APPEND: mla.append_kv %key, %value -> %k_cache, %v_cache[%slot_mapping] padding 0

// RUN: mla-gen --op=merge --v-dim=72 | FileCheck %s --check-prefix=MERGE
// MERGE: %out: memref<?x16x72xbf16, strided<[?, ?, 1]>>
