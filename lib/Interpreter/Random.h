#ifndef MLA_LIB_INTERPRETER_RANDOM_H
#define MLA_LIB_INTERPRETER_RANDOM_H

#include <cstdint>
#include <random>

namespace mlac::eval {

class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}

  double gaussian() { return normal(engine); }
  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(engine);
  }

  std::mt19937_64 engine;

private:
  std::normal_distribution<double> normal;
};

} // namespace mlac::eval

#endif
