/* A measured run in ONNX Runtime. The figure is the process's growth after the session is made,
 * over three runs, with the inputs. The runs after the first give the time. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-weight-inputs.h"
#include "engine/platform/hr-meter.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-onnxruntime.h"

static gboolean
add_stand_ins (HrRunner *runner, HrOrt *ort, GError **error)
{
  const HrSourceGraph *source = hr_model_get_graph (runner->job->model);

  for (guint i = 0; i < source->n_initializers; i++)
    {
      const HrStored *stored = &source->initializers[i];
      const HrTensor *tensor = hr_graph_find_tensor (runner->graph, stored->name);
      g_autoptr (GError) problem = NULL;
      g_autoptr (HrArray) present = hr_stored_load (stored, &problem), array = NULL;

      if (!g_error_matches (problem, HR_ERROR, HR_ERROR_MISSING_WEIGHTS))
        continue;
      array = tensor != NULL ? hr_stand_ins_make (runner->inputs.stand_ins, tensor, error)
                             : hr_array_new (stored->dtype, &stored->shape, error);
      if (array == NULL || !hr_ort_add_weight (ort, stored->name, array, error))
        return FALSE;
    }
  return TRUE;
}

static gboolean
prepare (HrRunner *runner, HrOrt *ort, guint threads, GError **error)
{
  g_autoptr (GPtrArray) inputs = hr_graph_list_given (runner->graph);
  guint n_outputs;
  const guint *outputs = hr_graph_get_outputs (runner->graph, &n_outputs);

  hr_progress_report (runner->progress, 0, _ ("Loading the weights"));
  if (!(runner->job->options.random_weights ? add_stand_ins (runner, ort, error)
                                            : hr_model_check_weights (runner->job->model, error)) ||
      !hr_ort_load (ort, runner->job->export_path, threads, error))
    return FALSE;
  for (guint i = 0; i < inputs->len; i++)
    {
      const HrTensor *input = inputs->pdata[i];
      g_autoptr (HrArray) array = hr_inputs_load (input, &runner->inputs, error);

      if (array == NULL || !hr_ort_add_input (ort, input->name, array, error))
        return FALSE;
    }
  for (guint i = 0; i < n_outputs; i++)
    hr_ort_add_output (ort, hr_graph_get_tensor (runner->graph, outputs[i])->name);
  return TRUE;
}

static gboolean
measure (HrRunner *runner, HrOrt *ort, guint64 input_bytes, GError **error)
{
  HrRunResult *result = runner->result;
  guint repeat = MAX (runner->job->options.repeat, HR_STEADY_RUNS - 1);
  guint64 resting, mapped, peak;
  gboolean has_mark;

  hr_progress_report (runner->progress, 0.1, _ ("Measuring"));
  hr_meter_trim ();
  hr_meter_get_peak (); /* brings the meter's own pages in */
  has_mark = hr_meter_reset_peak ();
  resting = hr_meter_get_resident ();
  mapped = hr_meter_get_mapped ();
  if (!hr_ort_run (ort, error))
    return FALSE;
  result->measured_by = g_strdup (_ ("the growth of the process in ONNX Runtime"));
  result->seconds = G_MAXDOUBLE;
  for (guint i = 0; i < repeat; i++)
    {
      gint64 start = g_get_monotonic_time ();

      hr_progress_report (runner->progress, 0.1 + 0.9 * (i + 1) / (repeat + 1), _ ("Measuring"));
      if (!hr_ort_run (ort, error))
        return FALSE;
      hr_runner_note_time (runner, start);
    }
  peak = has_mark ? hr_meter_get_peak () : hr_meter_get_resident ();
  /* It maps side files, whose weights come in only as a run reads them. */
  if (hr_model_get_side_files (runner->job->model)[0] != NULL &&
      hr_model_check_weights (runner->job->model, NULL))
    resting += MAX (hr_meter_get_mapped (), mapped) - mapped;
  result->measured_peak_bytes = peak - MIN (peak, resting) + input_bytes;
  return TRUE;
}

gboolean
hr_runner_run_in_onnxruntime (HrRunner *self, GError **error)
{
  g_autoptr (HrOrt) ort = hr_ort_open (self->job->host, error);
  g_autoptr (HrProgram) program = ort != NULL ? hr_runner_plan (self, error) : NULL;
  guint n_inputs, n_outputs;
  const guint *inputs = hr_graph_get_inputs (self->graph, &n_inputs);
  guint64 input_bytes = 0;

  for (guint i = 0; i < n_inputs; i++)
    input_bytes += hr_tensor_get_bytes (hr_graph_get_tensor (self->graph, inputs[i]));
  if (program == NULL || !prepare (self, ort, hr_program_get_target (program)->threads, error) ||
      !measure (self, ort, input_bytes, error))
    return FALSE;
  hr_graph_get_outputs (self->graph, &n_outputs);
  for (guint i = 0; i < n_outputs; i++)
    {
      g_autoptr (HrArray) output = hr_ort_get_output (ort, i, error);

      if (output == NULL || !hr_runner_deliver (self, i, output, error))
        return FALSE;
    }
  return TRUE;
}
