//===- Coherence.h - Data passed between workgroups -----------------------===//
//
// Each XCD has its own L2, so within a launch a workgroup sees another's store
// only after these steps:
//   writer: the store completes; unless it has sc1, buffer_wbl2 sc1 follows and
//           completes; then an atomic or sc1 store signals;
//   reader: an atomic or sc1 load observes and completes; unless the read has
//           sc1, buffer_inv sc1 follows; then it reads.
// A step by one wave counts for the others after a barrier. Signals and
// observations are matched by their order in the run, not by address.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_CHECKS_COHERENCE_H
#define MLA_SIMULATOR_CHECKS_COHERENCE_H

#include "Checks/Waits.h"
#include "Machine/Memory.h"

#include <memory>
#include <mutex>
#include <unordered_map>

namespace mla::sim {

struct Dispatch;

/// One instruction's access to a writable buffer.
struct GlobalAccess {
  enum class Kind : uint8_t { Load, Store, Atomic };

  struct Range {
    const Buffer *buffer;
    uint64_t address;
    unsigned bytes;
  };

  const Instruction &inst;
  Kind kind;
  std::span<const Range> ranges;
};

/// The stores of a launch so far. Workgroups hold `mutex` while they access writable buffers,
/// which also makes atomics atomic.
struct SharedWrites {
  /// For each wave of a workgroup, the number of a vector memory operation.
  using Frontier = std::array<uint32_t, maxWavesPerWorkgroup>;

  struct Store {
    uint32_t workgroup = 0;
    uint32_t number = 0;
    uint32_t instruction = 0;
    uint8_t wave = 0;
    /// Which bytes of the dword; none if it has not been written.
    uint8_t byteMask = 0;
    bool bypassesCache = false;
    bool atomic = false;
  };
  /// The stores that had reached memory when their workgroup signalled.
  struct Signal {
    uint64_t time;
    Frontier completed;
    Frontier writtenBack;
  };
  struct Signals {
    std::vector<Signal> list;
    bool anyAtomic = false;
  };
  static constexpr uint64_t dwordsPerPage = 1024;
  using Page = std::array<Store, dwordsPerPage>;

  std::mutex mutex;
  uint64_t now = 0;
  std::unordered_map<uint64_t, std::unique_ptr<Page>> pages;
  std::unordered_map<uint32_t, Signals> signals;
};

class CoherenceCheck {
public:
  CoherenceCheck(const Dispatch &dispatch, SharedWrites &shared, const BarrierRecord &barriers);

  void reset(uint32_t id);
  /// Checks and records the operation that `wave` has just issued. The caller moves the data
  /// while it holds the result.
  std::unique_lock<std::mutex> access(const Wave &wave, const GlobalAccess &access);
  void writeBack(const Wave &wave);
  void invalidate(const Wave &wave, bool scalarCache);
  /// Brings the wave's knowledge up to date after a wait.
  void settle(const Wave &wave);
  void passBarrier();

private:
  using Frontier = SharedWrites::Frontier;

  /// What a wave can rely on.
  struct Knowledge {
    Frontier writtenBack{};
    /// Signals before these times have been observed, and then the caches invalidated.
    uint64_t observed = 0;
    uint64_t invalidated = 0;
    uint64_t scalarInvalidated = 0;
    bool observedByAtomic = false;

    void merge(const Knowledge &other);
  };
  /// Knowledge that a wave gains when one of its operations completes.
  struct Promise {
    Queue queue;
    uint32_t number;
    Knowledge gain;
  };

  Frontier completedFor(const Wave &wave) const;
  void promise(const Wave &wave, Queue queue, const Knowledge &gain);
  void signal(const Wave &wave, bool atomic);
  void checkRead(const Wave &wave, const GlobalAccess &access, const GlobalAccess::Range &range);
  void recordStore(const Wave &wave, const GlobalAccess &access, const GlobalAccess::Range &range);
  const char *missingStep(const Wave &wave, const GlobalAccess &access,
                          const SharedWrites::Store &store) const;

  const Dispatch &dispatch;
  SharedWrites &shared;
  const BarrierRecord &barriers;
  uint32_t workgroup = 0;
  std::vector<Knowledge> knowledge;
  std::vector<std::vector<Promise>> promises;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_CHECKS_COHERENCE_H
