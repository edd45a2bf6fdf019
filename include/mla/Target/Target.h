// A target as data: its limits, and its instructions as layouts. The shared passes read nothing
// else about a chip.

#ifndef MLA_TARGET_TARGET_H
#define MLA_TARGET_TARGET_H

#include "mla/Layout/Layout.h"

#include "mlir/IR/BuiltinTypes.h"

#include <optional>
#include <string>
#include <vector>

namespace mlac {

/// The widest access of one lane to any memory, and the size of its share of a copy.
constexpr unsigned kAccessBytes = 16;

/// The element types that matrix instructions take.
enum class Number { BF16, F16, FP8, FP4, I8, FP8FNUZ };
std::optional<Number> numberOf(Type type);
Type typeOf(Number number, MLIRContext *context);
/// Whether `type` is an e4m3 of either encoding.
bool isFp8(Type type);
/// The type in which products of `element` add up: i32 for i8, else f32.
Type sumTypeOf(Type element);

/// How an instruction finds a matrix in shared memory. Rows lie a *pitch* apart: a power of two of
/// bytes, from `leastPitch` to a whole line. Within a row, the number of each 16-byte chunk is
/// XORed with the number of the line.
struct OperandRule {
  unsigned leastPitch, lineBytes;

  /// Where the byte lies that would be at `address` without the XOR.
  int64_t swizzle(int64_t address, unsigned pitch) const;
  /// The bytes after which the pattern repeats. A buffer must start at a multiple of them.
  unsigned getPeriod(unsigned pitch) const { return lineBytes * pitch / kAccessBytes; }
};

/// One matrix instruction, acc[m, n] += lhs[m, k] * rhs[k, n], over one wave or over the
/// *warpgroup* of consecutive waves that the layout of `acc` tells apart.
struct Atom {
  /// Atoms that differ only in their types may share a name.
  StringRef name;
  unsigned m, n, k;
  Number lhsType, rhsType;
  Layout lhs, rhs, acc;
  /// Of [m, k / 32] and [k / 32, n], for an instruction that takes block scales.
  std::optional<Layout> lhsScale, rhsScale;
  /// For an instruction that reads its rhs from shared memory, and may so read its lhs.
  std::optional<OperandRule> shared = std::nullopt;

  /// Whether an rhs in shared memory must be [n, k].
  bool needsTransposed = false;
  /// Set for the *swapped* form of the instruction with this name, which multiplies the transposes
  /// in the other order. It takes the rhs from registers, and reads the lhs from shared memory.
  StringRef original = {};

  bool isSwapped() const { return !original.empty(); }
  unsigned getWarpgroupSize() const { return 1U << acc.waves.size(); }
};

/// A read of shared memory that moves data across lanes. Each lane addresses one run of
/// consecutive granules. Each bit of (element, lane) of the result then says either which lane's
/// run the granule comes from, or where in that run it lies.
struct TransposingRead {
  struct Source {
    bool withinRun;
    unsigned bit;
  };
  StringRef name;
  unsigned granuleBits;
  SmallVector<Source> elements, lanes;

  unsigned getRunBytes() const;
};

/// How shared memory serves accesses of one width: a group of lanes at a time, each 4-byte bank
/// giving one word a cycle.
struct BankRule {
  unsigned bytes;
  bool write;
  unsigned banks;
  /// The lanes served with lane 0 are the XORs of these.
  SmallVector<unsigned> group;
};

/// A distance at which two lanes can trade words without shared memory; see `lane.swap`.
struct LaneSwap {
  unsigned distance;
  unsigned instructions;
  /// Whether it takes the path of shared memory, and so is no cheaper than an access.
  bool isShuffle = false;
};

/// How a narrow type is most cheaply widened where no instruction takes it as it is.
struct Widening {
  Number result;
  /// The cheap form multiplies by this power of two.
  int exponent = 0;
  /// Elements this far apart in a word come out as a pair.
  unsigned pairDistance = 1;
};

/// What a target offers to waves that work apart.
struct Specialization {
  /// The waves that take a turn, or change their count of registers, together.
  unsigned warpgroupSize;
  /// A thread's count of registers is a multiple of `registerStep` in this range.
  unsigned leastRegisters, mostRegisters, registerStep;
  /// How the copy engine lays rows out in shared memory.
  OperandRule copies;
};

/// The conversion and the back end of LLVM that serve a target.
enum class Family { AMDGPU, NVPTX };

struct Target {
  /// LLVM's name of the chip.
  StringRef name;
  Family family;
  unsigned lanes;
  unsigned maxWaves;
  unsigned sharedBytes;
  /// The 32-bit registers of all threads of a compute unit.
  unsigned registers;
  /// How many consecutive bytes of each row one copy instruction should move.
  unsigned copyPanelBytes;
  /// How many registers the reads of shared memory that a thread has in flight should fill.
  unsigned readBatchWords;
  /// Whether one instruction multiplies a pair of bf16.
  bool multipliesBF16;
  /// Whether loads check their address against a limit by themselves.
  bool checksBounds;
  /// Whether masking off some lanes of a write costs no instructions.
  bool masksForFree;
  /// Whether a copy of `kAccessBytes` a lane reaches shared memory without a register.
  bool copiesAsync = true;
  /// Whether an instruction rounds f32 to bf16.
  bool roundsToBF16 = true;
  /// The encoding of fp8 that its instructions multiply and convert.
  Number ownFp8 = Number::FP8;
  /// Whether its conversions apply a scale, and take fp4 too.
  bool scalesConversions = false;
  Widening fp8, fp4;
  /// Every other byte of a word can be masked into the fraction of a 16-bit float.
  Widening int8 = {Number::F16, 0, 2};
  std::vector<Atom> atoms;
  std::vector<TransposingRead> reads;
  std::vector<BankRule> banks;
  std::vector<LaneSwap> swaps = {};
  /// Whether waiting for a load also waits for the copies that were started before it.
  bool ordersLoads = false;
  /// Whether reads of shared memory are waited for by an instruction that counts them.
  bool countsReads = false;
  /// Whether waves that stand at different barriers meet, which `lane.phase` needs.
  bool staggers = false;
  /// Workgroups go to this many dies in turn, each of which has an L2 of its own.
  unsigned dies = 1;
  /// Memory stays busy while one compute unit in so many idles.
  unsigned mayIdle = 8;
  /// The steps of a main loop that the others may take over from those that idle. 0 is any number.
  unsigned mayTakeOver = 0;
  /// The most rows that pay for a workgroup with a long request.
  unsigned mostRows = 128;
  /// Into how many independent chains a thread must cut a long reduction to run at full rate.
  unsigned reductionChains = 1;
  /// Set if the target has the ops of LaneAsyncOps.td, which roles need in order to meet.
  std::optional<Specialization> specialization = std::nullopt;

  /// The atom for these types that has `m` rows, or the smallest if `m` is 0. It is not swapped.
  const Atom *findAtom(Type lhs, Type rhs, unsigned m) const;
  /// The swapped form of an atom like that, with the most rows within `rows`, or else the fewest.
  const Atom *findSwappedAtom(Type lhs, Type rhs, unsigned m, int64_t rows) const;
  bool isOwnFp8(Type type) const { return type && numberOf(type) == ownFp8; }
  /// Whether an atom multiplies fp8 by `rhs`, and applies block scales to both.
  bool scalesBlocksOf(Type rhs) const;
  const Atom *findAtom(StringRef atomName, Type lhs, Type rhs) const;
  /// Of the atoms that differ from `atom` only in n, the widest within `columns`.
  const Atom &widen(const Atom &atom, int64_t columns) const;
  const TransposingRead *findRead(StringRef readName) const;
  const LaneSwap *findSwap(unsigned distance) const;
  const BankRule &getBankRule(unsigned bytes, bool write) const;
  /// How to widen `type`, which has 8 bits or fewer.
  const Widening &getWidening(Type type) const;
  /// The registers that each of the `threads` on a compute unit starts with, if they specialize.
  unsigned shareRegisters(unsigned threads) const;
};

const Target &getGfx942();
const Target &getGfx950();
const Target &getSm90a();

ArrayRef<const Target *> getTargets();
const Target *findTarget(StringRef name);
/// The names of all targets, or of those of one family, for messages.
std::string listTargets(std::optional<Family> family = std::nullopt);

} // namespace mlac

#endif
