//===- Files.h - Mapped input and all-or-nothing output ---------*- C++ -*-===//
//
// Nothing here throws. A function that fails says why in `error`.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SAFETENSORS_FILES_H
#define MLA_SAFETENSORS_FILES_H

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace mla::safetensors {

using Bytes = std::span<const std::byte>;

/// A file's contents, mapped read-only. A pipe is read into memory instead.
class InputFile {
public:
  static std::unique_ptr<InputFile> open(const std::string &path, std::string &error);
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  Bytes bytes() const { return contents; }

  /// Copies a part of the file and lets go of its pages on the way, so that the
  /// process does not hold the data twice. The part stays readable.
  void copyOut(Bytes part, std::byte *destination) const;

private:
  InputFile() = default;

  Bytes contents;
  bool mapped = false;
  std::vector<std::byte> streamed;
};

/// Written under a temporary name, and renamed by `commit`: until then, and on
/// any failure, whatever was at the path stays as it was. A signal that ends the
/// process removes the temporary. A path that is no
/// regular file, such as a pipe, or that names an open descriptor, such as
/// /dev/stdout, is written directly.
class OutputFile {
public:
  static std::unique_ptr<OutputFile> create(const std::string &path, std::string &error);
  OutputFile(const OutputFile &) = delete;
  OutputFile &operator=(const OutputFile &) = delete;
  ~OutputFile();

  [[nodiscard]] bool write(Bytes bytes, std::string &error);
  [[nodiscard]] bool commit(std::string &error);

private:
  OutputFile() = default;

  std::string path, temporaryPath;
  int descriptor = -1;
};

/// Writes an `OutputFile` in one step.
[[nodiscard]] bool saveBytes(const std::string &path, Bytes bytes, std::string &error);

/// Whether two paths lead to one regular file, or would once it is written.
bool isSameFile(const std::string &first, const std::string &second);

} // namespace mla::safetensors

#endif // MLA_SAFETENSORS_FILES_H
