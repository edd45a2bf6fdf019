//===- LaneRules.h - Which lane holds which element -----------------------===//
//
// These rules are the beliefs about the chip that a compiler could share by
// mistake. They are kept together so that the tests can build a simulator with
// each one wrong, and see other people's kernels fail in it.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_SIMULATOR_ISA_LANERULES_H
#define MLA_SIMULATOR_ISA_LANERULES_H

namespace mla::sim {

/// For an MFMA with `rows` rows and `depth` values along k: the k of element number `element` of
/// the lanes in `group`. Lane l is in group l / rows, and holds row (of A) or column (of B) l %
/// rows.
unsigned operandDepth(unsigned rows, unsigned depth, unsigned elementBits, unsigned group,
                      unsigned element);

/// The lane that supplies the scale of a row or column, for k from 32 * block on.
unsigned scaleLane(unsigned rows, unsigned row, unsigned block);

/// The row of C or D in register number `reg` of the lanes in `group`.
unsigned resultRow(unsigned rows, unsigned group, unsigned reg);

struct LaneElement {
  unsigned lane;
  unsigned element;
};

/// In a transposing read, where element `element` of lane `lane` of each 16 comes from.
LaneElement transposeSource(unsigned elementBits, unsigned lane, unsigned element);

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_LANERULES_H
