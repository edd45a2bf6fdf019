//===- mla-sim.cpp - Runs any gfx950 kernel in the simulator --------------===//

#include "Arguments.h"
#include "Options.h"

#include <iostream>
#include <memory>
#include <sstream>

using namespace mla::sim;

namespace {

struct Failure : std::runtime_error {
  Failure(MlaSimStatus status, const char *message) : std::runtime_error(message), status(status) {}
  MlaSimStatus status;
};

void check(MlaSimDevice *device, MlaSimStatus status) {
  if (status != MLA_SIM_OK)
    throw Failure(status, mlaSimLastError(device));
}

void launch(MlaSimDevice *device, const MlaSimModule *module, const Options &options) {
  if (options.kernel.empty() && mlaSimKernelName(module, 1) != nullptr)
    throw std::runtime_error(
        "the object has several kernels; choose one with --kernel (see --list)");
  for (const auto &[name, value] : options.model)
    check(device, mlaSimSetModelParameter(device, name.c_str(), value));
  Arguments arguments;
  for (const std::string &text : options.arguments)
    arguments.append(text);
  for (const auto &[path, bytes, writable] : arguments.buffers)
    check(device, mlaSimRegisterBuffer(device, path.c_str(), bytes.data(), bytes.size(),
                                       writable ? MLA_SIM_READ_WRITE : MLA_SIM_READ_ONLY));

  MlaSimLaunch launch{.kernel = options.kernel.empty() ? mlaSimKernelName(module, 0)
                                                       : options.kernel.c_str(),
                      .grid = {options.grid[0], options.grid[1], options.grid[2]},
                      .block = {options.block[0], options.block[1], options.block[2]},
                      .dynamicLdsBytes = options.ldsBytes,
                      .arguments = arguments.packed.data(),
                      .argumentBytes = arguments.packed.size()};
  check(device, mlaSimLaunch(device, module, &launch));
  for (const auto &[path, bytes, writable] : arguments.buffers)
    if (writable)
      writeFile(path, bytes);
}

/// `prefix` comes before each, and `plural` names those that are not shown.
void printWarnings(MlaSimDevice *device, MlaSimReportKind kind, const char *prefix,
                   const char *plural) {
  constexpr unsigned shown = 3;
  std::istringstream warnings(mlaSimReport(device, kind));
  unsigned count = 0;
  for (std::string line; std::getline(warnings, line); ++count)
    if (count < shown)
      std::cerr << "mla-sim: warning: " << prefix << line << "\n";
  if (count > shown)
    std::cerr << "mla-sim: warning: " << count - shown << " more " << plural
              << "; --report lists all\n";
}

void report(MlaSimDevice *device, const Options &options) {
  printWarnings(device, MLA_SIM_REPORT_WARNINGS, "near miss in ", "near misses");
  printWarnings(device, MLA_SIM_REPORT_ERRATA, "", "errata");
  if (options.table)
    std::cout << mlaSimReport(device, MLA_SIM_REPORT_TABLE);
  if (!options.reportFile.empty())
    writeFile(options.reportFile, std::string_view(mlaSimReport(device, MLA_SIM_REPORT_JSON)));
  if (!options.listingFile.empty())
    writeFile(options.listingFile,
              std::string_view(mlaSimReport(device, MLA_SIM_REPORT_DISASSEMBLY)));
}

void run(const Options &options) {
  std::unique_ptr<MlaSimDevice, void (*)(MlaSimDevice *)> device(mlaSimCreate(&options.device),
                                                                 mlaSimDestroy);
  std::vector<char> image = readFile(options.object);
  MlaSimModule *module = nullptr;
  check(device.get(), mlaSimLoadModule(device.get(), image.data(), image.size(), &module));
  if (options.list) {
    for (uint32_t i = 0; const char *name = mlaSimKernelName(module, i); ++i)
      std::cout << name << "\n";
    return;
  }
  launch(device.get(), module, options);
  report(device.get(), options);
}

} // namespace

int main(int argc, char **argv) {
  try {
    Options options({argv + 1, argv + argc});
    if (options.help)
      std::cout << usage;
    else
      run(options);
    return 0;
  } catch (const Failure &failure) {
    std::cerr << "mla-sim: error: " << failure.what() << "\n";
    return failure.status;
  } catch (const std::bad_alloc &) {
    std::cerr << "mla-sim: error: the buffers do not fit in memory\n";
  } catch (const std::exception &error) {
    std::cerr << "mla-sim: error: " << error.what() << "\n";
  }
  return MLA_SIM_INVALID;
}
