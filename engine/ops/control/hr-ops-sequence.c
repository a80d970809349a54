/* Sequences and optionals. They are resolved while binding, so a graph holds only their tensors. */
#include "engine/binder/hr-scope.h"
#include "engine/ops/hr-families.h"

static GArray *
new_items (void)
{
  return g_array_new (FALSE, FALSE, sizeof (guint));
}

static guint
add_list (HrExpansion *x, GArray *items, gboolean optional)
{
  return hr_binder_add_list (x->binder, &(HrList){ items, items->len, optional });
}

static gboolean
get_sequence (HrExpansion *x, guint index, HrList *sequence, GError **error)
{
  const HrList *list = hr_binder_get_list (x->binder, hr_expansion_input (x, index));

  if (list == NULL || list->optional)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("input %u must be a sequence"), index);
      return FALSE;
    }
  if (list->assumed)
    hr_expansion_assume (x, HR_SIZE_UNKNOWN);
  *sequence = *list;
  return TRUE;
}

static gboolean
check_tensor (HrExpansion *x, guint index, GError **error)
{
  return hr_expansion_input (x, index) < HR_LIST_BIT ||
         hr_fail (error, HR_ERROR_INVALID, _ ("input %u must be a tensor"), index);
}

/* Input @index, or else @last, as a position up to @last in a sequence. */
static gboolean
get_position (HrExpansion *x, guint index, const HrList *sequence, gint64 last, guint *position,
              GError **error)
{
  gint64 value = last;

  if (hr_expansion_input (x, index) != HR_NONE &&
      !hr_expansion_get_int (x, hr_expansion_input (x, index), &value, error))
    return FALSE;
  if (value < -(gint64) sequence->length || value > last)
    return hr_fail (error, HR_ERROR_INVALID, _ ("a sequence of length %u has no position %lld"),
                    sequence->length, (long long) value);
  *position = (guint) (value < 0 ? value + sequence->length : value);
  return TRUE;
}

static gboolean
construct_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) items = new_items ();

  for (guint i = 0; i < x->node->n_inputs; i++)
    if (!check_tensor (x, i, error))
      return FALSE;
  g_array_append_vals (items, x->node->inputs, x->node->n_inputs);
  return hr_expansion_set_output (x, 0, add_list (x, items, FALSE));
}

static GArray *
dup_items (HrExpansion *x, const HrList *sequence, GError **error)
{
  if (!hr_binder_spend (x->binder, sequence->length / 16, error))
    return NULL;
  return g_array_append_vals (new_items (), sequence->items->data, sequence->length);
}

static gboolean
insert_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) items = NULL;
  guint tensor = hr_expansion_input (x, 1);
  HrList sequence;
  guint position = 0;

  if (!get_sequence (x, 0, &sequence, error) || !check_tensor (x, 1, error) ||
      !get_position (x, 2, &sequence, sequence.length, &position, error))
    return FALSE;
  /* Appending leaves the items of the shorter sequence as they are, so the two can share them. */
  items = position == sequence.items->len ? g_array_ref (sequence.items)
                                          : dup_items (x, &sequence, error);
  return items != NULL &&
         hr_expansion_set_output (
             x, 0, add_list (x, g_array_insert_val (items, position, tensor), FALSE));
}

static gboolean
erase_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) items = NULL;
  HrList sequence;
  guint position = 0;

  if (!get_sequence (x, 0, &sequence, error) ||
      !get_position (x, 1, &sequence, (gint64) sequence.length - 1, &position, error))
    return FALSE;
  items = dup_items (x, &sequence, error);
  return items != NULL && hr_expansion_set_output (
                              x, 0, add_list (x, g_array_remove_index (items, position), FALSE));
}

static gboolean
at_expand (HrExpansion *x, GError **error)
{
  HrList sequence;
  guint position = 0;

  return get_sequence (x, 0, &sequence, error) &&
         get_position (x, 1, &sequence, (gint64) sequence.length - 1, &position, error) &&
         hr_expansion_set_output (x, 0, hr_list_get (&sequence, position));
}

static gboolean
length_expand (HrExpansion *x, GError **error)
{
  HrList sequence;

  return get_sequence (x, 0, &sequence, error) &&
         hr_expansion_set_output (x, 0, hr_emit_scalar (x, HR_I64, sequence.length));
}

static int
get_axis (const HrExpansion *x)
{
  gint64 axis = hr_node_get_int (x->node, "axis", 0);

  return (int) CLAMP (axis, -HR_MAX_RANK - 1, HR_MAX_RANK + 1);
}

static gboolean
concat_expand (HrExpansion *x, GError **error)
{
  gboolean stacks = hr_node_get_int (x->node, "new_axis", 0) != 0;
  HrList sequence;

  return get_sequence (x, 0, &sequence, error) &&
         hr_binder_spend (x->binder, sequence.length / 16, error) &&
         hr_expansion_set_output (
             x, 0,
             (stacks ? hr_emit_stack : hr_emit_concat) (
                 x, get_axis (x), (const guint *) sequence.items->data, sequence.length));
}

static gboolean
split_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) items = new_items ();
  guint input = hr_expansion_input (x, 0);
  guint split = hr_expansion_input (x, 1);
  gboolean listed = hr_expansion_rank (x, split) > 0;
  gboolean squeezes = split == HR_NONE && hr_node_get_int (x->node, "keepdims", 1) == 0;
  HrSizeList sizes = { 1, (const HrSize *[]){ hr_expansion_number (x, 1) } };
  const HrSize *total, *start = hr_expansion_number (x, 0);
  gint64 count = 0;
  int axis;

  if (!hr_resolve_axis (get_axis (x), hr_expansion_rank (x, input), &axis, error) ||
      (split != HR_NONE && !hr_expansion_get_sizes (x, split, &sizes, error)))
    return FALSE;
  if (hr_binder_is_uncertain (x->binder, input))
    hr_expansion_assume (x, hr_graph_get_tensor (x->graph, input)->size_kind);
  total = hr_expansion_size (x, input, axis);
  if (listed)
    count = sizes.count;
  else if (sizes.items[0]->value > 0)
    count = hr_expansion_fix (
        x, hr_size_plus (hr_size_divide (hr_size_plus (total, -1), sizes.items[0]), 1));
  else
    hr_expansion_fix (x, total);
  if (!hr_binder_spend (x->binder, (guint64) count, error))
    return FALSE;
  while (items->len < count)
    {
      const HrSize *end = listed || items->len + 1 < count
                              ? hr_size_add (start, sizes.items[listed ? items->len : 0])
                              : total;
      guint part;

      if (end->value < start->value || end->value > total->value)
        break;
      part = squeezes ? hr_emit_select (x, input, axis, items->len)
                      : hr_emit_slice_at (x, input, axis, start, end);
      g_array_append_val (items, part);
      start = end;
    }
  if (items->len < count || start->value != total->value)
    return hr_fail (error, HR_ERROR_INVALID, _ ("its parts do not add up to the size of axis %d"),
                    axis);
  return hr_expansion_set_output (x, 0, add_list (x, items, FALSE));
}

static gboolean
map_item (HrExpansion *x, const HrSourceGraph *body, guint index, GPtrArray *results,
          GError **error)
{
  g_autofree guint *inputs = g_memdup2 (x->node->inputs, x->node->n_inputs * sizeof (guint));
  g_autofree guint *outputs = g_new (guint, body->n_outputs + 1);
  g_autofree char *label = g_strdup_printf ("%u", index);

  for (guint i = 0; i < x->node->n_inputs; i++)
    {
      const HrList *list = hr_binder_get_list (x->binder, inputs[i]);

      if (list != NULL && index >= list->length)
        return hr_fail (error, HR_ERROR_INVALID, _ ("a sequence of length %u has no position %lld"),
                        list->length, (long long) index);
      if (list != NULL)
        inputs[i] = hr_list_get (list, index);
    }
  if (!hr_expansion_inline (x, body, label, inputs, outputs, error))
    return FALSE;
  for (guint i = 0; i < body->n_outputs; i++)
    {
      if (outputs[i] >= HR_LIST_BIT)
        return hr_fail (error, HR_ERROR_INVALID, _ ("a tensor is missing"));
      g_array_append_val (results->pdata[i], outputs[i]);
    }
  return TRUE;
}

static gboolean
map_expand (HrExpansion *x, GError **error)
{
  const HrAttr *body = hr_node_find_attr (x->node, "body", HR_ATTR_GRAPH);
  g_autoptr (GPtrArray) results = g_ptr_array_new_with_free_func ((GDestroyNotify) g_array_unref);
  HrList sequence;

  if (body == NULL || body->graph == NULL || body->graph->n_inputs != x->node->n_inputs)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("the graph “%s” is missing, or does not match the node"), "body");
  if (!get_sequence (x, 0, &sequence, error))
    return FALSE;
  while (results->len < body->graph->n_outputs)
    g_ptr_array_add (results, new_items ());
  for (guint i = 0; i < sequence.length; i++)
    if (!map_item (x, body->graph, i, results, error))
      return FALSE;
  for (guint i = 0; i < results->len; i++)
    hr_expansion_set_output (x, i, add_list (x, results->pdata[i], FALSE));
  return TRUE;
}

/* What an optional holds, or HR_NONE. Any other value holds itself. */
static guint
get_content (HrExpansion *x)
{
  guint value = hr_expansion_input (x, 0);
  const HrList *list = hr_binder_get_list (x->binder, value);

  if (hr_binder_is_uncertain (x->binder, value))
    hr_expansion_assume (x, HR_SIZE_UNKNOWN);
  if (list == NULL || !list->optional)
    return value;
  return list->length > 0 ? hr_list_get (list, 0) : HR_NONE;
}

static gboolean
optional_expand (HrExpansion *x, GError **error)
{
  g_autoptr (GArray) items = new_items ();
  guint content = get_content (x);

  if (content != HR_NONE)
    g_array_append_val (items, content);
  return hr_expansion_set_output (x, 0, add_list (x, items, TRUE));
}

static gboolean
has_element_expand (HrExpansion *x, GError **error)
{
  return hr_expansion_set_output (x, 0, hr_emit_scalar (x, HR_BOOL, get_content (x) != HR_NONE));
}

static gboolean
get_element_expand (HrExpansion *x, GError **error)
{
  guint content = get_content (x);

  return content != HR_NONE ? hr_expansion_set_output (x, 0, content)
                            : hr_fail (error, HR_ERROR_INVALID, _ ("its input holds nothing"));
}

const HrOpDef hr_ops_sequence[] = {
  { HR_COMPOSITE ("SequenceEmpty", 0, construct_expand), .torch = "[]" },
  { HR_COMPOSITE ("SequenceConstruct", 1, construct_expand), .torch = "[{inputs}]" },
  { HR_COMPOSITE ("SequenceInsert", 2, insert_expand) },
  { HR_COMPOSITE ("SequenceErase", 1, erase_expand) },
  { HR_COMPOSITE ("SequenceAt", 2, at_expand), .torch = "$0[int($1)]" },
  { HR_COMPOSITE ("SequenceLength", 1, length_expand),
    .torch = "torch.tensor(len($0), device=device)" },
  { HR_COMPOSITE ("SequenceMap", 1, map_expand) },
  { HR_COMPOSITE ("ConcatFromSequence", 1, concat_expand),
    .torch = "(torch.stack if {new_axis=0} else torch.cat)($0, {axis=0})" },
  { HR_COMPOSITE ("SplitToSequence", 1, split_expand) },
  { HR_COMPOSITE ("Optional", 0, optional_expand) },
  { HR_COMPOSITE ("OptionalHasElement", 0, has_element_expand) },
  { HR_COMPOSITE ("OptionalGetElement", 1, get_element_expand) },
  { NULL },
};
