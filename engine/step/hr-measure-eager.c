/* A job's run on the eager evaluator. The first pass loads the weights and gives the outputs; the
 * others are timed. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-weight-inputs.h"
#include "engine/run/hr-stage.h"
#include "engine/step/hr-eager-private.h"
#include "engine/step/hr-evaluator.h"

static gboolean
give_inputs (HrRunner *runner, HrEvaluator *evaluator, GError **error)
{
  g_autoptr (GPtrArray) inputs = hr_graph_list_given (runner->graph);

  for (guint i = 0; i < inputs->len; i++)
    {
      const HrTensor *input = inputs->pdata[i];
      g_autoptr (HrArray) array = hr_inputs_load (input, &runner->inputs, error);

      if (array == NULL || !hr_evaluator_replace (evaluator, input->id, array, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
run_pass (HrEvaluator *evaluator, const HrProgress *progress, GError **error)
{
  return hr_evaluator_move (evaluator, HR_MOVE_START, 0, NULL, error) &&
         hr_evaluator_move (evaluator, HR_MOVE_END, 0, progress, error) &&
         hr_evaluator_wait (evaluator, NULL, error);
}

static gboolean
deliver_outputs (HrRunner *runner, HrEvaluator *evaluator, GError **error)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (runner->graph, &count);

  for (guint i = 0; i < count && hr_job_wants_outputs (runner->job); i++)
    {
      g_autoptr (HrArray) output = hr_evaluator_dup_array (evaluator, outputs[i], NULL, error);

      if (output == NULL || !hr_runner_deliver (runner, i, output, error))
        return FALSE;
    }
  return TRUE;
}

static void
note_counts (HrEvaluator *evaluator, guint n_passes, HrRunResult *result)
{
  HrDeviceUsage usage =
      hr_device_get_usage (hr_heap_get_device (hr_evaluator_get_heap (evaluator)));
  guint count;
  const guint64 *curve = hr_evaluator_get_curve (evaluator, &count);

  result->ops_run = hr_evaluator_get_ops_run (evaluator) / n_passes;
  result->measured_peak_bytes = hr_evaluator_get_cursor (evaluator)->peak_bytes;
  result->measured_by = g_strdup (_ ("counted allocations"));
  result->host_kernels = usage.host_kernels / n_passes;
  result->transfer_bytes = usage.transfer_bytes / n_passes;
  for (guint i = 0; i < count; i++)
    g_array_append_vals (result->steps, &(HrStepSample){ i, curve[i] }, 1);
}

gboolean
hr_runner_run_eagerly (HrRunner *self, GError **error)
{
  guint n_passes = 1 + MAX (self->job->options.repeat, 1);
  g_autoptr (HrProgram) program = hr_runner_plan (self, error);
  HrDevice *device =
      program != NULL ? hr_device_new (hr_program_get_target (program), error) : NULL;
  g_autoptr (HrHeap) heap = device != NULL ? hr_heap_new (device) : NULL;
  g_autoptr (HrEvaluator) evaluator =
      heap != NULL ? hr_evaluator_new (program, heap, self->job->options.random_weights, error)
                   : NULL;

  if (evaluator == NULL || !give_inputs (self, evaluator, error))
    return FALSE;
  hr_evaluator_set_limit (evaluator, 0);
  self->result->seconds = G_MAXDOUBLE;
  for (guint pass = 0; pass < n_passes; pass++)
    {
      gint64 start = g_get_monotonic_time ();
      HrStage stage;

      hr_evaluator_release (evaluator);
      if (!run_pass (evaluator,
                     hr_stage_begin (&stage, self->progress, (double) pass / n_passes,
                                     (pass + 1.0) / n_passes,
                                     pass == 0 ? _ ("Warming up") : _ ("Measuring")),
                     error) ||
          (pass == 0 && !deliver_outputs (self, evaluator, error)))
        return FALSE;
      if (pass > 0)
        hr_runner_note_time (self, start);
    }
  note_counts (evaluator, n_passes, self->result);
  return TRUE;
}
