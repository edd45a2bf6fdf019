//===- SimulatorDevice.c - The simulator as a device ----------------------===//
//
// The simulator serves one thread at a time, so visits take turns. It also
// learns a call's buffers for just that long, which makes an access to any
// other memory an error.
//
//===----------------------------------------------------------------------===//

#include "mla/Runtime/SimulatorDevice.h"

#include "Device.h"
#include "Error.h"
#include "Manifest.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef struct Simulator {
  MlaDevice device;
  MlaSimDevice *handle;
  /// The generation in which a thread took its turn, or 0 between turns.
  unsigned takenIn;
  /// The buffers that the simulator may know.
  const void *buffers[MAX_TENSORS + MAX_SCRATCHES];
  uint32_t bufferCount;
#define DECLARE(name) __typeof__(name) *name;
  MLA_SIM_FUNCTIONS(DECLARE)
#undef DECLARE
} Simulator;

static Simulator *asSimulator(MlaDevice *device) { return (Simulator *)device; }

static MlaStatus check(Simulator *sim, MlaSimStatus status, MlaStatus failure) {
  if (status == MLA_SIM_OK)
    return MLA_OK;
  return mlaFail(status == MLA_SIM_INTERRUPTED ? MLA_INTERRUPTED : failure, "%s",
                 sim->mlaSimLastError(sim->handle));
}

//===----------------------------------------------------------------------===//
// Turns
//===----------------------------------------------------------------------===//

/// Guards `generation` and every `takenIn`, and is never held for long.
static pthread_mutex_t turns = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turnEnded = PTHREAD_COND_INITIALIZER;
/// Counts forks. A turn of an earlier generation is that of a thread which this process lacks.
static unsigned generation = 1;

static void lockTurns(void) { pthread_mutex_lock(&turns); }
static void unlockTurns(void) { pthread_mutex_unlock(&turns); }

static void startGeneration(void) {
  ++generation;
  pthread_cond_init(&turnEnded, NULL);
  unlockTurns();
}

__attribute__((constructor)) static void prepareForForks(void) {
  pthread_atfork(lockTurns, unlockTurns, startGeneration);
}

/// Waits a little for the turn.
static bool tryToTakeTurn(Simulator *sim) {
  enum { WAIT_NANOSECONDS = 20000000, SECOND = 1000000000 };
  lockTurns();
  if (sim->takenIn == generation) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + WAIT_NANOSECONDS) / SECOND;
    end.tv_nsec = (end.tv_nsec + WAIT_NANOSECONDS) % SECOND;
    pthread_cond_clockwait(&turnEnded, &turns, CLOCK_MONOTONIC, &end);
  }
  bool isFree = sim->takenIn != generation;
  sim->takenIn = generation;
  unlockTurns();
  return isFree;
}

/// Fails only if `simulation`, which may be null, is interrupted first.
static MlaStatus takeTurn(Simulator *sim, const MlaSimulation *simulation) {
  MlaSimInterrupt interrupt = simulation ? simulation->interrupt : NULL;
  void *context = simulation ? simulation->context : NULL;
  while (!tryToTakeTurn(sim))
    if (interrupt && interrupt(context))
      return mlaFail(MLA_INTERRUPTED, "the wait for the simulator was interrupted");
  sim->mlaSimSetInterrupt(sim->handle, interrupt, context);
  // Here rather than at the end of a turn, which a forked child may never see.
  for (; sim->bufferCount; --sim->bufferCount)
    sim->mlaSimUnregisterBuffer(sim->handle, sim->buffers[sim->bufferCount - 1]);
  return MLA_OK;
}

static void endTurn(Simulator *sim) {
  lockTurns();
  sim->takenIn = 0;
  pthread_cond_broadcast(&turnEnded);
  unlockTurns();
}

//===----------------------------------------------------------------------===//
// The device
//===----------------------------------------------------------------------===//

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
  if (visit->simulation) {
    visit->simulation->errata = strdup(sim->mlaSimReport(sim->handle, MLA_SIM_REPORT_ERRATA));
    sim->mlaSimClearReport(sim->handle);
  }
  endTurn(sim);
}

static MlaStatus enter(MlaDevice *device, Visit *visit) {
  Simulator *sim = asSimulator(device);
  mergeOverlaps(visit);
  TRY(takeTurn(sim, visit->simulation));
  for (uint32_t i = 0; i < visit->bufferCount; ++i) {
    const Buffer *buffer = &visit->buffers[i];
    sim->buffers[sim->bufferCount++] = buffer->begin;
    MlaSimStatus registered = sim->mlaSimRegisterBuffer(
        sim->handle, buffer->name, buffer->begin, buffer->end - buffer->begin,
        buffer->writable ? MLA_SIM_READ_WRITE : MLA_SIM_READ_ONLY);
    if (check(sim, registered, MLA_INVALID_ARGUMENT) != MLA_OK) {
      endTurn(sim);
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
  free(sim);
}

static const DeviceOps simulatorOps = {
    .close = closeSimulator,
    .enter = enter,
    .leave = leave,
    .loadModule = loadModule,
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

static MlaStatus chooseChip(Simulator *sim, const char *preferred) {
  const char *named = getenv("MLAC_SIM_TARGET");
  bool isNamed = named && *named;
  const char *target = isNamed ? named : preferred;
  if (target && sim->mlaSimSetTarget(sim->handle, target) != MLA_SIM_OK)
    return REFUSE("%s%s", isNamed ? "MLAC_SIM_TARGET: " : "", sim->mlaSimLastError(sim->handle));
  MlaDevice *device = &sim->device;
  snprintf(device->target, sizeof device->target, "%s", sim->mlaSimTarget(sim->handle));
  snprintf(device->name, sizeof device->name, "%s simulator", device->target);
  device->computeUnits = sim->mlaSimComputeUnits(sim->handle);
  return MLA_OK;
}

MlaStatus mlaDeviceOpenSimulatorFor(const char *target, const MlaSimOptions *options,
                                    MlaDevice **device) {
  REQUIRE(device);
  *device = NULL;
  Simulator bound = {.device = {.ops = &simulatorOps, .kind = MLA_DEVICE_SIM}};
  TRY(bindLibrary(&bound));
  Simulator *sim = malloc(sizeof *sim);
  if (!sim)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a device");
  *sim = bound;
  sim->handle = sim->mlaSimCreate(options);
  MlaStatus status = chooseChip(sim, target);
  if (status == MLA_OK)
    *device = &sim->device;
  else
    closeSimulator(&sim->device);
  return status;
}

MlaStatus mlaDeviceOpenSimulator(const MlaSimOptions *options, MlaDevice **device) {
  return mlaDeviceOpenSimulatorFor(NULL, options, device);
}

MlaStatus mlaDeviceSimulatorSetModel(MlaDevice *device, const char *name, double value) {
  REQUIRE(device);
  REQUIRE(name);
  if (device->kind != MLA_DEVICE_SIM)
    return REFUSE("a timing model needs the simulator, found %s", device->name);
  Simulator *sim = asSimulator(device);
  TRY(takeTurn(sim, NULL));
  MlaStatus status =
      check(sim, sim->mlaSimSetModelParameter(sim->handle, name, value), MLA_INVALID_ARGUMENT);
  endTurn(sim);
  return status;
}

MlaStatus mlaDeviceSimulatorSetSampling(MlaDevice *device, uint32_t workgroups) {
  REQUIRE(device);
  if (device->kind != MLA_DEVICE_SIM)
    return REFUSE("sampling needs the simulator, found %s", device->name);
  Simulator *sim = asSimulator(device);
  TRY(takeTurn(sim, NULL));
  sim->mlaSimSetSampling(sim->handle, workgroups);
  endTurn(sim);
  return MLA_OK;
}

MlaStatus mlaDeviceSimulatorReport(MlaDevice *device, MlaSimReportKind kind, char **text) {
  REQUIRE(device);
  REQUIRE(text);
  if (device->kind != MLA_DEVICE_SIM)
    return REFUSE("a report needs the simulator, found %s", device->name);
  Simulator *sim = asSimulator(device);
  TRY(takeTurn(sim, NULL));
  *text = strdup(sim->mlaSimReport(sim->handle, kind));
  endTurn(sim);
  return *text ? MLA_OK : mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a report");
}
