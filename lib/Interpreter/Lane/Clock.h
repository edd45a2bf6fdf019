// Happens-before among the waves of a workgroup, as vector clocks.

#ifndef MLA_LIB_INTERPRETER_LANE_CLOCK_H
#define MLA_LIB_INTERPRETER_LANE_CLOCK_H

#include "mlir/IR/Operation.h"

#include <array>
#include <vector>

namespace mlac::eval {
using namespace mlir;

/// A sequence of events that others learn of in order. Its *agent* is a wave or an mbarrier.
enum class Track : uint8_t {
  /// How far a wave has run, or how many phases an mbarrier has ended. It orders no access.
  Progress,
  /// A wave's reads and writes.
  Accesses,
  /// A wave's `lane.copy_async` that have landed.
  Copies,
  /// A wave's `lane.mma_async` that have finished.
  Products,
  /// The phases of an mbarrier whose `lane.copy_tensor` have landed.
  TensorCopies,
  /// Those of `Accesses` and of `Copies` that a proxy fence has followed.
  FencedAccesses,
  FencedCopies,
};

/// One event. The default is before all others.
struct Epoch {
  Operation *op = nullptr;
  uint32_t time = 0;
  uint16_t agent = 0;
  Track track = Track::Progress;
  /// The wave that ran `op`.
  uint8_t wave = 0;
};

/// The events that happen before some point.
class Clock {
public:
  uint32_t get(unsigned agent, Track track) const {
    return agent < agents.size() ? agents[agent][indexOf(track)] : 0;
  }
  bool covers(const Epoch &event) const { return get(event.agent, event.track) >= event.time; }
  /// Whether a matrix instruction sees a write that the clock covers.
  bool hasFenced(const Epoch &write) const {
    Track fenced = write.track == Track::Copies ? Track::FencedCopies : Track::FencedAccesses;
    return write.track == Track::TensorCopies || get(write.agent, fenced) >= write.time;
  }

  void advance(unsigned agent, Track track, uint32_t time) {
    if (agent >= agents.size())
      agents.resize(agent + 1);
    uint32_t &known = agents[agent][indexOf(track)];
    known = std::max(known, time);
  }
  void add(const Epoch &event) { advance(event.agent, event.track, event.time); }

  void join(const Clock &other) {
    agents.resize(std::max(agents.size(), other.agents.size()));
    for (auto [own, theirs] : llvm::zip(agents, other.agents))
      for (size_t track = 0; track < own.size(); ++track)
        own[track] = std::max(own[track], theirs[track]);
  }
  void joinProgress(const Clock &other) {
    for (size_t agent = 0; agent < other.agents.size(); ++agent)
      advance(agent, Track::Progress, other.get(agent, Track::Progress));
  }

  /// A proxy fence, after all that the clock covers.
  void fence() {
    for (Times &times : agents) {
      times[indexOf(Track::FencedAccesses)] = times[indexOf(Track::Accesses)];
      times[indexOf(Track::FencedCopies)] = times[indexOf(Track::Copies)];
    }
  }

private:
  using Times = std::array<uint32_t, static_cast<size_t>(Track::FencedCopies) + 1>;
  static size_t indexOf(Track track) { return static_cast<size_t>(track); }

  std::vector<Times> agents;
};

} // namespace mlac::eval

#endif
