//===- VectorAlu.h - The frame around every VALU opcode -------------------===//
//
// An opcode is a lambda on one lane's values. Its parameter and result types
// say how to read the operands; modifiers, DPP, SDWA and EXEC are applied here,
// a whole wave at a time, so the loop over the lambda can be vectorised.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_ISA_VECTORALU_H
#define MLA_SIMULATOR_ISA_VECTORALU_H

#include "ISA/Numbers.h"
#include "ISA/Opcodes.h"
#include "Machine/Wave.h"

namespace mla::sim {

/// One value for each lane, in one register or two.
struct LaneValues {
  const uint32_t *low = nullptr;
  const uint32_t *high = nullptr;

  template <typename T>
  T get(unsigned lane) const {
    if constexpr (sizeof(T) == 8)
      return fromBits<T>(low[lane] | uint64_t{high[lane]} << 32);
    else
      return fromBits<T>(low[lane]);
  }
};

struct LaneResults {
  alignas(32) Lanes low;
  alignas(32) Lanes high;

  template <typename T>
  void set(unsigned lane, T value) {
    low[lane] = static_cast<uint32_t>(toBits(value));
    if constexpr (sizeof(T) == 8)
      high[lane] = static_cast<uint32_t>(toBits(value) >> 32);
  }
};

/// One execution of a VALU instruction.
class VectorOperation {
public:
  VectorOperation(Wave &wave, const Instruction &inst)
      : wave(wave), inst(inst), enabled(wave.exec()) {
    if (inst.usesDpp())
      enabled &= lanesThatDppEnables();
  }

  /// Source `index` with its modifiers applied. Valid until source `index + 3` is read.
  LaneValues source(unsigned index);
  /// Applies the output modifiers.
  void modify(LaneResults &results) const;
  /// Applies them, then writes the enabled lanes of the first result.
  void write(LaneResults &results);
  /// Writes one bit for each lane; those of disabled lanes are zero.
  void writeMask(const Operand &result, LaneMask mask) { wave.write(result, mask & enabled); }

  Wave &wave;
  const Instruction &inst;

private:
  LaneMask lanesThatDppEnables() const;
  const uint32_t *fetch(unsigned index, unsigned dword, Lanes &buffer) const;

  LaneMask enabled;
  std::array<LaneResults, 3> buffers;
};

/// A lambda may take this after its operands.
struct LaneContext {
  unsigned lane;
  uint32_t immediate;
  Mode mode;
};

/// A lambda returns this for an integer that wraps to T, or saturates under `clamp`.
template <typename T>
struct Clampable {
  using Narrow = T;
  int64_t exact;
};

template <typename T>
concept IsClampable = requires { typename T::Narrow; };

struct VectorSignature {
  Type result;
  std::vector<Type> sources;
  unsigned traits = 0;
};

template <typename Function>
struct Lanewise;

template <typename Result, typename... Arguments>
struct Lanewise<Result(Arguments...)> {
  static constexpr unsigned numSources =
      (0 + ... + (std::is_same_v<Arguments, LaneContext> ? 0 : 1));

  static VectorSignature signature(unsigned traits) {
    std::vector<Type> sources{typeOf<Arguments>...};
    sources.resize(numSources);
    if constexpr (IsClampable<Result>)
      return {typeOf<typename Result::Narrow>, sources, traits | Saturates};
    else
      return {typeOf<Result>, sources, traits};
  }

  /// Computes every lane from the sources that start at `firstSource`.
  template <typename Fn>
  static void compute(VectorOperation &operation, unsigned firstSource,
                      LaneResults &__restrict results) {
    std::array<LaneValues, sizeof...(Arguments)> sources;
    for (unsigned i = 0; i < numSources; ++i)
      sources[i] = operation.source(firstSource + i);
    LaneContext context{
        .lane = 0, .immediate = operation.inst.immediate, .mode = operation.wave.mode};
    auto forAllLanes = [&]<size_t... I>(auto finish, std::index_sequence<I...>) {
      for (context.lane = 0; context.lane < waveSize; ++context.lane)
        results.set(context.lane, finish(Fn{}(argument<Arguments>(sources[I], context)...)));
    };
    constexpr std::index_sequence_for<Arguments...> indices;
    if constexpr (!IsClampable<Result>)
      forAllLanes(std::identity(), indices);
    else if (operation.inst.alu.clamp)
      forAllLanes([](Result result) { return saturate<typename Result::Narrow>(result.exact); },
                  indices);
    else
      forAllLanes([](Result result) { return static_cast<typename Result::Narrow>(result.exact); },
                  indices);
  }

private:
  template <typename T>
  static T argument(const LaneValues &values, const LaneContext &context) {
    if constexpr (std::is_same_v<T, LaneContext>)
      return context;
    else
      return values.get<T>(context.lane);
  }
};

using LaneKernel = void (*)(VectorOperation &operation, unsigned firstSource, LaneResults &results);

/// Takes the DPP, SDWA and output modifiers, once the operands have been taken.
void bindVectorModifiers(Instruction &inst, Syntax &syntax);
/// Takes one result, the sources and all modifiers.
void bindVector(Instruction &inst, Syntax &syntax, const VectorSignature &signature);

void defineVector(OpcodeTable &table, const std::string &name, const VectorSignature &signature,
                  LaneKernel kernel);

template <typename Fn>
void defineVector(OpcodeTable &table, const std::string &name, Fn, unsigned traits = 0) {
  using Shape = Lanewise<SignatureOf<Fn>>;
  defineVector(table, name, Shape::signature(traits), Shape::template compute<Fn>);
}

/// The f32 fused multiply-add, on the host's own instruction where it has one.
void fusedMultiplyAddKernel(VectorOperation &operation, unsigned firstSource, LaneResults &results);

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_VECTORALU_H
