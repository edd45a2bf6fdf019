// RUN: mla-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{argument 0 has "host.name" = "a b", but it must be an identifier of at most 64 characters}}
func.func private @name(memref<f32> {host.name = "a b"})

// -----

// expected-error @+1 {{argument 0 has "host.access" = "read", but it must be "in", "out" or "inout"}}
func.func private @access(memref<f32> {host.access = "read"})

// -----

// expected-error @+1 {{argument 0 has "host.align" = 12 : i64, but it must be a power of two}}
func.func private @align(memref<f32> {host.align = 12})

// -----

// expected-error @+1 {{argument 0 has the unknown attribute "host.size"}}
func.func private @unknown(memref<f32> {host.size = 1})

// -----

func.func @dim(%m: memref<?x8xi32>, %n: i32) {
  // expected-error @+1 {{axis is 2, but must be below the tensor's rank 2}}
  %0 = host.dim %m[2] : memref<?x8xi32>
  return
}

// -----

func.func @stride(%m: memref<?x8xi32>, %n: i32) {
  // expected-error @+1 {{axis is -1, but must be below the tensor's rank 2}}
  %0 = host.stride %m[-1] : memref<?x8xi32>
  return
}

// -----

func.func @size(%m: memref<?x8xi32>, %n: i32) {
  // expected-error @+1 {{axis is 2, but must be below the tensor's rank 2}}
  host.require_size %m[2] eq %n : memref<?x8xi32>
  return
}

// -----

func.func @span(%m: memref<?x8xi32>, %n: i32) {
  // expected-error @+1 {{axis is 3, but must be below the tensor's rank 2}}
  host.require_span %m[3] le 64 : memref<?x8xi32>
  return
}

// -----

func.func @scratch(%n: i32) {
  // expected-error @+1 {{result is 'memref<4x?xf32>', but must be a dense array of numbers with only its first axis dynamic}}
  %0 = host.scratch %n : memref<4x?xf32>
  return
}

// -----

func.func @no_guide(%m: memref<?x8xi32>, %n: i32) {
  // expected-error @+1 {{selection 'between' needs a guide}}
  host.require_entries %m in [%n, %n] between : memref<?x8xi32>
  return
}

// -----

func.func @spare_guide(%m: memref<?x8xi32>, %n: i32, %guide: memref<?xi32>) {
  // expected-error @+1 {{selection 'all' takes no guide}}
  host.require_entries %m in [%n, %n] all(%guide : memref<?xi32>) : memref<?x8xi32>
  return
}

// -----

func.func @guided_rank(%m: memref<?x8xi32>, %n: i32, %guide: memref<?xi32>) {
  // expected-error @+1 {{tensor has rank 2, but must have rank 1}}
  host.require_entries %m in [%n, %n] nonempty(%guide : memref<?xi32>) : memref<?x8xi32>
  return
}

// -----

func.func @launch(%n: i32) {
  // expected-error @+1 {{kernel @kernels::@missing is not a function of this module}}
  host.launch @kernels::@missing workgroups %n threads 64
  return
}

// -----

func.func @map_along_a_row(%k: memref<?x128xbf16>) {
  // expected-error @+1 {{runs along axis 1 of 'memref<?x128xbf16>', but needs an argument of rank 2 to 4, and an axis before its last}}
  %map = host.tensor_map %k along 1 box 64 by 128 : memref<?x128xbf16>
  return
}

// -----

func.func @wide_box(%k: memref<?x128xbf16>) {
  // expected-error @+1 {{has a box of 64 rows by 256 bytes, but needs 1 to 256 by 32, 64 or 128}}
  %map = host.tensor_map %k along 0 box 64 by 256 : memref<?x128xbf16>
  return
}

// -----

// expected-error @+1 {{argument 0 has "host.access" = "out", but it must be "in" for a scalar}}
func.func private @written_scalar(f32 {host.access = "out"})

// -----

// expected-error @+1 {{must be left out for a scalar, whose factors 'host.multiple_of' states}}
func.func private @aligned_scalar(i32 {host.align = 16})

// -----

func.func @factor_in_a_kernel(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
    // expected-error @+1 {{is inside 'tile.grid', but must be directly in a function}}
    %0 = host.multiple_of %id, 8
  }
  return
}
