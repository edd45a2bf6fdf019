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

Writer::Writer(const Options &options, mlir::MLIRContext &context)
    : options(options), context(context) {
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

void Writer::fail(const llvm::Twine &cause) {
  if (!std::exchange(failed, true))
    refuse(cause);
}

std::optional<std::string> Writer::finish() const {
  if (failed)
    return std::nullopt;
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
