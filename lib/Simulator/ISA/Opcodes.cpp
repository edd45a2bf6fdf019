//===- Opcodes.cpp - The table of implemented opcodes ---------------------===//

#include "ISA/Opcodes.h"

#include <map>
#include <mutex>

namespace mla::sim {

static const OpcodeTable &tableOf(const Chip &chip) {
  // Never destroyed, since a thread may still be running a kernel when the process exits.
  static auto &tables = *new std::map<const Chip *, OpcodeTable>;
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  OpcodeTable &table = tables[&chip];
  if (!table.empty())
    return table;
  for (auto define :
       {defineControl, defineScalarAlu, defineScalarMemory, defineVectorInteger, defineVectorFloat,
        defineVectorCompare, definePacked, defineCrossLane, defineDataShare})
    define(table);
  for (auto define : {defineConversions, defineMatrix, defineVectorMemory})
    define(table, chip);
  return table;
}

const Opcode *findOpcode(const Chip &chip, std::string_view mnemonic) {
  const OpcodeTable &table = tableOf(chip);
  auto entry = table.find(std::string(mnemonic));
  return entry == table.end() ? nullptr : &entry->second;
}

} // namespace mla::sim
