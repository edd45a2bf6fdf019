//===- Error.h - How the simulator fails ----------------------------------===//

#ifndef MLA_SIMULATOR_ERROR_H
#define MLA_SIMULATOR_ERROR_H

#include <array>
#include <charconv>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace mla::sim {

/// Thrown for bad input and for failed checks. The C interface turns it into a status.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// Thrown when the caller wants a launch to end early.
struct Interruption {};

inline std::string hex(uint64_t value) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value, 16).ptr);
}

/// Joins strings and integers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  auto append = [&]<typename Part>(const Part &part) {
    if constexpr (std::is_integral_v<Part>)
      text += std::to_string(part);
    else
      text += std::string_view(part);
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts &...parts) {
  throw Error(concat(parts...));
}

} // namespace mla::sim

#endif // MLA_SIMULATOR_ERROR_H
