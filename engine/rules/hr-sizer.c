#include "engine/rules/hr-sizer.h"

#include "engine/rules/hr-lowering.h"

const HrSize *
hr_sizer_number (const HrSizer *self, gint64 number)
{
  return hr_size_number (self->shapes->algebra, number);
}

static gint64
get_bound_size (const HrSizer *self)
{
  return hr_node_get_output (self->graph, self->node, self->output)->shape.dims[self->axis];
}

const HrSize *
hr_sizer_get_fixed (HrSizer *self)
{
  return hr_sizer_number (self, get_bound_size (self));
}

int
hr_sizer_rank (const HrSizer *self, guint input)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, self->node, input);

  return tensor != NULL ? tensor->shape.rank : 0;
}

void
hr_sizer_assume (HrSizer *self, const HrSize *condition)
{
  self->guard = hr_size_and (self->guard, condition);
}

gint64
hr_sizer_fix (HrSizer *self, const HrSize *size)
{
  hr_sizer_assume (self, hr_size_equals (size, size->value));
  return size->value;
}

const HrSize *
hr_sizer_dim (HrSizer *self, guint input, int axis)
{
  const HrKnowledge *known =
      &self->shapes->tensors[hr_node_get_input (self->graph, self->node, input)->original];

  hr_sizer_assume (self, known->dim_guards[axis]);
  return known->dims.items[axis];
}

const HrSize *
hr_sizer_product (HrSizer *self, guint input, int first, int end)
{
  const HrSize *product = hr_sizer_number (self, 1);

  for (int axis = first; axis < end; axis++)
    product = hr_size_multiply (product, hr_sizer_dim (self, input, axis));
  return product;
}

HrSizeList
hr_sizer_list (HrSizer *self, const char *attr, guint input)
{
  const HrTensor *tensor = hr_node_get_input (self->graph, self->node, input);

  if (tensor != NULL && hr_shapes_get_elements (self->shapes, tensor) != NULL)
    hr_sizer_assume (self, self->shapes->tensors[tensor->original].elements_guard);
  return hr_shapes_get_list (self->shapes, self->graph, self->node, attr, input);
}

const HrSize *
hr_sizer_item (HrSizer *self, const char *attr, guint input, guint index)
{
  HrSizeList list = hr_sizer_list (self, attr, input);

  return list.count == 1 ? list.items[0] : index < list.count ? list.items[index] : NULL;
}

int
hr_sizer_find_axis (HrSizer *self, const char *attr, guint input)
{
  HrSizeList listed = hr_sizer_list (self, attr, input);
  int rank = hr_node_get_output (self->graph, self->node, self->output)->shape.rank;

  if (listed.items == NULL && hr_node_get_input (self->graph, self->node, input) != NULL)
    self->guard = NULL;
  for (guint i = 0; i < listed.count; i++)
    if ((hr_sizer_fix (self, listed.items[i]) + rank) % rank == self->axis)
      return (int) i;
  return listed.items == NULL ? self->axis : -1;
}

const HrSize *
hr_sizer_broadcast (HrSizer *self, const HrSize *a, const HrSize *b)
{
  if (a == NULL || b == NULL)
    return NULL;
  if (hr_size_is (a, 1) || (b->low > 1 && a->low <= 1))
    return b;
  if (hr_size_is (b, 1) || a->low > 1)
    return a;
  if (a->value == b->value)
    hr_sizer_assume (self, hr_size_equal (a, b));
  else
    hr_sizer_fix (self, a->value == 1 ? a : b);
  return a->value == b->value ? (a->height <= b->height ? a : b) : a->value == 1 ? b : a;
}

const HrSize *
hr_sizer_follow_axes (HrSizer *self)
{
  const HrNode *node = self->node;
  const HrAxisRule *rule = node->rule;
  int factor = rule != NULL && !rule->regroups ? rule->outputs[self->output].factors[self->axis]
                                               : HR_NO_FACTOR;
  gboolean broadcasts =
      node->def->op_class == HR_OP_CLASS_MAP || node->def->op_class == HR_OP_CLASS_PRODUCT;
  const HrSize *size = NULL;

  if (factor == HR_NO_FACTOR)
    return rule != NULL && node->def->op_class == HR_OP_CLASS_REDUCE && get_bound_size (self) == 1
               ? hr_sizer_get_fixed (self)
               : NULL;
  for (guint i = 0; i < node->n_inputs; i++)
    for (int axis = 0; hr_node_reads (node, i) && axis < hr_sizer_rank (self, i); axis++)
      {
        const HrSize *own =
            hr_shapes_get_dims (self->shapes, hr_node_get_input (self->graph, node, i))[axis];

        /* An axis of 1 that has no factor may be one that broadcasts to this. */
        if (rule->inputs[i].factors[axis] == HR_NO_FACTOR && own->value == 1)
          hr_sizer_fix (self, hr_sizer_dim (self, i, axis));
        if (rule->inputs[i].factors[axis] != factor)
          continue;
        own = hr_sizer_dim (self, i, axis);
        if (size != NULL && !broadcasts && rule->factors[factor].kind != HR_FACTOR_WHOLE)
          hr_sizer_assume (self, hr_size_equal (size, own));
        size = size == NULL ? own : broadcasts ? hr_sizer_broadcast (self, size, own) : size;
      }
  /* A product's other sizes are attributes. */
  if (size == NULL && node->def->op_class == HR_OP_CLASS_PRODUCT)
    return hr_sizer_get_fixed (self);
  /* With a whole factor, a size of 1 could be the input's or all that is left of it. */
  if (size != NULL && rule->factors[factor].kind == HR_FACTOR_WHOLE && get_bound_size (self) == 1)
    return size->value != 1 || hr_sizer_fix (self, size) == 1 ? hr_sizer_get_fixed (self) : NULL;
  return size;
}

/* Runs the op on the places of the elements in one list, to see where each goes. */
static gboolean
move_elements (HrSizer *self, HrSizeList elements, guint n_moved)
{
  const HrNode *node = self->node;
  g_autoptr (GPtrArray) all = g_ptr_array_new ();
  g_autoptr (HrPool) pool = hr_pool_new ();
  HrArray **arrays = hr_pool_new0 (pool, HrArray *, node->n_inputs + node->n_outputs);

  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      gboolean is_input = i < node->n_inputs;
      const HrTensor *tensor = is_input
                                   ? hr_node_get_input (self->graph, node, i)
                                   : hr_node_get_output (self->graph, node, i - node->n_inputs);
      HrSizeList list = is_input ? hr_sizer_list (self, NULL, i) : (HrSizeList){ 0 };

      if (tensor == NULL)
        continue;
      if ((is_input && list.items == NULL) ||
          (arrays[i] = hr_array_new (HR_I64, &tensor->shape, NULL)) == NULL)
        return FALSE;
      hr_pool_adopt (pool, arrays[i], (GDestroyNotify) hr_array_unref);
      for (guint k = 0; k < list.count; k++)
        {
          ((gint64 *) arrays[i]->data)[k] =
              i < n_moved ? all->len : hr_sizer_fix (self, list.items[k]);
          g_ptr_array_add (all, (gpointer) list.items[k]);
        }
    }
  if (!hr_node_run_on_host (self->graph, node, arrays, arrays + node->n_inputs))
    return FALSE;
  for (guint i = 0; i < elements.count; i++)
    elements.items[i] =
        all->pdata[((const gint64 *) arrays[node->n_inputs + self->output]->data)[i]];
  return TRUE;
}

gboolean
hr_sizer_move_first (HrSizer *self, HrSizeList elements)
{
  return move_elements (self, elements, 1);
}

gboolean
hr_sizer_move_all (HrSizer *self, HrSizeList elements)
{
  return move_elements (self, elements, G_MAXUINT);
}

const HrSize *
hr_size_count_steps (const HrSize *start, const HrSize *end, gint64 step)
{
  if (step < 1 || step > HR_MAX_ELEMENTS)
    return NULL;
  return hr_size_over (hr_size_plus (hr_size_at_least (hr_size_subtract (end, start), 0), step - 1),
                       step);
}
