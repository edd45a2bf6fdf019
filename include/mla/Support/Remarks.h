// How a pass says that it takes a slow way, and why. These are MLIR's "missed" remarks, with the
// pass as their category. docs/remarks.md lists them.

#ifndef MLA_SUPPORT_REMARKS_H
#define MLA_SUPPORT_REMARKS_H

#include "mlir/IR/Remarks.h"

namespace mlac {

/// For a fallback that a well-tuned kernel may have too. Reported only if `--remarks-filter-missed`
/// or `--remarks-filter` matches `pass`; returns whether it was.
inline bool remarkMissed(mlir::Location loc, llvm::StringRef pass, llvm::StringRef name,
                         const llvm::Twine &reason) {
  auto remark = mlir::remark::missed(loc, mlir::remark::RemarkOpts::name(name).category(pass));
  if (!remark)
    return false;
  remark << mlir::remark::reason("{0}", reason.str());
  return true;
}

/// For a fallback that the user did not mean, and can avoid by changing the source or the schedule.
/// Where no filter asks for it, it is a plain remark. No built-in schedule may draw one.
inline void remarkAlways(mlir::Location loc, llvm::StringRef pass, llvm::StringRef name,
                         const llvm::Twine &reason) {
  if (!remarkMissed(loc, pass, name, reason))
    mlir::emitRemark(loc, reason.str());
}

} // namespace mlac

#endif
