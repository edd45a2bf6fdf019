//===- Coherence.cpp - Data passed between workgroups ---------------------===//

#include "Checks/Coherence.h"

#include "Error.h"
#include "Machine/Dispatch.h"
#include "Machine/Wave.h"

#include <algorithm>

namespace mla::sim {
namespace {

using Kind = GlobalAccess::Kind;

/// Calls `visit` with the index of each dword that the range touches, and a mask of its bytes.
template <typename Fn>
void forEachDword(const GlobalAccess::Range &range, Fn visit) {
  uint64_t end = range.address + range.bytes;
  for (uint64_t at = range.address; at < end; at = (at | 3) + 1) {
    uint64_t bytes = std::min(end, (at | 3) + 1) - at;
    visit(at / 4, static_cast<uint8_t>(((1U << bytes) - 1) << (at % 4)));
  }
}

bool isScalar(const GlobalAccess &access) { return access.inst.kind() == InstructionClass::Smem; }

bool bypassesCache(const GlobalAccess &access) {
  return access.kind == Kind::Atomic || access.inst.memory.coherent;
}

} // namespace

void CoherenceCheck::Knowledge::merge(const Knowledge &other) {
  for (unsigned wave = 0; wave < maxWavesPerWorkgroup; ++wave)
    writtenBack[wave] = std::max(writtenBack[wave], other.writtenBack[wave]);
  observed = std::max(observed, other.observed);
  invalidated = std::max(invalidated, other.invalidated);
  scalarInvalidated = std::max(scalarInvalidated, other.scalarInvalidated);
  observedByAtomic = observedByAtomic || other.observedByAtomic;
}

CoherenceCheck::CoherenceCheck(const Dispatch &dispatch, SharedWrites &shared,
                               const BarrierRecord &barriers)
    : dispatch(dispatch), shared(shared), barriers(barriers) {}

void CoherenceCheck::reset(uint32_t id) {
  workgroup = id;
  knowledge.assign(dispatch.waves(), {});
  promises.assign(dispatch.waves(), {});
}

CoherenceCheck::Frontier CoherenceCheck::completedFor(const Wave &wave) const {
  Frontier frontier{};
  for (unsigned other = 0; other < dispatch.waves(); ++other)
    frontier[other] = barriers.completed(other, Queue::Memory);
  frontier[wave.index] = wave.waits.completed(Queue::Memory);
  return frontier;
}

void CoherenceCheck::promise(const Wave &wave, Queue queue, const Knowledge &gain) {
  settle(wave);
  promises[wave.index].push_back(
      {.queue = queue, .number = wave.waits.issued(queue), .gain = gain});
}

void CoherenceCheck::settle(const Wave &wave) {
  std::erase_if(promises[wave.index], [&](const Promise &promise) {
    bool kept = promise.number <= wave.waits.completed(promise.queue);
    if (kept)
      knowledge[wave.index].merge(promise.gain);
    return kept;
  });
}

void CoherenceCheck::passBarrier() {
  Knowledge common;
  for (const Knowledge &known : knowledge)
    common.merge(known);
  std::ranges::fill(knowledge, common);
}

void CoherenceCheck::writeBack(const Wave &wave) {
  Knowledge gain{.writtenBack = completedFor(wave)};
  gain.writtenBack[wave.index] = wave.waits.issued(Queue::Memory);
  promise(wave, Queue::Memory, gain);
}

void CoherenceCheck::invalidate(const Wave &wave, bool scalarCache) {
  Knowledge &known = knowledge[wave.index];
  if (scalarCache)
    known.scalarInvalidated = known.invalidated;
  else
    known.invalidated = known.observed;
}

void CoherenceCheck::signal(const Wave &wave, bool atomic) {
  SharedWrites::Signals &signals = shared.signals[workgroup];
  signals.anyAtomic = signals.anyAtomic || atomic;
  SharedWrites::Signal signal{.time = ++shared.now,
                              .completed = completedFor(wave),
                              .writtenBack = knowledge[wave.index].writtenBack};
  if (signals.list.empty() || signals.list.back().completed != signal.completed ||
      signals.list.back().writtenBack != signal.writtenBack)
    signals.list.push_back(signal);
}

std::unique_lock<std::mutex> CoherenceCheck::access(const Wave &wave, const GlobalAccess &access) {
  if (access.ranges.empty())
    return {};
  std::unique_lock lock(shared.mutex);
  if (!dispatch.checks(MLA_SIM_CHECK_COHERENCE))
    return lock;

  bool atomic = access.kind == Kind::Atomic;
  bool writes = atomic || access.kind == Kind::Store;
  for (const GlobalAccess::Range &range : access.ranges) {
    if (access.kind != Kind::Store)
      checkRead(wave, access, range);
    if (writes)
      recordStore(wave, access, range);
  }
  if (bypassesCache(access) && writes)
    signal(wave, atomic);
  if (bypassesCache(access) && access.inst.results[0].isPresent())
    promise(wave, isScalar(access) ? Queue::Scalar : Queue::Memory,
            {.observed = ++shared.now, .observedByAtomic = atomic});
  return lock;
}

void CoherenceCheck::recordStore(const Wave &wave, const GlobalAccess &access,
                                 const GlobalAccess::Range &range) {
  forEachDword(range, [&](uint64_t dword, uint8_t byteMask) {
    std::unique_ptr<SharedWrites::Page> &page = shared.pages[dword / SharedWrites::dwordsPerPage];
    if (!page)
      page = std::make_unique<SharedWrites::Page>();
    SharedWrites::Store &store = (*page)[dword % SharedWrites::dwordsPerPage];
    // A scalar store has no place in the vector queue. It counts as the next operation there.
    store = {.workgroup = workgroup,
             .number = wave.waits.issued(Queue::Memory) + (isScalar(access) ? 1 : 0),
             .instruction = access.inst.index,
             .wave = static_cast<uint8_t>(wave.index),
             .byteMask = static_cast<uint8_t>(
                 store.workgroup == workgroup ? store.byteMask | byteMask : byteMask),
             .bypassesCache = bypassesCache(access),
             .atomic = access.kind == Kind::Atomic};
  });
}

void CoherenceCheck::checkRead(const Wave &wave, const GlobalAccess &access,
                               const GlobalAccess::Range &range) {
  forEachDword(range, [&](uint64_t dword, uint8_t byteMask) {
    auto page = shared.pages.find(dword / SharedWrites::dwordsPerPage);
    if (page == shared.pages.end())
      return;
    const SharedWrites::Store &store = (*page->second)[dword % SharedWrites::dwordsPerPage];
    if ((store.byteMask & byteMask) == 0 || store.workgroup == workgroup)
      return;
    if (const char *step = missingStep(wave, access, store)) {
      auto [x, y, z] = dispatch.coordinates(store.workgroup);
      fail("incoherent read: offset ", range.address - range.buffer->address, " of buffer '",
           range.buffer->name, "' was written by workgroup (", x, ", ", y, ", ", z, "), wave ",
           store.wave, ", with ", dispatch.program[store.instruction].describe(), ", but ", step);
    }
  });
}

const char *CoherenceCheck::missingStep(const Wave &wave, const GlobalAccess &access,
                                        const SharedWrites::Store &store) const {
  const Knowledge &known = knowledge[wave.index];
  const SharedWrites::Signals &signals = shared.signals[store.workgroup];
  // Counters and flags need no signal of their own. A store with sc1 is taken for a flag unless
  // both workgroups use atomics to signal.
  bool isFlag =
      store.atomic || (store.bypassesCache && !(signals.anyAtomic && known.observedByAtomic));
  if (isFlag && bypassesCache(access))
    return nullptr;

  auto signal = std::ranges::find_if(signals.list, [&](const SharedWrites::Signal &candidate) {
    return store.number <=
           (store.bypassesCache ? candidate.completed : candidate.writtenBack)[store.wave];
  });
  if (signal == signals.list.end() && !store.atomic)
    return store.bypassesCache ? "that workgroup did not wait for the store before it signalled"
                               : "that workgroup did not write it back (buffer_wbl2 sc1, then "
                                 "vmcnt(0)) before it signalled";
  uint64_t time = store.atomic ? signals.list.front().time : signal->time;
  if (known.observed < time)
    return "this wave has not waited for an atomic or sc1 load that follows that workgroup's "
           "signal";
  if (bypassesCache(access))
    return nullptr;
  if (known.invalidated < time)
    return "this wave has not invalidated its caches (buffer_inv sc1) since that workgroup "
           "signalled";
  if (isScalar(access) && known.scalarInvalidated < time)
    return "this wave has not invalidated the scalar cache (s_dcache_inv) since that workgroup "
           "signalled";
  return nullptr;
}

} // namespace mla::sim
