#include "Flags.h"

#include "mla/Dialect/MLA/IR/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

#include <cmath>

using namespace mlac::gen;
using namespace mlac::mla;
using llvm::formatv;
using llvm::StringRef;
namespace cl = llvm::cl;

bool mlac::gen::refuse(const llvm::Twine &cause) {
  llvm::WithColor::error(llvm::errs(), "mla-gen") << cause << '\n';
  return false;
}

cl::OptionCategory &mlac::gen::getFlagCategory() {
  static cl::OptionCategory category("Kernel options");
  return category;
}

namespace {
constexpr StringRef kEveryOp;

Words wordsOf(StringRef text) {
  llvm::SmallVector<StringRef> words;
  llvm::SplitString(text, words);
  return {words.begin(), words.end()};
}

Domain oneOf(StringRef words) { return {wordsOf(words), std::nullopt}; }

/// The largest first, as it is the usual one.
Domain oneOf(llvm::ArrayRef<int64_t> sizes) {
  Domain domain;
  for (int64_t size : llvm::reverse(sizes))
    domain.choices.push_back(std::to_string(size));
  return domain;
}

Domain formats(StringRef first = "") {
  Domain domain = {wordsOf(first), std::nullopt, "the text of an #mla.format"};
#define MLA_FORMAT(name, description) domain.choices.emplace_back(name);
#include "Formats.def"
  return domain;
}

Domain scalings() { return {wordsOf("tensor head"), std::nullopt, "the tokens in a block"}; }

Domain between(int least, int most, int step = 1) { return {{}, {{least, most, step}}}; }

/// Completes "must be".
std::string describe(const Domain &domain) {
  if (!domain.range)
    return domain.choices.empty() ? ""
                                  : "one of " + llvm::join(domain.choices, ", ") +
                                        (domain.other.empty() ? "" : ", or " + domain.other.str());
  auto [least, most, step] = *domain.range;
  if (step == 1)
    return formatv("{0} to {1}", least, most);
  return formatv("a multiple of {0} from {1} to {2}", step, least, most);
}

template <typename T>
bool contains(const Domain &domain, const T &value) {
  if constexpr (std::is_arithmetic_v<T>) {
    if (domain.range) {
      auto [least, most, step] = *domain.range;
      double number = value;
      return number >= least && number <= most && (step == 1 || std::fmod(number, step) == 0);
    }
  }
  std::string text = formatv("{0}", value);
  return domain.choices.empty() || llvm::is_contained(domain.choices, text) ||
         (!domain.other.empty() && llvm::isDigit(text[0]));
}

template <typename T>
class Parser {
public:
  Parser(StringRef name, const T &initial, StringRef ops, const Domain &domain, StringRef meaning)
      : flag{name, initial, wordsOf(ops), domain},
        help(describe(domain).empty() ? meaning.str()
                                      : formatv("{0} ({1})", meaning, describe(domain)).str()),
        option(name, cl::init(initial), cl::desc(help), cl::cat(getFlagCategory())) {}

  bool isGiven() const { return option.getNumOccurrences() > 0; }

  bool read(T &value) const {
    value = option.getValue();
    return !isGiven() || contains(flag.domain, value) ||
           refuse(
               formatv("--{0} is {1}, but must be {2}", flag.name, value, describe(flag.domain)));
  }

  /// Refuses a value that `op` would ignore.
  bool appliesTo(StringRef op) const {
    return option.getValue() == std::get<T>(flag.initial) || flag.ops.empty() ||
           llvm::is_contained(flag.ops, op) ||
           refuse("--" + flag.name + " applies only to --op=" + llvm::join(flag.ops, ", --op="));
  }

  const Flag flag;

private:
  std::string help;
  cl::opt<T> option;
};

#define MLA_FLAG(Type, member, ...) Parser<Type> member##Parser(__VA_ARGS__);
#include "Flags.def"

bool checkScales(const Options &options) {
  for (StringRef scaling : {options.queryScaling, options.keyScaling, options.valueScaling})
    if (llvm::isDigit(scaling.front()) && !llvm::all_of(scaling, llvm::isDigit))
      return refuse("a block has '" + scaling + "' tokens, which is no number");
  if (options.queryScaling != "tensor" && options.qFormat == "same")
    return refuse("--q-scale needs an 8-bit --q-format");
  return true;
}

bool checkExtra(const Options &options) {
  if (options.extraFormat != "none")
    return options.layout == "sparse" || refuse("--extra-format needs --layout=sparse");
  return (options.extraPageSize == 1 && !options.extraLengths) ||
         refuse("--extra-page-size and --extra-topk-len need --extra-format");
}

bool checkVariant(const Options &options) {
  if (!options.blockQueries && (options.blockKeys || options.blockHeads || !options.fullBlocks))
    return refuse("--block-keys, --block-heads and --full-blocks need --block-queries");
  if (options.blockQueries && (options.mask || options.chunkEnd))
    return refuse(
        "--block-queries takes no --mask or --chunk-end, which its full blocks would ignore");
  if (options.layout == "sparse" && !(options.scoreMod.empty() && options.maskMod.empty()))
    return refuse("--layout=sparse has no positions, so it takes no --score-mod or --mask-mod");
  return true;
}

/// What the verifiers cannot see, or cannot say in the words of the flags.
bool checkCombination(const Options &options) {
  if (options.format == "fp8-block" && (options.latent != 512 || options.rope != 64))
    return refuse("--kv-format=fp8-block needs --latent-dim=512 and --rope-dim=64");
  if (options.op == "quantize" && !options.kvHeads && headDimParser.isGiven())
    return refuse("--op=quantize takes --head-dim only with --kv-heads");
  if (!options.isPaged() && options.pageSize != 1)
    return refuse("--layout=ragged has no pages, so it takes no --page-size");
  if (options.layout == "sparse" && options.alibi)
    return refuse("--layout=sparse has no positions, so it takes no --alibi");
  if ((options.op == "decode" || options.op == "attention") &&
      options.heads % options.getKVHeads() != 0)
    return refuse(formatv("--kv-heads is {0}, but must divide --heads, which is {1}",
                          options.kvHeads, options.heads));
  if (std::isnan(options.softcap) || options.softcap < 0)
    return refuse(formatv("--softcap is {0}, but must be 0 or more", options.softcap));
  if (options.wideFormat != "bf16" && !options.isNarrow())
    return refuse("--wide-format applies only beside a narrow cache");
  if (options.splitCache && !options.rope)
    return refuse("--kv-rope needs a --rope-dim above 0");
  if (options.topkLengths && options.layout != "sparse")
    return refuse("--topk-len needs --layout=sparse");
  if (options.pad != "none" && options.layout == "sparse")
    return refuse("--layout=sparse has a request for every token, so it takes no --pad");
  if (!options.sinksInLse && !options.sinks)
    return refuse("--sinks-in-lse=false needs --sinks");
  if (options.ranks > 1 && options.layout == "sparse")
    return refuse("--layout=sparse has no positions, so it takes no --cp-size");
  if (options.interleave > 1 && options.ranks == 1)
    return refuse("--cp-interleave needs a --cp-size above 1");
  if (options.chunkEnd && !options.chunk)
    return refuse("--chunk-end needs --chunk");
  if (options.requestSlopes && !options.alibi)
    return refuse("--request-slopes needs --alibi");
  if (options.op == "merge" && headDimParser.isGiven())
    return refuse("--op=merge takes its width from --v-dim, so it takes no --head-dim");
  if ((options.op == "attention" || options.op == "append-kv") && options.layout == "sparse")
    return refuse(formatv("--layout is sparse, which --op={0} does not take", options.op));
  return checkScales(options) && checkExtra(options) && checkVariant(options);
}
} // namespace

std::vector<Flag> mlac::gen::getFlags() {
  return {
#define MLA_FLAG(Type, member, ...) member##Parser.flag,
#include "Flags.def"
  };
}

std::optional<Options> mlac::gen::readOptions() {
  Options options;
  bool valid = true;
#define MLA_FLAG(Type, member, ...) valid = valid && member##Parser.read(options.member);
#include "Flags.def"
#define MLA_FLAG(Type, member, ...) valid = valid && member##Parser.appliesTo(options.op);
#include "Flags.def"
  if (!valid || !checkCombination(options))
    return std::nullopt;
  if (options.op == "quantize-blocks")
    options.kvHeads = options.getKVHeads();
  return options;
}
