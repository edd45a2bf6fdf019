#include "MLA/BlockMask.h"

namespace mlac::eval {

FailureOr<std::vector<Candidate>> listTokens(Frame &frame, mla::BlockMaskOp mask, int64_t request,
                                             int64_t requests, int64_t head, int64_t query,
                                             int64_t end) {
  Buffer &first = frame.getBuffer(mask.getPartial()[0]);
  int64_t entries = first.getShape()[0], size = mask.getKeys();
  int64_t run = llvm::divideCeilSigned(requests, std::max<int64_t>(entries, 1));
  if (llvm::divideCeilSigned(requests, run) != entries)
    return mask.emitOpError() << first.getName() << " has " << entries
                              << " entries, which are not one for each run of " << requests
                              << " requests";
  int64_t r = request / run, h = mask.getHeads() > 1 ? head : 0, i = query / mask.getQueries();
  std::vector<Candidate> tokens;
  for (auto [tensors, isWhole] : {std::pair(mask.getPartial(), false), {mask.getWhole(), true}}) {
    if (tensors.empty() || i >= first.getShape()[2])
      continue;
    Buffer &lists = frame.getBuffer(tensors[1]);
    FailureOr<int64_t> count = frame.getBuffer(tensors[0]).loadInt(mask, {r, h, i});
    if (failed(count))
      return failure();
    for (int64_t n = 0; n < std::min(*count, lists.getShape()[3]); ++n) {
      FailureOr<int64_t> block = lists.loadInt(mask, {r, h, i, n});
      if (failed(block))
        return failure();
      for (int64_t j = *block * size; 0 <= j && j < std::min((*block + 1) * size, end); ++j)
        tokens.push_back({j, isWhole});
    }
  }
  return tokens;
}

FailureOr<Candidate> findListed(Frame &frame, mla::ListedOp listed, int64_t place) {
  mla::BlockMaskOp mask = listed.getMaskOp();
  int64_t number = place / listed.getPitch(), within = place % listed.getPitch();
  int64_t count = frame.getInt(listed.getCount());
  bool isWhole = (number < count) == listed.getWholeFirst();
  if (isWhole && mask.getWhole().empty())
    return listed.emitOpError() << "has " << count << " blocks, and so no place " << place;
  Shape at;
  for (Value index : listed.getAt())
    at.push_back(frame.getInt(index));
  at.push_back(number < count ? number : number - count);
  FailureOr<int64_t> block =
      frame.getBuffer((isWhole ? mask.getWhole() : mask.getPartial())[1]).loadInt(listed, at);
  if (failed(block))
    return failure();
  int64_t position = *block * mask.getKeys() + within;
  bool exists = *block >= 0 && within < mask.getKeys() && position < frame.getInt(listed.getEnd());
  return Candidate{exists ? position : -1, isWhole};
}

} // namespace mlac::eval
