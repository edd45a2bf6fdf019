//===- Devices.cpp - Picks the device to run on ---------------------------===//

#include "Devices.h"

#include <iostream>

using namespace mla::run;

/// The first GPU of a kind that runs `target`, or null and the reason.
static Device findGpu(MlaDeviceKind kind, std::string_view target, std::string &reason) {
  for (int ordinal = 0;; ++ordinal) {
    MlaDevice *opened = nullptr;
    if (mlaDeviceOpen(kind, ordinal, &opened) != MLA_OK) {
      if (ordinal == 0)
        reason = mlaLastError();
      return nullptr;
    }
    Device device(opened);
    if (mlaDeviceTarget(opened) == target)
      return device;
    reason = std::string("the GPU (") + mlaDeviceName(opened) + ") runs " + mlaDeviceTarget(opened);
  }
}

static Device openSimulator(const Options &options, const char *target) {
  MlaDevice *opened = nullptr;
  check(mlaDeviceOpenSimulatorFor(target, &options.simulator, &opened));
  Device device(opened);
  check(mlaDeviceSimulatorSetSampling(opened, options.sampleFrom));
  for (const auto &[name, value] : options.model)
    if (mlaDeviceSimulatorSetModel(opened, name.c_str(), value) != MLA_OK)
      refuse("--model: ", mlaLastError());
  return device;
}

Device mla::run::chooseDevice(const Options &options, const std::string &target) {
  bool isAmd = target.starts_with("gfx");
  if (options.device == MLA_DEVICE_SIM)
    return openSimulator(options, isAmd ? target.c_str() : nullptr);

  MlaDeviceKind kind = options.device.value_or(isAmd ? MLA_DEVICE_HIP : MLA_DEVICE_CUDA);
  std::string reason;
  if (Device gpu = findGpu(kind, target, reason)) {
    if (!options.device)
      std::cerr << "mla-run: running on " << mlaDeviceName(gpu.get())
                << " (--device=" << (isAmd ? "hip" : "cuda") << ")\n";
    return gpu;
  }
  if (options.device || options.time || !isAmd)
    refuse(options.time ? "--time" : "--device", ": expected a GPU that runs ", target,
           ", which the object is compiled for, but ", reason);
  std::cerr << "mla-run: no " << target
            << " GPU found, running on the simulator (--device=sim): " << reason << '\n';
  return openSimulator(options, target.c_str());
}
