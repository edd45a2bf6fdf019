// --save-inputs, --with, --sample, and the shapes that preconditions give seeded tensors.

// RUN: mla-eval %s --shape=x:5 --save-inputs=%t.all
// RUN: mla-eval %s --shape=x:5 --print > %t.seeded
// RUN: mla-eval %s --input=%t.all --print | cmp - %t.seeded
// RUN: head -c 300 %t.all | FileCheck %s --check-prefix=SHAPES
// SHAPES: "table":{{[^}]*}}"shape":[3,5]

// The file of a function that has only x gives x, and the other shapes follow from it.
// RUN: echo 'func.func @f(%%x: memref<2xi32> {host.name = "x"}) { return }' \
// RUN:   | mla-eval --fill=x:7..7 --save-inputs=%t.x
// RUN: mla-eval %s --with=%t.x --fill=table:iota --print | FileCheck %s --check-prefix=WITH
// WITH: out = 7 1

// RUN: echo 'func.func @f(%%x: memref<2xi32>) { return }' | not mla-eval --with=%t.x --print 2>&1 \
// RUN:   | FileCheck %s -DCAUSE="holds x, but there is no such argument"
// RUN: not mla-eval %s --print 2>&1 | FileCheck %s -DCAUSE="nothing gives its shape"
// RUN: not mla-eval %s --with=%t.x --input=%t.all --print 2>&1 | FileCheck %s -DCAUSE="--with cannot go with --input"
// RUN: not mla-eval %s --with=%t.x --save-inputs=%t.x 2>&1 | FileCheck %s -DCAUSE="which is also --with"
// RUN: not mla-eval %s --sample=0 --print 2>&1 | FileCheck %s -DCAUSE="--sample is 0"
// RUN: not mla-eval %s --sample=2 --compare-with=%s 2>&1 | FileCheck %s -DCAUSE="cannot go with --compare-with"
// CHECK: error: {{.*}}[[CAUSE]]

// RUN: mla-gen --heads=1 --latent-dim=128 | mla-eval --lengths=9,9,9,9 --sample=3 --print \
// RUN:   | FileCheck %s --check-prefix=SAMPLE
// SAMPLE:      lse[0] = {{[0-9]}}
// SAMPLE-NEXT: lse[1] = nan
// SAMPLE-NEXT: lse[2] = nan
// SAMPLE-NEXT: lse[3] = {{[0-9]}}

func.func @f(%x: memref<?xi32> {host.name = "x"}, %table: memref<?x?xi32> {host.name = "table"},
             %out: memref<2xi32> {host.name = "out"}) {
  %two = arith.constant 2 : i32
  %length = host.dim %x[0] : memref<?xi32>
  %half = arith.ceildivui %length, %two : i32
  host.require_size %table[0] eq %half : memref<?x?xi32>
  host.require_size %table[1] ge %length : memref<?x?xi32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = memref.load %x[%c0] : memref<?xi32>
  %second = memref.load %table[%c0, %c1] : memref<?x?xi32>
  memref.store %first, %out[%c0] : memref<2xi32>
  memref.store %second, %out[%c1] : memref<2xi32>
  return
}
