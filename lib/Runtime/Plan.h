//===- Plan.h - Runs a manifest on the shapes of one call ---------*- C -*-===//

#ifndef MLA_LIB_RUNTIME_PLAN_H
#define MLA_LIB_RUNTIME_PLAN_H

#include "Manifest.h"
#include "Tensor.h"

/// Everything about a call that follows from shapes, strides and options.
typedef struct Plan {
  const Manifest *manifest;
  const MlaTensor *tensors;
  int64_t options[OPTION_COUNT];
  Layout layouts[MAX_TENSORS];
  int64_t values[MAX_VALUES];
  int64_t scratchOffsets[MAX_SCRATCHES];
  int64_t workspaceBytes;
} Plan;

/// Succeeds only if every precondition holds and every launch can be made.
MlaStatus mlaPlanCall(const Manifest *manifest, const MlaArguments *arguments, uint32_t units,
                      Plan *plan);

MlaStatus mlaPlanOutputs(const Manifest *manifest, MlaArguments *arguments, uint32_t units);

/// Runs the manifest's `offsets` and `entries` statements on host memory.
MlaStatus mlaPlanCheckContents(const Plan *plan);

static inline int64_t valueOf(const Plan *plan, Value value) {
  return value.isResult ? plan->values[value.number] : value.number;
}

static inline char *scratchAddress(const Plan *plan, char *workspace, uint32_t index) {
  return workspace ? workspace + plan->scratchOffsets[index] : NULL;
}

static inline bool isSkipped(const Plan *plan, const Launch *launch) {
  return !valueOf(plan, launch->grid[0]) || !valueOf(plan, launch->grid[1]) ||
         !valueOf(plan, launch->grid[2]);
}

/// The number, and where it comes from: "7 (axis 0 of 'q')".
Phrase mlaDescribeValue(const Plan *plan, Value value);

#endif // MLA_LIB_RUNTIME_PLAN_H
