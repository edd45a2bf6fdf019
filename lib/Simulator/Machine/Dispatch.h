//===- Dispatch.h - One launch of a kernel --------------------------------===//

#ifndef MLA_SIMULATOR_MACHINE_DISPATCH_H
#define MLA_SIMULATOR_MACHINE_DISPATCH_H

#include "Decode/Program.h"
#include "Machine/Memory.h"
#include "Model/Counters.h"
#include "Model/Parameters.h"
#include "Object/CodeObject.h"

#include "mla/Simulator/Simulator.h"

#include <map>

namespace mla::sim {

struct Module {
  Module(const Chip &chip, std::string_view file);

  /// The code with its AGPRs where `kernel` has them. It lives as long as the module.
  const Program &programOf(const Kernel &kernel) const;

  CodeObject object;
  Program decoded;

private:
  /// Keyed by the first AGPR, and filled as kernels are launched.
  mutable std::map<unsigned, Program> placed;
};

/// The options that a device was created with, and those that come from elsewhere.
struct Settings : MlaSimOptions {
  bool isInterrupted() const { return interrupt != nullptr && interrupt(interruptContext) != 0; }

  bool strictErrata = false;
  /// Launches of at least this many workgroups are sampled; none if it is 0.
  uint32_t sampleFrom = 0;
  MlaSimInterrupt interrupt = nullptr;
  void *interruptContext = nullptr;
};

/// What all workgroups of a launch share and none changes.
struct Dispatch {
  /// Fails unless the GPU would accept `launch`. `buffers` are those that the user registered.
  Dispatch(const Module &module, const MlaSimLaunch &launch, Memory buffers,
           const Settings &options, const ModelParameters &model);

  /// Runs every workgroup. Fails with the diagnosis of the first that does.
  LaunchRecord run() const;

  bool checks(MlaSimCheck check) const { return (options.disabledChecks & check) == 0; }
  unsigned threads() const { return block[0] * block[1] * block[2]; }
  unsigned waves() const { return (threads() + waveSize - 1) / waveSize; }
  uint32_t workgroups() const { return grid[0] * grid[1] * grid[2]; }
  /// Whether only the workgroups of the first XCD run.
  bool isSampled() const { return options.sampleFrom != 0 && workgroups() >= options.sampleFrom; }
  uint32_t idStride() const { return isSampled() ? numXcds : 1; }
  uint32_t workgroupsToRun() const { return (workgroups() + idStride() - 1) / idStride(); }
  std::array<uint32_t, 3> coordinates(uint32_t id) const {
    return {id % grid[0], id / grid[0] % grid[1], id / grid[0] / grid[1]};
  }

  const Module &module;
  const Chip &chip;
  const Kernel &kernel;
  const Program &program;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t ldsBytes = 0;
  Settings options;
  ModelParameters model;
  Memory memory;
  std::vector<uint32_t> arguments;
  /// The HSA dispatch packet.
  std::vector<uint32_t> packet;
  /// The first SGPRs of every wave.
  std::vector<uint32_t> userSgprs;

private:
  void checkShape(const MlaSimLaunch &launch) const;
  void buildArguments(const MlaSimLaunch &launch);
  void buildUserSgprs();
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_MACHINE_DISPATCH_H
