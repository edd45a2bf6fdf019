#include "Score.h"

#include "llvm/ADT/StringExtras.h"

#include <cfloat>

using namespace mlac::gen;

// Each step takes the name of the value so far, and returns that of its own.
namespace {
/// Loads an element of an argument into `%name`, as an `element`.
void writeLoad(Writer &w, llvm::StringRef name, llvm::StringRef tensor, llvm::StringRef indices,
               llvm::StringRef element) {
  llvm::StringRef type = w.typeOf(tensor);
  llvm::StringRef stored =
      type.take_until([](char c) { return c == ',' || c == '>'; }).rsplit('x').second;
  w.line("  %{0}{1} = memref.load %{2}[{3}] : {4}", name, stored == element ? "" : "_stored",
         tensor, indices, type);
  if (stored != element)
    w.line("  %{0} = arith.{1} %{0}_stored : {2} to {3}", name,
           stored == "i64"   ? "trunci"
           : stored == "f64" ? "truncf"
                             : "extf",
           stored, element);
}

const char *writeSoftcap(Writer &w, const Options &options, llvm::StringRef score) {
  // Under any cap this small all weights are equal, and a smaller one has no reciprocal in f32.
  w.line("  %cap = arith.constant {0:E8} : f32", std::max<double>(options.softcap, FLT_MIN));
  w.line("  %ratio = arith.divf {0}, %cap fastmath<arcp> : f32", score);
  w.line("  %tanh = math.tanh %ratio : f32");
  w.line("  %capped = arith.mulf %tanh, %cap : f32");
  return "%capped";
}

const char *writeAlibi(Writer &w, const Options &options, llvm::StringRef score) {
  w.line("  %row = arith.index_cast %head : i32 to index");
  writeLoad(w, "slope", "alibi_slopes", options.requestSlopes ? "%batch, %row" : "%row", "f32");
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
  writeLoad(w, "first", "qo_indptr", "%batch", "i32");
  w.line("  %token = arith.addi %first, %query : i32");
  w.line("  %t = arith.index_cast %token : i32 to index");
  w.line("  %j = arith.index_cast %key : i32 to index");
  writeLoad(w, "byte", "mask", "%t, %j", "i8");
  w.line("  %hidden = arith.constant 0 : i8");
  w.line("  %shown = arith.cmpi ne, %byte, %hidden : i8");
  return "%shown";
}

/// Keeps a key whose chunk begins at or before the query.
const char *writeChunkEnd(Writer &w, const Options &options) {
  w.line("  %size = arith.constant {0} : i32", options.chunk);
  w.line("  %key_within = arith.remui %key, %size : i32");
  w.line("  %key_chunk = arith.subi %key, %key_within : i32");
  w.line("  %begun = arith.cmpi sle, %key_chunk, %position : i32");
  return "%begun";
}

llvm::StringRef writeMod(Writer &w, llvm::StringRef flag, llvm::StringRef text) {
  auto [ops, result] = text.trim().rsplit("return ");
  if (!result.starts_with("%"))
    w.fail("--" + flag + " must end in 'return %value'");
  for (llvm::StringRef line : llvm::split(ops, '\n'))
    if (!line.trim().empty())
      w.line("  {0}", line.trim());
  return result;
}

void declareCaptured(Writer &w, llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef> tensors;
  llvm::SplitString(text, tensors, ";");
  for (llvm::StringRef tensor : tensors) {
    auto [name, type] = tensor.trim().split(':');
    if (name.empty() || type.empty() ||
        !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      w.fail("--captured has '" + tensor.trim() + "', but needs 'name: type'");
    w.argument(name, type.trim().str(), /*named=*/true);
  }
}
} // namespace

void mlac::gen::declareScoreInputs(Writer &w, const Options &options) {
  declareCaptured(w, options.captured);
  if (options.requestSlopes) {
    w.line("%offsets = host.dim %qo_indptr[0] : {0}", w.typeOf("qo_indptr"));
    w.line("%one = arith.constant 1 : i32");
    w.line("%requests = arith.subi %offsets, %one : i32");
    w.line("host.require_size %alibi_slopes[0] eq %requests : {0}",
           w.elements("alibi_slopes", {-1, options.heads}, "f32", true));
  } else if (options.alibi) {
    w.elements("alibi_slopes", options.heads, "f32", true);
  }
  if (options.mask) {
    w.line("%tokens = host.dim %q[0] : {0}", w.typeOf("q"));
    w.line("host.require_size %mask[0] eq %tokens : {0}", w.elements("mask", {-1, -1}, "i8", true));
  }
}

void mlac::gen::writeScore(Writer &w, const Options &options) {
  bool caps = options.softcap > 0 && options.softcap <= FLT_MAX;
  if (!caps && !options.alibi && !options.mask && !options.chunkEnd && options.scoreMod.empty() &&
      options.maskMod.empty())
    return;
  w.line("    score {{");
  w.line("^bb0(%score: f32, %request: i32, %head: i32, %query: i32, %position: i32, %key: i32):");
  if (options.mask || options.requestSlopes)
    w.line("  %batch = arith.index_cast %request : i32 to index");
  llvm::StringRef score =
      options.scoreMod.empty() ? "%score" : writeMod(w, "score-mod", options.scoreMod);
  if (caps)
    score = writeSoftcap(w, options, score);
  if (options.alibi)
    score = writeAlibi(w, options, score);
  std::string keep;
  auto require = [&](llvm::StringRef holds, const char *both) {
    if (!keep.empty())
      w.line("  {0} = arith.andi {1}, {2} : i1", both, keep, holds);
    keep = keep.empty() ? holds : both;
  };
  if (options.mask)
    keep = writeMask(w);
  if (options.chunkEnd)
    require(writeChunkEnd(w, options), "%both");
  if (!options.maskMod.empty())
    require(writeMod(w, "mask-mod", options.maskMod), "%all");
  if (keep.empty())
    w.line("  %keep = arith.constant true");
  w.line("  mla.yield {0}, {1}", score, keep.empty() ? "%keep" : keep);
  w.line("}");
}
