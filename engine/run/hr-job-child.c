/* The child's side of a run. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/platform/hr-process.h"
#include "engine/run/hr-child.h"
#include "engine/run/hr-compare.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-resolve.h"
#include "engine/run/ranks/hr-ranks.h"

#include <errno.h>
#include <unistd.h>

#define OUTPUT_ALIGNMENT 64

static void
send_result (const HrRunResult *result, GArray *kept)
{
  hr_child_answer (g_variant_new (HR_RESULT_FORMAT, result->device, result->seconds,
                                  result->ops_run, result->arena_bytes, result->measured_peak_bytes,
                                  result->measured_by, result->host_kernels, result->transfer_bytes,
                                  hr_pack_list (result->steps), hr_pack_list (result->ranks),
                                  result->doubtful_output, hr_pack_list (kept)));
}

gboolean
hr_runner_deliver (HrRunner *self, guint index, const HrArray *array, GError **error)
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
  g_array_append_vals (
      self->kept, &(HrKeptOutput){ array->dtype, array->shape, array->size > 0 ? offset : 0 }, 1);
  self->kept_bytes = offset + array->size;
  return TRUE;
}

static gboolean
crop_inputs (const HrJob *job, GHashTable *given, GError **error)
{
  g_autoptr (HrGraph) graph = hr_bind (job->model, job->plan, NULL, error);

  return graph != NULL && hr_inputs_crop (given, graph, error);
}

static gboolean
do_job (const HrJob *job, const HrProgress *progress, HrRunResult *result, GArray *kept,
        HrRunFunc run_eagerly, GError **error)
{
  g_autoptr (GHashTable) given = NULL;
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrStandIns) stand_ins = NULL;
  HrRunner runner;

  if (job->options.inputs_folder != NULL &&
      ((given = hr_inputs_read (job->model, job->plan, job->options.inputs_folder,
                                job->options.random_weights, error)) == NULL ||
       (job->crops_inputs && !crop_inputs (job, given, error))))
    return FALSE;
  if (job->options.save_folder != NULL &&
      (hr_ranks_get () == NULL || hr_ranks_get ()->transport.device == 0) &&
      !hr_outputs_prepare_folder (job->options.save_folder, error))
    return FALSE;
  graph = job->host != NULL ? hr_bind (job->model, job->plan, given, error)
                            : hr_resolve (job->model, job->plan, &given,
                                          job->options.random_weights, progress, error);
  if (graph == NULL)
    return FALSE;
  stand_ins = hr_stand_ins_new (graph);
  /* They are read again for each pass, so that only the arena holds them. */
  if (job->options.inputs_folder != NULL && !job->crops_inputs)
    g_clear_pointer (&given, g_hash_table_unref);
  runner = (HrRunner){
    job,
    progress,
    graph,
    { given, stand_ins, job->options.inputs_folder, job->model, job->options.random_weights },
    result,
    kept
  };
  if (job->host != NULL)
    return (job->plan->runtime == HR_RUNTIME_PYTORCH
                ? hr_runner_run_in_pytorch
                : hr_runner_run_in_onnxruntime) (&runner, error);
  return hr_ranks_get () != NULL ? hr_runner_run_as_rank (&runner, error)
         : job->options.eager    ? run_eagerly (&runner, error)
                                 : hr_runner_run_in_engine (&runner, error);
}

HrRunResult *
hr_job_run_as_rank (const HrJob *job, const HrProgress *progress, GError **error)
{
  g_autoptr (HrRunResult) result = hr_run_result_new ();

  return do_job (job, progress, result, NULL, NULL, error) ? g_steal_pointer (&result) : NULL;
}

static const char *
null_if_empty (const char *text)
{
  return text[0] != '\0' ? text : NULL;
}

static void
serve (HrRunFunc run_eagerly, GError **error)
{
  g_autoptr (GVariant) request = NULL;
  g_autoptr (HrModel) model = NULL;
  g_autoptr (HrPlan) plan = NULL;
  g_autoptr (HrRunResult) result = hr_run_result_new ();
  g_autoptr (GArray) kept = g_array_new (FALSE, FALSE, sizeof (HrKeptOutput));
  const char *inputs, *save, *library;
  GVariant *packed_plan, *program;
  HrJob job = { 0 };
  gint32 parent;

  if (!hr_child_receive (&request) || request == NULL)
    _exit (1);
  g_variant_get (request, HR_JOB_FORMAT, &parent, &packed_plan, &inputs, &save, &library,
                 &job.export_path, &job.options.random_weights, &job.options.repeat,
                 &job.options.want_steps, &job.options.eager, &job.keeps_outputs,
                 &job.checks_outputs, &job.crops_inputs, &program);
  /* The parent may have died before the signal for that was asked for. */
  if (parent != hr_process_get_parent_id () && hr_ranks_get () == NULL)
    _exit (1);
  hr_unpack_bytes (program, &job.options.program, sizeof job.options.program);
  job.plan = plan = hr_unpack_plan (packed_plan, &model, error);
  job.model = model;
  job.options.inputs_folder = null_if_empty (inputs);
  job.options.save_folder = null_if_empty (save);
  job.host = null_if_empty (library);
  if (plan != NULL &&
      do_job (&job, &(HrProgress){ NULL, hr_child_report }, result, kept, run_eagerly, error))
    send_result (result, kept);
}

void
hr_job_serve (gboolean is_rank, HrRunFunc run_eagerly)
{
  GError *error = NULL;

  hr_process_die_with_parent ();
  hr_child_begin (is_rank);
  if (!is_rank || hr_ranks_join (&error))
    serve (run_eagerly, &error);
  hr_ranks_leave (&error);
  if (error != NULL)
    hr_child_answer (hr_pack_error (error));
  g_clear_error (&error);
  exit (0);
}
