#ifndef MLA_TOOLS_MLA_GEN_OPTIONS_H
#define MLA_TOOLS_MLA_GEN_OPTIONS_H

#include <string>

namespace mlac::gen {

/// A value for each flag.
struct Options {
#define MLA_FLAG(Type, member, name, initial, ...) Type member = initial;
#include "Flags.def"

  bool isPaged() const { return layout != "ragged"; }
  int getKVHeads() const { return kvHeads ? kvHeads : heads; }
  int getVDim() const { return vDim ? vDim : op == "merge" ? latent : headDim; }
  /// The element type of the 16-bit tensors that go with the cache.
  const char *getWideType() const { return format == "fp16" ? "f16" : "bf16"; }
};

/// The IR of each op, as a person would write it.
std::string writeDecode(const Options &options);
std::string writeAttention(const Options &options);
std::string writeQuantize(const Options &options);
std::string writeAppend(const Options &options);
std::string writeAppendKV(const Options &options);
std::string writeMerge(const Options &options);

} // namespace mlac::gen

#endif
