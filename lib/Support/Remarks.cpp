#include "mla/Support/Remarks.h"

#include "mlir/IR/Remarks.h"

using namespace mlir;

bool mlac::remarkMissed(Location loc, StringRef pass, StringRef name, const Twine &reason) {
  auto missed = remark::missed(loc, remark::RemarkOpts::name(name).category(pass));
  if (!missed)
    return false;
  missed << remark::reason("{0}", reason.str());
  return true;
}

void mlac::remarkAlways(Location loc, StringRef pass, StringRef name, const Twine &reason) {
  if (!remarkMissed(loc, pass, name, reason))
    emitRemark(loc, reason.str());
}
