/* The parent's side of a run. */
#include "engine/base/hr-error.h"
#include "engine/passes/hr-bind.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/platform/hr-process.h"
#include "engine/platform/hr-streams.h"
#include "engine/run/hr-job-protocol.h"
#include "engine/run/hr-job.h"
#include "engine/run/ranks/hr-ranks.h"
#include "engine/shard/hr-sharding.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

HrRunResult *
hr_run_result_new (void)
{
  HrRunResult *self = g_new0 (HrRunResult, 1);

  self->doubtful_output = HR_NONE;
  self->steps = g_array_new (FALSE, FALSE, sizeof (HrStepSample));
  self->ranks = g_array_new (FALSE, TRUE, sizeof (HrRankFigures));
  return self;
}

void
hr_run_result_free (HrRunResult *self)
{
  g_array_unref (self->ranks);
  g_free (self->measured_by);
  g_array_unref (self->steps);
  g_free (self);
}

static const char *
or_empty (const char *text)
{
  return text != NULL ? text : "";
}

static gboolean
fail_to_start (GError **error)
{
  return hr_fail (error, HR_ERROR_FAILED, _ ("Cannot start the run: %s"), g_strerror (errno));
}

/* A file in memory that holds the job, or -1. A pipe would block on a long plan. */
static int
write_request (const HrJob *job)
{
  const HrRunOptions *options = &job->options;
  g_autofree char *plan_text = hr_plan_to_text (job->plan, job->model, "/", NULL);
  g_autoptr (GVariant) request = g_variant_ref_sink (
      g_variant_new (HR_JOB_FORMAT, hr_process_get_id (), hr_model_get_path (job->model), plan_text,
                     or_empty (options->inputs_folder), or_empty (options->save_folder),
                     or_empty (job->onnxruntime), or_empty (job->onnx_path),
                     options->random_weights, options->repeat, options->want_steps, options->eager,
                     job->keeps_outputs, job->checks_outputs, job->crops_inputs,
                     g_variant_new_fixed_array (G_VARIANT_TYPE_BYTE, &options->program,
                                                sizeof options->program, 1)));
  gsize size = g_variant_get_size (request);
  int file = hr_open_memory_file ("headroom-job");

  if (file < 0 || pwrite (file, g_variant_get_data (request), size, 0) == (gssize) size)
    return file;
  close (file);
  return -1;
}

static gboolean
is_on_mesh (const HrJob *job)
{
  return hr_shard_plan_is_enabled (&job->plan->sharding) && job->onnxruntime == NULL;
}

static GSubprocess *
start_ranks (const HrJob *job, GSubprocessLauncher *launcher, GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind_for_run (job->model, job->plan, &job->options, error);
  g_autoptr (HrSharding) sharding =
      graph != NULL ? hr_sharding_new (graph, &job->plan->sharding, error) : NULL;
  g_auto (GStrv) command =
      sharding != NULL
          ? hr_ranks_dup_command (hr_sharding_get_n_devices (sharding), HR_RANK_ARGUMENT, error)
          : NULL;

  hr_process_tie_children (launcher);
  return command != NULL
             ? g_subprocess_launcher_spawnv (launcher, (const char *const *) command, error)
             : NULL;
}

/* @messages gets the stream of the child's answers. */
static GSubprocess *
start_child (const HrJob *job, int outputs_file, GInputStream **messages, GError **error)
{
  g_autoptr (GSubprocessLauncher) launcher =
      g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_SILENCE);
  int request = write_request (job), write_end;

  if (request < 0)
    {
      fail_to_start (error);
      return NULL;
    }
  g_subprocess_launcher_take_stdin_fd (launcher, request);
  if ((*messages = hr_open_pipe (&write_end, error)) == NULL)
    return NULL;
  g_subprocess_launcher_take_fd (launcher, write_end, HR_CHILD_MESSAGES_FD);
  g_subprocess_launcher_take_fd (launcher, fcntl (outputs_file, F_DUPFD_CLOEXEC, 0),
                                 HR_CHILD_OUTPUTS_FD);
  if (is_on_mesh (job))
    return start_ranks (job, launcher, error);
  return hr_process_spawn_self (launcher, HR_CHILD_ARGUMENT, error);
}

/* Passes progress on until the child's last word, which it returns. NULL if there was none. */
static GVariant *
listen_to_child (GInputStream *messages, const HrProgress *progress)
{
  g_autoptr (GDataInputStream) lines = g_data_input_stream_new (messages);

  for (;;)
    {
      g_autofree char *line = g_data_input_stream_read_line (
          lines, NULL, progress != NULL ? progress->cancellable : NULL, NULL);
      g_autoptr (GVariant) message =
          line != NULL ? g_variant_parse (NULL, line, NULL, NULL, NULL) : NULL;
      const char *text;
      double fraction;

      if (message == NULL || !g_variant_is_of_type (message, G_VARIANT_TYPE (HR_MESSAGE_PROGRESS)))
        return g_steal_pointer (&message);
      g_variant_get (message, "(d&s)", &fraction, &text);
      hr_progress_report (progress, fraction, text);
    }
}

void
hr_child_explain_death (GSubprocess *child, GError **error)
{
  int signal_number = g_subprocess_get_if_signaled (child) ? g_subprocess_get_term_sig (child) : 0;

  if (hr_process_was_killed (child))
    hr_fail (error, HR_ERROR_FAILED,
             _ ("The run was killed, by another program or by the system for lack of memory"));
  else if (signal_number != 0)
    hr_fail (error, HR_ERROR_FAILED, _ ("The run crashed: %s"), g_strsignal (signal_number));
  else
    hr_fail (error, HR_ERROR_FAILED, _ ("The run ended without a result, with status %d"),
             g_subprocess_get_exit_status (child));
}

static GPtrArray *
map_outputs (GVariantIter *list, int file, GError **error)
{
  g_autoptr (GMappedFile) mapping = g_mapped_file_new_from_fd (file, FALSE, NULL);
  int code = errno;
  g_autoptr (GBytes) all = mapping != NULL ? g_mapped_file_get_bytes (mapping) : NULL;
  GPtrArray *outputs;
  GVariant *dims;
  guint32 dtype;
  guint64 offset;

  if (all == NULL)
    {
      hr_fail (error, HR_ERROR_NO_ROOM_TO_COMPARE,
               _ ("Cannot keep the outputs to compare them: %s"), g_strerror (code));
      return NULL;
    }
  outputs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  while (g_variant_iter_loop (list, "(u@axt)", &dtype, &dims, &offset))
    {
      HrShape shape = { (int) g_variant_n_children (dims) };
      g_autoptr (GBytes) bytes = NULL;

      g_variant_store (dims, shape.dims);
      bytes = g_bytes_new_from_bytes (all, offset,
                                      hr_dtype_get_bytes (dtype, hr_shape_get_count (&shape)));
      g_ptr_array_add (outputs, hr_array_new_for_bytes (dtype, &shape, bytes));
    }
  return outputs;
}

static HrRunResult *
read_answer (GVariant *answer, int outputs_file, GPtrArray **outputs, GError **error)
{
  g_autoptr (HrRunResult) result = NULL;
  g_autoptr (GVariantIter) steps = NULL, ranks = NULL, kept = NULL;
  g_autofree char *name = NULL, *text = NULL;
  HrStepSample sample;
  HrRankFigures rank;
  int code;

  if (g_variant_is_of_type (answer, G_VARIANT_TYPE (HR_MESSAGE_ERROR)))
    {
      g_variant_get (answer, HR_MESSAGE_ERROR, &name, &code, &text);
      g_set_error_literal (error, g_quark_from_string (name), code, text);
      return NULL;
    }
  result = hr_run_result_new ();
  g_variant_get (answer, HR_MESSAGE_RESULT, &name, &result->seconds, &result->ops_run,
                 &result->arena_bytes, &result->measured_peak_bytes, &result->measured_by,
                 &result->host_kernels, &result->transfer_bytes, &steps, &ranks,
                 &result->doubtful_output, &kept);
  g_strlcpy (result->device, name, sizeof result->device);
  while (g_variant_iter_next (steps, "(utd)", &sample.step, &sample.bytes, &sample.seconds))
    g_array_append_val (result->steps, sample);
  while (g_variant_iter_next (ranks, "(ttttd)", &rank.arena_bytes, &rank.measured_peak_bytes,
                              &rank.weight_bytes, &rank.measured_weight_bytes, &rank.seconds))
    g_array_append_val (result->ranks, rank);
  if (outputs != NULL && (*outputs = map_outputs (kept, outputs_file, error)) == NULL)
    return NULL;
  return g_steal_pointer (&result);
}

static HrRunResult *
supervise (const HrJob *job, int outputs_file, GPtrArray **outputs, const HrProgress *progress,
           GError **error)
{
  g_autoptr (GInputStream) messages = NULL;
  g_autoptr (GSubprocess) child = start_child (job, outputs_file, &messages, error);
  g_autoptr (GVariant) answer = child != NULL ? listen_to_child (messages, progress) : NULL;
  gboolean cancelled;

  if (child == NULL)
    return NULL;
  cancelled = hr_progress_is_cancelled (progress, error);
  /* mpirun has its ranks and their shared memory to clear away. */
  if (cancelled && is_on_mesh (job))
    hr_process_ask_to_end (child);
  else if (cancelled)
    g_subprocess_force_exit (child);
  g_subprocess_wait (child, NULL, NULL);
  if (cancelled)
    return NULL;
  if (answer != NULL && g_subprocess_get_successful (child))
    return read_answer (answer, outputs_file, outputs, error);
  if (is_on_mesh (job))
    hr_fail (error, HR_ERROR_FAILED,
             _ ("A rank failed or was killed, so the run on the mesh was ended"));
  else
    hr_child_explain_death (child, error);
  return NULL;
}

HrRunResult *
hr_job_spawn (const HrJob *job, GPtrArray **outputs, const HrProgress *progress, GError **error)
{
  HrRunResult *result;
  int outputs_file;

  if (hr_ranks_get () != NULL && job->keeps_outputs)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("Confirming starts ranks of its own, so start it without mpirun"));
      return NULL;
    }
  if (hr_ranks_get () != NULL)
    return hr_job_run_as_rank (job, progress, error);
  if (hr_model_get_path (job->model) == NULL)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Only a model that is saved in a file can be run"));
      return NULL;
    }
  outputs_file = hr_open_memory_file ("headroom-outputs");
  if (outputs_file < 0)
    {
      fail_to_start (error);
      return NULL;
    }
  result = supervise (job, outputs_file, outputs, progress, error);
  close (outputs_file);
  return result;
}

HrGraph *
hr_bind_for_run (HrModel *model, const HrPlan *plan, const HrRunOptions *options, GError **error)
{
  g_autoptr (GHashTable) given = NULL;

  if (options->inputs_folder != NULL &&
      (given = hr_inputs_read (model, plan, options->inputs_folder, options->random_weights,
                               error)) == NULL)
    return NULL;
  return hr_bind (model, plan, given, error);
}

HrRunResult *
hr_run (HrModel *model, const HrPlan *plan, const HrRunOptions *options, const HrProgress *progress,
        GError **error)
{
  g_autoptr (HrPlan) empty = hr_plan_new ();
  HrJob job = { model, plan != NULL ? plan : empty, *options };

  return hr_job_spawn (&job, NULL, progress, error);
}
