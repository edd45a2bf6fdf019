//===- Files.cpp - Mapped input and all-or-nothing output -----------------===//

#include "mla/Safetensors/Files.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace mla::safetensors;
namespace fs = std::filesystem;

static constexpr size_t chunkBytes = size_t{4} << 20;
static constexpr size_t maxStreamBytes = size_t{1} << 30;

static bool failWithErrno(const char *action, const std::string &path, std::string &error) {
  error = std::string("cannot ") + action + " '" + path + "': " + std::strerror(errno);
  return false;
}

static bool readStream(int descriptor, std::vector<std::byte> &contents) {
  std::vector<std::byte> chunk(chunkBytes);
  while (ssize_t count = read(descriptor, chunk.data(), chunk.size())) {
    if (count < 0 && errno != EINTR)
      return false;
    if (count > 0 && contents.size() + count > maxStreamBytes) {
      errno = EFBIG;
      return false;
    }
    contents.insert(contents.end(), chunk.begin(), chunk.begin() + std::max<ssize_t>(count, 0));
  }
  return true;
}

std::unique_ptr<InputFile> InputFile::open(const std::string &path, std::string &error) {
  std::unique_ptr<InputFile> file(new InputFile);
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status = {};
  bool succeeded = descriptor >= 0 && fstat(descriptor, &status) == 0;
  if (succeeded && S_ISREG(status.st_mode) && status.st_size > 0) {
    void *address = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    succeeded = file->mapped = address != MAP_FAILED;
    if (succeeded)
      file->contents = Bytes(static_cast<const std::byte *>(address), status.st_size);
  } else if (succeeded) {
    succeeded = readStream(descriptor, file->streamed);
    file->contents = file->streamed;
  }
  if (!succeeded)
    failWithErrno("read", path, error);
  if (descriptor >= 0)
    close(descriptor);
  return succeeded ? std::move(file) : nullptr;
}

InputFile::~InputFile() {
  if (mapped)
    munmap(const_cast<std::byte *>(contents.data()), contents.size());
}

void InputFile::copyOut(Bytes part, std::byte *destination) const {
  const size_t pageBytes = sysconf(_SC_PAGESIZE);
  for (size_t done = 0; done < part.size(); done += chunkBytes) {
    Bytes chunk = part.subspan(done, std::min(chunkBytes, part.size() - done));
    std::memcpy(destination + done, chunk.data(), chunk.size());
    size_t lead = reinterpret_cast<uintptr_t>(chunk.data()) % pageBytes;
    if (mapped)
      madvise(const_cast<std::byte *>(chunk.data()) - lead, lead + chunk.size(), MADV_DONTNEED);
  }
}

/// Follows symbolic links, so that the file behind one is replaced or created rather than the link.
static std::string resolve(const std::string &path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error)
    return path;
  fs::path dangling = fs::read_symlink(real, error);
  return error ? real.string() : resolve(real.parent_path() / dangling);
}

/// Whoever holds the descriptor would not see a file that took the place of its own.
static bool namesDescriptor(const std::string &path) {
  return path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
}

namespace {
/// Every temporary file of this process. The list only grows, so a signal may walk it at any time.
struct Temporary {
  std::string path;
  const Temporary *earlier;
};
std::atomic<const Temporary *> temporaries;
struct sigaction earlierActions[NSIG];
} // namespace

static void removeTemporaries(int number) {
  for (const Temporary *each = temporaries; each; each = each->earlier)
    unlink(each->path.c_str());
  sigaction(number, &earlierActions[number], nullptr);
  std::raise(number);
}

static void removeOnSignal(const std::string &path) {
  if (!temporaries)
    for (int number : {SIGHUP, SIGINT, SIGTERM})
      if (sigaction(number, nullptr, &earlierActions[number]) == 0 &&
          earlierActions[number].sa_handler != SIG_IGN)
        std::signal(number, removeTemporaries);
  temporaries = new Temporary{path, temporaries};
}

/// Creates a file beside `path` under a name that nothing else has.
static int createBeside(const std::string &path, std::string &temporaryPath) {
  std::string stem = path.substr(0, path.rfind('/') + 1) + ".mla-" + std::to_string(getpid());
  for (unsigned attempt = 0;; ++attempt) {
    std::string candidate = stem + "-" + std::to_string(attempt) + ".tmp";
    removeOnSignal(candidate);
    int descriptor = open(candidate.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0)
      temporaryPath = candidate;
    if (descriptor >= 0 || errno != EEXIST)
      return descriptor;
  }
}

std::unique_ptr<OutputFile> OutputFile::create(const std::string &path, std::string &error) {
  std::unique_ptr<OutputFile> file(new OutputFile);
  struct stat status = {};
  bool exists = stat(path.c_str(), &status) == 0;
  if (exists && (!S_ISREG(status.st_mode) || namesDescriptor(path))) {
    file->path = path;
    file->descriptor = open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC);
  } else if (exists ? access(path.c_str(), W_OK) == 0 : errno == ENOENT) {
    file->path = resolve(path);
    file->descriptor = createBeside(file->path, file->temporaryPath);
    if (exists && file->descriptor >= 0)
      fchmod(file->descriptor, status.st_mode & 0777);
  }
  if (file->descriptor >= 0)
    return file;
  failWithErrno("write", path, error);
  return nullptr;
}

OutputFile::~OutputFile() {
  if (descriptor >= 0)
    close(descriptor);
  if (!temporaryPath.empty())
    unlink(temporaryPath.c_str());
}

bool OutputFile::write(Bytes bytes, std::string &error) {
  while (!bytes.empty()) {
    ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR)
      return failWithErrno("write", path, error);
    bytes = bytes.subspan(std::max<ssize_t>(count, 0));
  }
  return true;
}

bool OutputFile::commit(std::string &error) {
  if (temporaryPath.empty())
    return true;
  if (fsync(descriptor) != 0 || std::rename(temporaryPath.c_str(), path.c_str()) != 0)
    return failWithErrno("write", path, error);
  temporaryPath.clear();
  return true;
}

bool mla::safetensors::saveBytes(const std::string &path, Bytes bytes, std::string &error) {
  std::unique_ptr<OutputFile> file = OutputFile::create(path, error);
  return file && file->write(bytes, error) && file->commit(error);
}

bool mla::safetensors::isSameFile(const std::string &first, const std::string &second) {
  std::error_code error;
  if (fs::status(first, error).type() == fs::file_type::not_found)
    return !first.empty() && !second.empty() && resolve(first) == resolve(second);
  return fs::is_regular_file(first, error) && fs::equivalent(first, second, error);
}
