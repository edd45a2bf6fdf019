//===- LaunchCost.c - What a launch costs the host ------------------------===//
//
// Usage: mla-launch-cost OBJECT hip|cuda
//
// Launches the object many times, with size 4 on every dynamic axis of its
// inputs, and prints the allocations and the nanoseconds of one launch.
//
//===----------------------------------------------------------------------===//

#include "mla/Runtime/Runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LAUNCHES = 20000, DYNAMIC_SIZE = 4, MAX_TENSORS = 32, TENSOR_BYTES = 1 << 20 };

static long allocations;

// NOLINTBEGIN(readability-*): these interpose on glibc.
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);

void *malloc(size_t bytes) {
  ++allocations;
  return __libc_malloc(bytes);
}

void *calloc(size_t count, size_t bytes) {
  ++allocations;
  return __libc_calloc(count, bytes);
}
// NOLINTEND(readability-*)

static void check(MlaStatus status) {
  if (status == MLA_OK)
    return;
  fprintf(stderr, "%s\n", mlaLastError());
  exit(EXIT_FAILURE);
}

static MlaObject *readObject(const char *path) {
  static char image[1 << 22];
  FILE *file = fopen(path, "rb");
  size_t bytes = file ? fread(image, 1, sizeof image, file) : 0;
  if (file)
    fclose(file);
  MlaObject *object;
  check(mlaObjectCreate(image, bytes, &object));
  return object;
}

static MlaTensor makeTensor(MlaDevice *device, const MlaParameter *parameter) {
  MlaTensor tensor = {.type = parameter->type, .rank = parameter->rank};
  for (uint32_t axis = 0; axis < tensor.rank; ++axis)
    tensor.shape[axis] =
        parameter->shape[axis] == MLA_DYNAMIC ? DYNAMIC_SIZE : parameter->shape[axis];
  mlaTensorSetDenseStrides(&tensor);
  check(mlaDeviceAllocate(device, TENSOR_BYTES, &tensor.data));
  check(mlaDeviceFill(device, tensor.data, 0, TENSOR_BYTES));
  return tensor;
}

static double nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv) {
  if (argc != 3) {
    fputs("Usage: mla-launch-cost OBJECT hip|cuda\n", stderr);
    return EXIT_FAILURE;
  }
  MlaObject *object = readObject(argv[1]);
  MlaDevice *device;
  MlaKernel *kernel;
  check(mlaDeviceOpen(strcmp(argv[2], "hip") == 0 ? MLA_DEVICE_HIP : MLA_DEVICE_CUDA, 0, &device));
  check(mlaKernelLoad(device, object, &kernel));

  MlaTensor tensors[MAX_TENSORS];
  MlaArguments arguments = {.tensors = tensors, .tensorCount = mlaObjectParameterCount(object)};
  for (uint32_t i = 0; i < arguments.tensorCount; ++i)
    tensors[i] = makeTensor(device, mlaObjectParameter(object, i));
  size_t workspaceBytes;
  void *workspace;
  check(mlaKernelInferOutputs(kernel, &arguments));
  check(mlaKernelWorkspaceSize(kernel, &arguments, &workspaceBytes));
  check(mlaDeviceAllocate(device, workspaceBytes, &workspace));

  long before = allocations;
  double start = nanoseconds();
  for (int i = 0; i < LAUNCHES; ++i)
    check(mlaKernelLaunch(kernel, &arguments, workspace, workspaceBytes, NULL));
  double elapsed = nanoseconds() - start;
  printf("%ld allocations in all, %.0f ns a launch\n", allocations - before, elapsed / LAUNCHES);

  check(mlaDeviceSynchronize(device, NULL));
  mlaDeviceFree(device, workspace);
  for (uint32_t i = 0; i < arguments.tensorCount; ++i)
    mlaDeviceFree(device, tensors[i].data);
  mlaKernelUnload(kernel);
  mlaDeviceClose(device);
  mlaObjectDestroy(object);
  return EXIT_SUCCESS;
}
