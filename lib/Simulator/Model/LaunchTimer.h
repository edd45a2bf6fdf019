//===- LaunchTimer.h - Times a launch on the whole chip -------------------===//

#ifndef MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
#define MLA_SIMULATOR_MODEL_LAUNCHTIMER_H

#include "Model/Counters.h"

namespace mla::sim {

/// Modelled cycles from the start of the first workgroup to the end of the last. Workgroups run at
/// the speed they had alone, slowed in proportion wherever they ask a compute unit, or memory, for
/// more than it has.
double modelledCycles(const LaunchRecord &launch);

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_LAUNCHTIMER_H
