//===- LineTable.h - The source line of each address ----------------------===//

#ifndef MLA_SIMULATOR_OBJECT_LINETABLE_H
#define MLA_SIMULATOR_OBJECT_LINETABLE_H

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace mla::sim {

class LineTable {
public:
  LineTable() = default;
  /// Takes an object's DWARF sections by name. What is malformed in them is left out, since the
  /// kernels can run without it.
  explicit LineTable(const std::map<std::string_view, std::string_view> &sections);

  /// "file:line", or empty.
  std::string_view at(uint64_t address) const;

private:
  /// Each holds from its address to the next.
  std::map<uint64_t, std::string> rows;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_OBJECT_LINETABLE_H
