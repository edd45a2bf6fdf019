//===- SimulatorFuzzer.cpp - Loads and runs arbitrary code objects --------===//

#include "mla/Simulator/Simulator.h"

#include <array>
#include <initializer_list>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // With checks off, more of a mangled kernel runs before it is stopped.
  bool checked = size % 2 == 0;
  MlaSimOptions options{.disabledChecks = checked ? 0 : ~0U,
                        .threads = 1,
                        .shuffleSeed = 0,
                        .instructionLimit = 500,
                        .strict = 0};
  MlaSimDevice *device = mlaSimCreate(&options);
  if (const char *target = mlaSimImageTarget(data, size))
    mlaSimSetTarget(device, target);
  MlaSimModule *module = nullptr;
  if (mlaSimLoadModule(device, data, size, &module) == MLA_SIM_OK) {
    std::vector<uint8_t> memory(16384);
    mlaSimRegisterBuffer(device, "memory", memory.data(), memory.size(), MLA_SIM_READ_WRITE);
    std::array<void *, 4> arguments{};
    arguments.fill(memory.data());
    MlaSimLaunch launch{.kernel = mlaSimKernelName(module, 0),
                        .grid = {1, 1, 1},
                        .block = {checked ? 64U : 100U, 1, 1},
                        .dynamicLdsBytes = 0,
                        .arguments = arguments.data(),
                        .argumentBytes = sizeof arguments};
    mlaSimLaunch(device, module, &launch);
    for (MlaSimReportKind kind : {MLA_SIM_REPORT_JSON, MLA_SIM_REPORT_TABLE,
                                  MLA_SIM_REPORT_DISASSEMBLY, MLA_SIM_REPORT_TIMELINE})
      mlaSimReport(device, kind);
  }
  mlaSimDestroy(device);
  return 0;
}
