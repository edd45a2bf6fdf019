// Runs the kernel that `mla-gen` makes without flags on one request of two tokens, which hold 1
// and 3. The query is zero, so every head gets their mean.
//
//   decode OBJECT [sim|hip|cuda]

#include "mla/Runtime/Runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADS = 16, LATENT = 512, CHANNELS = 576, TOKENS = 2, MAX_TENSORS = 32 };
enum { BF16_ONE = 0x3F80, BF16_TWO = 0x4000, BF16_THREE = 0x4040 };

typedef struct Call {
  MlaDevice *device;
  MlaObject *object;
  MlaTensor tensors[MAX_TENSORS];
} Call;

static void fail(const char *what, const char *detail) {
  fprintf(stderr, "decode: %s%s\n", what, detail);
  exit(1);
}

static void check(MlaStatus status) {
  if (status != MLA_OK)
    fail(mlaLastError(), "");
}

static MlaObject *readObject(const char *path) {
  static char image[1 << 22];
  FILE *file = fopen(path, "rb");
  if (!file)
    fail("cannot open ", path);
  size_t bytes = fread(image, 1, sizeof image, file);
  fclose(file);
  MlaObject *object;
  check(mlaObjectCreate(image, bytes, &object));
  return object;
}

static MlaTensor *find(Call *call, const char *name) {
  for (uint32_t i = 0; i < mlaObjectParameterCount(call->object); ++i)
    if (strcmp(mlaObjectParameter(call->object, i)->name, name) == 0)
      return &call->tensors[i];
  fail("the object has no tensor ", name);
  return NULL;
}

static size_t allocate(Call *call, MlaTensor *tensor) {
  size_t bytes = mlaTypeBytes(tensor->type);
  for (uint32_t axis = 0; axis < tensor->rank; ++axis)
    bytes *= tensor->shape[axis];
  check(mlaDeviceAllocate(call->device, bytes, &tensor->data));
  return bytes;
}

static void upload(Call *call, const char *name, MlaTensor tensor, const void *values) {
  mlaTensorSetDenseStrides(&tensor);
  size_t bytes = allocate(call, &tensor);
  check(mlaDeviceUpload(call->device, tensor.data, values, bytes));
  *find(call, name) = tensor;
}

static void uploadInputs(Call *call) {
  static uint16_t q[HEADS][CHANNELS], kv[TOKENS][CHANNELS];
  for (int channel = 0; channel < CHANNELS; ++channel) {
    kv[0][channel] = BF16_ONE;
    kv[1][channel] = BF16_THREE;
  }
  MlaTensor offsets = {.type = MLA_I32, .rank = 1, .shape = {2}};
  upload(call, "q", (MlaTensor){.type = MLA_BF16, .rank = 3, .shape = {1, HEADS, CHANNELS}}, q);
  upload(call, "kv", (MlaTensor){.type = MLA_BF16, .rank = 2, .shape = {TOKENS, CHANNELS}}, kv);
  upload(call, "qo_indptr", offsets, (int32_t[]){0, 1});
  upload(call, "kv_indptr", offsets, (int32_t[]){0, TOKENS});
  upload(call, "sm_scale", (MlaTensor){.type = MLA_F32}, &(float){0.1352f});
}

static void run(Call *call, const MlaKernel *kernel) {
  MlaArguments arguments = {.tensors = call->tensors,
                            .tensorCount = mlaObjectParameterCount(call->object)};
  check(mlaKernelInferOutputs(kernel, &arguments));
  allocate(call, find(call, "out"));
  allocate(call, find(call, "lse"));

  size_t bytes;
  void *workspace;
  check(mlaKernelWorkspaceSize(kernel, &arguments, &bytes));
  check(mlaDeviceAllocate(call->device, bytes, &workspace));
  check(mlaKernelLaunch(kernel, &arguments, workspace, bytes, NULL));
  check(mlaDeviceSynchronize(call->device, NULL));
  mlaDeviceFree(call->device, workspace);
}

static void report(Call *call) {
  static uint16_t out[HEADS * LATENT];
  float lse;
  check(mlaDeviceDownload(call->device, out, find(call, "out")->data, sizeof out));
  check(mlaDeviceDownload(call->device, &lse, find(call, "lse")->data, sizeof lse));
  for (int i = 0; i < HEADS * LATENT; ++i)
    if (out[i] != BF16_TWO)
      fail("an element of the output is not 2", "");
  printf("%s: out = 2, lse = %.3f\n", mlaDeviceName(call->device), lse);
}

static MlaDeviceKind parseDevice(const char *name) {
  const char *names[] = {
      [MLA_DEVICE_SIM] = "sim", [MLA_DEVICE_HIP] = "hip", [MLA_DEVICE_CUDA] = "cuda"};
  for (MlaDeviceKind kind = MLA_DEVICE_SIM; kind <= MLA_DEVICE_CUDA; ++kind)
    if (strcmp(name, names[kind]) == 0)
      return kind;
  fail("expected sim, hip or cuda, found ", name);
  return MLA_DEVICE_SIM;
}

int main(int argc, char **argv) {
  if (argc != 2 && argc != 3)
    fail("usage: decode OBJECT [sim|hip|cuda]", "");
  Call call = {.object = readObject(argv[1])};
  MlaKernel *kernel;
  check(mlaDeviceOpen(parseDevice(argc == 3 ? argv[2] : "sim"), 0, &call.device));
  check(mlaKernelLoad(call.device, call.object, &kernel));

  uploadInputs(&call);
  run(&call, kernel);
  report(&call);

  for (int i = 0; i < MAX_TENSORS; ++i)
    mlaDeviceFree(call.device, call.tensors[i].data);
  mlaKernelUnload(kernel);
  mlaDeviceClose(call.device);
  mlaObjectDestroy(call.object);
  return 0;
}
