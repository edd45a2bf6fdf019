//===- Kernel.c - An object loaded on a device ----------------------------===//

#include "Arguments.h"
#include "Object.h"
#include "Plan.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct MlaKernel {
  MlaDevice *device;
  const Manifest *manifest;
  void *module;
  /// One for each of the manifest's launches.
  void *functions[MAX_LAUNCHES];
  /// ClearKernel.ll, if launches use it.
  void *clearModule, *clearFunction;
};

//===----------------------------------------------------------------------===//
// Clearing scratch
//===----------------------------------------------------------------------===//

static const char clearName[] = "mla_clear";

/// ROCm 7.0 can leave stale data where a graph has captured a memset (pytorch PR 197017).
static bool needsClearKernel(const MlaKernel *kernel) {
  bool clears = false;
  for (uint32_t i = 0; i < kernel->manifest->scratchCount; ++i)
    clears |= kernel->manifest->scratches[i].zeroed;
  return clears && kernel->device->kind == MLA_DEVICE_HIP;
}

static MlaStatus loadClearKernel(MlaKernel *kernel) {
  static const uint64_t gfx942[] = {
#include "ClearKernel.gfx942.inc"
  };
  static const uint64_t gfx950[] = {
#include "ClearKernel.gfx950.inc"
  };
  MlaDevice *device = kernel->device;
  void *module = NULL;
  if (strcmp(device->target, "gfx942") == 0)
    TRY(device->ops->loadModule(device, gfx942, sizeof gfx942, &module));
  else
    TRY(device->ops->loadModule(device, gfx950, sizeof gfx950, &module));
  kernel->clearModule = module;
  return device->ops->findFunction(device, module, clearName, 0, &kernel->clearFunction);
}

static MlaStatus clear(const MlaKernel *kernel, char *to, uint64_t bytes, MlaStream stream) {
  MlaDevice *device = kernel->device;
  if (!kernel->clearFunction)
    return device->ops->fill(device, to, 0, bytes, stream);
  enum { THREADS = 256, WORKGROUP_BYTES = 16 * THREADS, MOST_WORKGROUPS = 2048 };
  uint64_t workgroups = (bytes + WORKGROUP_BYTES - 1) / WORKGROUP_BYTES;
  if (workgroups > MOST_WORKGROUPS)
    workgroups = MOST_WORKGROUPS;
  uint64_t arguments[] = {(uintptr_t)to, bytes, workgroups * THREADS};
  Dispatch dispatch = {
      .name = clearName,
      .function = kernel->clearFunction,
      .grid = {workgroups, 1, 1},
      .threads = THREADS,
      .arguments = arguments,
      .argumentBytes = sizeof arguments,
  };
  return device->ops->dispatch(device, &dispatch, stream);
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

static uint32_t mostSharedBytes(const Manifest *manifest, const char *kernel) {
  uint32_t most = 0;
  for (uint32_t i = 0; i < manifest->launchCount; ++i) {
    const Launch *launch = &manifest->launches[i];
    if (strcmp(launch->kernel, kernel) == 0 && launch->sharedBytes > most)
      most = launch->sharedBytes;
  }
  return most;
}

static MlaStatus loadFunctions(MlaKernel *kernel, const MlaObject *object) {
  MlaDevice *device = kernel->device;
  const Manifest *manifest = kernel->manifest;
  void *module = NULL;
  TRY(device->ops->loadModule(device, object->image, object->imageBytes, &module));
  kernel->module = module;
  for (uint32_t i = 0; i < manifest->launchCount; ++i) {
    const char *name = manifest->launches[i].kernel;
    TRY(device->ops->findFunction(device, module, name, mostSharedBytes(manifest, name),
                                  &kernel->functions[i]));
  }
  return needsClearKernel(kernel) ? loadClearKernel(kernel) : MLA_OK;
}

MlaStatus mlaKernelLoad(MlaDevice *device, const MlaObject *object, MlaKernel **kernel) {
  REQUIRE(kernel);
  *kernel = NULL;
  REQUIRE(device);
  REQUIRE(object);
  if (strcmp(object->manifest->target, device->target) != 0)
    return mlaFail(MLA_WRONG_TARGET, "the object is compiled for %s, but the device (%s) runs %s",
                   object->manifest->target, device->name, device->target);
  MlaKernel *loaded = calloc(1, sizeof *loaded);
  if (!loaded)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for a kernel");
  loaded->device = device;
  loaded->manifest = object->manifest;
  Visit visit = {0};
  MlaStatus status = device->ops->enter(device, &visit);
  if (status == MLA_OK) {
    status = loadFunctions(loaded, object);
    device->ops->leave(device, &visit);
  }
  if (status == MLA_OK)
    *kernel = loaded;
  else
    mlaKernelUnload(loaded);
  return status;
}

void mlaKernelUnload(MlaKernel *kernel) {
  if (!kernel)
    return;
  MlaDevice *device = kernel->device;
  Visit visit = {0};
  if (kernel->module && device->ops->unloadModule && device->ops->enter(device, &visit) == MLA_OK) {
    device->ops->unloadModule(device, kernel->module);
    if (kernel->clearModule)
      device->ops->unloadModule(device, kernel->clearModule);
    device->ops->leave(device, &visit);
  }
  free(kernel);
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

static MlaStatus planCall(const MlaKernel *kernel, const MlaArguments *arguments, Plan *plan) {
  return mlaPlanCall(kernel->manifest, arguments, kernel->device->computeUnits, plan);
}

MlaStatus mlaKernelInferOutputs(const MlaKernel *kernel, MlaArguments *arguments) {
  REQUIRE(kernel);
  REQUIRE(arguments);
  return mlaPlanOutputs(kernel->manifest, arguments, kernel->device->computeUnits);
}

MlaStatus mlaKernelWorkspaceSize(const MlaKernel *kernel, const MlaArguments *arguments,
                                 size_t *bytes) {
  REQUIRE(kernel);
  REQUIRE(arguments);
  REQUIRE(bytes);
  Plan plan;
  TRY(planCall(kernel, arguments, &plan));
  *bytes = plan.workspaceBytes;
  return MLA_OK;
}

MlaStatus mlaKernelCheckContents(const MlaKernel *kernel, const MlaArguments *arguments) {
  REQUIRE(kernel);
  REQUIRE(arguments);
  Plan plan;
  TRY(planCall(kernel, arguments, &plan));
  return mlaPlanCheckContents(&plan);
}

//===----------------------------------------------------------------------===//
// Launching
//===----------------------------------------------------------------------===//

static MlaStatus checkAddresses(const Plan *plan, const void *workspace, size_t workspaceBytes) {
  for (uint32_t i = 0; i < plan->manifest->tensorCount; ++i)
    TRY(mlaTensorCheckAddress(&plan->manifest->tensors[i], &plan->tensors[i], &plan->layouts[i]));
  size_t available = workspace ? workspaceBytes : 0;
  if (available < (size_t)plan->workspaceBytes)
    return REFUSE("workspace: expected at least %" PRId64 " bytes, found %zu", plan->workspaceBytes,
                  available);
  if (plan->workspaceBytes && (uintptr_t)workspace % MLA_WORKSPACE_ALIGNMENT)
    return REFUSE("workspace: expected an address that is a multiple of %d, found %p",
                  MLA_WORKSPACE_ALIGNMENT, workspace);
  return MLA_OK;
}

static void addBuffer(Visit *visit, const char *name, const char *data, int64_t bytes,
                      bool writable) {
  if (bytes)
    visit->buffers[visit->bufferCount++] = (Buffer){name, data, data + bytes, writable};
}

static void listBuffers(const Plan *plan, char *workspace, Visit *visit) {
  const Manifest *manifest = plan->manifest;
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    if (!manifest->tensors[i].byValue)
      addBuffer(visit, manifest->tensors[i].name, plan->tensors[i].data,
                plan->layouts[i].extentBytes, manifest->tensors[i].direction != MLA_IN);
  for (uint32_t i = 0; i < manifest->scratchCount; ++i)
    addBuffer(visit, manifest->scratches[i].name, scratchAddress(plan, workspace, i),
              valueOf(plan, manifest->scratches[i].bytes), true);
}

static MlaStatus enqueue(const MlaKernel *kernel, const Plan *plan, char *workspace,
                         MlaStream stream) {
  MlaDevice *device = kernel->device;
  const Manifest *manifest = kernel->manifest;
  for (uint32_t i = 0; i < manifest->scratchCount; ++i) {
    int64_t bytes = valueOf(plan, manifest->scratches[i].bytes);
    if (manifest->scratches[i].zeroed && bytes)
      TRY(clear(kernel, scratchAddress(plan, workspace, i), bytes, stream));
  }
  for (uint32_t i = 0; i < manifest->launchCount; ++i) {
    const Launch *launch = &manifest->launches[i];
    if (isSkipped(plan, launch))
      continue;
    PackedArguments packed;
    TRY(mlaPackArguments(device, plan, workspace, launch, &packed));
    Dispatch dispatch = {
        .name = launch->kernel,
        .function = kernel->functions[i],
        .grid = {valueOf(plan, launch->grid[0]), valueOf(plan, launch->grid[1]),
                 valueOf(plan, launch->grid[2])},
        .threads = launch->threads,
        .sharedBytes = launch->sharedBytes,
        .dependent = launch->dependent,
        .arguments = packed.bytes,
        .argumentBytes = packed.size,
        .places = packed.places,
    };
    TRY(device->ops->dispatch(device, &dispatch, stream));
  }
  return MLA_OK;
}

static MlaStatus call(const MlaKernel *kernel, const MlaArguments *arguments, void *workspace,
                      size_t workspaceBytes, MlaStream stream, MlaSimulation *simulation) {
  Plan plan;
  TRY(planCall(kernel, arguments, &plan));
  TRY(checkAddresses(&plan, workspace, workspaceBytes));
  Buffer buffers[MAX_TENSORS + MAX_SCRATCHES];
  Visit visit = {.buffers = buffers, .simulation = simulation};
  listBuffers(&plan, workspace, &visit);
  MlaDevice *device = kernel->device;
  TRY(device->ops->enter(device, &visit));
  MlaStatus status = enqueue(kernel, &plan, workspace, stream);
  device->ops->leave(device, &visit);
  return status;
}

MlaStatus mlaKernelLaunch(const MlaKernel *kernel, const MlaArguments *arguments, void *workspace,
                          size_t workspaceBytes, MlaStream stream) {
  REQUIRE(kernel);
  REQUIRE(arguments);
  return call(kernel, arguments, workspace, workspaceBytes, stream, NULL);
}

MlaStatus mlaKernelSimulate(const MlaKernel *kernel, const MlaArguments *arguments, void *workspace,
                            size_t workspaceBytes, MlaSimulation *simulation) {
  REQUIRE(simulation);
  simulation->errata = NULL;
  REQUIRE(kernel);
  REQUIRE(arguments);
  if (kernel->device->kind != MLA_DEVICE_SIM)
    return REFUSE("a simulation needs the simulator, found %s", kernel->device->name);
  return call(kernel, arguments, workspace, workspaceBytes, NULL, simulation);
}
