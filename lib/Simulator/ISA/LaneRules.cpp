//===- LaneRules.cpp - Which lane holds which element ---------------------===//

#include "ISA/LaneRules.h"

#include "Hardware.h"

namespace mla::sim {

unsigned operandDepth(unsigned rows, unsigned depth, unsigned elementBits, unsigned group,
                      unsigned element) {
  unsigned elements = depth / (waveSize / rows);
  if (elementBits == 8 && elements == 32)
    return 16 * group + element % 16 + depth / 2 * (element / 16);
  if (elementBits == 16 && elements == 16)
    return 8 * group + element % 8 + depth / 2 * (element / 8);
  return elements * group + element;
}

unsigned scaleLane(unsigned rows, unsigned row, unsigned block) { return row + rows * block; }

unsigned resultRow(unsigned rows, unsigned group, unsigned reg) {
  return rows == 16 ? 4 * group + reg : 8 * (reg / 4) + 4 * group + reg % 4;
}

LaneElement transposeSource(unsigned elementBits, unsigned lane, unsigned element) {
  if (elementBits == 16)
    return {4 * element + lane / 4, lane % 4};
  if (elementBits == 8)
    return {2 * element + lane / 8, lane % 8};
  return {element, lane};
}

} // namespace mla::sim
