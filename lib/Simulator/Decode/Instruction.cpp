//===- Instruction.cpp - An instruction, decoded once and ready to run ----===//

#include "Decode/Instruction.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {

std::string Instruction::nameOf(unsigned id) const {
  if (id >= numScalarRegisters) {
    unsigned reg = id - numScalarRegisters;
    auto namesAsAgpr = [&](const Operand &operand) {
      return operand.isAgpr && reg - operand.reg < operand.count;
    };
    bool isAgpr =
        std::ranges::any_of(sources, namesAsAgpr) || std::ranges::any_of(results, namesAsAgpr);
    return isAgpr ? concat("a", reg - firstAgpr) : concat("v", reg);
  }
  if (id == m0Register)
    return "m0";
  if (id / 2 == vccRegister / 2)
    return "vcc";
  return id >= execRegister ? "exec" : concat("s", id);
}

void Instruction::findUses() {
  uses.clear();
  vgprsNeeded = registersNeeded = 0;
  auto add = [&](const Operand &operand, Role role) {
    if (operand.isScalar())
      uses.push_back({.first = operand.reg, .count = operand.count, .role = role});
    if (!operand.isVector())
      return;
    uses.push_back({.first = static_cast<uint16_t>(numScalarRegisters + operand.reg),
                    .count = operand.count,
                    .role = role});
    registersNeeded = std::max<uint16_t>(registersNeeded, operand.reg + operand.count);
    if (!operand.isAgpr)
      vgprsNeeded = std::max<uint16_t>(vgprsNeeded, operand.reg + operand.count);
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

void Instruction::placeAgprs(unsigned first) {
  auto move = [&](Operand &operand) {
    if (operand.isAgpr)
      operand.reg += first - firstAgpr;
  };
  std::ranges::for_each(sources, move);
  std::ranges::for_each(results, move);
  firstAgpr = first;
  findUses();
}

std::string Instruction::describe() const {
  return concat("`", text, "` at ", hex(address), source.empty() ? "" : concat(" (", source, ")"));
}

} // namespace mla::sim
