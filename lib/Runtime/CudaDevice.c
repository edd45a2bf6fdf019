//===- CudaDevice.c - NVIDIA GPUs, through CUDA's driver API --------------===//

#include "Error.h"
#include "Gpu.h"

#include <stdio.h>
#include <stdlib.h>

/// From cuda.h.
enum { ATTRIBUTE_UNITS = 16, ATTRIBUTE_MAJOR = 75, ATTRIBUTE_MINOR = 76 };
enum { FUNCTION_MAX_DYNAMIC_SHARED_BYTES = 8, LAUNCH_PROGRAMMATIC_SERIALIZATION = 6 };
enum {
  MAP_UINT8 = 0,
  MAP_INTERLEAVE_NONE = 0,
  MAP_SWIZZLE_32B = 1,
  MAP_L2_128B = 2,
  MAP_FILL_ZEROS = 0
};

/// CUlaunchAttribute, whose value is a union of 64 bytes.
typedef struct LaunchAttribute {
  int id;
  _Alignas(8) int value[16];
} LaunchAttribute;

/// CUlaunchConfig.
typedef struct LaunchConfig {
  unsigned grid[3], block[3];
  unsigned sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
} LaunchConfig;

typedef struct Cuda {
  Gpu gpu;
  void *context;
  int (*errorString)(int, const char **);
  int (*retainContext)(void **, int);
  int (*releaseContext)(int);
  int (*pushContext)(void *);
  int (*popContext)(void **);
  int (*setAttribute)(void *function, int attribute, int value);
  int (*launch)(const LaunchConfig *, void *function, void **parameters, void **extra);
  int (*encodeMap)(void *map, int type, uint32_t rank, uintptr_t address, const uint64_t *sizes,
                   const uint64_t *strides, const uint32_t *box, const uint32_t *steps,
                   int interleave, int swizzle, int promotion, int fill);
} Cuda;

static void *openLibrary(Phrase *reason) { return mlaGpuOpenLibrary("libcuda.so.1", reason); }

static MlaStatus bind(Gpu *gpu, void *library) {
  Cuda *cuda = (Cuda *)gpu;
#define BIND(symbol, member) mlaBindSymbol(library, "CUDA", symbol, (void *)&cuda->member)
  TRY(BIND("cuGetErrorString", errorString));
  TRY(BIND("cuDevicePrimaryCtxRetain", retainContext));
  TRY(BIND("cuDevicePrimaryCtxRelease_v2", releaseContext));
  TRY(BIND("cuCtxPushCurrent_v2", pushContext));
  TRY(BIND("cuCtxPopCurrent_v2", popContext));
  TRY(BIND("cuFuncSetAttribute", setAttribute));
  TRY(BIND("cuTensorMapEncodeTiled", encodeMap));
  return BIND("cuLaunchKernelEx", launch);
#undef BIND
}

static const char *errorText(const Gpu *gpu, int error) {
  const char *text = NULL;
  ((const Cuda *)gpu)->errorString(error, &text);
  return text ? text : "unknown error";
}

static MlaStatus attach(Gpu *gpu) {
  Cuda *cuda = (Cuda *)gpu;
  int major = 0, minor = 0;
  TRY(mlaGpuReadAttribute(gpu, ATTRIBUTE_MAJOR, &major));
  TRY(mlaGpuReadAttribute(gpu, ATTRIBUTE_MINOR, &minor));
  snprintf(gpu->device.target, sizeof gpu->device.target, "sm_%d%d%s", major, minor,
           major >= 9 ? "a" : "");
  return mlaGpuCheck(gpu, cuda->retainContext(&cuda->context, gpu->id), "open the GPU's context");
}

static void closeCuda(MlaDevice *device) {
  Cuda *cuda = (Cuda *)device;
  cuda->releaseContext(cuda->gpu.id);
  free(cuda);
}

static MlaStatus enter(MlaDevice *device, Visit *visit) {
  Cuda *cuda = (Cuda *)device;
  return mlaGpuCheck(&cuda->gpu, cuda->pushContext(cuda->context), "select the GPU");
}

static void leave(MlaDevice *device, Visit *visit) {
  void *popped;
  ((Cuda *)device)->popContext(&popped);
}

static MlaStatus findFunction(MlaDevice *device, void *module, const char *name,
                              uint32_t sharedBytes, void **function) {
  Cuda *cuda = (Cuda *)device;
  TRY(mlaGpuFindFunction(device, module, name, sharedBytes, function));
  Phrase action = {""};
  mlaAppend(&action, "give kernel '%s' %u bytes of shared memory", name, sharedBytes);
  int result = cuda->setAttribute(*function, FUNCTION_MAX_DYNAMIC_SHARED_BYTES, (int)sharedBytes);
  return mlaGpuCheck(&cuda->gpu, result, action.text);
}

static MlaStatus dispatch(MlaDevice *device, const Dispatch *work, MlaStream stream) {
  Cuda *cuda = (Cuda *)device;
  LaunchAttribute overlap = {LAUNCH_PROGRAMMATIC_SERIALIZATION, {1}};
  LaunchConfig config = {
      .grid = {work->grid[0], work->grid[1], work->grid[2]},
      .block = {work->threads, 1, 1},
      .sharedBytes = work->sharedBytes,
      .stream = stream,
      .attributes = &overlap,
      .attributeCount = work->dependent ? 1 : 0,
  };
  int result = cuda->launch(&config, work->function, work->places, NULL);
  return mlaGpuCheckDispatch(&cuda->gpu, result, work);
}

static MlaStatus encodeMap(MlaDevice *device, const MapShape *shape, void *map) {
  Cuda *cuda = (Cuda *)device;
  static const uint32_t steps[MAP_MAX_RANK] = {1, 1, 1, 1, 1};
  int swizzle = MAP_SWIZZLE_32B + __builtin_ctz(shape->box[0] / 32);
  int result =
      cuda->encodeMap(map, MAP_UINT8, shape->rank, shape->address, shape->sizes, shape->strides + 1,
                      shape->box, steps, MAP_INTERLEAVE_NONE, swizzle, MAP_L2_128B, MAP_FILL_ZEROS);
  if (result == 0)
    return MLA_OK;
  Phrase action = {""};
  mlaAppend(&action, "describe tensor '%s' to the copy engine", shape->name);
  return mlaGpuCheck(&cuda->gpu, result, action.text);
}

static const Vendor nvidia = {
    .kind = MLA_DEVICE_CUDA,
    .name = "CUDA",
    .openLibrary = openLibrary,
    .deviceBytes = sizeof(Cuda),
    .unitsAttribute = ATTRIBUTE_UNITS,
    .bind = bind,
    .errorText = errorText,
    .attach = attach,
    .ops = {.close = closeCuda,
            .enter = enter,
            .leave = leave,
            .findFunction = findFunction,
            .dispatch = dispatch,
            .encodeMap = encodeMap,
            GPU_SHARED_OPS},
};

MlaStatus mlaOpenCuda(int ordinal, MlaDevice **device) {
  return mlaGpuOpen(&nvidia, ordinal, device);
}
