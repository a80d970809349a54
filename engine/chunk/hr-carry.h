/* What a loop carries from chunk to chunk, and how each chunk changes it. The executor runs these
 * rules as kernels, and the writers print them as ops. */
#pragma once

#include "engine/devices/hr-kernel.h"
#include "engine/graph/hr-axis-rule.h"

/* The maxima and sums have one value for each row of a running softmax. Its op gives the chunk's
 * own, and leaves its weights undivided. */
typedef enum
{
  HR_CARRY_PART, /* the chunk's result */
  HR_CARRY_TOTAL,
  HR_CARRY_OWN_MAXIMUM,
  HR_CARRY_OWN_SUM,
  HR_CARRY_MAXIMUM,
  HR_CARRY_SUM,
  HR_CARRY_SHARE, /* a number: how much of the axis the chunk has */
  HR_N_CARRY_OPERANDS,
} HrCarryOperand;

typedef struct _HrCarryTerm HrCarryTerm;

struct _HrCarryTerm
{
  HrMapOp op; /* HR_MAP_INPUT for @operand itself */
  const HrCarryTerm *a, *b;
  HrCarryOperand operand;
};

/* Later ones see what earlier ones have set. */
typedef struct
{
  HrCarryOperand target;
  const HrCarryTerm *value;
} HrCarryUpdate;

typedef struct
{
  guint n_tensors;           /* how many of the first operands it has */
  HrCarryUpdate updates[6];  /* for each chunk, up to one with no value */
  const HrCarryTerm *result; /* after the last; NULL for the total as it is */
  gboolean may_repeat;       /* a position that is seen twice changes nothing */
} HrCarryRule;

/* Any but HR_COMBINE_NONE. */
const HrCarryRule *hr_combiner_get_rule (HrCombiner self);
/* Writes the one element that @operand starts from. FALSE if it is not carried. */
gboolean hr_combiner_get_start (HrCombiner self, HrCarryOperand operand, HrDtype dtype,
                                gpointer element);
