//===- Safetensors.h - Reads and writes tensor files ------------*- C++ -*-===//
//
// Nothing here throws. A function that fails says why in `error`.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SAFETENSORS_SAFETENSORS_H
#define MLA_SAFETENSORS_SAFETENSORS_H

#include "mla/Safetensors/Files.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

namespace mla::safetensors {

/// A dense, row-major, little-endian tensor that does not own its data.
struct Tensor {
  /// The format's name for the element type, such as "BF16" or "F8_E4M3".
  std::string dtype;
  std::vector<int64_t> shape;
  /// Not necessarily aligned.
  Bytes data;
};

using Tensors = std::map<std::string, Tensor, std::less<>>;

/// Zero for a type that this library does not know.
unsigned elementBits(std::string_view dtype);

/// The tensors point into `file`. Each of a known type has exactly the bytes
/// that its shape needs; one of an unknown type is passed along unchecked.
std::optional<Tensors> parse(Bytes file, std::string &error);

/// Does not commit the file.
[[nodiscard]] bool write(OutputFile &file, const Tensors &tensors, std::string &error);

/// Creates, writes and commits a file.
[[nodiscard]] bool save(const std::string &path, const Tensors &tensors, std::string &error);

} // namespace mla::safetensors

#endif // MLA_SAFETENSORS_SAFETENSORS_H
