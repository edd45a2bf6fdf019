//===- WaveTime.h - What waves spend their modelled time on ---------------===//

#ifndef MLA_SIMULATOR_MODEL_WAVETIME_H
#define MLA_SIMULATOR_MODEL_WAVETIME_H

#include <array>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <vector>

namespace mla::sim {

/// A wave either issues an instruction, or stalls for one of the other reasons.
enum class Activity : uint8_t { Issue, VectorAlu, MatrixCore, Memory, Lds, ScalarLoad, Barrier };

/// As JSON spells them.
constexpr std::array<std::string_view, 7> activityNames{
    "issue", "vector_alu", "matrix_core", "memory", "lds", "scalar_load", "barrier"};

/// Cycles for each activity, summed over waves. They are whole numbers, so that sums do not depend
/// on the order of workgroups.
struct WaveCycles : std::array<double, activityNames.size()> {
  double &of(Activity activity) { return (*this)[static_cast<unsigned>(activity)]; }
  double total() const { return std::accumulate(begin(), end(), 0.0); }
  double stalled() const { return total() - front(); }

  WaveCycles &operator+=(const WaveCycles &other) {
    for (size_t i = 0; i < size(); ++i)
      (*this)[i] += other[i];
    return *this;
  }
};

/// The start of one workgroup's life, instruction by instruction.
struct WaveTimeline {
  static constexpr size_t maxSpans = 1 << 16;

  struct Span {
    double start;
    double end;
    uint32_t instruction;
    uint8_t wave;
    Activity activity;
  };

  /// Keeps the workgroup that takes longer, or else the earlier one.
  void keepLonger(WaveTimeline &other) {
    if (other.cycles != cycles ? other.cycles > cycles : other.workgroup < workgroup)
      std::swap(*this, other);
  }

  uint32_t workgroup = 0;
  double cycles = 0;
  std::vector<Span> spans;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MODEL_WAVETIME_H
