#include "ReadBack.h"

#include <cstdlib>

extern "C" {
#include "../../Runtime/Elf.h"
#include "../../Runtime/Manifest.h"

/// What the build calls `mlaLastError` in the compiler's copy of the reader.
const char *mlaReaderError();
}

static llvm::Error refuse(const llvm::Twine &reason) {
  return llvm::createStringError("the runtime would not load this object: " + reason);
}

llvm::Error mlac::readBackManifest(const std::string &text) {
  Manifest *manifest = nullptr;
  if (mlaManifestParse(text.c_str(), nullptr, &manifest) != MLA_OK)
    return refuse(mlaReaderError());
  std::free(manifest);
  return llvm::Error::success();
}

llvm::Error mlac::readBackObject(llvm::StringRef image, llvm::StringRef target,
                                 llvm::StringRef manifest) {
  const char *found = nullptr;
  if (mlaElfFindManifest(image.data(), image.size(), &found) != MLA_OK ||
      mlaElfCheckTarget(image.data(), target.str().c_str()) != MLA_OK)
    return refuse(mlaReaderError());
  return manifest == found ? llvm::Error::success() : refuse("its manifest is damaged");
}
