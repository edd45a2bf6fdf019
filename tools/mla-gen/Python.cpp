// The flags as a Python module, since the package must also work where mla-gen is not installed.

#include "Flags.h"

#include "mla/Dialect/MLA/IR/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlac::gen;
using llvm::formatv;
using llvm::StringRef;

namespace {
constexpr const char *kModule =
    R"("""The flags of mla-gen. Written by `mla-gen --print-python` from the `.def` lists: edit those."""

from dataclasses import dataclass
from typing import Any

MAX_SHAPED_QUERIES = {4}
"""Every larger `max_q_len` gives the same kernel: the one that expects nothing."""

FORMATS = {{
{6}}
"""What each name stands for, given a number of channels."""

CHOICES: dict[str, tuple[Any, ...]] = {{
{0}}

OPEN = (
{5})
"""The flags that also take a value that starts with a digit."""

RANGES = {{
{1}}

OPS = {{
{2}}
"""The ops that take a flag, unless all do."""


@dataclass(frozen=True)
class Flags:
{3})";

std::string tuple(const Words &words, bool quoted) {
  StringRef quote = quoted ? "\"" : "";
  return formatv("({0}{1}{0}{2})", quote, llvm::join(words, formatv("{0}, {0}", quote).str()),
                 words.size() == 1 ? "," : "");
}

std::string spell(const Domain::Range &range) {
  if (range.step != 1)
    return formatv("range({0}, {1} + 1, {2})", range.least, range.most, range.step);
  if (range.least != 0)
    return formatv("range({0}, {1} + 1)", range.least, range.most);
  return formatv("range({0} + 1)", range.most);
}

/// A field's type and default.
std::string annotate(bool value) { return value ? "bool = True" : "bool = False"; }
std::string annotate(int value) { return formatv("int = {0}", value); }
std::string annotate(double value) { return formatv("float = {0:F1}", value); }
std::string annotate(const std::string &value) { return formatv("str = \"{0}\"", value); }
} // namespace

std::string mlac::gen::writePython(llvm::ArrayRef<Flag> flags) {
  std::string choices, open, formats, ranges, ops, fields;
#define MLA_FORMAT(name, description) formats += "    \"" name "\": \"" description "\",\n";
#include "Formats.def"
  for (const Flag &flag : flags) {
    std::string name = flag.name.str();
    llvm::replace(name, '-', '_');
    auto entry = [&](const std::string &value) {
      return formatv("    \"{0}\": {1},\n", name, value).str();
    };
    if (llvm::is_contained(flag.domain.choices, "mxfp4"))
      choices += entry(flag.domain.choices.front() == "bf16"
                           ? "(*FORMATS,)"
                           : "(\"" + flag.domain.choices.front() + "\", *FORMATS)");
    else if (!flag.domain.choices.empty())
      choices +=
          entry(tuple(flag.domain.choices, std::holds_alternative<std::string>(flag.initial)));
    if (!flag.domain.other.empty())
      open += "    \"" + name + "\",\n";
    if (const auto &range = flag.domain.range)
      ranges += entry(spell(*range));
    if (!flag.ops.empty())
      ops += entry(tuple(flag.ops, true));
    fields += formatv("    {0}: {1}\n", name,
                      std::visit([](const auto &value) { return annotate(value); }, flag.initial));
  }
  return formatv(kModule, choices, ranges, ops, fields, mla::kMaxShapedQueries, open, formats);
}
