//===- Waits.h - Memory operations in flight, and use before the wait -----===//

#ifndef MLA_SIMULATOR_CHECKS_WAITS_H
#define MLA_SIMULATOR_CHECKS_WAITS_H

#include "Checks/Warnings.h"
#include "Decode/Program.h"

namespace mla::sim {

/// The queues behind s_waitcnt. LDS and scalar loads share lgkmcnt, but only LDS returns in order.
enum class Queue : uint8_t { Memory, Lds, Scalar };

/// The operands of s_waitcnt.
struct WaitCounts {
  static constexpr unsigned maxVm = 63;
  static constexpr unsigned maxLgkm = 15;

  explicit WaitCounts(uint32_t encoding)
      : vm((encoding & 0xf) | ((encoding >> 10) & 0x30)), lgkm((encoding >> 8) & 0xf) {}

  unsigned vm;
  unsigned lgkm;
};

/// Numbers a wave's operations in each queue from 1, and knows which a wait has proved complete.
class WaitCounters {
public:
  void reset() { *this = {}; }

  /// Notes a new operation, and that the instruction's results depend on it.
  void issue(Queue queue, const Instruction &inst);
  /// Notes that the latest vector memory operation is a load, though all of it may be clipped.
  void countLoad(unsigned bytes);
  void wait(WaitCounts counts);
  /// Decides what `inst` finds in registers whose loads may still be in flight. Unless
  /// `nearMisses` is null, each is reported there, or fails.
  void step(const Instruction &inst, const Program &program, Warnings *nearMisses);
  /// The vector registers in which the last instruction finds their earlier contents.
  std::span<const uint16_t> notYetLanded() const { return unchanged; }
  /// Whether the register's contents come from an LDS read, and nothing has looked at them.
  bool holdsUnusedRead(unsigned id) const {
    return lastLoad[id].queue == Queue::Lds && lastLoad[id].isUnused;
  }

  uint32_t issued(Queue queue) const { return progress[index(queue)].issued; }
  uint32_t completed(Queue queue) const { return progress[index(queue)].completed; }
  bool hasLoadInFlight() const { return latestLoad > completed(Queue::Memory); }
  /// Bytes of vector loads that no wait has covered yet.
  uint64_t bytesInFlight() const {
    return loadedBy(issued(Queue::Memory)) - loadedBy(completed(Queue::Memory));
  }

private:
  struct Progress {
    uint32_t issued = 0;
    uint32_t completed = 0;
  };
  struct Load {
    uint32_t number = 0;
    uint32_t instruction = 0;
    uint32_t time = 0;
    /// The number of the unused LDS read whose result it replaces, if any.
    uint32_t replaces = 0;
    Queue queue = Queue::Memory;
    bool isUnused = false;
  };
  /// What an instruction can expect of a load that no wait has covered.
  enum class Landing : uint8_t { Unknown, Before, After };

  static unsigned index(Queue queue) { return static_cast<unsigned>(queue); }
  uint64_t loadedBy(uint32_t number) const { return bytesLoadedBy[number % bytesLoadedBy.size()]; }
  void leaveInFlight(Queue queue, unsigned count);
  void tick(const Instruction &inst);
  Landing predict(const Instruction &inst, const RegisterUse &use, unsigned id,
                  const Program &program) const;
  void report(const Instruction &inst, const RegisterUse &use, unsigned id, Landing landing,
              const Program &program, Warnings &nearMisses) const;

  /// The fewest wait states that the wave can have taken so far, and when its last MFMA lets the
  /// next one start.
  uint32_t now = 0;
  uint32_t matrixCoreFree = 0;
  std::vector<uint16_t> unchanged;
  std::array<Progress, 3> progress;
  std::array<Load, numRegisters> lastLoad;
  uint32_t latestLoad = 0;
  /// A running total, kept for the latest vector memory operations.
  std::array<uint64_t, 128> bytesLoadedBy{};
};

/// What every wave of a workgroup knows to be complete: the operations that their own wave had
/// waited for when it arrived at the last barrier.
class BarrierRecord {
public:
  void arrive(unsigned wave, const WaitCounters &waits) {
    for (Queue queue : {Queue::Memory, Queue::Lds})
      published[static_cast<unsigned>(queue)][wave] = waits.completed(queue);
    issuedLoads[wave] = waits.issued(Queue::Memory);
    issuedLds[wave] = waits.issued(Queue::Lds);
  }

  uint32_t completed(unsigned wave, Queue queue) const {
    return published[static_cast<unsigned>(queue)][wave];
  }
  /// The operations that came before the barrier, complete or not.
  uint32_t issued(unsigned wave, Queue queue) const {
    return queue == Queue::Lds ? issuedLds[wave] : issuedLoads[wave];
  }

private:
  using PerWave = std::array<uint32_t, maxWavesPerWorkgroup>;

  std::array<PerWave, 2> published{};
  PerWave issuedLoads{};
  PerWave issuedLds{};
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_WAITS_H
