//===- Arguments.h - Kernel arguments given on the command line -----------===//

#ifndef MLA_TOOLS_SIM_ARGUMENTS_H
#define MLA_TOOLS_SIM_ARGUMENTS_H

#include <list>
#include <span>
#include <string>
#include <vector>

namespace mla::sim {

/// Both throw std::runtime_error, naming the file.
std::vector<char> readFile(const std::string &path);

struct FileBuffer {
  std::string path;
  std::vector<char> bytes;
  bool writable;
};

class Arguments {
public:
  /// Appends one argument, such as "u32=7" or "in=a.bin".
  void append(const std::string &text);

  /// What the kernel is given.
  std::vector<char> packed;
  /// What the pointers in it point to.
  std::list<FileBuffer> buffers;

private:
  template <typename T>
  void appendValue(T value);
  void appendBuffer(FileBuffer buffer);
};

} // namespace mla::sim

#endif // MLA_TOOLS_SIM_ARGUMENTS_H
