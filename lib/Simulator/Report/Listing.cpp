//===- Listing.cpp - The disassembly, with what each instruction did ------===//

#include "Report/Report.h"

#include "Report/Summary.h"
#include "Report/Text.h"

#include "llvm/Support/Format.h"

#include <set>

namespace mla::sim {
namespace {

std::string labelOf(const Instruction &inst) { return ".L" + hex(inst.address).substr(2); }

class Listing {
public:
  Listing(llvm::raw_ostream &out, const LaunchRecord &launch)
      : out(out), launch(launch), program(*launch.program), summary(launch) {}

  /// From the first instruction that was executed to the last.
  void print() {
    uint32_t first = 0;
    uint32_t end = program.size();
    while (first < end && launch.counters[first].executed == 0)
      ++first;
    while (first < end && launch.counters[end - 1].executed == 0)
      --end;
    std::set<uint32_t> targets;
    for (uint32_t i = first; i < end; ++i)
      targets.insert(program[i].target);

    out << heading(launch);
    std::string_view source;
    for (uint32_t i = first; i < end; ++i) {
      if (targets.contains(i))
        out << labelOf(program[i]) << ":\n";
      printLoopAt(program[i]);
      if (program[i].source != source) {
        source = program[i].source;
        out << "; " << (source.empty() ? "no source line" : source) << "\n";
      }
      printInstruction(program[i]);
    }
  }

private:
  void printLoopAt(const Instruction &header) {
    auto loop = std::ranges::find(summary.loops, &header, &LoopSummary::header);
    if (loop == summary.loops.end())
      return;
    const WaveCycles &cycles = loop->counts.waveCycles;
    out << llvm::formatv("; loop: {0} wave iterations of {1:F1} modelled cycles",
                         loop->waveIterations,
                         cycles.total() / static_cast<double>(loop->waveIterations));
    if (cycles.stalled() != 0)
      out << ", with stalls for " << describeStalls(cycles, loop->waveIterations);
    out << "\n";
  }

  void printInstruction(const Instruction &inst) {
    const Counters &counters = launch.counters[inst.index];
    out << llvm::format_decimal(static_cast<int64_t>(counters.executed), 12) << "  "
        << llvm::format_hex(inst.address, 8) << "  ";
    if (inst.target == Instruction::noTarget)
      out << inst.text;
    else
      out << inst.mnemonic() << " " << labelOf(program[inst.target]);
    if (counters.taken != 0)
      out << "  ; taken " << counters.taken;
    if (counters.skipped != 0)
      out << "  ; skipped " << counters.skipped;
    if (counters.ldsConflictCycles != 0)
      out << "  ; bank conflict cycles " << counters.ldsConflictCycles << " of "
          << counters.ldsCycles;
    if (counters.drainingWaits != 0)
      out << "  ; drained all loads " << counters.drainingWaits;
    if (const WaveCycles &cycles = launch.waveCycles[inst.index]; cycles.stalled() != 0)
      out << "  ; stalls for " << describeStalls(cycles, counters.executed);
    out << "\n";
  }

  llvm::raw_ostream &out;
  const LaunchRecord &launch;
  const Program &program;
  LaunchSummary summary;
};

} // namespace

std::string disassemblyReport(std::span<const LaunchRecord> launches) {
  std::string text;
  llvm::raw_string_ostream out(text);
  for (const LaunchRecord &launch : launches)
    Listing(out, launch).print();
  return text;
}

} // namespace mla::sim
