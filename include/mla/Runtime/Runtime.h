//===- Runtime.h - Load and launch code objects -------------------*- C -*-===//
//
// An object describes its own tensors and launches; a kernel is an object
// loaded on a device. Every function may be called from any thread, and a
// handle may be shared between threads until it is destroyed. A function that
// returns MlaStatus leaves its reason in mlaLastError when it fails.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_RUNTIME_RUNTIME_H
#define MLA_RUNTIME_RUNTIME_H

// NOLINTBEGIN(modernize-*): this header is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MLA_EXPORT __attribute__((visibility("default")))

//===----------------------------------------------------------------------===//
// Errors
//===----------------------------------------------------------------------===//

typedef enum MlaStatus {
  MLA_OK = 0,
  /// A tensor, option or workspace is not what the object asks for. Nothing ran.
  MLA_INVALID_ARGUMENT = 1,
  /// The object is damaged, foreign, or of an unknown format version.
  MLA_INVALID_OBJECT = 2,
  /// The object was compiled for another chip than the device.
  MLA_WRONG_TARGET = 3,
  /// The device, or the library that drives it, is not there.
  MLA_NO_DEVICE = 4,
  /// The driver reported a failure, or a kernel failed a check of the simulator.
  MLA_DEVICE_ERROR = 5,
  MLA_OUT_OF_MEMORY = 6,
  /// The caller of mlaKernelSimulate ended it early.
  MLA_INTERRUPTED = 7,
} MlaStatus;

/// Why this thread's last failed call failed. Valid until its next failure.
MLA_EXPORT const char *mlaLastError(void);

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

#define MLA_MAX_RANK 6
/// In MlaParameter::shape, an axis whose size is chosen at launch.
#define MLA_DYNAMIC (-1)

typedef enum MlaType {
  MLA_BF16,
  MLA_F16,
  MLA_F32,
  MLA_I32,
  MLA_E4M3,
  MLA_U8,
  MLA_F64,
  MLA_I64,
  MLA_I8,
  /// The fp8 of gfx942: a bias of 8, no -0, and 0x80 as the only NaN. MLA_E4M3 is OCP's.
  MLA_E4M3FNUZ,
  /// A byte. Any but 0 is true, and a kernel writes 0 or 1.
  MLA_BOOL,
} MlaType;

/// Null for a value that is no MlaType.
MLA_EXPORT const char *mlaTypeName(MlaType type);
/// Zero for a value that is no MlaType.
MLA_EXPORT size_t mlaTypeBytes(MlaType type);

/// A view of the caller's memory.
typedef struct MlaTensor {
  void *data;
  MlaType type;
  uint32_t rank;
  int64_t shape[MLA_MAX_RANK];
  /// In elements.
  int64_t strides[MLA_MAX_RANK];
} MlaTensor;

/// Sets the strides of a row-major tensor without gaps, from its shape.
MLA_EXPORT void mlaTensorSetDenseStrides(MlaTensor *tensor);

typedef enum MlaDirection { MLA_IN, MLA_OUT, MLA_INOUT } MlaDirection;

/// What an object asks of one of its tensors.
typedef struct MlaParameter {
  const char *name;
  MlaDirection direction;
  MlaType type;
  /// In bytes: divides the base address and every free stride.
  uint32_t alignment;
  uint32_t rank;
  int64_t shape[MLA_MAX_RANK];
  /// Whether the axis takes any stride, rather than only the dense one.
  bool freeStride[MLA_MAX_RANK];
  /// Whether it is a scalar argument: an input of rank 0 whose `data` is in the
  /// host's memory. Every function that takes MlaArguments reads it at once.
  bool byValue;
} MlaParameter;

//===----------------------------------------------------------------------===//
// Objects
//===----------------------------------------------------------------------===//

typedef struct MlaObject MlaObject;

/// Reads an hsaco or a cubin, for its first entry point. The image is copied.
/// Needs no device.
MLA_EXPORT MlaStatus mlaObjectCreate(const void *image, size_t bytes, MlaObject **object);
/// The same for the entry point called `entry`, or for the first if that is null.
MLA_EXPORT MlaStatus mlaObjectCreateForEntry(const void *image, size_t bytes, const char *entry,
                                             MlaObject **object);
/// Accepts null.
MLA_EXPORT void mlaObjectDestroy(MlaObject *object);

MLA_EXPORT const char *mlaObjectTarget(const MlaObject *object);
MLA_EXPORT const char *mlaObjectEntry(const MlaObject *object);
/// The names of all the image's entry points; null past the last.
MLA_EXPORT const char *mlaObjectEntryAt(const MlaObject *object, uint32_t index);
MLA_EXPORT uint32_t mlaObjectParameterCount(const MlaObject *object);
/// Null past the last. The result lives as long as the object.
MLA_EXPORT const MlaParameter *mlaObjectParameter(const MlaObject *object, uint32_t index);

//===----------------------------------------------------------------------===//
// Devices
//===----------------------------------------------------------------------===//

typedef struct MlaDevice MlaDevice;
typedef enum MlaDeviceKind { MLA_DEVICE_SIM, MLA_DEVICE_HIP, MLA_DEVICE_CUDA } MlaDeviceKind;

/// A hipStream_t or a CUstream; null is the default stream. The simulator
/// ignores it and has finished when a call returns.
typedef void *MlaStream;

/// A CUDA device uses the primary context, which the CUDA runtime shares.
MLA_EXPORT MlaStatus mlaDeviceOpen(MlaDeviceKind kind, int ordinal, MlaDevice **device);
/// Accepts null.
MLA_EXPORT void mlaDeviceClose(MlaDevice *device);

MLA_EXPORT MlaDeviceKind mlaDeviceKind(const MlaDevice *device);
MLA_EXPORT const char *mlaDeviceName(const MlaDevice *device);
/// The device runs the objects whose mlaObjectTarget equals this.
MLA_EXPORT const char *mlaDeviceTarget(const MlaDevice *device);
MLA_EXPORT uint32_t mlaDeviceComputeUnits(const MlaDevice *device);

/// Memory for callers that have no allocator of their own, aligned for any
/// tensor or workspace. The simulator's memory is host memory.
MLA_EXPORT MlaStatus mlaDeviceAllocate(MlaDevice *device, size_t bytes, void **memory);
/// Accepts null memory.
MLA_EXPORT void mlaDeviceFree(MlaDevice *device, void *memory);

/// These three use the default stream and wait for it.
MLA_EXPORT MlaStatus mlaDeviceUpload(MlaDevice *device, void *to, const void *from, size_t bytes);
MLA_EXPORT MlaStatus mlaDeviceDownload(MlaDevice *device, void *to, const void *from, size_t bytes);
MLA_EXPORT MlaStatus mlaDeviceFill(MlaDevice *device, void *to, uint8_t value, size_t bytes);

MLA_EXPORT MlaStatus mlaDeviceSynchronize(MlaDevice *device, MlaStream stream);

typedef MlaStatus (*MlaEnqueue)(void *context, MlaStream stream);

/// Captures what `enqueue` puts on a stream as a graph, replays it once to warm
/// up and then `replays` times, and stores the duration of each. GPUs only.
MLA_EXPORT MlaStatus mlaDeviceTimeGraph(MlaDevice *device, MlaEnqueue enqueue, void *context,
                                        uint32_t replays, float *milliseconds);

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

#define MLA_WORKSPACE_ALIGNMENT 256

typedef struct MlaKernel MlaKernel;

/// The tensors and options of one call. Options left zero take their defaults.
typedef struct MlaArguments {
  /// One for each of the object's parameters, in their order.
  MlaTensor *tensors;
  uint32_t tensorCount;
  /// The most parts that a request is cut into; 0 lets the object choose.
  uint32_t splits;
  /// A request's result must not depend on the rest of the batch.
  bool batchInvariant;
} MlaArguments;

/// The device and the object must outlive the kernel.
MLA_EXPORT MlaStatus mlaKernelLoad(MlaDevice *device, const MlaObject *object, MlaKernel **kernel);
/// Accepts null.
MLA_EXPORT void mlaKernelUnload(MlaKernel *kernel);

/// Sets the type, rank, shape and (dense) strides of every MLA_OUT tensor from
/// the other tensors. Ignores the `data` of all but scalars.
MLA_EXPORT MlaStatus mlaKernelInferOutputs(const MlaKernel *kernel, MlaArguments *arguments);

/// The workspace that a launch with these shapes needs. Ignores the `data` of all but scalars.
MLA_EXPORT MlaStatus mlaKernelWorkspaceSize(const MlaKernel *kernel, const MlaArguments *arguments,
                                            size_t *bytes);

/// Checks offsets and indices, which a launch takes on trust. The `data` of
/// every MLA_I32 input must be readable by the host; that of other tensors is ignored.
MLA_EXPORT MlaStatus mlaKernelCheckContents(const MlaKernel *kernel, const MlaArguments *arguments);

/// Checks types, shapes, strides and alignment, and enqueues the object's
/// launches. On a GPU it does not allocate, wait or read a tensor, so it can be
/// captured in a graph. The workspace may hold anything, and must not be shared
/// by calls that can run at the same time.
MLA_EXPORT MlaStatus mlaKernelLaunch(const MlaKernel *kernel, const MlaArguments *arguments,
                                     void *workspace, size_t workspaceBytes, MlaStream stream);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)

#endif // MLA_RUNTIME_RUNTIME_H
