// The names of the tensors of `mla` ops. A new front-end op gets a case here, and a function in
// `addAttentionOps` or `addServingOps`.

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "MLA/Attention.h"

#include "llvm/ADT/TypeSwitch.h"

namespace mlac::eval {

using Roles = SmallVector<Role>;

/// The caches that hold an op's keys and its values, if it has both.
static std::pair<mla::CacheOp, mla::CacheOp> keysAndValuesOf(Operation *op) {
  using Pair = std::pair<mla::CacheOp, mla::CacheOp>;
  return TypeSwitch<Operation *, Pair>(op)
      .Case<mla::AttentionOp, mla::AttendOp>([](auto op) {
        return Pair(mla::getCacheOf(op.getKeys()), mla::getCacheOf(op.getValues()));
      })
      .Case([](mla::AppendKVOp op) {
        return Pair(op.getKeyCache().getDefiningOp<mla::CacheOp>(),
                    op.getValueCache().getDefiningOp<mla::CacheOp>());
      })
      .Default(Pair());
}

/// Those of a cache's pool and of its scale.
static std::pair<StringRef, StringRef> namesOf(mla::CacheOp cache) {
  std::pair<StringRef, StringRef> names = {"kv", "kv_scale"};
  cache->getParentOp()->walk([&](Operation *op) {
    auto [keys, values] = keysAndValuesOf(op);
    if (keys != values && (cache == keys || cache == values))
      names = cache == keys ? std::pair("k", "k_scale") : std::pair("v", "v_scale");
    if (auto attention = dyn_cast<mla::AttentionOp>(op);
        attention && attention.getExtra() && cache != keys &&
        cache == mla::getCacheOf(attention.getExtra()))
      names = {"extra_kv", "extra_kv_scale"};
  });
  return names;
}

/// A cache's tensors are read, except those that an `mla.quantize` fills.
static Roles rolesInCache(mla::CacheOp cache) {
  auto [poolName, scaleName] = namesOf(cache);
  Role pool = {cache.getParts().front(), poolName}, scale = {cache.getScale(), scaleName};
  bool blockScales = cache.hasScalesApart();
  Roles roles;
  for (Operation *user : cache->getUsers()) {
    if (auto quantize = dyn_cast<mla::QuantizeOp>(user)) {
      pool.kind = Role::WrittenAndSized;
      if (blockScales || quantize.getDynamic())
        scale.kind = Role::WrittenAndSized;
    } else if (isa<mla::QuantizeBlocksOp>(user)) {
      pool.kind = Role::WrittenAndSized;
      roles = {{scale.tensor, scale.name, Role::Written}};
    } else if (isa<mla::AppendOp, mla::AppendKVOp>(user)) {
      roles = {{pool.tensor, pool.name, Role::Written},
               {scale.tensor, scale.name, blockScales ? Role::Written : Role::Read}};
    }
  }
  roles.append({pool, scale});
  return roles;
}

template <typename Op>
static Roles rolesInFront(Op op) {
  return {{op.getQ(), "q"},
          {op.getQRope(), "q_rope"},
          {op.getQScale(), "q_scale"},
          {op.getIndptr(), "qo_indptr"},
          {op.getSmScale(), "sm_scale"},
          {op.getSinks(), "sinks"},
          {op.getOut(), "out", Role::WrittenAndSized},
          {op.getLse(), "lse", Role::WrittenAndSized}};
}

Roles rolesIn(Operation *op) {
  return TypeSwitch<Operation *, Roles>(op)
      .Case([](mla::CacheOp op) { return rolesInCache(op); })
      .Case([](mla::ConcatOp op) { return Roles{{op.getRope(), "kv_rope"}}; })
      .Case([](mla::RaggedOp op) { return Roles{{op.getIndptr(), "kv_indptr"}}; })
      .Case([](mla::PagedOp op) {
        return Roles{{op.getIndptr(), "kv_indptr"},
                     {op.getIndices(), "kv_indices"},
                     {op.getLastPageLen(), "kv_last_page_len"}};
      })
      .Case([](mla::BlockTableOp op) {
        return Roles{{op.getTable(), "block_table"}, {op.getLengths(), "kv_len"}};
      })
      .Case([](mla::SparseOp op) {
        if (llvm::any_of(op->getUsers(), [&](Operation *user) {
              return isa<mla::AttentionOp>(user) && cast<mla::AttentionOp>(user).getExtra() == op;
            }))
          return Roles{{op.getIndices(), "extra_indices"}, {op.getLengths(), "extra_kv_len"}};
        return Roles{{op.getIndices(), "indices"}, {op.getLengths(), "kv_len"}};
      })
      .Case([](mla::BlockMaskOp op) {
        constexpr StringLiteral kNames[] = {"kv_num_blocks", "kv_blocks", "full_kv_num_blocks",
                                            "full_kv_blocks"};
        Roles roles;
        for (auto [tensor, name] : llvm::zip(op->getOperands(), kNames))
          roles.push_back({tensor, name});
        return roles;
      })
      .Case([](mla::DecodeOp op) { return rolesInFront(op); })
      .Case([](mla::AttentionOp op) {
        Roles roles = rolesInFront(op);
        roles.append({{op.getOutScale(), "out_scale"},
                      {op.getDealtLengths(), "cp_kv_len"},
                      {op.getRank(), "cp_rank"}});
        return roles;
      })
      .Case([](mla::QuantizeOp op) { return Roles{{op.getSource(), "x"}}; })
      .Case([](mla::QuantizeBlocksOp op) {
        return Roles{{op.getSource(), "x"},
                     {op.getIndptr(), "kv_indptr"},
                     {op.getMean(), "mean", Role::WrittenAndSized}};
      })
      .Case([](mla::AppendOp op) {
        return Roles{
            {op.getLatent(), "kv_c"}, {op.getRope(), "k_pe"}, {op.getSlots(), "slot_mapping"}};
      })
      .Case([](mla::AppendKVOp op) {
        return Roles{
            {op.getKey(), "key"}, {op.getValue(), "value"}, {op.getSlots(), "slot_mapping"}};
      })
      .Case([](mla::PadOp op) {
        Roles roles = {{op.getIndptr(), "qo_indptr"}};
        for (Value tensor : op.getTensors()) {
          bool isLse = cast<MemRefType>(tensor.getType()).getRank() == 2;
          roles.push_back({tensor, isLse ? "lse" : "out", Role::Written});
        }
        return roles;
      })
      .Case([](mla::MergeResultsOp op) {
        return Roles{{op.getOutA(), "out_a"},
                     {op.getLseA(), "lse_a"},
                     {op.getOutB(), "out_b"},
                     {op.getLseB(), "lse_b"},
                     {op.getOut(), "out", Role::WrittenAndSized},
                     {op.getLse(), "lse", Role::WrittenAndSized}};
      })
      .Case([](mla::FinalizeOp op) {
        return Roles{{op.getOut(), "out", Role::Written},
                     {op.getLse(), "lse", Role::Written},
                     {op.getUnits(), "units", Role::Written},
                     {op.getSinks(), "sinks"}};
      })
      .Default(Roles());
}

} // namespace mlac::eval
