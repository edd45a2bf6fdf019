//===- Options.h - The command line of mla-run ------------------*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_OPTIONS_H
#define MLA_TOOLS_RUN_OPTIONS_H

#include "mla/Runtime/SimulatorDevice.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mla::run {

struct Options {
  std::string object, entry, input, output;
  std::optional<MlaDeviceKind> device;
  uint32_t splits = 0;
  bool batchInvariant = false;
  bool help = false, describe = false, time = false;

  MlaSimOptions simulator = {
      .disabledChecks = 0, .threads = 0, .shuffleSeed = 0, .instructionLimit = 0, .strict = 1};
  std::vector<std::pair<std::string, double>> model;
  uint32_t sampleFrom = 0;
  std::string report, listing, timeline;
  bool table = false;
  /// One of the given flags that only the simulator can honour, if any.
  std::string simulatorFlag;
};

Options parseOptions(std::span<char *const> words);

std::string usage();

} // namespace mla::run

#endif // MLA_TOOLS_RUN_OPTIONS_H
