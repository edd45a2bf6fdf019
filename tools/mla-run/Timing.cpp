//===- Timing.cpp - Times a call on a GPU ---------------------------------===//

#include "Timing.h"

#include <algorithm>
#include <array>
#include <iomanip>

using namespace mla::run;

static constexpr size_t coldBytes = 250'000'000;
static constexpr size_t maxCopies = 1024;
/// Spreads the cost of starting a replay over several calls.
static constexpr size_t minCalls = 16;
static constexpr size_t replays = 9;

namespace {

struct Rotation {
  const Call &call;
  std::vector<std::vector<MlaTensor>> copies;
  void *workspace;
  size_t calls;
};

} // namespace

static MlaStatus enqueueRotation(void *context, MlaStream stream) {
  auto &[call, copies, workspace, calls] = *static_cast<Rotation *>(context);
  MlaStatus status = MLA_OK;
  for (size_t i = 0; i < calls && status == MLA_OK; ++i) {
    MlaArguments arguments = call.argumentsFor(copies[i % copies.size()]);
    status = mlaKernelLaunch(call.kernel, &arguments, workspace, call.workspaceBytes, stream);
  }
  return status;
}

static size_t inputBytes(const Call &call) {
  size_t bytes = 0;
  for (size_t i = 0; i < call.tensors.size(); ++i)
    if (call.parameters[i].direction != MLA_OUT)
      bytes += byteCount(call.tensors[i]);
  return bytes;
}

void mla::run::printTime(const Call &call, std::ostream &out) {
  size_t bytes = inputBytes(call);
  size_t copies = std::min(coldBytes / std::max<size_t>(bytes, 1) + 1, maxCopies);
  size_t rounds = (minCalls + copies - 1) / copies;

  DeviceMemory memory(call.device);
  Rotation rotation = {call, {}, memory.allocatePoisoned(call.workspaceBytes), rounds * copies};
  for (size_t i = 0; i < copies; ++i)
    rotation.copies.push_back(place(call, memory));
  std::array<float, replays> milliseconds = {};
  check(mlaDeviceTimeGraph(call.device, enqueueRotation, &rotation, replays, milliseconds.data()));

  std::ranges::sort(milliseconds);
  double scale = 1000.0 / rotation.calls;
  out << std::fixed << std::setprecision(2) << milliseconds[replays / 2] * scale
      << " us per call on " << mlaDeviceName(call.device) << " (median of " << replays
      << " replays, " << milliseconds.front() * scale << " to " << milliseconds.back() * scale
      << "; " << rotation.calls << " calls over " << copies << " copies of the inputs, "
      << copies * bytes / 1e6 << " MB)\n";
}
