//===- Metadata.cpp - The AMDGPU metadata note ----------------------------===//

#include "Object/Metadata.h"

#include "Error.h"

#include "llvm/BinaryFormat/MsgPackReader.h"

namespace mla::sim {
namespace {

namespace msgpack = llvm::msgpack;

/// Walks a MessagePack document without building it.
class Cursor {
public:
  explicit Cursor(std::string_view bytes) : reader(llvm::StringRef(bytes)) {}

  std::string string() { return expect(msgpack::Type::String, "a string").Raw.str(); }

  uint64_t number() {
    msgpack::Object object = next();
    if (object.Kind == msgpack::Type::UInt)
      return object.UInt;
    if (object.Kind != msgpack::Type::Int || object.Int < 0)
      fail("malformed metadata note: expected a size");
    return static_cast<uint64_t>(object.Int);
  }

  /// `visit` must consume one element.
  template <typename Fn>
  void forEachElement(Fn visit) {
    for (size_t left = expect(msgpack::Type::Array, "an array").Length; left != 0; --left)
      visit();
  }

  /// `visit` is given a key and must consume its value.
  template <typename Fn>
  void forEachEntry(Fn visit) {
    for (size_t left = expect(msgpack::Type::Map, "a map").Length; left != 0; --left)
      visit(string());
  }

  void skip() {
    for (uint64_t left = 1; left != 0; --left) {
      msgpack::Object object = next();
      if (object.Kind == msgpack::Type::Array)
        left += object.Length;
      else if (object.Kind == msgpack::Type::Map)
        left += 2 * object.Length;
    }
  }

private:
  msgpack::Object next() {
    msgpack::Object object;
    llvm::Expected<bool> found = reader.read(object);
    if (!found)
      fail("malformed metadata note: ", llvm::toString(found.takeError()));
    if (!*found)
      fail("malformed metadata note: it ends early");
    return object;
  }

  msgpack::Object expect(msgpack::Type kind, const char *what) {
    msgpack::Object object = next();
    if (object.Kind != kind)
      fail("malformed metadata note: expected ", what);
    return object;
  }

  msgpack::Reader reader;
};

KernelArgument parseArgument(Cursor &cursor) {
  KernelArgument argument;
  cursor.forEachEntry([&](const std::string &key) {
    if (key == ".value_kind")
      argument.kind = cursor.string();
    else if (key == ".offset")
      argument.offset = cursor.number();
    else if (key == ".size")
      argument.bytes = cursor.number();
    else
      cursor.skip();
  });
  return argument;
}

std::pair<std::string, KernelMetadata> parseKernel(Cursor &cursor) {
  std::string symbol;
  KernelMetadata kernel;
  cursor.forEachEntry([&](const std::string &key) {
    if (key == ".symbol")
      symbol = cursor.string();
    else if (key == ".kernarg_segment_size")
      kernel.argumentBytes = cursor.number();
    else if (key == ".max_flat_workgroup_size")
      kernel.maxThreads = cursor.number();
    else if (key == ".sgpr_count")
      kernel.sgprs = cursor.number();
    else if (key == ".args")
      cursor.forEachElement([&] { kernel.arguments.push_back(parseArgument(cursor)); });
    else
      cursor.skip();
  });
  return {symbol, kernel};
}

} // namespace

std::map<std::string, KernelMetadata> parseMetadata(std::string_view note) {
  std::map<std::string, KernelMetadata> kernels;
  Cursor cursor(note);
  cursor.forEachEntry([&](const std::string &key) {
    if (key == "amdhsa.kernels")
      cursor.forEachElement([&] { kernels.insert(parseKernel(cursor)); });
    else
      cursor.skip();
  });
  return kernels;
}

} // namespace mla::sim
