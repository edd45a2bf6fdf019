// Stream-K: the merging law of `mla.attend`, over a persistent grid.
//
// A *sequence* is the tokens of one request for a few neighbouring KV heads. A *gang* of workers
// reads it together: one for each of those heads, and for each of some blocks of rows. A request
// with more blocks is read in several *rounds*. All rounds lie end to end, each as long as its
// tiles plus the schedule's `setup`, and each gang takes an equal range.
//
// A gang splits at most the first round of its range and the last. The partial that gang g makes of
// a round begun by gang f has slot f + g. So a round's slots are consecutive, and there are two for
// each worker.

#include "Partials.h"
#include "PrefixSums.h"

#include "mlir/IR/Matchers.h"

using namespace mlac;
using namespace mlac::mla;
using Values = SmallVector<Value>;

namespace {
constexpr int64_t kInvariantSplits = 16;
/// All lengths of a pool add up to at most this, so that positions fit in i32.
constexpr int64_t kLongestPool = 1 << 30;
/// Sequences count as equally long if they lack no more of the longest than these steps for each
/// gang, which is about what a cut costs, and than this part of their length.
constexpr int64_t kSlackSteps = 2, kSlackPart = 32;
/// More than any device holds at once, and few enough to be squared.
constexpr int64_t kMostGangs = 4096;

/// The gangs that share some sequences. By default that is all of both. If requests are planned
/// apart, each sequence has a pool of its own. The constructor emits host code.
struct Pool {
  Value gangs, sequences;
  /// Moving on to another sequence costs a worker a refill of its pipeline. So equally long ones go
  /// in runs, each to some gangs of its own; one of the two counts is 1.
  Value sequencesPerRun, gangsPerRun;
  /// Runs leave some gangs idle. They pay only if those are few, and all sequences together have at
  /// most so many steps.
  Value mostInRuns;

  Pool() = default;
  Pool(Emitter &e, Value gangs, Value sequences, const Target &target)
      : gangs(gangs), sequences(sequences) {
    Value some = e.max(sequences, 1);
    sequencesPerRun = e.ceilDiv(some, gangs);
    gangsPerRun = e.max(e.div(gangs, some), 1);
    Value idle = e.sub(gangs, e.mul(e.ceilDiv(some, sequencesPerRun), gangsPerRun));
    Value most = e.i32(INT32_MAX);
    if (int64_t steps = target.mayTakeOver) {
      // Each gang that works takes over about `idle / gangs` of a share.
      Value all = e.min(gangs, kMostGangs), share = e.div(e.mul(all, steps), e.max(idle, 1));
      most = e.select(e.lt(0, idle), e.mul(share, all), most);
    }
    mostInRuns = e.select(e.le(e.mul(idle, target.mayIdle), gangs), most, -1);
  }
};

/// A gang's range, its turns, and the start of the sequence that it takes first. A turn is the
/// number of a sequence, or the complement of that if the gang goes from its last to its first.
struct Range {
  Value from, share, first, end, start;
};

/// The size of a sequence. A step is a tile, or a whole round if that is not to be cut.
struct Size {
  Value blocks, begin, end, rounds, steps, roundLength;
};

/// Workers with one place in their gangs have consecutive numbers.
struct Worker {
  Value id, gang, member;
};

class Streamer {
public:
  Streamer(const Work &work, PadOp pad)
      : work(work), pad(pad), schedule(tile::getSchedule(work.grid)),
        b(work.grid->getLoc(), work.grid), e(b), gangBlocks(this->work.op.getGang()) {
    // Neighbouring heads are neighbours in memory.
    APInt blocks;
    int64_t heads = this->work.op.getHeads();
    if (matchPattern(gangBlocks, m_ConstantInt(&blocks)))
      for (int64_t some = 2; some * blocks.getSExtValue() <= kMostInGang; ++some)
        gangHeads = heads % some ? gangHeads : some;
    sequencesPerRequest = heads / gangHeads;
  }

  void emit() {
    LaunchOptions options(e);
    const Target *target = tile::findTargetOf(work.grid);
    Value sequences = e.mul(work.grid.getCount(), sequencesPerRequest), any = e.min(sequences, 1);
    members = e.mul(gangBlocks, gangHeads);
    Value resident = e.max(e.div(e.mul(options.computeUnits, schedule.getOccupancy()), members), 1);
    Value splits = e.select(e.lt(0, options.splits), options.splits, kInvariantSplits);
    pool = Pool(e, e.select(options.apart, splits, resident),
                e.select(options.apart, any, sequences), target ? *target : Target());
    gangs = e.mul(e.max(e.select(options.apart, sequences, any), emitMustPad(e, pad)), pool.gangs);
    // Apart, a gang has at most one partial, and so one slot.
    mostCutRounds = e.select(options.apart, 1, INT32_MAX);
    mostSteps = e.div(kLongestPool, e.max(pool.sequences, 1));
    secondSlot = e.select(options.apart, 0, 1);
    Value workers = e.mul(gangs, members), merges = e.both(e.lt(1, pool.gangs), e.lt(0, any));
    Partials partials(e, work, workers, e.select(merges, e.mul(workers, e.add(secondSlot, 1)), 0));

    auto grid = tile::GridOp::createEmpty(b, workers, work.grid.getSchedule());
    b.setInsertionPointToStart(grid.getBody());
    emitWorker(grid.getWorkgroup(), workers, partials);
    b.setInsertionPoint(work.grid);
    partials.emitMergeGrid(e.select(merges, workers, 0), /*oftenNeeded=*/true);
  }

private:
  /// Works on tiles of sequences too. Even a round without tokens needs a worker, to write its
  /// zeros.
  Size measure(Value blocks, Value begin, Value end) {
    Value rounds = e.ceilDiv(blocks, gangBlocks);
    Value steps = e.ceilDiv(e.max(e.sub(end, begin), 1), schedule.getTile());
    if (!matchPattern(rounds, m_One())) {
      auto real = [&](Value count) -> Value {
        return arith::SIToFPOp::create(b, withElement(count.getType(), b.getF32Type()), count);
      };
      Value fits = e.le(e.mul(real(rounds), real(steps)), real(mostSteps));
      steps = e.select(e.both(e.le(rounds, mostCutRounds), fits), steps, 1);
    }
    return {blocks, begin, end, rounds, steps, e.add(steps, schedule.getSetup())};
  }

  Values describeSequence() {
    return {work.op.getBlocks(), work.op.getStream()[0], work.op.getStream()[1]};
  }

  /// Whether every other gang goes backward. Neighbours then come together to the sequence that
  /// they share, and meet on its Q in L2.
  Value alternates() { return e.constant(b.getI1Type(), schedule.getRoles() > 1); }

  Range plan(Value gang) {
    // The first loads wait for this, so the usual case is spared the division.
    Value begin = e.emitChoice(
                       e.lt(gang, pool.gangs), [&] { return Values{e.i32(0)}; },
                       [&] { return Values{e.div(gang, pool.gangs)}; })
                      .front();
    Value number = e.sub(gang, e.mul(begin, pool.gangs));
    PrefixSums lengths(
        e, schedule.getWaves(), begin, pool.sequences, [&](Value sequences, Value mask) {
          Values lifted =
              work.lift(e, describeSequence(), e.div(sequences, sequencesPerRequest), mask);
          Size size = measure(lifted[0], lifted[1], lifted[2]);
          return e.mul(size.rounds, size.roundLength);
        });
    Value total = lengths.emitTotal(), longest = lengths.emitLargest();

    // Here positions count from the start of the run, whose first setup no gang needs a share of.
    auto inRuns = [&] {
      Value first = e.add(begin, e.mul(e.div(number, pool.gangsPerRun), pool.sequencesPerRun));
      Value span = e.max(e.sub(e.mul(longest, pool.sequencesPerRun), schedule.getSetup()), 0);
      Value share = e.ceilDiv(span, pool.gangsPerRun),
            from = e.mul(e.rem(number, pool.gangsPerRun), share);
      Value end = e.min(e.add(first, pool.sequencesPerRun), e.add(begin, pool.sequences));
      return Values{e.add(from, schedule.getSetup()), share, first,
                    e.select(e.lt(from, span), end, first), e.i32(0)};
    };
    // The longest share sets the time, so all get that one. Fewer workers mean fewer partials.
    auto anywhere = [&] {
      Value share = e.ceilDiv(total, pool.gangs), from = e.mul(number, share);
      PrefixSums::Place first = lengths.emitSearch(from);
      PrefixSums::Place last = lengths.emitSearch(e.sub(e.min(e.add(from, share), total), 1));
      Value backward = e.both(alternates(), e.lt(0, e.bitAnd(number, 1)));
      return Values{from, share, e.select(backward, e.bitXor(last.index, -1), first.index),
                    e.add(e.select(backward, e.bitXor(first.index, -1), last.index), 1),
                    e.select(backward, last.start, first.start)};
    };
    Value lacking = e.sub(e.mul(longest, pool.sequences), total);
    Value equal = e.le(lacking, e.min(e.mul(pool.gangs, kSlackSteps), e.div(total, kSlackPart)));
    Values range = e.emitChoice(e.both(e.le(total, pool.mostInRuns), equal), inRuns, anywhere);
    return {range[0], range[1], range[2], range[3], range[4]};
  }

  /// The members of a gang lie far apart in the grid, which puts them on one die if there are
  /// several, unless they are to be neighbours.
  Worker emitSeat(Value workgroup) {
    if (matchPattern(members, m_One()))
      return {workgroup, workgroup, e.i32(0)};
    if (!hasAdjacentGangs(schedule, work.attend.getKeys()))
      return {workgroup, e.rem(workgroup, gangs), e.div(workgroup, gangs)};
    Value gang = e.div(workgroup, members), member = e.rem(workgroup, members);
    return {e.add(e.mul(member, gangs), gang), gang, member};
  }

  void emitWorker(Value workgroup, Value workers, Partials &partials) {
    worker = emitSeat(workgroup);
    Range range;
    auto emitPlan = [&] { range = plan(worker.gang); };
    if (pad)
      emitPadding(e, pad, worker.id, workers, emitPlan);
    else
      emitPlan();
    partials.begin(worker.id);
    auto emitTurn = [&](Value turn, ValueRange carried) {
      Value backward = e.both(alternates(), e.lt(turn, 0));
      Value sequence = e.select(backward, e.bitXor(turn, -1), turn);
      WorkCopy request(e, work, e.div(sequence, sequencesPerRequest));
      Values own = request.emitAll(describeSequence());
      Size size = measure(own[0], own[1], own[2]);
      // The start moves by the length of the earlier of two sequences, whichever way the gang goes.
      Value length = e.mul(size.rounds, size.roundLength);
      Value from = e.add(carried[0], e.select(e.both(alternates(), carried[1]), length, 0));
      emitSequence(request, sequence, size, from, range.share, partials);
      return Values{e.select(backward, from, e.sub(from, length)), backward};
    };
    e.emitFor(range.first, range.end, e.i32(1),
              {e.sub(range.from, range.start), e.constant(b.getI1Type(), 0)}, emitTurn);
  }

  /// `from` counts from the sequence's start.
  void emitSequence(WorkCopy &request, Value sequence, const Size &size, Value from, Value share,
                    Partials &partials) {
    Value head = e.add(e.mul(e.rem(sequence, sequencesPerRequest), gangHeads),
                       e.rem(worker.member, gangHeads));
    Values rounds = {e.i32(0), size.rounds};
    auto divide = [&] {
      return Values{e.div(e.max(from, 0), size.roundLength),
                    e.min(e.ceilDiv(e.add(from, share), size.roundLength), size.rounds)};
    };
    if (!matchPattern(size.rounds, m_One()))
      rounds = e.emitChoice(e.lt(1, size.rounds), divide, [&] { return rounds; });
    e.emitFor(rounds[0], rounds[1], e.i32(1), [&](Value round) {
      Value block = e.add(e.mul(round, gangBlocks), e.div(worker.member, gangHeads));
      Value start = e.sub(from, e.add(e.mul(round, size.roundLength), schedule.getSetup()));
      Value first = e.max(start, 0), end = e.min(e.add(start, share), size.steps);
      e.emitIf(e.both(e.lt(first, end), e.lt(block, size.blocks)),
               [&] { emitSteps(request.forItem(head, block), size, first, end, share, partials); });
    });
  }

  void emitSteps(WorkCopy item, const Size &size, Value first, Value end, Value share,
                 Partials &partials) {
    // All ranges are equally long, which tells how many others share the round.
    auto emitSlots = [&] {
      Value before = e.ceilDiv(first, share), after = e.ceilDiv(e.sub(size.steps, end), share);
      Value own = e.add(worker.id, e.mul(e.sub(worker.id, before), secondSlot));
      return Slots{e.sub(own, before), own, e.add(e.add(own, after), 1)};
    };
    auto tokenAt = [&](Value step) { return e.add(size.begin, e.mul(step, schedule.getTile())); };
    partials.emitPart(std::move(item), tokenAt(first),
                      e.select(e.lt(end, size.steps), tokenAt(end), size.end), worker.id,
                      e.eq(e.sub(end, first), size.steps), emitSlots);
  }

  Work work;
  PadOp pad;
  tile::ScheduleAttr schedule;
  ImplicitLocOpBuilder b;
  Emitter e;

  Value gangBlocks, members, gangs, mostCutRounds, mostSteps, secondSlot;
  int64_t gangHeads = 1, sequencesPerRequest;
  Pool pool;
  Worker worker;
};
} // namespace

void mla::emitStreamK(const Work &work, PadOp pad) { Streamer(work, pad).emit(); }
