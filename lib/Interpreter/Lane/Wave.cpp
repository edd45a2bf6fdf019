#include "Lane/Wave.h"

#include "Frame.h"

namespace mlac::eval {

LogicalResult SharedMemory::check(Actor actor, int64_t address, int64_t count, bool writes) const {
  auto refuse = [&](int64_t byte) {
    return actor.op->emitOpError() << "in wave " << actor.wave << (writes ? " writes" : " reads")
                                   << " shared memory at byte " << byte;
  };
  auto race = [&](int64_t byte, unsigned wave, StringRef deed, Operation *other) -> LogicalResult {
    InFlightDiagnostic error = refuse(byte) << ", which wave " << wave << deed;
    error.attachNote(other->getLoc()) << "the other access";
    return error;
  };
  if (address < 0 || address + count > static_cast<int64_t>(bytes.size()))
    return refuse(address) << ", but the kernel has " << bytes.size() << " bytes";
  if (address % count)
    return refuse(address) << ", which is not a multiple of the access's " << count << " bytes";

  for (int64_t byte = address; byte < address + count; ++byte) {
    const History &past = histories[byte];
    if (past.inFlight)
      return race(byte, past.writingWave, " copies to and has not waited for", past.writer);
    if (past.writeEpoch == epoch && past.writingWave != actor.wave)
      return race(byte, past.writingWave, " writes with no barrier between", past.writer);
    uint32_t others = past.readingWaves & ~(1U << actor.wave);
    if (writes && past.readEpoch == epoch && others)
      return race(byte, llvm::countr_zero(others), " reads with no barrier between", past.reader);
  }
  return success();
}

const uint8_t *SharedMemory::read(Actor actor, int64_t address, int64_t count) {
  if (failed(check(actor, address, count, /*writes=*/false)))
    return nullptr;
  for (History &past : MutableArrayRef(histories).slice(address, count)) {
    if (std::exchange(past.readEpoch, epoch) != epoch) {
      past.readingWaves = 0;
      past.reader = actor.op;
    }
    past.readingWaves |= 1U << actor.wave;
  }
  return &bytes[address];
}

const uint8_t *SharedMemory::readOperand(Actor actor, unsigned warpgroupSize, int64_t address,
                                         int64_t count) {
  const uint8_t *found = read(actor, address, count);
  for (int64_t byte = address; found && byte < address + count; ++byte) {
    History &past = histories[byte];
    past.readingWaves |= ((1U << warpgroupSize) - 1) << (actor.wave - actor.wave % warpgroupSize);
    if (past.writeEpoch <= fencedEpoch)
      continue;
    InFlightDiagnostic error = actor.op->emitOpError();
    error << "in wave " << actor.wave << " reads shared memory at byte " << byte << ", which wave "
          << static_cast<unsigned>(past.writingWave) << " writes with no fenced barrier between";
    error.attachNote(past.writer->getLoc()) << "the other access";
    return nullptr;
  }
  return found;
}

uint8_t *SharedMemory::write(Actor actor, int64_t address, int64_t count) {
  if (failed(check(actor, address, count, /*writes=*/true)))
    return nullptr;
  for (History &past : MutableArrayRef(histories).slice(address, count)) {
    past.writer = actor.op;
    past.writeEpoch = epoch;
    past.writingWave = actor.wave;
  }
  return &bytes[address];
}

LogicalResult SharedMemory::startCopy(Actor actor, int64_t address, int64_t count) {
  if (!write(actor, address, count))
    return failure();
  for (History &past : MutableArrayRef(histories).slice(address, count))
    past.inFlight = true;
  return success();
}

void SharedMemory::landCopy(int64_t address, ArrayRef<uint8_t> data) {
  llvm::copy(data, &bytes[address]);
  for (History &past : MutableArrayRef(histories).slice(address, data.size())) {
    past.inFlight = false;
    past.writeEpoch = epoch;
  }
}

LogicalResult settleProducts(std::deque<Wave> &waves) {
  for (const Wave &wave : waves) {
    for (auto [turn, product] : llvm::enumerate(wave.products)) {
      unsigned first = wave.number - wave.number % product.warpgroupSize;
      for (unsigned mate = first; mate < first + product.warpgroupSize; ++mate)
        if (mate >= waves.size() || turn >= waves[mate].products.size() ||
            waves[mate].products[turn] != product)
          return product.op->emitOpError()
                 << "runs in wave " << wave.number << ", but not with the same addresses in wave "
                 << mate << " of its warpgroup";
    }
  }
  for (Wave &wave : waves)
    wave.products.clear();
  return success();
}

LogicalResult requireWholeWave(Operation *op, const Frame &frame) {
  if (!frame.allActive())
    return op->emitOpError() << "runs in " << llvm::popcount(frame.active) << " lanes of wave "
                             << frame.wave->number << ", but needs all " << frame.lanes;
  return success();
}

} // namespace mlac::eval
