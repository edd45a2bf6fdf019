//===- Opcodes.cpp - The table of implemented opcodes ---------------------===//

#include "ISA/Opcodes.h"

namespace mla::sim {

const Opcode *findOpcode(std::string_view mnemonic) {
  // Never destroyed, since a thread may still be running a kernel when the process exits.
  static const OpcodeTable &table = *new OpcodeTable([] {
    OpcodeTable opcodes;
    for (auto define : {defineControl, defineScalarAlu, defineScalarMemory, defineVectorInteger,
                        defineVectorFloat, defineVectorCompare, defineConversions, definePacked,
                        defineCrossLane, defineMatrix, defineDataShare, defineVectorMemory})
      define(opcodes);
    return opcodes;
  }());
  auto entry = table.find(std::string(mnemonic));
  return entry == table.end() ? nullptr : &entry->second;
}

} // namespace mla::sim
