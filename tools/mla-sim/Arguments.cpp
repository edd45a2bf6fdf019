//===- Arguments.cpp - Kernel arguments given on the command line ---------===//

#include "Arguments.h"

#include "Options.h"

#include <cstring>
#include <filesystem>
#include <fstream>

namespace mla::sim {

std::vector<char> readFile(const std::string &path) {
  std::error_code error;
  uintmax_t size = std::filesystem::file_size(path, error);
  if (error)
    throw std::runtime_error("cannot read " + path + ": " + error.message());
  std::vector<char> bytes(size);
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size)))
    throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
  return bytes;
}

template <typename T>
void Arguments::appendValue(T value) {
  size_t offset = (packed.size() + sizeof value - 1) / sizeof value * sizeof value;
  packed.resize(offset + sizeof value);
  std::memcpy(&packed[offset], &value, sizeof value);
}

void Arguments::appendBuffer(FileBuffer buffer) {
  appendValue(buffers.emplace_back(std::move(buffer)).bytes.data());
}

void Arguments::append(const std::string &text) {
  auto [kind, value] = splitAt(text, '=');
  if (kind == "i32") {
    appendValue(parseNumber<int32_t>(value, text));
  } else if (kind == "u32") {
    appendValue(parseNumber<uint32_t>(value, text));
  } else if (kind == "i64") {
    appendValue(parseNumber<int64_t>(value, text));
  } else if (kind == "u64") {
    appendValue(parseNumber<uint64_t>(value, text));
  } else if (kind == "f32") {
    appendValue(parseNumber<float>(value, text));
  } else if (kind == "f64") {
    appendValue(parseNumber<double>(value, text));
  } else if (kind == "pad") {
    packed.resize(packed.size() + parseNumber<uint16_t>(value, text));
  } else if (kind == "in" || kind == "inout") {
    appendBuffer({value, readFile(value), kind == "inout"});
  } else if (size_t colon = value.rfind(':'); kind == "out" && colon != std::string::npos) {
    auto size = parseNumber<size_t>(value.substr(colon + 1), text);
    appendBuffer({value.substr(0, colon), std::vector<char>(size, '\xff'), true});
  } else {
    throw std::runtime_error("'" + text + "' is not a kernel argument; see --help");
  }
}

} // namespace mla::sim
