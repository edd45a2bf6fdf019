//===- Disassembler.cpp - LLVM's gfx950 disassembler ----------------------===//

#include "Decode/Disassembler.h"

#include "Error.h"

#include "llvm-c/Disassembler.h"
#include "llvm-c/Target.h"

#include <algorithm>
#include <mutex>

namespace mla::sim {
namespace {

LLVMDisasmContextRef createContext() {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  LLVMDisasmContextRef context =
      LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", "gfx950", nullptr, 0, nullptr, nullptr);
  if (context == nullptr)
    fail("this build of LLVM has no gfx950 disassembler");
  return context;
}

} // namespace

Disassembler::Disassembler() : context(createContext(), LLVMDisasmDispose) {}

Disassembler::Line Disassembler::read(std::span<const uint8_t> code) const {
  std::array<uint8_t, 16> window{};
  size_t size = std::min(code.size(), window.size());
  std::copy_n(code.begin(), size, window.begin());

  std::array<char, 256> buffer{};
  size_t bytes =
      LLVMDisasmInstruction(context.get(), window.data(), size, 0, buffer.data(), buffer.size());
  std::string text = buffer.data();
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(' ') + 1);
  return {.text = text, .bytes = static_cast<uint32_t>(bytes)};
}

} // namespace mla::sim
