// Seeded attention problems, from nothing but the names and types of an entry point's arguments, so
// that any stage gets the same one. Blocks of channels differ in magnitude, pages are shuffled,
// unowned slots hold 0xFF bytes and unused table entries -1. Padding query tokens hold 0xFF too.

#include "MLA/Attention.h"
#include "MLA/Cache.h"

#include <cmath>
#include <numeric>

namespace mlac::eval {
namespace {

using List = std::vector<int64_t>;

/// How many slots, pages or table entries are left unused.
constexpr int64_t kSpare = 3;
/// Per-tensor scales are no powers of two, so that dropping or rounding one shows.
constexpr double kCacheScale = 0.0573, kQueryScale = 0.0311, kOutScale = 0.0143;
/// How many channels have one magnitude.
constexpr int64_t kAlike = 32;

constexpr StringLiteral kPools[] = {"kv", "kv_rope", "k", "v"}, kExtra = "extra_kv";

List offsetsOf(const List &counts, int64_t start = 0) {
  List offsets = {start};
  for (int64_t count : counts)
    offsets.push_back(offsets.back() + count);
  return offsets;
}

class ProblemMaker {
public:
  ProblemMaker(const Entry &entry, const Recipe &recipe, Random &random)
      : entry(entry), lengths(recipe.lengths), qLengths(recipe.qLengths), padding(recipe.padding),
        random(random), types(entry.function->getContext()), pool(typeOf(has("kv") ? "kv" : "k")) {}

  FailureOr<Arrays> make();

private:
  bool has(StringRef name) const { return entry.findArgument(name); }
  MemRefType typeOf(StringRef name) const { return entry.findArgument(name)->getType(); }
  LogicalResult check();
  LogicalResult checkPool(StringRef name);
  Array &add(StringRef name, Type element, ArrayRef<int64_t> shape);
  /// Of the argument's own type of integer or float, if it is of the same kind as `usual`.
  Array &addLike(StringRef name, Type usual, ArrayRef<int64_t> shape);
  void addList(StringRef name, const List &entries);
  void addTable(StringRef name, ArrayRef<List> rows, bool shuffle);
  void addScalar(StringRef name, double value) {
    addLike(name, types.getF32Type(), {}).set(0, value);
  }

  /// Of a tensor, a head or a block of tokens, each within a factor of two of `usual`.
  void addScales(StringRef name, double usual, int64_t heads);

  void placeRagged();
  void placePages(const std::string &prefix = "");
  Row draw(int64_t count, double gain);
  mla::FormatAttr formatOf(StringRef name) const;
  void addCache(StringRef name);
  LogicalResult addQueries();
  void addPerHead(int64_t heads);
  LogicalResult addMask();
  void addBlockMask();
  /// The keys of a request on all ranks. If they are dealt, this cache is the second of about two.
  int64_t countAll(int64_t length) const { return has("cp_rank") ? 2 * length + 1 : length; }

  bool isPaged() const { return !has("kv_indptr") || has("kv_indices"); }
  /// The axes of a pool that make up a slot.
  int64_t slotAxes() const { return isPaged() ? 2 : 1; }
  int64_t pageSize() const { return isPaged() ? pool.getDimSize(1) : 1; }
  int64_t width() const {
    return formatOf(has("kv") ? "kv" : "k").getWidth() +
           (has("kv_rope") ? typeOf("kv_rope").getShape().back() : 0);
  }

  const Entry &entry;
  List lengths, qLengths;
  int64_t padding;
  Random &random;
  Builder types;
  /// Of the keys, or of the extra ones while those are made.
  MemRefType pool;

  Arrays arrays;
  /// The size of the pool's first axis, and the slots of each request.
  int64_t poolLength = 0;
  std::vector<List> slots;
};

LogicalResult ProblemMaker::check() {
  Location loc = entry.function->getLoc();
  if (qLengths.empty())
    qLengths.assign(lengths.size(), 1);
  if (qLengths.size() != lengths.size())
    return emitError(loc) << "--q-lengths has " << qLengths.size() << " entries, but --lengths has "
                          << lengths.size();
  if (!has("qo_indptr") && !has("indices") && qLengths != List(lengths.size(), 1))
    return emitError(loc) << "--q-lengths needs a qo_indptr: without one each token is a request";
  if (padding && !has("qo_indptr"))
    return emitError(loc) << "--padding needs a qo_indptr: without one each token is a request";
  return success(llvm::all_of(
      kPools, [&](StringRef name) { return !has(name) || succeeded(checkPool(name)); }));
}

LogicalResult ProblemMaker::checkPool(StringRef name) {
  Location loc = entry.function->getLoc();
  MemRefType type = typeOf(name);
  int64_t rank = slotAxes() + (type.getRank() <= slotAxes() + 1 ? 1 : 2);
  if (type.getRank() != rank || ShapedType::isDynamicShape(type.getShape().drop_front()) ||
      pageSize() == 0 || (isPaged() && type.getDimSize(1) != pageSize()) || !formatOf(name) ||
      formatOf(name).getPoolElement() != type.getElementType() ||
      formatOf(name).getPoolRow() != type.getShape().back() ||
      (formatOf(name).getTailBytes() && (!isPaged() || rank != 3)))
    return emitError(loc) << name << " is " << type << ", but must be the pool of a cache, of rank "
                          << rank;
  Shape most(type.getShape());
  most.front() = offsetsOf(lengths).back() / pageSize() + lengths.size() + 2 * kSpare;
  return checkSize(loc, name, type, most);
}

Array &ProblemMaker::add(StringRef name, Type element, ArrayRef<int64_t> shape) {
  return arrays.try_emplace(name.str(), element, shape).first->second;
}

Array &ProblemMaker::addLike(StringRef name, Type usual, ArrayRef<int64_t> shape) {
  Type own = has(name) ? typeOf(name).getElementType() : usual;
  return add(name, isa<FloatType>(own) == isa<FloatType>(usual) ? own : usual, shape);
}

void ProblemMaker::addList(StringRef name, const List &entries) {
  Array &list = addLike(name, types.getI32Type(), static_cast<int64_t>(entries.size()));
  for (auto [index, value] : llvm::enumerate(entries))
    list.set(index, value);
}

void ProblemMaker::addTable(StringRef name, ArrayRef<List> rows, bool shuffle) {
  int64_t columns = kSpare;
  for (const List &row : rows)
    columns = std::max<int64_t>(columns, row.size() + kSpare);
  Array &table = addLike(name, types.getI32Type(), {static_cast<int64_t>(rows.size()), columns});
  int64_t index = 0;
  for (List row : rows) {
    row.resize(columns, -1);
    if (shuffle)
      llvm::shuffle(row.begin(), row.end(), random.engine);
    for (int64_t value : row)
      table.set(index++, value);
  }
}

void ProblemMaker::placeRagged() {
  List offsets = offsetsOf(lengths, kSpare);
  for (auto [first, length] : llvm::zip(offsets, lengths)) {
    List &owned = slots.emplace_back(length);
    std::iota(owned.begin(), owned.end(), first);
  }
  poolLength = offsets.back() + kSpare;
  addList("kv_indptr", offsets);
}

void ProblemMaker::placePages(const std::string &prefix) {
  slots.clear();
  List counts, lastLengths;
  for (int64_t length : lengths) {
    counts.push_back(llvm::divideCeil(length, pageSize()));
    lastLengths.push_back(length ? (length - 1) % pageSize() + 1 : 0);
  }
  // Page 0 stays unowned, since a masked look-up gives 0.
  List offsets = offsetsOf(counts), order(offsets.back() + kSpare);
  std::iota(order.begin(), order.end(), 1);
  llvm::shuffle(order.begin(), order.end(), random.engine);
  poolLength = order.size() + 1;
  std::fill(order.end() - kSpare, order.end(), -1);

  std::vector<List> pages, selections;
  for (auto [first, count, length, queries] : llvm::zip(offsets, counts, lengths, qLengths)) {
    pages.emplace_back(&order[first], &order[first + count]);
    List &owned = slots.emplace_back();
    for (int64_t token = 0; token < length; ++token)
      owned.push_back(order[first + token / pageSize()] * pageSize() + token % pageSize());
    selections.insert(selections.end(), queries, owned);
  }
  if (has("indices")) {
    // A length cuts off the last of its row's slots.
    List most;
    for (const List &row : selections)
      most.push_back(static_cast<int64_t>(row.size()));
    addList(prefix + "kv_len", most);
    return addTable(prefix + "indices", selections, /*shuffle=*/true);
  }
  addTable("block_table", pages, /*shuffle=*/false);
  addList("kv_len", lengths);
  addList("kv_indptr", offsets);
  addList("kv_indices", order);
  addList("kv_last_page_len", lastLengths);
}

/// Gaussian values, each block of which has a magnitude of its own: a quarter of `gain` to twice
/// it.
Row ProblemMaker::draw(int64_t count, double gain) {
  Row values(count);
  double magnitude = 0;
  for (auto [index, value] : llvm::enumerate(values)) {
    if (index % kAlike == 0)
      magnitude = std::ldexp(gain, random.between(-2, 1));
    value = static_cast<float>(magnitude * std::clamp(random.gaussian(), -4.0, 4.0));
  }
  return values;
}

/// Where neither a cache nor an attribute says, the types tell which name the format has.
mla::FormatAttr ProblemMaker::formatOf(StringRef name) const {
  BlockArgument tensor = entry.findArgument(name)->value;
  for (Operation *user : tensor.getUsers())
    if (auto cache = dyn_cast<mla::CacheOp>(user))
      return cache.getRowFormat();
  if (auto said = func::FuncOp(entry.function)
                      .getArgAttrOfType<mla::FormatAttr>(tensor.getArgNumber(), mla::kFormatAttr))
    return said;
  using Name = mla::FormatName;
  MemRefType type = typeOf(name);
  Type element = type.getElementType();
  Name ofBytes = has((name + "_scale").str()) ? Name::mxfp4 : Name::fp8_block;
  Name format = element.isBF16()      ? Name::bf16
                : element.isF16()     ? Name::fp16
                : element.isInteger() ? ofBytes
                                      : Name::fp8;
  type.getContext()->loadDialect<mla::MLADialect>();
  return mla::FormatAttr::named(type.getContext(), format,
                                type.getShape().back() * (format == Name::mxfp4 ? 2 : 1));
}

void ProblemMaker::addScales(StringRef name, double usual, int64_t heads) {
  int64_t rank = has(name) ? typeOf(name).getRank() : 0, longest = 0;
  if (!rank)
    return addScalar(name, usual);
  for (int64_t length : llvm::concat<int64_t>(lengths, qLengths))
    longest = std::max(longest, length);
  Shape shape = {static_cast<int64_t>(lengths.size()), heads, longest};
  if (rank == 1)
    shape = {std::clamp<int64_t>(typeOf(name).getDimSize(0), 1, heads)};
  Array &scales = addLike(name, types.getF32Type(), shape);
  for (int64_t index = 0; index < scales.size(); ++index)
    scales.set(index, usual * static_cast<double>(random.between(50, 200)) / 100);
}

void ProblemMaker::addCache(StringRef name) {
  mla::FormatAttr format = formatOf(name);
  std::string scaleName = (name + "_scale").str();
  MemRefType stored = typeOf(name);
  Shape shape(stored.getShape());
  shape.front() = poolLength;
  int64_t heads = stored.getRank() > slotAxes() + 1 ? shape[slotAxes()] : 1,
          pageRows = pageSize() * heads;
  int64_t pageBytes = pageRows * (format.getRowBytes() + format.getTailBytes()),
          scaleBytes = format.getBytes(mla::Place::scale);
  uint8_t *pages = add(name, stored.getElementType(), shape).bytes.data(), *scales = nullptr;
  if (scaleBytes) {
    // An open row length is rounded up to where it suits any alignment.
    int64_t declared =
        has(scaleName) && typeOf(scaleName).getRank() ? typeOf(scaleName).getShape().back() : 0;
    scaleBytes = shape.back() =
        declared >= scaleBytes ? declared : llvm::alignTo(scaleBytes, kAccessBytes);
    scales = add(scaleName, types.getI8Type(), shape).bytes.data();
  } else {
    addScales(scaleName, kCacheScale, heads);
  }
  double gain = format.getScaling() == mla::Scaling::none ? 1 : 1 / kCacheScale;
  for (const List &owned : slots) {
    for (int64_t slot : owned) {
      for (int64_t row = slot * heads; row < (slot + 1) * heads; ++row) {
        TokenBytes bytes = TokenBytes::inPage(format, pages + row / pageRows * pageBytes, pageRows,
                                              row % pageRows);
        bytes.scale = scales + row * scaleBytes;
        encodeToken(format, bytes, draw(format.getWidth(), gain));
      }
    }
  }
}

LogicalResult ProblemMaker::addQueries() {
  List offsets = offsetsOf(qLengths);
  addList("qo_indptr", offsets);
  addScalar("out_scale", kOutScale);
  addScalar("sm_scale", 1 / std::sqrt(width()));
  for (StringRef name : {"q", "q_rope"}) {
    const Argument *argument = entry.findArgument(name);
    if (!argument)
      continue;
    MemRefType type = argument->getType();
    Location loc = argument->value.getLoc();
    bool hasSequences = type.getRank() == 4 && type.isDynamicDim(1);
    ArrayRef<int64_t> row = type.getShape().take_back(2);
    if (type.getRank() != 3 + hasSequences || ShapedType::isDynamicShape(row) ||
        !(isa<FloatType>(type.getElementType()) || type.getElementType().isSignedInteger(8)))
      return emitError(loc)
             << name << " is " << type
             << ", but must be floats of [tokens, heads, channels], the last two static";
    Shape shape = {offsets.back() + padding, row[0], row[1]};
    if (hasSequences) {
      int64_t sequences = shape[0] % 2 ? 1 : 2;
      shape = {sequences, shape[0] / sequences, row[0], row[1]};
    }
    if (failed(checkSize(loc, name, type, shape)))
      return failure();
    Array &queries = add(name, type.getElementType(), shape);
    for (auto [index, value] : llvm::enumerate(
             draw(offsets.back() * row[0] * row[1], has("q_scale") ? 1 / kQueryScale : 1)))
      writeBits(queries.bytes.data(), index, widthOf(type), saturate(value, queries.element));
    if (name == "q")
      addScales("q_scale", kQueryScale, row[0]);
  }
  return success();
}

/// Slopes of [requests, heads] differ from one request to the next.
void ProblemMaker::addPerHead(int64_t heads) {
  Shape shape = {heads};
  if (has("alibi_slopes") && typeOf("alibi_slopes").getRank() == 2)
    shape.insert(shape.begin(), static_cast<int64_t>(lengths.size()));
  Array &sinks = addLike("sinks", types.getF32Type(), heads);
  for (int64_t head = 0; head < heads; ++head)
    sinks.set(head, 4 + 2 * random.gaussian());
  Array &slopes = addLike("alibi_slopes", types.getF32Type(), shape);
  for (int64_t index = 0; index < slopes.size(); ++index) {
    int64_t request = index / heads, head = index % heads;
    slopes.set(index, std::exp2(-8.0 * (head + 1) / heads) / (1 + request));
  }
}

/// The sizes of blocks are in no type, so this lists enough for small ones. Each block of keys is
/// partial, whole or hidden, and they come in any order.
void ProblemMaker::addBlockMask() {
  constexpr int64_t kLeastBlock = 16, kMostBlocks = 64;
  if (!has("kv_blocks") || typeOf("kv_blocks").getRank() != 4 ||
      typeOf("kv_blocks").isDynamicDim(1))
    return;
  auto blocksOf = [&](const List &counts) {
    int64_t most = counts.empty() ? 0 : *llvm::max_element(counts);
    return std::min(most / kLeastBlock + 1, kMostBlocks);
  };
  Shape shape = {std::max<int64_t>(lengths.size(), 1), typeOf("kv_blocks").getDimSize(1),
                 blocksOf(qLengths), blocksOf(lengths)};
  Array *counts[2], *lists[2];
  for (auto [kind, prefix] : llvm::enumerate(std::array<std::string, 2>{"", "full_"})) {
    counts[kind] = &add(prefix + "kv_num_blocks", types.getI32Type(), ArrayRef(shape).drop_back());
    lists[kind] = &add(prefix + "kv_blocks", types.getI32Type(), shape);
  }
  List order(shape[3]);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t row = 0; row < counts[0]->size(); ++row) {
    llvm::shuffle(order.begin(), order.end(), random.engine);
    int64_t used[3] = {};
    for (int64_t block : order)
      if (int64_t kind = random.between(0, 2); kind < 2)
        lists[kind]->set(row * shape[3] + used[kind]++, block);
    for (int kind : {0, 1})
      counts[kind]->set(row, used[kind]);
  }
}

/// A row for each query token and a column for each key of the longest request. A quarter is 0.
LogicalResult ProblemMaker::addMask() {
  const Argument *mask = entry.findArgument("mask");
  if (!mask || mask->getType().getRank() != 2 || !mask->getType().getElementType().isInteger(8))
    return success();
  Shape shape = {offsetsOf(qLengths).back() + padding, 0};
  for (int64_t length : lengths)
    shape[1] = std::max(shape[1], countAll(length));
  if (failed(checkSize(mask->value.getLoc(), "mask", mask->getType(), shape)))
    return failure();
  for (uint8_t &byte : add("mask", types.getI8Type(), shape).bytes)
    byte = random.between(0, 3) > 0;
  return success();
}

FailureOr<Arrays> ProblemMaker::make() {
  if (failed(check()) || failed(addQueries()))
    return failure();
  if (isPaged())
    placePages();
  else
    placeRagged();
  for (StringRef name : kPools)
    if (has(name))
      addCache(name);
  if (has(kExtra) && has("indices")) {
    pool = typeOf(kExtra);
    if (failed(checkPool(kExtra)))
      return failure();
    placePages("extra_");
    addCache(kExtra);
  }
  if (has("q"))
    addPerHead(typeOf("q").getShape().end()[-2]);
  List all;
  for (int64_t length : lengths)
    all.push_back(countAll(length));
  addList("cp_kv_len", all);
  addList("cp_rank", {1});
  addBlockMask();
  if (failed(addMask()))
    return failure();
  std::erase_if(arrays, [&](const auto &named) { return !has(named.first); });
  return std::move(arrays);
}

} // namespace

FailureOr<Arrays> makeAttentionInputs(const Entry &entry, const Recipe &recipe, Random &random) {
  auto has = [&](StringRef name) { return entry.findArgument(name) != nullptr; };
  if (has("x") || !(has("kv") || has("k")) ||
      !(has("kv_indptr") || has("block_table") || has("indices")))
    return Arrays();
  return ProblemMaker(entry, recipe, random).make();
}

} // namespace mlac::eval
