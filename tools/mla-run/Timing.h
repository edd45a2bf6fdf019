//===- Timing.h - Times a call on a GPU -------------------------*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_TIMING_H
#define MLA_TOOLS_RUN_TIMING_H

#include "Call.h"

#include <ostream>

namespace mla::run {

/// Replays a graph that makes the call on enough copies of its inputs to defeat
/// the GPU's caches, and prints the median time of one call.
void printTime(const Call &call, std::ostream &out);

} // namespace mla::run

#endif // MLA_TOOLS_RUN_TIMING_H
