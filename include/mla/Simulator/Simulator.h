//===- Simulator.h - C interface of the AMD GPU simulator ---------*- C -*-===//
//
// Runs gfx950 and gfx942 code objects on the CPU and checks them as it goes.
// The library is libmla_sim.so; link it, or dlopen it and look up
// MLA_SIM_FUNCTIONS.
//
// A device may be used by one thread at a time. A function that returns
// MlaSimStatus leaves its reason in mlaSimLastError when it fails.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_SIMULATOR_H
#define MLA_SIMULATOR_SIMULATOR_H

// NOLINTBEGIN(modernize-*, performance-enum-size): this header is C.
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MLA_SIM_EXPORT __attribute__((visibility("default")))

/// Changes whenever a program written for an earlier one would break; compare
/// with mlaSimVersion().
#define MLA_SIM_VERSION 2

typedef struct MlaSimDevice MlaSimDevice;
typedef struct MlaSimModule MlaSimModule;

typedef enum MlaSimStatus {
  MLA_SIM_OK = 0,
  /// A bad argument, code object or launch. Nothing ran.
  MLA_SIM_INVALID = 1,
  /// The kernel failed a check or did something the simulator cannot execute.
  MLA_SIM_FAULT = 2,
  /// An MlaSimInterrupt ended the launch. Buffers hold what it had written so far.
  MLA_SIM_INTERRUPTED = 3,
} MlaSimStatus;

/// Checks that can be switched off. Accesses outside a buffer, unknown
/// instructions and the instruction limit are always errors.
typedef enum MlaSimCheck {
  MLA_SIM_CHECK_WAITS = 1 << 0,     ///< Data used before the wait that covers its load.
  MLA_SIM_CHECK_LDS_RACES = 1 << 1, ///< Two waves touch an LDS byte with no barrier between.
  MLA_SIM_CHECK_BARRIERS = 1 << 2,  ///< A barrier that some wave never reaches.
  MLA_SIM_CHECK_HAZARDS = 1 << 3,   ///< Missing wait states.
  MLA_SIM_CHECK_ADDRESSES = 1 << 4, ///< Misaligned accesses; LDS beyond the allocation.
  MLA_SIM_CHECK_COHERENCE = 1 << 5, ///< Data passed between workgroups without fences.
  /// Code that the chip is reported to get wrong, or that LLVM emits against the
  /// manual. A warning even in strict mode, unless the environment has
  /// MLA_SIM_STRICT_ERRATA=1 when the device is created.
  MLA_SIM_CHECK_ERRATA = 1 << 6,
} MlaSimCheck;

/// All zeros is the default: every check on, in order, on all cores.
typedef struct MlaSimOptions {
  /// MlaSimCheck bits to switch off.
  uint32_t disabledChecks;
  /// Host threads; 0 uses every core.
  uint32_t threads;
  /// Nonzero shuffles the order of workgroups, and of the waves in each.
  uint64_t shuffleSeed;
  /// The most instructions one wave may execute; 0 picks the default.
  uint64_t instructionLimit;
  /// A near miss is a missing wait or barrier that timing probably hides on the
  /// chip. It is a warning in the report, or an error if this is nonzero.
  uint32_t strict;
} MlaSimOptions;

typedef enum MlaSimAccess { MLA_SIM_READ_ONLY = 0, MLA_SIM_READ_WRITE = 1 } MlaSimAccess;

typedef struct MlaSimLaunch {
  /// The kernel's name, without ".kd".
  const char *kernel;
  /// In workgroups.
  uint32_t grid[3];
  /// In threads.
  uint32_t block[3];
  /// Bytes of LDS beyond what the kernel declares.
  uint32_t dynamicLdsBytes;
  /// The explicit arguments, laid out as the kernel expects. Hidden arguments
  /// are filled in from the object's metadata.
  const void *arguments;
  size_t argumentBytes;
} MlaSimLaunch;

typedef enum MlaSimReportKind {
  /// `wave_instructions` totals all launches; `launches` has the detail.
  MLA_SIM_REPORT_JSON = 0,
  MLA_SIM_REPORT_TABLE = 1,
  /// Each launched kernel's instructions, with their counts and stalls.
  MLA_SIM_REPORT_DISASSEMBLY = 2,
  /// One line for each instruction that had a near miss.
  MLA_SIM_REPORT_WARNINGS = 3,
  /// One line for each instruction that MLA_SIM_CHECK_ERRATA warns of.
  MLA_SIM_REPORT_ERRATA = 4,
  /// Modelled time, as a JSON trace that Perfetto opens.
  MLA_SIM_REPORT_TIMELINE = 5,
} MlaSimReportKind;

/// Says whether to end a launch early. Each of the launch's host threads asks
/// every few instructions, and stops when the answer is nonzero.
typedef int (*MlaSimInterrupt)(void *context);

MLA_SIM_EXPORT uint32_t mlaSimVersion(void);

/// A gfx950. `options` may be null. Never returns null.
MLA_SIM_EXPORT MlaSimDevice *mlaSimCreate(const MlaSimOptions *options);

/// Also frees the device's modules. Accepts null.
MLA_SIM_EXPORT void mlaSimDestroy(MlaSimDevice *device);

/// Why the last call failed. Valid until the next call on the device.
MLA_SIM_EXPORT const char *mlaSimLastError(const MlaSimDevice *device);

/// Makes the device a "gfx950" or a "gfx942", with that chip's timing model.
/// Fails once a module has been loaded.
MLA_SIM_EXPORT MlaSimStatus mlaSimSetTarget(MlaSimDevice *device, const char *target);

/// The name of the device's chip, which is never freed.
MLA_SIM_EXPORT const char *mlaSimTarget(const MlaSimDevice *device);

/// The name of the chip that a code object is for, or null if it is for none
/// that can be simulated.
MLA_SIM_EXPORT const char *mlaSimImageTarget(const void *image, size_t bytes);

MLA_SIM_EXPORT uint32_t mlaSimComputeUnits(const MlaSimDevice *device);

/// Changes one assumption of the timing model for later launches. The names are
/// those under `parameters` in the JSON report.
MLA_SIM_EXPORT MlaSimStatus mlaSimSetModelParameter(MlaSimDevice *device, const char *name,
                                                    double value);

/// Later launches of at least `workgroups` workgroups run only those of one XCD,
/// an eighth, and are modelled as if the other XCDs did the same. Their results
/// and counts are incomplete. 0, the default, runs every workgroup.
MLA_SIM_EXPORT void mlaSimSetSampling(MlaSimDevice *device, uint32_t workgroups);

/// Applies to later launches. Null lets them run to their end.
MLA_SIM_EXPORT void mlaSimSetInterrupt(MlaSimDevice *device, MlaSimInterrupt interrupt,
                                       void *context);

/// Lets kernels reach `bytes` of host memory, in place: the device address is
/// the host address. `name` appears in diagnoses. Buffers may not overlap. An
/// empty buffer is accepted and ignored.
MLA_SIM_EXPORT MlaSimStatus mlaSimRegisterBuffer(MlaSimDevice *device, const char *name,
                                                 const void *address, size_t bytes,
                                                 MlaSimAccess access);

/// Forgets the buffer that starts at `address`.
MLA_SIM_EXPORT MlaSimStatus mlaSimUnregisterBuffer(MlaSimDevice *device, const void *address);

/// Loads a linked code object for the device's chip. The image is copied. The
/// module lives as long as the device.
MLA_SIM_EXPORT MlaSimStatus mlaSimLoadModule(MlaSimDevice *device, const void *image, size_t bytes,
                                             MlaSimModule **module);

/// The name of the module's kernel number `index`, or null past the last.
MLA_SIM_EXPORT const char *mlaSimKernelName(const MlaSimModule *module, uint32_t index);

/// One line for each of the module's instructions that the simulator cannot
/// execute. The text is valid until the next call on the device.
MLA_SIM_EXPORT const char *mlaSimUnsupported(MlaSimDevice *device, const MlaSimModule *module);

/// Runs a kernel to completion.
MLA_SIM_EXPORT MlaSimStatus mlaSimLaunch(MlaSimDevice *device, const MlaSimModule *module,
                                         const MlaSimLaunch *launch);

/// Describes every launch since creation or mlaSimClearReport. The text is
/// valid until the next call on the device.
MLA_SIM_EXPORT const char *mlaSimReport(MlaSimDevice *device, MlaSimReportKind kind);

MLA_SIM_EXPORT void mlaSimClearReport(MlaSimDevice *device);

/// Applies X to the name of every function, for loaders that use dlsym.
#define MLA_SIM_FUNCTIONS(X)                                                                       \
  X(mlaSimVersion)                                                                                 \
  X(mlaSimCreate)                                                                                  \
  X(mlaSimDestroy)                                                                                 \
  X(mlaSimLastError)                                                                               \
  X(mlaSimComputeUnits)                                                                            \
  X(mlaSimSetModelParameter)                                                                       \
  X(mlaSimSetSampling)                                                                             \
  X(mlaSimSetInterrupt)                                                                            \
  X(mlaSimRegisterBuffer)                                                                          \
  X(mlaSimUnregisterBuffer)                                                                        \
  X(mlaSimLoadModule)                                                                              \
  X(mlaSimKernelName)                                                                              \
  X(mlaSimUnsupported)                                                                             \
  X(mlaSimLaunch)                                                                                  \
  X(mlaSimReport)                                                                                  \
  X(mlaSimClearReport)                                                                             \
  X(mlaSimSetTarget)                                                                               \
  X(mlaSimTarget)                                                                                  \
  X(mlaSimImageTarget)

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)

#endif // MLA_SIMULATOR_SIMULATOR_H
