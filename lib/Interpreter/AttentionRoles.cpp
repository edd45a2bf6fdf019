// The names of the tensors of `mla` ops. A new front-end op gets a case here, and a function in
// `addAttentionOps`.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "Attention.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlac::eval {

SmallVector<Role> rolesIn(Operation *op) {
  using Roles = SmallVector<Role>;
  return TypeSwitch<Operation *, Roles>(op)
      .Case(
          [](mla::CacheOp op) { return Roles{{op.getPool(), "kv"}, {op.getScale(), "kv_scale"}}; })
      .Case([](mla::RaggedOp op) { return Roles{{op.getIndptr(), "kv_indptr"}}; })
      .Case([](mla::PagedOp op) {
        return Roles{{op.getIndptr(), "kv_indptr"},
                     {op.getIndices(), "kv_indices"},
                     {op.getLastPageLen(), "kv_last_page_len"}};
      })
      .Case([](mla::BlockTableOp op) {
        return Roles{{op.getTable(), "block_table"}, {op.getLengths(), "kv_len"}};
      })
      .Case([](mla::SparseOp op) { return Roles{{op.getIndices(), "indices"}}; })
      .Case([](mla::DecodeOp op) {
        return Roles{{op.getQ(), "q"},
                     {op.getQRope(), "q_rope"},
                     {op.getQScale(), "q_scale"},
                     {op.getIndptr(), "qo_indptr"},
                     {op.getSmScale(), "sm_scale"},
                     {op.getSinks(), "sinks"},
                     {op.getOut(), "out", Role::WrittenAndSized},
                     {op.getLse(), "lse", Role::WrittenAndSized}};
      })
      .Case([](mla::FinalizeOp op) {
        return Roles{{op.getOut(), "out", Role::Written},
                     {op.getLse(), "lse", Role::Written},
                     {op.getSinks(), "sinks"}};
      })
      .Default(Roles());
}

} // namespace mlac::eval
