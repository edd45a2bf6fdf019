//===- SimulatorDevice.c - The gfx950 simulator as a device ---------------===//
//
// The simulator serves one thread at a time, so a visit holds a lock. It also
// learns the call's buffers for just that long, which makes an access to any
// other memory an error.
//
//===----------------------------------------------------------------------===//

#include "mla/Runtime/SimulatorDevice.h"

#include "Device.h"
#include "Error.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Simulator {
  MlaDevice device;
  pthread_mutex_t lock;
  MlaSimDevice *handle;
#define DECLARE(name) __typeof__(name) *name;
  MLA_SIM_FUNCTIONS(DECLARE)
#undef DECLARE
} Simulator;

static Simulator *asSimulator(MlaDevice *device) { return (Simulator *)device; }

static MlaStatus check(Simulator *sim, MlaSimStatus status, MlaStatus failure) {
  return status == MLA_SIM_OK ? MLA_OK : mlaFail(failure, "%s", sim->mlaSimLastError(sim->handle));
}

static int compareBuffers(const void *left, const void *right) {
  uintptr_t a = (uintptr_t)((const Buffer *)left)->begin;
  uintptr_t b = (uintptr_t)((const Buffer *)right)->begin;
  return (a > b) - (a < b);
}

/// Tensors may be interleaved views of one allocation; the simulator's buffers may not overlap.
static void mergeOverlaps(Visit *visit) {
  if (visit->bufferCount == 0)
    return;
  qsort(visit->buffers, visit->bufferCount, sizeof(Buffer), compareBuffers);
  Buffer *last = visit->buffers;
  for (const Buffer *next = last + 1; next != visit->buffers + visit->bufferCount; ++next) {
    if ((uintptr_t)next->begin >= (uintptr_t)last->end) {
      *++last = *next;
      continue;
    }
    last->end = next->end > last->end ? next->end : last->end;
    last->writable |= next->writable;
  }
  visit->bufferCount = last - visit->buffers + 1;
}

static void leave(MlaDevice *device, Visit *visit) {
  Simulator *sim = asSimulator(device);
  for (uint32_t i = 0; i < visit->bufferCount; ++i)
    sim->mlaSimUnregisterBuffer(sim->handle, visit->buffers[i].begin);
  pthread_mutex_unlock(&sim->lock);
}

static MlaStatus enter(MlaDevice *device, Visit *visit) {
  Simulator *sim = asSimulator(device);
  mergeOverlaps(visit);
  pthread_mutex_lock(&sim->lock);
  for (uint32_t i = 0; i < visit->bufferCount; ++i) {
    const Buffer *buffer = &visit->buffers[i];
    MlaSimStatus registered = sim->mlaSimRegisterBuffer(
        sim->handle, buffer->name, buffer->begin, buffer->end - buffer->begin,
        buffer->writable ? MLA_SIM_READ_WRITE : MLA_SIM_READ_ONLY);
    if (check(sim, registered, MLA_INVALID_ARGUMENT) != MLA_OK) {
      visit->bufferCount = i;
      leave(device, visit);
      return MLA_INVALID_ARGUMENT;
    }
  }
  return MLA_OK;
}

static MlaStatus loadModule(MlaDevice *device, const void *image, size_t bytes, void **module) {
  Simulator *sim = asSimulator(device);
  MlaSimModule *loaded = NULL;
  TRY(check(sim, sim->mlaSimLoadModule(sim->handle, image, bytes, &loaded), MLA_INVALID_OBJECT));
  *module = loaded;
  return MLA_OK;
}

/// The simulator keeps its modules until it is destroyed.
static void unloadModule(MlaDevice *device, void *module) {}

/// The simulator launches by module and name, so the module serves as the function.
static MlaStatus findFunction(MlaDevice *device, void *module, const char *name,
                              uint32_t sharedBytes, void **function) {
  for (uint32_t i = 0;; ++i) {
    const char *candidate = asSimulator(device)->mlaSimKernelName(module, i);
    if (!candidate)
      return mlaFail(MLA_INVALID_OBJECT, "the object has no kernel '%s'", name);
    if (strcmp(candidate, name) == 0)
      break;
  }
  *function = module;
  return MLA_OK;
}

static MlaStatus dispatch(MlaDevice *device, const Dispatch *work, MlaStream stream) {
  Simulator *sim = asSimulator(device);
  MlaSimLaunch launch = {
      .kernel = work->name,
      .grid = {work->grid[0], work->grid[1], work->grid[2]},
      .block = {work->threads, 1, 1},
      .dynamicLdsBytes = work->sharedBytes,
      .arguments = work->arguments,
      .argumentBytes = work->argumentBytes,
  };
  return check(sim, sim->mlaSimLaunch(sim->handle, work->function, &launch), MLA_DEVICE_ERROR);
}

static MlaStatus allocate(MlaDevice *device, size_t bytes, void **memory) {
  if (posix_memalign(memory, MLA_WORKSPACE_ALIGNMENT, bytes) != 0)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
  return MLA_OK;
}

static void release(MlaDevice *device, void *memory) { free(memory); }

static MlaStatus copy(MlaDevice *device, void *to, const void *from, size_t bytes) {
  memcpy(to, from, bytes);
  return MLA_OK;
}

static MlaStatus fill(MlaDevice *device, void *to, uint8_t value, size_t bytes, MlaStream stream) {
  memset(to, value, bytes);
  return MLA_OK;
}

static MlaStatus synchronize(MlaDevice *device, MlaStream stream) { return MLA_OK; }

static void closeSimulator(MlaDevice *device) {
  Simulator *sim = asSimulator(device);
  sim->mlaSimDestroy(sim->handle);
  pthread_mutex_destroy(&sim->lock);
  free(sim);
}

static const DeviceOps simulatorOps = {
    .close = closeSimulator,
    .enter = enter,
    .leave = leave,
    .loadModule = loadModule,
    .unloadModule = unloadModule,
    .findFunction = findFunction,
    .dispatch = dispatch,
    .allocate = allocate,
    .release = release,
    .upload = copy,
    .download = copy,
    .fill = fill,
    .synchronize = synchronize,
};

static void findLibrary(char path[PATH_MAX]) {
  const char *chosen = getenv("MLA_SIMULATOR");
  if (chosen && *chosen) {
    snprintf(path, PATH_MAX, "%s", chosen);
    return;
  }
  Dl_info self = {0};
  const char *slash = dladdr(&simulatorOps, &self) ? strrchr(self.dli_fname, '/') : NULL;
  int folderLength = slash ? (int)(slash + 1 - self.dli_fname) : 0;
  snprintf(path, PATH_MAX, "%.*slibmla_sim.so", folderLength, slash ? self.dli_fname : "");
}

/// The library is never unloaded: LLVM, which it links, does not expect to be.
static MlaStatus bindLibrary(Simulator *sim) {
  char path[PATH_MAX];
  findLibrary(path);
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return mlaFail(MLA_NO_DEVICE, "cannot load the simulator (MLA_SIMULATOR can name it): %s",
                   dlerror());
#define BIND(name) TRY(mlaBindSymbol(library, path, #name, (void *)&sim->name));
  MLA_SIM_FUNCTIONS(BIND)
#undef BIND
  if (sim->mlaSimVersion() != MLA_SIM_VERSION)
    return mlaFail(MLA_NO_DEVICE, "%s has interface version %u, expected %d", path,
                   sim->mlaSimVersion(), MLA_SIM_VERSION);
  return MLA_OK;
}

MlaStatus mlaDeviceOpenSimulator(const MlaSimOptions *options, MlaDevice **device) {
  REQUIRE(device);
  *device = NULL;
  Simulator bound = {.device = {&simulatorOps, MLA_DEVICE_SIM, 0, "gfx950 simulator", "gfx950"}};
  TRY(bindLibrary(&bound));
  Simulator *sim = malloc(sizeof *sim);
  if (!sim)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a device");
  *sim = bound;
  pthread_mutex_init(&sim->lock, NULL);
  sim->handle = sim->mlaSimCreate(options);
  sim->device.computeUnits = sim->mlaSimComputeUnits(sim->handle);
  *device = &sim->device;
  return MLA_OK;
}

MlaStatus mlaDeviceSimulatorSetModel(MlaDevice *device, const char *name, double value) {
  REQUIRE(device);
  REQUIRE(name);
  if (device->kind != MLA_DEVICE_SIM)
    return REFUSE("a timing model needs the simulator, found %s", device->name);
  Simulator *sim = asSimulator(device);
  pthread_mutex_lock(&sim->lock);
  MlaStatus status =
      check(sim, sim->mlaSimSetModelParameter(sim->handle, name, value), MLA_INVALID_ARGUMENT);
  pthread_mutex_unlock(&sim->lock);
  return status;
}

MlaStatus mlaDeviceSimulatorReport(MlaDevice *device, MlaSimReportKind kind, char **text) {
  REQUIRE(device);
  REQUIRE(text);
  if (device->kind != MLA_DEVICE_SIM)
    return REFUSE("a report needs the simulator, found %s", device->name);
  Simulator *sim = asSimulator(device);
  pthread_mutex_lock(&sim->lock);
  *text = strdup(sim->mlaSimReport(sim->handle, kind));
  pthread_mutex_unlock(&sim->lock);
  return *text ? MLA_OK : mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a report");
}
