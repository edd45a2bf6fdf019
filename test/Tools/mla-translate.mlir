// RUN: mla-opt %s --mla-lower=target=gfx950 -o %t.amd
// RUN: mla-opt %s --mla-lower=target=sm_90a -o %t.nv

// RUN: mla-translate --mla-to-manifest %t.amd | FileCheck %s --check-prefix=MANIFEST
// MANIFEST:      mla-object 1
// MANIFEST-NEXT: target gfx950
// MANIFEST-NEXT: entry square
// MANIFEST-NEXT: tensor x inout f32 16 ? 256
// MANIFEST:      launch square_0 grid

// RUN: mla-translate --mla-to-llvmir %t.amd | FileCheck %s --check-prefix=IR -DKERNEL=amdgpu_kernel
// RUN: mla-translate --mla-to-llvmir %t.nv | FileCheck %s --check-prefix=IR -DKERNEL=ptx_kernel
// IR: @mla_manifest = {{.*}} c"mla-object 1
// IR: define [[KERNEL]] void @square_0(

// RUN: mla-translate --mla-to-asm %t.amd | FileCheck %s --check-prefix=ASM
// RUN: mla-translate --mla-to-asm %t.nv | FileCheck %s --check-prefix=PTX
// ASM: .amdgcn_target "amdgcn-amd-amdhsa--gfx950"
// ASM: square_0:
// PTX: .target sm_90a
// PTX: .entry square_0(

// RUN: mla-translate --mla-to-hsaco %t.amd -o %t.hsaco 2>&1 | count 0
// RUN: mla-run %t.hsaco --describe | FileCheck %s --check-prefix=OBJECT -DTARGET=gfx950
// RUN: %if ptxas %{ mla-translate --mla-to-cubin %t.nv -o %t.cubin %}
// RUN: %if ptxas %{ mla-run %t.cubin --describe | FileCheck %s --check-prefix=OBJECT -DTARGET=sm_90a %}
// OBJECT: [[TARGET]]

// This wrapper of ptxas reports that it has serialized the matrix instructions.
// RUN: %if ptxas %{ env MLA_PTXAS=%S/Inputs/serializing-ptxas.sh mla-translate --mla-to-cubin %t.nv \
// RUN:   -o %t.slow 2>&1 | FileCheck %s --check-prefix=SERIAL %}
// SERIAL: warning: square_0 waits for each matrix instruction in turn

// Remarks change nothing in the object.
// RUN: mla-translate --mla-to-hsaco --mla-remarks %t.amd -o %t.again 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: cmp %t.hsaco %t.again
// REMARK: remark: square_0: 64 threads, {{[0-9]+}} registers, 0 bytes of shared memory, 32 workgroups a compute unit

// DEFINE: %{refuse} = not mla-translate -o %t.refused 2>&1
// DEFINE: %{edited} = mla-opt --mla-lower | %{refuse} --mla-to-hsaco | FileCheck %s
// RUN: rm -f %t.refused
// RUN: %{refuse} --mla-to-cubin %t.amd | FileCheck %s -DCAUSE="is for gfx950, which needs --mla-to-hsaco"
// RUN: %{refuse} --mla-to-hsaco %t.nv | FileCheck %s -DCAUSE="is for sm_90a, which needs --mla-to-cubin"
// RUN: %{refuse} --mla-to-hsaco %s | FileCheck %s -DCAUSE="no lowered kernel; run mla-opt --mla-lower first"
// RUN: mla-opt %s --mla-lower=stop-after=convert-lane-to-amdgpu | %{refuse} --mla-to-hsaco \
// RUN:   | FileCheck %s -DCAUSE="arith."
// RUN: head -n 8 %t.amd | %{refuse} --mla-to-hsaco | FileCheck %s -DCAUSE="expected"
// RUN: %{refuse} --mla-to-hsaco %t.hsaco | FileCheck %s -DCAUSE="unexpected character"
// RUN: env MLA_PTXAS=%t.missing %{refuse} --mla-to-cubin %t.nv | FileCheck %s -DCAUSE=".missing failed"
// RUN: env MLA_PTXAS=/bin/true %{refuse} --mla-to-cubin %t.nv | FileCheck %s -DCAUSE="would not load this object"
// RUN: sed 's/^  func.func @/  func.func private @/' %t.amd | %{refuse} --mla-to-hsaco \
// RUN:   | FileCheck %s -DCAUSE="has 0 public functions"
// RUN: sed 's/x256xf32>/x256xf8E5M2>/g' %t.amd | %{refuse} --mla-to-hsaco \
// RUN:   | FileCheck %s -DCAUSE="must be a memref of bf16,"
// RUN: sed 's/^    return/    %%9 = math.ctlz %%0 : i32 return/' %t.amd | %{refuse} --mla-to-hsaco \
// RUN:   | FileCheck %s -DCAUSE="cannot run on the host"
// RUN: test ! -e %t.refused
// CHECK: error: {{.*}}[[CAUSE]]

!rows = memref<?x256xf32>

func.func @square(%x: !rows {host.name = "x"}) {
  %c0 = arith.constant 0 : i32
  %rows = host.dim %x[0] : !rows
  tile.grid %rows <waves = 1> {
  ^bb0(%row: i32):
    %values = tile.load %x[%row, %c0 : i32, i32] : !rows -> tensor<1x256xf32>
    %squares = arith.mulf %values, %values : tensor<1x256xf32>
    tile.store %squares, %x[%row, %c0 : i32, i32] : tensor<1x256xf32>, !rows
  }
  return
}
