//===- Opcodes.h - The table of implemented opcodes -----------------------===//

#ifndef MLA_SIMULATOR_ISA_OPCODES_H
#define MLA_SIMULATOR_ISA_OPCODES_H

#include "Chip.h"
#include "Decode/Instruction.h"

#include <string_view>
#include <unordered_map>

namespace mla::sim {

/// Keys are mnemonics without an encoding suffix.
using OpcodeTable = std::unordered_map<std::string, Opcode>;

/// What the mnemonic does on `chip`, or null if the simulator does not implement it.
const Opcode *findOpcode(const Chip &chip, std::string_view mnemonic);

void defineControl(OpcodeTable &table);
void defineScalarAlu(OpcodeTable &table);
void defineScalarMemory(OpcodeTable &table);
void defineVectorInteger(OpcodeTable &table);
void defineVectorFloat(OpcodeTable &table);
void defineVectorCompare(OpcodeTable &table);
void definePacked(OpcodeTable &table);
void defineCrossLane(OpcodeTable &table);
void defineDataShare(OpcodeTable &table);

void defineConversions(OpcodeTable &table, const Chip &chip);
void defineMatrix(OpcodeTable &table, const Chip &chip);
void defineVectorMemory(OpcodeTable &table, const Chip &chip);

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_OPCODES_H
