//===- Options.cpp - The command line of mla-run --------------------------===//

#include "Options.h"

#include "Support.h"
#include "mla/Safetensors/Files.h"

#include <algorithm>
#include <charconv>
#include <iomanip>

using namespace mla::run;

namespace {

/// A flag's value, which knows the flag's name for its messages.
struct Value {
  std::string_view flag, text;

  uint64_t number(uint64_t low, uint64_t high) const {
    uint64_t result = 0;
    auto [end, error] = std::from_chars(text.begin(), text.end(), result);
    if (error != std::errc() || end != text.end() || result < low || result > high)
      refuse(flag, ": expected an integer from ", low, " to ", high, ", found '", text, "'");
    return result;
  }

  template <typename T>
  T choose(std::initializer_list<std::pair<std::string_view, T>> choices) const {
    std::string names;
    for (auto [name, choice] : choices) {
      if (name == text)
        return choice;
      names.append(names.empty() ? "" : ", ").append(name);
    }
    refuse(flag, ": expected one of ", names, "; found '", text, "'");
  }

  bool boolean() const { return choose<bool>({{"true", true}, {"false", false}}); }

  MlaDeviceKind device() const {
    return choose<MlaDeviceKind>(
        {{"sim", MLA_DEVICE_SIM}, {"hip", MLA_DEVICE_HIP}, {"cuda", MLA_DEVICE_CUDA}});
  }

  std::pair<std::string, double> assignment() const {
    size_t equals = text.find('=');
    double value = 0;
    auto [end, error] = std::from_chars(text.begin() + (equals + 1), text.end(), value);
    if (equals == text.npos || error != std::errc() || end != text.end())
      refuse(flag, ": expected NAME=NUMBER, found '", text, "'");
    return {std::string(text.substr(0, equals)), value};
  }

  uint32_t checks() const {
    size_t comma = text.find(',');
    auto first = Value{flag, text.substr(0, comma)}.choose<uint32_t>({
        {"waits", MLA_SIM_CHECK_WAITS},
        {"lds-races", MLA_SIM_CHECK_LDS_RACES},
        {"barriers", MLA_SIM_CHECK_BARRIERS},
        {"hazards", MLA_SIM_CHECK_HAZARDS},
        {"addresses", MLA_SIM_CHECK_ADDRESSES},
        {"coherence", MLA_SIM_CHECK_COHERENCE},
        {"errata", MLA_SIM_CHECK_ERRATA},
        {"all", UINT32_MAX},
    });
    return comma == text.npos ? first : first | Value{flag, text.substr(comma + 1)}.checks();
  }
};

struct Flag {
  std::string_view name;
  /// Empty for a switch.
  std::string_view placeholder;
  std::string_view help;
  void (*apply)(Options &, Value);
};

} // namespace

static constexpr Flag generalFlags[] = {
    {"--entry", "NAME", "The entry point, if the object has several",
     [](Options &o, Value v) { o.entry = v.text; }},
    {"--input", "FILE", "The input tensors, as safetensors",
     [](Options &o, Value v) { o.input = v.text; }},
    {"--output", "FILE", "Where the results go, as safetensors",
     [](Options &o, Value v) { o.output = v.text; }},
    {"--device", "NAME", "sim, hip or cuda (default: a matching GPU, else sim)",
     [](Options &o, Value v) { o.device = v.device(); }},
    {"--splits", "N", "Cut each request's tokens into at most N parts",
     [](Options &o, Value v) { o.splits = v.number(1, INT32_MAX); }},
    {"--batch-invariant", "", "Make a request's result independent of its batch",
     [](Options &o, Value v) { o.batchInvariant = v.boolean(); }},
    {"--time", "", "Print the microseconds that a call takes on a GPU",
     [](Options &o, Value v) { o.time = v.boolean(); }},
    {"--describe", "", "Print the object's target and tensors, and stop",
     [](Options &o, Value v) { o.describe = v.boolean(); }},
    {"--help", "", "Print this text", [](Options &o, Value v) { o.help = v.boolean(); }},
};

static constexpr Flag simulatorFlags[] = {
    {"--report", "FILE", "Write the counters as JSON",
     [](Options &o, Value v) { o.report = v.text; }},
    {"--table", "", "Print the counters, and what bounds the modelled time",
     [](Options &o, Value v) { o.table = v.boolean(); }},
    {"--listing", "FILE", "Write the disassembly, with counts and stalls",
     [](Options &o, Value v) { o.listing = v.text; }},
    {"--timeline", "FILE", "Write the modelled time as a trace for Perfetto",
     [](Options &o, Value v) { o.timeline = v.text; }},
    {"--shuffle", "SEED", "Shuffle workgroups and waves (0 keeps their order)",
     [](Options &o, Value v) { o.simulator.shuffleSeed = v.number(0, UINT64_MAX); }},
    {"--threads", "N", "Host threads (default: every core)",
     [](Options &o, Value v) { o.simulator.threads = v.number(1, 1024); }},
    {"--instruction-limit", "N", "Stop a wave that executes more than N instructions",
     [](Options &o, Value v) { o.simulator.instructionLimit = v.number(1, UINT64_MAX); }},
    {"--model", "NAME=NUMBER", "Change an assumption of the timing model",
     [](Options &o, Value v) { o.model.push_back(v.assignment()); }},
    {"--sample", "N", "Model launches of N or more workgroups from an eighth of them",
     [](Options &o, Value v) { o.sampleFrom = v.number(1, UINT32_MAX); }},
    {"--no-check", "LIST",
     "Skip waits, lds-races, barriers, hazards, addresses, coherence, errata or all",
     [](Options &o, Value v) { o.simulator.disabledChecks |= v.checks(); }},
};

static const Flag *findFlag(std::span<const Flag> flags, std::string_view name) {
  auto found = std::ranges::find(flags, name, &Flag::name);
  return found == flags.end() ? nullptr : &*found;
}

/// Takes `--flag=value`, `--flag value` or `--switch` off the front of `words`.
static void parseFlag(std::span<char *const> &words, Options &options) {
  std::string_view word = words.front();
  words = words.subspan(1);
  std::string_view name = word.substr(0, word.find('='));
  const Flag *flag = findFlag(simulatorFlags, name);
  if (flag)
    options.simulatorFlag = name;
  else
    flag = findFlag(generalFlags, name == "-h" ? "--help" : name);
  if (!flag)
    refuse("unknown flag '", name, "'; see --help");

  std::string_view text;
  if (name != word) {
    text = word.substr(name.size() + 1);
  } else if (flag->placeholder.empty()) {
    text = "true";
  } else if (!words.empty() && !std::string_view(words.front()).starts_with("--")) {
    text = words.front();
    words = words.subspan(1);
  }
  if (text.empty())
    refuse(name, ": expected a value, found none");
  flag->apply(options, {name, text});
}

/// Writing over a file that another flag names would lose it.
static void checkFilesDiffer(const Options &options) {
  std::vector<std::pair<const char *, std::string>> seen;
  for (auto [flag, path] : {std::pair("the object", &options.object),
                            {"--input", &options.input},
                            {"--output", &options.output},
                            {"--report", &options.report},
                            {"--listing", &options.listing},
                            {"--timeline", &options.timeline}}) {
    for (const auto &[otherFlag, otherPath] : seen)
      if (mla::safetensors::isSameFile(*path, otherPath))
        refuse(flag, ": expected a file of its own, found '", *path, "', which is also ",
               otherFlag);
    seen.emplace_back(flag, *path);
  }
}

static void checkConsistent(Options &options) {
  if (options.object.empty())
    refuse("expected a code object; see --help");
  if (options.describe)
    return;
  if (options.input.empty())
    refuse("--input: expected a safetensors file, found none");
  if (options.output.empty() && !options.time && options.simulatorFlag.empty())
    refuse("--output: expected a file for the results, found none");
  if (options.sampleFrom != 0 && !options.output.empty())
    refuse("--sample: expected no --output, since the results would be incomplete");
  checkFilesDiffer(options);
  if (!options.simulatorFlag.empty()) {
    if (options.device.value_or(MLA_DEVICE_SIM) != MLA_DEVICE_SIM)
      refuse(options.simulatorFlag, ": expected --device=sim, found a GPU");
    options.device = MLA_DEVICE_SIM;
  }
  if (options.time && options.device == MLA_DEVICE_SIM)
    refuse("--time: expected a GPU, found the simulator");
}

Options mla::run::parseOptions(std::span<char *const> words) {
  Options options;
  while (!words.empty()) {
    if (words.front()[0] == '-') {
      parseFlag(words, options);
      continue;
    }
    if (!options.object.empty())
      refuse("expected one code object, found '", options.object, "' and '", words.front(), "'");
    options.object = words.front();
    words = words.subspan(1);
  }
  if (!options.help)
    checkConsistent(options);
  return options;
}

std::string mla::run::usage() {
  std::ostringstream text;
  auto list = [&](std::span<const Flag> flags) {
    for (const Flag &flag : flags) {
      std::string form(flag.name);
      form.append(flag.placeholder.empty() ? "" : "=").append(flag.placeholder);
      text << "  " << std::left << std::setw(23) << form << flag.help << '\n';
    }
  };
  text << "Usage: mla-run OBJECT --input=FILE --output=FILE [flags]\n\n"
       << "Runs a code object from mla-translate on the tensors of a file.\n\n";
  list(generalFlags);
  text << "\nSimulator flags, which imply --device=sim:\n";
  list(simulatorFlags);
  return text.str();
}
