//===- Tensor.c - Matches a tensor with its parameter ---------------------===//

#include "Tensor.h"

#include <inttypes.h>
#include <string.h>

static const struct {
  const char *name;
  size_t bytes;
} types[] = {
    [MLA_BF16] = {"bf16", 2},         [MLA_F16] = {"f16", 2},   [MLA_F32] = {"f32", 4},
    [MLA_I32] = {"i32", 4},           [MLA_E4M3] = {"e4m3", 1}, [MLA_U8] = {"u8", 1},
    [MLA_F64] = {"f64", 8},           [MLA_I64] = {"i64", 8},   [MLA_I8] = {"i8", 1},
    [MLA_E4M3FNUZ] = {"e4m3fnuz", 1}, [MLA_BOOL] = {"bool", 1},
};

static bool isType(MlaType type) { return (size_t)type < sizeof types / sizeof *types; }

const char *mlaTypeName(MlaType type) { return isType(type) ? types[type].name : NULL; }

size_t mlaTypeBytes(MlaType type) { return isType(type) ? types[type].bytes : 0; }

void mlaTensorSetDenseStrides(MlaTensor *tensor) {
  if (tensor->rank > MLA_MAX_RANK)
    return;
  // Unsigned, since a shape that overflows is refused only later.
  uint64_t stride = 1;
  for (uint32_t axis = tensor->rank; axis-- > 0;) {
    tensor->strides[axis] = (int64_t)stride;
    stride *= tensor->shape[axis];
  }
}

static Phrase describe(const int64_t *items, uint32_t count, bool markDynamic) {
  Phrase phrase = {"["};
  for (uint32_t i = 0; i < count; ++i) {
    const char *separator = i ? ", " : "";
    if (markDynamic && items[i] == MLA_DYNAMIC)
      mlaAppend(&phrase, "%s?", separator);
    else
      mlaAppend(&phrase, "%s%" PRId64, separator, items[i]);
  }
  mlaAppend(&phrase, "]");
  return phrase;
}

Phrase mlaDescribeList(const int64_t *items, uint32_t count) {
  return describe(items, count, false);
}

static MlaStatus matchShape(const MlaParameter *parameter, const MlaTensor *tensor) {
  if (tensor->rank > MLA_MAX_RANK)
    return REFUSE("tensor '%s': expected rank %u, found %u", parameter->name, parameter->rank,
                  tensor->rank);
  bool matches = tensor->rank == parameter->rank;
  for (uint32_t axis = 0; matches && axis < tensor->rank; ++axis) {
    int64_t expected = parameter->shape[axis], found = tensor->shape[axis];
    matches = expected == MLA_DYNAMIC ? found >= 0 : found == expected;
  }
  if (matches)
    return MLA_OK;
  return REFUSE("tensor '%s': expected shape %s, found %s", parameter->name,
                describe(parameter->shape, parameter->rank, true).text,
                mlaDescribeList(tensor->shape, tensor->rank).text);
}

static MlaStatus checkStride(const MlaParameter *parameter, uint32_t axis, int64_t stride,
                             int64_t dense) {
  if (!parameter->freeStride[axis]) {
    if (stride == dense)
      return MLA_OK;
    return REFUSE("tensor '%s': expected stride %" PRId64 " on axis %u, found %" PRId64,
                  parameter->name, dense, axis, stride);
  }
  if (stride == 0 && parameter->direction != MLA_IN)
    return REFUSE(
        "tensor '%s': expected a positive stride on axis %u, since it is written, found 0",
        parameter->name, axis);
  if (stride >= 0 && (stride * types[parameter->type].bytes & (parameter->alignment - 1)) == 0)
    return MLA_OK;
  return REFUSE("tensor '%s': expected a stride on axis %u that is a non-negative multiple of "
                "%u bytes, found %" PRId64 " elements of %s",
                parameter->name, axis, parameter->alignment, stride, types[parameter->type].name);
}

static bool isEmpty(const MlaTensor *tensor) {
  for (uint32_t axis = 0; axis < tensor->rank; ++axis)
    if (tensor->shape[axis] == 0)
      return true;
  return false;
}

static MlaStatus matchStrides(const MlaParameter *parameter, const MlaTensor *tensor,
                              Layout *layout) {
  bool empty = isEmpty(tensor);
  int64_t elementBytes = (int64_t)types[parameter->type].bytes;
  int64_t dense = 1, extent = 1;
  for (uint32_t axis = tensor->rank; axis-- > 0;) {
    int64_t size = tensor->shape[axis] > 1 ? tensor->shape[axis] : 1;
    int64_t stride = dense;
    if (size > 1 && !empty) {
      stride = tensor->strides[axis];
      TRY(checkStride(parameter, axis, stride, dense));
    }
    layout->strides[axis] = stride;
    // The bound leaves room to scale any stride or extent to bytes.
    if (__builtin_mul_overflow(size, stride, &dense) || dense > INT64_MAX >> 8)
      return REFUSE("tensor '%s': shape %s with strides %s does not fit in memory", parameter->name,
                    mlaDescribeList(tensor->shape, tensor->rank).text,
                    mlaDescribeList(tensor->strides, tensor->rank).text);
    extent += dense - stride;
  }
  layout->extentBytes = empty ? 0 : extent * elementBytes;
  return MLA_OK;
}

MlaStatus mlaTensorMatch(const MlaParameter *parameter, const MlaTensor *tensor, Layout *layout) {
  if (tensor->type != parameter->type)
    return REFUSE("tensor '%s': expected type %s, found %s", parameter->name,
                  mlaTypeName(parameter->type),
                  isType(tensor->type) ? mlaTypeName(tensor->type) : "an unknown type");
  TRY(matchShape(parameter, tensor));
  if (parameter->byValue && !tensor->data)
    return REFUSE("scalar '%s': expected the address of its value, found null", parameter->name);
  return matchStrides(parameter, tensor, layout);
}

int64_t mlaScalarValue(const MlaTensor *scalar) {
  union {
    uint8_t byte;
    int32_t narrow;
    int64_t wide;
  } value = {.wide = 0};
  size_t bytes = types[scalar->type].bytes;
  memcpy(&value, scalar->data, bytes);
  return bytes == 1 ? value.byte != 0 : bytes == sizeof value.narrow ? value.narrow : value.wide;
}

MlaStatus mlaTensorCheckAddress(const MlaParameter *parameter, const MlaTensor *tensor,
                                const Layout *layout) {
  if (layout->extentBytes == 0)
    return MLA_OK;
  if (!tensor->data)
    return REFUSE("tensor '%s': expected an address, found null", parameter->name);
  if ((uintptr_t)tensor->data & (parameter->alignment - 1))
    return REFUSE("tensor '%s': expected an address that is a multiple of %u, found %p",
                  parameter->name, parameter->alignment, tensor->data);
  return MLA_OK;
}
