#ifndef MLA_LIB_TARGET_OBJECT_MANIFEST_H
#define MLA_LIB_TARGET_OBJECT_MANIFEST_H

#include "mla/Target/Target.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlac {

/// The module's entry points as the text that the runtime reads; see docs/object-format.md.
FailureOr<std::string> writeManifest(ModuleOp module, const Target &target);

} // namespace mlac

#endif
