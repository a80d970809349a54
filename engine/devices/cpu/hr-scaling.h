/* Recognises a map that gives (x × factor + terms[0]) + terms[1], in place of x. */
#pragma once

#include "engine/devices/cpu/hr-simd.h"

/* A view that has rows, which run along memory or repeat one element; or else a constant. */
typedef struct
{
  const HrView *view;
  float constant;
} HrScalingTerm;

typedef struct
{
  float factor;
  int n_terms;
  HrScalingTerm terms[HR_MIX_TERMS];
} HrScaling;

/* Reads the inputs that repeat one element, which must be ready. @self borrows from @map, and is
 * left as it was if the map is of another kind. */
gboolean hr_scaling_init (HrScaling *self, const HrKernel *map);
