// RUN: mla-opt %s --convert-lane-to-nvvm --split-input-file --verify-diagnostics

// expected-error @+1 {{the module is for gfx950, but this conversion is to sm_90a}}
module attributes {tile.target = "gfx950"} {}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @foreign_product(%x: vector<8xbf16>, %c: vector<4xf32>) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{sm_90a has no instruction 'mfma_16x16x32'}}
      %0 = lane.mma "mfma_16x16x32" %x, %x, %c : vector<8xbf16>, vector<8xbf16> -> vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @foreign_read(%at: i32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{sm_90a has no read 'tr_b16'}}
      %0 = lane.read "tr_b16" [%at + 0] : vector<4xbf16>
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @beyond_the_wave(%x: f32) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{distance is 32, but a wave has 32 lanes}}
      %0 = lane.reduce add %x xor 32 : f32
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @double(%x: f64) attributes {lane.threads = 64, lane.shared_bytes = 0} {
      // expected-error @+1 {{of ('f64') is not supported on sm_90a: it takes only f32, f16 and bf16}}
      %0 = math.erf %x : f64
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @short_sum(%at: i32, %c: vector<4xf32>) attributes {lane.threads = 128, lane.shared_bytes = 4096} {
      // expected-error @+1 {{has no instruction 'wgmma_64x16x16' that reads 'bf16' from shared memory and gives 'vector<4xf32>'}}
      %0 = lane.mma_shared "wgmma_64x16x16" bf16 [%at + 0] pitch 32, [%at + 0] pitch 32, %c : vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @odd_pitch(%at: i32, %c: vector<4xf32>) attributes {lane.threads = 128, lane.shared_bytes = 4096} {
      // expected-error @+1 {{a pitch is 48, but must be a power of two from 32 to 128}}
      %0 = lane.mma_shared "wgmma_64x8x16" bf16 [%at + 0] pitch 48, [%at + 0] pitch 32, %c : vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @odd_immediate(%at: i32, %c: vector<4xf32>) attributes {lane.threads = 128, lane.shared_bytes = 4096} {
      // expected-error @+1 {{an immediate or the stride is 8, but must be a multiple of 16}}
      %0 = lane.mma_shared "wgmma_64x8x16" bf16 [%at + 8] pitch 32, [%at + 0] pitch 32, %c : vector<4xf32>
      return
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  module @kernels {
    func.func @half_a_warpgroup(%at: i32, %c: vector<4xf32>) attributes {lane.threads = 64, lane.shared_bytes = 4096} {
      // expected-error @+1 {{needs warpgroups of 128 threads, but the kernel has 64}}
      %0 = lane.mma_shared "wgmma_64x8x16" bf16 [%at + 0] pitch 32, [%at + 0] pitch 32, %c : vector<4xf32>
      return
    }
  }
}
