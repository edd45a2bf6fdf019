// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @head_without_heads(%kv: memref<?x64xbf16>, %list: memref<?xi32>, %n: i32) {
  %cache = mla.cache bf16 %kv : memref<?x64xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{needs the result of a view of an 'mla.cache' with heads}}
  %0 = mla.head %keys[%n]
  return
}

// -----

func.func @foreign_head(%keys: !mla.view, %n: i32) {
  // expected-error @+1 {{needs the result of a view of an 'mla.cache' with heads}}
  %0 = mla.head %keys[%n]
  return
}

// -----

func.func @all_heads(%state: !mla.state<16, 32>, %kv: memref<?x2x64xbf16>, %list: memref<?xi32>,
    %n: i32, %scale: f32, %q0: tensor<16x64xbf16>) {
  %cache = mla.cache bf16 %kv heads : memref<?x2x64xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{keys has heads, so one must be chosen with 'mla.head'}}
  %0 = mla.attend %state, (%q0 : tensor<16x64xbf16>),
      %keys, %keys at %n range(%n, %n) scale %scale accurate : !mla.state<16, 32>
  return
}

// -----

func.func @spare_run(%state: !mla.state<16, 32>, %kv: memref<?x72xbf16>, %list: memref<?xi32>,
    %n: i32, %scale: f32, %q0: tensor<16x64xbf16>, %q1: tensor<16x32xbf16>,
    %q2: tensor<16x32xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x72xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{queries have 128 channels, but the keys have 72}}
  %0 = mla.attend %state, (%q0, %q1, %q2 : tensor<16x64xbf16>, tensor<16x32xbf16>, tensor<16x32xbf16>),
      %keys, %keys at %n range(%n, %n) scale %scale accurate : !mla.state<16, 32>
  return
}

// -----

func.func @run_past_both_ends(%state: !mla.state<16, 32>, %kv: memref<?x72xbf16>,
    %list: memref<?xi32>, %n: i32, %scale: f32, %q0: tensor<16x128xbf16>) {
  %cache = mla.cache bf16 %kv : memref<?x72xbf16>
  %keys = mla.ragged %cache[%list]
  // expected-error @+1 {{queries have 128 channels, but the keys have 72}}
  %0 = mla.attend %state, (%q0 : tensor<16x128xbf16>),
      %keys, %keys at %n range(%n, %n) scale %scale accurate : !mla.state<16, 32>
  return
}

// -----

func.func @group(%state: !mla.state<16, 32>, %out: memref<?x6x32xbf16>, %lse: memref<?x6xf32>,
    %n: i32) {
  // expected-error @+1 {{group is 4, but must divide the 6 heads}}
  mla.finalize %state -> %out, %lse rows(%n, %n) group 4
      : !mla.state<16, 32> -> memref<?x6x32xbf16>, memref<?x6xf32>
  return
}

// -----

func.func @negative_group(%state: !mla.state<16, 32>, %out: memref<?x6x32xbf16>,
    %lse: memref<?x6xf32>, %n: i32) {
  // expected-error @+1 {{group is -3, but must divide the 6 heads}}
  mla.finalize %state -> %out, %lse rows(%n, %n) group -3
      : !mla.state<16, 32> -> memref<?x6x32xbf16>, memref<?x6xf32>
  return
}

// -----

func.func @work_arguments(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%request: i32):
    // expected-error @+1 {{body takes ('i32'), but must take two i32}}
    mla.work heads 2 blocks %n {
    ^bb0(%head: i32):
    }
  }
  return
}

// -----

func.func @work_stream(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%request: i32):
    // expected-error @+1 {{stream has 1 values, but needs 2, and a gang}}
    mla.work heads 2 blocks %n stream(%n) gang %n {
    ^bb0(%head: i32, %block: i32):
    }
  }
  return
}

// -----

func.func @work_gang(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%request: i32):
    // expected-error @+1 {{gang must come from outside the grid}}
    mla.work heads 2 blocks %n stream(%n, %n) gang %request {
    ^bb0(%head: i32, %block: i32):
    }
  }
  return
}

// -----

func.func @work_heads(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%request: i32):
    // expected-error @+1 {{heads is 65537, but must be 1 to 65536}}
    mla.work heads 65537 blocks %n {
    ^bb0(%head: i32, %block: i32):
    }
  }
  return
}

// -----

func.func @work_without_grid(%n: i32) {
  // expected-error @+1 {{expects parent op 'tile.grid'}}
  mla.work heads 1 blocks %n {
  ^bb0(%head: i32, %block: i32):
  }
  return
}

// -----

func.func @pad_width(%out: memref<?x6x20xbf16>, %lse: memref<?x6xf32>, %list: memref<?xi32>) {
  // expected-error @+1 {{the head size of out is 20, but must be a multiple of 8 from 32 to 512}}
  mla.pad %out, %lse around [%list] : memref<?x6x20xbf16>, memref<?x6xf32>
  return
}

// -----

func.func @pad_type(%lse: memref<?x4xf16>, %list: memref<?xi32>) {
  // expected-error @+1 {{lse has elements of 'f16', but needs 'f32'}}
  mla.pad %lse around [%list] : memref<?x4xf16>
  return
}
