//===- Error.h - Failure reporting inside the runtime -------------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_ERROR_H
#define MLA_LIB_RUNTIME_ERROR_H

#include "mla/Runtime/Runtime.h"

/// Sets this thread's mlaLastError and returns `status`.
MlaStatus mlaFail(MlaStatus status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define REFUSE(...) mlaFail(MLA_INVALID_ARGUMENT, __VA_ARGS__)

/// Returns from the enclosing function if `call` fails.
#define TRY(call)                                                                                  \
  do {                                                                                             \
    MlaStatus tried = (call);                                                                      \
    if (tried != MLA_OK)                                                                           \
      return tried;                                                                                \
  } while (0)

/// Returns from the enclosing public function if one of its arguments is null.
#define REQUIRE(pointer)                                                                           \
  do {                                                                                             \
    if (!(pointer))                                                                                \
      return REFUSE("%s: '%s' is null", __func__, #pointer);                                       \
  } while (0)

/// A fragment of a message, returned by value so that it needs no allocation.
typedef struct Phrase {
  char text[192];
} Phrase;

/// Adds to the end of `phrase` as much as fits.
void mlaAppend(Phrase *phrase, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif // MLA_LIB_RUNTIME_ERROR_H
