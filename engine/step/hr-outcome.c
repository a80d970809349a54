#include "engine/step/hr-outcome.h"

#include "engine/program/hr-listing.h"

static const HrGraph *
get_real_graph (const HrRun *run)
{
  return hr_program_get_graph (hr_evaluator_get_program (run->evaluator));
}

static gboolean
is_resolved (const HrRun *run)
{
  return hr_evaluator_get_program (run->evaluator) != run->planned;
}

/* The node that makes a tensor of the same name, or else the last from the same node of the file.
 */
static guint
find_planned_node (const HrRun *run, guint real)
{
  const HrGraph *graph = hr_program_get_graph (run->planned);
  const HrTensor *namesake = NULL;
  const HrNode *node;

  if (real == HR_NONE || !is_resolved (run))
    return real;
  node = hr_graph_get_node (get_real_graph (run), real);
  if (node->n_outputs > 0 && node->outputs[0] != HR_NONE)
    namesake = hr_graph_find_tensor (
        graph, hr_graph_get_tensor (get_real_graph (run), node->outputs[0])->name);
  if (namesake != NULL && namesake->producer != HR_NONE)
    return namesake->producer;
  for (guint id = hr_graph_get_n_nodes (graph); id-- > 0;)
    if (hr_graph_get_node (graph, id)->source == node->source)
      return id;
  return HR_NONE;
}

guint
hr_run_find_planned_tensor (const HrRun *run, guint real_tensor)
{
  const HrGraph *graph = hr_program_get_graph (run->planned);
  const HrTensor *real, *namesake;
  guint node;

  if (real_tensor == HR_NONE || !is_resolved (run))
    return real_tensor;
  real = hr_graph_get_tensor (get_real_graph (run), real_tensor);
  namesake = hr_graph_find_tensor (graph, real->name);
  node = find_planned_node (run, real->producer);
  if (namesake != NULL)
    return namesake->id;
  return node != HR_NONE && hr_graph_get_node (graph, node)->n_outputs > 0
             ? hr_graph_get_node (graph, node)->outputs[0]
             : HR_NONE;
}

/* For the first @count real steps. One with no counterpart goes with the step before it. */
static guint *
map_steps (const HrRun *run, guint count)
{
  guint n_steps, *map = g_new0 (guint, count + 1);
  const HrStep *steps = hr_program_get_steps (hr_evaluator_get_program (run->evaluator), &n_steps);

  for (guint i = 0; i < count; i++)
    {
      guint node = find_planned_node (run, steps[i].node);

      map[i] = !is_resolved (run) ? i
               : node != HR_NONE  ? hr_program_find_step (run->planned, node)
                                  : HR_NONE;
      if (map[i] == HR_NONE)
        map[i] = i > 0 ? map[i - 1] : 0;
    }
  return map;
}

guint
hr_run_find_real_step (const HrRun *run, guint planned_step)
{
  g_autofree guint *map = NULL;
  guint n_steps, best = 0;

  if (!is_resolved (run))
    return planned_step;
  hr_program_get_steps (hr_evaluator_get_program (run->evaluator), &n_steps);
  map = map_steps (run, n_steps);
  for (guint i = 1; i < n_steps; i++)
    if (map[best] < planned_step ? map[i] > map[best]
                                 : map[i] >= planned_step && map[i] < map[best])
      best = i;
  return best;
}

static void
describe_step (HrOutcome *self, const HrProgram *program, guint index)
{
  const HrGraph *graph = hr_program_get_graph (program);
  guint n_steps;
  const HrStep *step = &hr_program_get_steps (program, &n_steps)[index];
  const HrNode *node = hr_graph_get_node (graph, step->node);

  self->title = hr_program_dup_step_title (program, index);
  self->explanation = g_strdup (hr_step_explain (step));
  if (step->kind != HR_STEP_WRITE)
    self->inputs = hr_graph_describe_tensors (graph, node->inputs, node->n_inputs);
  if (step->kind != HR_STEP_CUT)
    self->outputs = hr_graph_describe_tensors (graph, node->outputs, node->n_outputs);
}

static void
list_tensors (HrOutcome *self, const HrRun *run)
{
  const HrGraph *graph = hr_program_get_graph (run->planned);

  g_array_set_size (self->tensors, hr_graph_get_n_tensors (graph));
  for (guint id = 0; id < self->tensors->len; id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);
      HrTensorStatus *status = &g_array_index (self->tensors, HrTensorStatus, id);

      if (is_resolved (run) &&
          (tensor = hr_graph_find_tensor (get_real_graph (run), tensor->name)) == NULL)
        continue;
      status->state = (guint8) hr_evaluator_get_state (run->evaluator, tensor->id);
      status->is_replaced = (guint8) hr_evaluator_is_replaced (run->evaluator, tensor->id);
      status->version = hr_evaluator_get_version (run->evaluator, tensor->id);
    }
}

void
hr_outcome_describe (HrOutcome *self, const HrRun *run, gboolean has_failed)
{
  HrFindings *findings = &self->findings;
  guint count, n_planned;
  const guint64 *curve = hr_evaluator_get_curve (run->evaluator, &count);
  g_autofree guint *map = NULL;

  findings->cursor = *hr_evaluator_get_cursor (run->evaluator);
  findings->is_resolved = is_resolved (run);
  findings->kept_bytes = hr_evaluator_get_kept_bytes (run->evaluator);
  if (has_failed)
    findings->failed_node = find_planned_node (run, hr_evaluator_get_failed_node (run->evaluator));
  list_tensors (self, run);

  hr_program_get_steps (run->planned, &n_planned);
  map = map_steps (run, findings->cursor.step != HR_NONE ? MAX (count, findings->cursor.step + 1)
                                                         : count);
  for (guint i = 0; i < count && n_planned > 0; i++)
    {
      guint64 *counted = &g_array_index (
          g_array_set_size (self->curve, MAX (self->curve->len, map[i] + 1)), guint64, map[i]);

      *counted = MAX (*counted, curve[i]);
    }
  if (findings->cursor.step == HR_NONE)
    return;
  describe_step (self, hr_evaluator_get_program (run->evaluator), findings->cursor.step);
  findings->cursor.step = n_planned > 0 ? map[findings->cursor.step] : HR_NONE;
}
