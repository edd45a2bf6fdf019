// RUN: mla-opt %s --convert-lane-to-amdgpu --split-input-file --verify-diagnostics

// expected-error @+1 {{the module is for sm_90a, but this conversion is to gfx942, gfx950}}
module attributes {tile.target = "sm_90a"} {}

// -----

// expected-error @+1 {{the module has no kernel}}
module attributes {tile.target = "gfx950"} {}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    // expected-error @+1 {{and the attributes lane.threads and lane.shared_bytes}}
    func.func @bare() {
      return
    }
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    func.func @foreign_product(%x: vector<8xbf16>, %c: vector<4xf32>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{gfx950 has no instruction 'mma_16x8x16'}}
      %0 = lane.mma "mma_16x8x16" %x, %x, %c : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    func.func @short_accumulator(%x: vector<8xbf16>, %c: vector<4xf32>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{gfx950 has no instruction 'mfma_32x32x16' for (}}
      %0 = lane.mma "mfma_32x32x16" %x, %x, %c : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    func.func @long_read(%at: i32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{gfx950 has no read 'tr_b16' that gives 'vector<8xbf16>'}}
      %0 = lane.read "tr_b16" [%at + 0] : vector<8xbf16>
      return
    }
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    func.func @double(%x: f64) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{of ('f64') is not supported on gfx950}}
      %0 = math.sin %x : f64
      return
    }
  }
}

// -----

module attributes {tile.target = "gfx950"} {
  module @kernels {
    func.func @swap(%words: vector<2xi32>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{gfx950 has no swap at distance 4}}
      %0 = lane.swap %words xor 4 : vector<2xi32>
      return
    }
  }
}
