// The released path of this header.

#include "mla/Dialect/Tile/Utils/Slice.h" // IWYU pragma: export
