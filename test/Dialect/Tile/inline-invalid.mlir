// RUN: mla-opt %s --tile-inline -split-input-file -verify-diagnostics

func.func private @forever() {
  // expected-error @+1 {{calls @forever, which leads back here, but a kernel cannot recurse}}
  call @forever() : () -> ()
  return
}

// -----

func.func private @elsewhere()

func.func @entry() {
  // expected-error @+1 {{calls @elsewhere, which needs a body of one block}}
  call @elsewhere() : () -> ()
  return
}

// -----

func.func private @kept() attributes {no_inline} {
  return
}

func.func @entry() {
  // expected-error @+1 {{calls @kept, which cannot be inlined}}
  call @kept() : () -> ()
  return
}

// -----

func.func private @launch(%n: i32) {
  // expected-error @+1 {{is inside 'tile.grid', but must be directly in a 'func.func'}}
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
  }
  return
}

func.func @entry(%n: i32) {
  tile.grid %n <waves = 1> {
  ^bb0(%id: i32):
    func.call @launch(%id) : (i32) -> ()
  }
  return
}
