//===- Elf.h - Just enough ELF to find an object's manifest -------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_ELF_H
#define MLA_LIB_RUNTIME_ELF_H

#include "mla/Runtime/Runtime.h"

/// Checks that the image is a whole GPU code object and finds the NUL-terminated
/// text of its manifest, which points into the image. Drivers load an image
/// without being told its size, so a truncated one must be caught here.
MlaStatus mlaElfFindManifest(const void *image, size_t bytes, const char **text);

/// Checks that an image which mlaElfFindManifest accepted holds code for `target`.
MlaStatus mlaElfCheckTarget(const void *image, const char *target);

#endif // MLA_LIB_RUNTIME_ELF_H
