// The text of caches.

#ifndef MLA_TOOLS_MLA_GEN_CACHES_H
#define MLA_TOOLS_MLA_GEN_CACHES_H

#include "Writer.h"

namespace mlac::gen {

/// Each declares pools and their scales. This defines `%cache`, whose rows of block scales may have
/// any padding, unless `exactScales` is set.
void declareCache(Writer &w, const Options &options, bool exactScales = false);
/// Defines `%extra_cache`.
void declareExtraCache(Writer &w, const Options &options);
/// Defines `%k_cache` and `%v_cache`.
void declareKeysAndValues(Writer &w, const Options &options);

/// Declares scales of whole rows, which a flag's value `per` shares out, and returns their type.
std::string declareScales(Writer &w, llvm::StringRef name, llvm::StringRef per, int heads);

} // namespace mlac::gen

#endif
