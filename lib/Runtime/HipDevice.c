//===- HipDevice.c - AMD GPUs, through HIP's module interface -------------===//

#include "Error.h"
#include "Gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// From hip_runtime_api.h.
enum { ATTRIBUTE_UNITS = 63 };
enum { PARAM_BUFFER_POINTER = 1, PARAM_BUFFER_SIZE = 2, PARAM_END = 3 };

/// What the symbol hipGetDeviceProperties fills: hipDeviceProp_t up to ROCm 5. Later releases keep
/// that layout as hipDeviceProp_tR0000, and their headers call another symbol for the new one.
typedef struct Properties {
  _Alignas(size_t) char before[396];
  /// gcnArchName.
  char chip[256];
  char after[140];
} Properties;

typedef struct Hip {
  Gpu gpu;
  const char *(*errorString)(int);
  int (*getProperties)(Properties *, int);
  int (*getDevice)(int *);
  int (*setDevice)(int);
  int (*launch)(void *function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                unsigned blockY, unsigned blockZ, unsigned sharedBytes, void *stream,
                void **parameters, void **extra);
} Hip;

static MlaStatus bind(Gpu *gpu, void *library) {
  Hip *hip = (Hip *)gpu;
  TRY(mlaBindSymbol(library, "HIP", "hipGetErrorString", (void *)&hip->errorString));
  TRY(mlaBindSymbol(library, "HIP", "hipGetDeviceProperties", (void *)&hip->getProperties));
  TRY(mlaBindSymbol(library, "HIP", "hipGetDevice", (void *)&hip->getDevice));
  TRY(mlaBindSymbol(library, "HIP", "hipSetDevice", (void *)&hip->setDevice));
  return mlaBindSymbol(library, "HIP", "hipModuleLaunchKernel", (void *)&hip->launch);
}

static const char *errorText(const Gpu *gpu, int error) {
  return ((const Hip *)gpu)->errorString(error);
}

/// Only the name tells gfx942 from gfx940 and gfx941. Features follow it: "gfx942:sramecc+:xnack-".
static MlaStatus attach(Gpu *gpu) {
  Properties properties = {0};
  TRY(mlaGpuCheck(gpu, ((Hip *)gpu)->getProperties(&properties, gpu->id), "query the GPU"));
  char *chip = properties.chip;
  chip[sizeof properties.chip - 1] = '\0';
  snprintf(gpu->device.target, sizeof gpu->device.target, "%.*s", (int)strcspn(chip, ":"), chip);
  return MLA_OK;
}

static void closeHip(MlaDevice *device) { free(device); }

static MlaStatus enter(MlaDevice *device, Visit *visit) {
  Hip *hip = (Hip *)device;
  TRY(mlaGpuCheck(&hip->gpu, hip->getDevice(&visit->saved), "select the GPU"));
  if (visit->saved == hip->gpu.id)
    return MLA_OK;
  return mlaGpuCheck(&hip->gpu, hip->setDevice(hip->gpu.id), "select the GPU");
}

static void leave(MlaDevice *device, Visit *visit) {
  Hip *hip = (Hip *)device;
  if (visit->saved != hip->gpu.id)
    hip->setDevice(visit->saved);
}

static MlaStatus dispatch(MlaDevice *device, const Dispatch *work, MlaStream stream) {
  Hip *hip = (Hip *)device;
  size_t bytes = work->argumentBytes;
  void *extra[] = {(void *)PARAM_BUFFER_POINTER, work->arguments, (void *)PARAM_BUFFER_SIZE, &bytes,
                   (void *)PARAM_END};
  int result = hip->launch(work->function, work->grid[0], work->grid[1], work->grid[2],
                           work->threads, 1, 1, work->sharedBytes, stream, NULL, extra);
  return mlaGpuCheckDispatch(&hip->gpu, result, work);
}

static const Vendor amd = {
    .kind = MLA_DEVICE_HIP,
    .name = "HIP",
    .openLibrary = mlaOpenHipLibrary,
    .deviceBytes = sizeof(Hip),
    .unitsAttribute = ATTRIBUTE_UNITS,
    .bind = bind,
    .errorText = errorText,
    .attach = attach,
    .ops = {.close = closeHip,
            .enter = enter,
            .leave = leave,
            .findFunction = mlaGpuFindFunction,
            .dispatch = dispatch,
            GPU_SHARED_OPS},
};

MlaStatus mlaOpenHip(int ordinal, MlaDevice **device) { return mlaGpuOpen(&amd, ordinal, device); }
