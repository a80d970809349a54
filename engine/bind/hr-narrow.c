/* Computing only a part of an output: the slice moves up the graph by the axis rules. */
#include "engine/bind/hr-rewrite.h"

#include "engine/base/hr-error.h"
#include "engine/plan/hr-slice.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

static gboolean
is_asked_for (const HrRewriter *self, const char *name)
{
  for (guint i = 0; i < self->source->n_outputs; i++)
    if (g_str_equal (self->source->outputs[i].name, name))
      return TRUE;
  for (guint i = 0; i < self->plan->outputs->len; i++)
    if (hr_name_matches (self->plan->outputs->pdata[i], name))
      return TRUE;
  return hr_names_have (self->plan->training.probes, name);
}

static gboolean
has_name (const char *const *names, guint count, const char *name)
{
  for (guint i = 0; i < count; i++)
    if (g_str_equal (names[i], name))
      return TRUE;
  return FALSE;
}

static gboolean
captures (const HrSourceNode *node, const char *name)
{
  for (const HrAttr *attr = node->attrs; attr < node->attrs + node->n_attrs; attr++)
    if (attr->graph != NULL && has_name (attr->graph->captures, attr->graph->n_captures, name))
      return TRUE;
  return FALSE;
}

/* Those that read only its shape count too. */
static guint
count_readers (const HrSourceGraph *source, const char *name)
{
  guint count = 0;

  for (const HrSourceNode *node = source->nodes; node < source->nodes + source->n_nodes; node++)
    count += has_name (node->inputs, node->n_inputs, name) || captures (node, name);
  return count;
}

/* Whether the node's rule is the same at every size. One that takes sizes as operands, or holds a
 * graph, may leave an axis alone only at these. */
static gboolean
has_steady_rule (const HrGraph *graph, const HrNode *node)
{
  const HrSourceNode *source = node->source;

  for (guint i = 0; i < source->n_attrs; i++)
    if (source->attrs[i].graph != NULL)
      return FALSE;
  return node->rule != NULL && !node->rule->regroups && node->n_outputs == 1 &&
         source->n_outputs == 1 && node->shape_inputs == 0 &&
         hr_model_find_function (hr_graph_get_model (graph), source->domain, source->op_type) ==
             NULL &&
         (node->def->op_class == HR_OP_CLASS_MOVE
              ? node->def->view != NULL && node->n_inputs == 1 &&
                    hr_node_find_attr (node, "starts", HR_ATTR_INTS) == NULL
              : node->def->op_class != HR_OP_CLASS_OTHER &&
                    node->def->op_class != HR_OP_CLASS_REDUCE &&
                    node->def->op_class != HR_OP_CLASS_CONV);
}

/* The one operand whose part along @axis gives that part of @tensor; NULL if there is none. Another
 * that is broadcast here may not be so at other sizes, unless it is a weight or a scalar. */
static const HrTensor *
step_back (const HrGraph *graph, const HrTensor *tensor, int *axis)
{
  const HrNode *node = hr_graph_get_node (graph, tensor->producer);
  int factor = has_steady_rule (graph, node) ? node->rule->outputs[0].factors[*axis] : HR_NO_FACTOR;
  const HrTensor *found = NULL;

  if (factor == HR_NO_FACTOR || node->rule->factors[factor].kind != HR_FACTOR_FREE)
    return NULL;
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (graph, node, i);
      guint n_axes = 0;

      if (input == NULL || input->shape.rank == 0)
        continue;
      for (int k = 0; k < input->shape.rank; k++)
        if (node->rule->inputs[i].factors[k] == factor &&
            (input->from_inputs || input->shape.dims[k] != 1))
          {
            *axis = k;
            n_axes++;
          }
      if (n_axes != (guint) input->from_inputs || (n_axes > 0 && found != NULL))
        return NULL;
      found = n_axes > 0 ? input : found;
    }
  return found;
}

/* Where a range is taken: of @tensor as @reader reads it, or with no reader of the output itself.
 */
typedef struct
{
  const HrTensor *tensor;
  int axis;
  const HrSourceNode *reader;
} Place;

static Place
find_place (const HrRewriter *self, const HrTensor *output, int axis)
{
  Place place = { output, axis };
  const HrTensor *tensor = output;

  if (count_readers (self->source, output->name) > 0)
    return place;
  while (tensor->producer != HR_NONE && tensor->n_readers <= 1)
    {
      const HrSourceNode *source = hr_graph_get_node (self->whole, tensor->producer)->source;

      if ((tensor = step_back (self->whole, tensor, &axis)) == NULL)
        break;
      if (!has_name (source->inputs, source->n_inputs, tensor->name))
        continue;
      place = (Place){ tensor, axis, source };
      g_hash_table_add (self->narrowed, (gpointer) source->outputs[0]);
      if (count_readers (self->source, tensor->name) > 1 || is_asked_for (self, tensor->name))
        break;
    }
  return place;
}

static void
rename_among (HrRewriter *self, const char *const **names, guint count, const char *old,
              const char *name)
{
  const char **copy;

  if (!has_name (*names, count, old))
    return;
  *names = copy = hr_pool_dup (self->pool, *names, count, sizeof (char *));
  for (guint i = 0; i < count; i++)
    copy[i] = g_str_equal (copy[i], old) ? name : copy[i];
}

static void
insert_node (HrRewriter *self, guint at, const char *module, const char *op_type, const char *input,
             const char *output, const HrAttr *attrs, guint n_attrs)
{
  HrSourceNode node =
      hr_rewriter_make_node (self, module, op_type, &input, 1, output, attrs, n_attrs);

  g_array_insert_val (self->nodes, at, node);
}

/* The new node makes @output. What had that name gets another, under which its readers find it. */
static void
append_node (HrRewriter *self, const HrTensor *output, const char *op_type, const HrAttr *attrs,
             guint n_attrs)
{
  const char *name = hr_pool_strdup (self->pool, output->name),
             *former = hr_rewriter_take_name (self, name, "/whole");
  HrSourceNode *nodes = (HrSourceNode *) self->nodes->data;
  guint maker = 0;

  for (guint i = 0; i < self->nodes->len; i++)
    {
      maker = has_name (nodes[i].outputs, nodes[i].n_outputs, name) ? i : maker;
      rename_among (self, &nodes[i].inputs, nodes[i].n_inputs, name, former);
      rename_among (self, &nodes[i].outputs, nodes[i].n_outputs, name, former);
    }
  insert_node (self, maker + 1, nodes[maker].module, op_type, former, name, attrs, n_attrs);
}

static void
add_range (HrRewriter *self, const HrTensor *output, const HrSliceRange *range, int axis)
{
  Place place = find_place (self, output, axis);
  const HrAttr attrs[] = { hr_rewriter_make_list (self, "starts", &range->start, 1),
                           hr_rewriter_make_list (self, "ends", &range->end, 1),
                           hr_rewriter_make_list (self, "axes", &(gint64){ place.axis }, 1) };
  HrSourceNode *nodes = (HrSourceNode *) self->nodes->data;
  guint at = 0, input = 0;
  const char *read, *part;

  if (place.reader == NULL)
    {
      append_node (self, output, "Slice", attrs, G_N_ELEMENTS (attrs));
      return;
    }
  while (nodes[at].file_index != place.reader->file_index)
    at++;
  while (!g_str_equal (place.reader->inputs[input], place.tensor->name))
    input++;
  /* Another range may have been taken here already. */
  read = nodes[at].inputs[input];
  part = hr_rewriter_take_name (self, output->name, "/part");
  rename_among (self, &nodes[at].inputs, nodes[at].n_inputs, read, part);
  insert_node (self, at, nodes[at].module, "Slice", read, part, attrs, G_N_ELEMENTS (attrs));
}

static gboolean
check_output (const HrRewriter *self, const HrOutputSlice *slice, const HrTensor *output,
              GError **error)
{
  const HrSourceNode *maker = output != NULL && output->producer != HR_NONE
                                  ? hr_graph_get_node (self->whole, output->producer)->source
                                  : NULL;

  if (output == NULL || (self->plan->outputs->len == 0 && !is_asked_for (self, output->name)))
    return hr_fail (error, HR_ERROR_INVALID, _ ("The model has no output “%s” to slice"),
                    slice->tensor);
  for (guint i = 0; i < self->source->n_nodes; i++)
    maker = captures (&self->source->nodes[i], output->name) ? NULL : maker;
  if (maker == NULL || !has_name (maker->outputs, maker->n_outputs, output->name))
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("“%s” cannot be sliced: it is an input, a weight or a part of an op, or a "
                       "branch or a loop reads it"),
                    slice->tensor);
  if (output->size_kind == HR_SIZE_UNKNOWN)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("“%s” cannot be sliced, since its shape is not known"), slice->tensor);
  if ((int) slice->n_axes > output->shape.rank)
    return hr_fail (error, HR_ERROR_INVALID, _ ("The slice names more axes than the %d of “%s”"),
                    output->shape.rank, slice->tensor);
  for (const HrSliceRange *range = slice->ranges; range < slice->ranges + slice->n_ranges; range++)
    {
      gint64 size = output->shape.dims[range->axis + (range->axis < 0 ? output->shape.rank : 0)];

      if (range->is_index && (range->start < -size || range->start >= size))
        return hr_fail (error, HR_ERROR_INVALID,
                        _ ("the index %lld lies past the end of “%s”, whose size is %lld"),
                        (long long) range->start, slice->tensor, (long long) size);
    }
  return TRUE;
}

gboolean
hr_rewriter_add_slice (HrRewriter *self, const char *text, GError **error)
{
  g_auto (HrOutputSlice) slice;
  const HrTensor *output;
  gint64 gone[HR_MAX_RANK];
  guint n_gone = 0;
  HrAttr axes;

  if (!hr_slice_parse (&slice, text, error) ||
      !check_output (self, &slice, output = hr_graph_find_tensor (self->whole, slice.tensor),
                     error))
    return FALSE;
  g_hash_table_add (self->narrowed, (gpointer) output->name);
  for (const HrSliceRange *range = slice.ranges; range < slice.ranges + slice.n_ranges; range++)
    {
      int axis = range->axis + (range->axis < 0 ? output->shape.rank : 0);

      add_range (self, output, range, axis);
      if (range->is_index)
        gone[n_gone++] = axis;
    }
  axes = hr_rewriter_make_list (self, "axes", gone, n_gone);
  if (n_gone > 0)
    append_node (self, output, "Squeeze", &axes, 1);
  return TRUE;
}
