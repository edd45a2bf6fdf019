//===- Scanner.c - Lines and words of a manifest --------------------------===//

#include "Scanner.h"

#include "Error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

void mlaScanError(Scanner *scanner, const char *format, ...) {
  if (scanner->failed)
    return;
  scanner->failed = true;
  char reason[256];
  va_list values;
  va_start(values, format);
  vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  mlaFail(MLA_INVALID_OBJECT, "line %u of the object's manifest: %s", scanner->lineNumber, reason);
}

/// Splits off what precedes the next separator, and advances past that.
static char *cut(char **cursor, const char *separators) {
  char *field = *cursor;
  *cursor += strcspn(field, separators);
  if (**cursor)
    *(*cursor)++ = '\0';
  return field;
}

bool mlaScanAtLineEnd(Scanner *scanner) {
  scanner->line += strspn(scanner->line, " ");
  return scanner->failed || !*scanner->line;
}

bool mlaScanNextLine(Scanner *scanner) {
  if (scanner->line && !mlaScanAtLineEnd(scanner))
    mlaScanError(scanner, "expected the end of the line, found '%s'", scanner->line);
  while (!scanner->failed && *scanner->rest) {
    scanner->line = cut(&scanner->rest, "\n");
    ++scanner->lineNumber;
    if (!mlaScanAtLineEnd(scanner))
      return true;
  }
  return false;
}

char *mlaScanWord(Scanner *scanner, const char *what) {
  if (!mlaScanAtLineEnd(scanner))
    return cut(&scanner->line, " ");
  mlaScanError(scanner, "expected %s, found the end of the line", what);
  return scanner->line + strlen(scanner->line);
}

const char *mlaScanName(Scanner *scanner, const char *what) {
  const char *word = mlaScanWord(scanner, what);
  if (strspn(word, LETTERS) == 0 || word[strspn(word, LETTERS DIGITS)])
    mlaScanError(scanner, "expected %s, found '%s'", what, word);
  return word;
}

bool mlaScanOptional(Scanner *scanner, const char *keyword) {
  size_t length = strlen(keyword);
  if (mlaScanAtLineEnd(scanner) || strcspn(scanner->line, " ") != length ||
      memcmp(scanner->line, keyword, length) != 0)
    return false;
  scanner->line += length;
  return true;
}

void mlaScanKeyword(Scanner *scanner, const char *keyword) {
  if (!mlaScanOptional(scanner, keyword))
    mlaScanError(scanner, "expected '%s', found '%s'", keyword, scanner->line);
}

uint32_t mlaScanChoice(Scanner *scanner, const char *what, const char *const *choices) {
  const char *word = mlaScanWord(scanner, what);
  for (uint32_t i = 0; choices[i]; ++i)
    if (strcmp(word, choices[i]) == 0)
      return i;
  mlaScanError(scanner, "expected %s, found '%s'", what, word);
  return 0;
}

int64_t mlaScanAsInteger(Scanner *scanner, const char *word, const char *what, int64_t low,
                         int64_t high) {
  const char *digits = word + (*word == '-');
  if (!*digits || digits[strspn(digits, DIGITS)]) {
    mlaScanError(scanner, "expected %s, found '%s'", what, word);
    return 0;
  }
  errno = 0;
  int64_t number = strtoll(word, NULL, 10);
  if (errno == 0 && low <= number && number <= high)
    return number;
  mlaScanError(scanner, "expected %s from %" PRId64 " to %" PRId64 ", found %s", what, low, high,
               word);
  return 0;
}

int64_t mlaScanInteger(Scanner *scanner, const char *what, int64_t low, int64_t high) {
  return mlaScanAsInteger(scanner, mlaScanWord(scanner, what), what, low, high);
}
