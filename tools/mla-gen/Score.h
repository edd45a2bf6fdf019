// The options that become a score region.

#ifndef MLA_TOOLS_MLA_GEN_SCORE_H
#define MLA_TOOLS_MLA_GEN_SCORE_H

#include "Writer.h"

namespace mlac::gen {

/// Has the launch check the sizes of what the region loads, which the kernel does not.
void writeScorePreconditions(Writer &w, const Options &options, llvm::StringRef qType);

/// Writes the region, if an option needs one, and declares its tensors.
void writeScore(Writer &w, const Options &options);

} // namespace mlac::gen

#endif
