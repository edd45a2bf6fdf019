#include "Tensors.h"

#include <algorithm>

using namespace mlac::python;
using nb::dlpack::dtype;

namespace {
/// DLDataTypeCode.
enum Code : uint8_t {
  Int,
  UInt,
  Float,
  BFloat = 4,
  Bool = 6,
  E4M3 = 10,
  E4M3Fnuz,
  E5M2,
  E8M0 = 14,
  E2M1 = 17
};

struct Type {
  dtype dlpack;
  const char *name;
};

/// In the order of MlaType, and then others that deserve a name in a message.
constexpr Type kTypes[] = {
    {{BFloat, 16, 1}, "bfloat16"},
    {{Float, 16, 1}, "float16"},
    {{Float, 32, 1}, "float32"},
    {{Int, 32, 1}, "int32"},
    {{E4M3, 8, 1}, "float8_e4m3fn"},
    {{UInt, 8, 1}, "uint8"},
    {{Float, 64, 1}, "float64"},
    {{Int, 64, 1}, "int64"},
    {{Int, 8, 1}, "int8"},
    {{E4M3Fnuz, 8, 1}, "float8_e4m3fnuz"},
    {{Bool, 8, 1}, "bool"},
    {{Int, 16, 1}, "int16"},
    {{E5M2, 8, 1}, "float8_e5m2"},
    {{E8M0, 8, 1}, "float8_e8m0fnu"},
    {{E2M1, 4, 2}, "float4_e2m1fn_x2"},
};

std::string describe(dtype type) {
  for (const Type &known : kTypes)
    if (known.dlpack == type)
      return known.name;
  return "DLPack's type " + std::to_string(type.code) + " of " + std::to_string(type.bits) +
         " bits";
}

std::string describe(Place place) {
  if (place.device_type == nb::device::cpu::value)
    return "cpu";
  bool gpu =
      place.device_type == nb::device::cuda::value || place.device_type == nb::device::rocm::value;
  return gpu ? "cuda:" + std::to_string(place.device_id) : "another kind of device";
}

/// One-byte formats come typed as bytes or as what they hold.
bool accepts(const MlaParameter &parameter, dtype type) {
  if (type == kTypes[parameter.type].dlpack)
    return true;
  if (parameter.type == MLA_E4M3 || parameter.type == MLA_E4M3FNUZ)
    return type == kTypes[MLA_U8].dlpack;
  if (parameter.type != MLA_U8 || parameter.rank == 0)
    return false;
  // Rows of a fixed size hold values, and the others hold scales.
  if (parameter.shape[parameter.rank - 1] != MLA_DYNAMIC &&
      (type.code == E4M3 || type.code == E2M1))
    return type.bits * type.lanes == 8;
  return type.code == E8M0;
}

/// The bytes from a tensor's start that are certainly its own.
std::span<const char> leadingBytes(const MlaTensor &tensor) {
  uint64_t count = 1;
  bool dense = true;
  for (uint32_t axis = tensor.rank; axis-- > 0;) {
    dense &= tensor.shape[axis] == 1 || static_cast<uint64_t>(tensor.strides[axis]) == count;
    count *= tensor.shape[axis];
  }
  size_t elements = dense ? count : std::min<uint64_t>(count, 1);
  return {static_cast<const char *>(tensor.data), elements * mlaTypeBytes(tensor.type)};
}

bool overlap(std::span<const char> a, std::span<const char> b) {
  return std::max(a.data(), b.data()) < std::min(a.data() + a.size(), b.data() + b.size());
}
} // namespace

MlaTensor mlac::python::adaptScalar(nb::handle number, const MlaParameter &parameter,
                                    Scalar &storage) {
  auto store = [&](auto &value) {
    // Only a float may be given as another kind of number.
    if (!nb::try_cast(number, value, std::is_floating_point_v<std::decay_t<decltype(value)>>))
      refuse(parameter.name, std::string("a number that fits ") + kTypes[parameter.type].name,
             nb::repr(number).c_str());
    return MlaTensor{.data = &value, .type = parameter.type, .rank = 0, .shape = {}, .strides = {}};
  };
  switch (parameter.type) {
  case MLA_BOOL:
    return store(storage.emplace<bool>());
  case MLA_I32:
    return store(storage.emplace<int32_t>());
  case MLA_I64:
    return store(storage.emplace<int64_t>());
  case MLA_F32:
    return store(storage.emplace<float>());
  default:
    return store(storage.emplace<double>());
  }
}

void mlac::python::checkApart(const MlaObject *object, std::span<const MlaTensor> tensors) {
  for (uint32_t result = 0; result < tensors.size(); ++result) {
    const MlaParameter &parameter = *mlaObjectParameter(object, result);
    if (parameter.direction != MLA_OUT)
      continue;
    std::span<const char> written = leadingBytes(tensors[result]);
    for (uint32_t other = 0; other < tensors.size(); ++other)
      if (other != result && overlap(written, leadingBytes(tensors[other])))
        refuse(parameter.name, "memory of its own",
               std::string("that of '") + mlaObjectParameter(object, other)->name + "'");
  }
}

bool mlac::python::isAt(const View &view, Place place) {
  return view.device.device_type == place.device_type &&
         (place.device_type == nb::device::cpu::value || view.device.device_id == place.device_id);
}

MlaTensor mlac::python::adapt(const View &view, const MlaParameter &parameter, Place place) {
  if (!isAt(view, place))
    refuse(parameter.name, "device " + describe(place), describe(view.device));
  if (!accepts(parameter, view.dtype))
    refuse(parameter.name, std::string("dtype ") + kTypes[parameter.type].name,
           describe(view.dtype));
  if (view.ndim > MLA_MAX_RANK)
    refuse(parameter.name, std::to_string(parameter.rank) + " axes", std::to_string(view.ndim));

  int surplus = view.ndim - static_cast<int>(parameter.rank);
  if (std::count(view.shape, view.shape + view.ndim, 1) < surplus)
    surplus = 0;
  MlaTensor tensor = {.data = static_cast<char *>(view.data) + view.byte_offset,
                      .type = parameter.type,
                      .rank = static_cast<uint32_t>(view.ndim - std::max(surplus, 0)),
                      .shape = {},
                      .strides = {}};
  // From the last axis, since a first axis of size 1 is a batch or a pool of one.
  for (int from = view.ndim, to = tensor.rank; from-- > 0;) {
    if (view.shape[from] == 1 && surplus-- > 0)
      continue;
    tensor.shape[--to] = view.shape[from];
    tensor.strides[to] = view.strides[from];
  }
  return tensor;
}
