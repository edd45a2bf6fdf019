//===- Instruction.cpp - An instruction, decoded once and ready to run ----===//

#include "Decode/Instruction.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {

std::string registerName(unsigned id) {
  if (id >= numScalarRegisters + firstAgpr)
    return concat("a", id - numScalarRegisters - firstAgpr);
  if (id >= numScalarRegisters)
    return concat("v", id - numScalarRegisters);
  if (id == m0Register)
    return "m0";
  if (id / 2 == vccRegister / 2)
    return "vcc";
  return id >= execRegister ? "exec" : concat("s", id);
}

void Instruction::findUses() {
  uses.clear();
  auto add = [&](const Operand &operand, Role role) {
    if (operand.isScalar())
      uses.push_back({.first = operand.reg, .count = operand.count, .role = role});
    if (!operand.isVector())
      return;
    uses.push_back({.first = static_cast<uint16_t>(numScalarRegisters + operand.reg),
                    .count = operand.count,
                    .role = role});
    uint16_t &needed = operand.reg < firstAgpr ? vgprsNeeded : agprsNeeded;
    needed = std::max<uint16_t>(needed, operand.reg % firstAgpr + operand.count);
  };
  for (const Operand &source : sources)
    add(source, source.role);
  if (has(ReadsVcc))
    add(Operand::scalar(vccRegister, 2), Role::Source);
  if (memory.toLds)
    add(Operand::scalar(m0Register, 1), Role::Source);
  if (alu.rest == AluModifiers::Rest::Keep)
    add(results[0], Role::Source);
  for (const Operand &result : results)
    add(result, Role::Result);
  if (has(WritesExec))
    add(Operand::scalar(execRegister, 2), Role::Result);
}

std::string Instruction::describe() const { return concat("`", text, "` at ", hex(address)); }

} // namespace mla::sim
