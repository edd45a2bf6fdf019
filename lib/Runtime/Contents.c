//===- Contents.c - Checks the offsets and indices of a call --------------===//
//
// Each check stands alone: none assumes that an earlier one has vouched for the
// tensor that selects its entries.
//
//===----------------------------------------------------------------------===//

#include "Plan.h"

#include <inttypes.h>
#include <string.h>

/// An i32 or i64 tensor in host memory.
typedef struct Table {
  const char *name;
  const char *data;
  uint32_t rank;
  const int64_t *shape, *strides;
  MlaType type;
} Table;

static MlaStatus openTable(const Plan *plan, uint32_t index, Table *table) {
  const MlaTensor *tensor = &plan->tensors[index];
  *table = (Table){plan->manifest->tensors[index].name, tensor->data, tensor->rank, tensor->shape,
                   plan->layouts[index].strides,        tensor->type};
  if (!tensor->data && plan->layouts[index].extentBytes)
    return REFUSE("tensor '%s': expected an address, found null", table->name);
  return MLA_OK;
}

static int64_t entryAt(const Table *table, const int64_t *position) {
  int64_t offset = 0;
  for (uint32_t axis = 0; axis < table->rank; ++axis)
    offset += position[axis] * table->strides[axis];
  union {
    int32_t narrow;
    int64_t wide;
  } entry;
  size_t bytes = mlaTypeBytes(table->type);
  memcpy(&entry, table->data + offset * bytes, bytes);
  return table->type == MLA_I64 ? entry.wide : entry.narrow;
}

static int64_t item(const Table *list, int64_t index) { return entryAt(list, &index); }

static MlaStatus checkOffsets(const Plan *plan, const ContentCheck *check, const Table *offsets) {
  const char *name = offsets->name;
  int64_t last = offsets->shape[0] - 1, maxStep = valueOf(plan, check->amount);
  if (last < 0)
    return REFUSE("tensor '%s': expected at least one offset, found none", name);
  if (item(offsets, 0) < 0)
    return REFUSE("tensor '%s': expected a first offset of at least 0, found %" PRId64, name,
                  item(offsets, 0));
  for (int64_t i = 0; i < last; ++i)
    if (item(offsets, i + 1) < item(offsets, i))
      return REFUSE("tensor '%s': offsets must not decrease, but entry %" PRId64 " is %" PRId64
                    " after %" PRId64,
                    name, i + 1, item(offsets, i + 1), item(offsets, i));
  if (item(offsets, last) > valueOf(plan, check->high))
    return REFUSE("tensor '%s': offsets pass the end: expected at most %s, found %" PRId64, name,
                  mlaDescribeValue(plan, check->high).text, item(offsets, last));
  for (int64_t i = 0; maxStep >= 0 && i < last; ++i)
    if (item(offsets, i + 1) - item(offsets, i) > maxStep)
      return REFUSE("tensor '%s': request %" PRId64 " is longer than the object's --max-q-len "
                    "allows: expected at most %" PRId64 " tokens, found %" PRId64,
                    name, i, maxStep, item(offsets, i + 1) - item(offsets, i));
  return MLA_OK;
}

static MlaStatus checkEntry(const Plan *plan, const ContentCheck *check, const Table *table,
                            const int64_t *position) {
  int64_t entry = entryAt(table, position);
  if (valueOf(plan, check->low) <= entry && entry <= valueOf(plan, check->high))
    return MLA_OK;
  return REFUSE("tensor '%s': expected entry %s to be from %s to %s, found %" PRId64, table->name,
                mlaDescribeList(position, table->rank).text,
                mlaDescribeValue(plan, check->low).text, mlaDescribeValue(plan, check->high).text,
                entry);
}

/// Steps through a shape in row-major order; false after the last position.
static bool advance(const Table *table, int64_t *position) {
  for (uint32_t axis = table->rank; axis-- > 0;) {
    if (++position[axis] < table->shape[axis])
      return true;
    position[axis] = 0;
  }
  return false;
}

static MlaStatus checkAll(const Plan *plan, const ContentCheck *check, const Table *table) {
  int64_t position[MLA_MAX_RANK] = {0};
  for (bool more = plan->layouts[check->tensor].extentBytes; more; more = advance(table, position))
    TRY(checkEntry(plan, check, table, position));
  return MLA_OK;
}

static MlaStatus checkBetween(const Plan *plan, const ContentCheck *check, const Table *list,
                              const Table *offsets) {
  if (offsets->shape[0] == 0)
    return MLA_OK;
  int64_t begin = item(offsets, 0), end = item(offsets, offsets->shape[0] - 1);
  if (begin < 0 || end > list->shape[0])
    return REFUSE("tensor '%s': expected offsets from 0 to %" PRId64 " (the size of '%s'), "
                  "found %" PRId64,
                  offsets->name, list->shape[0], list->name, begin < 0 ? begin : end);
  for (int64_t i = begin; i < end; ++i)
    TRY(checkEntry(plan, check, list, &i));
  return MLA_OK;
}

static MlaStatus checkCovers(const Table *selector, int64_t needed, const Table *table) {
  if (selector->shape[0] >= needed)
    return MLA_OK;
  return REFUSE("tensor '%s': expected %" PRId64 " entries to go with '%s', found %" PRId64,
                selector->name, needed, table->name, selector->shape[0]);
}

static MlaStatus checkNonempty(const Plan *plan, const ContentCheck *check, const Table *list,
                               const Table *offsets) {
  TRY(checkCovers(offsets, list->shape[0] + 1, list));
  for (int64_t i = 0; i < list->shape[0]; ++i)
    if (item(offsets, i + 1) > item(offsets, i))
      TRY(checkEntry(plan, check, list, &i));
  return MLA_OK;
}

static MlaStatus checkLeading(const Plan *plan, const ContentCheck *check, const Table *table,
                              const Table *lengths) {
  TRY(checkCovers(lengths, table->shape[0], table));
  int64_t divisor = valueOf(plan, check->amount);
  if (divisor <= 0)
    return REFUSE("tensor '%s': expected each entry to stand for at least 1 token, found %s",
                  table->name, mlaDescribeValue(plan, check->amount).text);
  for (int64_t row = 0; row < table->shape[0]; ++row) {
    int64_t length = item(lengths, row);
    int64_t used = length > 0 ? (length - 1) / divisor + 1 : 0;
    if (length < 0 || used > table->shape[1])
      return REFUSE("tensor '%s': expected entry [%" PRId64 "] to be from 0 to what a row of '%s' "
                    "holds (%" PRId64 " x %" PRId64 "), found %" PRId64,
                    lengths->name, row, table->name, table->shape[1], divisor, length);
    for (int64_t column = 0; column < used; ++column)
      TRY(checkEntry(plan, check, table, (int64_t[]){row, column}));
  }
  return MLA_OK;
}

static MlaStatus runCheck(const Plan *plan, const ContentCheck *check) {
  Table table, selector;
  TRY(openTable(plan, check->tensor, &table));
  if (check->kind == CONTENT_OFFSETS)
    return checkOffsets(plan, check, &table);
  if (check->kind == CONTENT_ALL)
    return checkAll(plan, check, &table);
  TRY(openTable(plan, check->selector, &selector));
  if (check->kind == CONTENT_BETWEEN)
    return checkBetween(plan, check, &table, &selector);
  if (check->kind == CONTENT_NONEMPTY)
    return checkNonempty(plan, check, &table, &selector);
  return checkLeading(plan, check, &table, &selector);
}

MlaStatus mlaPlanCheckContents(const Plan *plan) {
  for (uint32_t i = 0; i < plan->manifest->contentCheckCount; ++i)
    TRY(runCheck(plan, &plan->manifest->contentChecks[i]));
  return MLA_OK;
}
