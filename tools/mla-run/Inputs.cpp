//===- Inputs.cpp - Takes tensors as people save them ---------------------===//

#include "Inputs.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

using namespace mla;
using namespace mla::run;

const char *mla::run::dtypeOf(MlaType type) {
  static constexpr const char *names[] = {"BF16", "F16", "F32", "I32",         "F8_E4M3", "U8",
                                          "F64",  "I64", "I8",  "F8_E4M3FNUZ", "BOOL"};
  return names[type];
}

static std::vector<std::string_view> acceptedDtypes(const MlaParameter &parameter) {
  switch (parameter.type) {
  case MLA_I32:
    return {"I32", "I64"};
  case MLA_I64:
    return {"I64", "I32"};
  case MLA_F32:
    // Scales and sinks take the type of what they were computed from.
    if (parameter.direction == MLA_IN && parameter.rank <= 1)
      return {"F32", "F64", "BF16", "F16"};
    return {"F32"};
  case MLA_E4M3:
  case MLA_E4M3FNUZ:
    return {dtypeOf(parameter.type), "U8"};
  case MLA_U8:
    // A packed row of fixed size that mixes formats is often saved as fp8. A row
    // of scales must not be: fp8 scales belong to another block format.
    if (parameter.rank && parameter.shape[parameter.rank - 1] != MLA_DYNAMIC)
      return {"U8", "F4", "F8_E8M0", "F8_E4M3"};
    return {"U8", "F4", "F8_E8M0"};
  default:
    return {dtypeOf(parameter.type)};
  }
}

static std::string join(const auto &items, std::string_view separator) {
  std::ostringstream text;
  for (size_t i = 0; i < items.size(); ++i)
    text << (i ? separator : "") << items[i];
  return text.str();
}

/// Counts 4-bit elements in bytes, and drops or adds axes of size 1 if that gives the right rank.
static std::vector<int64_t> adaptShape(const MlaParameter &parameter,
                                       const safetensors::Tensor &stored) {
  std::vector<int64_t> shape = stored.shape;
  if (stored.dtype == "F4") {
    if (shape.empty() || shape.back() % 2)
      refuse("tensor '", parameter.name, "': expected rows of whole bytes, found F4 of shape [",
             join(shape, ", "), "]");
    shape.back() /= 2;
  }
  if (shape.empty() && parameter.rank == 1 && parameter.shape[0] == 1)
    return {1};
  if (shape.size() > MLA_MAX_RANK)
    refuse("tensor '", parameter.name, "': expected rank ", parameter.rank, ", found ",
           shape.size());
  std::vector<int64_t> squeezed = shape;
  for (size_t axis = shape.size(); axis-- > 0 && squeezed.size() > parameter.rank;)
    if (shape[axis] == 1)
      squeezed.erase(squeezed.begin() + axis);
  return squeezed.size() == parameter.rank ? squeezed : shape;
}

static std::vector<int32_t> narrow(const char *name, safetensors::Bytes data) {
  std::vector<int32_t> entries(data.size() / sizeof(int64_t));
  for (size_t i = 0; i < entries.size(); ++i) {
    int64_t wide = 0;
    std::memcpy(&wide, &data[i * sizeof wide], sizeof wide);
    entries[i] = static_cast<int32_t>(wide);
    if (entries[i] != wide)
      refuse("tensor '", name, "': expected entry ", i, " to fit in 32 bits, found ", wide);
  }
  return entries;
}

static std::vector<int64_t> widen(safetensors::Bytes data) {
  std::vector<int64_t> entries(data.size() / sizeof(int32_t));
  for (size_t i = 0; i < entries.size(); ++i) {
    int32_t entry = 0;
    std::memcpy(&entry, &data[i * sizeof entry], sizeof entry);
    entries[i] = entry;
  }
  return entries;
}

static double fromHalf(uint16_t bits) {
  int exponent = bits >> 10 & 0x1F, fraction = bits & 0x3FF;
  double magnitude = exponent == 0x1F ? (fraction ? NAN : INFINITY)
                     : exponent       ? std::ldexp(0x400 + fraction, exponent - 25)
                                      : std::ldexp(fraction, -24);
  return bits >> 15 ? -magnitude : magnitude;
}

static std::vector<float> toFloats(const char *name, const safetensors::Tensor &stored) {
  size_t width = stored.dtype == "F64" ? 8 : 2;
  std::vector<float> entries(stored.data.size() / width);
  for (size_t i = 0; i < entries.size(); ++i) {
    uint64_t bits = 0;
    std::memcpy(&bits, &stored.data[i * width], width);
    double value = stored.dtype == "F64" ? std::bit_cast<double>(bits)
                   : stored.dtype == "F16"
                       ? fromHalf(bits)
                       : std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
    if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max())
      refuse("tensor '", name, "': expected entry ", i, " to fit in F32, found ", value);
    entries[i] = static_cast<float>(value);
  }
  return entries;
}

/// Names the formats that are commonly taken for safetensors.
static const char *adviceFor(safetensors::Bytes file) {
  std::string_view text(reinterpret_cast<const char *>(file.data()), file.size());
  if (text.starts_with("PK\3\4") || text.starts_with("\x93NUMPY"))
    return "; it looks like the work of torch.save or NumPy, so use safetensors' save_file";
  if (text.starts_with("\x1F\x8B"))
    return "; it looks like gzip, so unpack it first";
  if (text.starts_with("version https://git-lfs"))
    return "; it is a Git LFS pointer, so run `git lfs pull` first";
  return "";
}

Inputs::Inputs(const std::string &path) : path(path) {
  std::string error;
  file = safetensors::InputFile::open(path, error);
  if (!file)
    refuse("--input: ", error);
  std::optional<safetensors::Tensors> parsed = safetensors::parse(file->bytes(), error);
  if (!parsed)
    refuse(path, ": ", error, adviceFor(file->bytes()));
  tensors = std::move(*parsed);
}

const safetensors::Tensor &Inputs::stored(const MlaParameter &parameter) const {
  if (auto found = tensors.find(parameter.name); found != tensors.end())
    return found->second;
  constexpr size_t mostListed = 20;
  std::vector<std::string_view> names;
  for (auto next = tensors.begin(); next != tensors.end() && names.size() <= mostListed; ++next)
    names.push_back(names.size() < mostListed ? std::string_view(next->first) : "...");
  refuse("tensor '", parameter.name, "' is missing from ", path, ", which holds ",
         names.empty() ? "no tensors" : join(names, ", "));
}

MlaTensor Inputs::take(const MlaParameter &parameter) {
  const safetensors::Tensor &source = stored(parameter);
  std::vector<std::string_view> dtypes = acceptedDtypes(parameter);
  if (std::ranges::find(dtypes, source.dtype) == dtypes.end())
    refuse("tensor '", parameter.name, "': expected type ", join(dtypes, " or "), ", found ",
           source.dtype);

  std::vector<int64_t> shape = adaptShape(parameter, source);
  MlaTensor tensor = {};
  tensor.type = parameter.type;
  tensor.rank = shape.size();
  std::ranges::copy(shape, tensor.shape);
  mlaTensorSetDenseStrides(&tensor);
  if (parameter.type == MLA_I32 && source.dtype == "I64")
    tensor.data = narrowed.emplace_back(narrow(parameter.name, source.data)).data();
  else if (parameter.type == MLA_I64 && source.dtype == "I32")
    tensor.data = widened.emplace_back(widen(source.data)).data();
  else if (parameter.type == MLA_F32 && source.dtype != "F32")
    tensor.data = converted.emplace_back(toFloats(parameter.name, source)).data();
  else
    tensor.data = const_cast<std::byte *>(source.data.data());
  return tensor;
}

void Inputs::copyOut(const MlaTensor &tensor, void *destination) const {
  safetensors::Bytes data(static_cast<const std::byte *>(tensor.data), byteCount(tensor));
  auto *target = static_cast<std::byte *>(destination);
  // Indices and scales are small, and may be a converted copy rather than a part of the file.
  if (tensor.type == MLA_I32 || tensor.type == MLA_I64 ||
      (tensor.type == MLA_F32 && tensor.rank <= 1))
    std::ranges::copy(data, target);
  else
    file->copyOut(data, target);
}
