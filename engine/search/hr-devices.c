#include "engine/search/hr-devices.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"

#define MOST_SUGGESTED 1024

static GPtrArray *
build_programs (HrSharding *sharding, const HrPlan *plan, const HrProgramOptions *options,
                GError **error)
{
  g_autofree guint *likenesses = hr_sharding_dup_likenesses (sharding);
  g_autoptr (GPtrArray) programs =
      g_ptr_array_new_with_free_func ((GDestroyNotify) hr_program_unref);

  for (guint device = 0; device < hr_sharding_get_n_devices (sharding); device++)
    {
      g_autoptr (HrGraph) graph =
          likenesses[device] == device ? hr_sharding_dup_device_graph (sharding, device) : NULL;
      HrProgram *program = graph != NULL ? hr_program_new (graph, plan, options, error)
                                         : hr_program_ref (programs->pdata[likenesses[device]]);

      if (program == NULL)
        return NULL;
      g_ptr_array_add (programs, program);
    }
  return g_steal_pointer (&programs);
}

GPtrArray *
hr_devices_build_programs (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                           GError **error)
{
  HrProgram *program;
  GPtrArray *programs;

  if (hr_graph_get_share (graph) != NULL)
    return build_programs (hr_graph_get_share (graph)->sharding, plan, options, error);
  program = hr_program_new (graph, plan, options, error);
  if (program == NULL)
    return NULL;
  programs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_program_unref);
  g_ptr_array_add (programs, program);
  return programs;
}

guint
hr_devices_find_fullest (const GPtrArray *programs, gboolean counts_weights)
{
  guint64 (*weigh) (const HrProgram *) =
      counts_weights ? hr_program_get_total_bytes : hr_program_get_arena_bytes;
  guint fullest = 0;

  for (guint device = 1; device < programs->len; device++)
    if (programs->pdata[device] != programs->pdata[device - 1] &&
        weigh (programs->pdata[device]) > weigh (programs->pdata[fullest]))
      fullest = device;
  return fullest;
}

guint64
hr_program_get_sent_bytes (const HrProgram *program)
{
  const HrDeviceShare *share = hr_graph_get_share (hr_program_get_graph (program));

  return share != NULL ? share->sent_bytes : 0;
}

/* Whether two devices run the same ops of the model. */
static gboolean
is_same_stage (const HrProgram *a, const HrProgram *b)
{
  const HrDeviceShare *ours = hr_graph_get_share (hr_program_get_graph (a)),
                      *theirs = hr_graph_get_share (hr_program_get_graph (b));

  for (guint id = 0; a != b && id < hr_graph_get_n_nodes (hr_sharding_get_graph (ours->sharding));
       id++)
    {
      const HrPlacing *operands = hr_sharding_get_operands (ours->sharding, id);

      if (operands != NULL && hr_site_has (operands->spread.site, ours->device) !=
                                  hr_site_has (operands->spread.site, theirs->device))
        return FALSE;
    }
  return TRUE;
}

/* The fullest device's program of each stage. */
static GPtrArray *
list_stages (const GPtrArray *programs)
{
  GPtrArray *stages = g_ptr_array_new ();

  for (guint device = 0; device < programs->len; device++)
    {
      HrProgram *program = programs->pdata[device];
      guint at = 0;

      if (hr_graph_get_share (hr_program_get_graph (program))->device != device)
        continue;
      while (at < stages->len && !is_same_stage (stages->pdata[at], program))
        at++;
      if (at == stages->len)
        g_ptr_array_add (stages, program);
      else if (hr_program_get_arena_bytes (program) >
               hr_program_get_arena_bytes (stages->pdata[at]))
        stages->pdata[at] = program;
    }
  return stages;
}

static void
add_findings (HrPlan *plan, const HrPlan *found)
{
  for (guint i = 0; i < found->regions->len; i++)
    if (!hr_plan_get_region (found, i)->pinned)
      hr_plan_add_region (plan, hr_plan_get_region (found, i));
  for (guint i = 0; i < found->recomputed->len; i++)
    if (!hr_plan_get_recompute (found, i)->pinned)
      hr_plan_add_recompute (plan, hr_plan_get_recompute (found, i));
  for (guint i = 0; i < found->rebuilt->len; i++)
    hr_plan_set_rebuilt (plan, found->rebuilt->pdata[i], TRUE);
}

static void
take_fullest (HrSearchResult *result, const GPtrArray *baselines, const GPtrArray *programs,
              const HrSearchOptions *options, gboolean counts_weights)
{
  double seconds = 0, baseline_seconds = 0;

  result->fits = TRUE;
  result->best.peak_bytes = result->best.arena_bytes = 0;
  for (guint device = 0; device < programs->len; device++)
    {
      const HrProgram *program = programs->pdata[device];

      result->baseline_arena_bytes =
          MAX (result->baseline_arena_bytes, hr_program_get_arena_bytes (baselines->pdata[device]));
      result->best.peak_bytes = MAX (result->best.peak_bytes, hr_program_get_peak_bytes (program));
      result->best.arena_bytes =
          MAX (result->best.arena_bytes, hr_program_get_arena_bytes (program));
      result->fits &= options->goal != HR_GOAL_BUDGET ||
                      (counts_weights ? hr_program_get_total_bytes (program)
                                      : hr_program_get_arena_bytes (program)) <= options->budget;
      seconds += hr_program_get_seconds (program);
      baseline_seconds += hr_program_get_seconds (baselines->pdata[device]);
    }
  result->best.time_ratio = baseline_seconds > 0 ? seconds / baseline_seconds : 1;
}

HrSearchResult *
hr_devices_search (HrGraph *graph, const HrPlan *start, const HrSearchOptions *options,
                   gboolean counts_weights, const HrProgress *progress, GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED =
      hr_stop_scope_new (hr_search_get_stopper (graph, progress));
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (start);
  g_autoptr (GPtrArray) baselines =
      hr_devices_build_programs (graph, sizes, &options->program, error);
  g_autoptr (GPtrArray) stages = baselines != NULL ? list_stages (baselines) : NULL;
  g_autoptr (GPtrArray) programs = NULL;
  g_autoptr (HrSearchResult) result = NULL;

  for (guint i = 0; stages != NULL && i < stages->len && (result == NULL || !result->cancelled);
       i++)
    {
      HrSearchOptions own = *options;
      g_autoptr (HrSearchResult) found = NULL;

      own.budget -=
          counts_weights ? MIN (own.budget, hr_program_get_resting_bytes (stages->pdata[i])) : 0;
      own.want_frontier &= stages->len == 1;
      found = hr_search (hr_program_get_graph (stages->pdata[i]), start, &own, progress, error);
      if (found == NULL)
        return NULL;
      if (result == NULL)
        {
          result = g_steal_pointer (&found);
          continue;
        }
      add_findings (result->best.plan, found->best.plan);
      result->cancelled |= found->cancelled;
      if (result->advice == NULL)
        result->advice = g_steal_pointer (&found->advice);
    }
  if (result == NULL || (programs = hr_devices_build_programs (graph, result->best.plan,
                                                               &options->program, error)) == NULL)
    return NULL;
  /* Those were a device's own tensors, which the caller's graph may not have. */
  g_array_set_size (result->obstacles, 0);
  take_fullest (result, baselines, programs, options, counts_weights);
  return g_steal_pointer (&result);
}

typedef struct
{
  HrGraph *graph;
  HrPlan *plan;
  const HrProgramOptions *options;
  guint64 budget;
  HrMeshSuggestion *best;
} Suggester;

static void
consider (Suggester *self, HrMeshSuggestion trial)
{
  g_autoptr (HrSharding) sharding = NULL;
  g_autoptr (GPtrArray) programs = NULL;
  const HrMeshSuggestion *best = self->best;

  if (!hr_shard_plan_set_parallel (&self->plan->sharding, self->graph, &trial.mesh, trial.kinds,
                                   NULL) ||
      (sharding = hr_sharding_new (self->graph, &self->plan->sharding, NULL)) == NULL ||
      (programs = build_programs (sharding, self->plan, self->options, NULL)) == NULL)
    return;
  for (guint device = 0; device < programs->len; device++)
    {
      trial.bytes = MAX (trial.bytes, hr_program_get_total_bytes (programs->pdata[device]));
      trial.sent_bytes += hr_program_get_sent_bytes (programs->pdata[device]);
    }
  trial.fits = trial.bytes <= self->budget;
  if (best->mesh.rank == 0 ||
      (best->fits ? trial.fits && trial.sent_bytes < best->sent_bytes
                  : trial.fits || trial.bytes < best->bytes - best->bytes / 50))
    *self->best = trial;
}

static void
consider_count (Suggester *self, gint64 count)
{
  static const HrParallel pairs[][2] = {
    { HR_PARALLEL_DATA, HR_PARALLEL_TENSOR },
    { HR_PARALLEL_SEQUENCE, HR_PARALLEL_TENSOR },
    { HR_PARALLEL_STAGES, HR_PARALLEL_TENSOR },
    { HR_PARALLEL_SEQUENCE, HR_PARALLEL_STAGES },
  };

  /* Each stage is a program to build, and few models have use for more. */
  for (HrParallel kind = HR_PARALLEL_DATA; kind <= (count == 1    ? HR_PARALLEL_DATA
                                                    : count <= 32 ? HR_PARALLEL_STAGES
                                                                  : HR_PARALLEL_SEQUENCE);
       kind++)
    consider (self,
              (HrMeshSuggestion){ { 1, { count } }, { count > 1 ? kind : HR_PARALLEL_NONE } });
  for (gint64 inner = 2; inner < count && inner <= 8; inner += inner < 4 ? 1 : inner)
    for (guint i = 0; count % inner == 0 && i < G_N_ELEMENTS (pairs); i++)
      if (pairs[i][0] != HR_PARALLEL_STAGES || count / inner <= 16)
        consider (self, (HrMeshSuggestion){ { 2, { count / inner, inner } },
                                            { pairs[i][0], pairs[i][1] } });
}

gboolean
hr_devices_suggest (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                    guint64 budget, HrMeshSuggestion *suggestion, const HrProgress *progress,
                    GError **error)
{
  g_autoptr (HrPlan) trial = hr_plan_dup (plan);
  Suggester self = { hr_graph_get_whole (graph), trial, options, budget, suggestion };

  *suggestion = (HrMeshSuggestion){ 0 };
  /* 1 to 8, and then 12, 16, 24, 32 and so on. */
  for (gint64 count = 1; count <= MOST_SUGGESTED && !suggestion->fits; count += count < 8 ? 1
                                                                                : count % 3 == 0
                                                                                    ? count / 3
                                                                                    : count / 2)
    {
      if (hr_progress_is_cancelled (progress, error))
        return FALSE;
      hr_progress_report (progress, g_bit_storage (count) / 12.0, _ ("Trying meshes"));
      consider_count (&self, count);
    }
  return suggestion->mesh.rank > 0 ||
         hr_fail (error, HR_ERROR_FAILED, _ ("The plan cannot be built on any mesh"));
}
