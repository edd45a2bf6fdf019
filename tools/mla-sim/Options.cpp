//===- Options.cpp - The command line of mla-sim --------------------------===//

#include "Options.h"

#include <map>

namespace mla::sim {

const char *const usage =
    R"(Runs a kernel of a gfx950 or gfx942 code object in the simulator, and checks it.

usage: mla-sim OBJECT [FLAG...] [ARGUMENT...]

The kernel's arguments, in order, each at its natural alignment:
  i32=N u32=N i64=N u64=N f32=X f64=X   a value
  in=FILE                               a pointer to the file's bytes, read-only
  inout=FILE                            the same, writable; the file is updated
  out=FILE:BYTES                        a pointer to 0xFF bytes that are saved to the file
  pad=BYTES                             zeros

Flags:
  --list                    print the object's kernels and stop
  --unsupported             print the instructions that the simulator cannot execute, and stop
  --kernel=NAME             needed if the object has several
  --grid=X[,Y[,Z]]          workgroups (default 1)
  --block=X[,Y[,Z]]         threads in each (default 64)
  --lds=BYTES               dynamic LDS
  --table                   print the counters, and what bounds the modelled time
  --report=FILE             write them as JSON
  --listing=FILE            write the disassembly with counts and stalls
  --timeline=FILE           write the modelled time as a trace for Perfetto
  --model=NAME=VALUE        change an assumption of the timing model
  --strict                  treat near misses as errors, not warnings
  --shuffle=SEED            run workgroups and waves in a random order
  --threads=N               host threads (default: all cores)
  --instruction-limit=N     for each wave (default 50000000)
  --no-check=NAME[,NAME...] waits, lds-races, barriers, hazards, addresses, coherence, errata or all

The simulated chip is the object's, unless the environment names one in MLAC_SIM_TARGET.
Errata are warnings, or errors if the environment has MLA_SIM_STRICT_ERRATA=1.

Exit status: 0 if the kernel ran, 1 for bad input, 2 if the kernel failed a check.
)";

namespace {

std::vector<std::string> splitList(const std::string &text) {
  auto [first, rest] = splitAt(text, ',');
  std::vector<std::string> items = first == text ? std::vector<std::string>() : splitList(rest);
  items.insert(items.begin(), first);
  return items;
}

std::array<uint32_t, 3> parseExtents(const std::string &text, const std::string &flag) {
  std::vector<std::string> items = splitList(text);
  std::array<uint32_t, 3> extents{1, 1, 1};
  if (items.size() > extents.size())
    throw std::runtime_error(flag + ": '" + text + "' has more than three extents");
  for (size_t i = 0; i < items.size(); ++i)
    extents[i] = parseNumber<uint32_t>(items[i], flag);
  return extents;
}

uint32_t parseChecks(const std::string &text) {
  static const std::map<std::string, uint32_t> checks{
      {"waits", MLA_SIM_CHECK_WAITS},         {"lds-races", MLA_SIM_CHECK_LDS_RACES},
      {"barriers", MLA_SIM_CHECK_BARRIERS},   {"hazards", MLA_SIM_CHECK_HAZARDS},
      {"addresses", MLA_SIM_CHECK_ADDRESSES}, {"coherence", MLA_SIM_CHECK_COHERENCE},
      {"errata", MLA_SIM_CHECK_ERRATA},       {"all", ~0U}};
  uint32_t mask = 0;
  for (const std::string &name : splitList(text)) {
    if (!checks.contains(name))
      throw std::runtime_error("--no-check: there is no check '" + name + "'; see --help");
    mask |= checks.at(name);
  }
  return mask;
}

} // namespace

std::pair<std::string, std::string> splitAt(const std::string &text, char separator) {
  size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string::npos ? "" : text.substr(at + 1)};
}

Options::Options(std::span<char *const> words) {
  for (std::string word : words) {
    if (word.starts_with("-")) {
      auto [flag, value] = splitAt(word, '=');
      parseFlag(flag, value);
    } else if (object.empty()) {
      object = word;
    } else {
      arguments.push_back(word);
    }
  }
  if (object.empty() && !help)
    throw std::runtime_error("no code object given; see --help");
}

void Options::parseFlag(const std::string &flag, const std::string &value) {
  auto text = [&] {
    if (value.empty())
      throw std::runtime_error(flag + " needs a value: " + flag + "=...");
    return value;
  };
  if (flag == "--help" || flag == "-h")
    help = true;
  else if (flag == "--list")
    list = true;
  else if (flag == "--unsupported")
    unsupported = true;
  else if (flag == "--table")
    table = true;
  else if (flag == "--strict")
    device.strict = 1;
  else if (flag == "--kernel")
    kernel = text();
  else if (flag == "--report")
    reportFile = text();
  else if (flag == "--listing")
    listingFile = text();
  else if (flag == "--timeline")
    timelineFile = text();
  else if (flag == "--grid")
    grid = parseExtents(text(), flag);
  else if (flag == "--block")
    block = parseExtents(text(), flag);
  else if (flag == "--lds")
    ldsBytes = parseNumber<uint32_t>(text(), flag);
  else if (flag == "--shuffle")
    device.shuffleSeed = parseNumber<uint64_t>(text(), flag);
  else if (flag == "--threads")
    device.threads = parseNumber<uint32_t>(text(), flag);
  else if (flag == "--instruction-limit")
    device.instructionLimit = parseNumber<uint64_t>(text(), flag);
  else if (flag == "--no-check")
    device.disabledChecks |= parseChecks(text());
  else if (flag == "--model")
    model.emplace_back(splitAt(text(), '=').first,
                       parseNumber<double>(splitAt(value, '=').second, flag));
  else
    throw std::runtime_error("unknown flag " + flag + "; see --help");
}

} // namespace mla::sim
