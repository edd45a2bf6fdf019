//===- SafetensorsFuzzer.cpp - Fuzzes the reader of tensor files ----------===//

#include "mla/Safetensors/Safetensors.h"

#include <cassert>
#include <cstring>
#include <numeric>

using namespace mla::safetensors;

static void checkFile(Bytes file) {
  std::string error;
  std::optional<Tensors> tensors = parse(file, error);
  assert(tensors.has_value() == error.empty());
  for (const auto &[name, tensor] : tensors.value_or(Tensors())) {
    assert(file.data() <= tensor.data.data());
    assert(tensor.data.data() + tensor.data.size() <= file.data() + file.size());
    uint64_t bits = elementBits(tensor.dtype);
    assert(!bits || std::accumulate(tensor.shape.begin(), tensor.shape.end(), bits,
                                    std::multiplies()) == 8 * tensor.data.size());
  }
}

/// Also tries the input with its header length repaired, to end at the last
/// brace, since few mutations of the header would get past a stale length.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  Bytes input = std::as_bytes(std::span(data, size));
  checkFile(input);
  size_t brace = std::string_view(reinterpret_cast<const char *>(data), size).rfind('}');
  if (brace != std::string_view::npos && brace >= sizeof(uint64_t)) {
    std::vector<std::byte> repaired(input.begin(), input.end());
    uint64_t length = brace + 1 - sizeof length;
    std::memcpy(repaired.data(), &length, sizeof length);
    checkFile(repaired);
  }
  return 0;
}
