#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/bind/hr-streaming.h"
#include "engine/run/hr-compare.h"
#include "engine/run/hr-job.h"
#include "engine/run/hr-stage.h"
#include "engine/search/hr-regions.h"
#include "engine/shard/hr-sharding.h"

#include <math.h>

/* Two runs of one program are measured this far apart, in whole pages and stacks. */
#define MEASURE_RESOLUTION ((guint64) 128 << 10)

void
hr_confirmation_free (HrConfirmation *self)
{
  g_clear_pointer (&self->baseline, hr_run_result_free);
  g_clear_pointer (&self->planned, hr_run_result_free);
  g_free (self->summary);
  g_free (self->probes);
  g_free (self);
}

static char *
describe_difference (const HrComparison *comparison, const char *name)
{
  switch (comparison->agreement)
    {
    case HR_DIFFER_IN_SHAPE:
      return g_strdup_printf (_ ("The output “%s” has another shape or type with the plan."), name);
    case HR_DIFFER_BY_NAN:
      return g_strdup_printf (
          _ ("The output “%s” has a NaN or an infinity in only one of the runs."), name);
    case HR_DIFFER_IN_VALUE:
      return g_strdup_printf (_ ("The output “%s” differs by %.2g, and only %.2g is allowed."),
                              name, comparison->worst_error, comparison->allowed_error);
    default:
      return comparison->is_vacuous
                 ? g_strdup_printf (
                       _ ("The output “%s” has no finite value even without the plan, so there "
                          "is nothing to compare."),
                       name)
                 : NULL;
    }
}

/* Returns a sentence on the first output that disagrees, or NULL. */
static char *
compare_outputs (HrConfirmation *self, const HrGraph *graph, GPtrArray *expected, GPtrArray *actual)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);
  char *difference = NULL;
  guint n_plain = hr_graph_get_training (graph) != NULL ? 1 : count; /* the rest are gradients */
  HrScale overall = { 0 };
  gsize n_bytes = 0;

  g_assert (expected->len == count && actual->len == count);
  for (guint i = n_plain; i < count; i++)
    {
      HrScale scale = hr_array_measure_scale (expected->pdata[i]);

      overall =
          (HrScale){ MAX (overall.largest, scale.largest), MAX (overall.typical, scale.typical) };
    }
  for (guint i = 0; i < count; i++)
    {
      const HrTensor *output = hr_graph_get_tensor (graph, outputs[i]);
      HrComparison comparison =
          i < n_plain ? hr_compare (expected->pdata[i], actual->pdata[i])
                      : hr_compare_gradient (expected->pdata[i], actual->pdata[i], overall);
      g_autofree char *name = i < n_plain
                                  ? g_strdup (output->name)
                                  : g_strdup_printf (_ ("gradient of %s"), output->gradient_of);

      if (i == 0 || comparison.max_abs_error > self->max_abs_error)
        {
          self->max_abs_error = comparison.max_abs_error;
          self->max_magnitude = comparison.max_magnitude;
        }
      if (difference == NULL)
        difference = describe_difference (&comparison, name);
      n_bytes += ((const HrArray *) expected->pdata[i])->size;
    }
  if (difference == NULL && n_bytes == 0)
    difference =
        g_strdup (_ ("The outputs are empty at these sizes, so there is nothing to compare."));
  self->outputs_agree = difference == NULL;
  return difference;
}

static char *
describe_probes (const HrGraph *graph, const HrPlan *plan, GPtrArray *arrays)
{
  const HrTrainingInfo *training = hr_graph_get_training (graph);
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);
  GString *text = g_string_new (NULL);

  for (guint i = 1; training != NULL && i < count; i++)
    {
      const HrTensor *output = hr_graph_get_tensor (graph, outputs[i]);
      const HrArray *array = arrays->pdata[i];
      double least = INFINITY, most = -INFINITY, squares = 0;

      if (!hr_names_have (plan->training.probes, output->gradient_of))
        continue;
      for (gint64 k = 0, n = hr_shape_get_count (&array->shape); k < n; k++)
        {
          double value = hr_scalar_get_real (array->dtype, array->data, k);

          least = fmin (least, value);
          most = fmax (most, value);
          squares += value * value;
        }
      if (text->len > 0)
        g_string_append_c (text, '\n');
      g_string_append_printf (
          text, _ ("The gradient of “%s” runs from %.3g to %.3g, and its norm is %.3g."),
          output->gradient_of, least, most, sqrt (squares));
    }
  return g_string_free (text, text->len == 0);
}

/* Of the fullest rank, with its weights. */
static guint64
get_rank_bytes (const HrRunResult *run, gboolean measured)
{
  guint64 most = 0;

  for (guint rank = 0; rank < run->ranks->len; rank++)
    {
      const HrRankFigures *own = &g_array_index (run->ranks, HrRankFigures, rank);

      most = MAX (most, measured ? own->measured_peak_bytes + own->measured_weight_bytes
                                 : own->arena_bytes + own->weight_bytes);
    }
  return most;
}

/* A mesh may save weights in place of working memory, so both count. */
static char *
judge_ranks (HrConfirmation *self)
{
  guint64 before = get_rank_bytes (self->baseline, TRUE),
          after = get_rank_bytes (self->planned, TRUE);
  g_autofree char *alone = hr_format_bytes (before), *shared = hr_format_bytes (after);

  self->memory_fell = after < before && get_rank_bytes (self->planned, FALSE) <
                                            get_rank_bytes (self->baseline, FALSE);
  return g_strdup_printf (
      self->memory_fell ? _ ("The outputs agree. Weights included, measured memory fell from %s on "
                             "one device to %s on the fullest rank.")
                        : _ ("The outputs agree, but the mesh saves no memory. Weights included, "
                             "it was measured at %s on one device and %s on the fullest rank."),
      alone, shared);
}

/* Settles whether memory fell, and gives the verdict for outputs that agree. */
static char *
judge_memory (HrConfirmation *self)
{
  /* Two runs of one program differ by a few pages, which is no saving. A file that was
   * exported earlier has no prediction. */
  gboolean plan_saves =
      self->planned->arena_bytes > 0
          ? self->planned->arena_bytes < self->baseline->arena_bytes + self->streamed_bytes
          : self->planned->measured_peak_bytes + self->planned->measured_peak_bytes / 20 +
                    8 * MEASURE_RESOLUTION <
                self->baseline->measured_peak_bytes;
  g_autofree char *before = hr_format_bytes (self->baseline->measured_peak_bytes),
                  *after = hr_format_bytes (self->planned->measured_peak_bytes),
                  *streamed = hr_format_bytes (self->streamed_bytes);

  if (self->planned->ranks->len > 0)
    return judge_ranks (self);
  self->memory_fell = plan_saves && self->planned->measured_peak_bytes <
                                        self->baseline->measured_peak_bytes + self->streamed_bytes;
  if (self->memory_fell && self->streamed_bytes > 0)
    return g_strdup_printf (_ ("The outputs agree. Without the plan, the run took %s beside %s of "
                               "weights. With it, it took %s with those weights streamed."),
                            before, streamed, after);
  if (self->memory_fell)
    return g_strdup_printf (_ ("The outputs agree, and measured memory fell from %s to %s."),
                            before, after);
  if (!plan_saves)
    return g_strdup (_ ("The outputs agree, but the plan saves no memory at these sizes."));
  return g_strdup_printf (_ ("The outputs agree, but measured memory did not fall: %s without the "
                             "plan, and %s with it."),
                          before, after);
}

/* @too_large says whether an error is one that smaller sizes, and not a smaller plan, would mend.
 */
static HrConfirmation *
confirm_pair (const HrGraph *graph, const HrJob *baseline, const HrJob *planned,
              gboolean *too_large, const HrProgress *progress, GError **error)
{
  g_autoptr (HrConfirmation) self = g_new0 (HrConfirmation, 1);
  g_autoptr (GPtrArray) expected = NULL, actual = NULL;
  GError *problem = NULL;
  char *difference;
  HrStage stage;

  self->baseline = hr_job_spawn (
      baseline, &expected,
      hr_stage_begin (&stage, progress, 0, 0.5, _ ("Running without the plan")), &problem);
  if (self->baseline != NULL)
    self->planned = hr_job_spawn (
        planned, &actual, hr_stage_begin (&stage, progress, 0.5, 1, _ ("Running with the plan")),
        &problem);
  *too_large = g_error_matches (problem, HR_ERROR, HR_ERROR_NO_ROOM_TO_COMPARE) ||
               (self->baseline == NULL && g_error_matches (problem, HR_ERROR, HR_ERROR_NO_MEMORY));
  if (self->planned == NULL)
    {
      g_propagate_error (error, problem);
      return NULL;
    }
  if (planned->is_unplanned)
    self->planned->arena_bytes = 0;
  self->baseline_arena_bytes = self->baseline->arena_bytes;
  self->streamed_bytes = hr_graph_count_streamed_bytes (graph);
  self->probes = describe_probes (graph, planned->plan, actual);
  difference = compare_outputs (self, graph, expected, actual);
  self->summary = judge_memory (self);
  if (difference != NULL)
    {
      g_free (self->summary);
      self->summary = difference;
    }
  self->confirmed = self->outputs_agree && self->memory_fell;
  return g_steal_pointer (&self);
}

HrConfirmation *
hr_jobs_confirm (const HrJob *baseline, const HrJob *planned, const HrProgress *progress,
                 GError **error)
{
  g_autoptr (HrGraph) graph =
      hr_bind_for_run (planned->model, planned->plan, &planned->options, error);
  gboolean too_large;

  return graph != NULL ? confirm_pair (graph, baseline, planned, &too_large, progress, error)
                       : NULL;
}

/* Shrinks each chunk as its axis shrank, so that the loops still have several. */
static void
scale_regions (HrPlan *plan, HrGraph *from, HrGraph *to)
{
  for (guint i = 0; i < plan->regions->len; i++)
    {
      HrRegion *region = hr_plan_get_region (plan, i);
      gint64 before = 0, after = 0;

      g_free (hr_region_dup_axis_name (from, region, &before));
      g_free (hr_region_dup_axis_name (to, region, &after));
      if (after < before)
        region->size = MAX ((gint64) ((double) region->size * (double) after / (double) before), 1);
    }
}

/* Halves the largest dimension that the model lets be halved, and changes @plan to suit. NULL if
 * there is none. */
static HrGraph *
halve (HrGraph *graph, HrPlan *plan)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);
  HrGraph *smaller = NULL;
  guint chosen = 0;

  for (guint i = 0; i < count; i++)
    hr_plan_set_dim (plan, dims[i].name, dims[i].size);
  for (guint i = 0; i < count; i++)
    if (dims[i].size > 1 && (smaller == NULL || dims[i].size > dims[chosen].size))
      {
        HrGraph *candidate;

        hr_plan_set_dim (plan, dims[i].name, dims[i].size / 2);
        candidate = hr_bind (hr_graph_get_model (graph), plan, NULL, NULL);
        hr_plan_set_dim (plan, dims[i].name, dims[i].size);
        if (candidate == NULL)
          continue;
        g_clear_pointer (&smaller, hr_graph_unref);
        smaller = candidate;
        chosen = i;
      }
  if (smaller != NULL)
    {
      hr_plan_set_dim (plan, dims[chosen].name, dims[chosen].size / 2);
      scale_regions (plan, graph, smaller);
    }
  return smaller;
}

static char *
describe_sizes (const HrGraph *graph)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < count; i++)
    g_string_append_printf (text, "%s%s=%" G_GINT64_FORMAT, i > 0 ? ", " : "", dims[i].name,
                            dims[i].size);
  return g_string_free (text, FALSE);
}

static HrPlan *
dup_baseline_plan (const HrPlan *plan)
{
  HrPlan *sizes = hr_plan_dup_original (plan);

  /* A sharding is compared with one device, which is measured as the ranks are. */
  if (hr_shard_plan_is_enabled (&plan->sharding))
    {
      sizes->sharding.mesh = (HrShape){ 1, { 1 } };
      g_array_set_size (sizes->sharding.pins, 0);
    }
  return sizes;
}

/* Runs @job without its plan and with it. If that needs smaller sizes, @obstacle gets why. */
static HrConfirmation *
confirm_job (HrGraph *graph, const HrJob *job, GError **obstacle, const HrProgress *progress,
             GError **error)
{
  g_autoptr (HrPlan) sizes = dup_baseline_plan (job->plan);
  HrJob baseline = *job;
  GError *problem = NULL;
  HrConfirmation *confirmation;
  gboolean too_large;

  baseline.plan = sizes;
  baseline.options.save_folder = NULL;
  confirmation = confirm_pair (graph, &baseline, job, &too_large, progress, &problem);
  if (problem != NULL)
    g_propagate_error (too_large ? obstacle : error, problem);
  return confirmation;
}

/* Compares the results at the largest of ever smaller sizes where that can be done, on the first
 * part of the same inputs. Returns a sentence that says how that went. */
static char *
compare_when_smaller (HrConfirmation *self, HrGraph *full, const HrJob *full_job,
                      const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_dup (full_job->plan);
  HrJob job = { full_job->model,
                plan,
                { .inputs_folder = full_job->options.inputs_folder,
                  .random_weights = full_job->options.random_weights,
                  .program = full_job->options.program },
                .keeps_outputs = TRUE,
                .crops_inputs = TRUE };
  g_autoptr (HrGraph) graph = hr_graph_ref (full);
  g_autoptr (HrConfirmation) smaller = NULL;
  g_autofree char *sizes = NULL;

  while (smaller == NULL)
    {
      g_autoptr (GError) obstacle = NULL;
      HrGraph *next = halve (graph, plan);

      if (next == NULL)
        {
          self->max_abs_error = NAN;
          return g_strdup (_ ("The results could not be compared, since the model has no smaller "
                              "size where there is room for that."));
        }
      hr_graph_unref (graph);
      graph = next;
      smaller = confirm_job (graph, &job, &obstacle, progress, error);
      if (smaller == NULL && obstacle == NULL)
        return NULL;
    }
  sizes = describe_sizes (graph);
  self->outputs_agree = smaller->outputs_agree;
  self->max_abs_error = smaller->max_abs_error;
  self->max_magnitude = smaller->max_magnitude;
  if (self->outputs_agree)
    return g_strdup_printf (_ ("The outputs agree at %s, where they can be compared."), sizes);
  /* Translators: the second %s is a whole sentence. */
  return g_strdup_printf (_ ("The results were compared at %s. %s"), sizes, smaller->summary);
}

static char *
describe_doubt (HrConfirmation *self, const HrGraph *graph)
{
  guint count;
  const guint *outputs = hr_graph_get_outputs (graph, &count);

  self->max_abs_error = NAN;
  return g_strdup_printf (
      _ ("At these sizes the output “%s” has a NaN or no finite value, and there is "
         "nothing to compare it with."),
      hr_graph_get_tensor (graph, outputs[self->planned->doubtful_output])->name);
}

static char *
describe_obstacle (HrConfirmation *self, const GError *obstacle)
{
  g_autofree char *before = hr_format_bytes (
      self->baseline != NULL ? self->baseline->measured_peak_bytes : self->baseline_arena_bytes);
  g_autofree char *after = hr_format_bytes (self->planned->measured_peak_bytes);

  if (self->baseline == NULL)
    {
      self->memory_fell =
          self->planned->measured_peak_bytes < self->baseline_arena_bytes + self->streamed_bytes;
      /* Translators: the first %s says why, such as “The run needs 4 GiB, but only 1 GiB is free”.
       */
      return g_strdup_printf (
          _ ("Without the plan the model does not fit. %s. With the plan, it ran in %s."),
          obstacle->message, after);
    }
  g_free (judge_memory (self));
  /* Translators: the last %s says why, such as “Cannot keep the outputs to compare them”. */
  return g_strdup_printf (
      _ ("The model ran in %s without the plan and in %s with it, but the outputs "
         "could not be compared at these sizes. %s."),
      before, after, obstacle->message);
}

/* Measures what can be measured at the full sizes, and compares at smaller ones. */
static HrConfirmation *
confirm_around (HrGraph *graph, const HrJob *job, const GError *obstacle,
                const HrProgress *progress, GError **error)
{
  g_autoptr (HrConfirmation) self = g_new0 (HrConfirmation, 1);
  g_autoptr (HrPlan) sizes = dup_baseline_plan (job->plan);
  g_autoptr (HrGraph) original = hr_plan_has_own_form (job->plan)
                                     ? hr_bind_for_run (job->model, sizes, &job->options, error)
                                     : hr_graph_ref (graph);
  g_autoptr (HrProgram) program =
      original != NULL ? hr_program_new (original, sizes, &job->options.program, error) : NULL;
  HrJob baseline = { job->model, sizes, job->options },
        planned = { job->model, job->plan, job->options, .checks_outputs = TRUE };
  g_autofree char *comparison = NULL, *memory = NULL;
  HrStage stage;

  baseline.options.save_folder = NULL;
  if (program == NULL ||
      (obstacle->code == HR_ERROR_NO_ROOM_TO_COMPARE &&
       (self->baseline =
            hr_job_spawn (&baseline, NULL,
                          hr_stage_begin (&stage, progress, 0, 0.3, _ ("Running without the plan")),
                          error)) == NULL) ||
      (self->planned = hr_job_spawn (
           &planned, NULL, hr_stage_begin (&stage, progress, 0.3, 0.6, _ ("Running with the plan")),
           error)) == NULL)
    return NULL;
  comparison =
      self->planned->doubtful_output != HR_NONE
          ? describe_doubt (self, graph)
          : compare_when_smaller (self, graph, job,
                                  hr_stage_begin (&stage, progress, 0.6, 1,
                                                  _ ("Comparing the results at a smaller size")),
                                  error);
  if (comparison == NULL)
    return NULL;
  self->baseline_arena_bytes = hr_program_get_arena_bytes (program);
  self->streamed_bytes = hr_graph_count_streamed_bytes (graph);
  memory = describe_obstacle (self, obstacle);
  self->summary = g_strconcat (memory, " ", comparison, NULL);
  self->confirmed = self->outputs_agree && self->memory_fell;
  return g_steal_pointer (&self);
}

HrConfirmation *
hr_confirm (HrModel *model, const HrPlan *given, const HrRunOptions *options,
            const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_dup_for (given, HR_RUNTIME_ENGINE);
  g_autoptr (HrGraph) graph = hr_bind_for_run (model, plan, options, error);
  /* Refuses an illegal plan before the baseline has taken its time. */
  g_autoptr (HrGraph) part = graph != NULL ? hr_shard (graph, &plan->sharding, error) : NULL;
  g_autoptr (HrProgram) program =
      part != NULL ? hr_program_new (part, plan, &options->program, error) : NULL;
  g_autoptr (GError) obstacle = NULL;
  HrJob job = { model, plan, *options, .keeps_outputs = TRUE };
  HrConfirmation *self =
      program != NULL ? confirm_job (graph, &job, &obstacle, progress, error) : NULL;

  return obstacle != NULL ? confirm_around (graph, &job, obstacle, progress, error) : self;
}

gboolean
hr_measurement_fits (guint64 measured, guint64 budget)
{
  return measured - MIN (measured, MEASURE_RESOLUTION) <= budget;
}
