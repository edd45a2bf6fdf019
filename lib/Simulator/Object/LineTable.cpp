//===- LineTable.cpp - The source line of each address --------------------===//

#include "Object/LineTable.h"

#include "Error.h"

#include "llvm/DebugInfo/DWARF/DWARFContext.h"
#include "llvm/DebugInfo/DWARF/DWARFDebugLine.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <algorithm>

namespace mla::sim {
namespace {

using namespace llvm::dwarf;

constexpr uint8_t addressBytes = 8;

/// A version 5 header says in which forms it gives directories and files. LLVM 22 crashes on many
/// that no producer uses, so this looks at them first.
class HeaderCheck {
public:
  HeaderCheck(const llvm::DataExtractor &data, uint64_t offset) : data(data), cursor(offset) {}

  bool passes() {
    bool isUsual = hasUsualHeader();
    return !llvm::errorToBool(cursor.takeError()) && isUsual;
  }

private:
  bool hasUsualHeader() {
    constexpr unsigned bytesBeforeOpcodeBase = 11;
    if (data.getU32(cursor) >= DW_LENGTH_lo_reserved)
      return false;
    if (data.getU16(cursor) < 5)
      return true;
    data.skip(cursor, bytesBeforeOpcodeBase);
    data.skip(cursor, std::max<unsigned>(data.getU8(cursor), 1) - 1);
    if (data.getU8(cursor) != 1 || data.getULEB128(cursor) != DW_LNCT_path)
      return false;
    uint64_t form = data.getULEB128(cursor);
    for (uint64_t directories = data.getULEB128(cursor); directories != 0 && cursor; --directories)
      skipString(form);
    bool isUsual = isUsualField(DW_LNCT_path, form);
    for (unsigned fields = data.getU8(cursor); fields != 0; --fields) {
      uint64_t content = data.getULEB128(cursor);
      isUsual &= isUsualField(content, data.getULEB128(cursor));
    }
    return isUsual;
  }

  void skipString(uint64_t form) {
    if (form == DW_FORM_string)
      data.getCStr(cursor);
    else
      data.skip(cursor, 4);
  }

  static bool isUsualField(uint64_t content, uint64_t form) {
    if (content == DW_LNCT_path || content == DW_LNCT_LLVM_source)
      return form == DW_FORM_string || form == DW_FORM_line_strp;
    return form == (content == DW_LNCT_MD5 ? DW_FORM_data16 : DW_FORM_udata);
  }

  const llvm::DataExtractor &data;
  llvm::DataExtractor::Cursor cursor;
};

/// Line 0 marks code that belongs to no line.
std::string describe(const llvm::DWARFDebugLine::LineTable &table,
                     const llvm::DWARFDebugLine::Row &row) {
  constexpr size_t longestPath = 256;
  std::string file;
  if (row.Line == 0 || !table.getFileNameByIndex(
                           row.File, /*CompDir=*/"",
                           llvm::DILineInfoSpecifier::FileLineInfoKind::RelativeFilePath, file))
    return "";
  // Reports are UTF-8, with one finding on each line.
  file.erase(0, file.size() - std::min(file.size(), longestPath));
  std::ranges::replace_if(file, [](unsigned char c) { return c < ' '; }, '?');
  return concat(llvm::json::isUTF8(file) ? file : llvm::json::fixUTF8(file), ":", row.Line);
}

} // namespace

LineTable::LineTable(const std::map<std::string_view, std::string_view> &sections) {
  if (!sections.contains(".debug_line"))
    return;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> buffers;
  if (auto strings = sections.find(".debug_line_str"); strings != sections.end())
    buffers["debug_line_str"] =
        llvm::MemoryBuffer::getMemBuffer(strings->second, "", /*RequiresNullTerminator=*/false);
  auto context = llvm::DWARFContext::create(buffers, addressBytes, /*isLittleEndian=*/true,
                                            llvm::consumeError, llvm::consumeError);

  // The tables are read on their own, since an assembler may write no compile unit for them.
  llvm::DWARFDataExtractor data(sections.at(".debug_line"), /*IsLittleEndian=*/true, addressBytes);
  llvm::DWARFDebugLine::SectionParser parser(data, *context, context->normal_units());
  while (!parser.done() && HeaderCheck(data, parser.getOffset()).passes()) {
    llvm::DWARFDebugLine::LineTable table =
        parser.parseNext(llvm::consumeError, llvm::consumeError);
    for (const llvm::DWARFDebugLine::Row &row : table.Rows) {
      if (row.EndSequence)
        rows.try_emplace(row.Address.Address);
      else
        rows[row.Address.Address] = describe(table, row);
    }
  }
}

std::string_view LineTable::at(uint64_t address) const {
  auto next = rows.upper_bound(address);
  return next == rows.begin() ? std::string_view() : std::prev(next)->second;
}

} // namespace mla::sim
