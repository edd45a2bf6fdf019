//===- Error.c - Failure reporting inside the runtime ---------------------===//

#include "Error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char lastError[4096];

const char *mlaLastError(void) { return lastError; }

MlaStatus mlaFail(MlaStatus status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(lastError, sizeof lastError, format, values);
  va_end(values);
  return status;
}

void mlaAppend(Phrase *phrase, const char *format, ...) {
  size_t used = strlen(phrase->text);
  va_list values;
  va_start(values, format);
  vsnprintf(phrase->text + used, sizeof phrase->text - used, format, values);
  va_end(values);
}
