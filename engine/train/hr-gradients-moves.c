/* The gradients of ops that only move elements. They read indices and shapes, never data. */
#include "engine/train/hr-gradient.h"

static const HrShape *
get_input_shape (const HrGradient *self, guint input)
{
  return hr_gradient_shape (self, self->node->inputs[input]);
}

static int
get_axis (const HrGradient *self, gint64 fallback)
{
  gint64 axis = hr_node_get_int (self->node, "axis", fallback);

  return (int) (axis < 0 ? axis + get_input_shape (self, 0)->rank : axis);
}

static guint
get_sum_so_far (HrGradient *self)
{
  if (self->so_far != HR_NONE)
    return self->so_far;
  return hr_emit_filled (self->x, hr_expansion_dtype (self->x, self->gradients[0]),
                         get_input_shape (self, 0), 0);
}

static guint
reshape (HrGradient *self, guint input)
{
  return hr_emit_reshape (self->x, self->gradients[0], get_input_shape (self, 0));
}

static guint
transpose (HrGradient *self, guint input)
{
  HrInts perm = hr_node_get_ints (self->node, "perm");
  gint64 inverse[HR_MAX_RANK] = { 0 };

  for (guint i = 0; i < perm.count; i++)
    inverse[(perm.values[i] + perm.count) % perm.count] = i;
  return hr_emit_with (self->x, "Transpose", HR_ATTRS (HR_INTS_N ("perm", inverse, perm.count)),
                       self->gradients[0]);
}

/* For any op that picks elements: picks their positions instead, and adds the gradient there. */
static guint
pick (HrGradient *self, guint input)
{
  const HrShape *shape = get_input_shape (self, 0);
  guint positions =
      hr_emit_reshape (self->x, hr_emit_range (self->x, hr_shape_get_count (shape)), shape);

  return hr_emit_scatter_flat (self->x, self->gradients[0], hr_gradient_repeat (self, positions, 0),
                               shape);
}

/* Where each axis of the output starts in the input, by the axis rule. FALSE unless it goes on
 * from there a position at a time. */
static gboolean
find_starts (const HrGradient *self, gint64 *starts)
{
  const HrAxisRule *rule = self->node->rule;

  for (int axis = 0; rule != NULL && axis < get_input_shape (self, 0)->rank; axis++)
    {
      HrFactorKind kind = rule->factors[rule->inputs[0].factors[axis]].kind;
      const HrWindow *window = kind == HR_FACTOR_WINDOW ? &rule->inputs[0].windows[axis] : NULL;

      if (kind != HR_FACTOR_FREE &&
          (window == NULL || window->step != 1 || window->first != window->last))
        return FALSE;
      starts[axis] = window != NULL ? window->first : 0;
    }
  return rule != NULL;
}

/* A slice is undone by padding, and padding with a constant by a negative pad. */
static guint
shift (HrGradient *self, guint input)
{
  const HrShape *in = get_input_shape (self, 0),
                *out = hr_gradient_shape (self, self->gradients[0]);
  gint64 pads[2 * HR_MAX_RANK] = { 0 };

  if (!find_starts (self, pads))
    return pick (self, input);
  for (int axis = 0; axis < in->rank; axis++)
    pads[in->rank + axis] = in->dims[axis] - out->dims[axis] - pads[axis];
  return hr_emit_with (self->x, "Pad", HR_ATTRS (HR_INTS_N ("pads", pads, 2 * in->rank)),
                       self->gradients[0]);
}

static guint
pad (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  gboolean is_constant =
      g_str_equal (hr_node_get_string (self->node, "mode", "constant"), "constant");
  guint all;

  /* Picking positions would pad them with the constant. */
  if (is_constant && self->node->rule == NULL)
    return hr_gradient_refuse (self);
  if (input == 0)
    return shift (self, 0);
  if (!is_constant)
    return hr_emit_like (x, self->gradients[0], 0);
  all = hr_emit_fit (x, self->gradients[0], &(HrShape){ 0 });
  return hr_emit (x, "Sub", all, hr_emit_fit (x, shift (self, 0), &(HrShape){ 0 }));
}

static guint
tile (HrGradient *self, guint input)
{
  const HrShape *in = get_input_shape (self, 0),
                *out = hr_gradient_shape (self, self->gradients[0]);
  HrShape parted = { 0 };
  guint32 repeats = 0;

  if (2 * in->rank > HR_MAX_RANK || hr_shape_get_count (in) == 0)
    return pick (self, input);
  for (int axis = 0; axis < in->rank; axis++)
    {
      repeats |= 1U << parted.rank;
      parted.dims[parted.rank++] = out->dims[axis] / in->dims[axis];
      parted.dims[parted.rank++] = in->dims[axis];
    }
  return hr_emit_reshape (self->x,
                          hr_emit_reduce (self->x, "ReduceSum",
                                          hr_emit_reshape (self->x, self->gradients[0], &parted),
                                          repeats),
                          in);
}

static guint
concat (HrGradient *self, guint input)
{
  int axis = get_axis (self, 1);
  gint64 start = 0;

  for (guint i = 0; i < input; i++)
    start += get_input_shape (self, i)->dims[axis];
  return hr_emit_slice (self->x, self->gradients[0], axis, start,
                        start + get_input_shape (self, input)->dims[axis]);
}

static guint
split (HrGradient *self, guint input)
{
  const HrNode *node = self->node;
  g_autofree guint *parts = g_memdup2 (self->gradients, node->n_outputs * sizeof (guint));

  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] == HR_NONE)
      return hr_gradient_refuse (self);
    else if (parts[i] == HR_NONE)
      parts[i] = hr_emit_filled (self->x, hr_expansion_dtype (self->x, node->inputs[0]),
                                 hr_gradient_shape (self, node->outputs[i]), 0);
  return hr_emit_concat (self->x, get_axis (self, 0), parts, node->n_outputs);
}

/* Moves @count axes, from @from on, to start at @to. */
static guint
move_axes (HrExpansion *x, guint value, int from, int count, int to)
{
  int rank = hr_expansion_shape (x, value)->rank;
  gint64 perm[HR_MAX_RANK];

  for (int axis = 0, rest = 0; axis < rank; axis++)
    if (axis >= to && axis < to + count)
      perm[axis] = from + axis - to;
    else
      {
        perm[axis] = rest < from ? rest : rest + count;
        rest++;
      }
  return from == to || count == 0
             ? value
             : hr_emit_with (x, "Transpose", HR_ATTRS (HR_INTS_N ("perm", perm, rank)), value);
}

static guint
gather (HrGradient *self, guint input)
{
  HrExpansion *x = self->x;
  int axis = get_axis (self, 0);
  guint table = move_axes (x, get_sum_so_far (self), axis, 1, 0);
  guint rows = move_axes (x, self->gradients[0], axis, get_input_shape (self, 1)->rank, 0);
  guint indices = hr_emit_unsqueeze (x, self->node->inputs[1], -1);

  return move_axes (
      x,
      hr_emit_with (x, "ScatterND", HR_ATTRS (HR_TEXT ("reduction", "add")), table, indices, rows),
      0, 1, axis);
}

static guint
scatter_along (HrGradient *self, int axis, guint indices)
{
  return hr_emit_with (self->x, "ScatterElements",
                       HR_ATTRS (HR_INT ("axis", axis), HR_TEXT ("reduction", "add")),
                       get_sum_so_far (self), indices, self->gradients[0]);
}

static guint
gather_elements (HrGradient *self, guint input)
{
  return scatter_along (self, get_axis (self, 0), self->node->inputs[1]);
}

static guint
top (HrGradient *self, guint input)
{
  guint indices = self->node->n_outputs > 1 ? self->node->outputs[1] : HR_NONE;

  return scatter_along (self, get_axis (self, -1),
                        indices != HR_NONE ? indices
                                           : hr_gradient_repeat (self, self->node->inputs[0], 1));
}

/* @read is the op that gathers what this one scatters. */
static guint
scatter (HrGradient *self, guint input, const char *read)
{
  HrExpansion *x = self->x;
  const char *reduction = hr_node_get_string (self->node, "reduction", "none");
  const HrAttr *attrs = HR_ATTRS (HR_INT ("axis", get_axis (self, 0)));
  guint g = self->gradients[0], indices = self->node->inputs[1];

  if (!g_str_equal (reduction, "none") && !g_str_equal (reduction, "add"))
    return hr_gradient_refuse (self);
  if (input == 2)
    return hr_emit_with (x, read, attrs, g, indices);
  if (g_str_equal (reduction, "add"))
    return g;
  return hr_emit_with (x, self->node->def->name, attrs, g, indices,
                       hr_emit_filled (x, hr_expansion_dtype (x, g), get_input_shape (self, 2), 0));
}

static guint
scatter_elements (HrGradient *self, guint input)
{
  return scatter (self, input, "GatherElements");
}

static guint
scatter_tuples (HrGradient *self, guint input)
{
  return scatter (self, input, "GatherND");
}

const HrGradientRule hr_gradients_moves[] = {
  { "Identity", "dx0 = g" },
  { "Expand", "dx0 = g" },
  { "Trilu", "dx0 = same(g)" },
  { "Reshape", "dx0 = own", reshape },
  { "Flatten", "dx0 = own", reshape },
  { "Squeeze", "dx0 = own", reshape },
  { "Unsqueeze", "dx0 = own", reshape },
  { "Transpose", "dx0 = own", transpose },
  { "Slice", "dx0 = own", shift },
  { "Pad", "dx0 = own; dx2 = own", pad },
  { "Tile", "dx0 = own", tile },
  { "Concat", "dxi = own", concat },
  { "Split", "dx0 = own", split, HR_RULE_MANY_OUTPUTS },
  { "Gather", "dx0 = own", gather, HR_RULE_ADDS },
  { "GatherElements", "dx0 = own", gather_elements, HR_RULE_ADDS },
  { "GatherND", "dx0 = own", pick },
  { "TopK", "dx0 = own", top, HR_RULE_ADDS },
  { "Scatter", "dx0 = own; dx2 = own", scatter_elements },
  { "ScatterElements", "dx0 = own; dx2 = own", scatter_elements },
  { "ScatterND", "dx0 = own; dx2 = own", scatter_tuples },
  { NULL },
};
