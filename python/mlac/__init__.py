"""An MLIR compiler for MLA decode attention kernels."""
