// The `lane` ops that touch global or shared memory.

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "Frame.h"
#include "Lane/Wave.h"

#include <cstring>

namespace mlac::eval {
namespace {

using Chunk = std::array<uint8_t, kAccessBytes>;

/// The bytes that one lane moves to or from `value`.
FailureOr<int64_t> accessBytes(Operation *op, Value value) {
  unsigned bits = lane::bitsOfValue(value.getType());
  if (!llvm::isPowerOf2_32(bits) || bits < 8 || bits > 8 * kAccessBytes)
    return op->emitOpError() << "moves " << bits << " bits, but must move 8, 16, 32, 64 or 128";
  return bits / 8;
}

//===- Global memory ----------------------------------------------------------------------------===

/// Every buffer starts at an address that is aligned for any access.
uint8_t *locate(Operation *op, Buffer &buffer, Access access, int64_t offset, int64_t count) {
  if (offset % count == 0)
    return buffer.locate(op, access, offset, count);
  op->emitOpError() << "accesses byte " << offset << " of " << buffer.getName()
                    << ", which is not a multiple of the access's " << count << " bytes";
  return nullptr;
}

/// Gives each active lane the `count` bytes at its address, or zeros.
LogicalResult fetch(lane::GlobalAccess op, Frame &frame, int64_t count,
                    function_ref<LogicalResult(unsigned lane, const Chunk &)> take) {
  Value base = op.getBase(), offset = op.getOffset(), mask = op.getMask();
  Value position = op.getPosition(), limit = op.getLimit();
  if (position && (failed(frame.getUniform(op, "the offset of a window", offset)) ||
                   failed(frame.getUniform(op, "the limit of a window", limit))))
    return failure();
  auto immediate = static_cast<int32_t>(op.getImmediate());
  for (unsigned lane : lanesIn(frame.active)) {
    int64_t within = immediate + (position ? frame.getInt(position, lane) : 0);
    bool reads = position ? within < frame.getInt(limit, lane) : !mask || frame.get(mask)[lane];
    Chunk chunk = {};
    if (reads) {
      const uint8_t *bytes = locate(op, frame.getBuffer(base, lane), Access::Read,
                                    frame.get(offset)[lane] + within, count);
      if (!bytes)
        return failure();
      std::memcpy(chunk.data(), bytes, count);
    }
    if (failed(take(lane, chunk)))
      return failure();
  }
  return success();
}

LogicalResult load(lane::LoadOp op, Frame &frame) {
  return fetch(op, frame, lane::bitsOfValue(op.getType()) / 8,
               [&](unsigned lane, const Chunk &chunk) {
                 frame.unpack(op, lane, chunk.data());
                 return success();
               });
}

/// Writes each active lane's `value` where `find` says. Lanes that meet must agree.
LogicalResult scatter(Operation *op, Frame &frame, Value value,
                      function_ref<uint8_t *(unsigned lane, int64_t count)> find) {
  FailureOr<int64_t> count = accessBytes(op, value);
  if (failed(count))
    return failure();
  llvm::SmallDenseMap<uint8_t *, unsigned, 128> writers;
  for (unsigned lane : lanesIn(frame.active)) {
    uint8_t *bytes = find(lane, *count);
    if (!bytes)
      return failure();
    Chunk chunk = {};
    frame.pack(value, lane, chunk.data());
    auto [earlier, first] = writers.try_emplace(bytes, lane);
    if (!first && std::memcmp(bytes, chunk.data(), *count) != 0)
      return op->emitOpError() << "writes different values to one address from lanes "
                               << earlier->second << " and " << lane;
    std::memcpy(bytes, chunk.data(), *count);
  }
  return success();
}

LogicalResult store(lane::StoreOp op, Frame &frame) {
  return scatter(op, frame, op.getValue(), [&](unsigned lane, int64_t count) {
    return locate(op, frame.getBuffer(op.getBase(), lane), Access::Write,
                  frame.get(op.getOffset())[lane] + static_cast<int32_t>(op.getImmediate()), count);
  });
}

LogicalResult atomicAdd(lane::AtomicAddOp op, Frame &frame) {
  MutableArrayRef<Bits> before = frame.define(op);
  for (unsigned lane : lanesIn(frame.active)) {
    uint8_t *bytes = locate(op, frame.getBuffer(op.getBase(), lane), Access::Write,
                            frame.getInt(op.getOffset(), lane), sizeof(int32_t));
    if (!bytes)
      return failure();
    before[lane] = readBits(bytes, 0, 32);
    writeBits(bytes, 0, 32, before[lane] + frame.get(op.getAmount())[lane]);
  }
  return success();
}

//===- Shared memory ----------------------------------------------------------------------------===

LogicalResult copyAsync(lane::CopyAsyncOp op, Frame &frame) {
  FailureOr<int64_t> destination = frame.getUniform(op, "the destination", op.getDestination());
  if (failed(destination))
    return failure();
  Wave &wave = *frame.wave;
  Epoch landed = wave.at(op, Track::Copies, ++wave.startedCopies);
  wave.copies.start(landed);
  return fetch(op, frame, kAccessBytes, [&](unsigned lane, const Chunk &chunk) {
    int64_t address =
        *destination + static_cast<int32_t>(op.getDisplacement()) + kAccessBytes * lane;
    uint8_t *bytes = wave.group.shared.write(wave, landed, address, kAccessBytes);
    if (bytes)
      llvm::copy(chunk, bytes);
    return success(bytes);
  });
}

LogicalResult commit(lane::CommitOp op, Frame &frame) {
  frame.wave->copies.commit();
  return requireWholeWave(op, frame);
}

LogicalResult wait(lane::WaitOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  wave.copies.wait(op.getPending(), [&](const Epoch &landed) { wave.clock.add(landed); });
  return requireWholeWave(op, frame);
}

template <typename Op>
int64_t addressOf(Op op, Frame &frame, unsigned lane) {
  return frame.getInt(op.getAddress(), lane) + static_cast<int32_t>(op.getImmediate());
}

LogicalResult write(lane::WriteOp op, Frame &frame) {
  Wave &wave = *frame.wave;
  return scatter(op, frame, op.getValue(), [&](unsigned lane, int64_t count) {
    return wave.group.shared.write(wave, wave.now(op), addressOf(op, frame, lane), count);
  });
}

const uint8_t *readRun(lane::ReadOp op, Frame &frame, unsigned lane, int64_t count) {
  Wave &wave = *frame.wave;
  return wave.group.shared.read(wave, wave.now(op), addressOf(op, frame, lane), count);
}

/// A granule of a lane's run.
struct Origin {
  void add(ArrayRef<TransposingRead::Source> sources, unsigned number) {
    for (auto [bit, source] : llvm::enumerate(sources))
      (source.withinRun ? granule : lane) |= (number >> bit & 1) << source.bit;
  }

  unsigned lane = 0, granule = 0;
};

LogicalResult readTransposed(lane::ReadOp op, Frame &frame) {
  const TransposingRead *rule = frame.wave->target.findRead(*op.getInstruction());
  if (!rule)
    return op.emitOpError() << "names " << op.getInstructionAttr() << ", but "
                            << frame.wave->target.name << " has no such read";
  unsigned granules = 1U << rule->elements.size(), width = rule->granuleBits;
  if (unsigned bits = lane::bitsOfValue(op.getType()); bits != granules * width)
    return op.emitOpError() << "result has " << bits << " bits, but " << rule->name << " gives "
                            << granules * width;
  if (failed(requireWholeWave(op, frame)))
    return failure();

  SmallVector<const uint8_t *, 64> runs;
  for (unsigned lane = 0, count = rule->getRunBytes(); lane < frame.lanes; ++lane)
    if (!runs.emplace_back(readRun(op, frame, lane, count)))
      return failure();
  for (unsigned lane = 0; lane < frame.lanes; ++lane) {
    Origin first;
    first.add(rule->lanes, lane);
    Chunk chunk = {};
    for (unsigned granule = 0; granule < granules; ++granule) {
      Origin origin = first;
      origin.add(rule->elements, granule);
      writeBits(chunk.data(), granule, width, readBits(runs[origin.lane], origin.granule, width));
    }
    frame.unpack(op, lane, chunk.data());
  }
  return success();
}

LogicalResult read(lane::ReadOp op, Frame &frame) {
  if (op.getInstruction())
    return readTransposed(op, frame);
  FailureOr<int64_t> count = accessBytes(op, op);
  if (failed(count))
    return failure();
  for (unsigned lane : lanesIn(frame.active)) {
    const uint8_t *bytes = readRun(op, frame, lane, *count);
    if (!bytes)
      return failure();
    frame.unpack(op, lane, bytes);
  }
  return success();
}

} // namespace

void addLaneMemoryOps(Semantics &semantics) {
  semantics.add<load, store, atomicAdd, copyAsync, commit, wait, write, read>();
}

} // namespace mlac::eval
