/* Shape arithmetic on expressions. */
#include "engine/export/script/hr-shapes.h"

#include "engine/ops/hr-node.h"
#include "engine/ops/hr-op.h"

#define MAX_CANDIDATES 64
#define MAX_PARTS_SEARCHED 256

static const HrSizeList *
get_operand (const HrShapes *self, const HrNode *node, guint index)
{
  return hr_shapes_get_elements (self, hr_node_get_input (self->graph, node, index));
}

/* Element @index of an operand that is a list, or one value that is broadcast. */
static const HrSize *
get_item (const HrShapes *self, const HrNode *node, guint operand, gint64 index)
{
  const HrSizeList *list = get_operand (self, node, operand);

  if (list == NULL || index < 0)
    return NULL;
  return list->count == 1 ? list->items[0] : index < list->count ? list->items[index] : NULL;
}

static gboolean
is_never_negative (const HrSize *size)
{
  for (guint i = 0; size != NULL && i < HR_MAX_PROBES; i++)
    if (size->values[i] < 0)
      return FALSE;
  return size != NULL;
}

static const HrSize *
propose_arithmetic (const HrShapes *self, const HrNode *node, guint index)
{
  static const char *const names[] = {
    [HR_SIZE_ADD] = "Add",    [HR_SIZE_SUBTRACT] = "Sub", [HR_SIZE_MULTIPLY] = "Mul",
    [HR_SIZE_DIVIDE] = "Div", [HR_SIZE_MIN] = "Min",      [HR_SIZE_MAX] = "Max"
  };
  const HrSize *a = get_item (self, node, 0, index), *b = get_item (self, node, 1, index);
  gboolean can_divide = is_never_negative (a) && is_never_negative (b);

  if (g_str_equal (node->op_type, "Neg"))
    return hr_size_times (a, -1);
  if (g_str_equal (node->op_type, "Where"))
    return a != NULL && a->op == HR_SIZE_NUMBER
               ? get_item (self, node, a->number != 0 ? 1 : 2, index)
               : NULL;
  if (g_str_equal (node->op_type, "Mod") && can_divide)
    return hr_size_subtract (a, hr_size_multiply (hr_size_divide (a, b), b));
  for (HrSizeOp op = HR_SIZE_ADD; op <= HR_SIZE_MAX; op++)
    if (g_str_equal (node->op_type, names[op]) && node->n_inputs == 2 &&
        (op != HR_SIZE_DIVIDE || can_divide))
      return hr_size_apply (op, a, b);
  return NULL;
}

static const HrSize *
propose_joined (const HrShapes *self, const HrNode *node, guint index)
{
  for (guint i = 0; i < node->n_inputs && get_operand (self, node, i) != NULL; i++)
    {
      const HrSizeList *list = get_operand (self, node, i);

      if (index < list->count)
        return list->items[index];
      index -= list->count;
    }
  return NULL;
}

static const HrSize *
propose_sliced (const HrShapes *self, const HrNode *node, guint index)
{
  const HrTensor *input = hr_node_get_input (self->graph, node, 0);
  HrSliceAxis axes[HR_MAX_RANK];
  const HrSize *start;

  if (input->shape.rank != 1 || !hr_shapes_get_slice (self, self->graph, node, axes) ||
      axes[0].start == NULL || axes[0].step < 1 || axes[0].step > G_MAXINT32)
    return NULL;
  start = hr_slice_resolve (axes[0].start, hr_shapes_get_dims (self, input)[0]);
  return start != NULL && start->op == HR_SIZE_NUMBER
             ? get_item (self, node, 0, start->number + index * axes[0].step)
             : NULL;
}

static const HrSize *
propose_element (const HrShapes *self, const HrNode *node, guint index)
{
  static const char *const copies[] = { "Cast",    "CastLike", "Expand",    "Flatten", "Identity",
                                        "Reshape", "Squeeze",  "Unsqueeze", NULL };
  const HrTensor *input = hr_node_get_input (self->graph, node, 0);
  const char *op = node->op_type;

  if (input == NULL || node->def == &hr_op_opaque)
    return NULL;
  if (g_str_equal (op, "Shape"))
    {
      gint64 start = hr_node_get_int (node, "start", 0);
      gint64 axis =
          CLAMP (start < 0 ? start + input->shape.rank : start, 0, input->shape.rank) + index;

      return axis < input->shape.rank ? hr_shapes_get_dims (self, input)[axis] : NULL;
    }
  if (g_str_equal (op, "Size"))
    return hr_size_product (self->algebra, hr_shapes_get_dims (self, input), input->shape.rank);
  if (g_str_equal (op, "ReduceProd") && get_operand (self, node, 0) != NULL)
    return hr_size_product (self->algebra, get_operand (self, node, 0)->items,
                            (int) get_operand (self, node, 0)->count);
  if (g_str_equal (op, "Gather") && input->shape.rank == 1)
    {
      const HrSize *position = get_item (self, node, 1, index);

      return position != NULL && position->op == HR_SIZE_NUMBER
                 ? get_item (self, node, 0,
                             position->number + (position->number < 0 ? input->shape.dims[0] : 0))
                 : NULL;
    }
  if (g_str_equal (op, "Concat"))
    return propose_joined (self, node, index);
  if (g_str_equal (op, "Slice"))
    return propose_sliced (self, node, index);
  return g_strv_contains (copies, op) ? get_item (self, node, 0, index)
                                      : propose_arithmetic (self, node, index);
}

HrSizeList
hr_shapes_propose_elements (const HrShapes *self, const HrNode *node, const HrTensor *output)
{
  HrSizeList list = hr_shapes_new_list (self, (guint) hr_shape_get_count (&output->shape));

  for (guint i = 0; i < list.count; i++)
    list.items[i] = propose_element (self, node, i);
  return list;
}

static void
add_candidates (const HrShapes *self, const HrTensor *tensor, GPtrArray *candidates)
{
  const HrSize *const *dims = tensor != NULL ? hr_shapes_get_dims (self, tensor) : NULL;

  for (int axis = 0; dims != NULL && axis < tensor->shape.rank && candidates->len < MAX_CANDIDATES;
       axis++)
    if (dims[axis]->op != HR_SIZE_NUMBER && !g_ptr_array_find (candidates, dims[axis], NULL))
      g_ptr_array_add (candidates, (gpointer) dims[axis]);
}

/* @size, or a whole multiple of it, if that has @values. */
static const HrSize *
fit_multiple (const HrSize *size, const gint64 *values)
{
  const HrSize *multiple =
      size->values[0] > 0 ? hr_size_times (size, values[0] / size->values[0]) : NULL;

  return hr_size_has_values (multiple, values) ? multiple : NULL;
}

const HrSize *
hr_shapes_recognise (const HrShapes *self, const HrNode *node, const gint64 *values)
{
  g_autoptr (GPtrArray) candidates = g_ptr_array_new ();
  const HrSize *found = NULL;

  for (guint i = 0; i < node->source->n_inputs; i++)
    add_candidates (self, hr_graph_find_tensor (self->graph, node->source->inputs[i]), candidates);
  for (guint id = node->id; id-- > 0 && node->id - id < MAX_PARTS_SEARCHED &&
                            hr_graph_get_node (self->graph, id)->source == node->source;)
    add_candidates (self, hr_node_get_output (self->graph, hr_graph_get_node (self->graph, id), 0),
                    candidates);
  for (guint i = 0; i < candidates->len && found == NULL; i++)
    found = fit_multiple (candidates->pdata[i], values);
  for (guint i = 0; i < candidates->len; i++)
    for (guint k = 0; k < candidates->len && found == NULL; k++)
      {
        const HrSize *difference = hr_size_subtract (candidates->pdata[i], candidates->pdata[k]);

        found = hr_size_has_values (difference, values)
                    ? difference
                    : fit_multiple (hr_size_multiply (candidates->pdata[i], candidates->pdata[k]),
                                    values);
      }
  return found;
}
