//===- CodeObject.cpp - A code object, loaded as a GPU's loader would -----===//

#include "Object/CodeObject.h"

#include "Error.h"
#include "Hardware.h"

#include "llvm/BinaryFormat/ELF.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace mla::sim {

using namespace llvm::ELF;

namespace {

constexpr uint64_t maxImageBytes = uint64_t{256} << 20;
constexpr uint64_t maxCodeBytes = uint64_t{4} << 20;
constexpr uint64_t maxArgumentBytes = uint64_t{1} << 20;
constexpr uint32_t maxScratchBytesPerLane = 128 * 1024;
constexpr uint32_t dynamicStackBytes = 16 * 1024;
constexpr uint64_t pageBytes = 4096;
/// A kernel that preloads arguments starts with code for firmware that cannot, which is skipped.
constexpr uint64_t preloadFallbackBytes = 256;

struct Descriptor {
  uint32_t ldsBytes;
  uint32_t scratchBytes;
  uint32_t argumentBytes;
  uint32_t reserved0;
  uint64_t entryOffset;
  std::array<uint32_t, 5> reserved1;
  uint32_t resources3;
  uint32_t resources1;
  uint32_t resources2;
  uint16_t properties;
  uint16_t preload;
  uint32_t reserved2;
};
static_assert(sizeof(Descriptor) == 64);

constexpr unsigned field(uint32_t word, unsigned first, unsigned bits) {
  return (word >> first) & ((1U << bits) - 1);
}

bool fits(uint64_t offset, uint64_t bytes, uint64_t size) {
  return offset <= size && bytes <= size - offset;
}

std::string_view stringAt(std::string_view table, size_t offset) {
  return table.substr(offset, table.find('\0', offset) - offset);
}

Kernel describeKernel(std::string_view name, uint64_t address, const Descriptor &descriptor) {
  Kernel kernel;
  kernel.name = name;
  kernel.preloadedDwords = field(descriptor.preload, 0, 7);
  kernel.firstPreloadedDword = field(descriptor.preload, 7, 9);
  kernel.entry =
      address + descriptor.entryOffset + (kernel.preloadedDwords != 0 ? preloadFallbackBytes : 0);
  kernel.ldsBytes = descriptor.ldsBytes;
  if (descriptor.scratchBytes > maxScratchBytesPerLane)
    fail("kernel '", name, "' asks for ", descriptor.scratchBytes,
         " bytes of scratch a lane; the limit is ", maxScratchBytesPerLane);
  kernel.scratchBytesPerLane =
      descriptor.scratchBytes + field(descriptor.properties, 11, 1) * dynamicStackBytes;

  unsigned registers = (field(descriptor.resources1, 0, 6) + 1) * 8;
  kernel.vgprs = std::min((field(descriptor.resources3, 0, 6) + 1) * 4, registers);
  kernel.agprs = std::min(registers - kernel.vgprs, numNamedRegisters);
  kernel.mode = field(descriptor.resources1, 12, 8) | field(descriptor.resources1, 21, 1) << 8 |
                field(descriptor.resources1, 23, 1) << 9 |
                field(descriptor.resources1, 26, 1) << 23;

  kernel.userSgprMask = field(descriptor.properties, 0, 7);
  kernel.userSgprCount = field(descriptor.resources2, 1, 5);
  if (kernel.preloadedDwords > kernel.userSgprCount)
    fail("kernel '", name, "' preloads ", kernel.preloadedDwords, " argument dwords into ",
         kernel.userSgprCount, " SGPRs");
  for (unsigned axis = 0; axis < 3; ++axis)
    kernel.wantsWorkgroupId[axis] = field(descriptor.resources2, 7 + axis, 1) != 0;
  kernel.wantsWorkgroupInfo = field(descriptor.resources2, 10, 1) != 0;
  kernel.metadata.argumentBytes = descriptor.argumentBytes;
  return kernel;
}

void checkArguments(const Kernel &kernel) {
  uint64_t size = kernel.metadata.argumentBytes;
  if (size > maxArgumentBytes)
    fail("kernel '", kernel.name, "' has ", size, " bytes of arguments; the limit is ",
         maxArgumentBytes);
  for (const KernelArgument &argument : kernel.metadata.arguments)
    if (!fits(argument.offset, argument.bytes, maxArgumentBytes))
      fail("kernel '", kernel.name, "' has an argument of ", argument.bytes, " bytes at offset ",
           argument.offset, "; the limit is ", maxArgumentBytes);
}

} // namespace

const Chip *chipOf(std::string_view file) {
  Elf64_Ehdr header{};
  if (file.size() < sizeof header)
    return nullptr;
  std::memcpy(&header, file.data(), sizeof header);
  if (!header.checkMagic() || header.e_machine != EM_AMDGPU)
    return nullptr;
  auto chip = std::ranges::find(chips(), header.e_flags & EF_AMDGPU_MACH, &Chip::elfMachine);
  return chip == chips().end() ? nullptr : &*chip;
}

/// Bounds-checked access to the parts of an ELF file.
class CodeObject::Reader {
public:
  Reader(const Chip &chip, std::string_view file) : file(file) {
    if (!file.starts_with("\177ELF"))
      fail("not a code object: it does not start with the ELF magic number");
    auto header = table<Elf64_Ehdr>(0, 1, "ELF header").front();
    if (header.getFileClass() != ELFCLASS64 || header.getDataEncoding() != ELFDATA2LSB ||
        header.e_machine != EM_AMDGPU)
      fail("not an AMD GPU code object: its ELF machine is ", header.e_machine, ", expected ",
           unsigned{EM_AMDGPU});
    if (const Chip *found = chipOf(file); found != &chip)
      fail("the code object is for another GPU: its chip number is ",
           hex(header.e_flags & EF_AMDGPU_MACH),
           found != nullptr ? concat(" (", found->name, ")") : "", ", expected ",
           hex(chip.elfMachine), " (", chip.name, ")");
    if (header.e_type != ET_DYN)
      fail("the code object is not linked: its ELF type is ", header.e_type,
           ", expected a shared object (link it with ld.lld -shared)");
    segments = table<Elf64_Phdr>(header.e_phoff, header.e_phnum, "program headers");
    sections = table<Elf64_Shdr>(header.e_shoff, header.e_shnum, "section headers");
    sectionNames = header.e_shstrndx;
    readSymbols();
  }

  std::string_view bytes(uint64_t offset, uint64_t size, const char *what) const {
    if (!fits(offset, size, file.size()))
      fail("truncated code object: its ", what, " (", size, " bytes at offset ", offset,
           ") would pass its end at ", file.size());
    return file.substr(offset, size);
  }

  template <typename T>
  std::vector<T> table(uint64_t offset, uint64_t count, const char *what) const {
    std::string_view raw = bytes(offset, count * sizeof(T), what);
    std::vector<T> entries(count);
    std::ranges::copy(raw, reinterpret_cast<char *>(entries.data()));
    return entries;
  }

  template <typename T>
  std::vector<T> table(const Elf64_Shdr &section, const char *what) const {
    return table<T>(section.sh_offset, section.sh_size / sizeof(T), what);
  }

  std::string_view name(const Elf64_Sym &symbol) const {
    if (symbol.st_name >= names.size())
      fail("malformed code object: a symbol's name lies outside the string table");
    return stringAt(names, symbol.st_name);
  }

  std::map<std::string, KernelMetadata> metadata() const {
    std::map<std::string, KernelMetadata> kernels;
    auto padded = [](uint64_t size) { return (size + 3) / 4 * 4; };
    for (const Elf64_Shdr &section : sections) {
      if (section.sh_type != SHT_NOTE)
        continue;
      uint64_t end = section.sh_offset + bytes(section.sh_offset, section.sh_size, "notes").size();
      for (uint64_t at = section.sh_offset; at + sizeof(Elf64_Nhdr) <= end;) {
        auto note = table<Elf64_Nhdr>(at, 1, "note").front();
        std::string_view owner = bytes(at + sizeof note, note.n_namesz, "note");
        at += sizeof note + padded(note.n_namesz);
        if (note.n_type == NT_AMDGPU_METADATA && owner.starts_with("AMDGPU"))
          kernels.merge(parseMetadata(bytes(at, note.n_descsz, "metadata note")));
        at += padded(note.n_descsz);
      }
    }
    return kernels;
  }

  /// The contents of those that have a name, lie within the file and are not compressed.
  std::map<std::string_view, std::string_view> sectionsByName() const {
    auto contents = [&](const Elf64_Shdr &section) {
      bool isReadable = fits(section.sh_offset, section.sh_size, file.size()) &&
                        (section.sh_flags & SHF_COMPRESSED) == 0;
      return isReadable ? file.substr(section.sh_offset, section.sh_size) : std::string_view();
    };
    std::string_view strings =
        sectionNames < sections.size() ? contents(sections[sectionNames]) : "";
    std::map<std::string_view, std::string_view> named;
    for (const Elf64_Shdr &section : sections)
      if (section.sh_name < strings.size())
        named[stringAt(strings, section.sh_name)] = contents(section);
    return named;
  }

  std::vector<Elf64_Phdr> segments;
  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols;

private:
  void readSymbols() {
    auto section = std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
    if (section == sections.end() || section->sh_link >= sections.size())
      fail("malformed code object: it has no dynamic symbol table");
    symbols = table<Elf64_Sym>(*section, "symbol table");
    const Elf64_Shdr &strings = sections[section->sh_link];
    names = bytes(strings.sh_offset, strings.sh_size, "string table");
  }

  std::string_view file;
  std::string_view names;
  size_t sectionNames = 0;
};

CodeObject::CodeObject(const Chip &chip, std::string_view file) : storage(nullptr, std::free) {
  Reader reader(chip, file);
  loadSegments(reader);
  relocate(reader);
  findKernels(reader);
  lineTable = LineTable(reader.sectionsByName());
}

void CodeObject::loadSegments(const Reader &reader) {
  std::vector<std::string_view> contents;
  uint64_t end = 0;
  for (const Elf64_Phdr &header : reader.segments) {
    if (header.p_type != PT_LOAD || header.p_memsz == 0)
      continue;
    if (header.p_vaddr < end || header.p_filesz > header.p_memsz ||
        !fits(header.p_vaddr, header.p_memsz, maxImageBytes))
      fail("malformed code object: the segment of ", header.p_memsz, " bytes at ",
           hex(header.p_vaddr), " is out of order or too large");
    end = header.p_vaddr + header.p_memsz;
    contents.push_back(reader.bytes(header.p_offset, header.p_filesz, "segment"));
    loaded.push_back({.offset = header.p_vaddr,
                      .bytes = header.p_memsz,
                      .writable = (header.p_flags & PF_W) != 0});
    if ((header.p_flags & PF_X) != 0)
      text = {.offset = header.p_vaddr, .bytes = header.p_filesz};
  }
  if (text.bytes == 0 || text.bytes > maxCodeBytes)
    fail("the code object has ", text.bytes, " bytes of code; expected 1 to ", maxCodeBytes);

  size_t space = end + pageBytes;
  storage.reset(static_cast<uint8_t *>(std::calloc(space, 1)));
  void *start = storage.get();
  if (start == nullptr)
    throw std::bad_alloc();
  image = {static_cast<uint8_t *>(std::align(pageBytes, end, start, space)), end};
  for (size_t i = 0; i < loaded.size(); ++i)
    std::ranges::copy(contents[i], &image[loaded[i].offset]);
}

void CodeObject::relocate(const Reader &reader) {
  for (const Elf64_Shdr &section : reader.sections) {
    if (section.sh_type != SHT_RELA || (section.sh_flags & SHF_ALLOC) == 0)
      continue;
    for (const Elf64_Rela &entry : reader.table<Elf64_Rela>(section, "relocations")) {
      uint64_t value = base() + static_cast<uint64_t>(entry.r_addend);
      if (!fits(entry.r_offset, sizeof value, image.size()) ||
          entry.getSymbol() >= reader.symbols.size())
        fail("malformed code object: the relocation at ", hex(entry.r_offset), " is out of range");
      const Elf64_Sym &symbol = reader.symbols[entry.getSymbol()];
      if (entry.getSymbol() != 0 && symbol.st_shndx == SHN_UNDEF)
        fail("the code object needs the undefined symbol '", reader.name(symbol), "'");
      if (entry.getType() == R_AMDGPU_ABS64)
        value += symbol.st_value;
      else if (entry.getType() != R_AMDGPU_RELATIVE64)
        fail("the code object has a relocation of the unsupported type ", entry.getType());
      std::memcpy(&image[entry.r_offset], &value, sizeof value);
    }
  }
}

void CodeObject::findKernels(const Reader &reader) {
  constexpr std::string_view suffix = ".kd";
  std::map<std::string, KernelMetadata> metadata = reader.metadata();
  for (const Elf64_Sym &symbol : reader.symbols) {
    std::string_view name = reader.name(symbol);
    if (!name.ends_with(suffix))
      continue;
    Descriptor descriptor{};
    if (!fits(symbol.st_value, sizeof descriptor, image.size()))
      fail("malformed code object: the descriptor '", name, "' lies outside the image");
    std::memcpy(&descriptor, &image[symbol.st_value], sizeof descriptor);
    Kernel kernel =
        describeKernel(name.substr(0, name.size() - suffix.size()), symbol.st_value, descriptor);
    if (auto entry = metadata.find(std::string(name)); entry != metadata.end())
      kernel.metadata = entry->second;
    checkArguments(kernel);
    found.push_back(std::move(kernel));
  }
  if (found.empty())
    fail("the code object has no kernel");
  std::ranges::sort(found, {}, &Kernel::entry);
}

} // namespace mla::sim
