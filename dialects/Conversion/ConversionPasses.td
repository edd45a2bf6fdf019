#ifndef MLA_CONVERSION_PASSES_TD
#define MLA_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertMLAToTile : Pass<"convert-mla-to-tile", "::mlir::ModuleOp"> {
  let summary = "Spell out the online softmax on tiles";
  let description = [{
    A state becomes tiles: two with a number for each row, and up to three that cover its width. One
    `mla.attend` becomes loads, dequantization, f32 dots and the softmax between them. Only a tile at
    the edge of a range pays for masking, and over a 16-bit cache a score takes one multiply-add and
    one exponential. Nothing is rounded yet. Needs `mla-expand` and `mla-tile` first, and leaves no `mla` op.
  }];
  let dependentDialects = ["::mlac::tile::TileDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect"];
}

def ConvertTileToLane : Pass<"convert-tile-to-lane", "::mlir::ModuleOp"> {
  let summary = "Outline each grid as the program of one thread";
  let description = [{
    A tile becomes the few scalars and short vectors that its layout gives a thread, and a `tile.grid`
    a kernel and a `host.launch`. Needs layouts, swizzles and packed buffers, and leaves no `tile` op.
    Work on the tiles of the lead waves goes under a branch, and so do the copies beside it.
  }];
  let dependentDialects = ["::mlac::host::HostDialect", "::mlac::lane::LaneDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

def LaneExpandMath : Pass<"lane-expand-math", "::mlir::ModuleOp"> {
  let summary = "Spell out the `math` ops that the target has no instruction or library for";
  let description = [{
    Leaves transcendental functions only on single f32 values: `exp`, `exp2`, `log` and `log2`, and on
    AMD's chips those of the ROCm device libraries. Refuses the `arith` and `math` ops, types and rounding
    modes that no target has. Both conversions to a target start with this, so run it by itself only to
    see the result, or to check it with `mla-eval`.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::vector::VectorDialect"];
}

def LaneGuideLLVM : Pass<"lane-guide-llvm", "::mlir::ModuleOp"> {
  let summary = "Work around what LLVM's back end does badly or wrongly on AMD's chips";
  let description = [{
    Computes addresses again where a main loop needs their registers, carries loaded bytes as words,
    loads arguments before the first loop, keeps a loop's loads of scratch together, and waits for all
    reads before a copy that gathers. A staggered loop has its sums and scales set early, and gets masks that
    need no comparisons and that a wave skips where it can. A signed division by -1 becomes a negation,
    since LLVM's own may overflow. `convert-lane-to-amdgpu` starts with this, so run it by itself only to
    see the result.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect"];
}

def ConvertLaneToAMDGPU : Pass<"convert-lane-to-amdgpu", "::mlir::ModuleOp"> {
  let summary = "Select gfx942 or gfx950 instructions";
  let description = [{
    Lowers `lane` ops to `amdgpu`, `rocdl` and `llvm`. Groups of copies become counts of outstanding
    loads, the least over all paths, and alias scopes keep LLVM from draining those loads before each
    read of shared memory.
  }];
  let dependentDialects = ["::mlir::amdgpu::AMDGPUDialect", "::mlir::ROCDL::ROCDLDialect",
                           "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
                           "::mlir::vector::VectorDialect"];
}

def ConvertLaneToNVVM : Pass<"convert-lane-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Select sm_90a instructions";
  let description = [{
    Lowers `lane` ops to `nvvm` and `llvm`. Each kernel waits for the grid before it, so that its
    launch may overlap that grid's end. A chain of `lane.mma_shared`, each adding to the one before,
    stays in flight until its last instruction.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}

#endif
