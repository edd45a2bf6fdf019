//===- Syntax.cpp - The disassembler's text, split into its parts ---------===//

#include "Decode/Syntax.h"

#include "Error.h"

#include <algorithm>

namespace mla::sim {
namespace {

bool removePrefix(std::string_view &text, std::string_view prefix) {
  bool found = text.starts_with(prefix);
  text.remove_prefix(found ? prefix.size() : 0);
  return found;
}

bool removeSuffix(std::string_view &text, std::string_view suffix) {
  bool found = text.ends_with(suffix);
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

bool unwrap(std::string_view &text, std::string_view open, std::string_view close) {
  return removePrefix(text, open) && removeSuffix(text, close);
}

/// Splits at commas and spaces outside brackets.
std::vector<std::string_view> split(std::string_view text) {
  std::vector<std::string_view> tokens;
  int depth = 0;
  size_t start = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    char c = i < text.size() ? text[i] : ' ';
    depth += static_cast<int>(c == '[' || c == '(') - static_cast<int>(c == ']' || c == ')');
    if (i < text.size() && (depth != 0 || (c != ' ' && c != ',')))
      continue;
    if (i > start)
      tokens.push_back(text.substr(start, i - start));
    start = i + 1;
  }
  return tokens;
}

template <typename T, typename... Base>
T parseNumber(std::string_view text, Base... base) {
  T value{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  if (error != std::errc() || end != text.end())
    fail("cannot read '", text, "' as a number");
  return value;
}

int64_t parseInteger(std::string_view text) {
  bool negative = removePrefix(text, "-");
  int base = removePrefix(text, "0x") ? 16 : 10;
  auto magnitude = parseNumber<uint64_t>(text, base);
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

bool startsWithDigit(std::string_view text) {
  return !text.empty() && text[0] >= '0' && text[0] <= '9';
}

bool isNumber(std::string_view text) {
  removePrefix(text, "-");
  return startsWithDigit(text);
}

uint64_t floatBits(double value, Type type) {
  switch (type) {
  case Type::F16:
  case Type::PairF16:
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  case Type::PairBF16:
    return std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16;
  case Type::B64:
  case Type::I64:
  case Type::F64:
    return std::bit_cast<uint64_t>(value);
  default:
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  }
}

/// Inline constants are printed in decimal, and 32-bit literals in hexadecimal.
uint64_t constantBits(std::string_view text, Type type) {
  if (text.find('.') != std::string_view::npos)
    return floatBits(parseNumber<double>(text), type);
  auto bits = static_cast<uint64_t>(parseInteger(text));
  bool isLiteral = text.starts_with("0x") && bits >> 32 == 0;
  if (isLiteral && type == Type::F64)
    return bits << 32;
  if (isLiteral && type == Type::I64)
    return static_cast<uint64_t>(int64_t{static_cast<int32_t>(bits)});
  return bits;
}

/// Reads "7" or "[4:7]" as registers of a kind that has `size` of them.
void parseRange(std::string_view text, unsigned size, Operand &operand) {
  unwrap(text, "[", "]");
  size_t colon = text.find(':');
  auto first = parseNumber<unsigned>(text.substr(0, colon));
  unsigned last =
      colon == std::string_view::npos ? first : parseNumber<unsigned>(text.substr(colon + 1));
  if (last < first || last >= size)
    fail("registers ", text, " do not exist");
  operand.reg = first;
  operand.count = last - first + 1;
}

bool isNumberedRegister(std::string_view text) {
  return text.size() > 1 && (text[0] == 's' || text[0] == 'v' || text[0] == 'a') &&
         (text[1] == '[' || startsWithDigit(text.substr(1)));
}

struct NamedRegister {
  std::string_view name;
  uint16_t reg;
  uint16_t count;
};
constexpr std::array<NamedRegister, 7> namedRegisters{{
    {"vcc", vccRegister, 2},
    {"vcc_lo", vccRegister, 1},
    {"vcc_hi", vccRegister + 1, 1},
    {"m0", m0Register, 1},
    {"exec", execRegister, 2},
    {"exec_lo", execRegister, 1},
    {"exec_hi", execRegister + 1, 1},
}};

Operand parseOperand(std::string_view text, Type type) {
  Operand operand;
  operand.type = type;
  operand.signExtend = unwrap(text, "sext(", ")");
  operand.negate = unwrap(text, "neg(", ")") || (!isNumber(text) && removePrefix(text, "-"));
  operand.absolute = unwrap(text, "|", "|");
  unwrap(text, "lit(", ")");

  if (isNumber(text)) {
    operand.kind = Operand::Kind::Constant;
    operand.value = constantBits(text, type);
  } else if (text == "src_shared_base" || text == "src_private_base") {
    operand.kind = Operand::Kind::Constant;
    operand.value = text == "src_shared_base" ? sharedAperture : privateAperture;
  } else if (isNumberedRegister(text)) {
    bool scalar = text[0] == 's';
    operand.kind = scalar ? Operand::Kind::Scalar : Operand::Kind::Vector;
    operand.isAgpr = text[0] == 'a';
    parseRange(text.substr(1), scalar ? numGeneralScalarRegisters : numNamedRegisters, operand);
  } else if (text != "off") {
    const auto *named = std::ranges::find(namedRegisters, text, &NamedRegister::name);
    if (named == namedRegisters.end())
      fail("the operand '", text, "' is not implemented");
    operand.kind = Operand::Kind::Scalar;
    operand.reg = named->reg;
    operand.count = named->count;
  }
  return operand;
}

bool isOperand(std::string_view token) {
  for (std::string_view prefix :
       {"-", "|", "neg(", "sext(", "lit(", "src_", "ttmp", "flat_scratch", "xnack_mask"})
    if (token.starts_with(prefix))
      return true;
  return token == "off" || isNumber(token) || isNumberedRegister(token) ||
         std::ranges::find(namedRegisters, token, &NamedRegister::name) != namedRegisters.end();
}

} // namespace

Syntax::Syntax(std::string_view text, uint32_t firstWord)
    : name(text.substr(0, text.find(' '))), firstWord(firstWord) {
  for (std::string_view token : split(text.substr(name.size()))) {
    if (isOperand(token)) {
      operands.push_back(token);
      continue;
    }
    std::string_view key = token.substr(0, token.find_first_of(":("));
    token.remove_prefix(key.size());
    if (!removePrefix(token, ":"))
      unwrap(token, "(", ")");
    modifiers.push_back({.key = key, .value = token});
  }
  for (std::string_view suffix : {"_e32", "_e64", "_dpp", "_sdwa"})
    removeSuffix(name, suffix);
}

Operand Syntax::takeOperand(Type type) {
  if (operandsLeft() == 0)
    fail("an operand is missing");
  return parseOperand(operands[nextOperand++], type);
}

std::optional<std::string_view> Syntax::take(std::string_view key) {
  auto modifier = std::ranges::find(modifiers, key, &Modifier::key);
  if (modifier == modifiers.end())
    return std::nullopt;
  std::string_view value = modifier->value;
  modifiers.erase(modifier);
  return value;
}

std::optional<int64_t> Syntax::takeInteger(std::string_view key) {
  if (std::optional<std::string_view> value = take(key))
    return parseInteger(*value);
  return std::nullopt;
}

std::vector<unsigned> Syntax::takeList(std::string_view key) {
  std::string_view list = take(key).value_or("");
  unwrap(list, "[", "]");
  std::vector<unsigned> entries;
  for (std::string_view entry : split(list))
    entries.push_back(parseNumber<unsigned>(entry));
  return entries;
}

unsigned Syntax::takeBits(std::string_view key, unsigned absent) {
  std::vector<unsigned> entries = takeList(key);
  unsigned bits = 0;
  for (size_t i = 0; i < entries.size(); ++i)
    bits |= entries[i] << i;
  return entries.empty() ? absent : bits;
}

void Syntax::checkAllTaken() const {
  if (!modifiers.empty())
    fail("the modifier '", modifiers.front().key, "' is not implemented");
  if (operandsLeft() != 0)
    fail("the operand '", operands[nextOperand], "' is not implemented");
}

} // namespace mla::sim
