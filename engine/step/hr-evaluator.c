/* The evaluator's values: their versions, and which are kept. */
#include "engine/step/hr-evaluator-private.h"

#include "engine/base/hr-error.h"
#include "engine/program/hr-listing.h"

static void
on_helped (guint slot, const HrValue *value, gpointer user_data)
{
  HrEvaluator *self = user_data;
  const HrSlot *made = hr_program_get_slot (self->program, slot);

  if (self->program->outer_slots[made->tensor] == slot &&
      self->entries[made->tensor].value.allocation == NULL)
    hr_evaluator_keep (self, made->tensor, value);
}

HrEvaluator *
hr_evaluator_new (HrProgram *program, HrHeap *heap, gboolean random_weights, GError **error)
{
  HrEvaluator *self;

  if (program->nest == NULL || program->options.precision != HR_DTYPE_UNKNOWN)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("This program only counts memory, and cannot be run."));
      return NULL;
    }
  self = g_new0 (HrEvaluator, 1);
  self->program = hr_program_ref (program);
  self->graph = hr_nest_get_graph (program->nest);
  self->pool = hr_pool_new ();
  self->flow = hr_flow_new (program, self->pool);
  self->heap = hr_heap_ref (heap);
  self->inputs.stand_ins = hr_stand_ins_new (program->graph);
  self->inputs.random_weights = random_weights;
  self->runs = hr_pool_new0 (self->pool, guint64, hr_graph_get_n_nodes (program->graph));
  self->failed_node = HR_NONE;
  self->n_entries = hr_graph_get_n_tensors (self->graph);
  self->entries = hr_pool_new0 (self->pool, HrValueEntry, self->n_entries);
  for (guint i = 0; i < self->n_entries; i++)
    self->entries[i] = (HrValueEntry){ .link.data = &self->entries[i], .version = 1 };
  hr_footprint_init (&self->kept);
  self->limit = HR_EVALUATOR_DEFAULT_LIMIT;
  self->requests = g_array_new (FALSE, FALSE, sizeof (guint));
  self->pins = hr_pool_new_array (self->pool, sizeof (guint));
  self->curve = hr_pool_new_array (self->pool, sizeof (guint64));
  self->helper = hr_walker_new (program, self->flow, heap, &self->inputs, on_helped, self);
  self->walker =
      hr_walker_new (program, self->flow, heap, &self->inputs, hr_evaluator_on_stepped, self);
  hr_evaluator_seek (self, 0);
  return self;
}

void
hr_evaluator_free (HrEvaluator *self)
{
  for (guint i = 0; i < self->n_entries; i++)
    {
      hr_evaluator_drop (self, i);
      g_clear_pointer (&self->entries[i].replacement, hr_array_unref);
    }
  hr_walker_free (self->walker);
  hr_walker_free (self->helper);
  g_array_unref (self->requests);
  hr_footprint_clear (&self->kept);
  hr_stand_ins_free (self->inputs.stand_ins);
  hr_heap_unref (self->heap);
  hr_pool_free (self->pool);
  hr_program_unref (self->program);
  g_free (self);
}

HrProgram *
hr_evaluator_get_program (const HrEvaluator *self)
{
  return self->program;
}

HrHeap *
hr_evaluator_get_heap (const HrEvaluator *self)
{
  return self->heap;
}

guint64
hr_evaluator_get_ops_run (const HrEvaluator *self)
{
  return self->ops_run;
}

guint64
hr_evaluator_get_runs (const HrEvaluator *self, guint node)
{
  return self->runs[node];
}

guint
hr_evaluator_get_failed_node (const HrEvaluator *self)
{
  return self->failed_node;
}

void
hr_evaluator_note_run (HrEvaluator *self, const HrNode *node)
{
  const HrNode *original = hr_graph_get_node (self->program->graph, node->original);

  self->runs[original->id]++;
  for (guint i = 0; i < original->n_outputs; i++)
    if (original->outputs[i] != HR_NONE)
      self->entries[original->outputs[i]].computed = self->entries[original->outputs[i]].version;
}

gboolean
hr_evaluator_blame (HrEvaluator *self, const HrNode *node, GError **error)
{
  g_autofree char *inputs = hr_graph_describe_tensors (self->graph, node->inputs, node->n_inputs);
  g_autofree char *outputs =
      hr_graph_describe_tensors (self->graph, node->outputs, node->n_outputs);
  g_autofree char *cause = NULL;

  self->failed_node = node->original;
  if (error == NULL)
    return FALSE;
  cause = (*error)->message;
  if (g_str_has_suffix (cause, "."))
    cause[strlen (cause) - 1] = '\0';
  (*error)->message = *inputs != '\0' ? g_strdup_printf (_ ("%s. This %s reads %s, and makes %s."),
                                                         cause, node->op_type, inputs, outputs)
                                      : g_strdup_printf (_ ("%s. This %s makes %s."), cause,
                                                         node->op_type, outputs);
  return FALSE;
}

gboolean
hr_evaluator_take_step (HrEvaluator *self, HrWalker *walker, const HrInstruction **instruction,
                        GError **error)
{
  if (!hr_walker_step (walker, instruction, &self->ops_run, error))
    return hr_evaluator_blame (self, (*instruction)->node, error);
  for (guint i = 0; (*instruction)->kind <= HR_STEP_VIEW && i < hr_walker_count_lanes (walker); i++)
    hr_evaluator_note_run (self, (*instruction)->node);
  return TRUE;
}

void
hr_evaluator_drop (HrEvaluator *self, guint tensor)
{
  HrValueEntry *entry = &self->entries[tensor];

  hr_evaluator_uncount (self, entry);
  if (entry->value.allocation != NULL &&
      hr_tensor_is_transient (hr_evaluator_get_tensor (self, tensor)))
    {
      g_queue_unlink (&self->recent, &entry->link);
      hr_footprint_remove (&self->kept, entry->value.allocation);
    }
  hr_value_clear (&entry->value);
}

void
hr_evaluator_keep (HrEvaluator *self, guint tensor, const HrValue *value)
{
  HrValueEntry *entry = &self->entries[tensor];
  HrValue copy = hr_value_copy (value);

  hr_evaluator_drop (self, tensor);
  entry->value = copy;
  entry->computed = entry->version;
  if (!hr_tensor_is_transient (hr_evaluator_get_tensor (self, tensor)))
    return;
  g_queue_push_head_link (&self->recent, &entry->link);
  hr_footprint_add (&self->kept, copy.allocation);
}

static gboolean
dup_at_cursor (const HrEvaluator *self, guint tensor, HrValue *value)
{
  guint slot = self->program->outer_slots[tensor];

  return slot != HR_NONE && hr_walker_dup (self->walker, slot, 0, value);
}

gboolean
hr_evaluator_find (HrEvaluator *self, guint tensor)
{
  HrValueEntry *entry = &self->entries[tensor];
  g_auto (HrValue) value = { 0 };

  if (entry->value.allocation == NULL)
    {
      if (dup_at_cursor (self, tensor, &value))
        hr_evaluator_keep (self, tensor, &value);
      return value.allocation != NULL;
    }
  if (hr_tensor_is_transient (hr_evaluator_get_tensor (self, tensor)))
    {
      g_queue_unlink (&self->recent, &entry->link);
      g_queue_push_head_link (&self->recent, &entry->link);
    }
  return TRUE;
}

void
hr_evaluator_trim (HrEvaluator *self)
{
  for (GList *link = self->recent.tail; link != NULL && self->kept.bytes > self->limit;)
    {
      const HrValueEntry *entry = link->data;

      link = link->prev;
      if (entry->uses == 0 && !entry->pinned)
        hr_evaluator_drop (self, (guint) (entry - self->entries));
    }
}

void
hr_evaluator_set_limit (HrEvaluator *self, guint64 bytes)
{
  self->limit = bytes;
  hr_evaluator_trim (self);
}

guint64
hr_evaluator_get_kept_bytes (const HrEvaluator *self)
{
  return self->kept.bytes;
}

void
hr_evaluator_release (HrEvaluator *self)
{
  hr_evaluator_seek (self, 0);
  while (self->recent.head != NULL)
    hr_evaluator_drop (self, (guint) ((HrValueEntry *) self->recent.head->data - self->entries));
}

HrValueState
hr_evaluator_get_state (const HrEvaluator *self, guint tensor)
{
  const HrValueEntry *entry = &self->entries[tensor];
  g_auto (HrValue) value = { 0 };

  if (entry->value.allocation != NULL || dup_at_cursor (self, tensor, &value))
    return HR_VALUE_HELD;
  if (entry->computed == 0)
    return HR_VALUE_ABSENT;
  return entry->computed == entry->version ? HR_VALUE_DROPPED : HR_VALUE_STALE;
}

gboolean
hr_evaluator_is_replaced (const HrEvaluator *self, guint tensor)
{
  return self->entries[tensor].replacement != NULL;
}

guint
hr_evaluator_get_version (const HrEvaluator *self, guint tensor)
{
  return self->entries[tensor].version;
}

gboolean
hr_tensor_check_replacement (const HrTensor *tensor, const HrArray *array, GError **error)
{
  g_autofree char *given = NULL, *wanted = NULL;

  if (tensor->kind != HR_TENSOR_INPUT && tensor->kind != HR_TENSOR_WEIGHT)
    return hr_fail (error, HR_ERROR_INVALID,
                    _ ("“%s” is computed; only an input or a weight can be replaced."),
                    tensor->name);
  if (tensor->kind == HR_TENSOR_WEIGHT && tensor->value != NULL)
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("“%s” cannot be replaced, since shapes or constants were worked out from it."),
        tensor->name);
  if (array == NULL ||
      (array->dtype == tensor->dtype && hr_shape_equal (&array->shape, &tensor->shape)))
    return TRUE;
  given = hr_shape_to_string (&array->shape);
  wanted = hr_shape_to_string (&tensor->shape);
  return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” is %s %s, but the new value is %s %s."),
                  tensor->name, hr_dtype_get_name (tensor->dtype), wanted,
                  hr_dtype_get_name (array->dtype), given);
}

/* By tensor: whether it is @changed, or is computed from it. */
static guint8 *
mark_descendants (const HrEvaluator *self, guint changed)
{
  const HrGraph *graph = self->program->graph;
  guint8 *marks = g_new0 (guint8, self->n_entries);

  marks[changed] = TRUE;
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gboolean depends = FALSE;

      for (guint i = 0; node->role != HR_NODE_FOLDED && i < node->n_inputs; i++)
        depends |= hr_node_reads (node, i) && marks[node->inputs[i]];
      for (guint i = 0; depends && i < node->n_outputs; i++)
        if (node->outputs[i] != HR_NONE)
          marks[node->outputs[i]] = TRUE;
    }
  for (guint id = hr_graph_get_n_tensors (graph); id < self->n_entries; id++)
    marks[id] = marks[hr_evaluator_get_tensor (self, id)->original];
  return marks;
}

gboolean
hr_evaluator_replace (HrEvaluator *self, guint tensor, HrArray *array, GError **error)
{
  HrValueEntry *entry = &self->entries[tensor];
  g_autofree guint8 *stale = NULL;

  if (array == entry->replacement)
    return TRUE;
  if (array != NULL &&
      !hr_tensor_check_replacement (hr_evaluator_get_tensor (self, tensor), array, error))
    return FALSE;
  g_clear_pointer (&entry->replacement, hr_array_unref);
  entry->replacement = array != NULL ? hr_array_ref (array) : NULL;

  stale = mark_descendants (self, tensor);
  hr_evaluator_forget_at_cursor (self, stale);
  for (guint id = 0; id < self->n_entries; id++)
    if (stale[id])
      {
        hr_evaluator_drop (self, id);
        self->entries[id].version++;
      }
  return TRUE;
}
