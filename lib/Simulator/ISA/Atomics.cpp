//===- Atomics.cpp - The atomic operations of LDS and memory --------------===//

#include "ISA/Atomics.h"

#include "Error.h"
#include "ISA/Numbers.h"

#include <cstring>

namespace mla::sim {
namespace {

using Operations = std::vector<AtomicOperation>;

template <typename T, typename Fn>
void add(Operations &operations, const std::string &memoryName, const char *ldsStem,
         const std::string &ldsType, Fn) {
  operations.push_back({.memoryName = memoryName,
                        .ldsStem = ldsStem,
                        .ldsType = ldsType,
                        .bytes = sizeof(T),
                        .compares = false,
                        .apply = [](uint64_t old, uint64_t value, uint64_t) -> uint64_t {
                          return toBits<T>(Fn{}(fromBits<T>(old), fromBits<T>(value)));
                        }});
}

template <typename T>
void addIntegers(Operations &operations) {
  using Signed = std::make_signed_t<T>;
  auto name = [](const char *stem) { return concat(stem, sizeof(T) == 8 ? "_x2" : ""); };
  auto type = [](const char *kind) { return concat(kind, 8 * sizeof(T)); };
  add<T>(operations, name("swap"), "wrxchg", type("b"), [](T, T value) { return value; });
  add<T>(operations, name("add"), "add", type("u"), [](T old, T value) { return old + value; });
  add<T>(operations, name("sub"), "sub", type("u"), [](T old, T value) { return old - value; });
  add<T>(operations, name("umin"), "min", type("u"),
         [](T old, T value) { return std::min(old, value); });
  add<T>(operations, name("umax"), "max", type("u"),
         [](T old, T value) { return std::max(old, value); });
  add<Signed>(operations, name("smin"), "min", type("i"),
              [](Signed old, Signed value) { return std::min(old, value); });
  add<Signed>(operations, name("smax"), "max", type("i"),
              [](Signed old, Signed value) { return std::max(old, value); });
  add<T>(operations, name("and"), "and", type("b"), [](T old, T value) { return old & value; });
  add<T>(operations, name("or"), "or", type("b"), [](T old, T value) { return old | value; });
  add<T>(operations, name("xor"), "xor", type("b"), [](T old, T value) { return old ^ value; });
  add<T>(operations, name("inc"), "inc", type("u"),
         [](T old, T limit) { return old >= limit ? 0 : old + 1; });
  add<T>(operations, name("dec"), "dec", type("u"),
         [](T old, T limit) { return old == 0 || old > limit ? limit : old - 1; });
  operations.push_back({.memoryName = name("cmpswap"),
                        .ldsStem = "cmpst",
                        .ldsType = type("b"),
                        .bytes = sizeof(T),
                        .compares = true,
                        .apply = [](uint64_t old, uint64_t value, uint64_t expected) {
                          return old == static_cast<T>(expected) ? value : old;
                        }});
}

template <typename T>
void addFloats(Operations &operations) {
  std::string type = concat("f", 8 * sizeof(T));
  auto ifDouble = [](const char *name) { return sizeof(T) == 8 ? name : ""; };
  add<T>(operations, "add_" + type, "add", type, [](T old, T value) { return old + value; });
  add<T>(operations, ifDouble("min_f64"), "min", type,
         [](T old, T value) { return minNumber(old, value); });
  add<T>(operations, ifDouble("max_f64"), "max", type,
         [](T old, T value) { return maxNumber(old, value); });
}

template <typename Pair>
void addPairs(Operations &operations, const std::string &type) {
  add<Pair>(operations, "pk_add_" + type, "pk_add", type, [](Pair old, Pair value) {
    return Pair::of(old.low() + value.low(), old.high() + value.high());
  });
}

} // namespace

uint64_t AtomicOperation::operator()(uint8_t *target, uint64_t value, uint64_t expected) const {
  uint64_t old = 0;
  std::memcpy(&old, target, bytes);
  uint64_t updated = apply(old, value, expected);
  std::memcpy(target, &updated, bytes);
  return old;
}

std::vector<AtomicOperation> atomicOperations() {
  Operations operations;
  addIntegers<uint32_t>(operations);
  addIntegers<uint64_t>(operations);
  addFloats<float>(operations);
  addFloats<double>(operations);
  addPairs<PairF16>(operations, "f16");
  addPairs<PairBF16>(operations, "bf16");
  return operations;
}

} // namespace mla::sim
