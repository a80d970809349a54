/* Working out small tensors while binding, by running their ops' own lowerings. */
#include "engine/base/hr-scalar.h"
#include "engine/binder/hr-binder.h"
#include "engine/devices/hr-device.h"
#include "engine/rules/hr-lowering.h"

/* Elements of what is folded as soon as it is added. */
#define MAX_EAGER 64
/* What binding will do for one node, and for a whole model, when a rule asks for a value. */
#define MAX_WEIGHT_ELEMENTS ((gint64) 1 << 17)
#define MAX_ELEMENTS ((gint64) 1 << 20)
#define MAX_FLOPS 1e7
#define MAX_VALUE_BYTES ((guint64) 64 << 20)

void
hr_binder_take_given (HrBinder *self, HrTensor *tensor)
{
  HrArray *value = self->values != NULL ? g_hash_table_lookup (self->values, tensor->name) : NULL;
  HrFacts *facts = hr_binder_get_facts (self, tensor->id);

  if (value == NULL || tensor->value != NULL || facts->pending || value->dtype != tensor->dtype ||
      !hr_shape_equal (&value->shape, &tensor->shape))
    return;
  facts->given = TRUE;
  facts->known = HR_KNOWN_GIVEN;
  /* A large input is not kept alive by the graph unless a rule asks for it. */
  if (tensor->kind != HR_TENSOR_INPUT)
    tensor->value =
        hr_pool_adopt (self->pool, hr_array_ref (value), (GDestroyNotify) hr_array_unref);
}

static void
skip_kernel (HrLowering *lowering, HrKernel *kernel)
{
}

static void
run_kernel (HrLowering *lowering, HrKernel *kernel)
{
  gboolean *ok = lowering->user_data;

  *ok = *ok && hr_kernel_run_on_host (kernel, NULL);
}

gboolean
hr_node_run_on_host (const HrGraph *graph, const HrNode *node, HrArray *const *inputs,
                     HrArray *const *results)
{
  g_autofree HrView *views = g_new0 (HrView, node->n_inputs + node->n_outputs);
  g_autofree gpointer scratch = NULL;
  gboolean ok = TRUE;
  HrLowering lowering = { graph,           node, views, views + node->n_inputs, .emit = skip_kernel,
                          .user_data = &ok };

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      views[i] = hr_array_get_view (inputs != NULL ? inputs[i]
                                                   : hr_node_get_input (graph, node, i)->value);
  for (guint i = 0; i < node->n_outputs; i++)
    if (results[i] != NULL)
      views[node->n_inputs + i] = hr_array_get_view (results[i]);
  hr_lowering_run (&lowering);
  if (lowering.scratch_used > MAX_VALUE_BYTES)
    return FALSE;
  lowering.scratch_memory = scratch = g_malloc (lowering.scratch_used + 1);
  lowering.scratch_used = 0;
  lowering.emit = run_kernel;
  hr_lowering_run (&lowering);
  return ok;
}

/* Counts what is larger than shape arithmetic, of which a model has only as much as it has nodes.
 */
static gboolean
charge (HrBinder *self, const HrTensor *tensor)
{
  if (hr_shape_get_count (&tensor->shape) <= MAX_EAGER)
    return TRUE;
  if (self->value_bytes + hr_tensor_get_bytes (tensor) > MAX_VALUE_BYTES)
    return FALSE;
  self->value_bytes += hr_tensor_get_bytes (tensor);
  return TRUE;
}

static HrArray *
keep (HrBinder *self, HrArray *value)
{
  return value != NULL ? hr_pool_adopt (self->pool, value, (GDestroyNotify) hr_array_unref) : NULL;
}

/* Its inputs have their values. */
static gboolean
evaluate_node (HrBinder *self, const HrNode *node)
{
  g_autofree HrArray **results = g_new0 (HrArray *, node->n_outputs);

  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *output = hr_node_get_output (self->graph, node, i);

      if (output == NULL)
        continue;
      if (charge (self, output))
        results[i] = keep (self, hr_array_new (output->dtype, &output->shape, NULL));
      if (results[i] == NULL)
        return FALSE;
    }
  if (!hr_node_run_on_host (self->graph, node, NULL, results))
    return FALSE;
  for (guint i = 0; i < node->n_outputs; i++)
    if (results[i] != NULL && !hr_binder_get_facts (self, node->outputs[i])->given)
      hr_graph_edit_tensor (self->graph, node->outputs[i])->value = results[i];
  return TRUE;
}

static gboolean
load_source (HrBinder *self, HrTensor *tensor)
{
  if (tensor->kind == HR_TENSOR_INPUT || tensor->is_marked)
    tensor->value = keep (self, hr_array_ref (g_hash_table_lookup (self->values, tensor->name)));
  else if (hr_shape_get_count (&tensor->shape) <= MAX_WEIGHT_ELEMENTS && charge (self, tensor))
    tensor->value = keep (self, hr_stored_load (tensor->stored, NULL));
  return tensor->value != NULL;
}

typedef struct
{
  guint tensor;
  guint next_input;
} Visit;

/* Takes one step for the last tensor of the path: finishes it, or appends an input that it lacks.
 */
static gboolean
advance (HrBinder *self, GArray *path)
{
  Visit *visit = &g_array_index (path, Visit, path->len - 1);
  HrTensor *tensor = hr_graph_edit_tensor (self->graph, visit->tensor);

  if (hr_binder_get_facts (self, tensor->id)->known == HR_KNOWN_NEVER)
    return FALSE;
  if (tensor->kind == HR_TENSOR_ACTIVATION)
    {
      const HrNode *node = hr_graph_get_node (self->graph, tensor->producer);

      for (; visit->next_input < node->n_inputs; visit->next_input++)
        if (hr_node_reads (node, visit->next_input) &&
            hr_node_get_input (self->graph, node, visit->next_input)->value == NULL)
          {
            Visit input = { node->inputs[visit->next_input], 0 };

            g_array_append_val (path, input);
            return TRUE;
          }
      if (!evaluate_node (self, node))
        return FALSE;
    }
  else if (!load_source (self, tensor))
    return FALSE;
  g_array_set_size (path, path->len - 1);
  return TRUE;
}

HrArray *
hr_binder_evaluate (HrBinder *self, guint tensor, HrKnown least)
{
  const HrTensor *record = hr_graph_get_tensor (self->graph, tensor);
  g_autoptr (GArray) path = NULL;
  Visit first = { tensor, 0 };

  if (hr_binder_get_facts (self, tensor)->known < least)
    return NULL;
  if (record->value != NULL)
    return record->value;
  path = g_array_new (FALSE, FALSE, sizeof (Visit));
  g_array_append_val (path, first);
  while (path->len > 0 && advance (self, path))
    continue;
  for (guint i = 0; i < path->len; i++)
    hr_binder_get_facts (self, g_array_index (path, Visit, i).tensor)->known = HR_KNOWN_NEVER;
  return record->value;
}

HrArray *
hr_binder_require (HrBinder *self, guint tensor, GError **error)
{
  HrAsk ask = { tensor, .position = hr_graph_get_n_nodes (self->graph) };
  HrArray *value;

  if (tensor >= HR_LIST_BIT)
    {
      hr_fail (error, HR_ERROR_INVALID, _ ("a tensor is missing"));
      return NULL;
    }
  ask.name = hr_graph_get_tensor (self->graph, tensor)->name;
  value = hr_binder_evaluate (self, tensor, HR_KNOWN_GIVEN);
  ask.awaited =
      value == NULL && self->speculative == 0 && !hr_binder_get_facts (self, tensor)->pending;
  g_array_append_val (self->asks, ask);
  if (value == NULL)
    {
      self->waiting = TRUE;
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("the value of “%s” is not known until the model runs"), ask.name);
    }
  return value;
}

gconstpointer
hr_binder_require_list (HrBinder *self, guint tensor, HrDtype dtype, guint *count, GError **error)
{
  const HrArray *value;
  gpointer list;

  if (tensor < HR_LIST_BIT)
    {
      const HrTensor *record = hr_graph_get_tensor (self->graph, tensor);

      if (hr_shape_get_count (&record->shape) > MAX_ELEMENTS ||
          hr_dtype_get_bits (record->dtype) == 0)
        {
          hr_fail (error, HR_ERROR_INVALID, _ ("“%s” is not a short list of numbers"),
                   record->name);
          return NULL;
        }
    }
  value = hr_binder_require (self, tensor, error);
  if (value == NULL)
    return NULL;
  *count = (guint) hr_shape_get_count (&value->shape);
  if (value->dtype == dtype && *count > 0)
    return value->data;
  list = hr_pool_alloc (self->pool, *count, hr_dtype_get_bytes (dtype, 1));
  hr_scalar_convert (value->dtype, value->data, dtype, list, *count);
  return list;
}

/* Whether a node is shape arithmetic: a small result of constants that is no larger than they are.
 */
static gboolean
is_arithmetic (HrBinder *self, const HrNode *node, gint64 made)
{
  gboolean has_constant = FALSE;
  gint64 read = 0;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (self->graph, node, i);

      if (!hr_node_reads (node, i))
        continue;
      if (hr_tensor_is_transient (input) && input->from_inputs)
        return FALSE;
      if (hr_shape_get_count (&input->shape) > MAX_EAGER)
        return FALSE;
      has_constant |= input->kind == HR_TENSOR_CONSTANT;
      read += hr_shape_get_count (&input->shape);
    }
  return has_constant && made <= MIN (read, MAX_EAGER);
}

void
hr_binder_fold (HrBinder *self, HrNode *node)
{
  HrKnown known = node->flops <= MAX_FLOPS ? HR_KNOWN_STATIC : HR_KNOWN_NEVER;
  gint64 made = 0;

  if (node->def->flags & HR_OP_FOREIGN)
    return;
  if (!hr_op_can_run (node->def))
    {
      /* Its shape rule gave the values. */
      node->role = HR_NODE_FOLDED;
      return;
    }
  for (guint i = 0; i < node->n_inputs; i++)
    if (node->inputs[i] != HR_NONE)
      {
        const HrTensor *input = hr_node_get_input (self->graph, node, i);

        if (hr_node_reads (node, i) || input->value != NULL)
          known = MIN (known, hr_binder_get_facts (self, input->id)->known);
        if (hr_node_reads (node, i) && input->stored != NULL &&
            hr_shape_get_count (&input->shape) > MAX_WEIGHT_ELEMENTS)
          known = HR_KNOWN_NEVER;
      }
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      made += hr_shape_get_count (&hr_node_get_output (self->graph, node, i)->shape);
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      {
        hr_binder_get_facts (self, node->outputs[i])->known =
            made <= MAX_ELEMENTS ? known : HR_KNOWN_NEVER;
        hr_binder_take_given (self, hr_graph_edit_tensor (self->graph, node->outputs[i]));
      }

  if (!is_arithmetic (self, node, made) ||
      hr_binder_evaluate (self, node->outputs[0], HR_KNOWN_STATIC) == NULL)
    return;
  node->role = HR_NODE_FOLDED;
  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE)
      hr_graph_edit_tensor (self->graph, node->outputs[i])->kind = HR_TENSOR_CONSTANT;
}
