//===- SimulatorDevice.h - The simulator's options and reports ----*- C -*-===//

#ifndef MLA_RUNTIME_SIMULATORDEVICE_H
#define MLA_RUNTIME_SIMULATORDEVICE_H

#include "mla/Runtime/Runtime.h"
#include "mla/Simulator/Simulator.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Like mlaDeviceOpen(MLA_DEVICE_SIM, 0, device), with options, which may be
/// null. The simulator is the file that the environment variable MLA_SIMULATOR
/// names, or else libmla_sim.so beside the runtime library. Its chip is the one
/// that MLAC_SIM_TARGET names, or else gfx950.
MLA_EXPORT MlaStatus mlaDeviceOpenSimulator(const MlaSimOptions *options, MlaDevice **device);

/// The same, but `target`, unless null, is the chip if MLAC_SIM_TARGET names none.
MLA_EXPORT MlaStatus mlaDeviceOpenSimulatorFor(const char *target, const MlaSimOptions *options,
                                               MlaDevice **device);

/// Changes one assumption of the timing model, as mlaSimSetModelParameter does.
MLA_EXPORT MlaStatus mlaDeviceSimulatorSetModel(MlaDevice *device, const char *name, double value);

/// Makes large launches quicker to model and their results incomplete, as
/// mlaSimSetSampling does.
MLA_EXPORT MlaStatus mlaDeviceSimulatorSetSampling(MlaDevice *device, uint32_t workgroups);

/// Describes every launch so far. The caller releases `text` with free().
MLA_EXPORT MlaStatus mlaDeviceSimulatorReport(MlaDevice *device, MlaSimReportKind kind,
                                              char **text);

// NOLINTNEXTLINE(modernize-use-using): this header is C.
typedef struct MlaSimulation {
  /// May be null. Also asked while the call waits for that of another thread.
  MlaSimInterrupt interrupt;
  void *context;
  /// Set to null or to the MLA_SIM_REPORT_ERRATA, which the caller releases with free().
  char *errata;
} MlaSimulation;

/// mlaKernelLaunch for a program that uses the simulator in place of a GPU: the
/// call can be interrupted, and clears the device's report, which would grow
/// with every launch. After an interruption results are partly written, and
/// the device and the kernel can be used again.
MLA_EXPORT MlaStatus mlaKernelSimulate(const MlaKernel *kernel, const MlaArguments *arguments,
                                       void *workspace, size_t workspaceBytes,
                                       MlaSimulation *simulation);

#ifdef __cplusplus
}
#endif

#endif // MLA_RUNTIME_SIMULATORDEVICE_H
