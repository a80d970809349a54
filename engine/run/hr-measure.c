/* A measured run on our own executor. It takes two passes. The first warms the libraries, packs the
 * weights and gives the outputs. The second is timed, and its high-water mark is compared with the
 * resident set once the arena is gone, which leaves the weights out whatever their form. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/hr-device-list.h"
#include "engine/memory/hr-saved.h"
#include "engine/platform/hr-meter.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-stage.h"
#include "engine/run/hr-step-sampler.h"
#include "engine/run/ranks/hr-rank-run.h"
#include "engine/run/ranks/hr-ranks.h"

#define LOADING_SHARE 0.1 /* of the progress */

typedef struct
{
  HrWork *work;
  HrDevice *device;
  HrExecutor *executor;
  GPtrArray *inputs;
  guint n_passes, passes_done;
} Run;

static guint64
sum_bytes (const HrGraph *graph, const guint *(*list) (const HrGraph *, guint *) )
{
  guint count;
  const guint *tensors = list (graph, &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    bytes += hr_tensor_get_bytes (hr_graph_get_tensor (graph, tensors[i]));
  return bytes;
}

static gboolean
check_free_memory (const HrWork *work, const HrProgram *program, GError **error)
{
  const HrJob *job = work->job;
  gboolean on_host = hr_program_get_target (program)->is_cpu;
  guint64 arena = on_host ? hr_program_get_arena_bytes (program) : 0;
  guint64 weights =
      on_host ? hr_program_get_weight_bytes (program) + hr_program_get_gradient_bytes (program) : 0;
  guint output_copies = job->keeps_outputs ? 2 : job->options.save_folder != NULL;
  guint64 needed = arena + weights +
                   (work->given == NULL ? sum_bytes (work->graph, hr_graph_get_inputs) : 0) +
                   output_copies * sum_bytes (work->graph, hr_graph_get_outputs);
  guint64 available = hr_meter_get_free ("/");
  g_autofree char *needed_text = hr_format_bytes (needed), *arena_text = hr_format_bytes (arena),
                  *free_text = hr_format_bytes (available);

  return needed <= available ||
         hr_fail (error, HR_ERROR_NO_MEMORY,
                  _ ("The run needs %s of memory, %s of it for activations, but only %s is free; "
                     "use smaller sizes, or a plan with a smaller budget"),
                  needed_text, arena_text, free_text);
}

static gboolean
check_device_memory (const HrProgram *program, GError **error)
{
  g_autoptr (GArray) devices = hr_device_list (NULL);
  guint64 needed = hr_program_get_arena_bytes (program) + hr_program_get_weight_bytes (program) +
                   hr_program_get_gradient_bytes (program);

  for (guint i = 0; i < devices->len; i++)
    {
      const HrDeviceInfo *device = &g_array_index (devices, HrDeviceInfo, i);
      g_autofree char *needed_text = hr_format_bytes (needed),
                      *size_text = hr_format_bytes (device->memory_bytes);

      if (g_str_equal (device->name, hr_program_get_target (program)->name) &&
          needed > device->memory_bytes)
        return hr_fail (error, HR_ERROR_NO_MEMORY,
                        _ ("The run needs %s of memory, but %s has only %s; use smaller sizes, or "
                           "a plan with a smaller budget"),
                        needed_text, device->name, size_text);
    }
  return TRUE;
}

HrProgram *
hr_work_plan (HrWork *self, GError **error)
{
  g_autoptr (HrProgram) program =
      hr_program_new (self->graph, self->job->plan, &self->job->options.program, error);

  if (program == NULL || !check_free_memory (self, program, error) ||
      (!hr_program_get_target (program)->is_cpu && !check_device_memory (program, error)))
    return NULL;
  g_strlcpy (self->result->device, hr_program_get_target (program)->name,
             sizeof self->result->device);
  self->result->arena_bytes = hr_program_get_arena_bytes (program);
  return g_steal_pointer (&program);
}

void
hr_work_note_time (HrWork *self, gint64 start)
{
  double seconds = (double) MAX (g_get_monotonic_time () - start, 1) / G_USEC_PER_SEC;

  self->result->seconds = MIN (self->result->seconds, seconds);
}

static gboolean
run_pass (Run *run, const char *message, GError **error)
{
  double share = (1 - LOADING_SHARE) / run->n_passes,
         start = LOADING_SHARE + share * run->passes_done++;
  HrStage stage;

  return hr_executor_run (
      run->executor, (HrArray *const *) run->inputs->pdata,
      hr_stage_begin (&stage, run->work->progress, start, start + share, message), error);
}

static gboolean
deliver_outputs (Run *run, GError **error)
{
  const HrJob *job = run->work->job;
  guint count;

  hr_graph_get_outputs (run->work->graph, &count);
  for (guint i = 0; i < count && (job->keeps_outputs || job->options.save_folder != NULL); i++)
    {
      g_autoptr (HrArray) output = NULL;

      if (hr_ranks_get () != NULL
              ? !hr_executor_gather_output (run->executor, i, &output, error)
              : (output = hr_executor_dup_output (run->executor, i, error)) == NULL)
        return FALSE;
      if (output != NULL && !hr_work_deliver (run->work, i, output, error))
        return FALSE;
    }
  return TRUE;
}

/* For a device with memory of its own, once the arena is gone. */
static void
read_device_usage (HrDevice *device, guint n_runs, HrRunResult *result)
{
  HrDeviceUsage usage = hr_device_get_usage (device);

  result->measured_peak_bytes = usage.peak_bytes - MIN (usage.peak_bytes, usage.bytes);
  result->measured_by = g_strdup (usage.source == HR_USAGE_DRIVER ? _ ("the driver’s figures")
                                                                  : _ ("counted allocations"));
  result->host_kernels = usage.host_kernels / n_runs;
  result->transfer_bytes = usage.transfer_bytes / n_runs;
}

static gboolean
measure (Run *run, HrProgram *program, GError **error)
{
  const HrRunOptions *options = &run->work->job->options;
  HrRunResult *result = run->work->result;
  g_autoptr (HrStepSampler) sampler = hr_step_sampler_new (program, run->executor, result->steps);
  gboolean samples =
      options->want_steps && hr_program_get_target (program)->is_cpu && hr_ranks_get () == NULL;
  guint repeat = MAX (options->repeat, 1);
  gboolean has_mark;
  guint64 peak, resting;

  run->n_passes = 1 + repeat + samples;
  if (!run_pass (run, _ ("Warming up"), error) || !deliver_outputs (run, error))
    return FALSE;
  hr_meter_trim ();
  hr_meter_get_peak (); /* brings the meter's own pages in */
  has_mark = hr_meter_reset_peak ();
  hr_device_reset_peak (run->device);
  result->seconds = G_MAXDOUBLE;
  for (guint i = 0; i < repeat; i++)
    {
      gint64 start = g_get_monotonic_time ();

      if (samples)
        hr_step_sampler_time (sampler);
      if (!run_pass (run, _ ("Measuring"), error))
        return FALSE;
      hr_work_note_time (run->work, start);
    }
  peak = has_mark ? hr_meter_get_peak () : hr_meter_get_resident ();
  result->ops_run = hr_executor_get_ops_run (run->executor);
  hr_executor_release_arena (run->executor);
  hr_meter_trim ();
  resting = hr_meter_get_resident ();
  result->measured_peak_bytes = peak - MIN (peak, resting);
  if (hr_program_get_target (program)->is_cpu)
    result->measured_by = g_strdup (_ ("the process’s resident set"));
  else
    read_device_usage (run->device, repeat, result);
  if (!samples)
    return TRUE;
  hr_step_sampler_weigh (sampler, hr_meter_get_resident_quickly ());
  return run_pass (run, _ ("Measuring each step"), error);
}

gboolean
hr_work_measure (HrWork *self, HrProgram *program, HrDevice *device, HrExecutor *executor,
                 GPtrArray *inputs, GError **error)
{
  return measure (&(Run){ self, device, executor, inputs }, program, error);
}

gboolean
hr_work_run_in_engine (HrWork *self, GError **error)
{
  const HrJob *job = self->job;
  g_autoptr (HrProgram) program = hr_work_plan (self, error);
  g_autoptr (HrDevice) device = NULL;
  g_autoptr (HrExecutor) executor = NULL;
  g_autoptr (GPtrArray) inputs = NULL;
  HrStage loading;

  if (program == NULL || (device = hr_device_new (hr_program_get_target (program), error)) == NULL)
    return FALSE;
  executor = hr_executor_new (
      program, device, job->options.random_weights ? hr_stand_ins_load_weight : NULL,
      self->stand_ins,
      hr_stage_begin (&loading, self->progress, 0, LOADING_SHARE, _ ("Loading the weights")),
      error);
  if (executor == NULL ||
      (inputs = hr_inputs_collect (self->graph, self->given, self->stand_ins, error)) == NULL)
    return FALSE;
  return measure (&(Run){ self, device, executor, inputs }, program, error);
}
