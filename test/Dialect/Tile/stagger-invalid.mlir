// RUN: mla-opt %s --tile-stagger --split-input-file --verify-diagnostics

module attributes {tile.target = "gfx950"} {
  func.func @no_chain(%n: i32) {
    // expected-remark @+1 {{phases are ignored, since no loop has a dot that makes the lhs of another}}
    tile.grid %n <phases = 2> {
    ^bb0(%id: i32):
    }
    // expected-remark @+1 {{phases are ignored, since the workgroup has one wave}}
    tile.grid %n <waves = 1, phases = 2> {
    ^bb0(%id: i32):
    }
    return
  }
}

// -----

func.func @outside_a_loop(%n: i32) {
  tile.grid %n <waves = 2> {
  ^bb0(%id: i32):
    // expected-error @+1 {{must be directly in an 'scf.for' that is in no other staggered loop}}
    tile.phase priority 0
  }
  return
}

// -----

func.func @nested(%n: i32) {
  tile.grid %n <waves = 2> {
  ^bb0(%id: i32):
    scf.for %i = %id to %n step %n : i32 {
      tile.phase priority 0
      scf.for %j = %id to %n step %n : i32 {
        // expected-error @+1 {{in no other staggered loop}}
        tile.phase priority 0
      }
    }
  }
  return
}
