#include "Writer.h"

#include "Flags.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlac::gen;

std::string mlac::gen::memref(llvm::ArrayRef<int> shape, llvm::StringRef element, size_t free) {
  std::string text = "memref<";
  for (int size : shape)
    text += (size == -1 ? "?" : std::to_string(size)) + "x";
  text += element;
  if (!free)
    return text + ">";
  llvm::SmallVector<std::string> strides(free, "?");
  if (free + 1 < shape.size())
    strides.push_back(std::to_string(shape.back()));
  if (free < shape.size())
    strides.push_back("1");
  return text + ", strided<[" + llvm::join(strides, ", ") + "]>>";
}

Writer::Writer(const Options &options) : options(options) {
  llvm::SplitString(options.types, choices, ",");
}

std::string Writer::argument(llvm::StringRef name, const std::string &type, bool named) {
  arguments.push_back(
      ("%" + name + ": " + type + (named ? " {host.name = \"" + name.str() + "\"}" : "")).str());
  return types[name] = type;
}

std::string Writer::elements(llvm::StringRef name, llvm::ArrayRef<int> shape, llvm::StringRef usual,
                             bool named) {
  llvm::SmallVector<llvm::StringRef> allowed = {"i32", "i64"};
  if (usual != "i32")
    allowed = {"f32", "bf16", "f16", "f64"};
  const auto *choice = llvm::find_if(choices, [&](llvm::StringRef each) {
    return each.split(':').first == name && llvm::is_contained(allowed, each.split(':').second);
  });
  if (choice != choices.end() && llvm::is_contained(allowed, usual)) {
    usual = choice->split(':').second;
    choices.erase(choice);
  }
  size_t free = options.strided || shape.empty() ? shape.size() : shape.size() - 1;
  return argument(name, memref(shape, usual, free), named);
}

std::string Writer::list(llvm::StringRef name) {
  std::string type = elements(name, -1, "i32");
  return ("%" + name + (type == memref(-1, "i32") ? "" : " : " + type)).str();
}

std::string Writer::scalar(llvm::StringRef name) {
  std::string type = elements(name, {}, "f32");
  return type == memref({}, "f32") ? "%" + name.str() : ("(%" + name + " : " + type + ")").str();
}

void Writer::cache(bool exactScales) {
  constexpr int kBlockRowBytes = 656, kMXBlock = 32;
  std::string format = options.format == "fp8-block" ? "fp8_block" : options.format;
  const char *element = format == "fp8"      ? "f8E4M3FN"
                        : options.isNarrow() ? "i8"
                                             : options.getWideType();
  llvm::SmallVector<int> slots = {-1};
  if (options.isPaged())
    slots.push_back(options.pageSize);
  if (options.kvHeads)
    slots.push_back(options.kvHeads);
  auto pool = [&](int row, llvm::StringRef stored, size_t free) {
    llvm::SmallVector<int> shape = slots;
    shape.push_back(row);
    return memref(shape, stored, free);
  };
  // A row whose stride is known takes no multiplication to find.
  bool anyStrides = options.strided || options.kvHeads || options.splitCache;
  size_t free = anyStrides ? slots.size() : options.isPaged();

  int width = options.latent + options.rope;
  std::string name = "kv", type;
  if (options.splitCache) {
    std::string latent = argument("kv", pool(options.latent, element, free));
    std::string rope = argument("kv_rope", pool(options.rope, element, free));
    name = "pool";
    type = pool(width, element, 0);
    line("%pool = mla.concat %kv, %kv_rope : {0}, {1}", latent, rope);
    line("    -> {0}", type);
  } else {
    int row = format == "mxfp4" ? width / 2 : format == "fp8_block" ? kBlockRowBytes : width;
    type = argument("kv", pool(row, element, free));
  }

  std::string scale;
  if (format == "fp8")
    scale = elements("kv_scale", {}, "f32");
  if (format == "mxfp4")
    scale = argument("kv_scale",
                     exactScales ? pool(width / kMXBlock, "i8", 0) : pool(-1, "i8", slots.size()));
  line("%cache = mla.cache {0} %{1}{2}{3} : {4}", format, name, options.kvHeads ? " heads" : "",
       scale.empty() ? "" : " scale(%kv_scale : " + scale + ")", type);
}

void Writer::cachesWithHeads() {
  for (auto [name, width] : {std::pair("k", options.headDim), {"v", options.getVDim()}}) {
    llvm::SmallVector<int> shape = {-1, options.getKVHeads(), width};
    if (options.isPaged())
      shape.insert(shape.begin() + 1, options.pageSize);
    line("%{0}_cache = mla.cache {1} %{0} heads : {2}", name, options.format,
         argument(name, memref(shape, options.getWideType(), shape.size() - 1)));
  }
}

std::optional<std::string> Writer::finish() const {
  if (!choices.empty()) {
    refuse("--types has " + choices.front() +
           ", but takes each of this kernel's tensors of indices once, with i32 or i64, and of "
           "scales, sinks or slopes, with f32, bf16, f16 or f64");
    return std::nullopt;
  }
  std::string name = options.op;
  llvm::replace(name, '-', '_');
  return "func.func @" + name + "(\n    " + llvm::join(arguments, ",\n    ") + ") {\n" + body +
         "  return\n}\n";
}
