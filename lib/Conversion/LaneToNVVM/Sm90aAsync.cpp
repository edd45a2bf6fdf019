// sm_90a's named barriers, barriers in memory and copy engine. What a wave does once, one elected
// lane does within the same statement, so that ptxas predicates it and keeps its operands uniform.

#include "Sm90aSelector.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlac;
using namespace mlac::lane;

/// `before` may declare registers for the instruction.
static std::string once(const Twine &instruction, const Twine &before = "") {
  return ("{ .reg .pred one; " + before + "elect.sync _|one, -1;\n\t@one " + instruction + "; }")
      .str();
}

Value Sm90aSelector::inShared(Value address) { return shared ? e.add(shared, address) : address; }

void Sm90aSelector::fenceProxy() { assembly("fence.proxy.async.shared::cta;", "~{memory}"); }

SmallVector<Value> Sm90aSelector::select(GroupBarrierOp op) {
  if (op.getFenced())
    fenceProxy();
  Value count = e.i32(op.getWaves() * target.lanes);
  if (op.getVote())
    return {intrinsic("nvvm.barrier.cta.red.or.aligned.count", b.getI1Type(),
                      {op.getNumber(), count, op.getVote()})};
  intrinsic(op.getSignal() ? "nvvm.barrier.cta.arrive.aligned.count"
                           : "nvvm.barrier.cta.sync.aligned.count",
            Type(), {op.getNumber(), count});
  return {};
}

void Sm90aSelector::select(RegistersOp op) {
  auto occupancy = kernel->getAttrOfType<IntegerAttr>(kOccupancyAttr);
  unsigned share = target.shareRegisters(threads * (occupancy ? occupancy.getInt() : 1));
  intrinsic(op.getCount() < share ? "nvvm.setmaxnreg.dec.sync.aligned.u32"
                                  : "nvvm.setmaxnreg.inc.sync.aligned.u32",
            Type(), e.i32(op.getCount()));
}

void Sm90aSelector::select(MbarrierInitOp op) {
  assembly(once("mbarrier.init.shared::cta.b64 [$0], " + Twine(op.getArrivals())), "r,~{memory}",
           inShared(op.getAddress()));
}

void Sm90aSelector::select(MbarrierArriveOp op) {
  if (op.getFenced())
    fenceProxy();
  assembly(op.getCopies()  ? "cp.async.mbarrier.arrive.noinc.shared::cta.b64 [$0];"
           : op.getLanes() ? "mbarrier.arrive.shared::cta.b64 _, [$0];"
                           : once("mbarrier.arrive.shared::cta.b64 _, [$0]", "bar.warp.sync -1; "),
           "r,~{memory}", inShared(op.getAddress()));
}

void Sm90aSelector::select(MbarrierExpectOp op) {
  assembly(once("mbarrier.expect_tx.shared::cta.b64 [$0], " + Twine(op.getBytes())), "r,~{memory}",
           inShared(op.getAddress()));
}

void Sm90aSelector::select(MbarrierWaitOp op) {
  assembly(
      "{ .reg .pred over;\nagain:\n\tmbarrier.try_wait.parity.shared::cta.b64 over, [$0], $1;\n\t"
      "@!over bra again; }",
      "r,r,~{memory}", {inShared(op.getAddress()), op.getParity()});
}

/// The engine gives zeros only past the end of an axis. So the runtime's map has one more, as long
/// as a box is high, and a box that starts late on it has that many rows fewer. See
/// docs/object-format.md.
void Sm90aSelector::select(CopyTensorOp op) {
  SmallVector<Value> indices(op.getIndices());
  indices[op.getAlong()] = e.add(indices[op.getAlong()], Value(op.getRows()));
  indices.insert(indices.end() - 1, e.sub(op.getHeight(), Value(op.getRows())));
  SmallVector<Value> operands = {op.getMap(),
                                 e.add(inShared(op.getDestination()), op.getDisplacement()),
                                 inShared(op.getBarrier())};
  SmallVector<std::string> coordinates, constraints = {"l", "r", "r"};
  for (Value index : llvm::reverse(indices)) {
    coordinates.push_back("$" + std::to_string(operands.size()));
    constraints.emplace_back("r");
    operands.push_back(index);
  }
  assembly(
      once(llvm::formatv("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::complete_tx::"
                         "bytes.L2::cache_hint [$1], [$0, {{{1}}], [$2], policy",
                         indices.size(), llvm::join(coordinates, ", ")),
           declarePolicy(op.getReused())),
      llvm::join(constraints, ",") + ",~{memory}", operands);
}

/// A map is passed by value, and read where it lies among the parameters.
void Sm90aSelector::prepareTensorMaps() {
  constexpr int64_t kBytes = 128, kAlignment = 64;
  for (BlockArgument map : kernel.getArguments()) {
    unsigned number = map.getArgNumber();
    if (!kernel.removeArgAttr(number, kTensorMapAttr))
      continue;
    kernel.setArgAttr(number, "llvm.byval",
                      TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), kBytes)));
    kernel.setArgAttr(number, "llvm.align", b.getI64IntegerAttr(kAlignment));
    kernel.setArgAttr(number, "nvvm.grid_constant", b.getUnitAttr());
    assembly(once("prefetch.tensormap [$0]"), "l", map);
  }
}
