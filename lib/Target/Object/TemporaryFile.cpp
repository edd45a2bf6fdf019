#include "Backend.h"

#include "llvm/Support/MemoryBuffer.h"

using namespace mlac;

llvm::Error TemporaryFile::create(StringRef suffix, StringRef contents) {
  int descriptor = -1;
  llvm::SmallString<128> created;
  if (std::error_code error =
          llvm::sys::fs::createTemporaryFile("mla", suffix, descriptor, created))
    return llvm::createStringError("cannot create a temporary file: " + error.message());
  name = created.str();
  remover.setFile(name);
  llvm::raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  os << contents;
  os.close();
  std::error_code error = os.error();
  os.clear_error();
  return error ? llvm::createFileError(name, error) : llvm::Error::success();
}

llvm::Expected<std::string> TemporaryFile::read() const {
  auto file = llvm::MemoryBuffer::getFile(name);
  if (!file)
    return llvm::createFileError(name, file.getError());
  return (*file)->getBuffer().str();
}
