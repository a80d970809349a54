#include "engine/devices/cpu/hr-scaling.h"

#include "engine/devices/cpu/hr-values.h"
#include "engine/devices/hr-fusion.h"

#include <math.h>

/* One value of the expression. */
typedef struct
{
  gboolean is_scaling; /* or else it is a term */
  HrScaling scaling;
  HrScalingTerm term;
} Value;

static gboolean
is_constant (const Value *value)
{
  return !value->is_scaling && value->term.view == NULL;
}

static gboolean
read_input (const HrKernel *map, const HrView *view, Value *result)
{
  gboolean repeats = TRUE;

  if (view->dtype != HR_F32)
    return FALSE;
  if (hr_view_lies_within (view, &map->out[0], 0))
    {
      *result = (Value){ TRUE, { 1 } };
      return TRUE;
    }
  for (int axis = 0; axis < view->shape.rank; axis++)
    repeats &= view->shape.dims[axis] == 1 || view->strides[axis] == 0;
  if (repeats)
    result->term.constant = *(const float *) hr_view_get_data (view);
  else
    result->term.view = view;
  return repeats || (guint64) view->strides[view->shape.rank - 1] <= 1;
}

static gboolean
combine (HrMapOp op, const Value *a, const Value *b, Value *result)
{
  HrScaling *scaling = &result->scaling;

  if (is_constant (a) && is_constant (b))
    {
      hr_values_apply (op, HR_F32, &result->term.constant, &a->term.constant, &b->term.constant,
                       NULL, 1);
      return TRUE;
    }
  if (a->is_scaling == b->is_scaling)
    return FALSE;
  if (b->is_scaling)
    return op != HR_MAP_DIV && combine (op, b, a, result);
  *result = *a;
  if (op == HR_MAP_ADD && scaling->n_terms < HR_MIX_TERMS)
    {
      scaling->terms[scaling->n_terms++] = b->term;
      return TRUE;
    }
  if (op == HR_MAP_ADD || !is_constant (b) || scaling->n_terms > 0 || scaling->factor != 1)
    return FALSE;
  scaling->factor = op == HR_MAP_MUL ? b->term.constant : 1 / b->term.constant;
  return isnormal (scaling->factor);
}

static gboolean
evaluate (const HrKernel *map, const HrMapInstruction *code, const Value *values, Value *result)
{
  if (code->dtype != HR_F32)
    return FALSE;
  switch (code->op)
    {
    case HR_MAP_INPUT:
      return read_input (map, &map->in[code->a], result);
    case HR_MAP_CONSTANT:
      result->term.constant = (float) code->real;
      return TRUE;
    case HR_MAP_CAST:
      *result = values[code->a];
      return TRUE;
    case HR_MAP_ADD:
    case HR_MAP_MUL:
    case HR_MAP_DIV:
      return combine (code->op, &values[code->a], &values[code->b], result);
    default:
      return FALSE;
    }
}

gboolean
hr_scaling_init (HrScaling *self, const HrKernel *map)
{
  Value values[HR_MAP_MAX_INSTRUCTIONS] = { 0 };
  const Value *last = &values[map->map.length - 1];

  for (guint i = 0; i < map->map.length; i++)
    if (!evaluate (map, &map->map.code[i], values, &values[i]))
      return FALSE;
  if (last->is_scaling)
    *self = last->scaling;
  return last->is_scaling;
}
