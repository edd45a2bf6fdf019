#include "Lane/Wave.h"

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Cursor.h"

namespace mlac::eval {

Wave::Wave(Workgroup &group, unsigned number) : group(group), target(group.target), number(number) {
  tick();
}

void Wave::tick() {
  uint32_t next = clock.get(number, Track::Progress) + 1;
  clock.advance(number, Track::Progress, next);
  clock.advance(number, Track::Accesses, next);
}

Workgroup::Workgroup(const Target &target, unsigned number, unsigned waveCount, unsigned occupancy,
                     size_t sharedBytes)
    : target(target), number(number), occupancy(occupancy), shared(sharedBytes) {
  for (unsigned wave = 0; wave < waveCount; ++wave)
    waves.emplace_back(*this, wave);
}

/// Opens the `lane.barrier` or `lane.phase` at which the waves stand. `stops` is null for a wave
/// that has ended.
static LogicalResult openBarrier(Workgroup &group, ArrayRef<Operation *> stops) {
  Operation *barrier = *llvm::find_if(stops, [](Operation *stop) { return stop; });
  if (!llvm::all_equal(stops) && !llvm::all_of(stops, llvm::IsaAndPresentPred<lane::PhaseOp>))
    return barrier->emitOpError() << "is reached by " << llvm::count(stops, barrier)
                                  << " waves, but needs all " << stops.size();
  Clock all;
  for (const Wave &wave : group.waves)
    all.join(wave.clock);
  if (auto whole = dyn_cast<lane::BarrierOp>(barrier); whole && whole.getFenced())
    all.fence();
  for (Wave &wave : group.waves) {
    wave.clock = all;
    wave.tick();
  }
  ++group.openings;
  return success();
}

static LogicalResult checkEnd(const Workgroup &group) {
  for (const Wave &wave : group.waves)
    if (const Epoch *product = wave.products.findUncommitted())
      return product->op->emitOpError()
             << "runs in wave " << wave.number << ", which ends with no 'lane.mma_commit' after it";
  for (const Mbarrier &mbarrier : llvm::make_second_range(group.mbarriers))
    if (failed(mbarrier.checkEnd()))
      return failure();
  return success();
}

LogicalResult Workgroup::run(ArrayRef<std::unique_ptr<Frame>> frames, Block &body, bool reversed) {
  std::vector<Cursor> cursors;
  for (auto [frame, wave] : llvm::zip_equal(frames, waves)) {
    frame->wave = &wave;
    cursors.emplace_back(*frame, body);
  }
  while (succeeded(runUntilBlocked(cursors, reversed))) {
    auto stops = llvm::map_to_vector<32>(cursors, [](Cursor &cursor) { return cursor.getStop(); });
    if (llvm::all_of(stops, std::logical_not<>()))
      return checkEnd(*this);
    if (llvm::any_of(stops, [](Operation *stop) {
          return stop && !isa<lane::BarrierOp, lane::PhaseOp>(stop);
        }))
      return reportDeadlock(cursors, "wave");
    if (failed(openBarrier(*this, stops)))
      break;
  }
  return failure();
}

LogicalResult requireWholeWave(Operation *op, const Frame &frame) {
  if (!frame.allActive())
    return op->emitOpError() << "runs in " << llvm::popcount(frame.active) << " lanes of wave "
                             << frame.wave->number << ", but needs all " << frame.lanes;
  return success();
}

LogicalResult requireSpecialization(Operation *op, const Frame &frame) {
  if (!frame.wave->target.specialization)
    return op->emitOpError() << "is not an instruction of " << frame.wave->target.name;
  return requireWholeWave(op, frame);
}

Warpgroup *joinWarpgroup(Operation *op, Frame &frame, unsigned size,
                         std::pair<int64_t, int64_t> addresses) {
  Wave &wave = *frame.wave;
  Warpgroup &mates = wave.group.warpgroups[wave.number - wave.number % size];
  if (!mates.arrived) {
    mates.op = op;
    mates.firstWave = wave.number;
    mates.addresses = addresses;
  } else if (mates.op != op || mates.addresses != addresses) {
    InFlightDiagnostic error = mates.op->emitOpError();
    error << "runs in wave " << mates.firstWave << ", but not "
          << (mates.op == op ? "with the same addresses " : "") << "in wave " << wave.number
          << " of its warpgroup";
    if (mates.op != op)
      error.attachNote(op->getLoc()) << "that wave runs this instead";
    return nullptr;
  }
  frame.wait = {[&mates, before = mates.finished] { return mates.finished > before; },
                [](Diagnostic &out) { out << "the rest of its warpgroup"; }};
  if (++mates.arrived == size) {
    mates.arrived = 0;
    ++mates.finished;
  }
  return &mates;
}

LogicalResult joinWarpgroup(Operation *op, Frame &frame) {
  return success(succeeded(requireSpecialization(op, frame)) &&
                 joinWarpgroup(op, frame, frame.wave->target.specialization->warpgroupSize));
}

} // namespace mlac::eval
