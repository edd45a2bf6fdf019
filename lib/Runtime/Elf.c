//===- Elf.c - Just enough ELF to find an object's manifest ---------------===//

#include "Elf.h"

#include "Error.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#define REJECT(...) mlaFail(MLA_INVALID_OBJECT, __VA_ARGS__)

static const char manifestSymbol[] = "mla_manifest";

/// The ELF header of a target's objects: its machine, and `flags` under `mask`.
static const struct {
  const char *name;
  uint16_t machine;
  uint32_t mask, flags;
} targets[] = {
    {"gfx950", EM_AMDGPU, 0xff, 0x4f},
    {"gfx942", EM_AMDGPU, 0xff, 0x4c},
    // Where a cubin records its chip depends on the CUDA release; the driver checks it.
    {"sm_90a", EM_CUDA, 0, 0},
};

typedef struct Elf {
  const char *image;
  size_t bytes;
  Elf64_Ehdr header;
} Elf;

static MlaStatus checkInside(const Elf *elf, const char *what, uint64_t offset, uint64_t size) {
  if (offset <= elf->bytes && size <= elf->bytes - offset)
    return MLA_OK;
  return REJECT("the object is truncated: it has %zu bytes, but %s takes %" PRIu64
                " from offset %" PRIu64,
                elf->bytes, what, size, offset);
}

static Elf64_Shdr sectionAt(const Elf *elf, size_t index) {
  Elf64_Shdr section;
  memcpy(&section, elf->image + elf->header.e_shoff + index * sizeof section, sizeof section);
  return section;
}

static MlaStatus readHeader(Elf *elf) {
  if (elf->bytes < SELFMAG || memcmp(elf->image, ELFMAG, SELFMAG) != 0)
    return REJECT("not a code object: expected an ELF file (an hsaco or a cubin), found %s",
                  elf->bytes ? "other data" : "an empty file");
  TRY(checkInside(elf, "the ELF header", 0, sizeof elf->header));
  memcpy(&elf->header, elf->image, sizeof elf->header);
  const Elf64_Ehdr *header = &elf->header;
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
    return REJECT("not a code object: expected a 64-bit little-endian ELF file");
  if (header->e_machine != EM_AMDGPU && header->e_machine != EM_CUDA)
    return REJECT("not a GPU code object: expected ELF machine %d (AMDGPU) or %d (CUDA), found %d",
                  EM_AMDGPU, EM_CUDA, header->e_machine);
  if ((header->e_shnum && header->e_shentsize != sizeof(Elf64_Shdr)) ||
      (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr)))
    return REJECT("the object is damaged: its ELF tables have entries of the wrong size");
  return MLA_OK;
}

static MlaStatus checkExtents(const Elf *elf) {
  const Elf64_Ehdr *header = &elf->header;
  TRY(checkInside(elf, "the section table", header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)));
  TRY(checkInside(elf, "the segment table", header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr)));
  for (size_t i = 0; i < header->e_shnum; ++i) {
    Elf64_Shdr section = sectionAt(elf, i);
    // Vendors' own section types need not occupy the file.
    if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
      TRY(checkInside(elf, "a section", section.sh_offset, section.sh_size));
  }
  for (size_t i = 0; i < header->e_phnum; ++i) {
    Elf64_Phdr segment;
    memcpy(&segment, elf->image + header->e_phoff + i * sizeof segment, sizeof segment);
    TRY(checkInside(elf, "a segment", segment.p_offset, segment.p_filesz));
  }
  return MLA_OK;
}

/// Searches the first symbol table of the given type.
static bool findManifestSymbol(const Elf *elf, uint32_t tableType, Elf64_Sym *symbol) {
  size_t index = 0;
  while (index < elf->header.e_shnum && sectionAt(elf, index).sh_type != tableType)
    ++index;
  if (index == elf->header.e_shnum)
    return false;
  Elf64_Shdr table = sectionAt(elf, index);
  if (table.sh_link >= elf->header.e_shnum)
    return false;
  Elf64_Shdr names = sectionAt(elf, table.sh_link);
  if (names.sh_type != SHT_STRTAB)
    return false;
  for (size_t i = 0; i < table.sh_size / sizeof *symbol; ++i) {
    memcpy(symbol, elf->image + table.sh_offset + i * sizeof *symbol, sizeof *symbol);
    if (symbol->st_name + sizeof manifestSymbol > names.sh_size)
      continue;
    const char *name = elf->image + names.sh_offset + symbol->st_name;
    if (memcmp(name, manifestSymbol, sizeof manifestSymbol) == 0)
      return true;
  }
  return false;
}

/// A cubin's sections all have address 0, so one rule serves both formats.
static MlaStatus readText(const Elf *elf, Elf64_Sym symbol, const char **text) {
  Elf64_Shdr section = {0};
  if (symbol.st_shndx < elf->header.e_shnum)
    section = sectionAt(elf, symbol.st_shndx);
  uint64_t offset = symbol.st_value - section.sh_addr;
  if (section.sh_type != SHT_PROGBITS || offset >= section.sh_size)
    return REJECT("the object is damaged: '%s' points at no data", manifestSymbol);
  *text = elf->image + section.sh_offset + offset;
  if (!memchr(*text, '\0', section.sh_size - offset))
    return REJECT("the object is damaged: '%s' has no terminating NUL", manifestSymbol);
  return MLA_OK;
}

MlaStatus mlaElfFindManifest(const void *image, size_t bytes, const char **text) {
  Elf elf = {.image = image, .bytes = bytes};
  TRY(readHeader(&elf));
  TRY(checkExtents(&elf));
  Elf64_Sym symbol;
  if (!findManifestSymbol(&elf, SHT_SYMTAB, &symbol) &&
      !findManifestSymbol(&elf, SHT_DYNSYM, &symbol))
    return REJECT("a foreign code object: it has no '%s' symbol, which mla-translate writes",
                  manifestSymbol);
  return readText(&elf, symbol, text);
}

MlaStatus mlaElfCheckTarget(const void *image, const char *target) {
  Elf64_Ehdr header;
  memcpy(&header, image, sizeof header);
  for (size_t i = 0; i < sizeof targets / sizeof *targets; ++i) {
    if (strcmp(target, targets[i].name) != 0)
      continue;
    if (header.e_machine == targets[i].machine &&
        (header.e_flags & targets[i].mask) == targets[i].flags)
      return MLA_OK;
    return REJECT("the manifest names target %s, but the code is for another chip "
                  "(ELF machine %d, flags 0x%x)",
                  target, header.e_machine, header.e_flags);
  }
  return REJECT("the object's target is '%s', expected gfx950, gfx942 or sm_90a", target);
}
