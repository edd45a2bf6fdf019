//===- Manifest.c - Parses the host program inside a code object ----------===//

#include "Manifest.h"

#include "Error.h"
#include "Scanner.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 3, FIRST_WITH_ENTRIES = 3, MAX_THREADS = 1024, NOT_FOUND = -1 };

// Each list is in the order of the enumeration that it spells.
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define DIRECTIONS WORDS("in", "out", "inout")
#define TYPES                                                                                      \
  WORDS("bf16", "f16", "f32", "i32", "e4m3", "u8", "f64", "i64", "i8", "e4m3fnuz", "bool")
#define OPTIONS WORDS("splits", "batch_invariant", "units")
#define RELATIONS WORDS("eq", "ge", "le")
#define SELECTIONS WORDS("all", "between", "nonempty", "leading")
#define OPERATIONS                                                                                 \
  WORDS("dim", "stride", "option", "value", "add", "sub", "mul", "div", "ceildiv", "rem", "min",   \
        "max", "eq", "ne", "lt", "le", "select")

/// The index for one more item. Past the limit it is an error, and the index of the last.
static uint32_t claim(Scanner *s, uint32_t *count, uint32_t limit, const char *items) {
  if (*count < limit)
    return (*count)++;
  mlaScanError(s, "more than %u %s", limit, items);
  return limit - 1;
}

//===----------------------------------------------------------------------===//
// References
//===----------------------------------------------------------------------===//

static int findTensor(const Manifest *m, const char *name) {
  for (uint32_t i = 0; i < m->tensorCount; ++i)
    if (strcmp(m->tensors[i].name, name) == 0)
      return (int)i;
  return NOT_FOUND;
}

static int findScratch(const Manifest *m, const char *name) {
  for (uint32_t i = 0; i < m->scratchCount; ++i)
    if (strcmp(m->scratches[i].name, name) == 0)
      return (int)i;
  return NOT_FOUND;
}

static int findMap(const Manifest *m, const char *name) {
  for (uint32_t i = 0; i < m->mapCount; ++i)
    if (strcmp(m->maps[i].name, name) == 0)
      return (int)i;
  return NOT_FOUND;
}

static const char *parseNewName(Scanner *s, const Manifest *m) {
  const char *name = mlaScanName(s, "a name");
  if (findTensor(m, name) != NOT_FOUND || findScratch(m, name) != NOT_FOUND ||
      findMap(m, name) != NOT_FOUND)
    mlaScanError(s, "'%s' is declared twice", name);
  return name;
}

static uint32_t parseTensorName(Scanner *s, const Manifest *m) {
  const char *name = mlaScanName(s, "a tensor");
  int index = findTensor(m, name);
  if (index != NOT_FOUND && !m->tensors[index].byValue)
    return index;
  mlaScanError(s, "no tensor '%s' has been declared", name);
  return 0;
}

static uint32_t parseScalarName(Scanner *s, const Manifest *m) {
  const char *name = mlaScanName(s, "a scalar");
  int index = findTensor(m, name);
  if (index != NOT_FOUND && m->tensors[index].byValue)
    return index;
  mlaScanError(s, "no scalar '%s' has been declared", name);
  return 0;
}

/// An i32 or i64 input of the given rank, or of any if that is negative.
static uint32_t parseIndexTensorName(Scanner *s, const Manifest *m, int rank) {
  uint32_t index = parseTensorName(s, m);
  const MlaParameter *tensor = &m->tensors[index];
  if ((tensor->type != MLA_I32 && tensor->type != MLA_I64) || tensor->direction == MLA_OUT)
    mlaScanError(s, "the contents of '%s' cannot be checked: it is no i32 or i64 input",
                 tensor->name);
  if (rank >= 0 && tensor->rank != (uint32_t)rank)
    mlaScanError(s, "'%s' has rank %u, expected %d", tensor->name, tensor->rank, rank);
  return index;
}

static Value wordAsValue(Scanner *s, const Manifest *m, const char *word) {
  if (*word != '%')
    return (Value){mlaScanAsInteger(s, word, "a value", INT64_MIN, INT64_MAX), false};
  int64_t number = mlaScanAsInteger(s, word + 1, "a value number", 0, INT64_MAX);
  if (number < m->valueCount)
    return (Value){number, true};
  mlaScanError(s, "%s is used before it is defined", word);
  return (Value){0, false};
}

static Value parseValue(Scanner *s, const Manifest *m) {
  return wordAsValue(s, m, mlaScanWord(s, "a value"));
}

static bool valueNeedsOutputs(const Manifest *m, Value value) {
  return value.isResult && definitionOf(m, value)->needsOutputs;
}

static void parseOperands(Scanner *s, const Manifest *m, Step *step, int count) {
  for (int i = 0; i < count; ++i) {
    step->operands[i] = parseValue(s, m);
    step->needsOutputs |= valueNeedsOutputs(m, step->operands[i]);
  }
}

static void parseTensorAxis(Scanner *s, const Manifest *m, Step *step) {
  step->tensor = parseTensorName(s, m);
  const MlaParameter *tensor = &m->tensors[step->tensor];
  step->axis = mlaScanInteger(s, "an axis", 0, (int64_t)tensor->rank - 1);
  step->needsOutputs = tensor->direction == MLA_OUT;
}

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

static void parseAxis(Scanner *s, MlaParameter *tensor) {
  uint32_t axis = claim(s, &tensor->rank, MLA_MAX_RANK, "axes");
  char *size = mlaScanWord(s, "an axis");
  char *suffix = strchr(size, ':');
  if (suffix && strcmp(suffix, ":free") == 0) {
    *suffix = '\0';
    tensor->freeStride[axis] = true;
  }
  tensor->shape[axis] =
      strcmp(size, "?") == 0 ? MLA_DYNAMIC : mlaScanAsInteger(s, size, "a size", 0, INT64_MAX);
}

static void parseTensor(Scanner *s, Manifest *m) {
  MlaParameter tensor = {.name = parseNewName(s, m)};
  tensor.direction = mlaScanChoice(s, "in, out or inout", DIRECTIONS);
  tensor.type = mlaScanChoice(s, "an element type", TYPES);
  tensor.alignment = mlaScanInteger(s, "an alignment", 1, MLA_WORKSPACE_ALIGNMENT);
  if (__builtin_popcount(tensor.alignment) != 1)
    mlaScanError(s, "expected a power of two as the alignment, found %u", tensor.alignment);
  while (!mlaScanAtLineEnd(s))
    parseAxis(s, &tensor);
  m->tensors[claim(s, &m->tensorCount, MAX_TENSORS, "tensors")] = tensor;
}

static void parseScalar(Scanner *s, Manifest *m) {
  static const MlaType types[] = {MLA_BOOL, MLA_I32, MLA_I64, MLA_F32, MLA_F64};
  MlaParameter scalar = {.name = parseNewName(s, m), .alignment = 1, .byValue = true};
  scalar.type = types[mlaScanChoice(s, "bool, i32, i64, f32 or f64",
                                    WORDS("bool", "i32", "i64", "f32", "f64"))];
  m->tensors[claim(s, &m->tensorCount, MAX_TENSORS, "tensors")] = scalar;
}

static uint32_t addStep(Scanner *s, Manifest *m, Step step) {
  step.line = s->lineNumber;
  uint32_t index = claim(s, &m->stepCount, MAX_STEPS, "values and preconditions");
  m->steps[index] = step;
  return index;
}

static void parseLet(Scanner *s, Manifest *m) {
  Phrase next = {""};
  mlaAppend(&next, "%%%u", m->valueCount);
  mlaScanKeyword(s, next.text);
  Step step = {.operation = mlaScanChoice(s, "an operation", OPERATIONS)};
  if (step.operation == OP_DIM || step.operation == OP_STRIDE)
    parseTensorAxis(s, m, &step);
  else if (step.operation == OP_VALUE)
    step.tensor = parseScalarName(s, m);
  else if (step.operation == OP_OPTION)
    step.option = mlaScanChoice(s, "an option", OPTIONS);
  else
    parseOperands(s, m, &step, step.operation == OP_SELECT ? 3 : 2);
  step.result = claim(s, &m->valueCount, MAX_VALUES, "values");
  m->definitions[step.result] = addStep(s, m, step);
}

static void parseSize(Scanner *s, Manifest *m) {
  Step step = {0};
  parseTensorAxis(s, m, &step);
  step.operation = OP_SIZE_EQ + mlaScanChoice(s, "eq, ge or le", RELATIONS);
  parseOperands(s, m, &step, 1);
  addStep(s, m, step);
}

static void parseSpan(Scanner *s, Manifest *m) {
  Step step = {.operation = OP_SPAN};
  parseTensorAxis(s, m, &step);
  parseOperands(s, m, &step, 1);
  addStep(s, m, step);
}

static void parseMultiple(Scanner *s, Manifest *m) {
  Step step = {.operation = OP_MULTIPLE};
  parseOperands(s, m, &step, 1);
  step.operands[1].number = mlaScanInteger(s, "a factor", 1, INT64_MAX);
  addStep(s, m, step);
}

static void parseRequire(Scanner *s, Manifest *m) {
  const char *name = mlaScanName(s, "a part of scratch");
  int index = findScratch(m, name);
  if (index == NOT_FOUND)
    mlaScanError(s, "no scratch '%s' has been declared", name);
  Step step = {.scratch = index};
  step.operands[0] = parseValue(s, m);
  step.operation = OP_REQUIRE_EQ + mlaScanChoice(s, "eq, ge or le", RELATIONS);
  step.operands[1] = parseValue(s, m);
  step.needsOutputs =
      valueNeedsOutputs(m, step.operands[0]) || valueNeedsOutputs(m, step.operands[1]);
  addStep(s, m, step);
}

static void addContentCheck(Scanner *s, Manifest *m, ContentCheck check) {
  m->contentChecks[claim(s, &m->contentCheckCount, MAX_CONTENT_CHECKS, "content checks")] = check;
}

static void parseOffsets(Scanner *s, Manifest *m) {
  ContentCheck check = {.kind = CONTENT_OFFSETS, .tensor = parseIndexTensorName(s, m, 1)};
  check.high = parseValue(s, m);
  check.amount = parseValue(s, m);
  addContentCheck(s, m, check);
}

static void parseEntries(Scanner *s, Manifest *m) {
  ContentCheck check = {.tensor = parseIndexTensorName(s, m, -1)};
  check.low = parseValue(s, m);
  check.high = parseValue(s, m);
  check.kind = mlaScanChoice(s, "all, between, nonempty or leading", SELECTIONS);
  if (check.kind != CONTENT_ALL) {
    const MlaParameter *tensor = &m->tensors[check.tensor];
    uint32_t rank = check.kind == CONTENT_LEADING ? 2 : 1;
    if (tensor->rank != rank)
      mlaScanError(s, "'%s' has rank %u, expected %u", tensor->name, tensor->rank, rank);
    check.selector = parseIndexTensorName(s, m, 1);
  }
  if (check.kind == CONTENT_LEADING)
    check.amount = parseValue(s, m);
  addContentCheck(s, m, check);
}

static void parseScratch(Scanner *s, Manifest *m) {
  Scratch scratch = {.name = parseNewName(s, m)};
  scratch.bytes = parseValue(s, m);
  scratch.zeroed = mlaScanOptional(s, "zeroed");
  m->scratches[claim(s, &m->scratchCount, MAX_SCRATCHES, "parts of scratch")] = scratch;
}

static void parseMap(Scanner *s, Manifest *m) {
  Map map = {.name = parseNewName(s, m)};
  map.tensor = parseTensorName(s, m);
  const MlaParameter *tensor = &m->tensors[map.tensor];
  if (tensor->rank < 2 || tensor->rank > 4 || tensor->alignment < 16 ||
      tensor->freeStride[tensor->rank - 1])
    mlaScanError(
        s, "a map needs a tensor of rank 2 to 4 whose rows are dense and aligned to 16 bytes");
  map.axis = mlaScanInteger(s, "an axis before the last", 0, (int64_t)tensor->rank - 2);
  map.height = mlaScanInteger(s, "a count of rows", 1, 256);
  map.bytes = 32 << mlaScanChoice(s, "32, 64 or 128", WORDS("32", "64", "128"));
  m->maps[claim(s, &m->mapCount, MAX_MAPS, "maps")] = map;
}

static Argument parseMapArgument(Scanner *s, const Manifest *m, const char *name) {
  int index = findMap(m, name);
  if (index != NOT_FOUND)
    return (Argument){.kind = ARG_MAP, .index = index};
  mlaScanError(s, "no map '%s' has been declared", name);
  return (Argument){0};
}

static Argument parseArgument(Scanner *s, const Manifest *m) {
  const char *word = mlaScanWord(s, "an argument");
  if (strncmp(word, "i32:", 4) == 0)
    return (Argument){.kind = ARG_I32, .value = wordAsValue(s, m, word + 4)};
  if (strncmp(word, "i64:", 4) == 0)
    return (Argument){.kind = ARG_I64, .value = wordAsValue(s, m, word + 4)};
  if (strncmp(word, "map:", 4) == 0)
    return parseMapArgument(s, m, word + 4);
  if (strncmp(word, "ptr:", 4) != 0)
    mlaScanError(s, "expected an argument (ptr:, map:, i32: or i64:), found '%s'", word);
  else if (findTensor(m, word + 4) != NOT_FOUND && !m->tensors[findTensor(m, word + 4)].byValue)
    return (Argument){.kind = ARG_TENSOR, .index = findTensor(m, word + 4)};
  else if (findScratch(m, word + 4) != NOT_FOUND)
    return (Argument){.kind = ARG_SCRATCH, .index = findScratch(m, word + 4)};
  else
    mlaScanError(s, "no tensor or scratch '%s' has been declared", word + 4);
  return (Argument){0};
}

static void parseLaunch(Scanner *s, Manifest *m) {
  Launch *launch = &m->launches[claim(s, &m->launchCount, MAX_LAUNCHES, "launches")];
  launch->kernel = mlaScanName(s, "a kernel");
  mlaScanKeyword(s, "grid");
  for (int i = 0; i < 3; ++i)
    launch->grid[i] = parseValue(s, m);
  mlaScanKeyword(s, "block");
  launch->threads = mlaScanInteger(s, "a thread count", 1, MAX_THREADS);
  mlaScanKeyword(s, "shared");
  launch->sharedBytes = mlaScanInteger(s, "a byte count", 0, INT32_MAX);
  launch->dependent = mlaScanOptional(s, "dependent");
  mlaScanKeyword(s, "args");
  while (!mlaScanAtLineEnd(s)) {
    uint32_t index = claim(s, &launch->argumentCount, MAX_LAUNCH_ARGUMENTS, "arguments");
    launch->arguments[index] = parseArgument(s, m);
  }
}

static void parseTarget(Scanner *s, Manifest *m) {
  if (m->target)
    mlaScanError(s, "a second 'target'");
  m->target = mlaScanName(s, "a target");
}

static void parseEntry(Scanner *s, Manifest *m) {
  if (m->entry)
    mlaScanError(s, "a second 'entry'");
  m->entry = mlaScanName(s, "a name");
}

static void parseStatement(Scanner *s, Manifest *m) {
  static const struct {
    const char *keyword;
    void (*parse)(Scanner *, Manifest *);
  } statements[] = {
      {"target", parseTarget},   {"entry", parseEntry},       {"tensor", parseTensor},
      {"let", parseLet},         {"size", parseSize},         {"span", parseSpan},
      {"offsets", parseOffsets}, {"entries", parseEntries},   {"scratch", parseScratch},
      {"launch", parseLaunch},   {"require", parseRequire},   {"map", parseMap},
      {"scalar", parseScalar},   {"multiple", parseMultiple},
  };
  for (size_t i = 0; i < sizeof statements / sizeof *statements; ++i) {
    if (mlaScanOptional(s, statements[i].keyword)) {
      statements[i].parse(s, m);
      return;
    }
  }
  mlaScanError(s, "expected a statement, found '%s'", s->line);
}

//===----------------------------------------------------------------------===//
// The whole text
//===----------------------------------------------------------------------===//

static MlaStatus parseVersion(Scanner *s, int64_t *result) {
  if (!mlaScanNextLine(s) || !mlaScanOptional(s, "mla-object"))
    return mlaFail(MLA_INVALID_OBJECT, "the object's manifest does not start with 'mla-object'");
  int64_t version = mlaScanInteger(s, "a format version", 0, INT32_MAX);
  if (s->failed)
    return MLA_INVALID_OBJECT;
  if (version < 1 || version > FORMAT_VERSION)
    return mlaFail(MLA_INVALID_OBJECT,
                   "the object has format version %d, but this runtime reads versions 1 to %d",
                   (int)version, FORMAT_VERSION);
  *result = version;
  return MLA_OK;
}

static bool isInferable(const Manifest *m, uint32_t tensor, uint32_t axis) {
  for (const Step *step = m->steps; step != m->steps + m->stepCount; ++step)
    if (step->operation == OP_SIZE_EQ && step->tensor == tensor && step->axis == axis &&
        !valueNeedsOutputs(m, step->operands[0]))
      return true;
  return false;
}

static MlaStatus checkComplete(const Manifest *m) {
  if (!m->target || !m->entry)
    return mlaFail(MLA_INVALID_OBJECT, "the object's manifest has no '%s'",
                   m->target ? "entry" : "target");
  for (uint32_t i = 0; i < m->tensorCount; ++i) {
    const MlaParameter *tensor = &m->tensors[i];
    for (uint32_t axis = 0; tensor->direction == MLA_OUT && axis < tensor->rank; ++axis)
      if (tensor->shape[axis] == MLA_DYNAMIC && !isInferable(m, i, axis))
        return mlaFail(MLA_INVALID_OBJECT,
                       "the object's manifest does not derive axis %u of '%s' from the inputs",
                       axis, tensor->name);
  }
  return MLA_OK;
}

/// Checks a program that has ended, and lists it in `kept`.
static MlaStatus finishProgram(const Manifest *program, Manifest *kept) {
  TRY(checkComplete(program));
  for (uint32_t i = 0; i < kept->entryCount; ++i)
    if (strcmp(kept->entries[i], program->entry) == 0)
      return mlaFail(MLA_INVALID_OBJECT, "the object's manifest has two entry points called '%s'",
                     program->entry);
  if (kept->entryCount == MAX_ENTRIES)
    return mlaFail(MLA_INVALID_OBJECT, "the object's manifest has more than %d entry points",
                   MAX_ENTRIES);
  kept->entries[kept->entryCount++] = program->entry;
  return MLA_OK;
}

static bool isWanted(const Manifest *program, const char *entry) {
  return !entry || strcmp(program->entry, entry) == 0;
}

static MlaStatus refuseEntry(const Manifest *m, const char *entry) {
  Phrase names = {""};
  for (uint32_t i = 0; i < m->entryCount; ++i)
    mlaAppend(&names, "%s%s", i ? ", " : "", m->entries[i]);
  return REFUSE("the object has no entry point '%s', only %s", entry, names.text);
}

/// Each program replaces the last in `kept`, until that holds the wanted one. The rest go to
/// `spare`.
static MlaStatus parseWords(Manifest *kept, Manifest *spare, const char *entry) {
  for (const char *c = kept->words; *c; ++c)
    if (*c != '\n' && (*c < ' ' || *c > '~'))
      return mlaFail(MLA_INVALID_OBJECT, "the object's manifest holds byte 0x%02x, expected text",
                     (unsigned char)*c);
  Scanner scanner = {.rest = kept->words};
  int64_t version = 0;
  TRY(parseVersion(&scanner, &version));
  Manifest *program = kept;
  while (mlaScanNextLine(&scanner)) {
    if (version < FIRST_WITH_ENTRIES || !program->entry || !mlaScanOptional(&scanner, "entry")) {
      parseStatement(&scanner, program);
      continue;
    }
    TRY(finishProgram(program, kept));
    const char *target = program->target;
    program = isWanted(kept, entry) ? spare : kept;
    memset(program, 0, offsetof(Manifest, entryCount));
    program->target = target;
    parseEntry(&scanner, program);
  }
  if (scanner.failed)
    return MLA_INVALID_OBJECT;
  TRY(finishProgram(program, kept));
  return isWanted(kept, entry) ? MLA_OK : refuseEntry(kept, entry);
}

MlaStatus mlaManifestParse(const char *text, const char *entry, Manifest **manifest) {
  size_t bytes = strnlen(text, MAX_MANIFEST_BYTES) + 1;
  if (bytes > MAX_MANIFEST_BYTES)
    return mlaFail(MLA_INVALID_OBJECT, "the object's manifest is longer than %d bytes",
                   MAX_MANIFEST_BYTES);
  Manifest *parsed = calloc(1, sizeof *parsed + bytes), *spare = malloc(sizeof *spare);
  if (parsed)
    memcpy(parsed->words, text, bytes);
  MlaStatus status = parsed && spare
                         ? parseWords(parsed, spare, entry)
                         : mlaFail(MLA_OUT_OF_MEMORY, "out of memory for the object's manifest");
  free(spare);
  if (status == MLA_OK)
    *manifest = parsed;
  else
    free(parsed);
  return status;
}
