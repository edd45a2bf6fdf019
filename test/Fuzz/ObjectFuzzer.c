//===- ObjectFuzzer.c - Fuzzes the readers of objects and manifests -------===//
//
// An input is tried as a code object, and as a manifest followed by a NUL. A
// manifest that parses is then run, on sizes, strides and indices taken from
// the bytes after the NUL.
//
//===----------------------------------------------------------------------===//

#include "../../lib/Runtime/Plan.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INDEX_ENTRIES = 4096, UNITS = 256 };

typedef struct Supply {
  const uint8_t *next, *end;
} Supply;

/// Mostly small numbers, but now and then a large one or a negative one.
static int64_t draw(Supply *supply, int64_t fallback) {
  if (supply->next == supply->end)
    return fallback;
  uint8_t byte = *supply->next++;
  if (byte < 128)
    return byte;
  return byte < 192 ? (int64_t)(UINT64_C(1) << (byte - 128)) : byte - 256;
}

static MlaTensor drawTensor(Supply *supply, const MlaParameter *parameter) {
  MlaTensor tensor = {.type = parameter->type, .rank = parameter->rank};
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    tensor.shape[axis] =
        parameter->shape[axis] == MLA_DYNAMIC ? draw(supply, 2) : parameter->shape[axis];
  mlaTensorSetDenseStrides(&tensor);
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    if (parameter->freeStride[axis] && draw(supply, 0) % 2)
      tensor.strides[axis] = draw(supply, 0);
  return tensor;
}

/// Gives an index tensor exactly the memory that it spans, unless it is too large to check quickly.
static void drawContents(Supply *supply, MlaTensor *tensor, const Layout *layout) {
  double entries = 1;
  for (uint32_t axis = 0; axis < tensor->rank; ++axis)
    entries *= (double)tensor->shape[axis];
  size_t count = layout->extentBytes / sizeof(int32_t);
  if (tensor->type != MLA_I32 || entries > MAX_INDEX_ENTRIES || !count || count > MAX_INDEX_ENTRIES)
    return;
  int32_t *data = malloc(count * sizeof *data);
  for (size_t i = 0; i < count; ++i)
    data[i] = (int32_t)draw(supply, 0);
  tensor->data = data;
}

static void runManifest(const Manifest *manifest, Supply supply) {
  MlaTensor tensors[MAX_TENSORS];
  int64_t scalars[MAX_TENSORS];
  for (uint32_t i = 0; i < manifest->tensorCount; ++i) {
    tensors[i] = drawTensor(&supply, &manifest->tensors[i]);
    if (manifest->tensors[i].byValue) {
      scalars[i] = draw(&supply, 0);
      tensors[i].data = &scalars[i];
    }
  }
  MlaArguments arguments = {tensors, manifest->tensorCount, draw(&supply, 0), draw(&supply, 0)};
  Plan plan;
  if (mlaPlanOutputs(manifest, &arguments, UNITS) != MLA_OK ||
      mlaPlanCall(manifest, &arguments, UNITS, &plan) != MLA_OK)
    return;
  assert(plan.workspaceBytes >= 0 && plan.workspaceBytes % MLA_WORKSPACE_ALIGNMENT == 0);
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    drawContents(&supply, &tensors[i], &plan.layouts[i]);
  mlaPlanCheckContents(&plan);
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    if (tensors[i].data != &scalars[i])
      free(tensors[i].data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  MlaObject *object;
  MlaStatus status = mlaObjectCreate(data, size, &object);
  assert((status == MLA_OK) == (object != NULL));
  mlaObjectDestroy(object);

  const uint8_t *nul = size ? memchr(data, '\0', size) : NULL;
  Manifest *manifest;
  if (nul && mlaManifestParse((const char *)data, NULL, &manifest) == MLA_OK) {
    runManifest(manifest, (Supply){nul + 1, data + size});
    free(manifest);
  }
  return 0;
}
