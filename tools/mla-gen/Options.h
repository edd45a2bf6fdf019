#ifndef MLA_TOOLS_MLA_GEN_OPTIONS_H
#define MLA_TOOLS_MLA_GEN_OPTIONS_H

#include "llvm/ADT/StringSwitch.h"

#include <string>

namespace mlac::gen {

/// A value for each flag.
struct Options {
#define MLA_FLAG(Type, member, name, initial, ...) Type member = initial;
#include "Flags.def"

  bool isPaged() const { return layout != "ragged"; }
  int getKVHeads() const { return kvHeads ? kvHeads : heads; }
  bool isNarrow() const { return format != "bf16" && format != "fp16"; }
  int getVDim() const { return vDim ? vDim : op == "merge" ? latent : headDim; }
  const std::string &getValueFormat() const { return valueFormat == "same" ? format : valueFormat; }
  /// The channels of a row of `kv`.
  int getRowWidth() const { return op != "decode" && kvHeads ? headDim : latent + rope; }
  /// The element type that one of the flags for q and out names.
  const char *getElement(const std::string &name) const {
    return llvm::StringSwitch<const char *>(name)
        .Case("bf16", "bf16")
        .Case("fp16", "f16")
        .Case("fp8", "f8E4M3FN")
        .Case("fp8-fnuz", "f8E4M3FNUZ")
        .Case("int8", "si8")
        .Default(getWideType());
  }
  /// The element type of the 16-bit tensors that go with the cache.
  const char *getWideType() const {
    return (isNarrow() ? wideFormat : format) == "fp16" ? "f16" : "bf16";
  }
};

class Writer;

/// The IR of each op, as a person would write it.
void writeDecode(Writer &w, const Options &options);
void writeAttention(Writer &w, const Options &options);
void writeQuantize(Writer &w, const Options &options);
void writeQuantizeBlocks(Writer &w, const Options &options);
void writeAppend(Writer &w, const Options &options);
void writeAppendKV(Writer &w, const Options &options);
void writeMerge(Writer &w, const Options &options);

} // namespace mlac::gen

#endif
