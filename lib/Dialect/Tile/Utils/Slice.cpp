#include "mla/Dialect/Tile/Utils/Slice.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"

using namespace mlac;

SmallVector<Operation *> mlac::sliceOf(ValueRange values, Block *block) {
  llvm::SetVector<Operation *> ops;
  SmallVector<Value> pending(values);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (op && op->getBlock() == block && ops.insert(op))
      op->walk([&](Operation *inner) { llvm::append_range(pending, inner->getOperands()); });
  }
  SmallVector<Operation *> sorted(ops.getArrayRef());
  llvm::sort(sorted, [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  return sorted;
}

static SmallVector<Value> lookUp(ValueRange values, IRMapping &mapping) {
  return llvm::map_to_vector(values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

SmallVector<Value> mlac::cloneSlice(OpBuilder &b, ValueRange values, Block *block,
                                    IRMapping &mapping) {
  for (Operation *op : sliceOf(values, block))
    if (!mapping.contains(op->getResult(0)))
      b.clone(*op, mapping);
  return lookUp(values, mapping);
}

/// Tiles index with i32, so `index` becomes that.
static Value asI32(Emitter &e, Value value) {
  if (!value.getType().isIndex())
    return value;
  return e.b.createOrFold<arith::IndexCastOp>(e.b.getI32Type(), value);
}

Value mlac::liftOp(Emitter &e, Operation *op, SmallVector<Value> operands, ArrayRef<int64_t> shape,
                   Value mask) {
  Type element = op->getResult(0).getType();
  auto type = RankedTensorType::get(shape, element.isIndex() ? e.b.getI32Type() : element);
  for (Value &operand : operands)
    operand = asI32(e, operand);
  if (isa<memref::LoadOp>(op))
    return tile::LoadOp::create(e.b, type, operands.front(), ArrayRef(operands).drop_front(), mask,
                                Value());
  if (isa<arith::IndexCastOp>(op) &&
      tile::bitsPerElement(type) > tile::bitsPerElement(operands.front().getType()))
    return arith::ExtSIOp::create(e.b, type, operands.front());
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return e.convert(operands.front(), type.getElementType());
  for (Value &operand : operands)
    if (!tile::isTile(operand.getType()))
      operand = e.broadcast(operand, shape);
  Operation *lifted = e.b.clone(*op);
  lifted->setOperands(operands);
  lifted->getResult(0).setType(type);
  return lifted->getResult(0);
}

SmallVector<Value> mlac::liftSlice(Emitter &e, ValueRange values, Block *block, IRMapping &mapping,
                                   Value mask) {
  for (Operation *op : sliceOf(values, block)) {
    if (mapping.contains(op->getResult(0)))
      continue;
    SmallVector<Value> operands = lookUp(op->getOperands(), mapping);
    Value *tile =
        llvm::find_if(operands, [](Value value) { return tile::isTile(value.getType()); });
    if (tile == operands.end())
      e.b.clone(*op, mapping);
    else
      mapping.map(op->getResult(0), liftOp(e, op, operands, tile::shapeOf(*tile), mask));
  }
  return lookUp(values, mapping);
}

bool mlac::isAlias(Operation *op) {
  return isa_and_nonnull<tile::ViewOp, memref::CastOp, arith::SelectOp>(op) &&
         isa<MemRefType>(op->getResultTypes().front());
}

SmallVector<Value, 2> mlac::rootsOf(Value memref) {
  if (!isAlias(memref.getDefiningOp()))
    return {memref};
  SmallVector<Value, 2> roots;
  for (Value source : memref.getDefiningOp()->getOperands())
    if (isa<MemRefType>(source.getType()))
      roots.append(rootsOf(source));
  return roots;
}

SmallVector<Operation *> mlac::usersOfMemory(Value memref) {
  llvm::SetVector<Operation *> users;
  for (Value root : rootsOf(memref))
    users.insert_range(root.getUsers());
  for (size_t next = 0; next < users.size(); ++next)
    if (isAlias(users[next]))
      users.insert_range(users[next]->getUsers());
  return users.takeVector();
}

bool mlac::mayChange(Value memref) {
  return llvm::any_of(usersOfMemory(memref),
                      llvm::IsaPred<tile::StoreOp, memref::StoreOp, tile::ArriveOp>);
}

bool mlac::isInnermost(scf::ForOp loop) {
  return !loop.getBody()->walk([](scf::ForOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

void mlac::eraseDeadOps(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op != root && isOpTriviallyDead(op))
      op->erase();
  });
}
