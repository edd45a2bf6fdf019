//===- Device.h - What the runtime needs from a device ------------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_DEVICE_H
#define MLA_LIB_RUNTIME_DEVICE_H

#include "mla/Runtime/SimulatorDevice.h"

/// Memory that the launches of a call may touch.
typedef struct Buffer {
  const char *name;
  const char *begin, *end;
  bool writable;
} Buffer;

/// A run of work on a device by one thread, from `enter` to `leave`.
typedef struct Visit {
  /// Sorted and merged in place by a device that tracks memory.
  Buffer *buffers;
  uint32_t bufferCount;
  /// Null except in mlaKernelSimulate.
  MlaSimulation *simulation;
  /// For the device's own use.
  int saved;
} Visit;

typedef struct Dispatch {
  const char *name;
  void *function;
  uint32_t grid[3];
  uint32_t threads, sharedBytes;
  bool dependent;
  void *arguments;
  size_t argumentBytes;
} Dispatch;

enum { MAP_BYTES = 128, MAP_ALIGNMENT = 64, MAP_MAX_RANK = 5 };

/// An array of bytes, innermost axis first, that the copy engine reads boxes of.
typedef struct MapShape {
  const char *name;
  uintptr_t address;
  uint32_t rank;
  /// The first stride is 1.
  uint64_t sizes[MAP_MAX_RANK], strides[MAP_MAX_RANK];
  uint32_t box[MAP_MAX_RANK];
} MapShape;

typedef struct DeviceOps {
  void (*close)(MlaDevice *);
  MlaStatus (*enter)(MlaDevice *, Visit *);
  void (*leave)(MlaDevice *, Visit *);

  // The rest are called only during a visit, and never for zero bytes.
  MlaStatus (*loadModule)(MlaDevice *, const void *image, size_t bytes, void **module);
  /// Null if modules stay until the device is closed.
  void (*unloadModule)(MlaDevice *, void *module);
  MlaStatus (*findFunction)(MlaDevice *, void *module, const char *name, uint32_t sharedBytes,
                            void **function);
  MlaStatus (*dispatch)(MlaDevice *, const Dispatch *, MlaStream);
  /// Writes MAP_BYTES. Null if the device has no copy engine.
  MlaStatus (*encodeMap)(MlaDevice *, const MapShape *, void *map);
  MlaStatus (*allocate)(MlaDevice *, size_t bytes, void **memory);
  void (*release)(MlaDevice *, void *memory);
  MlaStatus (*upload)(MlaDevice *, void *to, const void *from, size_t bytes);
  MlaStatus (*download)(MlaDevice *, void *to, const void *from, size_t bytes);
  MlaStatus (*fill)(MlaDevice *, void *to, uint8_t value, size_t bytes, MlaStream);
  MlaStatus (*synchronize)(MlaDevice *, MlaStream);
  /// Null if the device cannot be timed.
  MlaStatus (*timeGraph)(MlaDevice *, MlaEnqueue, void *context, uint32_t replays,
                         float *milliseconds);
} DeviceOps;

/// The first member of each kind of device.
struct MlaDevice {
  const DeviceOps *ops;
  MlaDeviceKind kind;
  uint32_t computeUnits;
  char name[128];
  char target[32];
};

MlaStatus mlaOpenHip(int ordinal, MlaDevice **device);
MlaStatus mlaOpenCuda(int ordinal, MlaDevice **device);

/// Stores the address of a library's function in the function pointer at `slot`.
MlaStatus mlaBindSymbol(void *library, const char *libraryName, const char *symbol, void *slot);

#endif // MLA_LIB_RUNTIME_DEVICE_H
