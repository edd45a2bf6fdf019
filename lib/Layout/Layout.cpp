#include "mla/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlac;

Bases mlac::bitsAlong(unsigned axis, uint64_t from, uint64_t to) {
  Bases bits;
  for (uint64_t position = from; position < to; position *= 2)
    bits.push_back(along(axis, position));
  return bits;
}

Bases mlac::bitsOf(ArrayRef<int64_t> shape) {
  Bases bits;
  for (unsigned axis = shape.size(); axis-- > 0;)
    bits.append(bitsAlong(axis, 1, shape[axis]));
  return bits;
}

Coord mlac::combine(ArrayRef<Coord> bases, uint64_t number) {
  Coord sum = 0;
  for (auto [bit, basis] : llvm::enumerate(bases))
    if (number >> bit & 1)
      sum ^= basis;
  return sum;
}

Bases mlac::takeFront(Bases &bases, size_t count) {
  Bases front(ArrayRef<Coord>(bases).take_front(count));
  bases.erase(bases.begin(), bases.begin() + front.size());
  front.resize(count);
  return front;
}

unsigned Layout::registerOf(Coord coord) const {
  unsigned number = 0;
  for (auto [bit, basis] : llvm::enumerate(registers))
    if (coord & basis)
      number |= 1U << bit;
  return number;
}

Bases Layout::threads() const {
  Bases bases = lanes;
  bases.append(waves);
  return bases;
}

bool Layout::covers(ArrayRef<int64_t> shape) const {
  Bases placed = threads();
  llvm::erase(placed, 0);
  placed.append(registers);
  Bases needed = bitsOf(shape);
  llvm::sort(placed);
  llvm::sort(needed);
  return placed == needed;
}

Layout Layout::map(function_ref<Coord(Coord)> rename) const {
  Layout result = *this;
  for (Bases *bases : {&result.registers, &result.lanes, &result.waves})
    for (Coord &basis : *bases)
      basis = basis ? rename(basis) : 0;
  llvm::erase(result.registers, 0);
  return result;
}

void Layout::fillRegisters(ArrayRef<int64_t> shape) {
  Coord placed = combine(threads(), ~0ULL) | combine(registers, ~0ULL);
  for (Coord bit : bitsOf(shape))
    if (!(placed & bit))
      registers.push_back(bit);
}

Projection::Projection(ArrayRef<int64_t> large, ArrayRef<int64_t> small, ArrayRef<int64_t> dims,
                       bool strided)
    : dims(dims.begin(), dims.end()), sizes(small.begin(), small.end()) {
  for (auto [size, dim] : llvm::zip_equal(small, dims))
    shifts.push_back(strided ? 0 : llvm::Log2_64(large[dim] / size));
}

Projection Projection::leading(ArrayRef<int64_t> shape, unsigned rank) {
  return {shape, shape.take_front(rank), llvm::to_vector(llvm::seq<int64_t>(rank))};
}

Coord Projection::operator()(Coord coord) const {
  Coord result = 0;
  for (auto [axis, dim, shift, size] : llvm::enumerate(dims, shifts, sizes))
    result |= along(axis, (positionOf(coord, dim) >> shift) % size);
  return result;
}

Layout Projection::operator()(const Layout &layout) const {
  return layout.map([&](Coord basis) { return (*this)(basis); });
}

Layout mlac::blockedLayout(ArrayRef<int64_t> shape, unsigned run, unsigned lanes, unsigned waves) {
  // Eight lanes of full runs cover a cache line. More along a row would only lengthen reductions.
  constexpr unsigned kLaneBitsPerLine = 3;
  unsigned laneBits = llvm::Log2_32(lanes), waveBits = llvm::Log2_32(waves);
  unsigned minor = shape.size() - 1;
  Bases rows = bitsOf(shape.drop_back());
  Bases columns = bitsAlong(minor, 1, shape[minor]);

  // Short runs are better than idle threads.
  int spare =
      static_cast<int>(rows.size() + columns.size()) - static_cast<int>(laneBits + waveBits);
  int runBits = std::min(
      {static_cast<int>(llvm::Log2_32(run)), static_cast<int>(columns.size()), std::max(spare, 0)});
  Layout layout;
  layout.registers = takeFront(columns, runBits);
  while (layout.waves.size() < waveBits && !rows.empty())
    layout.waves.insert(layout.waves.begin(), rows.pop_back_val());

  layout.lanes = takeFront(columns, std::min<size_t>(kLaneBitsPerLine, columns.size()));
  layout.lanes.append(takeFront(rows, std::min(laneBits - layout.lanes.size(), rows.size())));
  layout.lanes.append(takeFront(columns, laneBits - layout.lanes.size()));
  while (layout.waves.size() < waveBits)
    layout.waves.push_back(columns.empty() ? 0 : columns.pop_back_val());
  layout.fillRegisters(shape);
  return layout;
}

Bases SharedLayout::rowBits() const {
  Bases bits = bitsOf(shape);
  llvm::erase_if(bits, [&](Coord bit) { return positionOf(bit, minor); });
  return bits;
}

/// The number of the row of `coord`, and how many rows there are.
static std::pair<unsigned, unsigned> rowOf(const SharedLayout &shared, Coord coord) {
  unsigned row = 0, rows = 1;
  for (unsigned axis = shared.shape.size(); axis-- > 0;) {
    if (axis == shared.minor)
      continue;
    row += positionOf(coord, axis) * rows;
    rows *= shared.shape[axis];
  }
  return {row, rows};
}

unsigned SharedLayout::maskOf(Coord coord) const {
  unsigned row = rowOf(*this, coord).first, mask = 0;
  for (auto [bit, rowMask] : llvm::enumerate(masks))
    if (row >> bit & 1)
      mask ^= rowMask;
  return mask;
}

Bases SharedLayout::storageOrder() const {
  Bases bits = bitsAlong(minor, 1, panel);
  bits.append(rowBits());
  bits.append(bitsAlong(minor, panel, shape[minor]));
  return order.empty() ? bits : llvm::map_to_vector<8>(order, [&](unsigned i) { return bits[i]; });
}

unsigned SharedLayout::offsetOf(Coord coord) const {
  if (!order.empty())
    return Layout{storageOrder(), {}, {}}.registerOf(coord) ^ maskOf(coord);
  auto [row, rows] = rowOf(*this, coord);
  unsigned position = positionOf(coord, minor), inPanel = position & (panel - 1);
  return ((position - inPanel) * rows + row * panel + inPanel) ^ maskOf(coord);
}

unsigned SharedLayout::longestRun() const {
  unsigned bits = order.empty() ? panel : 1;
  for (unsigned mask : masks)
    bits |= mask;
  return bits & -bits;
}
