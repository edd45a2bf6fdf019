// RUN: mla-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected 2 coordinates below 262144}}
#ragged = #tile.layout<register = [[0, 1]], lane = [[1]], wave = []>

// -----

// expected-error @+1 {{the schedule's waves is 3, but must be a power of two from 1 to 32}}
#odd = #tile.schedule<waves = 3>

// -----

// expected-error @+1 {{the schedule's depth is 17, but must be 1 to 16}}
#deep = #tile.schedule<depth = 17>

// -----

// expected-error @+1 {{the schedule's setup is 65, but must be 1 to 64}}
#slow = #tile.schedule<setup = 65>

// -----

// expected-error @+1 {{contents are 'tensor<8xi1>', but must be a tile without a layout, of 4 bits an element or more}}
func.func private @contents(!tile.shared<tensor<8xi1>>)

// -----

// expected-error @+1 {{slots is 0, but must be 1 to 16}}
func.func private @slots(!tile.shared<tensor<8xf32>, slots = 0>)

// -----

// expected-error @+1 {{minor axis is 1, but must be below the rank 1}}
func.func private @minor(!tile.shared<tensor<8xf32>, swizzle = <minor = 1, panel = 8>>)

// -----

// expected-error @+1 {{panel is 16, but must be a power of two up to 8}}
func.func private @panel(!tile.shared<tensor<8xf32>, swizzle = <minor = 0, panel = 16>>)

// -----

// expected-error @+1 {{a mask is 4, but must be below the panel's 4}}
func.func private @mask(!tile.shared<tensor<2x8xf32>, swizzle = <minor = 1, panel = 4, masks = [4]>>)

// -----

func.func @odd_size(%x: f32) {
  // expected-error @+1 {{must be a tile (rank 1 to 3, sizes that are powers of two}}
  %0 = tile.broadcast %x : f32 -> tensor<576xf32>
  return
}

// -----

#half = #tile.layout<register = [[1]], lane = [], wave = []>
func.func @short_layout(%x: f32) {
  // expected-error @+1 {{and a layout that fits if it has one}}
  %0 = tile.broadcast %x : f32 -> tensor<4xf32, #half>
  return
}

// -----

func.func @grid_argument(%n: i32) {
  // expected-error @+1 {{body takes ('i64'), but must take one i32}}
  tile.grid %n <waves = 1> {
  ^bb0(%id: i64):
  }
  return
}

// -----

func.func @grid_parent(%n: i32, %go: i1) {
  scf.if %go {
    // expected-error @+1 {{is inside 'scf.if', but must be directly in a 'func.func'}}
    tile.grid %n <waves = 1> {
    ^bb0(%id: i32):
    }
  }
  return
}

// -----

func.func @broadcast_element(%x: f16) {
  // expected-error @+1 {{source has elements of 'f16', but needs 'f32'}}
  %0 = tile.broadcast %x : f16 -> tensor<4xf32>
  return
}

// -----

func.func @dims_count(%x: tensor<4xf32>) {
  // expected-error @+1 {{dims has 2 entries, but source has rank 1}}
  %0 = tile.broadcast %x dims [0, 1] : tensor<4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @dims_repeat(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{dims is [1, 1], but needs distinct axes below 2}}
  %0 = tile.broadcast %x dims [1, 1] : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @dims_size(%x: tensor<8xf32>) {
  // expected-error @+1 {{axis 0 of source has size 8, but must divide 4}}
  %0 = tile.broadcast %x dims [0] : tensor<8xf32> -> tensor<4x8xf32>
  return
}

// -----

#rows = #tile.layout<register = [], lane = [[1, 0], [0, 1]], wave = []>
#line = #tile.layout<register = [], lane = [[0], [1]], wave = []>
func.func @threads(%x: tensor<2xf32, #line>) {
  // expected-error @+1 {{but needs the lanes and waves of}}
  %0 = tile.broadcast %x dims [0] : tensor<2xf32, #line> -> tensor<2x2xf32, #rows>
  return
}

// -----

func.func @reduce_source(%x: tensor<4xf16>) {
  // expected-error @+1 {{source has elements of 'f16', but needs f32 or i32}}
  %0 = tile.reduce add %x : tensor<4xf16> -> f16
  return
}

// -----

func.func @reduce_result(%x: tensor<4xf32>) {
  // expected-error @+1 {{result has elements of 'i32', but needs 'f32'}}
  %0 = tile.reduce add %x : tensor<4xf32> -> i32
  return
}

// -----

func.func @rescale_source(%x: tensor<4xf16>, %f: tensor<4xf32>) {
  // expected-error @+1 {{source has elements of 'f16', but needs 'f32'}}
  %0 = tile.rescale %x by %f dims [0] : tensor<4xf16>, tensor<4xf32>
  return
}

// -----

func.func @rescale_factor(%x: tensor<4xf32>, %f: tensor<4xf16>) {
  // expected-error @+1 {{factor has elements of 'f16', but needs 'f32'}}
  %0 = tile.rescale %x by %f dims [0] : tensor<4xf32>, tensor<4xf16>
  return
}

// -----

func.func @convert_to_nothing(%x: tensor<4xf32>) {
  // expected-error @+1 {{result is 'tensor<4xf32>', but needs a layout}}
  %0 = tile.convert_layout %x : tensor<4xf32> -> tensor<4xf32>
  return
}

// -----

#line = #tile.layout<register = [], lane = [[0], [1]], wave = []>
func.func @convert_shape(%x: tensor<4xf32>) {
  // expected-error @+1 {{source has shape [4], but needs [2]}}
  %0 = tile.convert_layout %x : tensor<4xf32> -> tensor<2xf32, #line>
  return
}

// -----

func.func @scale_type(%x: tensor<4xf8E4M3FN>, %s: f16) {
  // expected-error @+1 {{scale has elements of 'f16', but needs f8E8M0FNU or f32}}
  %0 = tile.dequant %x by %s : tensor<4xf8E4M3FN>, f16 -> tensor<4xf32>
  return
}

// -----

func.func @scaled_type(%x: tensor<4xi16>, %s: f32) {
  // expected-error @+1 {{converts 'i16', but takes only f32, bf16, f16, f8E4M3FN, f8E4M3FNUZ and f4E2M1FN}}
  %0 = tile.dequant %x by %s : tensor<4xi16>, f32 -> tensor<4xf32>
  return
}

// -----

func.func @scaled_shape(%x: tensor<4xf8E4M3FN>, %s: f32) {
  // expected-error @+1 {{source has shape [4], but needs [8]}}
  %0 = tile.dequant %x by %s : tensor<4xf8E4M3FN>, f32 -> tensor<8xf32>
  return
}

// -----

func.func @dequant_narrow(%x: tensor<4xf4E2M1FN>, %s: f32) {
  // expected-error @+1 {{result has elements of 'f8E4M3FN', but needs 16 bits or more}}
  %0 = tile.dequant %x by %s : tensor<4xf4E2M1FN>, f32 -> tensor<4xf8E4M3FN>
  return
}

// -----

func.func @quantize_narrow(%x: tensor<4xf8E4M3FN>, %s: f32) {
  // expected-error @+1 {{source has elements of 'f8E4M3FN', but needs 16 bits or more}}
  %0 = tile.quantize %x by %s : tensor<4xf8E4M3FN>, f32 -> tensor<4xf4E2M1FN>
  return
}

// -----

func.func @dot_rank(%a: tensor<8xf32>, %b: tensor<8x4xf32>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{lhs has rank 1 and acc rank 2, but both need rank 2, or one of them rank 3}}
  %0 = tile.dot %a, %b, %c : tensor<8xf32>, tensor<8x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_rows(%a: tensor<4x8xf32>, %b: tensor<8x4xf32>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{lhs has 4 rows, but acc has 2}}
  %0 = tile.dot %a, %b, %c : tensor<4x8xf32>, tensor<8x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_groups(%a: tensor<8x2x8xf32>, %b: tensor<8x4xf32>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{has 8 groups and 1 parts, but they must divide n = 4 and k = 8}}
  %0 = tile.dot %a, %b, %c : tensor<8x2x8xf32>, tensor<8x4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_rhs(%a: tensor<2x8xf32>, %b: tensor<4x8xf32>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{rhs has shape [4, 8], but needs [8, 4]}}
  %0 = tile.dot %a, %b, %c : tensor<2x8xf32>, tensor<4x8xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_acc(%a: tensor<2x8xf16>, %b: tensor<8x4xf16>, %c: tensor<2x4xf16>) {
  // expected-error @+1 {{acc has elements of 'f16', but needs 'f32'}}
  %0 = tile.dot %a, %b, %c : tensor<2x8xf16>, tensor<8x4xf16> -> tensor<2x4xf16>
  return
}

// -----

func.func @dot_element(%a: tensor<2x8xi8>, %b: tensor<8x4xi8>, %c: tensor<2x4xf32>) {
  // expected-error @+1 {{acc has elements of 'f32', but needs 'i32'}}
  %0 = tile.dot %a, %b, %c : tensor<2x8xi8>, tensor<8x4xi8> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_one_scale(%a: tensor<2x32xf8E4M3FN>, %b: tensor<32x4xf8E4M3FN>, %c: tensor<2x4xf32>,
    %as: tensor<2x1xf8E8M0FNU>) {
  // expected-error @+1 {{has one scale, but needs two or none}}
  %0 = tile.dot %a by %as, %b, %c
      : tensor<2x32xf8E4M3FN> by tensor<2x1xf8E8M0FNU>, tensor<32x4xf8E4M3FN> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_scale_shape(%a: tensor<2x32xf8E4M3FN>, %b: tensor<32x4xf8E4M3FN>,
    %c: tensor<2x4xf32>, %as: tensor<2x1xf8E8M0FNU>, %bs: tensor<4x1xf8E8M0FNU>) {
  // expected-error @+1 {{rhs scale has shape [4, 1], but needs [1, 4]}}
  %0 = tile.dot %a by %as, %b by %bs, %c
      : tensor<2x32xf8E4M3FN> by tensor<2x1xf8E8M0FNU>,
        tensor<32x4xf8E4M3FN> by tensor<4x1xf8E8M0FNU> -> tensor<2x4xf32>
  return
}

// -----

func.func @dot_scale_type(%a: tensor<2x32xf8E4M3FN>, %b: tensor<32x4xf8E4M3FN>, %c: tensor<2x4xf32>,
    %as: tensor<2x1xf32>, %bs: tensor<1x4xf8E8M0FNU>) {
  // expected-error @+1 {{lhs scale has elements of 'f32', but needs 'f8E8M0FNU'}}
  %0 = tile.dot %a by %as, %b by %bs, %c
      : tensor<2x32xf8E4M3FN> by tensor<2x1xf32>,
        tensor<32x4xf8E4M3FN> by tensor<1x4xf8E8M0FNU> -> tensor<2x4xf32>
  return
}

// -----

func.func @index_count(%m: memref<?x8xf32>, %i: i32) {
  // expected-error @+1 {{has 1 indices, but the memref has rank 2}}
  %0 = tile.load %m[%i : i32] : memref<?x8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @run_axes(%m: memref<?x8xf32>, %i: i32) {
  // expected-error @+1 {{the indices address 0 of the tile's 3 axes, but must leave 0 to 2}}
  %0 = tile.load %m[%i, %i : i32, i32] : memref<?x8xf32> -> tensor<2x2x8xf32>
  return
}

// -----

func.func @rows_of_a_gather(%m: memref<?x8xf32>, %rows: tensor<4xi32>, %i: i32) {
  // expected-error @+1 {{has a count of rows, which needs scalar indices}}
  %0 = tile.load %m[%rows, %i : tensor<4xi32>, i32] rows %i : memref<?x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @index_type(%m: memref<?x8xf32>, %l: i64, %i: i32) {
  // expected-error @+1 {{an index has elements of 'i64', but needs 'i32'}}
  %0 = tile.load %m[%l, %i : i64, i32] : memref<?x8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @index_shape(%m: memref<?x8xf32>, %few: tensor<2xi32>, %i: i32) {
  // expected-error @+1 {{an index has shape [2], but needs [4]}}
  %0 = tile.load %m[%few, %i : tensor<2xi32>, i32] : memref<?x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @run_start(%m: memref<?x8xf32>, %i: i32, %rows: tensor<4xi32>) {
  // expected-error @+1 {{the start of a run is 'tensor<4xi32>', but must be i32}}
  %0 = tile.load %m[%i, %rows : i32, tensor<4xi32>] : memref<?x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @mask_type(%m: memref<?x8xf32>, %i: i32) {
  // expected-error @+1 {{the mask has elements of 'i32', but needs 'i1'}}
  %0 = tile.load %m[%i, %i : i32, i32] if(%i : i32) : memref<?x8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @strided(%m: memref<8xf32, strided<[2]>>, %i: i32) {
  // expected-error @+1 {{but needs whole bytes for each element, no offset and a last stride of 1}}
  %0 = tile.load %m[%i : i32] : memref<8xf32, strided<[2]>> -> tensor<8xf32>
  return
}

// -----

func.func @long_run(%m: memref<?x8xf32>, %i: i32) {
  // expected-error @+1 {{a row of 'tensor<16xf32>' has 512 bits, but must be whole bytes that fit a row of 'memref<?x8xf32>'}}
  %0 = tile.load %m[%i, %i : i32, i32] : memref<?x8xf32> -> tensor<16xf32>
  return
}

// -----

func.func @misaligned_run(%m: memref<?x32xi8>, %i: i32) {
  %c1 = arith.constant 1 : i32
  // expected-error @+1 {{runs are aligned to 1 bytes, but 'f32' needs 4}}
  %0 = tile.load %m[%i, %c1 : i32, i32] : memref<?x32xi8> -> tensor<4xf32>
  return
}

// -----

func.func @load_element(%m: memref<?x8xf32>, %i: i32) {
  // expected-error @+1 {{the tile has elements of 'i32', but needs 'f32'}}
  %0 = tile.load %m[%i, %i : i32, i32] : memref<?x8xf32> -> tensor<8xi32>
  return
}

// -----

func.func @store_element(%m: memref<?x8xf32>, %i: i32, %x: tensor<8xf16>) {
  // expected-error @+1 {{the tile has elements of 'f16', but needs 'f32'}}
  tile.store %x, %m[%i, %i : i32, i32] : tensor<8xf16>, memref<?x8xf32>
  return
}

// -----

func.func @copy_indices(%m: memref<?x8xf32>, %i: i32, %buffer: !tile.shared<tensor<8xf32>>) {
  // expected-error @+1 {{has 1 indices, but the memref has rank 2}}
  tile.copy_async %m[%i : i32] to %buffer : memref<?x8xf32> -> !tile.shared<tensor<8xf32>>
  return
}

// -----

func.func @read_shape(%buffer: !tile.shared<tensor<8xf32>>) {
  // expected-error @+1 {{result has shape [4], but needs [8]}}
  %0 = tile.read %buffer : !tile.shared<tensor<8xf32>> -> tensor<4xf32>
  return
}

// -----

func.func @write_element(%buffer: !tile.shared<tensor<8xf32>>, %x: tensor<8xi32>) {
  // expected-error @+1 {{value has elements of 'i32', but needs 'f32'}}
  tile.write %x, %buffer : tensor<8xi32>, !tile.shared<tensor<8xf32>>
  return
}

// -----

!buffer = !tile.shared<tensor<64x32xbf16>>
func.func @shared_operands_of_other_shapes(%x: !buffer, %acc: tensor<64x64xf32>) {
  // expected-error @+1 {{rhs has shape [64, 32], but needs [32, 64]}}
  %0 = tile.dot_shared %x, %x, %acc atom "any" : !buffer, !buffer -> tensor<64x64xf32>
  return
}

// -----

func.func @along_the_row(%m: memref<?x2x8xf32>, %i: i32) {
  // expected-error @+1 {{runs along axis 2, which needs a block of rows, and an axis before the memref's last}}
  %0 = tile.load %m[%i, %i, %i : i32, i32, i32] along 2 : memref<?x2x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @along_a_negative_axis(%m: memref<?x2x8xf32>, %i: i32, %x: tensor<4x8xf32>) {
  // expected-error @+1 {{runs along axis -2, which needs a block of rows, and an axis before the memref's last}}
  tile.store %x, %m[%i, %i, %i : i32, i32, i32] along -2 : tensor<4x8xf32>, memref<?x2x8xf32>
  return
}

// -----

func.func @along_a_gather(%m: memref<?x2x8xf32>, %i: i32, %rows: tensor<4xi32>) {
  // expected-error @+1 {{runs along axis 0, which needs a block of rows, and an axis before the memref's last}}
  %0 = tile.load %m[%rows, %i, %i : tensor<4xi32>, i32, i32] along 0
      : memref<?x2x8xf32> -> tensor<4x8xf32>
  return
}

// -----

func.func @integers_by_floats(%a: tensor<4x8xi8>, %b: tensor<8x4xf16>, %c: tensor<4x4xi32>) {
  // expected-error @+1 {{multiplies integers by floats}}
  %0 = tile.dot %a, %b, %c : tensor<4x8xi8>, tensor<8x4xf16> -> tensor<4x4xi32>
  return
}

// -----

func.func @view_of_another_stride(%pool: memref<?x64x584xi8>) {
  // expected-error @+1 {{needs static, dense entries, and the same first axis and stride on both sides}}
  %0 = tile.view %pool at 0 : memref<?x64x584xi8> -> memref<?x64x8xi8>
  return
}

// -----

func.func @view_past_the_entry(%pool: memref<?x64x584xi8>) {
  // expected-error @+1 {{takes 512 bytes at 36880, which must be a multiple of 8 and lie within 37376}}
  %0 = tile.view %pool at 36880 : memref<?x64x584xi8> -> memref<?x64x8xi8, strided<[37376, 8, 1]>>
  return
}

// -----

func.func @view_out_of_line(%pool: memref<?x64x584xi8>) {
  // expected-error @+1 {{takes 512 bytes at 4, which must be a multiple of 8}}
  %0 = tile.view %pool at 4 : memref<?x64x584xi8> -> memref<?x64x8xi8, strided<[37376, 8, 1]>>
  return
}

// -----

func.func @columns_of_single_elements(%in: memref<64xf32>, %at: tensor<16xi32>, %n: i32) {
  // expected-error @+1 {{has a count of columns, but addresses single elements, which only a mask can exclude}}
  %0 = tile.load %in[%at : tensor<16xi32>] columns %n : memref<64xf32> -> tensor<16xf32>
  return
}

// -----

func.func @longer_than_its_row(%in: memref<?x200xbf16>, %n: i32) {
  // expected-error @+1 {{fit a row of 'memref<?x200xbf16>', or end at a count of 'columns'}}
  %0 = tile.load %in[%n, %n : i32, i32] rows %n : memref<?x200xbf16> -> tensor<16x256xbf16>
  return
}

// -----

func.func @bools_as_bytes(%in: memref<?x64xi1>, %n: i32) {
  // expected-error @+1 {{the tile has elements of 'i8', but needs 'i1'}}
  %0 = tile.load %in[%n, %n : i32, i32] : memref<?x64xi1> -> tensor<16x64xi8>
  return
}
