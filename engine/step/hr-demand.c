/* Computing tensors on demand. One that the program holds whole comes from the program's own
 * instruction, so a plan saves memory here too. Any other (a weight's derivative, a tensor inside a
 * loop, a rebuilt or a dead one) comes from its node, run whole. */
#include "engine/step/hr-evaluator-private.h"

#include "engine/base/hr-error.h"
#include "engine/rules/hr-node.h"
#include "engine/run/hr-launcher.h"

/* A node or an outermost instruction that has to run. */
typedef struct
{
  const HrNode *node;
  guint place;
} Task;

typedef struct
{
  HrEvaluator *evaluator;
  guint8 *missing; /* by tensor: it is needed, and has no value */
  GArray *tasks;   /* Task, the last to run first */
} Flush;

static void
need (Flush *self, guint tensor)
{
  if (self->evaluator->entries[tensor].uses++ == 0)
    self->missing[tensor] = !hr_evaluator_find (self->evaluator, tensor);
}

static gboolean
has_instruction (const HrEvaluator *self, guint tensor)
{
  guint slot = self->program->outer_slots[tensor];

  return slot != HR_NONE && self->flow->maker[slot] != HR_NONE;
}

/* Loaded, and not computed. */
static gboolean
is_source (const HrTensor *tensor)
{
  return tensor->kind != HR_TENSOR_ACTIVATION && tensor->kind != HR_TENSOR_DERIVED;
}

/* The tensors that a task reads. */
static GArray *
list_reads (const HrEvaluator *self, const Task *task)
{
  GArray *tensors = g_array_new (FALSE, FALSE, sizeof (guint));
  const GArray *slots = task->node == NULL ? self->flow->reads[task->place] : NULL;

  for (guint i = 0; slots != NULL && i < slots->len; i++)
    g_array_append_vals (
        tensors, &hr_program_get_slot (self->program, g_array_index (slots, guint, i))->tensor, 1);
  for (guint i = 0; task->node != NULL && i < task->node->n_inputs; i++)
    if (hr_node_reads (task->node, i))
      g_array_append_vals (tensors, &task->node->inputs[i], 1);
  return tensors;
}

static void
add_task (Flush *self, Task task)
{
  g_autoptr (GArray) reads = list_reads (self->evaluator, &task);

  g_array_append_val (self->tasks, task);
  for (guint i = 0; i < reads->len; i++)
    need (self, g_array_index (reads, guint, i));
}

static void
add_nodes (Flush *self, HrTensorKind kind)
{
  const HrEvaluator *evaluator = self->evaluator;
  const HrGraph *graph = evaluator->program->graph;

  for (guint id = hr_graph_get_n_nodes (graph); id-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      gboolean wanted = FALSE;

      for (guint i = 0; i < node->n_outputs; i++)
        wanted |= node->outputs[i] != HR_NONE && self->missing[node->outputs[i]] &&
                  hr_graph_get_tensor (graph, node->outputs[i])->kind == kind &&
                  !has_instruction (evaluator, node->outputs[i]);
      if (wanted)
        add_task (self, (Task){ node });
    }
}

static void
add_instructions (Flush *self)
{
  const HrProgram *program = self->evaluator->program;

  for (guint place = program->code.count; place-- > 0;)
    {
      const HrInstruction *instruction = &program->code.instructions[place];
      gboolean wanted = FALSE;

      for (guint i = 0; i < instruction->n_outputs; i++)
        {
          guint slot = instruction->outputs[i];
          guint tensor = slot != HR_NONE ? hr_program_get_slot (program, slot)->tensor : HR_NONE;

          wanted |=
              slot != HR_NONE && self->missing[tensor] && program->outer_slots[tensor] == slot;
        }
      if (wanted)
        add_task (self, (Task){ NULL, place });
    }
}

static HrArray *
dup_source (HrEvaluator *self, const HrTensor *tensor, GError **error)
{
  HrArray *given = self->entries[tensor->id].replacement;

  if (given != NULL || tensor->value != NULL)
    return hr_array_ref (given != NULL ? given : tensor->value);
  return hr_inputs_load (tensor, &self->inputs, error);
}

static gboolean
load_source (HrEvaluator *self, guint id, GError **error)
{
  const HrTensor *tensor = hr_evaluator_get_tensor (self, id);
  const HrArray *replacement = self->entries[id].replacement;
  gboolean is_weight = tensor->kind == HR_TENSOR_WEIGHT;
  g_autoptr (HrArray) array = NULL;
  g_auto (HrValue) value = { 0 };

  if (self->entries[id].value.allocation != NULL)
    return TRUE;
  if (!is_weight || !hr_heap_find_weight (self->heap, tensor, replacement, &value))
    {
      array = dup_source (self, tensor, error);
      if (array == NULL || !(is_weight ? hr_heap_add_weight (self->heap, tensor, array,
                                                             replacement != NULL, &value, error)
                                       : hr_heap_upload (self->heap, array, &value, error)))
        return FALSE;
    }
  hr_evaluator_keep (self, id, &value);
  return TRUE;
}

/* Fills @made, which has a value for each output. */
static gboolean
compute_node (HrEvaluator *self, const HrNode *node, HrValue *made, GError **error)
{
  const HrGraph *graph = self->program->graph;
  g_autofree HrView *in = g_new0 (HrView, node->n_inputs + node->n_outputs);
  HrView *out = in + node->n_inputs;
  HrLowering lowering = { graph, node, in, out };
  gboolean are_views, wanted = FALSE;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      in[i] = self->entries[node->inputs[i]].value.view;
  are_views = hr_node_make_whole_views (graph, node, in, out);
  for (guint i = 0; i < node->n_outputs; i++)
    {
      const HrTensor *tensor = hr_node_get_output (graph, node, i);

      if (tensor == NULL)
        continue;
      if (are_views)
        made[i] = (HrValue){ out[i],
                             hr_allocation_ref (self->entries[node->inputs[0]].value.allocation) };
      else if (!hr_heap_make_value (self->heap, tensor->dtype, &tensor->shape, &made[i], error))
        return FALSE;
      out[i] = made[i].view;
      wanted |= !are_views && made[i].allocation->bytes > 0;
    }
  self->ops_run += wanted && node->role != HR_NODE_WEIGHTS;
  return !wanted || hr_lowering_run_on_device (&lowering, hr_heap_get_device (self->heap), error);
}

static gboolean
run_node (HrEvaluator *self, const HrNode *node, GError **error)
{
  g_autofree HrValue *made = g_new0 (HrValue, node->n_outputs);
  gboolean done = hr_node_check_runnable (self->program->graph, node, error) &&
                  compute_node (self, node, made, error);

  for (guint i = 0; i < node->n_outputs; i++)
    {
      /* An instruction lays its outputs out as its readers expect, so those are left to it. */
      if (done && made[i].allocation != NULL && !has_instruction (self, node->outputs[i]))
        hr_evaluator_keep (self, node->outputs[i], &made[i]);
      hr_value_clear (&made[i]);
    }
  if (!done)
    return hr_evaluator_blame (self, node, error);
  hr_evaluator_note_run (self, node);
  return TRUE;
}

static void
lend_reads (HrEvaluator *self, guint place, gboolean lent)
{
  const GArray *slots = self->flow->reads[place];

  for (guint i = 0; i < slots->len; i++)
    {
      guint slot = g_array_index (slots, guint, i);

      hr_walker_set (self->helper, slot,
                     lent ? &self->entries[hr_program_get_slot (self->program, slot)->tensor].value
                          : NULL);
    }
}

static gboolean
run_instruction (HrEvaluator *self, guint place, const HrProgress *progress, GError **error)
{
  const HrInstruction *whole = &self->program->code.instructions[place], *step;
  gboolean done;

  hr_walker_move (self->helper, place);
  do
    {
      done = !hr_progress_is_cancelled (progress, error) &&
             hr_evaluator_take_step (self, self->helper, &step, error) &&
             (hr_device_finish (hr_heap_get_device (self->heap), error) ||
              hr_evaluator_blame (self, step->node, error));
      if (done)
        hr_walker_settle (self->helper);
    }
  while (done && hr_walker_get_depth (self->helper) > 0);

  hr_walker_move (self->helper, place);
  lend_reads (self, place, FALSE);
  for (guint i = 0; i < whole->n_outputs; i++)
    if (whole->outputs[i] != HR_NONE)
      {
        hr_walker_set (self->helper, whole->outputs[i], NULL);
        if (!done)
          hr_evaluator_drop (self, hr_program_get_slot (self->program, whole->outputs[i])->tensor);
      }
  return done;
}

static gboolean
run_task (HrEvaluator *self, const Task *task, const HrProgress *progress, GError **error)
{
  g_autoptr (GArray) reads = list_reads (self, task);
  const guint *tensors = (const guint *) reads->data;

  for (guint i = 0; i < reads->len; i++)
    if (is_source (hr_evaluator_get_tensor (self, tensors[i])) &&
        !load_source (self, tensors[i], error))
      return FALSE;
  if (task->node != NULL && !run_node (self, task->node, error))
    return FALSE;
  if (task->node == NULL)
    lend_reads (self, task->place, TRUE);
  /* An input that is dropped before the instruction runs can be written over. */
  for (guint i = 0; i < reads->len; i++)
    self->entries[tensors[i]].uses--;
  hr_evaluator_trim (self);
  return task->node != NULL || run_instruction (self, task->place, progress, error);
}

void
hr_evaluator_request (HrEvaluator *self, guint tensor)
{
  g_array_append_val (self->requests, tensor);
}

gboolean
hr_evaluator_flush (HrEvaluator *self, const HrProgress *progress, GError **error)
{
  g_autoptr (GArray) requests = g_steal_pointer (&self->requests);
  g_autoptr (GArray) tasks = g_array_new (FALSE, FALSE, sizeof (Task));
  g_autofree guint8 *missing = g_new0 (guint8, self->n_entries + 1);
  Flush flush = { self, missing, tasks };
  gboolean done = TRUE;

  self->requests = g_array_new (FALSE, FALSE, sizeof (guint));
  self->failed_node = HR_NONE;
  for (guint i = 0; i < self->n_entries; i++)
    self->entries[i].uses = 0;
  for (guint i = 0; i < requests->len; i++)
    need (&flush, g_array_index (requests, guint, i));
  /* No instruction reads what only a node makes, but for the derivatives of weights. */
  add_nodes (&flush, HR_TENSOR_ACTIVATION);
  add_instructions (&flush);
  add_nodes (&flush, HR_TENSOR_DERIVED);

  for (guint i = 0; done && i < requests->len; i++)
    if (missing[g_array_index (requests, guint, i)] &&
        is_source (hr_evaluator_get_tensor (self, g_array_index (requests, guint, i))))
      {
        hr_progress_report (progress, (double) i / requests->len, _ ("Loading the weights"));
        done = !hr_progress_is_cancelled (progress, error) &&
               load_source (self, g_array_index (requests, guint, i), error);
      }
  for (guint i = tasks->len; done && i-- > 0;)
    {
      hr_progress_report (progress, 1 - (i + 1.0) / tasks->len, _ ("Computing"));
      done = !hr_progress_is_cancelled (progress, error) &&
             run_task (self, &g_array_index (tasks, Task, i), progress, error);
    }
  for (guint i = 0; !done && i < self->n_entries; i++)
    self->entries[i].uses = 0;
  hr_evaluator_trim (self);
  return done;
}

HrArray *
hr_evaluator_dup_array (HrEvaluator *self, guint tensor, const HrProgress *progress, GError **error)
{
  if (!hr_evaluator_find (self, tensor))
    {
      hr_evaluator_request (self, tensor);
      if (!hr_evaluator_flush (self, progress, error))
        return NULL;
    }
  return hr_value_dup_array (&self->entries[tensor].value, error);
}
