/* The parent's side of a run. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/platform/hr-process.h"
#include "engine/run/hr-child.h"
#include "engine/run/hr-job.h"
#include "engine/run/ranks/hr-ranks.h"
#include "engine/shard/hr-sharding.h"

#include <errno.h>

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

static HrChild *
start_child (const HrJob *job, GError **error)
{
  const HrRunOptions *options = &job->options;
  g_autoptr (GVariant) request = g_variant_ref_sink (g_variant_new (
      HR_JOB_FORMAT, hr_process_get_id (), hr_pack_plan (job->plan, job->model, TRUE),
      hr_or_empty (options->inputs_folder), hr_or_empty (options->save_folder),
      hr_or_empty (job->host), hr_or_empty (job->export_path), options->random_weights,
      options->repeat, options->want_steps, options->eager, job->keeps_outputs, job->checks_outputs,
      job->crops_inputs, hr_pack_bytes (&options->program, sizeof options->program)));
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrSharding) sharding = NULL;

  if (hr_shard_plan_is_enabled (&job->plan->sharding) && job->host == NULL &&
      ((graph = hr_bind_for_run (job->model, job->plan, options, error)) == NULL ||
       (sharding = hr_sharding_new (graph, &job->plan->sharding, error)) == NULL))
    return NULL;
  return hr_child_new_run (job->model, request,
                           sharding != NULL ? hr_sharding_get_n_devices (sharding) : 0, error);
}

static GPtrArray *
map_outputs (const GArray *kept, int file, GError **error)
{
  g_autoptr (GMappedFile) mapping = g_mapped_file_new_from_fd (file, FALSE, NULL);
  int code = errno;
  g_autoptr (GBytes) all = mapping != NULL ? g_mapped_file_get_bytes (mapping) : NULL;
  GPtrArray *outputs;

  if (all == NULL)
    {
      hr_fail (error, HR_ERROR_NO_ROOM_TO_COMPARE,
               _ ("Cannot keep the outputs to compare them: %s"), g_strerror (code));
      return NULL;
    }
  outputs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  for (guint i = 0; i < kept->len; i++)
    {
      const HrKeptOutput *output = &g_array_index (kept, HrKeptOutput, i);
      g_autoptr (GBytes) bytes = g_bytes_new_from_bytes (
          all, output->offset,
          hr_dtype_get_bytes (output->dtype, hr_shape_get_count (&output->shape)));

      g_ptr_array_add (outputs, hr_array_new_for_bytes (output->dtype, &output->shape, bytes));
    }
  return outputs;
}

static HrRunResult *
read_answer (GVariant *answer, int outputs_file, GPtrArray **outputs, GError **error)
{
  g_autoptr (HrRunResult) result = hr_run_result_new ();
  g_autoptr (GArray) kept = g_array_new (FALSE, FALSE, sizeof (HrKeptOutput));
  GVariant *steps, *ranks, *packed_kept;
  const char *device;

  g_variant_get (answer, HR_RESULT_FORMAT, &device, &result->seconds, &result->ops_run,
                 &result->arena_bytes, &result->measured_peak_bytes, &result->measured_by,
                 &result->host_kernels, &result->transfer_bytes, &steps, &ranks,
                 &result->doubtful_output, &packed_kept);
  g_strlcpy (result->device, device, sizeof result->device);
  hr_unpack_list (steps, result->steps);
  hr_unpack_list (ranks, result->ranks);
  hr_unpack_list (packed_kept, kept);
  if (outputs != NULL && (*outputs = map_outputs (kept, outputs_file, error)) == NULL)
    return NULL;
  return g_steal_pointer (&result);
}

HrRunResult *
hr_job_spawn (const HrJob *job, GPtrArray **outputs, const HrProgress *progress, GError **error)
{
  g_autoptr (HrChild) child = NULL;
  g_autoptr (GVariant) answer = NULL;

  if (hr_ranks_get () != NULL && job->keeps_outputs)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED,
               _ ("Confirming starts ranks of its own, so start it without mpirun"));
      return NULL;
    }
  if (hr_ranks_get () != NULL)
    return hr_job_run_as_rank (job, progress, error);
  if ((child = start_child (job, error)) == NULL ||
      (answer = hr_child_ask (child, NULL, progress, error)) == NULL)
    return NULL;
  return read_answer (answer, hr_child_get_outputs (child), outputs, error);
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
  g_autoptr (HrPlan) own =
      plan != NULL ? hr_plan_dup_for (plan, HR_RUNTIME_ENGINE) : hr_plan_new ();
  HrJob job = { model, own, *options };

  return hr_job_spawn (&job, NULL, progress, error);
}
