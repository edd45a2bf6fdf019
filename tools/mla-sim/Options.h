//===- Options.h - The command line of mla-sim ----------------------------===//

#ifndef MLA_TOOLS_SIM_OPTIONS_H
#define MLA_TOOLS_SIM_OPTIONS_H

#include "mla/Simulator/Simulator.h"

#include <array>
#include <charconv>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace mla::sim {

extern const char *const usage;

struct Options {
  /// Throws std::runtime_error, naming the flag, if the command line is wrong.
  explicit Options(std::span<char *const> words);

  bool help = false;
  bool list = false;
  bool unsupported = false;
  bool table = false;
  std::string object;
  std::string kernel;
  std::string reportFile;
  std::string listingFile;
  std::string timelineFile;
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{64, 1, 1};
  uint32_t ldsBytes = 0;
  MlaSimOptions device{};
  std::vector<std::pair<std::string, double>> model;
  std::vector<std::string> arguments;

private:
  void parseFlag(const std::string &flag, const std::string &value);
};

/// Splits at the first `separator`. Without one, the second part is empty.
std::pair<std::string, std::string> splitAt(const std::string &text, char separator);

/// `where` names the flag or argument in the error.
template <typename T>
T parseNumber(const std::string &text, const std::string &where) {
  T value{};
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end)
    throw std::runtime_error(where + ": '" + text + "' is not a number that fits");
  return value;
}

} // namespace mla::sim

#endif // MLA_TOOLS_SIM_OPTIONS_H
