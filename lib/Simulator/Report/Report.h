//===- Report.h - The forms in which launches are reported ----------------===//

#ifndef MLA_SIMULATOR_REPORT_REPORT_H
#define MLA_SIMULATOR_REPORT_REPORT_H

#include "Model/Counters.h"

namespace mla::sim {

std::string jsonReport(std::span<const LaunchRecord> launches);
std::string tableReport(std::span<const LaunchRecord> launches);
std::string disassemblyReport(std::span<const LaunchRecord> launches);
/// In the JSON trace format that Perfetto opens.
std::string timelineReport(std::span<const LaunchRecord> launches);

/// One line for each of the launches' `findings`: their near misses or their errata.
std::string findingsReport(std::span<const LaunchRecord> launches,
                           std::map<uint32_t, std::string> LaunchRecord::*findings);

} // namespace mla::sim

#endif // MLA_SIMULATOR_REPORT_REPORT_H
