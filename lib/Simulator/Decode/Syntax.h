//===- Syntax.h - The disassembler's text, split into its parts -----------===//
//
// The printed text is a steadier interface than LLVM's MCInst, whose operands
// are unnamed and hide modifiers in shared bit fields.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_DECODE_SYNTAX_H
#define MLA_SIMULATOR_DECODE_SYNTAX_H

#include "Decode/Instruction.h"

#include <optional>
#include <string_view>

namespace mla::sim {

/// An opcode's binder takes operands and modifiers from here. Anything that it leaves behind is
/// something the simulator does not implement, so nothing is ever silently ignored.
class Syntax {
public:
  /// `text` must outlive this object.
  Syntax(std::string_view text, uint32_t firstWord);

  /// Without the suffix that names the encoding.
  std::string_view mnemonic() const { return name; }
  /// For fields whose text is harder to read than their bits.
  uint32_t encoding() const { return firstWord; }
  size_t operandsLeft() const { return operands.size() - nextOperand; }

  /// The next operand. A constant gets the bits that it has as a `type`.
  Operand takeOperand(Type type = Type::B32);
  /// The value of `key:value` or `key(value)`; empty for a bare `key`.
  std::optional<std::string_view> take(std::string_view key);
  bool takeFlag(std::string_view key) { return take(key).has_value(); }
  std::optional<int64_t> takeInteger(std::string_view key);
  /// The entries of `key:[a,b,...]`; empty if it is absent.
  std::vector<unsigned> takeList(std::string_view key);
  /// The same, with entry i as bit i.
  unsigned takeBits(std::string_view key, unsigned absent = 0);

  /// Fails if anything has not been taken.
  void checkAllTaken() const;

private:
  struct Modifier {
    std::string_view key;
    std::string_view value;
  };

  std::string_view name;
  uint32_t firstWord;
  std::vector<std::string_view> operands;
  size_t nextOperand = 0;
  std::vector<Modifier> modifiers;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_DECODE_SYNTAX_H
