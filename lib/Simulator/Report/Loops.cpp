//===- Loops.cpp - The loops that a launch went round ---------------------===//

#include "Report/Loops.h"

#include <algorithm>

namespace mla::sim {
namespace {

/// A loop is a strongly connected part of the executed flow graph. Its inner loops are what stays
/// connected once its header is taken out.
class LoopFinder {
public:
  explicit LoopFinder(const LaunchRecord &launch)
      : counters(launch.counters), successors(counters.size()), predecessors(counters.size()) {
    for (uint32_t i = 0; i < counters.size(); ++i) {
      const Instruction &inst = (*launch.program)[i];
      bool branches = inst.target != Instruction::noTarget;
      if (branches &&
          (counters[i].taken != 0 || (counters[i].executed != 0 && inst.target == i + 1)))
        connect(i, inst.target);
      // A call counts as returning.
      if (!inst.has(Jumps) &&
          counters[i].executed + counters[i].skipped > (branches ? counters[i].taken : 0))
        connect(i, i + 1);
    }
  }

  std::vector<Loop> run() {
    search(Region(counters.size(), true));
    std::ranges::sort(loops, std::greater(), &Loop::ownExecuted);
    return loops;
  }

private:
  using Region = std::vector<bool>;
  using Edges = std::vector<std::vector<uint32_t>>;

  void connect(uint32_t from, uint32_t to) {
    successors[from].push_back(to);
    predecessors[to].push_back(from);
  }

  /// What one or more edges lead to from `start`, within `region`.
  static Region reach(uint32_t start, const Edges &edges, const Region &region) {
    Region reached(region.size());
    for (std::vector<uint32_t> pending = edges[start]; !pending.empty();) {
      uint32_t node = pending.back();
      pending.pop_back();
      if (!region[node] || reached[node])
        continue;
      reached[node] = true;
      pending.insert(pending.end(), edges[node].begin(), edges[node].end());
    }
    return reached;
  }

  /// Adds the loops within `region`, and returns how many instructions they executed.
  uint64_t search(Region region) {
    uint64_t executed = 0;
    for (uint32_t node = 0; node < region.size(); ++node) {
      if (!region[node] ||
          std::ranges::none_of(predecessors[node], [&](uint32_t from) { return from >= node; }))
        continue;
      Region cycle = reach(node, predecessors, reach(node, successors, region));
      if (!cycle[node])
        continue;
      for (uint32_t i = 0; i < region.size(); ++i)
        region[i] = region[i] && !cycle[i];
      executed += add(std::move(cycle));
    }
    return executed;
  }

  uint64_t add(Region cycle) {
    Loop loop;
    uint64_t executed = 0;
    for (uint32_t i = 0; i < cycle.size(); ++i) {
      if (!cycle[i])
        continue;
      loop.body.push_back(i);
      executed += counters[i].executed;
    }
    auto entry = std::ranges::find_if(loop.body, [&](uint32_t node) {
      return std::ranges::any_of(predecessors[node], [&](uint32_t from) { return !cycle[from]; });
    });
    loop.header = entry != loop.body.end() ? *entry : loop.body.front();
    cycle[loop.header] = false;
    loop.ownExecuted = executed - search(std::move(cycle));
    loops.push_back(std::move(loop));
    return executed;
  }

  const std::vector<Counters> &counters;
  Edges successors;
  Edges predecessors;
  std::vector<Loop> loops;
};

} // namespace

std::vector<Loop> findLoops(const LaunchRecord &launch) { return LoopFinder(launch).run(); }

} // namespace mla::sim
