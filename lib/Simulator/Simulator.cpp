//===- Simulator.cpp - C interface of the simulator -----------------------===//

#include "mla/Simulator/Simulator.h"

#include "Error.h"
#include "Machine/Dispatch.h"
#include "Report/Report.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <list>
#include <mutex>

#include <pthread.h>

using namespace mla::sim;

struct MlaSimModule : Module {
  using Module::Module;
};

struct MlaSimDevice {
  Settings options{};
  const Chip *chip = &chips().front();
  ModelParameters model = chip->model;
  Memory memory;
  std::list<MlaSimModule> modules;
  std::vector<LaunchRecord> launches;
  std::string error;
  std::string report;
};

namespace {

/// Held while any device changes, and during a fork, so that the child finds each one whole. A
/// running kernel changes none.
std::mutex changing;

void unlockAfterFork() { changing.unlock(); }

[[gnu::constructor]] void prepareForForks() {
  pthread_atfork([] { changing.lock(); }, unlockAfterFork, unlockAfterFork);
}

/// Gives up `changing` for as long as it lives.
struct Unlocked {
  Unlocked() { changing.unlock(); }
  Unlocked(const Unlocked &) = delete;
  ~Unlocked() { changing.lock(); }
};

LaunchRecord runUnlocked(const Dispatch &dispatch) {
  Unlocked unlocked;
  return dispatch.run();
}

/// Keeps exceptions from crossing the interface. `status` is what a failure returns.
template <typename Fn>
MlaSimStatus guard(MlaSimDevice *device, const MlaSimStatus &status, Fn action) {
  std::scoped_lock lock(changing);
  try {
    action();
    return MLA_SIM_OK;
  } catch (const Interruption &) {
    device->error = "the launch was interrupted";
    return MLA_SIM_INTERRUPTED;
  } catch (const std::bad_alloc &) {
    device->error = "the simulator ran out of memory";
  } catch (const std::exception &error) {
    device->error = error.what();
  }
  return status;
}

} // namespace

uint32_t mlaSimVersion() { return MLA_SIM_VERSION; }

MlaSimDevice *mlaSimCreate(const MlaSimOptions *options) {
  auto *device = new MlaSimDevice;
  if (options != nullptr)
    static_cast<MlaSimOptions &>(device->options) = *options;
  const char *strictErrata = std::getenv("MLA_SIM_STRICT_ERRATA");
  device->options.strictErrata = strictErrata != nullptr && std::string_view(strictErrata) == "1";
  return device;
}

void mlaSimDestroy(MlaSimDevice *device) { delete device; }

const char *mlaSimLastError(const MlaSimDevice *device) { return device->error.c_str(); }

MlaSimStatus mlaSimSetTarget(MlaSimDevice *device, const char *target) {
  return guard(device, MLA_SIM_INVALID, [&] {
    if (target == nullptr)
      fail("the name of the chip is null");
    const Chip &chip = chipNamed(target);
    if (!device->modules.empty())
      fail("the chip cannot be set to ", chip.name, " once code for ", device->chip->name,
           " is loaded");
    device->chip = &chip;
    device->model = chip.model;
  });
}

const char *mlaSimTarget(const MlaSimDevice *device) { return device->chip->name; }

const char *mlaSimImageTarget(const void *image, size_t bytes) {
  const Chip *chip = image != nullptr ? chipOf({static_cast<const char *>(image), bytes}) : nullptr;
  return chip != nullptr ? chip->name : nullptr;
}

uint32_t mlaSimComputeUnits(const MlaSimDevice *device) { return device->chip->computeUnits(); }

MlaSimStatus mlaSimSetModelParameter(MlaSimDevice *device, const char *name, double value) {
  return guard(device, MLA_SIM_INVALID, [&] {
    if (name == nullptr)
      fail("the name of the model parameter is null");
    std::string known;
    for (const NamedParameter &parameter : namedParameters)
      known += concat(" ", parameter.name);
    const auto *parameter =
        std::ranges::find(namedParameters, std::string_view(name), &NamedParameter::name);
    if (parameter == namedParameters.end())
      fail("the timing model has no parameter '", name, "'; it has", known);
    if (std::isnan(value) || value < 1e-6 || value > 1e12)
      fail("the model parameter '", name, "' is ", std::to_string(value),
           "; expected 1e-6 to 1e12");
    device->model.*parameter->member = value;
  });
}

void mlaSimSetSampling(MlaSimDevice *device, uint32_t workgroups) {
  std::scoped_lock lock(changing);
  device->options.sampleFrom = workgroups;
}

void mlaSimSetInterrupt(MlaSimDevice *device, MlaSimInterrupt interrupt, void *context) {
  std::scoped_lock lock(changing);
  device->options.interrupt = interrupt;
  device->options.interruptContext = context;
}

MlaSimStatus mlaSimRegisterBuffer(MlaSimDevice *device, const char *name, const void *address,
                                  size_t bytes, MlaSimAccess access) {
  return guard(device, MLA_SIM_INVALID, [&] {
    if (bytes != 0)
      device->memory.add({.name = name != nullptr ? name : "",
                          .address = reinterpret_cast<uintptr_t>(address),
                          .bytes = bytes,
                          .writable = access == MLA_SIM_READ_WRITE});
  });
}

MlaSimStatus mlaSimUnregisterBuffer(MlaSimDevice *device, const void *address) {
  return guard(device, MLA_SIM_INVALID, [&] {
    if (auto start = reinterpret_cast<uintptr_t>(address); !device->memory.remove(start))
      fail("no buffer starts at ", hex(start));
  });
}

MlaSimStatus mlaSimLoadModule(MlaSimDevice *device, const void *image, size_t bytes,
                              MlaSimModule **module) {
  return guard(device, MLA_SIM_INVALID, [&] {
    if (module == nullptr || (image == nullptr && bytes != 0))
      fail("loading needs an image and a place for the module, but one is null");
    *module = nullptr;
    *module = &device->modules.emplace_back(
        *device->chip, std::string_view(static_cast<const char *>(image), bytes));
  });
}

const char *mlaSimKernelName(const MlaSimModule *module, uint32_t index) {
  const std::vector<Kernel> &kernels = module->object.kernels();
  return index < kernels.size() ? kernels[index].name.c_str() : nullptr;
}

const char *mlaSimUnsupported(MlaSimDevice *device, const MlaSimModule *module) {
  guard(device, MLA_SIM_INVALID, [&] { device->report = module->decoded.describeDefects(); });
  return device->report.c_str();
}

MlaSimStatus mlaSimLaunch(MlaSimDevice *device, const MlaSimModule *module,
                          const MlaSimLaunch *launch) {
  MlaSimStatus failure = MLA_SIM_INVALID;
  return guard(device, failure, [&] {
    if (module == nullptr || launch == nullptr || launch->kernel == nullptr ||
        (launch->arguments == nullptr && launch->argumentBytes != 0))
      fail("a launch needs a module, a kernel's name and its arguments, but one is null");
    Dispatch dispatch(*module, *launch, device->memory, device->options, device->model);
    failure = MLA_SIM_FAULT;
    device->launches.push_back(runUnlocked(dispatch));
  });
}

const char *mlaSimReport(MlaSimDevice *device, MlaSimReportKind kind) {
  guard(device, MLA_SIM_INVALID, [&] {
    device->report.clear();
    if (kind == MLA_SIM_REPORT_TABLE)
      device->report = tableReport(device->launches);
    else if (kind == MLA_SIM_REPORT_WARNINGS)
      device->report = findingsReport(device->launches, &LaunchRecord::warnings);
    else if (kind == MLA_SIM_REPORT_ERRATA)
      device->report = findingsReport(device->launches, &LaunchRecord::errata);
    else if (kind == MLA_SIM_REPORT_DISASSEMBLY)
      device->report = disassemblyReport(device->launches);
    else if (kind == MLA_SIM_REPORT_TIMELINE)
      device->report = timelineReport(device->launches);
    else
      device->report = jsonReport(device->launches);
  });
  return device->report.c_str();
}

void mlaSimClearReport(MlaSimDevice *device) {
  std::scoped_lock lock(changing);
  device->launches.clear();
}
