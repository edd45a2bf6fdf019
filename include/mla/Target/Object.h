// From lowered IR to a code object.

#ifndef MLA_TARGET_OBJECT_H
#define MLA_TARGET_OBJECT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlac {

enum class OutputKind { Manifest, LLVMIR, Assembly, Hsaco, Cubin };

/// Translates a module that `--mla-lower` has finished. Writes nothing if it fails. With `remarks`,
/// it also reports each kernel's resources. If it `hurries`, it puts up with small spills.
mlir::LogicalResult translate(mlir::ModuleOp module, OutputKind kind, bool remarks,
                              llvm::raw_ostream &os, bool hurries = false);

/// Has `translate` write line tables, which give the location of the op behind each instruction.
mlir::LogicalResult requestLineTables(mlir::ModuleOp module);

/// Registers what `translate` needs beyond the dialects themselves.
void registerTranslations(mlir::DialectRegistry &registry);

} // namespace mlac

#endif
