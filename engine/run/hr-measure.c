/* A measured run on our own executor. It takes two passes. The first warms the libraries
 * and gives the outputs. The second is timed, and its high-water mark is compared with the
 * resident set once the arena is gone, which leaves the weights out whatever their form. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/devices/hr-device-list.h"
#include "engine/platform/hr-meter.h"
#include "engine/platform/hr-pages.h"
#include "engine/program/hr-saved.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-stage.h"
#include "engine/run/ranks/hr-rank-run.h"
#include "engine/run/ranks/hr-ranks.h"

#define LOADING_SHARE 0.1 /* of the progress */

typedef struct
{
  HrRunner *runner;
  HrProgram *program;
  HrDevice *device;
  HrExecutor *executor;
  HrTensorFunc load_input;
  gpointer user_data;
  guint n_passes, passes_done;

  /* For sampling each step. */
  gint64 last_time;
  guint next_sample;
  guint64 resting_bytes;
  GPtrArray *unborn; /* HrBuffer, the next to be born last */
  GPtrArray *alive;
} Run;

static guint64
sum_output_bytes (const HrGraph *graph)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);
  guint64 bytes = 0;

  for (guint i = 0; i < count; i++)
    bytes += hr_tensor_get_bytes (hr_graph_get_tensor (graph, outputs[i]));
  return bytes;
}

static gboolean
check_free_memory (const HrRunner *runner, const HrProgram *program, GError **error)
{
  gboolean on_host = hr_program_get_target (program)->is_cpu;
  guint64 arena = on_host ? hr_program_get_arena_bytes (program) : 0;
  guint64 needed = on_host ? arena + hr_program_get_weight_bytes (program) +
                                 hr_program_get_gradient_bytes (program)
                           : 0;
  guint64 kept = runner->job->keeps_outputs ? sum_output_bytes (runner->graph) : 0;
  guint64 available = hr_meter_get_free ("/");
  gboolean is_limited = hr_meter_get_address_room () <= available;
  g_autofree char *needed_text = hr_format_bytes (needed), *arena_text = hr_format_bytes (arena),
                  *free_text = hr_format_bytes (available), *kept_text = hr_format_bytes (kept);

  if (needed > available)
    return hr_fail (
        error, HR_ERROR_NO_MEMORY,
        is_limited
            ? _ ("The run needs %s of memory, %s of it for activations, but the limit "
                 "on the address space (ulimit -v) leaves only %s")
            : _ ("The run needs %s of memory, %s of it for activations, but only %s is free; "
                 "use smaller sizes, or a plan with a smaller budget"),
        needed_text, arena_text, free_text);
  /* The copy lies in a file, which takes memory but no addresses. */
  return is_limited || kept <= available - needed ||
         hr_fail (error, HR_ERROR_NO_ROOM_TO_COMPARE,
                  _ ("Comparing needs %s for a copy of the outputs, beside the run’s %s, and only "
                     "%s is free"),
                  kept_text, needed_text, free_text);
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
hr_runner_plan (HrRunner *self, GError **error)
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
hr_runner_note_time (HrRunner *self, gint64 start)
{
  double seconds = (double) MAX (g_get_monotonic_time () - start, 1) / G_USEC_PER_SEC;

  self->result->seconds = MIN (self->result->seconds, seconds);
}

static gboolean
load_inputs (Run *run, GError **error)
{
  return hr_executor_load_inputs (run->executor, run->load_input, run->user_data, error);
}

static gboolean
run_pass (Run *run, const char *message, GError **error)
{
  double share = (1 - LOADING_SHARE) / run->n_passes,
         start = LOADING_SHARE + share * run->passes_done++;
  HrStage stage;

  return hr_executor_run (
      run->executor, hr_stage_begin (&stage, run->runner->progress, start, start + share, message),
      error);
}

static gboolean
deliver_outputs (Run *run, GError **error)
{
  guint count;

  hr_graph_get_outputs (run->runner->graph, &count);
  for (guint i = 0; i < count && hr_job_wants_outputs (run->runner->job); i++)
    {
      g_autoptr (HrArray) output = NULL;

      if (hr_ranks_get () != NULL
              ? !hr_executor_gather_output (run->executor, i, &output, error)
              : (output = hr_executor_borrow_output (run->executor, i, error)) == NULL)
        {
          if (run->runner->job->keeps_outputs && error != NULL &&
              g_error_matches (*error, HR_ERROR, HR_ERROR_NO_MEMORY))
            (*error)->code = HR_ERROR_NO_ROOM_TO_COMPARE;
          return FALSE;
        }
      if (output != NULL && !hr_runner_deliver (run->runner, i, output, error))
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
  result->measured_by = g_strdup (_ ("counted allocations"));
  result->host_kernels = usage.host_kernels / n_runs;
  result->transfer_bytes = usage.transfer_bytes / n_runs;
}

static int
compare_births_falling (gconstpointer a, gconstpointer b)
{
  guint first = (*(const HrBuffer *const *) a)->first_step,
        second = (*(const HrBuffer *const *) b)->first_step;

  return (first < second) - (first > second);
}

static int
compare_offsets (gconstpointer a, gconstpointer b)
{
  guint64 first = (*(const HrBuffer *const *) a)->offset,
          second = (*(const HrBuffer *const *) b)->offset;

  return (first > second) - (first < second);
}

static void
time_step (guint step, gpointer user_data)
{
  Run *run = user_data;
  gint64 now = g_get_monotonic_time ();
  HrStepSample sample = { step, 0, (double) (now - run->last_time) / G_USEC_PER_SEC };

  g_array_append_val (run->runner->result->steps, sample);
  run->last_time = now;
}

/* Drops the whole pages between two offsets of the arena. */
static void
drop_pages (guint8 *arena, guint64 start, guint64 end)
{
  if (start < end)
    hr_pages_drop (arena + start, end - start);
}

static void
drop_dead_pages (Run *run, guint step)
{
  guint8 *arena = hr_executor_get_arena (run->executor);
  guint64 end = 0;

  while (run->unborn->len > 0 &&
         ((const HrBuffer *) run->unborn->pdata[run->unborn->len - 1])->first_step <= step)
    g_ptr_array_add (run->alive, g_ptr_array_steal_index (run->unborn, run->unborn->len - 1));
  for (guint i = run->alive->len; i-- > 0;)
    if (((const HrBuffer *) run->alive->pdata[i])->last_step <= step)
      g_ptr_array_remove_index_fast (run->alive, i);
  g_ptr_array_sort (run->alive, compare_offsets);
  for (guint i = 0; i < run->alive->len; i++)
    {
      const HrBuffer *buffer = run->alive->pdata[i];

      drop_pages (arena, end, buffer->offset);
      end = MAX (end, buffer->offset + buffer->bytes);
    }
  drop_pages (arena, end, hr_program_get_arena_bytes (run->program));
}

static void
weigh_step (guint step, gpointer user_data)
{
  Run *run = user_data;
  guint64 resident = hr_meter_get_resident_quickly ();

  if (run->next_sample < run->runner->result->steps->len)
    g_array_index (run->runner->result->steps, HrStepSample, run->next_sample++).bytes =
        resident - MIN (resident, run->resting_bytes);
  drop_dead_pages (run, step);
}

/* A pass, on the CPU and in a new arena, that gives the samples their memory. It is slow: it
 * returns pages to the system as they fall out of use, since the resident set would otherwise only
 * rise. */
static gboolean
weigh_steps (Run *run, GError **error)
{
  g_autoptr (GPtrArray) unborn = g_ptr_array_new (), alive = g_ptr_array_new ();
  guint count;
  const HrBuffer *buffers = hr_program_get_buffers (run->program, &count);

  run->resting_bytes = hr_meter_get_resident_quickly ();
  for (guint i = 0; i < count; i++)
    g_ptr_array_add (unborn, (gpointer) &buffers[i]);
  g_ptr_array_sort (unborn, compare_births_falling);
  run->unborn = unborn;
  run->alive = alive;
  hr_executor_set_step_func (run->executor, weigh_step, run, FALSE);
  if (!load_inputs (run, error))
    return FALSE;
  hr_meter_trim ();
  return run_pass (run, _ ("Measuring each step"), error);
}

static gboolean
measure (Run *run, GError **error)
{
  const HrRunOptions *options = &run->runner->job->options;
  HrRunResult *result = run->runner->result;
  gboolean is_cpu = hr_program_get_target (run->program)->is_cpu;
  gboolean samples = options->want_steps && is_cpu && hr_ranks_get () == NULL;
  guint repeat = MAX (options->repeat, 1);
  guint64 peak = 0, resting;

  run->n_passes = 1 + repeat + samples;
  if (!load_inputs (run, error) || !run_pass (run, _ ("Warming up"), error) ||
      !deliver_outputs (run, error))
    return FALSE;
  if (samples)
    hr_executor_set_step_func (run->executor, time_step, run, TRUE);
  hr_executor_record (run->executor);
  hr_device_reset_peak (run->device);
  result->seconds = G_MAXDOUBLE;
  for (guint i = 0; i < repeat; i++)
    {
      gboolean has_mark;
      gint64 start;

      if (!load_inputs (run, error))
        return FALSE;
      hr_meter_trim ();
      hr_meter_get_peak (); /* brings the meter's own pages in */
      has_mark = hr_meter_reset_peak ();
      g_array_set_size (result->steps, 0);
      run->last_time = start = g_get_monotonic_time ();
      if (!run_pass (run, _ ("Measuring"), error))
        return FALSE;
      hr_runner_note_time (run->runner, start);
      peak = has_mark ? hr_meter_get_peak () : hr_meter_get_resident ();
    }
  result->ops_run = hr_executor_get_ops_run (run->executor);
  hr_executor_release_arena (run->executor);
  hr_meter_trim ();
  resting = hr_meter_get_resident ();
  result->measured_peak_bytes = peak - MIN (peak, resting);
  if (is_cpu)
    result->measured_by = g_strdup (_ ("the process’s resident set"));
  else
    read_device_usage (run->device, repeat, result);
  return !samples || weigh_steps (run, error);
}

gboolean
hr_runner_measure (HrRunner *self, HrProgram *program, HrDevice *device, HrExecutor *executor,
                   HrTensorFunc load_input, gpointer user_data, GError **error)
{
  Run run = { self, program, device, executor, load_input, user_data };
  gboolean done = measure (&run, error);

  hr_executor_set_step_func (executor, NULL, NULL, FALSE);
  return done;
}

gboolean
hr_runner_run_in_engine (HrRunner *self, GError **error)
{
  g_autoptr (HrProgram) program = hr_runner_plan (self, error);
  g_autoptr (HrDevice) device = NULL;
  g_autoptr (HrExecutor) executor = NULL;
  HrStage loading;

  if (program == NULL || (device = hr_device_new (hr_program_get_target (program), error)) == NULL)
    return FALSE;
  executor = hr_executor_new (
      program, device, hr_inputs_load, &self->inputs,
      hr_stage_begin (&loading, self->progress, 0, LOADING_SHARE, _ ("Loading the weights")),
      error);
  return executor != NULL &&
         hr_runner_measure (self, program, device, executor, hr_inputs_load, &self->inputs, error);
}
