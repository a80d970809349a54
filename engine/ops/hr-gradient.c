/* The steps that gradient rules share. */
#include "engine/ops/hr-gradient.h"

#include "engine/base/hr-error.h"
#include "engine/binder/hr-binder.h"
#include "engine/rules/hr-rule-builder.h"

const HrGradientRule *
hr_gradient_choose (const HrGraph *graph, const HrNode *node)
{
  const HrGradientRule *rule = hr_gradient_find (node->def);
  const HrTensor *output =
      rule != NULL && rule->guarded != NULL ? hr_node_get_output (graph, node, 0) : NULL;

  for (guint i = 0; output != NULL && i < output->n_readers; i++)
    if (hr_op_means (hr_graph_get_node (graph, output->readers[i])->def, HR_MEANS_CHOICE))
      return rule->guarded;
  return rule;
}

guint32
hr_gradient_get_axes (const HrGradient *self)
{
  const HrNode *node = self->node;
  const HrAxisRule *rule =
      node->rule != NULL ? node->rule : hr_rule_build (self->x->graph, node, self->x->binder->pool);
  guint32 axes = 0;

  for (int axis = 0; axis < hr_gradient_shape (self, node->inputs[0])->rank; axis++)
    {
      int factor = (int) rule->inputs[0].factors[axis];

      if (factor != HR_NO_FACTOR && rule->factors[factor].kind >= HR_FACTOR_REDUCED)
        axes |= 1U << axis;
    }
  return axes;
}

guint
hr_gradient_repeat (HrGradient *self, guint value, guint output)
{
  const HrNode *node = self->node;
  g_autofree guint *inputs = g_memdup2 (node->inputs, node->n_inputs * sizeof (guint));
  g_autofree HrAttr *attrs = g_new0 (HrAttr, node->n_attrs + 1);
  guint outputs[2], n_attrs = 0;

  /* Positions are wanted in row-major order. */
  for (guint i = 0; i < node->n_attrs; i++)
    if (!g_str_equal (node->attrs[i].name, "storage_order"))
      attrs[n_attrs++] = node->attrs[i];
  inputs[0] = value;
  hr_expansion_add (self->x, node->def->name, attrs, inputs, node->n_inputs, outputs, output + 1);
  return outputs[output];
}

guint
hr_gradient_refuse (HrGradient *self)
{
  if (self->x->error == NULL)
    hr_fail (&self->x->error, HR_ERROR_UNSUPPORTED,
             _ ("its gradient rule does not cover these attributes"));
  return HR_NONE;
}

guint
hr_emit_reduce (HrExpansion *x, const char *op, guint value, guint32 axes, gboolean keeps)
{
  gint64 list[HR_MAX_RANK];
  guint count = 0;

  for (int axis = 0; axis < hr_expansion_shape (x, value)->rank; axis++)
    if (axes >> axis & 1)
      list[count++] = axis;
  return count == 0
             ? value
             : hr_emit_with (x, op,
                             HR_ATTRS (HR_INTS_N ("axes", list, count), HR_INT ("keepdims", keeps)),
                             value);
}

guint
hr_emit_fit (HrExpansion *x, guint value, const HrShape *shape)
{
  HrShape have = *hr_expansion_shape (x, value);
  int extra = MAX (have.rank - shape->rank, 0);
  HrShape left = { have.rank - extra };
  guint32 axes = 0;

  for (int axis = 0; axis < have.rank; axis++)
    {
      if (have.dims[axis] != 1 &&
          (axis < extra || shape->dims[shape->rank - have.rank + axis] == 1))
        axes |= 1U << axis;
      if (axis >= extra)
        left.dims[axis - extra] = axes >> axis & 1 ? 1 : have.dims[axis];
    }
  if (axes != 0 && axes >> extra == 0)
    value = hr_emit_reduce (x, "ReduceSum", value, hr_axis_range (0, extra), FALSE);
  else
    value = hr_emit_reshape (x, hr_emit_reduce (x, "ReduceSum", value, axes, TRUE), &left);
  if (hr_shape_equal (hr_expansion_shape (x, value), shape))
    return value;
  return hr_emit (x, "Expand", value, hr_emit_list (x, shape->dims, (guint) shape->rank));
}

guint
hr_emit_swap (HrExpansion *x, guint value, int a, int b)
{
  int rank = hr_expansion_shape (x, value)->rank;
  gint64 perm[HR_MAX_RANK];

  for (int axis = 0; axis < rank; axis++)
    perm[axis] = axis == a ? b : axis == b ? a : axis;
  return a == b ? value
                : hr_emit_with (x, "Transpose", HR_ATTRS (HR_INTS_N ("perm", perm, rank)), value);
}

guint
hr_emit_scatter_flat (HrExpansion *x, guint values, guint positions, const HrShape *shape)
{
  guint zeroes =
      hr_emit_full (x, hr_expansion_dtype (x, values), HR_SHAPE (hr_shape_get_count (shape)), 0);

  positions = hr_emit_unsqueeze (x, positions, -1);
  return hr_emit_reshape (x,
                          hr_emit_with (x, "ScatterND", HR_ATTRS (HR_TEXT ("reduction", "add")),
                                        zeroes, positions, values),
                          shape);
}

int
hr_gradient_read_axis (const HrGradient *self, gint64 fallback)
{
  gint64 axis = hr_node_get_int (self->node, "axis", fallback);

  return (int) (axis < 0 ? axis + hr_gradient_input_shape (self, 0)->rank : axis);
}

guint
hr_gradient_get_sum_so_far (HrGradient *self)
{
  if (self->so_far != HR_NONE)
    return self->so_far;
  return hr_emit_full (self->x, hr_expansion_dtype (self->x, self->gradients[0]),
                       hr_gradient_input_shape (self, 0), 0);
}

/* For any op that picks elements: picks their positions instead, and adds the gradient there. */
guint
hr_gradient_pick (HrGradient *self, guint input)
{
  const HrShape *shape = hr_gradient_input_shape (self, 0);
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

  for (int axis = 0; rule != NULL && axis < hr_gradient_input_shape (self, 0)->rank; axis++)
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
guint
hr_gradient_shift (HrGradient *self, guint input)
{
  const HrShape *in = hr_gradient_input_shape (self, 0),
                *out = hr_gradient_shape (self, self->gradients[0]);
  gint64 pads[2 * HR_MAX_RANK] = { 0 };

  if (!find_starts (self, pads))
    return hr_gradient_pick (self, input);
  for (int axis = 0; axis < in->rank; axis++)
    pads[in->rank + axis] = in->dims[axis] - out->dims[axis] - pads[axis];
  return hr_emit_with (self->x, "Pad", HR_ATTRS (HR_INTS_N ("pads", pads, 2 * in->rank)),
                       self->gradients[0]);
}

guint
hr_gradient_scatter_along (HrGradient *self, int axis, guint indices)
{
  return hr_emit_with (self->x, "ScatterElements",
                       HR_ATTRS (HR_INT ("axis", axis), HR_TEXT ("reduction", "add")),
                       hr_gradient_get_sum_so_far (self), indices, self->gradients[0]);
}
