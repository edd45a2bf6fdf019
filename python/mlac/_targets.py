"""What every caller of the tools must know of them. It needs no build."""

OBJECT_FORMATS = {"gfx942": "hsaco", "gfx950": "hsaco", "sm_90a": "cubin"}
NO_LOCATIONS = "--mlir-print-debuginfo=false"
"""They take a twentieth of a compilation, and generated IR has no file that a message could name."""
