//===- Manifest.h - The host program inside a code object ---------*- C -*-===//
//
// The parsed form of the text that docs/object-format.md describes. Every index
// in it has been checked, so its users need not.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_LIB_RUNTIME_MANIFEST_H
#define MLA_LIB_RUNTIME_MANIFEST_H

#include "mla/Runtime/Runtime.h"

// NOLINTBEGIN(modernize-*): this header is C.

/// Fixed limits let a launch keep all its state on the stack.
enum {
  MAX_MANIFEST_BYTES = 256 << 10,
  MAX_ENTRIES = 64,
  MAX_TENSORS = 32,
  MAX_VALUES = 1024,
  MAX_STEPS = 2048,
  MAX_CONTENT_CHECKS = 64,
  MAX_SCRATCHES = 16,
  MAX_MAPS = 16,
  MAX_LAUNCHES = 16,
  MAX_LAUNCH_ARGUMENTS = 64,
};

/// A literal, or the result of `let` number `number`.
typedef struct Value {
  int64_t number;
  bool isResult;
} Value;

typedef enum Operation {
  OP_DIM,
  OP_STRIDE,
  OP_OPTION,
  OP_VALUE,
  OP_ADD,
  OP_SUB,
  OP_MUL,
  OP_DIV,
  OP_CEILDIV,
  OP_REM,
  OP_MIN,
  OP_MAX,
  OP_EQ,
  OP_NE,
  OP_LT,
  OP_LE,
  OP_SELECT,
  // The rest are preconditions, and have no result.
  OP_SIZE_EQ,
  OP_SIZE_GE,
  OP_SIZE_LE,
  OP_SPAN,
  OP_MULTIPLE,
  OP_REQUIRE_EQ,
  OP_REQUIRE_GE,
  OP_REQUIRE_LE,
} Operation;

typedef enum Option { OPTION_SPLITS, OPTION_BATCH_INVARIANT, OPTION_UNITS, OPTION_COUNT } Option;

/// A `let` or a precondition on shapes. They run in order, so a precondition guards what follows.
typedef struct Step {
  Operation operation;
  uint32_t line;
  uint32_t result;
  uint32_t tensor, axis, scratch;
  Option option;
  Value operands[3];
  /// Whether the step needs the shape or strides of an `out` tensor.
  bool needsOutputs;
} Step;

typedef enum ContentKind {
  CONTENT_ALL,
  CONTENT_BETWEEN,
  CONTENT_NONEMPTY,
  CONTENT_LEADING,
  CONTENT_OFFSETS,
} ContentKind;

/// An `offsets` or an `entries`.
typedef struct ContentCheck {
  ContentKind kind;
  uint32_t tensor;
  /// The tensor of offsets or lengths that selects the entries to check.
  uint32_t selector;
  Value low, high;
  /// The largest step of `offsets`, or the divisor of `leading`.
  Value amount;
} ContentCheck;

typedef struct Scratch {
  const char *name;
  Value bytes;
  bool zeroed;
} Scratch;

/// Boxes of a tensor, for the copy engine.
typedef struct Map {
  const char *name;
  uint32_t tensor, axis, height, bytes;
} Map;

typedef enum ArgumentKind { ARG_TENSOR, ARG_SCRATCH, ARG_I32, ARG_I64, ARG_MAP } ArgumentKind;

typedef struct Argument {
  ArgumentKind kind;
  /// Of the tensor, scratch or map.
  uint32_t index;
  Value value;
} Argument;

typedef struct Launch {
  const char *kernel;
  Value grid[3];
  uint32_t threads, sharedBytes;
  bool dependent;
  uint32_t argumentCount;
  Argument arguments[MAX_LAUNCH_ARGUMENTS];
} Launch;

/// The program of one entry point.
typedef struct Manifest {
  const char *target, *entry;
  uint32_t tensorCount, valueCount, stepCount, contentCheckCount, scratchCount, mapCount,
      launchCount;
  MlaParameter tensors[MAX_TENSORS];
  Step steps[MAX_STEPS];
  /// For each value, the index of the step that computes it.
  uint32_t definitions[MAX_VALUES];
  ContentCheck contentChecks[MAX_CONTENT_CHECKS];
  Scratch scratches[MAX_SCRATCHES];
  Map maps[MAX_MAPS];
  Launch launches[MAX_LAUNCHES];
  /// The names of all the text's entry points.
  uint32_t entryCount;
  const char *entries[MAX_ENTRIES];
  /// The words of the text, which the names above point into.
  char words[];
} Manifest;

/// Checks all of the text, and keeps the program of `entry`, or the first if that is null. The
/// caller releases the result with free().
MlaStatus mlaManifestParse(const char *text, const char *entry, Manifest **manifest);

/// The `let` behind a value; null for a literal.
static inline const Step *definitionOf(const Manifest *manifest, Value value) {
  return value.isResult ? &manifest->steps[manifest->definitions[value.number]] : NULL;
}

// NOLINTEND(modernize-*)

#endif // MLA_LIB_RUNTIME_MANIFEST_H
