//===- Safetensors.cpp - Reads and writes tensor files --------------------===//
//
// A file is a 64-bit header length, a JSON header, and the tensors' bytes, which
// must follow one another without gaps up to the end of the file.
//
//===----------------------------------------------------------------------===//

#include "mla/Safetensors/Safetensors.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <nlohmann/json.hpp>

using namespace mla::safetensors;
using Json = nlohmann::json;
using std::to_string;

static_assert(std::endian::native == std::endian::little);

static constexpr uint64_t maxHeaderBytes = 16 << 20;
static constexpr int maxNesting = 8;
static constexpr size_t dataAlignment = 256;

unsigned mla::safetensors::elementBits(std::string_view dtype) {
  static constexpr std::pair<std::string_view, unsigned> widths[] = {
      {"F4", 4},          {"F6_E2M3", 6},     {"F6_E3M2", 6}, {"BOOL", 8},    {"U8", 8},
      {"I8", 8},          {"F8_E4M3", 8},     {"F8_E5M2", 8}, {"F8_E8M0", 8}, {"U16", 16},
      {"I16", 16},        {"F16", 16},        {"BF16", 16},   {"U32", 32},    {"I32", 32},
      {"F32", 32},        {"U64", 64},        {"I64", 64},    {"F64", 64},    {"C64", 64},
      {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8},
  };
  for (auto [name, bits] : widths)
    if (name == dtype)
      return bits;
  return 0;
}

static std::nullopt_t fail(std::string &error, std::string reason) {
  error = std::move(reason);
  return std::nullopt;
}

/// Runs before the JSON parser, which would spend memory on each level.
static bool nestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size() && depth <= maxNesting; ++i) {
    char c = text[i];
    if (c == '"')
      inString = !inString;
    else if (inString)
      i += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > maxNesting;
}

static std::optional<std::string_view> findHeader(Bytes file, std::string &error) {
  uint64_t length = 0;
  if (file.size() < sizeof length)
    return fail(error, "not a safetensors file: it has only " + to_string(file.size()) + " bytes");
  std::memcpy(&length, file.data(), sizeof length);
  if (length > maxHeaderBytes)
    return fail(error, "not a safetensors file: expected a header of at most " +
                           to_string(maxHeaderBytes) + " bytes, found " + to_string(length));
  if (length > file.size() - sizeof length)
    return fail(error, "the file is truncated: it has " + to_string(file.size()) +
                           " bytes, but its header alone takes " + to_string(length));
  return std::string_view(reinterpret_cast<const char *>(file.data()) + sizeof length, length);
}

static std::optional<std::vector<int64_t>> readSizes(const Json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  std::vector<int64_t> sizes;
  for (const Json &size : *list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > INT64_MAX)
      return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

static bool fillsItsBytes(const Tensor &tensor) {
  uint64_t bits = elementBits(tensor.dtype);
  if (bits == 0)
    return true;
  if (std::ranges::count(tensor.shape, 0))
    return tensor.data.empty();
  for (int64_t size : tensor.shape)
    if (__builtin_mul_overflow(bits, size, &bits))
      return false;
  return bits == 8 * tensor.data.size();
}

static std::optional<Tensor> readTensor(const Json &entry, Bytes data, std::string &error) {
  auto dtype = entry.find("dtype");
  if (dtype == entry.end() || !dtype->is_string())
    return fail(error, "expected a string as its 'dtype'");
  auto shape = readSizes(entry, "shape");
  if (!shape)
    return fail(error, "expected a list of non-negative integers as its 'shape'");
  auto offsets = readSizes(entry, "data_offsets");
  if (!offsets || offsets->size() != 2 || offsets->front() > offsets->back())
    return fail(error, "expected a begin and an end as its 'data_offsets'");
  size_t begin = offsets->front(), end = offsets->back();
  if (end > data.size())
    return fail(error, "the file is truncated: the tensor ends at byte " + to_string(end) +
                           " of the data, but there are only " + to_string(data.size()));
  Tensor tensor = {dtype->get<std::string>(), std::move(*shape), data.subspan(begin, end - begin)};
  if (!fillsItsBytes(tensor))
    return fail(error, "its " + to_string(end - begin) + " bytes are not what " + tensor.dtype +
                           " of shape " + Json(tensor.shape).dump() + " takes");
  return tensor;
}

/// This also catches a name that is used twice, since one of the two is dropped.
static bool tileExactly(const Tensors &tensors, Bytes data) {
  std::vector<std::pair<size_t, size_t>> parts;
  for (const auto &[name, tensor] : tensors)
    if (!tensor.data.empty())
      parts.emplace_back(tensor.data.data() - data.data(), tensor.data.size());
  std::ranges::sort(parts);
  size_t end = 0;
  for (auto [offset, size] : parts) {
    if (offset != end)
      return false;
    end += size;
  }
  return end == data.size();
}

std::optional<Tensors> mla::safetensors::parse(Bytes file, std::string &error) {
  std::optional<std::string_view> text = findHeader(file, error);
  if (!text)
    return std::nullopt;
  if (nestsTooDeeply(*text))
    return fail(error, "the header nests more than " + to_string(maxNesting) + " levels deep");
  Json header = Json::parse(*text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return fail(error, "not a safetensors file: its header is not a JSON object");

  Bytes data = file.subspan(sizeof(uint64_t) + text->size());
  Tensors tensors;
  for (auto entry = header.begin(); entry != header.end(); ++entry) {
    if (entry.key() == "__metadata__")
      continue;
    std::optional<Tensor> tensor = readTensor(entry.value(), data, error);
    if (!tensor)
      return fail(error, "tensor '" + entry.key() + "': " + error);
    tensors.emplace(entry.key(), std::move(*tensor));
  }
  if (!tileExactly(tensors, data))
    return fail(error, "the tensors overlap, share a name, or leave some of the " +
                           to_string(data.size()) + " bytes of data unused");
  return tensors;
}

bool mla::safetensors::write(OutputFile &file, const Tensors &tensors, std::string &error) {
  // Wider elements go first, which leaves every tensor aligned.
  std::vector<const Tensors::value_type *> order;
  for (const auto &entry : tensors)
    order.push_back(&entry);
  std::ranges::sort(order, std::greater(), [](const auto *entry) {
    return std::pair(elementBits(entry->second.dtype), std::string_view(entry->first));
  });

  Json header = Json::object();
  size_t offset = 0;
  for (const auto *entry : order) {
    const auto &[name, tensor] = *entry;
    header[name] = {{"dtype", tensor.dtype},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + tensor.data.size()}}};
    offset += tensor.data.size();
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  text.append(-(sizeof(uint64_t) + text.size()) % dataAlignment, ' ');
  uint64_t length = text.size();
  return file.write(std::as_bytes(std::span(&length, 1)), error) &&
         file.write(std::as_bytes(std::span(text)), error) &&
         std::ranges::all_of(
             order, [&](const auto *entry) { return file.write(entry->second.data, error); });
}

bool mla::safetensors::save(const std::string &path, const Tensors &tensors, std::string &error) {
  std::unique_ptr<OutputFile> file = OutputFile::create(path, error);
  return file && write(*file, tensors, error) && file->commit(error);
}
