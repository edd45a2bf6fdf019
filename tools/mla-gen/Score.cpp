#include "Score.h"

using namespace mlac::gen;

// Each step takes the name of the value so far, and returns that of its own.
namespace {
std::string maskType() { return memref({-1, -1}, "i8", 1); }

std::string slopesType(const Options &options) {
  return options.requestSlopes ? memref({-1, options.heads}, "f32", 1)
                               : memref(options.heads, "f32");
}

const char *writeSoftcap(Writer &w, const Options &options, const char *score) {
  w.line("  %cap = arith.constant {0:E8} : f32", options.softcap);
  w.line("  %ratio = arith.divf {0}, %cap fastmath<arcp> : f32", score);
  w.line("  %tanh = math.tanh %ratio : f32");
  w.line("  %capped = arith.mulf %tanh, %cap : f32");
  return "%capped";
}

const char *writeAlibi(Writer &w, const Options &options, const char *score) {
  w.line("  %row = arith.index_cast %head : i32 to index");
  w.line("  %slope = memref.load %alibi_slopes[{0}%row] : {1}",
         options.requestSlopes ? "%batch, " : "",
         w.argument("alibi_slopes", slopesType(options), true));
  // Decode's distance has a sign. Attention's is -abs(j - p), which is the same where it is causal.
  bool twoSided = options.op == "attention" && !options.causal;
  w.line("  %offset = arith.subi %key, %position : i32");
  if (twoSided) {
    w.line("  %opposite = arith.subi %position, %key : i32");
    w.line("  %lesser = arith.minsi %offset, %opposite : i32");
  }
  w.line("  %distance = arith.sitofp {0} : i32 to f32", twoSided ? "%lesser" : "%offset");
  w.line("  %biased = math.fma %slope, %distance, {0} : f32", score);
  return "%biased";
}

const char *writeMask(Writer &w) {
  w.line("  %first = memref.load %qo_indptr[%batch] : memref<?xi32>");
  w.line("  %token = arith.addi %first, %query : i32");
  w.line("  %t = arith.index_cast %token : i32 to index");
  w.line("  %j = arith.index_cast %key : i32 to index");
  w.line("  %byte = memref.load %mask[%t, %j] : {0}", w.argument("mask", maskType(), true));
  w.line("  %hidden = arith.constant 0 : i8");
  w.line("  %shown = arith.cmpi ne, %byte, %hidden : i8");
  return "%shown";
}

/// Keeps a key whose chunk begins at or before the query.
const char *writeChunkEnd(Writer &w, const Options &options, const char *keep) {
  w.line("  %size = arith.constant {0} : i32", options.chunk);
  w.line("  %key_within = arith.remui %key, %size : i32");
  w.line("  %key_chunk = arith.subi %key, %key_within : i32");
  w.line("  %begun = arith.cmpi sle, %key_chunk, %position : i32");
  if (!keep)
    return "%begun";
  w.line("  %both = arith.andi {0}, %begun : i1", keep);
  return "%both";
}
} // namespace

void mlac::gen::writeScorePreconditions(Writer &w, const Options &options, llvm::StringRef qType) {
  if (options.mask) {
    w.line("%tokens = host.dim %q[0] : {0}", qType);
    w.line("host.require_size %mask[0] eq %tokens : {0}", maskType());
  }
  if (options.requestSlopes) {
    w.line("%offsets = host.dim %qo_indptr[0] : memref<?xi32>");
    w.line("%one = arith.constant 1 : i32");
    w.line("%requests = arith.subi %offsets, %one : i32");
    w.line("host.require_size %alibi_slopes[0] eq %requests : {0}", slopesType(options));
  }
}

void mlac::gen::writeScore(Writer &w, const Options &options) {
  if (options.softcap == 0 && !options.alibi && !options.mask && !options.chunkEnd)
    return;
  w.line("    score {{");
  w.line("^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):");
  if (options.mask || options.requestSlopes)
    w.line("  %batch = arith.index_cast %request : i32 to index");
  const char *score = "%score";
  if (options.softcap != 0)
    score = writeSoftcap(w, options, score);
  if (options.alibi)
    score = writeAlibi(w, options, score);
  const char *keep = options.mask ? writeMask(w) : nullptr;
  if (options.chunkEnd)
    keep = writeChunkEnd(w, options, keep);
  if (!keep)
    w.line("  %keep = arith.constant true");
  w.line("  mla.yield {0}, {1}", score, keep ? keep : "%keep");
  w.line("}");
}
