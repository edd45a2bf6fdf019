//===- Disassembler.cpp - LLVM's disassembler for one chip ----------------===//

#include "Decode/Disassembler.h"

#include "Error.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

#include <algorithm>
#include <mutex>

namespace mla::sim {
namespace {

LLVMDisasmContextRef createContext(const char *chip) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  LLVMDisasmContextRef context =
      LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", chip, nullptr, 0, nullptr, nullptr);
  if (context == nullptr)
    fail("this build of LLVM has no ", chip, " disassembler");
  return context;
}

/// LLVM 22 crashes when it prints an SDWA instruction with a reserved selector.
bool hasReservedSelector(uint32_t first, uint32_t second) {
  bool isSdwa = first >> 31 == 0 && (first & 0x1ff) == 0xf9;
  bool isComparison = first >> 25 == 0x3e;
  auto isReserved = [&](unsigned shift) { return ((second >> shift) & 7) == 7; };
  bool badDestination = isReserved(8) || ((second >> 11) & 3) == 3;
  return isSdwa && (isReserved(16) || isReserved(24) || (!isComparison && badDestination));
}

/// And on an f8f6f4 MFMA that has a literal, or a matrix that is not in vector registers.
bool isMalformedMfma(std::span<const uint32_t> words) {
  constexpr uint32_t literal = 255;
  auto source = [&](unsigned index) { return (words[1] >> (9 * index)) & 0x1ff; };
  uint32_t opcode = words[0] >> 16;
  if (opcode == 0xd3ac) // The scales, which the MFMA proper follows.
    return source(0) == literal || source(1) == literal ||
           (words.size() >= 4 && isMalformedMfma(words.subspan(2, 2)));
  return (opcode == 0xd3ad || opcode == 0xd3ae) &&
         (source(0) <= literal || source(1) <= literal || source(2) == literal);
}

} // namespace

Disassembler::Disassembler(const char *chip) : context(createContext(chip), LLVMDisasmDispose) {}

Disassembler::Line Disassembler::read(std::span<const uint8_t> code) const {
  // It also crashes if a literal lies beyond the bytes it is given, so it gets more than enough.
  std::array<uint32_t, 8> window{};
  auto *start = reinterpret_cast<uint8_t *>(window.data());
  std::copy_n(code.begin(), std::min(code.size(), sizeof window), start);
  if (hasReservedSelector(window[0], window[1]) || isMalformedMfma(window))
    return {};

  std::array<char, 256> buffer{};
  size_t bytes =
      LLVMDisasmInstruction(context.get(), start, sizeof window, 0, buffer.data(), buffer.size());
  if (bytes > code.size())
    return {};
  std::string text = buffer.data();
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(' ') + 1);
  return {.text = text, .bytes = static_cast<uint32_t>(bytes)};
}

} // namespace mla::sim
