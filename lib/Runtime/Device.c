//===- Device.c - The public calls that every device shares ---------------===//

#include "Device.h"

#include "Error.h"
#include "mla/Runtime/SimulatorDevice.h"

#include <dlfcn.h>
#include <string.h>

/// Returns the status of `call`, made during a visit to `device`.
#define RETURN_VISITING(device, call)                                                              \
  do {                                                                                             \
    Visit visit = {0};                                                                             \
    TRY((device)->ops->enter(device, &visit));                                                     \
    MlaStatus status = (call);                                                                     \
    (device)->ops->leave(device, &visit);                                                          \
    return status;                                                                                 \
  } while (0)

MlaStatus mlaBindSymbol(void *library, const char *libraryName, const char *symbol, void *slot) {
  void *address = dlsym(library, symbol);
  if (!address)
    return mlaFail(MLA_NO_DEVICE, "%s has no function %s", libraryName, symbol);
  memcpy(slot, (const void *)&address, sizeof address);
  return MLA_OK;
}

MlaStatus mlaDeviceOpen(MlaDeviceKind kind, int ordinal, MlaDevice **device) {
  REQUIRE(device);
  *device = NULL;
  switch (kind) {
  case MLA_DEVICE_SIM:
    if (ordinal != 0)
      return mlaFail(MLA_NO_DEVICE, "the simulator is device 0, not %d", ordinal);
    return mlaDeviceOpenSimulator(NULL, device);
  case MLA_DEVICE_HIP:
    return mlaOpenHip(ordinal, device);
  case MLA_DEVICE_CUDA:
    return mlaOpenCuda(ordinal, device);
  }
  return REFUSE("%d is no kind of device", kind);
}

void mlaDeviceClose(MlaDevice *device) {
  if (device)
    device->ops->close(device);
}

MlaDeviceKind mlaDeviceKind(const MlaDevice *device) { return device->kind; }

const char *mlaDeviceName(const MlaDevice *device) { return device->name; }

const char *mlaDeviceTarget(const MlaDevice *device) { return device->target; }

uint32_t mlaDeviceComputeUnits(const MlaDevice *device) { return device->computeUnits; }

MlaStatus mlaDeviceAllocate(MlaDevice *device, size_t bytes, void **memory) {
  REQUIRE(device);
  REQUIRE(memory);
  *memory = NULL;
  if (bytes == 0)
    return MLA_OK;
  RETURN_VISITING(device, device->ops->allocate(device, bytes, memory));
}

void mlaDeviceFree(MlaDevice *device, void *memory) {
  Visit visit = {0};
  if (!memory || device->ops->enter(device, &visit) != MLA_OK)
    return;
  device->ops->release(device, memory);
  device->ops->leave(device, &visit);
}

MlaStatus mlaDeviceSynchronize(MlaDevice *device, MlaStream stream) {
  REQUIRE(device);
  RETURN_VISITING(device, device->ops->synchronize(device, stream));
}

static MlaStatus waitAfter(MlaDevice *device, MlaStatus status) {
  return status == MLA_OK ? device->ops->synchronize(device, NULL) : status;
}

MlaStatus mlaDeviceUpload(MlaDevice *device, void *to, const void *from, size_t bytes) {
  REQUIRE(device);
  if (bytes == 0)
    return MLA_OK;
  REQUIRE(to);
  REQUIRE(from);
  RETURN_VISITING(device, waitAfter(device, device->ops->upload(device, to, from, bytes)));
}

MlaStatus mlaDeviceDownload(MlaDevice *device, void *to, const void *from, size_t bytes) {
  REQUIRE(device);
  if (bytes == 0)
    return MLA_OK;
  REQUIRE(to);
  REQUIRE(from);
  RETURN_VISITING(device, device->ops->download(device, to, from, bytes));
}

MlaStatus mlaDeviceFill(MlaDevice *device, void *to, uint8_t value, size_t bytes) {
  REQUIRE(device);
  if (bytes == 0)
    return MLA_OK;
  REQUIRE(to);
  RETURN_VISITING(device, waitAfter(device, device->ops->fill(device, to, value, bytes, NULL)));
}

MlaStatus mlaDeviceTimeGraph(MlaDevice *device, MlaEnqueue enqueue, void *context, uint32_t replays,
                             float *milliseconds) {
  REQUIRE(device);
  REQUIRE(enqueue);
  REQUIRE(milliseconds);
  if (!device->ops->timeGraph)
    return REFUSE("timing needs a GPU, found the %s", device->name);
  RETURN_VISITING(device, device->ops->timeGraph(device, enqueue, context, replays, milliseconds));
}
