// The released path of this header.

#include "mla/Dialect/Tile/Utils/Emitter.h" // IWYU pragma: export
