//===- mla-run.cpp - Runs a code object on the tensors of a file ----------===//

#include "Call.h"
#include "Devices.h"
#include "Timing.h"

#include <csignal>
#include <cstdlib>
#include <iostream>

using namespace mla;
using namespace mla::run;
using safetensors::OutputFile;

/// The entry point that `--entry` names, or else all of them.
static std::vector<Object> readEntries(const Options &options) {
  std::string error;
  auto file = safetensors::InputFile::open(options.object, error);
  if (!file)
    refuse(error);
  std::vector<Object> entries;
  auto read = [&](const char *entry) {
    MlaObject *object = nullptr;
    if (mlaObjectCreateForEntry(file->bytes().data(), file->bytes().size(), entry, &object) !=
        MLA_OK)
      refuse(options.object, ": ", mlaLastError());
    entries.emplace_back(object);
  };
  read(options.entry.empty() ? nullptr : options.entry.c_str());
  if (options.entry.empty())
    while (const char *next = mlaObjectEntryAt(entries.front().get(), entries.size()))
      read(next);
  return entries;
}

static Object readOnlyEntry(const Options &options) {
  std::vector<Object> entries = readEntries(options);
  std::string names;
  for (const Object &entry : entries)
    names.append(names.empty() ? "" : ", ").append(mlaObjectEntry(entry.get()));
  if (entries.size() > 1)
    refuse("--entry: expected one of ", names, "; found none");
  return std::move(entries.front());
}

static void describe(const MlaObject *object) {
  static constexpr const char *directions[] = {"in   ", "out  ", "inout"};
  std::cout << mlaObjectEntry(object) << " for " << mlaObjectTarget(object) << '\n';
  for (uint32_t i = 0; i < mlaObjectParameterCount(object); ++i) {
    const MlaParameter &parameter = *mlaObjectParameter(object, i);
    std::cout << "  " << directions[parameter.direction] << ' ' << parameter.name << ": "
              << dtypeOf(parameter.type) << (parameter.byValue ? " by value\n" : " [");
    if (parameter.byValue)
      continue;
    for (uint32_t axis = 0; axis < parameter.rank; ++axis) {
      int64_t size = parameter.shape[axis];
      std::cout << (axis ? ", " : "") << (size == MLA_DYNAMIC ? "?" : std::to_string(size));
    }
    std::cout << "]\n";
  }
}

static std::string simulatorReport(MlaDevice *device, MlaSimReportKind kind) {
  char *text = nullptr;
  check(mlaDeviceSimulatorReport(device, kind, &text));
  return std::unique_ptr<char, Deleter<std::free>>(text).get();
}

static std::unique_ptr<OutputFile> createOutput(const char *flag, const std::string &path) {
  std::string error;
  std::unique_ptr<OutputFile> file = OutputFile::create(path, error);
  if (!file)
    refuse(flag, ": ", error);
  return file;
}

/// Replaces no file until all of them have been written.
static void writeFiles(const Options &options, MlaDevice *device, const Results &results) {
  std::string error;
  std::vector<std::unique_ptr<OutputFile>> files;
  auto addReport = [&](const char *flag, const std::string &path, MlaSimReportKind kind) {
    if (path.empty())
      return;
    std::string text = simulatorReport(device, kind);
    if (!files.emplace_back(createOutput(flag, path))->write(std::as_bytes(std::span(text)), error))
      refuse(flag, ": ", error);
  };
  addReport("--report", options.report, MLA_SIM_REPORT_JSON);
  addReport("--listing", options.listing, MLA_SIM_REPORT_DISASSEMBLY);
  addReport("--timeline", options.timeline, MLA_SIM_REPORT_TIMELINE);
  if (!options.output.empty()) {
    files.push_back(createOutput("--output", options.output));
    if (!safetensors::write(*files.back(), results.tensors, error))
      refuse("--output: ", error);
  }
  for (const auto &file : files)
    if (!file->commit(error))
      refuse(error);
}

static void runObject(const Options &options, const MlaObject *object) {
  Inputs inputs(options.input);
  Device device = chooseDevice(options, mlaObjectTarget(object));
  MlaKernel *loaded = nullptr;
  if (mlaKernelLoad(device.get(), object, &loaded) != MLA_OK)
    refuse(options.object, ": ", mlaLastError());
  Kernel kernel(loaded);

  Call call(device.get(), object, kernel.get(), inputs, options);
  Results results = execute(call);
  if (options.time)
    printTime(call, std::cout);
  if (options.table)
    std::cout << simulatorReport(device.get(), MLA_SIM_REPORT_TABLE);
  if (!std::cout.flush())
    refuse("cannot write to standard output");
  writeFiles(options, device.get(), results);
}

int main(int argc, char **argv) {
  // Exceeding the limit on file sizes is then an error that can be cleaned up after.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    Options options = parseOptions({argv + 1, argv + argc});
    if (options.help)
      std::cout << usage();
    else if (options.describe)
      for (const Object &entry : readEntries(options))
        describe(entry.get());
    else
      runObject(options, readOnlyEntry(options).get());
    if (!std::cout.flush())
      refuse("cannot write to standard output");
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc &) {
    std::cerr << "mla-run: error: out of memory\n";
  } catch (const std::exception &error) {
    std::cerr << "mla-run: error: " << error.what() << '\n';
  }
  return EXIT_FAILURE;
}
