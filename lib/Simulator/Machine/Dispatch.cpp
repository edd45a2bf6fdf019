//===- Dispatch.cpp - One launch of a kernel ------------------------------===//

#include "Machine/Dispatch.h"

#include "Error.h"
#include "Machine/Workgroup.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>

#include <sched.h>

namespace mla::sim {
namespace {

constexpr uint64_t defaultInstructionLimit = 50'000'000;
constexpr uint64_t maxWorkgroups = uint64_t{1} << 22;
constexpr uint64_t maxArgumentBytes = uint64_t{1} << 20;

const Kernel &findKernel(const Module &module, std::string_view name) {
  std::string names;
  for (const Kernel &kernel : module.object.kernels()) {
    if (kernel.name == name)
      return kernel;
    names += concat(names.empty() ? "'" : ", '", kernel.name, "'");
  }
  fail("the code object has no kernel '", name, "'; it has ", names);
}

/// The product, or `limit + 1` if it is larger than `limit`.
uint64_t volume(const std::array<uint32_t, 3> &size, uint64_t limit) {
  uint64_t product = 1;
  for (uint32_t extent : size)
    product = std::min(product * extent, limit + 1);
  return product;
}

std::string describe(const std::array<uint32_t, 3> &size) {
  return concat(size[0], "x", size[1], "x", size[2]);
}

uint64_t addressOf(const std::vector<uint32_t> &words) {
  return reinterpret_cast<uintptr_t>(words.data());
}

uint64_t hiddenArgument(std::string_view kind, const Dispatch &dispatch) {
  auto axis = static_cast<unsigned>(kind.back() - 'x');
  if (kind.starts_with("hidden_block_count_") && axis < 3)
    return dispatch.grid[axis];
  if (kind.starts_with("hidden_group_size_") && axis < 3)
    return dispatch.block[axis];
  if (kind == "hidden_dynamic_lds_size")
    return dispatch.ldsBytes - dispatch.kernel.ldsBytes;
  return kind == "hidden_grid_dims" ? 3 : 0;
}

unsigned availableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

/// Hands workgroups to host threads and gathers what they find.
class Runner {
public:
  explicit Runner(const Dispatch &dispatch)
      : dispatch(dispatch), order(dispatch.workgroupsToRun()), profiles(order.size()),
        record(dispatch) {
    std::iota(order.begin(), order.end(), 0);
    if (dispatch.options.shuffleSeed != 0)
      std::ranges::shuffle(order, std::mt19937_64(dispatch.options.shuffleSeed));
  }

  LaunchRecord run() {
    size_t threads = dispatch.options.threads != 0 ? dispatch.options.threads : availableCores();
    {
      std::vector<std::jthread> helpers;
      for (size_t i = 1; i < std::min(threads, order.size()); ++i)
        helpers.emplace_back([this] { work(); });
      work();
    }
    if (failure)
      std::rethrow_exception(failure);
    record.timing = timeLaunch(dispatch, profiles);
    return std::move(record);
  }

private:
  void work() {
    size_t position = 0;
    try {
      Workgroup workgroup(dispatch, shared);
      while ((position = next++) < order.size())
        profiles[order[position]] = workgroup.run(order[position] * dispatch.idStride());
      std::scoped_lock lock(mutex);
      for (size_t i = 0; i < record.counters.size(); ++i) {
        record.counters[i] += workgroup.counters[i];
        record.waveCycles[i] += workgroup.timer.waveCycles[i];
      }
      record.longestWorkgroup.keepLonger(workgroup.timer.longest);
      record.warnings.merge(workgroup.nearMisses.found);
      record.errata.merge(workgroup.errata.found);
    } catch (...) {
      // Workgroups already started finish, so the diagnosis does not depend on thread timing.
      next = order.size();
      std::scoped_lock lock(mutex);
      if (!failure || position < failedPosition) {
        failure = std::current_exception();
        failedPosition = position;
      }
    }
  }

  const Dispatch &dispatch;
  std::vector<uint32_t> order;
  std::vector<WorkgroupProfile> profiles;
  std::atomic<size_t> next = 0;
  SharedWrites shared;
  std::mutex mutex;
  LaunchRecord record;
  std::exception_ptr failure;
  size_t failedPosition = 0;
};

} // namespace

Module::Module(const Chip &chip, std::string_view file)
    : object(chip, file), decoded(chip, object.code(), object.codeOffset(), object.lines()) {
  for (const Kernel &kernel : object.kernels())
    if (!decoded.indexAt(kernel.entry))
      fail("malformed code object: no instruction starts at ", hex(kernel.entry),
           ", the entry of kernel '", kernel.name, "'");
}

const Program &Module::programOf(const Kernel &kernel) const {
  if (!placed.contains(kernel.vgprs))
    placed.emplace(kernel.vgprs, decoded.withAgprsFrom(kernel.vgprs));
  return placed.at(kernel.vgprs);
}

Dispatch::Dispatch(const Module &module, const MlaSimLaunch &launch, Memory buffers,
                   const Settings &options, const ModelParameters &model)
    : module(module), chip(module.decoded.chip()), kernel(findKernel(module, launch.kernel)),
      program(module.programOf(kernel)), grid(std::to_array(launch.grid)),
      block(std::to_array(launch.block)), ldsBytes(kernel.ldsBytes + launch.dynamicLdsBytes),
      options(options), model(model), memory(std::move(buffers)) {
  if (options.instructionLimit == 0)
    this->options.instructionLimit = defaultInstructionLimit;
  checkShape(launch);
  buildArguments(launch);
  buildUserSgprs();
  for (const CodeObject::Segment &segment : module.object.segments())
    memory.add({.name = "the code object",
                .address = module.object.base() + segment.offset,
                .bytes = segment.bytes,
                .writable = segment.writable});
}

void Dispatch::checkShape(const MlaSimLaunch &launch) const {
  if (uint64_t size = volume(grid, maxWorkgroups); size == 0 || size > maxWorkgroups)
    fail("the grid is ", describe(grid), " workgroups; expected 1 to ", maxWorkgroups, " in all");
  uint64_t maxThreads = uint64_t{maxWavesPerWorkgroup} * waveSize;
  if (kernel.metadata.maxThreads != 0)
    maxThreads = std::min(maxThreads, kernel.metadata.maxThreads);
  if (uint64_t size = volume(block, maxThreads); size == 0 || size > maxThreads)
    fail("the block is ", describe(block), " threads; kernel '", kernel.name, "' takes 1 to ",
         maxThreads, " in all");
  if (uint64_t bytes = uint64_t{kernel.ldsBytes} + launch.dynamicLdsBytes; bytes > chip.lds.bytes)
    fail("kernel '", kernel.name, "' needs ", bytes, " bytes of LDS; a compute unit has ",
         chip.lds.bytes);
  if (workgroupsPerComputeUnit(chip, kernel, waves(), ldsBytes) == 0)
    fail("kernel '", kernel.name, "' needs ", kernel.vgprs + kernel.agprs,
         " vector registers a wave, so ", waves(), " waves do not fit a compute unit");
  if (!Mode{kernel.mode}.roundsToNearest())
    fail("kernel '", kernel.name,
         "' asks for a rounding mode other than to nearest even, which is not implemented");
}

void Dispatch::buildArguments(const MlaSimLaunch &launch) {
  uint64_t needed = 0;
  uint64_t size = std::max<uint64_t>(kernel.metadata.argumentBytes, launch.argumentBytes);
  for (const KernelArgument &argument : kernel.metadata.arguments) {
    size = std::max(size, argument.offset + argument.bytes);
    if (!argument.isHidden())
      needed = std::max(needed, argument.offset + argument.bytes);
  }
  if (launch.argumentBytes < needed || launch.argumentBytes > maxArgumentBytes)
    fail("kernel '", kernel.name, "' takes ", needed, " bytes of arguments, but was given ",
         launch.argumentBytes);

  // Compilers widen loads of the last arguments, knowing that the segment is padded.
  constexpr uint64_t paddingDwords = 16;
  arguments.resize(
      std::max<uint64_t>(size / 4, kernel.firstPreloadedDword + kernel.preloadedDwords) +
      paddingDwords);
  auto *bytes = reinterpret_cast<uint8_t *>(arguments.data());
  std::copy_n(static_cast<const uint8_t *>(launch.arguments), launch.argumentBytes, bytes);
  for (const KernelArgument &argument : kernel.metadata.arguments) {
    if (!argument.isHidden())
      continue;
    uint64_t value = hiddenArgument(argument.kind, *this);
    std::memcpy(bytes + argument.offset, &value, std::min<uint64_t>(argument.bytes, sizeof value));
  }
  memory.add({.name = "the kernel's arguments",
              .address = addressOf(arguments),
              .bytes = arguments.size() * 4});

  packet = {3U << 16,
            block[0] | block[1] << 16,
            block[2],
            grid[0] * block[0],
            grid[1] * block[1],
            grid[2] * block[2],
            kernel.scratchBytesPerLane,
            ldsBytes};
  packet.resize(16);
  memory.add(
      {.name = "the dispatch packet", .address = addressOf(packet), .bytes = packet.size() * 4});
}

void Dispatch::buildUserSgprs() {
  auto provide = [&](UserSgpr which, uint64_t value, unsigned dwords) {
    for (; kernel.wants(which) && dwords != 0; --dwords, value >>= 32)
      userSgprs.push_back(static_cast<uint32_t>(value));
  };
  provide(UserSgpr::ScratchDescriptor, 0, 4);
  provide(UserSgpr::DispatchPacket, addressOf(packet), 2);
  provide(UserSgpr::Queue, 0, 2);
  provide(UserSgpr::Arguments, addressOf(arguments), 2);
  provide(UserSgpr::DispatchId, 0, 2);
  provide(UserSgpr::FlatScratch, 0, 2);
  provide(UserSgpr::ScratchSize, kernel.scratchBytesPerLane, 1);
  for (unsigned i = 0; i < kernel.preloadedDwords; ++i)
    userSgprs.push_back(arguments[kernel.firstPreloadedDword + i]);
  if (userSgprs.size() > kernel.userSgprCount)
    fail("kernel '", kernel.name, "' asks for ", userSgprs.size(), " user SGPRs but declares ",
         kernel.userSgprCount);
  userSgprs.resize(kernel.userSgprCount);
}

LaunchRecord Dispatch::run() const { return Runner(*this).run(); }

} // namespace mla::sim
