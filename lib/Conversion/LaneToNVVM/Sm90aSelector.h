// sm_90a's instructions.

#ifndef MLA_LIB_CONVERSION_LANETONVVM_SM90ASELECTOR_H
#define MLA_LIB_CONVERSION_LANETONVVM_SM90ASELECTOR_H

#include "mla/Conversion/LaneCommon/Selector.h"

namespace mlac::lane {

class Sm90aSelector : public Selector {
public:
  using Selector::Selector;

private:
  using Selector::select;

  // LaneToNVVM.cpp
  void prepare() override;
  Value select(ThreadOp op) override;
  Value select(WorkgroupOp op) override;
  Value select(ReduceOp op) override;
  Value select(SwapOp op) override;
  Value select(AnyOp op) override;
  Value select(LoadOp op) override;
  Value select(ReadOp op) override;
  Value select(AtomicAddOp op) override;
  void select(PrefetchOp op) override;
  void select(WriteOp op) override;
  void select(CopyAsyncOp op) override;
  void select(CommitOp op) override;
  void select(WaitOp op) override;
  void select(BarrierOp op) override;
  Value uniform(Value value) override;
  Value pin(Value value) override;
  Value toStored(Value value) override;
  Value exp2(Value x) override;
  Value log2(Value x) override;
  void assembly(const Twine &text, StringRef constraints, ValueRange operands = {});
  Type structOf(Type element, size_t count);
  Value fromLaneAt(Value value, unsigned distance);
  Value vectorOfStruct(Value members);
  /// PTX that declares `policy`, for bytes that other workgroups will want or not.
  static std::string declarePolicy(bool reused);
  Value threadFor(CopyAsyncOp op);
  Value sharedAddress(Value address, unsigned immediate);

  // Sm90aNumbers.cpp
  Value select(ConvertOp op) override;
  Value permuteBytes(Value low, Value high, ArrayRef<int64_t> places) override;
  Value widen(ConvertOp op);
  Value widenFp8(Value word);
  Value widenFp4(Value word);
  Value narrowToFp8(ConvertOp op);

  // Sm90aMatrix.cpp
  Value select(MmaOp op, const Atom &atom) override;
  Value startProduct(SharedProduct op, Value acc);
  Value passThrough(ValueRange scalars, const Twine &text, bool hasSideEffects);
  SmallVector<Value> handOver(ValueRange vectors, const Twine &text);
  Value descriptorStart(Value address);
  SmallVector<Value> selectAsynchronous(Operation *any) override;

  // Sm90aAsync.cpp
  SmallVector<Value> select(GroupBarrierOp op);
  void select(RegistersOp op);
  void select(MbarrierInitOp op);
  void select(MbarrierArriveOp op);
  void select(MbarrierExpectOp op);
  void select(MbarrierWaitOp op);
  void select(CopyTensorOp op);
  void prepareTensorMaps();
  void fenceProxy();
  Value inShared(Value address);

  /// The address of shared memory, as an i32.
  Value shared;
  bool usesDescriptors = false;
  DenseMap<Block *, Value> pinnedThreads;
};

} // namespace mlac::lane

#endif
