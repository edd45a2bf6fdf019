//===- Text.h - What the table and the listing share ----------------------===//

#ifndef MLA_SIMULATOR_REPORT_TEXT_H
#define MLA_SIMULATOR_REPORT_TEXT_H

#include "Error.h"
#include "Model/Counters.h"

#include "llvm/Support/FormatVariadic.h"

#include <algorithm>

namespace mla::sim {

/// A name from the JSON report, as words.
inline std::string inWords(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

inline std::string heading(const LaunchRecord &launch) {
  auto size = [](const std::array<uint32_t, 3> &extents) {
    return concat(extents[0], "x", extents[1], "x", extents[2]);
  };
  std::string sample = concat(", counted in a sample of ", launch.workgroupsRun, " workgroups");
  return concat("kernel ", launch.kernel->name, ", grid ", size(launch.grid), ", block ",
                size(launch.block), launch.workgroupsRun == launch.workgroups ? "" : sample, "\n");
}

/// The mean stall of each cause over `times`, such as "memory 786.0, lds 3.5".
inline std::string describeStalls(const WaveCycles &cycles, uint64_t times) {
  std::string text;
  for (size_t cause = 1; cause < cycles.size(); ++cause)
    if (cycles[cause] != 0)
      text +=
          llvm::formatv("{0}{1} {2:F1}", text.empty() ? "" : ", ", inWords(activityNames[cause]),
                        cycles[cause] / static_cast<double>(times));
  return text;
}

} // namespace mla::sim

#endif // MLA_SIMULATOR_REPORT_TEXT_H
