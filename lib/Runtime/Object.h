//===- Object.h - A code object that has been read ----------------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_OBJECT_H
#define MLA_LIB_RUNTIME_OBJECT_H

#include "Manifest.h"

struct MlaObject {
  Manifest *manifest;
  void *image;
  size_t imageBytes;
};

#endif // MLA_LIB_RUNTIME_OBJECT_H
