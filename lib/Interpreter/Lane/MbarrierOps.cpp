// The `lane` ops on barriers in shared memory, and the copies that count towards them.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"
#include "Lane/Wave.h"

#include <cstring>

namespace mlac::eval {
namespace {

FailureOr<int64_t> getAddress(Operation *op, Frame &frame, Value address) {
  if (failed(requireSpecialization(op, frame)))
    return failure();
  return frame.getUniform(op, "the address of the mbarrier", address);
}

/// Null, with an error, if the wave cannot use one there.
Mbarrier *findMbarrier(Operation *op, Frame &frame, Value addressValue) {
  FailureOr<int64_t> address = getAddress(op, frame, addressValue);
  if (failed(address))
    return nullptr;
  Wave &wave = *frame.wave;
  auto found = wave.group.mbarriers.find(*address);
  if (found == wave.group.mbarriers.end()) {
    op->emitOpError() << "in wave " << wave.number << " uses an mbarrier at byte " << *address
                      << ", but none has been initialized there";
    return nullptr;
  }
  return succeeded(found->second.checkInitialized(op, wave)) ? &found->second : nullptr;
}

LogicalResult init(lane::MbarrierInitOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  Workgroup &group = wave.group;
  FailureOr<int64_t> address = getAddress(op, frame, op.getAddress());
  if (failed(address) ||
      failed(group.shared.reserveForMbarrier(wave, wave.now(op), *address, Mbarrier::kBytes)))
    return failure();
  unsigned agent = group.waves.size() + group.mbarriers.size();
  group.mbarriers.try_emplace(*address, *address, agent, wave.now(op), op.getArrivals());
  return success();
}

LogicalResult arrive(lane::MbarrierArriveOp op, Frame &frame) {
  Mbarrier *mbarrier = findMbarrier(op, frame, op.getAddress());
  if (op.getFenced())
    frame.wave->clock.fence();
  return mbarrier ? mbarrier->arrive(op, *frame.wave) : failure();
}

LogicalResult expect(lane::MbarrierExpectOp op, Frame &frame) {
  Mbarrier *mbarrier = findMbarrier(op, frame, op.getAddress());
  return mbarrier ? mbarrier->expect(op, *frame.wave, op.getBytes()) : failure();
}

LogicalResult wait(lane::MbarrierWaitOp op, Frame &frame) {
  Mbarrier *mbarrier = findMbarrier(op, frame, op.getAddress());
  if (!mbarrier)
    return failure();
  FailureOr<int64_t> parity = frame.getUniform(op, "the parity", op.getParity());
  if (failed(parity))
    return failure();
  if (*parity != 0 && *parity != 1)
    return op.emitOpError() << "parity is " << *parity << ", but must be 0 or 1";
  Wave &wave = *frame.wave;
  uint32_t wanted = mbarrier->getPhaseToReach(wave, *parity == 1);
  frame.wait = {[op, &wave, mbarrier, wanted]() { return mbarrier->tryWait(op, wave, wanted); },
                [mbarrier](Diagnostic &out) { mbarrier->describeWait(out); }};
  return success();
}

/// A box of a tensor, and where it goes.
struct Box {
  /// In elements.
  Shape start;
  int64_t rows, destination;
};

FailureOr<Box> findBox(lane::CopyTensorOp op, Frame &frame, const TensorMap &map) {
  size_t rank = map.tensor.getShape().size();
  if (op.getIndices().size() != rank || op.getAlong() != map.along || op.getHeight() != map.height)
    return op.emitOpError() << "has " << op.getIndices().size() << " indices and " << op.getHeight()
                            << " rows along axis " << op.getAlong() << ", but its map has " << rank
                            << ", " << map.height << " and " << map.along;
  for (Value operand : op->getOperands().drop_front())
    if (failed(frame.getUniform(op, "an operand", operand)))
      return failure();
  Box box{llvm::map_to_vector<4>(op.getIndices(), [&](Value index) { return frame.getInt(index); }),
          frame.getInt(op.getRows()),
          frame.getInt(op.getDestination()) + static_cast<int32_t>(op.getDisplacement())};
  if (box.rows < 0 || box.rows > map.height)
    return op.emitOpError() << "rows is " << box.rows << ", but must be 0 to " << map.height;
  if (box.start.back() % kAccessBytes)
    return op.emitOpError() << "starts at byte " << box.start.back()
                            << " of a row, but must start at a multiple of " << kAccessBytes;
  box.start.back() /= map.tensor.getElementBytes();
  unsigned period = frame.wave->target.specialization->copies.getPeriod(map.bytes);
  if (box.destination % period)
    return op.emitOpError() << "copies to byte " << box.destination << ", but rows of " << map.bytes
                            << " bytes need a multiple of " << period;
  return box;
}

LogicalResult copyTensor(lane::CopyTensorOp op, Frame &frame) {
  Mbarrier *mbarrier = findMbarrier(op, frame, op.getBarrier());
  if (!mbarrier)
    return failure();
  Wave &wave = *frame.wave;
  const TensorMap &map = frame.machine.tensorMaps[frame.get(op.getMap()).front()];
  FailureOr<Box> box = findBox(op, frame, map);
  if (failed(box))
    return failure();
  FailureOr<Epoch> landed = mbarrier->startCopy(op, wave);
  if (failed(landed))
    return failure();

  const OperandRule &rule = wave.target.specialization->copies;
  for (int64_t row = 0; row < map.height; ++row, ++box->start[map.along]) {
    const uint8_t *source = nullptr;
    if (row < box->rows) {
      source = map.tensor.locateRun(op, Access::Read, box->start, map.bytes);
      if (!source)
        return failure();
    }
    for (unsigned byte = 0; byte < map.bytes; byte += kAccessBytes) {
      int64_t address = rule.swizzle(box->destination + row * map.bytes + byte, map.bytes);
      uint8_t *chunk = wave.group.shared.write(wave, *landed, address, kAccessBytes);
      if (!chunk)
        return failure();
      if (source)
        std::memcpy(chunk, source + byte, kAccessBytes);
      else
        std::memset(chunk, 0, kAccessBytes);
    }
  }
  return mbarrier->landCopy(op, wave, map.height * map.bytes);
}

} // namespace

void addMbarrierOps(Semantics &semantics) {
  semantics.add<init, arrive, expect, wait, copyTensor>();
}

} // namespace mlac::eval
