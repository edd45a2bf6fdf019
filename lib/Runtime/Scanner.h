//===- Scanner.h - Lines and words of a manifest ------------------*- C -*-===//
//
// The first error sticks: later calls report nothing and return harmless values
// (zero, or an empty word), so a parser need only look at `failed` once a line.
//
//===----------------------------------------------------------------------===//

#ifndef MLA_LIB_RUNTIME_SCANNER_H
#define MLA_LIB_RUNTIME_SCANNER_H

#include <stdbool.h>
#include <stdint.h>

/// Cuts its text into NUL-terminated words, in place.
typedef struct Scanner {
  /// What is left of the current line, and the lines after it.
  char *line, *rest;
  uint32_t lineNumber;
  bool failed;
} Scanner;

void mlaScanError(Scanner *scanner, const char *format, ...) __attribute__((format(printf, 2, 3)));

/// Finishes the current line and moves to the next that is not blank. False at
/// the end of the text or after an error.
bool mlaScanNextLine(Scanner *scanner);

bool mlaScanAtLineEnd(Scanner *scanner);

/// `what` says in an error what was expected.
char *mlaScanWord(Scanner *scanner, const char *what);
const char *mlaScanName(Scanner *scanner, const char *what);

/// Takes the next word if it is `keyword`.
bool mlaScanOptional(Scanner *scanner, const char *keyword);
void mlaScanKeyword(Scanner *scanner, const char *keyword);

/// The position of the next word in a null-terminated list.
uint32_t mlaScanChoice(Scanner *scanner, const char *what, const char *const *choices);

/// Reads `word` as a decimal integer from `low` to `high`.
int64_t mlaScanAsInteger(Scanner *scanner, const char *word, const char *what, int64_t low,
                         int64_t high);
int64_t mlaScanInteger(Scanner *scanner, const char *what, int64_t low, int64_t high);

#endif // MLA_LIB_RUNTIME_SCANNER_H
