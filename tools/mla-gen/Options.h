#ifndef MLA_TOOLS_MLA_GEN_OPTIONS_H
#define MLA_TOOLS_MLA_GEN_OPTIONS_H

#include <string>

namespace mlac::gen {

enum class Op { Decode, Quantize, Append, Merge };
enum class Layout { Ragged, Paged, BlockTable, Sparse };

/// The flags of mla-gen. Formats and precisions are spelled as in the IR.
struct Options {
  int heads, latent, rope, pageSize, maxQLen, window, chunk;
  std::string format, precision;
  Layout layout;
  bool fp8Queries, splitQueries, causal, alibi, sinks;
  double softcap;
  bool givenScale;
  /// Negative if there is none.
  int paddingSlot;
};

/// The IR of each op, as a person would write it.
std::string writeDecode(const Options &options);
std::string writeQuantize(const Options &options);
std::string writeAppend(const Options &options);
std::string writeMerge(const Options &options);

} // namespace mlac::gen

#endif
