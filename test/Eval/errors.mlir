// Programs that go wrong, and flags that make no sense, each get an error that names the cause.

// RUN: split-file %s %t
// DEFINE: %{refuse} = not mla-eval --print
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix

// RUN: %{refuse} %t/entries.mlir %{check}=SEVERAL
// SEVERAL: error: the module has 6 public functions, but needs one or an --entry
// RUN: %{refuse} %t/entries.mlir --entry=missing %{check}=MISSING
// MISSING: error: the module defines no function called missing
// RUN: %{refuse} %t/entries.mlir --entry=scalar %{check}=SCALAR
// SCALAR: error: argument 0 is 'index', but must be a memref
// RUN: %{refuse} %t/entries.mlir --entry=unknown %{check}=UNKNOWN
// UNKNOWN: entries.mlir:6:8: error: 'memref.alloca' op is not an op that mla-eval can run in an entry point
// RUN: %{refuse} %t/entries.mlir --entry=endless %{check}=ENDLESS
// ENDLESS: error: 'scf.for' op step is 0, but must be positive

// RUN: %{refuse} %t/entries.mlir --entry=gather %{check}=UNSIZED
// UNSIZED: error: arg0 is 'memref<?x16xf32>', and nothing gives its shape: pass --size or --shape
// RUN: %{refuse} %t/entries.mlir --entry=gather --size=3 --fill=arg1:iota %{check}=BOUNDS
// BOUNDS: entries.mlir:22:8: error: 'tile.load' op reads 4 elements from arg0[3, 0], but its shape is [3, 16]
// RUN: %{refuse} %t/entries.mlir --entry=gather --size=3 --fill=arg1:2..2 %{check}=START
// START: error: 'tile.load' op starts its runs at byte 8 of a row, but must start them at a multiple of 16
// RUN: %{refuse} %t/entries.mlir --entry=gather --shape=arg0:3x8 %{check}=SHAPE
// SHAPE: error: arg0 has shape [3, 8], but must fit 'memref<?x16xf32>'
// RUN: %{refuse} %t/entries.mlir --entry=gather --size=4000000000 %{check}=HUGE
// HUGE: error: arg0 would have shape [4000000000, 16], but must have 0 to 4294967296 bytes
// RUN: %{refuse} %t/entries.mlir --entry=gather --size=3 --fill=arg1:ones %{check}=FILL
// FILL: error: --fill gives arg1 'ones', but must give zero, iota

// RUN: %{refuse} %t/entries.mlir --entry=preconditions --size=3 --fill=offsets:zero %{check}=SIZE
// SIZE: error: axis 0 of offsets has size 3, but needs at least 4
// RUN: %{refuse} %t/entries.mlir --entry=preconditions --size=6 --fill=offsets:iota %{check}=OFFSETS
// OFFSETS: error: offsets[5] is 5, but must be 4 to 4
// RUN: %{refuse} %t/entries.mlir --entry=preconditions --size=4 --fill=offsets:iota,pages:9..9 %{check}=ENTRIES
// ENTRIES: error: pages[0] is 9, but must be 0 to 4
// RUN: %{refuse} %t/entries.mlir --entry=preconditions --size=4 --fill=offsets:zero,pages:9..9 %{check}=READONLY
// READONLY: error: 'memref.store' op writes pages, which is only an input

// RUN: not mla-eval %t/entries.mlir --entry=unwritten --compare-with=%t/entries.mlir %{check}=NAN
// NAN: error: element 0 of arg0 is nan, but the first program gives nan
// RUN: not mla-eval %t/entries.mlir %{check}=IDLE
// IDLE: error: nothing to do: pass --output, --compare-with or --print

// RUN: %{refuse} %t/lanes.mlir --fill=arg0:0..0 %{check}=GLOBAL
// GLOBAL: error: 'lane.load' op reads 4 bytes at byte 4 of arg0, which has 4
// GLOBAL: remark: in workgroup 0 of 1
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:1..1 %{check}=MISALIGNED
// MISALIGNED: error: 'lane.load' op accesses byte 1 of arg0, which is not a multiple of the access's 2 bytes
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:2..2 %{check}=SHARED
// SHARED: error: 'lane.read' op in wave 0 reads shared memory at byte 16, but the kernel has 16 bytes
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:3..3 %{check}=CLASH
// CLASH: error: 'lane.write' op writes different values to one address from lanes 0 and 1
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:4..4 %{check}=UNIFORM
// UNIFORM: error: 'lane.uniform' op the value is 0 in lane 0 and 1 in lane 1, but must be the same in all
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:5..5 %{check}=PARTIAL
// PARTIAL: error: 'lane.any' op runs in 16 lanes of wave 0, but needs all 32
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:6..6 %{check}=BARRIER
// BARRIER: error: 'lane.barrier' op is reached by 1 waves, but needs all 2
// RUN: %{refuse} %t/lanes.mlir --fill=arg0:7..7 %{check}=FOREIGN
// FOREIGN: error: 'lane.read' op names "tr_b16", but sm_90a has no such read

//--- entries.mlir
func.func @scalar(%n: index) {
  return
}

func.func @unknown() {
  %0 = memref.alloca() : memref<f32>
  return
}

func.func @endless() {
  %step = host.option splits
  %end = host.option units
  scf.for %i = %step to %end step %step : i32 {
  }
  return
}

func.func @gather(%rows: memref<?x16xf32>, %list: memref<4xi32>) {
  %c0 = arith.constant 0 : i32
  %indices = tile.load %list[%c0 : i32] : memref<4xi32> -> tensor<4xi32>
  %start = tile.reduce min %indices : tensor<4xi32> -> i32
  %0 = tile.load %rows[%indices, %start : tensor<4xi32>, i32] : memref<?x16xf32> -> tensor<4x4xf32>
  return
}

func.func @preconditions(%offsets: memref<?xi32> {host.name = "offsets"},
                   %pages: memref<?xi32> {host.name = "pages", host.access = "in"}) {
  %c0 = arith.constant 0 : i32
  %c4 = arith.constant 4 : i32
  %first = arith.constant 0 : index
  host.require_size %offsets[0] ge %c4 : memref<?xi32>
  host.require_offsets %offsets le %c4 : memref<?xi32>
  host.require_entries %pages in [%c0, %c4] between(%offsets : memref<?xi32>) : memref<?xi32>
  memref.store %c0, %pages[%first] : memref<?xi32>
  return
}

func.func @unwritten(%out: memref<f32> {host.access = "out"}) {
  return
}

//--- lanes.mlir
// The argument says which mistake to make.
module attributes {tile.target = "sm_90a"} {
  func.func @mistakes(%which: memref<i32>) {
    %c1 = arith.constant 1 : i32
    host.launch @kernels::@mistakes workgroups %c1 threads 64 (%which : memref<i32>)
    return
  }
  module @kernels {
    func.func @mistakes(%p: !llvm.ptr<1>) attributes {lane.threads = 64, lane.shared_bytes = 16} {
      %zero = arith.constant 0 : i64
      %c16 = arith.constant 16 : i32
      %c32 = arith.constant 32 : i32
      %thread = lane.thread
      %which = lane.load %p[%zero + 0] : i32
      %all = vector.broadcast %which : i32 to vector<8xi32>
      %numbers = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : vector<8xi32>
      %chosen = arith.cmpi eq, %all, %numbers : vector<8xi32>
      %is:8 = vector.to_elements %chosen : vector<8xi1>
      scf.if %is#0 {
        %0 = lane.load %p[%zero + 4] : i32
      }
      scf.if %is#1 {
        %0 = lane.load %p[%zero + 1] : i16
      }
      scf.if %is#2 {
        %0 = lane.read [%thread + 0] : i8
      }
      scf.if %is#3 {
        lane.write %thread, [%c16 + -16] : i32
      }
      scf.if %is#4 {
        %0 = lane.uniform %thread : i32
      }
      %few_lanes = arith.cmpi slt, %thread, %c16 : i32
      %partial = arith.andi %is#5, %few_lanes : i1
      scf.if %partial {
        %0 = lane.any %partial
      }
      %one_wave = arith.cmpi slt, %thread, %c32 : i32
      %lonely = arith.andi %is#6, %one_wave : i1
      scf.if %lonely {
        lane.barrier
      }
      scf.if %is#7 {
        %0 = lane.read "tr_b16" [%c16 + 0] : vector<4xi16>
      }
      return
    }
  }
}
