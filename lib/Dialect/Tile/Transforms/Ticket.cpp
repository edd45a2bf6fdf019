#include "Ticket.h"

#include "mla/Dialect/Tile/Utils/Emitter.h"

using namespace mlac;
using namespace mlac::tile;

bool tile::isDraw(Operation *op) { return isa<ArriveOp>(op) && cast<ArriveOp>(op).getRelaxed(); }

static bool fitsWord(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>(); cast && value.getType().isIndex())
    value = cast.getIn();
  return value.getType().isInteger(32) || value.getType().isInteger(1);
}

std::optional<Ticket> Ticket::find(scf::ForOp loop) {
  Ticket ticket;
  loop->getParentOfType<GridOp>().walk([&](Operation *op) {
    if (isDraw(op))
      ticket.draw = op;
  });
  Operation *source = ticket.draw;
  while (source && !(ticket.holder = source->getBlock()->findAncestorOpInBlock(*loop)))
    source = source->getParentOp();
  if (!source || !source->isBeforeInBlock(ticket.holder))
    return std::nullopt;

  llvm::SetVector<Operation *> planning;
  planning.insert(source);
  for (size_t next = 0; next < planning.size(); ++next) {
    for (OpOperand &use : planning[next]->getUses()) {
      Operation *user = source->getBlock()->findAncestorOpInBlock(*use.getOwner());
      std::optional<SmallVector<MemoryEffects::EffectInstance>> effects =
          getEffectsRecursively(user);
      auto reads = [](MemoryEffects::EffectInstance &any) {
        return isa<MemoryEffects::Read>(any.getEffect());
      };
      if (user->isBeforeInBlock(ticket.holder) && effects && llvm::all_of(*effects, reads))
        planning.insert(user);
      else if (!user->isBeforeInBlock(ticket.holder) && fitsWord(use.get()))
        ticket.uses[use.get()].push_back(&use);
      else
        return std::nullopt;
    }
  }
  return ticket;
}

WriteOp Ticket::handOver() {
  ImplicitLocOpBuilder b(draw->getLoc(), holder);
  Emitter e(b);
  auto convert = [&](Value value, Type to) {
    return to.isIndex() || value.getType().isIndex() ? arith::IndexCastOp::create(b, to, value)
                                                     : e.convert(value, to);
  };
  // With a word for each lane, one instruction of the wave picks any of them.
  size_t words = std::max<size_t>(llvm::PowerOf2Ceil(uses.size()), findTargetOf(draw)->lanes);
  auto type = RankedTensorType::get(words, b.getI32Type());
  Value place = e.iota(type.getNumElements()), list = e.constant(type, 0);
  for (auto [number, entry] : llvm::enumerate(uses))
    list = e.select(e.eq(place, number), convert(entry.first, b.getI32Type()), list);
  Value buffer = AllocOp::create(b, b.getType<SharedType>(type, 1, SwizzleAttr()), IntegerAttr());
  auto write = WriteOp::create(b, list, buffer);
  list = ReadOp::create(b, type, buffer, Value());
  for (auto [number, entry] : llvm::enumerate(uses)) {
    Value word = e.reduce(Combiner::add, e.select(e.eq(place, number), list, 0));
    Value scalar = convert(word, entry.first.getType());
    for (OpOperand *use : entry.second)
      use->set(scalar);
  }
  return write;
}
