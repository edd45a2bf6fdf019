#include "TuningTable.h"

#include "mla/Dialect/MLA/IR/MLADialect.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"

using namespace mlac;
using namespace mlac::mla;
namespace json = llvm::json;

namespace {
constexpr int64_t kVersion = 1;
constexpr size_t kMaxBytes = 1 << 20;
constexpr int kMaxNesting = 16;
constexpr StringLiteral kKeys[] = {"target",   "op",        "format",     "precision", "rows",
                                   "head_dim", "v_dim",     "gathered",   "sparse",    "scored",
                                   "narrow_q", "score",     "score_kind", "key_loads", "block_mask",
                                   "narrow_p", "two_loops", "small_pages"};

constexpr char kBuiltIn[] = {
#include "mla/Dialect/MLA/Transforms/DefaultTable.inc"
};

/// LLVM's JSON parser recurses without a limit.
bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxNesting; ++i) {
    if (quoted && text[i] == '\\')
      ++i;
    else if (text[i] == '"')
      quoted = !quoted;
    else if (!quoted)
      depth += StringRef("[{").contains(text[i]) - StringRef("]}").contains(text[i]);
  }
  return depth > kMaxNesting;
}

/// The values that a kernel can have for one of `kKeys`.
json::Array valuesOf(StringRef key) {
  json::Array values;
  if (key == "target")
    for (const Target *target : getTargets())
      values.push_back(target->name);
  else if (key == "op")
    values = json::Array{"decode", "attention", "prefill"};
  else if (key == "format")
    for (unsigned number = 0; number <= getMaxEnumValForFormatName(); ++number)
      values.push_back(stringifyFormatName(static_cast<FormatName>(number)));
  else if (key == "precision")
    for (unsigned number = 0; number <= tile::getMaxEnumValForPrecision(); ++number)
      values.push_back(stringifyPrecision(static_cast<tile::Precision>(number)));
  else if (key == "score_kind")
    values = json::Array{"none", "mask", "linear", "nonlinear"};
  else if (key == "rows")
    values = json::Array{1, 2, 4, 8, 16, 32, 64, 128, 192, 256};
  else if (key == "head_dim" || key == "v_dim")
    values = json::Array{64, 128, 256, 512, 1024};
  else
    values = json::Array{false, true};
  return values;
}

/// The values of a list that has some, and else the value itself.
ArrayRef<json::Value> alternativesOf(const json::Value &wanted) {
  const json::Array *list = wanted.getAsArray();
  return list && !list->empty() ? ArrayRef(list->data(), list->size()) : ArrayRef(wanted);
}

/// Why no kernel has all these values; empty if one may.
std::string whyNoMatch(const json::Object &match) {
  for (StringRef key : kKeys)
    for (const json::Value &wanted :
         match.get(key) ? alternativesOf(*match.get(key)) : ArrayRef<json::Value>()) {
      if (key == "score" && !wanted.getAsString())
        return llvm::formatv("'score' is {0}, but must be a string, as mla-tune writes it", wanted);
      if (key != "score" && !llvm::is_contained(valuesOf(key), wanted))
        return llvm::formatv("'{0}' is {1}, but must be one of {2}", key, wanted,
                             json::Value(valuesOf(key)));
    }
  const Target *target = findTarget(match.getString("target").value_or(""));
  auto takesFp4 = [](const Atom &atom) { return atom.lhsType == Number::FP4; };
  if (match.getString("precision") == "fp4" &&
      (match.getString("format").value_or("mxfp4") != "mxfp4" ||
       (target && llvm::none_of(target->atoms, takesFp4))))
    return "precision fp4 is only for the format mxfp4, on a target that multiplies fp4";
  if (std::optional<int64_t> size = match.getInteger("head_dim");
      size && match.getString("op") == "decode" && !llvm::is_contained(kLatentDims, *size))
    return llvm::formatv("no decode has a 'head_dim' of {0}; name another 'op'", *size);
  return "";
}
} // namespace

std::string mla::digestScore(Region &score) {
  if (score.empty())
    return "none";
  std::string text;
  llvm::raw_string_ostream os(text);
  DenseMap<Value, unsigned> numbers;
  auto mention = [&](ValueRange values) {
    for (Value value : values)
      os << ' ' << numbers.try_emplace(value, numbers.size()).first->second << value.getType();
  };
  mention(score.getArguments());
  score.walk([&](Operation *op) {
    os << '\n' << op->getName() << op->getAttrDictionary();
    mention(op->getOperands());
    mention(op->getResults());
  });
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true);
}

tile::ScheduleAttr mla::parseSchedule(StringRef choices, Location loc) {
  std::string cause = "unexpected characters";
  Attribute parsed;
  if (llvm::all_of(choices,
                   [](char c) { return llvm::isAlnum(c) || StringRef("_=, ").contains(c); })) {
    bool first = true;
    ScopedDiagnosticHandler capture(loc.getContext(), [&](Diagnostic &diagnostic) {
      if (std::exchange(first, false))
        cause = diagnostic.str();
    });
    parsed = parseAttribute(("#tile.schedule<" + choices + ">").str(), loc.getContext());
  }
  if (!parsed)
    emitError(loc) << "bad schedule '" << choices << "': " << cause;
  return cast_or_null<tile::ScheduleAttr>(parsed);
}

FailureOr<TuningTable> TuningTable::parse(StringRef text, StringRef name, Location loc) {
  auto refuse = [&] { return emitError(loc) << "tuning table " << name << ": "; };
  text.consume_front("\xEF\xBB\xBF");
  if (text.size() > kMaxBytes || nestsTooDeeply(text))
    return refuse() << "over " << kMaxBytes << " bytes or " << kMaxNesting << " levels deep";
  llvm::Expected<json::Value> root = json::parse(text);
  if (!root)
    return refuse() << llvm::toString(root.takeError());
  const json::Object *top = root->getAsObject();
  if (!top || !top->getInteger("version") || !top->getArray("entries"))
    return refuse() << "expected an object with a 'version' and a list of 'entries'";
  if (*top->getInteger("version") != kVersion)
    return refuse() << "version is " << *top->getInteger("version") << ", but this compiler reads "
                    << kVersion;

  TuningTable table;
  for (auto [number, value] : llvm::enumerate(*top->getArray("entries"))) {
    const json::Object *entry = value.getAsObject();
    if (!entry || !entry->getObject("match") || !entry->getString("schedule"))
      return refuse() << "entry " << number << " needs an object 'match' and a string 'schedule'";
    for (const auto &[key, wanted] : *entry->getObject("match"))
      if (!llvm::is_contained(kKeys, StringRef(key)))
        return refuse() << "entry " << number << " matches on '" << StringRef(key)
                        << "', but the keys are " << llvm::join(ArrayRef(kKeys), ", ");
    tile::ScheduleAttr schedule = parseSchedule(*entry->getString("schedule"), loc);
    tile::ScheduleAttr assumed = parseSchedule(entry->getString("assumes").value_or(""), loc);
    if (!schedule || !assumed)
      return failure();
    table.entries.push_back({*entry->getObject("match"), schedule, assumed});
    table.entries.back().match.try_emplace("op", "decode");
    if (std::string reason = whyNoMatch(table.entries.back().match); !reason.empty())
      emitWarning(loc) << "tuning table " << name << ": entry " << number
                       << " can never match: " << reason;
  }
  return table;
}

FailureOr<TuningTable> TuningTable::builtIn(Location loc) {
  return parse({kBuiltIn, sizeof kBuiltIn}, "(built in)", loc);
}

FailureOr<TuningTable> TuningTable::read(StringRef path, Location loc) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return emitError(loc) << "cannot read tuning table " << path << ": "
                          << file.getError().message();
  return parse((*file)->getBuffer(), path, loc);
}

tile::ScheduleAttr TuningTable::complete(tile::ScheduleAttr schedule,
                                         const json::Object &kernel) const {
  for (const Entry &entry : entries)
    if (llvm::all_of(entry.match,
                     [&](const auto &pair) {
                       return llvm::is_contained(alternativesOf(pair.second),
                                                 *kernel.get(pair.first));
                     }) &&
        schedule.withDefaults(entry.assumed) == entry.assumed.withDefaults(schedule))
      schedule = schedule.withDefaults(entry.schedule);
  return schedule;
}
