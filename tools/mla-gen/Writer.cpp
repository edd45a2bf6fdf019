#include "Writer.h"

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
  return text + ", strided<[" + llvm::join(strides, ", ") + ", 1]>>";
}

std::string Writer::argument(llvm::StringRef name, const std::string &type, bool named) {
  arguments.push_back(
      ("%" + name + ": " + type + (named ? " {host.name = \"" + name.str() + "\"}" : "")).str());
  return type;
}

void Writer::cache(const Options &options, bool exactScales) {
  constexpr int kBlockRowBytes = 656, kMXBlock = 32;
  std::string format = options.format == "fp8-block" ? "fp8_block" : options.format;
  int width = options.latent + options.rope;
  bool paged = options.isPaged();
  auto pool = [&](int row, llvm::StringRef element, size_t free) {
    return paged ? memref({-1, options.pageSize, row}, element, free) : memref({-1, row}, element);
  };
  int row = format == "mxfp4" ? width / 2 : format == "fp8_block" ? kBlockRowBytes : width;
  std::string type = argument("kv", pool(row,
                                         format == "bf16"   ? "bf16"
                                         : format == "fp16" ? "f16"
                                         : format == "fp8"  ? "f8E4M3FN"
                                                            : "i8",
                                         1));
  std::string scale;
  std::string blockScales = paged ? pool(-1, "i8", 2) : memref({-1, -1}, "i8", 1);
  if (exactScales)
    blockScales = pool(width / kMXBlock, "i8", 0);
  if (format == "fp8" || format == "mxfp4")
    scale = " scale(%kv_scale : " +
            argument("kv_scale", format == "fp8" ? "memref<f32>" : blockScales) + ")";
  line("%cache = mla.cache {0} %kv{1} : {2}", format, scale, type);
}

void Writer::cachesWithHeads(const Options &options) {
  for (auto [name, width] : {std::pair("k", options.headDim), {"v", options.getVDim()}}) {
    llvm::SmallVector<int> shape = {-1, options.getKVHeads(), width};
    if (options.isPaged())
      shape.insert(shape.begin() + 1, options.pageSize);
    line("%{0}_cache = mla.cache {1} %{0} heads : {2}", name, options.format,
         argument(name, memref(shape, options.getWideType(), shape.size() - 1)));
  }
}

std::string Writer::finish(llvm::StringRef name) const {
  return ("func.func @" + name + "(\n    " + llvm::join(arguments, ",\n    ") + ") {\n" + body +
          "  return\n}\n")
      .str();
}
