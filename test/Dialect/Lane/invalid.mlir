// RUN: mla-opt %s --split-input-file --verify-diagnostics

func.func @distance(%x: f32) {
  // expected-error @+1 {{distance is 3, but must be a power of two up to 32}}
  %0 = lane.reduce add %x xor 3 : f32
  return
}

// -----

func.func @convert(%x: vector<8xf8E4M3FN>, %scale: f32) {
  // expected-error @+1 {{converts 'vector<8xf8E4M3FN>' to 'vector<8xf32>', but needs 32 bits of fp8 or fp4 on one side}}
  %0 = lane.convert %x by %scale : vector<8xf8E4M3FN> -> vector<8xf32>
  return
}

// -----

func.func @load_width(%p: !llvm.ptr<1>, %offset: i64) {
  // expected-error @+1 {{result has 96 bits, but needs 8, 16, 32, 64 or 128}}
  %0 = lane.load %p[%offset + 0] : vector<3xf32>
  return
}

// -----

func.func @load_mask_and_window(%p: !llvm.ptr<1>, %offset: i64, %mask: i1, %n: i32) {
  // expected-error @+1 {{has a mask and a window, but takes at most one}}
  %0 = lane.load %p[%offset + 0] if %mask at %n below %n : f32
  return
}

// -----

func.func @copy_mask_and_window(%p: !llvm.ptr<1>, %offset: i64, %mask: i1, %n: i32) {
  // expected-error @+1 {{has a mask and a window, but takes at most one}}
  lane.copy_async %p[%offset + 0] if %mask at %n below %n to [%n + 0]
  return
}

// -----

func.func @half_window(%p: !llvm.ptr<1>, %offset: i64, %n: i32) {
  // expected-error @+1 {{has half a window, but needs both a position and a limit}}
  %0 = "lane.load"(%p, %offset, %n)
      <{immediate = 0 : i32, operandSegmentSizes = array<i32: 1, 1, 0, 1, 0>}>
      : (!llvm.ptr<1>, i64, i32) -> f32
  return
}

// -----

func.func @box_along_a_row(%map: !llvm.ptr, %i: i32) {
  // expected-error @+1 {{runs along axis 1 of 2, but needs 2 to 4 indices, and an axis before the last}}
  lane.copy_tensor %map[%i, %i] along 1 rows %i of 8 to [%i + 0] on [%i]
  return
}
