//===- Arguments.h - The bytes that a launch passes its kernel ----*- C -*-===//

#ifndef MLA_LIB_RUNTIME_ARGUMENTS_H
#define MLA_LIB_RUNTIME_ARGUMENTS_H

#include "Device.h"
#include "Plan.h"

typedef struct PackedArguments {
  _Alignas(MAP_ALIGNMENT) char bytes[MAX_LAUNCH_ARGUMENTS * MAP_BYTES];
  size_t size;
} PackedArguments;

/// Lays the arguments out at their natural alignment.
MlaStatus mlaPackArguments(MlaDevice *device, const Plan *plan, char *workspace,
                           const Launch *launch, PackedArguments *packed);

#endif // MLA_LIB_RUNTIME_ARGUMENTS_H
