//===- Arguments.c - The bytes that a launch passes its kernel ------------===//

#include "Arguments.h"

#include <string.h>

/// Room for the next argument, zeroed.
static char *append(PackedArguments *packed, size_t bytes, size_t alignment) {
  size_t start = (packed->size + alignment - 1) & ~(alignment - 1);
  memset(packed->bytes + packed->size, 0, start + bytes - packed->size);
  packed->size = start + bytes;
  return packed->bytes + start;
}

/// The tensor, with one more axis that runs along the rows of a box; see docs/object-format.md.
static MapShape shapeOf(const Plan *plan, const Map *map) {
  const MlaTensor *tensor = &plan->tensors[map->tensor];
  const int64_t *strides = plan->layouts[map->tensor].strides;
  uint64_t element = mlaTypeBytes(tensor->type), rowStride = strides[map->axis] * element;
  MapShape shape = {
      .name = plan->manifest->tensors[map->tensor].name,
      .address = (uintptr_t)tensor->data - map->height * rowStride,
      .rank = 2,
      .sizes = {tensor->shape[tensor->rank - 1] * element, map->height},
      .strides = {1, rowStride},
      .box = {map->bytes, map->height},
  };
  for (uint32_t axis = tensor->rank - 1; axis-- > 0; ++shape.rank) {
    shape.sizes[shape.rank] = tensor->shape[axis] + (axis == map->axis);
    shape.strides[shape.rank] = strides[axis] * element;
    shape.box[shape.rank] = 1;
  }
  return shape;
}

static MlaStatus appendMap(MlaDevice *device, const Plan *plan, const Map *map,
                           PackedArguments *packed) {
  if (!device->ops->encodeMap)
    return REFUSE("the object has a tensor map, which %s cannot use", device->name);
  char *place = append(packed, MAP_BYTES, MAP_ALIGNMENT);
  // An empty tensor has no address, and no row to copy.
  if (plan->layouts[map->tensor].extentBytes == 0)
    return MLA_OK;
  MapShape shape = shapeOf(plan, map);
  return device->ops->encodeMap(device, &shape, place);
}

static int64_t bitsOf(const Plan *plan, char *workspace, const Argument *argument) {
  switch (argument->kind) {
  case ARG_TENSOR:
    return (intptr_t)plan->tensors[argument->index].data;
  case ARG_SCRATCH:
    return (intptr_t)scratchAddress(plan, workspace, argument->index);
  default:
    return valueOf(plan, argument->value);
  }
}

MlaStatus mlaPackArguments(MlaDevice *device, const Plan *plan, char *workspace,
                           const Launch *launch, PackedArguments *packed) {
  packed->size = 0;
  for (uint32_t i = 0; i < launch->argumentCount; ++i) {
    const Argument *argument = &launch->arguments[i];
    if (argument->kind == ARG_MAP) {
      TRY(appendMap(device, plan, &plan->manifest->maps[argument->index], packed));
      continue;
    }
    // Hosts and devices are little-endian.
    int64_t bits = bitsOf(plan, workspace, argument);
    size_t bytes = argument->kind == ARG_I32 ? sizeof(int32_t) : sizeof bits;
    memcpy(append(packed, bytes, bytes), &bits, bytes);
  }
  return MLA_OK;
}
