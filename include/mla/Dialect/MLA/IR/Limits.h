// The sizes that the front-end ops take.

#ifndef MLA_DIALECT_MLA_IR_LIMITS_H
#define MLA_DIALECT_MLA_IR_LIMITS_H

#include <cstdint>

namespace mlac::mla {

constexpr int64_t kMinHeadDim = 32, kMaxHeadDim = 512, kHeadDimStep = 8;
constexpr int64_t kMaxHeads = 1 << 16, kMaxPageSize = 1 << 20;
/// The longest window or chunk.
constexpr int64_t kMaxReach = 1 << 30;
/// How many ranks a request's keys may be dealt to.
constexpr int64_t kMaxRanks = 1 << 10;
/// The largest `max_q_len` for which a kernel is shaped.
constexpr int64_t kMaxShapedQueries = 32;

/// The most query tokens, and keys, in a block of a block mask.
constexpr int64_t kMaxMaskBlock = 1 << 12;

/// Of a format: its segments, the channels that share a scale, and any number in its text.
constexpr uint64_t kMaxSegments = 8;
constexpr int64_t kMinBlock = 16, kMaxFormatNumber = 1 << 20;

/// Of latent attention.
constexpr int64_t kLatentDims[] = {128, 256, 512, 1024}, kRopeDims[] = {0, 32, 64};

} // namespace mlac::mla

#endif
