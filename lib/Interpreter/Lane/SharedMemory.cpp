#include "Lane/SharedMemory.h"

#include "Lane/Wave.h"

namespace mlac::eval {

static InFlightDiagnostic refuse(const Epoch &access, int64_t address, bool writes) {
  return access.op->emitOpError() << "in wave " << unsigned{access.wave}
                                  << (writes ? " writes" : " reads") << " shared memory at byte "
                                  << address;
}

static void reportRace(const Epoch &access, int64_t address, bool writes, const Epoch &other,
                       StringRef deed) {
  InFlightDiagnostic error = refuse(access, address, writes);
  error << ", which wave " << unsigned{other.wave} << " " << deed;
  error.attachNote(other.op->getLoc()) << "the other access";
}

static StringRef describeWrite(const Workgroup &group, const Epoch &write) {
  const Wave &writer = group.waves[write.wave];
  if (write.track == Track::TensorCopies)
    return "copies a box to, with no wait for its mbarrier between";
  if (write.track == Track::Accesses || writer.clock.covers(write))
    return "writes with no barrier between";
  return write.time <= writer.arrivedCopies ? "copies to, with no wait for its arrival between"
                                            : "copies to and has not waited for";
}

static StringRef describeRead(const Epoch &read) {
  return read.track == Track::Products ? "reads in a matrix instruction that may not have finished"
                                       : "reads with no barrier between";
}

MutableArrayRef<SharedMemory::History> SharedMemory::admit(const Wave &wave, const Epoch &access,
                                                           int64_t address, int64_t count,
                                                           bool writes) {
  if (address < 0 || address + count > static_cast<int64_t>(bytes.size())) {
    refuse(access, address, writes) << ", but the kernel has " << bytes.size() << " bytes";
    return {};
  }
  if (address & (count - 1)) {
    refuse(access, address, writes)
        << ", which is not a multiple of the access's " << count << " bytes";
    return {};
  }

  Granule &granule = granules[address / kAccessBytes];
  if (size_t had = granule.size(); had * count < kAccessBytes) {
    granule.resize(kAccessBytes / count);
    for (size_t part = granule.size() - 1; had && part > 0; --part)
      granule[part] = granule[part * had / granule.size()];
  }
  size_t parts = granule.size();
  MutableArrayRef<History> histories(&granule[address % kAccessBytes * parts / kAccessBytes],
                                     count * parts / kAccessBytes);
  for (const History &past : histories) {
    auto byte = [&] { return address + (&past - histories.begin()) * kAccessBytes / parts; };
    if (past.isMbarrier) {
      reportRace(access, byte(), writes, past.write, "has made an mbarrier");
      return {};
    }
    if (!wave.clock.covers(past.write)) {
      reportRace(access, byte(), writes, past.write, describeWrite(wave.group, past.write));
      return {};
    }
    if (!writes)
      continue;
    for (const Epoch &read : past.reads) {
      if (!wave.clock.covers(read)) {
        reportRace(access, byte(), writes, read, describeRead(read));
        return {};
      }
    }
  }
  return histories;
}

const uint8_t *SharedMemory::read(const Wave &wave, const Epoch &access, int64_t address,
                                  int64_t count) {
  MutableArrayRef<History> histories = admit(wave, access, address, count, /*writes=*/false);
  for (History &past : histories) {
    Epoch *own = llvm::find_if(past.reads, [&](const Epoch &read) {
      return read.agent == access.agent && read.track == access.track;
    });
    if (own == past.reads.end())
      past.reads.push_back(access);
    else
      *own = access;
  }
  return histories.empty() ? nullptr : &bytes[address];
}

const uint8_t *SharedMemory::readOperand(const Wave &wave, const Epoch &access, int64_t address) {
  const uint8_t *found = read(wave, access, address, kAccessBytes);
  if (!found)
    return nullptr;
  for (const History &past : granules[address / kAccessBytes]) {
    if (!wave.clock.hasFenced(past.write)) {
      reportRace(access, address, /*writes=*/false, past.write,
                 "writes with no fenced barrier between");
      return nullptr;
    }
  }
  return found;
}

uint8_t *SharedMemory::write(const Wave &wave, const Epoch &access, int64_t address,
                             int64_t count) {
  MutableArrayRef<History> histories = admit(wave, access, address, count, /*writes=*/true);
  if (histories.empty())
    return nullptr;
  for (History &past : histories) {
    past.write = access;
    past.reads.clear();
  }
  if (count == kAccessBytes)
    granules[address / kAccessBytes].truncate(1);
  return &bytes[address];
}

LogicalResult SharedMemory::reserveForMbarrier(const Wave &wave, const Epoch &access,
                                               int64_t address, int64_t count) {
  MutableArrayRef<History> histories = admit(wave, access, address, count, /*writes=*/true);
  for (History &past : histories)
    past = {access, {}, /*isMbarrier=*/true};
  return failure(histories.empty());
}

} // namespace mlac::eval
