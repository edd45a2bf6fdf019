#ifndef MLA_DIALECT_TILE_IR_VERSION_H
#define MLA_DIALECT_TILE_IR_VERSION_H

#include "mlir/Bytecode/BytecodeImplementation.h"

namespace mlac::tile {

/// Gives a dialect's bytecode a version, which tells the reader of a `Tile_AddedProp` that the
/// property is there.
struct BytecodeVersion : mlir::BytecodeDialectInterface {
  explicit BytecodeVersion(mlir::Dialect *dialect) : BytecodeDialectInterface(dialect) {}
  static constexpr uint64_t kCurrent = 1;

  void writeVersion(mlir::DialectBytecodeWriter &writer) const override {
    writer.writeVarInt(kCurrent);
  }

  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const override {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version == kCurrent)
      return std::make_unique<mlir::DialectVersion>();
    reader.emitError() << "dialect " << getDialect()->getNamespace() << " has version " << version
                       << ", but this compiler reads " << kCurrent;
    return nullptr;
  }
};

} // namespace mlac::tile

#endif
