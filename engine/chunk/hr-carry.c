#include "engine/chunk/hr-carry.h"

#include "engine/base/hr-scalar.h"

#include <math.h>

#define IS(name) (&(const HrCarryTerm){ HR_MAP_INPUT, .operand = HR_CARRY_##name })
#define OP(op, ...) (&(const HrCarryTerm){ HR_MAP_##op, __VA_ARGS__ })
#define MERGE(op, part)                                                                            \
  2,                                                                                               \
  {                                                                                                \
    {                                                                                              \
      HR_CARRY_TOTAL, OP (op, IS (TOTAL), part)                                                    \
    }                                                                                              \
  }

/* What makes a sum that counts from @maximum count from the larger of the two. */
#define RESCALE(maximum) OP (EXP, OP (SUB, IS (maximum), OP (MAX, IS (MAXIMUM), IS (OWN_MAXIMUM))))
#define MIX(a, a_scale, b, b_scale) OP (ADD, OP (MUL, IS (a), a_scale), OP (MUL, IS (b), b_scale))

static const HrCarryRule rules[] = {
  [HR_COMBINE_SUM] = { MERGE (ADD, IS (PART)) },
  [HR_COMBINE_MEAN] = { MERGE (ADD, OP (MUL, IS (PART), IS (SHARE))) },
  [HR_COMBINE_PRODUCT] = { MERGE (MUL, IS (PART)) },
  [HR_COMBINE_MAX] = { MERGE (MAX, IS (PART)), .may_repeat = TRUE },
  [HR_COMBINE_MIN] = { MERGE (MIN, IS (PART)), .may_repeat = TRUE },
  /* Once the chunk's own figures are spent, they hold the two scales for the total. */
  [HR_COMBINE_SOFTMAX] = {
    6,
    {
      { HR_CARRY_SUM, MIX (SUM, RESCALE (MAXIMUM), OWN_SUM, RESCALE (OWN_MAXIMUM)) },
      { HR_CARRY_OWN_SUM, RESCALE (MAXIMUM) },
      { HR_CARRY_MAXIMUM, OP (MAX, IS (MAXIMUM), IS (OWN_MAXIMUM)) },
      { HR_CARRY_OWN_MAXIMUM, OP (EXP, OP (SUB, IS (OWN_MAXIMUM), IS (MAXIMUM))) },
      { HR_CARRY_TOTAL, MIX (TOTAL, IS (OWN_SUM), PART, IS (OWN_MAXIMUM)) },
    },
    OP (DIV, IS (TOTAL), IS (SUM)),
  },
};

const HrCarryRule *
hr_combiner_get_rule (HrCombiner self)
{
  return &rules[self];
}

gboolean
hr_combiner_get_start (HrCombiner self, HrCarryOperand operand, HrDtype dtype, gpointer element)
{
  gboolean is_extreme = self == HR_COMBINE_MAX || self == HR_COMBINE_MIN;
  guint bits = hr_dtype_get_bits (dtype);
  gint64 lowest = hr_dtype_is_signed (dtype) ? G_MININT64 >> (64 - bits) : 0;

  /* Finite, so that a chunk of nothing but −∞ has a scale of 0, and not NaN. */
  if (operand == HR_CARRY_MAXIMUM)
    hr_scalar_set_real (dtype, element, 0, dtype == HR_F64 ? -G_MAXDOUBLE : -G_MAXFLOAT);
  else if (is_extreme && hr_dtype_is_float (dtype))
    hr_scalar_set_real (dtype, element, 0, self == HR_COMBINE_MAX ? -INFINITY : INFINITY);
  else if (is_extreme)
    hr_scalar_set_int (dtype, element, 0, self == HR_COMBINE_MAX ? lowest : ~lowest);
  else
    hr_scalar_set_int (dtype, element, 0, self == HR_COMBINE_PRODUCT);
  return operand == HR_CARRY_TOTAL ||
         (operand >= HR_CARRY_MAXIMUM && operand < rules[self].n_tensors);
}
