#include "Fragment.h"

#include "mla/Dialect/Lane/IR/LaneDialect.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlac;
using namespace mlac::lane;
using tile::bitsPerElement;

unsigned Element::packedSize() const {
  auto vector = packed ? dyn_cast<VectorType>(packed.getType()) : VectorType();
  return vector ? vector.getNumElements() : 1;
}

Fragment Fragment::zeros(Type tile) {
  Layout layout = tile::layoutOf(tile).value_or(Layout());
  return {layout, getElementTypeOrSelf(tile), Elements(layout.size())};
}

Elements Fragment::gather(Coord start, ArrayRef<Coord> bits) const {
  Elements values;
  for (unsigned number = 0; number < 1U << bits.size(); ++number)
    values.push_back(at(start | combine(bits, number)));
  return values;
}

void Fragment::scatter(Coord start, ArrayRef<Coord> bits, ArrayRef<Element> values) {
  for (unsigned number = 0; number < 1U << bits.size(); ++number)
    at(start | combine(bits, number)) = values[number];
}

Type lane::packedType(Type element, size_t count) {
  return count == 1 ? element : VectorType::get(count, element);
}

static Value scalarOf(Emitter &e, Element element, Type type) {
  if (!element.packed)
    return e.constant(type, 0);
  if (!isa<VectorType>(element.packed.getType()))
    return element.packed;
  return vector::ExtractOp::create(e.b, element.packed, element.index);
}

static Value toWord(Emitter &e, Value packed) {
  Value word = e.b.createOrFold<vector::BitCastOp>(VectorType::get(1, e.b.getI32Type()), packed);
  return e.b.createOrFold<vector::ExtractOp>(word, 0);
}

/// The vector that `unpack` took apart into exactly these elements, or null.
static Value wholeOf(ArrayRef<Element> elements) {
  auto partOf = [](Element element, int64_t index) {
    auto extract = element.packed ? element.packed.getDefiningOp<vector::ExtractOp>() : nullptr;
    return extract && extract.getStaticPosition().front() == index ? extract.getSource() : Value();
  };
  Element first = elements.front();
  Value whole = first.packedSize() > 1 ? first.packed : partOf(first, 0);
  for (auto [index, element] : llvm::enumerate(elements))
    if (element != Element{whole, static_cast<unsigned>(index)} && partOf(element, index) != whole)
      return {};
  return Element{whole}.packedSize() == elements.size() ? whole : Value();
}

/// Four bytes that have one place in four words, by two steps of shuffles. The words of the other
/// places then share the first step. Null for any other elements.
static Value transposeBytes(Emitter &e, ArrayRef<Element> elements, Type type) {
  constexpr int64_t kBytes = 4;
  int64_t place = elements.front().index;
  if (bitsPerElement(type) != 8 || elements.size() != kBytes ||
      !llvm::all_of(elements, [&](Element element) {
        return element.packedSize() == kBytes && element.index == place;
      }))
    return {};
  auto zip = [&, low = place & 2](Element x, Element y) -> Value {
    return vector::ShuffleOp::create(e.b, x.packed, y.packed,
                                     {low, kBytes + low, low + 1, kBytes + low + 1});
  };
  int64_t pair = 2 * (place & 1);
  Value lower = zip(elements[0], elements[1]), upper = zip(elements[2], elements[3]);
  return vector::ShuffleOp::create(e.b, lower, upper,
                                   {pair, pair + 1, kBytes + pair, kBytes + pair + 1});
}

Value lane::pack(Emitter &e, ArrayRef<Element> elements, Type type) {
  if (elements.size() == 1)
    return scalarOf(e, elements.front(), type);
  if (Value whole = wholeOf(elements))
    return whole;
  if (Value transposed = transposeBytes(e, elements, type))
    return transposed;

  // Narrow elements travel in whole words: LLVM is slow and clumsy with long vectors of them.
  auto result = VectorType::get(elements.size(), type);
  size_t perWord = bitsPerElement(type) > 1 ? kWordBits / bitsPerElement(type) : 0;
  SmallVector<Value> parts;
  if (perWord <= 1 || elements.size() <= perWord) {
    for (Element element : elements)
      parts.push_back(scalarOf(e, element, type));
    return vector::FromElementsOp::create(e.b, result, parts);
  }
  for (; !elements.empty(); elements = elements.drop_front(perWord)) {
    ArrayRef<Element> word = elements.take_front(perWord);
    bool zero = llvm::all_of(word, [](Element element) { return !element.packed; });
    parts.push_back(zero ? e.i32(0) : toWord(e, pack(e, word, type)));
  }
  Value words =
      vector::FromElementsOp::create(e.b, VectorType::get(parts.size(), e.b.getI32Type()), parts);
  return vector::BitCastOp::create(e.b, result, words);
}

Elements lane::unpack(Emitter &e, Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return {{value}};
  Elements elements;
  auto append = [&](Value packed) {
    for (unsigned index = 0; index < Element{packed}.packedSize(); ++index)
      elements.push_back({packed, index});
  };
  unsigned bits = bitsPerElement(type);
  if (bits >= kWordBits || bits == 1) {
    for (int64_t index = 0; index < type.getNumElements(); ++index)
      append(vector::ExtractOp::create(e.b, value, index));
  } else if (bitsOfValue(type) <= kWordBits) {
    append(value);
  } else {
    int64_t count = bitsOfValue(type) / kWordBits;
    Value words = vector::BitCastOp::create(e.b, VectorType::get(count, e.b.getI32Type()), value);
    for (int64_t index = 0; index < count; ++index) {
      Value word = vector::BroadcastOp::create(e.b, VectorType::get(1, e.b.getI32Type()),
                                               vector::ExtractOp::create(e.b, words, index));
      append(vector::BitCastOp::create(
          e.b, VectorType::get(kWordBits / bits, type.getElementType()), word));
    }
  }
  return elements;
}
