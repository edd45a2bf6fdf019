//===- Report.h - Counters as JSON, a table or a listing ------------------===//

#ifndef MLA_SIMULATOR_MODEL_REPORT_H
#define MLA_SIMULATOR_MODEL_REPORT_H

#include "Model/Counters.h"

namespace mla::sim {

std::string jsonReport(std::span<const LaunchRecord> launches);
std::string tableReport(std::span<const LaunchRecord> launches);
std::string warningReport(std::span<const LaunchRecord> launches);
std::string errataReport(std::span<const LaunchRecord> launches);
std::string disassemblyReport(std::span<const LaunchRecord> launches);

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_REPORT_H
