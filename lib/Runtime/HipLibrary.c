//===- HipLibrary.c - Which copy of HIP to use ----------------------------===//
//
// A machine often has two: ROCm's, and the one that PyTorch brings. Each knows
// only its own streams and memory, so a process must keep to the one it has.
//
//===----------------------------------------------------------------------===//

#include "Gpu.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char stem[] = "libamdhip64";
/// Only a development package has the last. On the loader's path it may be too old for gfx950.
static const char *const names[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so"};
enum { VERSIONED_NAMES = 2, ALL_NAMES = 3 };

/// A wheel may have renamed its copy, so only the start of the name counts.
static int copyPathIfHip(struct dl_phdr_info *loaded, size_t infoBytes, void *path) {
  if (strncmp(basename(loaded->dlpi_name), stem, strlen(stem)) != 0)
    return 0;
  snprintf(path, PATH_MAX, "%s", loaded->dlpi_name);
  return 1;
}

static void *openUnder(const char *root, Phrase *reason) {
  void *library = NULL;
  for (int i = 0; i < ALL_NAMES && !library; ++i) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/lib/%s", root, names[i]) < PATH_MAX)
      library = mlaGpuOpenLibrary(path, reason);
  }
  return library;
}

void *mlaOpenHipLibrary(Phrase *reason) {
  char loaded[PATH_MAX];
  if (dl_iterate_phdr(copyPathIfHip, loaded))
    return mlaGpuOpenLibrary(loaded, reason);
  const char *root = getenv("ROCM_PATH");
  void *library = root && *root ? openUnder(root, reason) : NULL;
  for (int i = 0; i < VERSIONED_NAMES && !library; ++i)
    library = mlaGpuOpenLibrary(names[i], reason);
  return library ? library : openUnder("/opt/rocm", reason);
}
