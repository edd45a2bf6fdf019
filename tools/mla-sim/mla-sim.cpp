//===- mla-sim.cpp - Runs any AMD GPU kernel in the simulator -------------===//

#include "Arguments.h"
#include "Options.h"
#include "mla/Safetensors/Files.h"

#include <csignal>
#include <cstdlib>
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

/// The chip that the environment names, or else that of the object.
void chooseChip(MlaSimDevice *device, std::span<const char> image) {
  if (const char *named = std::getenv("MLAC_SIM_TARGET"); named != nullptr && *named != '\0') {
    if (mlaSimSetTarget(device, named) != MLA_SIM_OK)
      throw std::runtime_error(std::string("MLAC_SIM_TARGET: ") + mlaSimLastError(device));
  } else if (const char *own = mlaSimImageTarget(image.data(), image.size())) {
    check(device, mlaSimSetTarget(device, own));
  }
}

/// Writing over a file that another argument names would lose it.
void checkFilesDiffer(const Options &options, const Arguments &arguments) {
  struct File {
    std::string role, path;
    bool written;
  };
  std::vector<File> files = {{"the object", options.object, false}};
  for (const FileBuffer &buffer : arguments.buffers)
    files.push_back({buffer.writable ? "an output" : "an input", buffer.path, buffer.writable});
  files.push_back({"--report", options.reportFile, true});
  files.push_back({"--listing", options.listingFile, true});
  files.push_back({"--timeline", options.timelineFile, true});
  for (const File &file : files)
    for (const File &other : files)
      if (file.written && &file != &other && mla::safetensors::isSameFile(file.path, other.path))
        throw std::runtime_error(file.role + ": expected a file of its own, found '" + file.path +
                                 "', which is also " + other.role);
}

void launch(MlaSimDevice *device, const MlaSimModule *module, const Options &options,
            Arguments &arguments) {
  if (options.kernel.empty() && mlaSimKernelName(module, 1) != nullptr)
    throw std::runtime_error(
        "the object has several kernels; choose one with --kernel (see --list)");
  for (const auto &[name, value] : options.model)
    check(device, mlaSimSetModelParameter(device, name.c_str(), value));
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
  if (!std::cout.flush())
    throw std::runtime_error("cannot write to standard output");
}

/// Replaces no file until all of them have been written.
void writeFiles(MlaSimDevice *device, const Options &options, const Arguments &arguments) {
  using mla::safetensors::OutputFile;
  std::string error;
  std::vector<std::unique_ptr<OutputFile>> files;
  auto add = [&](const std::string &path, std::span<const char> bytes) {
    if (!files.emplace_back(OutputFile::create(path, error)) ||
        !files.back()->write(std::as_bytes(bytes), error))
      throw std::runtime_error(error);
  };
  for (const auto &[path, bytes, writable] : arguments.buffers)
    if (writable)
      add(path, bytes);
  for (const auto &[path, kind] : {std::pair{options.reportFile, MLA_SIM_REPORT_JSON},
                                   {options.listingFile, MLA_SIM_REPORT_DISASSEMBLY},
                                   {options.timelineFile, MLA_SIM_REPORT_TIMELINE}})
    if (!path.empty())
      add(path, std::string_view(mlaSimReport(device, kind)));
  for (const auto &file : files)
    if (!file->commit(error))
      throw std::runtime_error(error);
}

void run(const Options &options) {
  std::unique_ptr<MlaSimDevice, void (*)(MlaSimDevice *)> device(mlaSimCreate(&options.device),
                                                                 mlaSimDestroy);
  std::vector<char> image = readFile(options.object);
  chooseChip(device.get(), image);
  MlaSimModule *module = nullptr;
  check(device.get(), mlaSimLoadModule(device.get(), image.data(), image.size(), &module));
  if (options.list) {
    for (uint32_t i = 0; const char *name = mlaSimKernelName(module, i); ++i)
      std::cout << name << "\n";
    return;
  }
  if (options.unsupported) {
    std::cout << mlaSimUnsupported(device.get(), module);
    return;
  }
  Arguments arguments;
  for (const std::string &text : options.arguments)
    arguments.append(text);
  checkFilesDiffer(options, arguments);
  launch(device.get(), module, options, arguments);
  report(device.get(), options);
  writeFiles(device.get(), options, arguments);
}

} // namespace

int main(int argc, char **argv) {
  // Exceeding the limit on file sizes is then an error that can be cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    Options options({argv + 1, argv + argc});
    if (options.help)
      std::cout << usage;
    else
      run(options);
    if (!std::cout.flush())
      throw std::runtime_error("cannot write to standard output");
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
