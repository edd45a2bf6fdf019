//===- Object.c - A code object that has been read ------------------------===//

#include "Object.h"

#include "Elf.h"
#include "Error.h"

#include <stdlib.h>
#include <string.h>

static MlaStatus readObject(MlaObject *object, const void *image, size_t bytes, const char *entry) {
  const char *text;
  TRY(mlaElfFindManifest(image, bytes, &text));
  TRY(mlaManifestParse(text, entry, &object->manifest));
  TRY(mlaElfCheckTarget(image, object->manifest->target));
  object->image = malloc(bytes);
  if (!object->image)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for an object of %zu bytes", bytes);
  memcpy(object->image, image, bytes);
  object->imageBytes = bytes;
  return MLA_OK;
}

static MlaStatus create(const void *image, size_t bytes, const char *entry, MlaObject **object) {
  MlaObject *created = calloc(1, sizeof *created);
  if (!created)
    return mlaFail(MLA_OUT_OF_MEMORY, "out of memory for an object");
  MlaStatus status = readObject(created, image, bytes, entry);
  if (status == MLA_OK)
    *object = created;
  else
    mlaObjectDestroy(created);
  return status;
}

MlaStatus mlaObjectCreate(const void *image, size_t bytes, MlaObject **object) {
  REQUIRE(object);
  *object = NULL;
  if (bytes)
    REQUIRE(image);
  return create(image, bytes, NULL, object);
}

MlaStatus mlaObjectCreateForEntry(const void *image, size_t bytes, const char *entry,
                                  MlaObject **object) {
  REQUIRE(object);
  *object = NULL;
  if (bytes)
    REQUIRE(image);
  return create(image, bytes, entry, object);
}

void mlaObjectDestroy(MlaObject *object) {
  if (!object)
    return;
  free(object->manifest);
  free(object->image);
  free(object);
}

const char *mlaObjectTarget(const MlaObject *object) { return object->manifest->target; }

const char *mlaObjectEntry(const MlaObject *object) { return object->manifest->entry; }

const char *mlaObjectEntryAt(const MlaObject *object, uint32_t index) {
  return index < object->manifest->entryCount ? object->manifest->entries[index] : NULL;
}

uint32_t mlaObjectParameterCount(const MlaObject *object) { return object->manifest->tensorCount; }

const MlaParameter *mlaObjectParameter(const MlaObject *object, uint32_t index) {
  return index < object->manifest->tensorCount ? &object->manifest->tensors[index] : NULL;
}
