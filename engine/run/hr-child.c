/* The child's side of a run. */
#include "engine/base/hr-error.h"
#include "engine/onnx/hr-onnx.h"
#include "engine/passes/hr-bind.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/platform/hr-folders.h"
#include "engine/platform/hr-process.h"
#include "engine/run/hr-compare.h"
#include "engine/run/hr-job-protocol.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-resolve.h"
#include "engine/run/ranks/hr-ranks.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define OUTPUT_ALIGNMENT 64
#define PROGRESS_INTERVAL_US 50000

static void
send_message (GVariant *floating)
{
  g_autoptr (GVariant) message = g_variant_ref_sink (floating);
  g_autofree char *line = g_variant_print (message, TRUE);

  dprintf (HR_CHILD_MESSAGES_FD, "%s\n", line);
}

static void
send_progress (double fraction, const char *message, gpointer user_data)
{
  gint64 *last_time = user_data, now = g_get_monotonic_time ();

  if (now - *last_time < PROGRESS_INTERVAL_US)
    return;
  *last_time = now;
  send_message (g_variant_new (HR_MESSAGE_PROGRESS, fraction, message != NULL ? message : ""));
}

static void
send_result (HrWork *work)
{
  const HrRunResult *result = work->result;
  GVariantBuilder steps, ranks;

  g_variant_builder_init (&steps, G_VARIANT_TYPE ("a(utd)"));
  for (guint i = 0; i < result->steps->len; i++)
    {
      const HrStepSample *sample = &g_array_index (result->steps, HrStepSample, i);

      g_variant_builder_add (&steps, "(utd)", sample->step, sample->bytes, sample->seconds);
    }
  g_variant_builder_init (&ranks, G_VARIANT_TYPE ("a(ttttd)"));
  for (guint i = 0; i < result->ranks->len; i++)
    {
      const HrRankFigures *rank = &g_array_index (result->ranks, HrRankFigures, i);

      g_variant_builder_add (&ranks, "(ttttd)", rank->arena_bytes, rank->measured_peak_bytes,
                             rank->weight_bytes, rank->measured_weight_bytes, rank->seconds);
    }
  send_message (g_variant_new (HR_MESSAGE_RESULT, result->device, result->seconds, result->ops_run,
                               result->arena_bytes, result->measured_peak_bytes,
                               result->measured_by, result->host_kernels, result->transfer_bytes,
                               &steps, &ranks, result->doubtful_output, &work->kept));
}

gboolean
hr_work_deliver (HrWork *self, guint index, const HrArray *array, GError **error)
{
  const char *folder = self->job->options.save_folder;
  guint64 offset = (self->kept_bytes + OUTPUT_ALIGNMENT - 1) / OUTPUT_ALIGNMENT * OUTPUT_ALIGNMENT;

  if (folder != NULL && !hr_outputs_save (folder, self->graph, index, array, error))
    return FALSE;
  if (self->job->checks_outputs && self->result->doubtful_output == HR_NONE &&
      hr_array_is_doubtful (array))
    self->result->doubtful_output = index;
  if (!self->job->keeps_outputs)
    return TRUE;
  for (gsize done = 0; done < array->size;)
    {
      gssize written = pwrite (HR_CHILD_OUTPUTS_FD, (const char *) array->data + done,
                               array->size - done, (off_t) (offset + done));

      if (written < 0 && errno != EINTR)
        return hr_fail (error, HR_ERROR_NO_ROOM_TO_COMPARE,
                        _ ("Cannot keep the outputs to compare them: %s"), g_strerror (errno));
      done += MAX (written, 0);
    }
  g_variant_builder_add (&self->kept, "(u@axt)", array->dtype,
                         g_variant_new_fixed_array (G_VARIANT_TYPE_INT64, array->shape.dims,
                                                    array->shape.rank, sizeof (gint64)),
                         array->size > 0 ? offset : 0);
  self->kept_bytes = offset + array->size;
  return TRUE;
}

static gboolean
crop_inputs (const HrJob *job, GHashTable *given, GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind (job->model, job->plan, NULL, error);

  return graph != NULL && hr_inputs_crop (given, graph, error);
}

/* With @answers, the result also goes to the parent. */
static gboolean
do_job (const HrJob *job, const HrProgress *progress, HrRunResult *result, gboolean answers,
        GError **error)
{
  g_autoptr (GHashTable) given = NULL;
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrStandIns) stand_ins = NULL;

  HrWork work;
  gboolean done;

  if (job->options.inputs_folder != NULL &&
      ((given = hr_inputs_read (job->model, job->plan, job->options.inputs_folder,
                                job->options.random_weights, error)) == NULL ||
       (job->crops_inputs && !crop_inputs (job, given, error))))
    return FALSE;
  if (job->options.save_folder != NULL &&
      (hr_ranks_get () == NULL || hr_ranks_get ()->transport.device == 0) &&
      !hr_outputs_prepare_folder (job->options.save_folder, error))
    return FALSE;
  graph = job->onnxruntime != NULL ? hr_bind (job->model, job->plan, given, error)
                                   : hr_resolve (job->model, job->plan, &given,
                                                 job->options.random_weights, progress, error);
  if (graph == NULL)
    return FALSE;
  stand_ins = hr_stand_ins_new (graph);
  /* They are read again for each pass, so that only the arena holds them. */
  if (job->options.inputs_folder != NULL && !job->crops_inputs)
    g_clear_pointer (&given, g_hash_table_unref);
  work = (HrWork){ job,
                   progress,
                   graph,
                   { given, stand_ins, job->options.inputs_folder, job->model,
                     job->options.random_weights },
                   result };
  g_variant_builder_init (&work.kept, G_VARIANT_TYPE ("a(uaxt)"));
  done = job->onnxruntime != NULL  ? hr_work_run_in_onnxruntime (&work, error)
         : hr_ranks_get () != NULL ? hr_work_run_as_rank (&work, error)
         : job->options.eager      ? hr_work_run_eagerly (&work, error)
                                   : hr_work_run_in_engine (&work, error);
  if (done && answers)
    send_result (&work);
  g_variant_builder_clear (&work.kept);
  return done;
}

HrRunResult *
hr_job_run_as_rank (const HrJob *job, const HrProgress *progress, GError **error)
{
  g_autoptr (HrRunResult) result = hr_run_result_new ();

  return do_job (job, progress, result, FALSE, error) ? g_steal_pointer (&result) : NULL;
}

static GVariant *
read_request (void)
{
  GByteArray *received = g_byte_array_new ();
  g_autoptr (GBytes) bytes = NULL;
  guint8 block[4096];

  for (gsize size; (size = fread (block, 1, sizeof block, stdin)) > 0;)
    g_byte_array_append (received, block, (guint) size);
  bytes = g_byte_array_free_to_bytes (received);
  return g_variant_ref_sink (g_variant_new_from_bytes (G_VARIANT_TYPE (HR_JOB_TYPE), bytes, FALSE));
}

static const char *
null_if_empty (const char *text)
{
  return text[0] != '\0' ? text : NULL;
}

static gboolean
serve (GError **error)
{
  g_autoptr (GVariant) request = read_request (), program = NULL;
  g_autoptr (GBytes) plan_bytes = NULL;
  g_autoptr (HrPlanFile) plan_file = NULL;
  g_autoptr (HrModel) model = NULL;
  const char *path, *plan_text, *inputs, *save, *library;
  g_autoptr (HrRunResult) result = hr_run_result_new ();
  gint64 last_report = 0;
  HrJob job = { 0 };
  gint32 parent;

  g_variant_get (request, HR_JOB_LENT_FORMAT, &parent, &path, &plan_text, &inputs, &save, &library,
                 &job.onnx_path, &job.options.random_weights, &job.options.repeat,
                 &job.options.want_steps, &job.options.eager, &job.keeps_outputs,
                 &job.checks_outputs, &job.crops_inputs, &program);
  /* The parent may have died before the signal for that was asked for. */
  if ((parent != hr_process_get_parent_id () && hr_ranks_get () == NULL) ||
      g_variant_get_size (program) != sizeof job.options.program)
    _exit (1);
  g_variant_store (program, &job.options.program);
  plan_bytes = g_bytes_new (plan_text, strlen (plan_text));
  if ((model = hr_onnx_read (path, error)) == NULL ||
      (plan_file = hr_plan_file_read_bytes (plan_bytes, "/", error)) == NULL)
    return FALSE;
  if (!hr_plan_file_check_model (plan_file, model, NULL))
    return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” has changed since it was opened"), path);
  job.model = model;
  job.plan = hr_plan_file_get_plan (plan_file);
  job.options.inputs_folder = null_if_empty (inputs);
  job.options.save_folder = null_if_empty (save);
  job.onnxruntime = null_if_empty (library);
  return do_job (&job, &(HrProgress){ NULL, send_progress, &last_report }, result, TRUE, error);
}

void
hr_child_prepare (void)
{
  hr_process_defer_to_parent ();
  hr_use_translations ();
}

/* mpirun passes no file on, so a rank opens mpirun's own. Only rank 0 answers. */
static void
take_files_from_mpirun (void)
{
  static const int files[] = { STDIN_FILENO, HR_CHILD_MESSAGES_FD, HR_CHILD_OUTPUTS_FD };
  gboolean answers = g_strcmp0 (g_getenv ("OMPI_COMM_WORLD_RANK"), "0") == 0;

  for (gsize i = 0; i < G_N_ELEMENTS (files); i++)
    if (!hr_process_take_parent_file (files[i], i > 0, i > 0 && !answers))
      _exit (1);
}

void
hr_run_serve_if_child (int argc, char **argv)
{
  gboolean is_rank = argc == 2 && g_str_equal (argv[1], HR_RANK_ARGUMENT);
  GError *error = NULL;

  if (argc == 2 && g_str_equal (argv[1], HR_DEBUGGER_ARGUMENT))
    {
      hr_child_prepare ();
      hr_debugger_serve ();
    }
  if (!is_rank && (argc != 2 || !g_str_equal (argv[1], HR_CHILD_ARGUMENT)))
    return;
  hr_process_die_with_parent ();
  hr_child_prepare ();
  if (is_rank)
    take_files_from_mpirun ();
  if (!is_rank || hr_ranks_join (&error))
    serve (&error);
  hr_ranks_leave (&error);
  if (error != NULL)
    {
      g_autofree char *text = g_utf8_make_valid (error->message, -1);

      send_message (
          g_variant_new (HR_MESSAGE_ERROR, g_quark_to_string (error->domain), error->code, text));
      g_error_free (error);
    }
  exit (0);
}
