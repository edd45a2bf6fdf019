//===- Parameters.h - The assumptions of the timing model -----------------===//

#ifndef MLA_SIMULATOR_MODEL_PARAMETERS_H
#define MLA_SIMULATOR_MODEL_PARAMETERS_H

#include <array>
#include <string_view>

namespace mla::sim {

/// Latencies are in cycles. Each chip sets those that have no value here. docs/timing-model.md
/// gives the source of each.
struct ModelParameters {
  double clockGhz = 0;
  /// With all matrix cores busy, the clock is slower by a factor of one plus this.
  double matrixClockDrop = 0;
  double l2Bytes = 4 * 1024 * 1024;
  double memoryTerabytesPerSecond = 0;
  double memoryLatency = 790;
  double cacheLatency = 200;
  double ldsLatency = 64;
  /// The most that one compute unit may have on its way from memory.
  double maxBytesInFlight = 32 * 1024;
  double launchMicroseconds = 2.2;

  double microseconds(double cycles) const { return cycles / clockGhz / 1000; }
  double memoryBytesPerCycle() const { return memoryTerabytesPerSecond * 1000 / clockGhz; }
};

struct NamedParameter {
  std::string_view name;
  double ModelParameters::*member;
};

constexpr std::array<NamedParameter, 9> namedParameters{{
    {"clock_ghz", &ModelParameters::clockGhz},
    {"matrix_clock_drop", &ModelParameters::matrixClockDrop},
    {"l2_bytes", &ModelParameters::l2Bytes},
    {"memory_tb_per_s", &ModelParameters::memoryTerabytesPerSecond},
    {"memory_latency", &ModelParameters::memoryLatency},
    {"cache_latency", &ModelParameters::cacheLatency},
    {"lds_latency", &ModelParameters::ldsLatency},
    {"max_bytes_in_flight", &ModelParameters::maxBytesInFlight},
    {"launch_us", &ModelParameters::launchMicroseconds},
}};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_PARAMETERS_H
