#include "mla/Support/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/AsmState.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/thread.h"

using namespace mlir;
using mlac::kMaxNesting;

namespace {
llvm::Error refuse(const Twine &place) {
  return llvm::createStringError(place + ": the IR nests more than " + Twine(kMaxNesting) +
                                 " levels deep");
}

/// This runs on every byte of the input, where a search of a string would be a call.
bool continuesWord(char c, bool isName) {
  return llvm::isAlnum(c) || llvm::is_contained({'_', '$', '.'}, c) || (isName && c == '-');
}

/// Follows the depth of text. A level is an open bracket, or an operator of an affine expression.
/// An alias brings the levels of its definition with it.
class TextScanner {
public:
  explicit TextScanner(StringRef text) : rest(text) {}

  /// The text from the first token that lies too deep, if there is one.
  std::optional<StringRef> findExcess() {
    while (skipSpaces()) {
      StringRef from = rest;
      unsigned brought = take(nextToken());
      if (depth() + brought > kMaxNesting)
        return from;
      if (defining)
        *defining = std::max(*defining, depth() + brought);
    }
    return std::nullopt;
  }

private:
  struct Bracket {
    char opener;
    /// The depth just inside it, and the operators since then or since its last comma.
    unsigned depth, operators;
  };

  unsigned depth() const { return open.empty() ? 0 : open.back().depth + open.back().operators; }

  /// False at the end of the text.
  bool skipSpaces() {
    rest = rest.ltrim(' ');
    return !rest.empty();
  }

  StringRef nextToken() {
    size_t size = 1;
    if (rest.starts_with("//")) {
      size = rest.find_first_of("\r\n");
    } else if (rest.starts_with("->")) {
      size = 2;
    } else if (rest.front() == '"') {
      while (size < rest.size() && rest[size] != '"' && rest[size] != '\n')
        size += rest[size] == '\\' ? 2 : 1;
      ++size;
    } else if (bool isName = llvm::is_contained({'#', '!', '%', '^', '@'}, rest.front());
               isName || llvm::isAlpha(rest.front())) {
      while (size < rest.size() && continuesWord(rest[size], isName))
        ++size;
    }
    StringRef token = rest.take_front(size);
    rest = rest.drop_front(token.size());
    return token;
  }

  /// The levels that the token stands for, if it is an alias.
  unsigned take(StringRef token) {
    char first = token.front();
    if (first == '#' || first == '!') {
      if (!open.empty() || !rest.ltrim().starts_with("="))
        return aliases.lookup(token);
      defining = &(aliases[token] = 0);
    } else if (first == '\n' && open.empty() && defining && *defining) {
      defining = nullptr;
    } else if (llvm::is_contained({'(', '[', '{', '<'}, first)) {
      open.push_back({first, depth() + 1, 0});
    } else if (!open.empty()) {
      takeInBrackets(token);
    }
    return 0;
  }

  void takeInBrackets(StringRef token) {
    if (llvm::is_contained({')', ']', '}'}, token.front())) {
      // What is left open inside was a comparison.
      while (open.pop_back_val().opener == '<' && !open.empty())
        continue;
    } else if (token.front() == '>' && open.back().opener == '<') {
      open.pop_back();
    } else if (token.front() == ',') {
      open.back().operators = 0;
    } else if (llvm::is_contained({'(', '['}, open.back().opener)) {
      static constexpr StringLiteral kOperators[] = {"+", "-", "*", "mod", "floordiv", "ceildiv"};
      open.back().operators += llvm::is_contained(kOperators, token);
    }
  }

  StringRef rest;
  SmallVector<Bracket> open;
  llvm::StringMap<unsigned> aliases;
  /// The levels of the alias whose definition this is.
  unsigned *defining = nullptr;
};

/// Measures IR in memory, and never recurses further than the limit.
class DepthGauge {
public:
  bool fits(Operation *op, unsigned room) {
    auto holds = [&](auto part) { return fits(part, room); };
    if (!holds(op->getAttrDictionary()) || !holds(LocationAttr(op->getLoc())) ||
        !llvm::all_of(op->getResultTypes(), holds))
      return false;
    for (Region &region : op->getRegions())
      for (Block &block : region)
        if (!room || !llvm::all_of(block.getArgumentTypes(), holds) ||
            !llvm::all_of(block.getArguments(),
                          [&](Value argument) { return holds(LocationAttr(argument.getLoc())); }) ||
            !llvm::all_of(block, [&](Operation &inner) { return fits(&inner, room - 1); }))
          return false;
    return true;
  }

private:
  /// An attribute or a type.
  template <typename Element>
  bool fits(Element element, unsigned room) {
    if (auto known = sufficient.find(element.getAsOpaquePointer());
        known != sufficient.end() && known->second <= room)
      return true;
    // Set first, since a recursive type holds itself.
    sufficient[element.getAsOpaquePointer()] = room;
    bool all = true;
    auto visit = [&](auto part) { all = all && room && fits(part, room - 1); };
    element.walkImmediateSubElements(visit, visit);
    return all;
  }

  /// The least room that each has been found to fit.
  DenseMap<const void *, unsigned> sufficient;
};

/// Bytecode shows its depth only once it has been read.
llvm::Error checkBytecode(llvm::MemoryBufferRef source, const DialectRegistry &registry) {
  std::string problem;
  bool fits = true;
  mlac::runWithStackFor(source, [&] {
    MLIRContext context(registry, MLIRContext::Threading::DISABLED);
    context.allowUnregisteredDialects();
    ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
      if (problem.empty() && diagnostic.getSeverity() == DiagnosticSeverity::Error)
        problem = diagnostic.str();
    });
    auto block = std::make_unique<Block>();
    if (failed(readBytecodeFile(source, block.get(), {&context, /*verifyAfterParse=*/false})))
      return;
    DepthGauge gauge;
    fits = llvm::all_of(*block, [&](Operation &op) { return gauge.fits(&op, kMaxNesting); });
    // Destroying it would take time as the square of its depth.
    if (!fits)
      llvm::BuryPointer(std::move(block));
  });
  if (!problem.empty())
    return llvm::createStringError(source.getBufferIdentifier() + ": " + problem);
  return fits ? llvm::Error::success() : refuse(source.getBufferIdentifier());
}
} // namespace

void mlac::runWithStackFor(llvm::MemoryBufferRef source, function_ref<void()> work) {
  constexpr size_t kLeastStack = 8 << 20, kMostStack = 1 << 30;
  // An op takes at least 4 bytes of bytecode, or about 30 of text, and is given 4 KiB.
  size_t perByte = isBytecode(source) ? 1024 : 128;
  std::optional<unsigned> bytes =
      std::min(kLeastStack + perByte * source.getBufferSize(), kMostStack);
  llvm::thread(bytes, work).join();
}

llvm::Error mlac::checkNesting(llvm::MemoryBufferRef source, const DialectRegistry &registry) {
  if (isBytecode(source))
    return checkBytecode(source, registry);
  StringRef text = source.getBuffer();
  std::optional<StringRef> excess = TextScanner(text).findExcess();
  if (!excess)
    return llvm::Error::success();
  return refuse(source.getBufferIdentifier() + ":" +
                Twine(text.drop_back(excess->size()).count('\n') + 1));
}
