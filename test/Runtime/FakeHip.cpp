//===- FakeHip.cpp - HIP for tests, backed by the simulator ---------------===//
//
// Defines the calls that the runtime makes, as the real header declares them.
// Like a GPU, it runs a stream's work only when made to wait, and its memory
// cannot be touched by the host. It reports what is still alive at exit.
//
//   FAKE_HIP_GPUS=gfx942,gfx950  the chip of each GPU (default: one gfx950)
//   FAKE_HIP_FAIL=hipMalloc:2    the second hipMalloc fails
//   FAKE_HIP_TRACE=1             names every call on standard error
//   FAKE_HIP_IDLE=1              launches and fills do nothing
//
//===----------------------------------------------------------------------===//

#include "mla/Simulator/Simulator.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <elf.h>
#include <functional>
#include <hip/hip_runtime_api.h>
#include <map>
#include <sstream>
#include <string>
#include <sys/mman.h>
#include <vector>

// Since ROCm 6 the header gives these names to a new function and structure.
#if HIP_VERSION_MAJOR >= 6
#undef hipGetDeviceProperties
#include <hip/hip_deprecated.h>
using Properties = hipDeviceProp_tR0000;
#else
using Properties = hipDeviceProp_t;
#endif

using Work = std::vector<std::function<hipError_t()>>;

// NOLINTBEGIN(readability-identifier-naming): the header names these.
struct ihipStream_t {
  Work work;
  bool capturing = false;
};
struct ihipGraph {
  Work work;
};
struct hipGraphExec {
  Work work;
};
struct ihipEvent_t {
  int launchesBefore = 0;
};
struct ihipModuleSymbol_t {
  int gpu;
  MlaSimModule *module;
  std::string name;
};
struct ihipModule_t {
  std::map<std::string, ihipModuleSymbol_t> functions;
};
// NOLINTEND(readability-identifier-naming)

static std::string setting(const char *name, const char *fallback = "") {
  const char *value = std::getenv(name);
  return value ? value : fallback;
}

namespace {

struct Gpu {
  std::string chip;
  MlaSimDevice *simulator;
  /// If not, it runs nothing.
  bool isSimulated;
};

struct Machine {
  Machine() {
    std::istringstream chips(setting("FAKE_HIP_GPUS", "gfx950"));
    for (std::string chip; std::getline(chips, chip, ',');) {
      MlaSimDevice *simulator = mlaSimCreate(nullptr);
      gpus.push_back({chip, simulator, mlaSimSetTarget(simulator, chip.c_str()) == MLA_SIM_OK});
    }
  }

  ~Machine() {
    if (liveHandles || !allocations.empty())
      std::fprintf(stderr, "fake HIP: leaked %d handles and %zu allocations\n", liveHandles,
                   allocations.size());
    for (const Gpu &gpu : gpus)
      mlaSimDestroy(gpu.simulator);
  }

  bool fails(const char *function) {
    if (traces)
      std::fprintf(stderr, "%s\n", function);
    size_t colon = failure.find(':');
    return function == std::string_view(failure).substr(0, colon) &&
           ++failureCalls == std::stoi(failure.substr(colon + 1));
  }

  /// Runs `body` with the device's memory open to the host.
  hipError_t withMemory(const std::function<hipError_t()> &body) const {
    for (auto [address, bytes] : allocations)
      mprotect(address, bytes, PROT_READ | PROT_WRITE);
    hipError_t result = body();
    for (auto [address, bytes] : allocations)
      mprotect(address, bytes, PROT_NONE);
    return result;
  }

  ihipStream_t &resolve(hipStream_t stream) { return stream ? *stream : defaultStream; }
  int gpuCount() const { return static_cast<int>(gpus.size()); }
  const Gpu &gpu() const { return gpus[current]; }

  std::vector<Gpu> gpus;
  std::string failure = setting("FAKE_HIP_FAIL");
  bool traces = !setting("FAKE_HIP_TRACE").empty(), idle = !setting("FAKE_HIP_IDLE").empty();
  std::map<void *, size_t> allocations;
  ihipStream_t defaultStream;
  /// The GPU of the last launch.
  int launcher = 0;
  int current = 0, launches = 0, liveHandles = 0, failureCalls = 0;
} machine;

} // namespace

/// Starts every call: fails it on request, or if `valid` does not hold.
#define ENTER(valid)                                                                               \
  if (machine.fails(__func__))                                                                     \
    return hipErrorUnknown;                                                                        \
  if (!(valid))                                                                                    \
  return hipErrorInvalidValue

template <typename T>
static hipError_t create(T **handle, T value = {}) {
  *handle = new T(std::move(value));
  ++machine.liveHandles;
  return hipSuccess;
}

template <typename T>
static hipError_t destroy(T *handle) {
  delete handle;
  --machine.liveHandles;
  return hipSuccess;
}

static hipError_t enqueue(hipStream_t stream, std::function<hipError_t()> step) {
  machine.resolve(stream).work.push_back(std::move(step));
  return hipSuccess;
}

static hipError_t runAll(const Work &work) {
  for (const auto &step : work)
    if (hipError_t result = step(); result != hipSuccess)
      return result;
  return hipSuccess;
}

static hipError_t drain(hipStream_t stream) {
  Work work;
  work.swap(machine.resolve(stream).work);
  return machine.withMemory([&] { return runAll(work); });
}

static hipError_t copy(void *to, const void *from, size_t bytes) {
  machine.defaultStream.work.emplace_back([=] {
    std::memcpy(to, from, bytes);
    return hipSuccess;
  });
  return drain(nullptr);
}

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

const char *hipGetErrorString(hipError_t hipError) {
  switch (hipError) {
  case hipErrorUnknown:
    return "injected failure";
  case hipErrorNoDevice:
    return "no device";
  case hipErrorLaunchFailure:
    return mlaSimLastError(machine.gpus[machine.launcher].simulator);
  default:
    return "invalid call";
  }
}

hipError_t hipInit(unsigned flags) {
  ENTER(flags == 0);
  return machine.gpuCount() ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceCount(int *count) {
  ENTER(count);
  *count = machine.gpuCount();
  return hipSuccess;
}

hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
  ENTER(ordinal < machine.gpuCount());
  *device = ordinal;
  return hipSuccess;
}

hipError_t hipDeviceGetName(char *name, int len, hipDevice_t device) {
  ENTER(len > 0);
  std::snprintf(name, len, "Fake GPU %d", device);
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
  ENTER(attr == hipDeviceAttributeMultiprocessorCount);
  *pi = 77;
  return hipSuccess;
}

extern "C" hipError_t hipGetDeviceProperties(Properties *prop, int deviceId) {
  ENTER(deviceId < machine.gpuCount());
  std::memset(prop, 0xff, sizeof *prop);
  std::snprintf(prop->gcnArchName, sizeof prop->gcnArchName, "%s:sramecc+:xnack-",
                machine.gpus[deviceId].chip.c_str());
  return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId) {
  ENTER(deviceId);
  *deviceId = machine.current;
  return hipSuccess;
}

hipError_t hipSetDevice(int deviceId) {
  ENTER(deviceId < machine.gpuCount());
  machine.current = deviceId;
  return hipSuccess;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

hipError_t hipMalloc(void **ptr, size_t size) {
  ENTER(size > 0 && machine.gpu().isSimulated);
  void *address = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    return hipErrorOutOfMemory;
  *ptr = address;
  machine.allocations[address] = size;
  mlaSimRegisterBuffer(machine.gpu().simulator, "device memory", address, size, MLA_SIM_READ_WRITE);
  return hipSuccess;
}

hipError_t hipFree(void *ptr) {
  ENTER(machine.allocations.contains(ptr));
  mlaSimUnregisterBuffer(machine.gpu().simulator, ptr);
  munmap(ptr, machine.allocations.extract(ptr).mapped());
  return hipSuccess;
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, void *src, size_t sizeBytes) {
  ENTER(machine.allocations.contains(dst) && sizeBytes <= machine.allocations[dst]);
  return copy(dst, src, sizeBytes);
}

hipError_t hipMemcpyDtoH(void *dst, hipDeviceptr_t src, size_t sizeBytes) {
  ENTER(machine.allocations.contains(src) && sizeBytes <= machine.allocations[src]);
  return copy(dst, src, sizeBytes);
}

hipError_t hipMemsetD8Async(hipDeviceptr_t dest, unsigned char value, size_t count,
                            hipStream_t stream) {
  // While capturing, ROCm 7.0 would accept it and leave stale data behind.
  ENTER(dest && !machine.resolve(stream).capturing);
  if (machine.idle)
    return hipSuccess;
  return enqueue(stream, [=] {
    std::memset(dest, value, count);
    return hipSuccess;
  });
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
  ENTER(machine.gpu().isSimulated);
  const auto *header = static_cast<const Elf64_Ehdr *>(image);
  size_t bytes = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
  MlaSimModule *loaded = nullptr;
  if (mlaSimLoadModule(machine.gpu().simulator, image, bytes, &loaded) != MLA_SIM_OK)
    return hipErrorInvalidImage;
  ihipModule_t contents;
  for (uint32_t i = 0; const char *name = mlaSimKernelName(loaded, i); ++i)
    contents.functions[name] = {machine.current, loaded, name};
  return create(module, std::move(contents));
}

hipError_t hipModuleUnload(hipModule_t module) {
  ENTER(module);
  return destroy(module);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *kname) {
  ENTER(module->functions.contains(kname));
  *function = &module->functions[kname];
  return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY,
                                 unsigned gridDimZ, unsigned blockDimX, unsigned blockDimY,
                                 unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream,
                                 void **kernelParams, void **extra) {
  ENTER(f->gpu == machine.current && !kernelParams && extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
        extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == HIP_LAUNCH_PARAM_END);
  if (machine.idle)
    return hipSuccess;
  std::string arguments(static_cast<char *>(extra[1]), *static_cast<size_t *>(extra[3]));
  return enqueue(stream, [=] {
    MlaSimLaunch launch = {f->name.c_str(),
                           {gridDimX, gridDimY, gridDimZ},
                           {blockDimX, blockDimY, blockDimZ},
                           sharedMemBytes,
                           arguments.data(),
                           arguments.size()};
    ++machine.launches;
    machine.launcher = f->gpu;
    bool ran = mlaSimLaunch(machine.gpus[f->gpu].simulator, f->module, &launch) == MLA_SIM_OK;
    return ran ? hipSuccess : hipErrorLaunchFailure;
  });
}

//===----------------------------------------------------------------------===//
// Streams, graphs and events
//===----------------------------------------------------------------------===//

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
  ENTER(flags == hipStreamNonBlocking);
  return create(stream);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  ENTER(stream);
  return destroy(stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  ENTER(!machine.resolve(stream).capturing);
  return drain(stream);
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  ENTER(stream && stream->work.empty() && mode == hipStreamCaptureModeThreadLocal);
  stream->capturing = true;
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *pGraph) {
  ENTER(stream->capturing);
  ihipStream_t captured;
  std::swap(captured, *stream);
  return create(pGraph, {captured.work});
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  ENTER(graph);
  return destroy(graph);
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *pGraphExec, hipGraph_t graph,
                                        unsigned long long flags) {
  ENTER(flags == 0);
  return create(pGraphExec, {graph->work});
}

hipError_t hipGraphLaunch(hipGraphExec_t graphExec, hipStream_t stream) {
  ENTER(graphExec);
  return enqueue(stream, [=] { return runAll(graphExec->work); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graphExec) {
  ENTER(graphExec);
  return destroy(graphExec);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
  ENTER(flags == hipEventDefault);
  return create(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  ENTER(event);
  return enqueue(stream, [=] {
    event->launchesBefore = machine.launches;
    return hipSuccess;
  });
}

/// Every launch takes one microsecond.
hipError_t hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop) {
  ENTER(start && stop);
  *ms = static_cast<float>(stop->launchesBefore - start->launchesBefore) / 1000;
  return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
  ENTER(event);
  return destroy(event);
}
