//===- Plan.c - Runs a manifest on the shapes of one call -----------------===//

#include "Plan.h"

#include <inttypes.h>
#include <string.h>

Phrase mlaDescribeValue(const Plan *plan, Value value) {
  const Manifest *manifest = plan->manifest;
  Phrase phrase = {""};
  mlaAppend(&phrase, "%" PRId64, valueOf(plan, value));
  const Step *step = definitionOf(manifest, value);
  Phrase shift = {""};
  if (step && (step->operation == OP_ADD || step->operation == OP_SUB) &&
      !step->operands[1].isResult) {
    int64_t amount = step->operands[1].number;
    bool subtracts = (step->operation == OP_SUB) != (amount < 0);
    mlaAppend(&shift, ", %s %" PRIu64, subtracts ? "minus" : "plus",
              amount < 0 ? -(uint64_t)amount : (uint64_t)amount);
    step = definitionOf(manifest, step->operands[0]);
  }
  if (step && (step->operation == OP_DIM || step->operation == OP_STRIDE))
    mlaAppend(&phrase, " (the %s of axis %u of '%s'%s)",
              step->operation == OP_DIM ? "size" : "stride", step->axis,
              manifest->tensors[step->tensor].name, shift.text);
  if (step && step->operation == OP_VALUE)
    mlaAppend(&phrase, " (the scalar '%s'%s)", manifest->tensors[step->tensor].name, shift.text);
  return phrase;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

static bool divide(Operation operation, int64_t a, int64_t b, int64_t *result) {
  if (b == 0 || (a == INT64_MIN && b == -1))
    return false;
  bool roundsUp = operation == OP_CEILDIV && a % b != 0 && (a < 0) == (b < 0);
  *result = operation == OP_REM ? a % b : a / b + roundsUp;
  return true;
}

/// For the operations that cannot fail.
static int64_t evaluateTotal(const Plan *plan, const Step *step, int64_t a, int64_t b) {
  switch (step->operation) {
  case OP_DIM:
    return plan->tensors[step->tensor].shape[step->axis];
  case OP_STRIDE:
    return plan->layouts[step->tensor].strides[step->axis];
  case OP_OPTION:
    return plan->options[step->option];
  case OP_VALUE:
    return mlaScalarValue(&plan->tensors[step->tensor]);
  case OP_MIN:
    return a < b ? a : b;
  case OP_MAX:
    return a < b ? b : a;
  case OP_EQ:
    return a == b;
  case OP_NE:
    return a != b;
  case OP_LT:
    return a < b;
  case OP_LE:
    return a <= b;
  default:
    return a ? b : valueOf(plan, step->operands[2]);
  }
}

static bool evaluate(const Plan *plan, const Step *step, int64_t *result) {
  int64_t a = valueOf(plan, step->operands[0]), b = valueOf(plan, step->operands[1]);
  switch (step->operation) {
  case OP_ADD:
    return !__builtin_add_overflow(a, b, result);
  case OP_SUB:
    return !__builtin_sub_overflow(a, b, result);
  case OP_MUL:
    return !__builtin_mul_overflow(a, b, result);
  case OP_DIV:
  case OP_CEILDIV:
  case OP_REM:
    return divide(step->operation, a, b, result);
  default:
    *result = evaluateTotal(plan, step, a, b);
    return true;
  }
}

static MlaStatus runLet(Plan *plan, const Step *step) {
  if (evaluate(plan, step, &plan->values[step->result]))
    return MLA_OK;
  return REFUSE("the sizes or options are out of range: line %u of the object's manifest %s, "
                "given %s and %s",
                step->line, valueOf(plan, step->operands[1]) ? "overflows" : "divides by zero",
                mlaDescribeValue(plan, step->operands[0]).text,
                mlaDescribeValue(plan, step->operands[1]).text);
}

/// Null if `found` is `bound`, or lies on a side of it that is allowed. Otherwise the words for
/// what was expected.
static const char *unmetRelation(int64_t found, int64_t bound, bool mayBeLarger,
                                 bool mayBeSmaller) {
  if (found == bound || (found > bound ? mayBeLarger : mayBeSmaller))
    return NULL;
  return mayBeLarger ? "at least " : mayBeSmaller ? "at most " : "";
}

static MlaStatus checkSize(const Plan *plan, const Step *step) {
  const MlaTensor *tensor = &plan->tensors[step->tensor];
  const char *relation =
      unmetRelation(tensor->shape[step->axis], valueOf(plan, step->operands[0]),
                    step->operation == OP_SIZE_GE, step->operation == OP_SIZE_LE);
  if (!relation)
    return MLA_OK;
  return REFUSE("tensor '%s': expected axis %u to have size %s%s, found shape %s",
                plan->manifest->tensors[step->tensor].name, step->axis, relation,
                mlaDescribeValue(plan, step->operands[0]).text,
                mlaDescribeList(tensor->shape, tensor->rank).text);
}

static MlaStatus checkSpan(const Plan *plan, const Step *step) {
  const MlaTensor *tensor = &plan->tensors[step->tensor];
  int64_t bytes =
      plan->layouts[step->tensor].strides[step->axis] * (int64_t)mlaTypeBytes(tensor->type);
  if (tensor->shape[step->axis] <= 1 || bytes <= valueOf(plan, step->operands[0]))
    return MLA_OK;
  return REFUSE("tensor '%s': expected a stride on axis %u of at most %s bytes, found %" PRId64,
                plan->manifest->tensors[step->tensor].name, step->axis,
                mlaDescribeValue(plan, step->operands[0]).text, bytes);
}

static MlaStatus checkMultiple(const Plan *plan, const Step *step) {
  int64_t factor = step->operands[1].number;
  if (valueOf(plan, step->operands[0]) % factor == 0)
    return MLA_OK;
  return REFUSE("'%s': expected a multiple of %" PRId64 ", found %s", plan->manifest->entry, factor,
                mlaDescribeValue(plan, step->operands[0]).text);
}

static MlaStatus checkScratch(const Plan *plan, const Step *step) {
  const char *relation =
      unmetRelation(valueOf(plan, step->operands[0]), valueOf(plan, step->operands[1]),
                    step->operation == OP_REQUIRE_GE, step->operation == OP_REQUIRE_LE);
  if (!relation)
    return MLA_OK;
  return REFUSE("scratch '%s': expected a size of %s%s, found %s",
                plan->manifest->scratches[step->scratch].name, relation,
                mlaDescribeValue(plan, step->operands[1]).text,
                mlaDescribeValue(plan, step->operands[0]).text);
}

static MlaStatus runStep(Plan *plan, const Step *step) {
  if (step->operation <= OP_SELECT)
    return runLet(plan, step);
  if (step->operation >= OP_REQUIRE_EQ)
    return checkScratch(plan, step);
  if (step->operation == OP_MULTIPLE)
    return checkMultiple(plan, step);
  return step->operation == OP_SPAN ? checkSpan(plan, step) : checkSize(plan, step);
}

//===----------------------------------------------------------------------===//
// Workspace and launches
//===----------------------------------------------------------------------===//

static MlaStatus layOutScratch(Plan *plan) {
  const Manifest *manifest = plan->manifest;
  const int64_t mask = MLA_WORKSPACE_ALIGNMENT - 1;
  int64_t end = 0;
  for (uint32_t i = 0; i < manifest->scratchCount; ++i) {
    int64_t bytes = valueOf(plan, manifest->scratches[i].bytes);
    if (bytes < 0 || bytes > INT64_MAX - mask - end)
      return REFUSE("the sizes or options are out of range: scratch '%s' would take %" PRId64
                    " bytes",
                    manifest->scratches[i].name, bytes);
    plan->scratchOffsets[i] = end;
    end += (bytes + mask) & ~mask;
  }
  plan->workspaceBytes = end;
  return MLA_OK;
}

static MlaStatus checkLaunch(const Plan *plan, const Launch *launch) {
  if (isSkipped(plan, launch))
    return MLA_OK;
  for (int axis = 0; axis < 3; ++axis) {
    int64_t count = valueOf(plan, launch->grid[axis]);
    if (count < 0 || count > INT32_MAX)
      return REFUSE("kernel '%s': expected 0 to %d workgroups along %c, found %s", launch->kernel,
                    INT32_MAX, "xyz"[axis], mlaDescribeValue(plan, launch->grid[axis]).text);
  }
  for (uint32_t i = 0; i < launch->argumentCount; ++i) {
    const Argument *argument = &launch->arguments[i];
    int64_t number = valueOf(plan, argument->value);
    if (argument->kind == ARG_I32 && number != (int32_t)number)
      return REFUSE("kernel '%s': expected argument %u to fit in 32 bits, found %s", launch->kernel,
                    i, mlaDescribeValue(plan, argument->value).text);
  }
  return MLA_OK;
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

static MlaStatus startPlan(const Manifest *manifest, const MlaArguments *arguments, uint32_t units,
                           Plan *plan) {
  if (arguments->tensorCount != manifest->tensorCount ||
      (arguments->tensorCount && !arguments->tensors))
    return REFUSE("'%s' takes %u tensors, found %u", manifest->entry, manifest->tensorCount,
                  arguments->tensors ? arguments->tensorCount : 0);
  plan->manifest = manifest;
  plan->tensors = arguments->tensors;
  plan->options[OPTION_SPLITS] = arguments->splits;
  plan->options[OPTION_BATCH_INVARIANT] = arguments->batchInvariant;
  plan->options[OPTION_UNITS] = units;
  return MLA_OK;
}

static MlaStatus matchTensor(Plan *plan, uint32_t index) {
  return mlaTensorMatch(&plan->manifest->tensors[index], &plan->tensors[index],
                        &plan->layouts[index]);
}

MlaStatus mlaPlanCall(const Manifest *manifest, const MlaArguments *arguments, uint32_t units,
                      Plan *plan) {
  TRY(startPlan(manifest, arguments, units, plan));
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    TRY(matchTensor(plan, i));
  for (uint32_t i = 0; i < manifest->stepCount; ++i)
    TRY(runStep(plan, &manifest->steps[i]));
  for (uint32_t i = 0; i < manifest->launchCount; ++i)
    TRY(checkLaunch(plan, &manifest->launches[i]));
  return layOutScratch(plan);
}

/// Needs only the values that follow from the inputs.
static MlaStatus inferOutput(Plan *plan, uint32_t index, MlaTensor *tensor) {
  const Manifest *manifest = plan->manifest;
  const MlaParameter *parameter = &manifest->tensors[index];
  tensor->type = parameter->type;
  tensor->rank = parameter->rank;
  memcpy(tensor->shape, parameter->shape, sizeof tensor->shape);
  for (const Step *step = manifest->steps; step != manifest->steps + manifest->stepCount; ++step) {
    if (step->operation != OP_SIZE_EQ || step->tensor != index ||
        tensor->shape[step->axis] != MLA_DYNAMIC)
      continue;
    const Step *source = definitionOf(manifest, step->operands[0]);
    if (!source || !source->needsOutputs)
      tensor->shape[step->axis] = valueOf(plan, step->operands[0]);
  }
  mlaTensorSetDenseStrides(tensor);
  return matchTensor(plan, index);
}

MlaStatus mlaPlanOutputs(const Manifest *manifest, MlaArguments *arguments, uint32_t units) {
  Plan plan;
  TRY(startPlan(manifest, arguments, units, &plan));
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    if (manifest->tensors[i].direction != MLA_OUT)
      TRY(matchTensor(&plan, i));
  for (uint32_t i = 0; i < manifest->stepCount; ++i)
    if (!manifest->steps[i].needsOutputs)
      TRY(runStep(&plan, &manifest->steps[i]));
  for (uint32_t i = 0; i < manifest->tensorCount; ++i)
    if (manifest->tensors[i].direction == MLA_OUT)
      TRY(inferOutput(&plan, i, &arguments->tensors[i]));
  return MLA_OK;
}
