//===- Gpu.c - What HIP and CUDA have in common ---------------------------===//

#include "Gpu.h"

#include "Error.h"

#include <dlfcn.h>
#include <stdlib.h>

/// The same numbers in both interfaces.
enum { ERROR_OUT_OF_MEMORY = 2, STREAM_NON_BLOCKING = 1, CAPTURE_THREAD_LOCAL = 1 };

static MlaStatus failWith(MlaStatus status, const Gpu *gpu, int result, const char *action) {
  return mlaFail(status, "%s: cannot %s: %s (error %d)", gpu->vendor->name, action,
                 gpu->vendor->errorText(gpu, result), result);
}

MlaStatus mlaGpuCheck(const Gpu *gpu, int result, const char *action) {
  if (result == 0)
    return MLA_OK;
  return failWith(result == ERROR_OUT_OF_MEMORY ? MLA_OUT_OF_MEMORY : MLA_DEVICE_ERROR, gpu, result,
                  action);
}

MlaStatus mlaGpuCheckDispatch(const Gpu *gpu, int result, const Dispatch *dispatch) {
  if (result == 0)
    return MLA_OK;
  Phrase action = {""};
  mlaAppend(&action, "launch '%s' on %u x %u x %u workgroups", dispatch->name, dispatch->grid[0],
            dispatch->grid[1], dispatch->grid[2]);
  return mlaGpuCheck(gpu, result, action.text);
}

//===----------------------------------------------------------------------===//
// Opening
//===----------------------------------------------------------------------===//

void *mlaGpuOpenLibrary(const char *name, Phrase *reason) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (!library && !reason->text[0])
    mlaAppend(reason, "%s", dlerror());
  return library;
}

/// The library is never unloaded: drivers leave threads and exit handlers behind.
static MlaStatus bindLibrary(Gpu *gpu) {
  const Vendor *vendor = gpu->vendor;
  Phrase reason = {""};
  void *library = vendor->openLibrary(&reason);
  if (!library)
    return mlaFail(MLA_NO_DEVICE, "%s is not available: %s", vendor->name, reason.text);
#define BIND(member, cuda, hip, parameters)                                                        \
  TRY(mlaBindSymbol(library, vendor->name, vendor->kind == MLA_DEVICE_CUDA ? #cuda : #hip,         \
                    (void *)&gpu->member));
  GPU_FUNCTIONS(BIND)
#undef BIND
  return vendor->bind(gpu, library);
}

static MlaStatus findDevice(Gpu *gpu, int ordinal) {
  int count = 0, result = gpu->init(0);
  if (result == 0)
    result = gpu->deviceCount(&count);
  if (result != 0)
    return failWith(MLA_NO_DEVICE, gpu, result, "find a GPU");
  if (ordinal < 0 || ordinal >= count)
    return mlaFail(MLA_NO_DEVICE, "%s: there is no GPU %d among the %d found", gpu->vendor->name,
                   ordinal, count);
  return mlaGpuCheck(gpu, gpu->deviceGet(&gpu->id, ordinal), "open the GPU");
}

MlaStatus mlaGpuReadAttribute(const Gpu *gpu, int attribute, int *value) {
  return mlaGpuCheck(gpu, gpu->deviceAttribute(value, attribute, gpu->id), "query the GPU");
}

static MlaStatus openGpu(Gpu *gpu, int ordinal) {
  TRY(bindLibrary(gpu));
  TRY(findDevice(gpu, ordinal));
  int units = 0;
  TRY(mlaGpuReadAttribute(gpu, gpu->vendor->unitsAttribute, &units));
  gpu->device.computeUnits = units;
  TRY(mlaGpuCheck(gpu, gpu->deviceName(gpu->device.name, sizeof gpu->device.name - 1, gpu->id),
                  "query the GPU"));
  return gpu->vendor->attach(gpu);
}

MlaStatus mlaGpuOpen(const Vendor *vendor, int ordinal, MlaDevice **device) {
  Gpu *gpu = calloc(1, vendor->deviceBytes);
  if (!gpu)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a device");
  gpu->device.ops = &vendor->ops;
  gpu->device.kind = vendor->kind;
  gpu->vendor = vendor;
  MlaStatus status = openGpu(gpu, ordinal);
  if (status == MLA_OK)
    *device = &gpu->device;
  else
    free(gpu);
  return status;
}

//===----------------------------------------------------------------------===//
// Modules and memory
//===----------------------------------------------------------------------===//

MlaStatus mlaGpuLoadModule(MlaDevice *device, const void *image, size_t bytes, void **module) {
  Gpu *gpu = asGpu(device);
  return mlaGpuCheck(gpu, gpu->moduleLoad(module, image), "load the object");
}

void mlaGpuUnloadModule(MlaDevice *device, void *module) { asGpu(device)->moduleUnload(module); }

MlaStatus mlaGpuFindFunction(MlaDevice *device, void *module, const char *name,
                             uint32_t sharedBytes, void **function) {
  Gpu *gpu = asGpu(device);
  Phrase action = {""};
  mlaAppend(&action, "find kernel '%s'", name);
  return mlaGpuCheck(gpu, gpu->moduleFunction(function, module, name), action.text);
}

MlaStatus mlaGpuAllocate(MlaDevice *device, size_t bytes, void **memory) {
  Gpu *gpu = asGpu(device);
  Phrase action = {""};
  mlaAppend(&action, "allocate %zu bytes", bytes);
  return mlaGpuCheck(gpu, gpu->allocate(memory, bytes), action.text);
}

void mlaGpuRelease(MlaDevice *device, void *memory) { asGpu(device)->release(memory); }

MlaStatus mlaGpuUpload(MlaDevice *device, void *to, const void *from, size_t bytes) {
  Gpu *gpu = asGpu(device);
  return mlaGpuCheck(gpu, gpu->upload(to, from, bytes), "copy to the GPU");
}

MlaStatus mlaGpuDownload(MlaDevice *device, void *to, const void *from, size_t bytes) {
  Gpu *gpu = asGpu(device);
  return mlaGpuCheck(gpu, gpu->download(to, from, bytes), "copy from the GPU");
}

MlaStatus mlaGpuFill(MlaDevice *device, void *to, uint8_t value, size_t bytes, MlaStream stream) {
  Gpu *gpu = asGpu(device);
  return mlaGpuCheck(gpu, gpu->fill(to, value, bytes, stream), "fill memory");
}

MlaStatus mlaGpuSynchronize(MlaDevice *device, MlaStream stream) {
  Gpu *gpu = asGpu(device);
  return mlaGpuCheck(gpu, gpu->streamWait(stream), "finish the stream's work");
}

//===----------------------------------------------------------------------===//
// Timing
//===----------------------------------------------------------------------===//

typedef struct Stopwatch {
  void *stream, *graph, *replay, *start, *stop;
} Stopwatch;

static MlaStatus capture(const Gpu *gpu, Stopwatch *watch, MlaEnqueue enqueue, void *context) {
  const char *action = "capture a graph";
  TRY(mlaGpuCheck(gpu, gpu->streamCreate(&watch->stream, STREAM_NON_BLOCKING), action));
  TRY(mlaGpuCheck(gpu, gpu->eventCreate(&watch->start, 0), action));
  TRY(mlaGpuCheck(gpu, gpu->eventCreate(&watch->stop, 0), action));
  TRY(mlaGpuCheck(gpu, gpu->captureBegin(watch->stream, CAPTURE_THREAD_LOCAL), action));
  MlaStatus enqueued = enqueue(context, watch->stream);
  int ended = gpu->captureEnd(watch->stream, &watch->graph);
  TRY(enqueued);
  TRY(mlaGpuCheck(gpu, ended, action));
  return mlaGpuCheck(gpu, gpu->replayCreate(&watch->replay, watch->graph, 0), action);
}

static MlaStatus timeReplay(const Gpu *gpu, const Stopwatch *watch, float *milliseconds) {
  const char *action = "replay a graph";
  TRY(mlaGpuCheck(gpu, gpu->eventRecord(watch->start, watch->stream), action));
  TRY(mlaGpuCheck(gpu, gpu->replayLaunch(watch->replay, watch->stream), action));
  TRY(mlaGpuCheck(gpu, gpu->eventRecord(watch->stop, watch->stream), action));
  TRY(mlaGpuCheck(gpu, gpu->streamWait(watch->stream), action));
  return mlaGpuCheck(gpu, gpu->eventElapsed(milliseconds, watch->start, watch->stop), action);
}

static void dispose(int (*destroy)(void *), void *handle) {
  if (handle)
    destroy(handle);
}

MlaStatus mlaGpuTimeGraph(MlaDevice *device, MlaEnqueue enqueue, void *context, uint32_t replays,
                          float *milliseconds) {
  const Gpu *gpu = asGpu(device);
  Stopwatch watch = {0};
  float warmUp;
  MlaStatus status = capture(gpu, &watch, enqueue, context);
  if (status == MLA_OK)
    status = timeReplay(gpu, &watch, &warmUp);
  for (uint32_t i = 0; i < replays && status == MLA_OK; ++i)
    status = timeReplay(gpu, &watch, &milliseconds[i]);
  dispose(gpu->replayDestroy, watch.replay);
  dispose(gpu->graphDestroy, watch.graph);
  dispose(gpu->eventDestroy, watch.stop);
  dispose(gpu->eventDestroy, watch.start);
  dispose(gpu->streamDestroy, watch.stream);
  return status;
}
