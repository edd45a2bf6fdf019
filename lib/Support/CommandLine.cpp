#include "mla/Support/CommandLine.h"

#include "llvm/Support/CommandLine.h"

namespace cl = llvm::cl;

void mlac::hideLLVMFlags() {
  auto isGeneric = [](cl::OptionCategory *category) {
    return category->getName() == "Generic Options" || category->getName() == "Color Options";
  };
  for (const auto &entry : cl::getRegisteredOptions())
    if (cl::Option *flag = entry.second;
        flag->getOptionHiddenFlag() == cl::NotHidden && llvm::none_of(flag->Categories, isGeneric))
      flag->setHiddenFlag(cl::Hidden);
}
