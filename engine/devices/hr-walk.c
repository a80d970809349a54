#include "engine/devices/hr-walk.h"

static void
keep_one_axis (HrWalk *self)
{
  if (self->rank > 0)
    return;
  self->rank = 1;
  self->dims[0] = 1;
  memset (self->strides[0], 0, sizeof self->strides[0]);
}

/* An axis that the operand is broadcast along counts as outermost. */
static guint64
get_spacing (const gint64 *strides, int axis)
{
  return (guint64) ABS (strides[axis]) - 1;
}

void
hr_walk_init (HrWalk *self, const HrShape *shape, guint32 axes, const gint64 *const *operands,
              guint n_operands, HrWalkOrder order)
{
  int sorted[HR_MAX_RANK];
  int n_axes = 0;

  for (int axis = 0; axis < shape->rank; axis++)
    {
      int at = n_axes;

      if (!(axes >> axis & 1) || shape->dims[axis] == 1)
        continue;
      for (; order == HR_WALK_MEMORY_ORDER && at > 0 &&
             get_spacing (operands[0], sorted[at - 1]) < get_spacing (operands[0], axis);
           at--)
        sorted[at] = sorted[at - 1];
      sorted[at] = axis;
      n_axes++;
    }

  self->rank = 0;
  self->count = 1;
  self->n_operands = n_operands;
  for (int i = 0; i < n_axes; i++)
    {
      int axis = sorted[i];
      gint64 size = shape->dims[axis];
      gboolean merges = self->rank > 0;

      for (guint j = 0; j < n_operands && merges; j++)
        merges =
            operands[j] == NULL || self->strides[self->rank - 1][j] == operands[j][axis] * size;
      if (!merges)
        self->dims[self->rank++] = 1;
      self->dims[self->rank - 1] *= size;
      self->count *= size;
      for (guint j = 0; j < n_operands; j++)
        self->strides[self->rank - 1][j] = operands[j] != NULL ? operands[j][axis] : 0;
    }
  keep_one_axis (self);
}

gint64
hr_walk_take_axis (HrWalk *self, int axis, gint64 *strides)
{
  gint64 size = axis < 0 ? 1 : self->dims[axis];

  for (guint j = 0; j < self->n_operands; j++)
    strides[j] = axis < 0 ? 0 : self->strides[axis][j];
  if (axis < 0)
    return 1;
  self->rank--;
  for (int i = axis; i < self->rank; i++)
    {
      self->dims[i] = self->dims[i + 1];
      memcpy (self->strides[i], self->strides[i + 1], self->n_operands * sizeof (gint64));
    }
  if (size > 0)
    self->count /= size;
  keep_one_axis (self);
  return size;
}

void
hr_walk_locate (const HrWalk *self, gint64 index, gint64 *offsets)
{
  for (guint j = 0; j < self->n_operands; j++)
    offsets[j] = 0;
  for (int axis = self->rank - 1; axis >= 0 && index > 0; axis--)
    {
      gint64 position = index % self->dims[axis];

      index /= self->dims[axis];
      for (guint j = 0; j < self->n_operands; j++)
        offsets[j] += position * self->strides[axis][j];
    }
}

guint
hr_map_list_strides (const HrKernel *kernel, const gint64 **strides, guint8 *operands)
{
  /* The position along an axis is the offset of an operand whose only stride is 1 there. */
  static const gint64 single_one[2 * HR_MAX_RANK] = { [HR_MAX_RANK] = 1 };
  guint8 axis_operands[HR_MAX_RANK] = { 0 };
  guint8 n = (guint8) (1 + kernel->n_inputs);

  strides[0] = kernel->out[0].strides;
  memset (strides + 1, 0, kernel->n_inputs * sizeof *strides);
  for (guint i = 0; i < kernel->map.length; i++)
    {
      const HrMapInstruction *code = &kernel->map.code[i];

      if (code->op == HR_MAP_INPUT)
        {
          operands[i] = 1 + code->a;
          strides[1 + code->a] = kernel->in[code->a].strides;
        }
      else if (code->op == HR_MAP_INDEX)
        {
          if (axis_operands[code->a] == 0)
            axis_operands[code->a] = n++;
          operands[i] = axis_operands[code->a];
          strides[operands[i]] = &single_one[HR_MAX_RANK - code->a];
        }
    }
  return n;
}

void
hr_walk_init_map (HrWalk *self, const HrKernel *kernel, guint8 *operands)
{
  const gint64 *strides[HR_WALK_MAX_OPERANDS];
  guint n = hr_map_list_strides (kernel, strides, operands);

  hr_walk_init (self, &kernel->out[0].shape, HR_ALL_AXES, strides, n, HR_WALK_MEMORY_ORDER);
}
