//===- Devices.h - Picks the device to run on -------------------*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_DEVICES_H
#define MLA_TOOLS_RUN_DEVICES_H

#include "Options.h"
#include "Support.h"

namespace mla::run {

/// The device that the options ask for. If they leave it open, the first GPU
/// that runs `target` or else the simulator, announced on standard error.
Device chooseDevice(const Options &options, const std::string &target);

} // namespace mla::run

#endif // MLA_TOOLS_RUN_DEVICES_H
