// The options that become a score region.

#ifndef MLA_TOOLS_MLA_GEN_SCORE_H
#define MLA_TOOLS_MLA_GEN_SCORE_H

#include "Writer.h"

namespace mlac::gen {

/// Declares what the region loads. The launch checks their sizes, which the kernel does not.
void declareScoreInputs(Writer &w, const Options &options);

/// Writes the region, if an option needs one.
void writeScore(Writer &w, const Options &options);

} // namespace mlac::gen

#endif
