//===- Gpu.h - What HIP and CUDA have in common -------------------*- C -*-===//
//
// HIP mirrors CUDA's driver API closely enough for one table of functions to
// serve both. They are declared here, with handles and device addresses as
// `void *` and enumerations as `int`, so that the build needs neither SDK.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_LIB_RUNTIME_GPU_H
#define MLA_LIB_RUNTIME_GPU_H

#include "Device.h"
#include "Error.h"

// clang-format off
/// X(member, CUDA's symbol, HIP's symbol, parameters); each returns 0 on success.
#define GPU_FUNCTIONS(X)                                                                           \
  X(init, cuInit, hipInit, (unsigned))                                                             \
  X(deviceCount, cuDeviceGetCount, hipGetDeviceCount, (int *))                                     \
  X(deviceGet, cuDeviceGet, hipDeviceGet, (int *, int))                                            \
  X(deviceName, cuDeviceGetName, hipDeviceGetName, (char *, int, int))                             \
  X(deviceAttribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int *, int, int))               \
  X(moduleLoad, cuModuleLoadData, hipModuleLoadData, (void **, const void *))                      \
  X(moduleUnload, cuModuleUnload, hipModuleUnload, (void *))                                       \
  X(moduleFunction, cuModuleGetFunction, hipModuleGetFunction, (void **, void *, const char *))    \
  X(allocate, cuMemAlloc_v2, hipMalloc, (void **, size_t))                                         \
  X(release, cuMemFree_v2, hipFree, (void *))                                                      \
  X(upload, cuMemcpyHtoD_v2, hipMemcpyHtoD, (void *, const void *, size_t))                        \
  X(download, cuMemcpyDtoH_v2, hipMemcpyDtoH, (void *, const void *, size_t))                      \
  X(fill, cuMemsetD8Async, hipMemsetD8Async, (void *, unsigned char, size_t, void *))              \
  X(streamCreate, cuStreamCreate, hipStreamCreateWithFlags, (void **, unsigned))                   \
  X(streamDestroy, cuStreamDestroy_v2, hipStreamDestroy, (void *))                                 \
  X(streamWait, cuStreamSynchronize, hipStreamSynchronize, (void *))                               \
  X(captureBegin, cuStreamBeginCapture_v2, hipStreamBeginCapture, (void *, int))                   \
  X(captureEnd, cuStreamEndCapture, hipStreamEndCapture, (void *, void **))                        \
  X(graphDestroy, cuGraphDestroy, hipGraphDestroy, (void *))                                       \
  X(replayCreate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                       \
    (void **, void *, unsigned long long))                                                         \
  X(replayLaunch, cuGraphLaunch, hipGraphLaunch, (void *, void *))                                 \
  X(replayDestroy, cuGraphExecDestroy, hipGraphExecDestroy, (void *))                              \
  X(eventCreate, cuEventCreate, hipEventCreateWithFlags, (void **, unsigned))                      \
  X(eventRecord, cuEventRecord, hipEventRecord, (void *, void *))                                  \
  X(eventElapsed, cuEventElapsedTime, hipEventElapsedTime, (float *, void *, void *))              \
  X(eventDestroy, cuEventDestroy_v2, hipEventDestroy, (void *))
// clang-format on

typedef struct Gpu Gpu;

/// Where the two differ, apart from DeviceOps.
typedef struct Vendor {
  MlaDeviceKind kind;
  const char *name;
  /// The driver's library, or null and the reason.
  void *(*openLibrary)(Phrase *reason);
  /// The size of the vendor's own device structure, which starts with a Gpu.
  size_t deviceBytes;
  int unitsAttribute;
  /// Looks up the functions that only this vendor has.
  MlaStatus (*bind)(Gpu *, void *library);
  const char *(*errorText)(const Gpu *, int error);
  /// The last step of opening: names the target and acquires what `close` releases.
  MlaStatus (*attach)(Gpu *);
  DeviceOps ops;
} Vendor;

struct Gpu {
  MlaDevice device;
  const Vendor *vendor;
  int id;
#define DECLARE(member, cuda, hip, parameters) int(*member) parameters;
  GPU_FUNCTIONS(DECLARE)
#undef DECLARE
};

static inline Gpu *asGpu(MlaDevice *device) { return (Gpu *)device; }

/// If that fails and `reason` is still empty, it gets the loader's.
void *mlaGpuOpenLibrary(const char *name, Phrase *reason);
void *mlaOpenHipLibrary(Phrase *reason);

MlaStatus mlaGpuOpen(const Vendor *vendor, int ordinal, MlaDevice **device);

/// Turns a driver's result into a status. `action` completes "cannot ...".
MlaStatus mlaGpuCheck(const Gpu *gpu, int result, const char *action);
MlaStatus mlaGpuCheckDispatch(const Gpu *gpu, int result, const Dispatch *dispatch);

MlaStatus mlaGpuReadAttribute(const Gpu *gpu, int attribute, int *value);
MlaStatus mlaGpuFindFunction(MlaDevice *device, void *module, const char *name,
                             uint32_t sharedBytes, void **function);
MlaStatus mlaGpuLoadModule(MlaDevice *device, const void *image, size_t bytes, void **module);
void mlaGpuUnloadModule(MlaDevice *device, void *module);
MlaStatus mlaGpuAllocate(MlaDevice *device, size_t bytes, void **memory);
void mlaGpuRelease(MlaDevice *device, void *memory);
MlaStatus mlaGpuUpload(MlaDevice *device, void *to, const void *from, size_t bytes);
MlaStatus mlaGpuDownload(MlaDevice *device, void *to, const void *from, size_t bytes);
MlaStatus mlaGpuFill(MlaDevice *device, void *to, uint8_t value, size_t bytes, MlaStream stream);
MlaStatus mlaGpuSynchronize(MlaDevice *device, MlaStream stream);
MlaStatus mlaGpuTimeGraph(MlaDevice *device, MlaEnqueue enqueue, void *context, uint32_t replays,
                          float *milliseconds);

/// Initializes the members of DeviceOps that are the same for both.
#define GPU_SHARED_OPS                                                                             \
  .loadModule = mlaGpuLoadModule, .unloadModule = mlaGpuUnloadModule, .allocate = mlaGpuAllocate,  \
  .release = mlaGpuRelease, .upload = mlaGpuUpload, .download = mlaGpuDownload,                    \
  .fill = mlaGpuFill, .synchronize = mlaGpuSynchronize, .timeGraph = mlaGpuTimeGraph

#endif // MLA_LIB_RUNTIME_GPU_H
