// How a pass says that it takes a slow way, and why. These are MLIR's "missed" remarks, with the
// pass as their category. docs/remarks.md lists them.

#ifndef MLA_SUPPORT_REMARKS_H
#define MLA_SUPPORT_REMARKS_H

#include "mlir/IR/Location.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlac {

/// For a fallback that a well-tuned kernel may have too. Reported only if `--remarks-filter-missed`
/// or `--remarks-filter` matches `pass`; returns whether it was.
bool remarkMissed(mlir::Location loc, llvm::StringRef pass, llvm::StringRef name,
                  const llvm::Twine &reason);

/// For a fallback that the user did not mean, and can avoid by changing the source or the schedule.
/// Where no filter asks for it, it is a plain remark. No built-in schedule may draw one.
void remarkAlways(mlir::Location loc, llvm::StringRef pass, llvm::StringRef name,
                  const llvm::Twine &reason);

} // namespace mlac

#endif
