/* Taking a plan to a runtime that it was not made for. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/base/hr-units.h"
#include "engine/search/hr-search.h"
#include "engine/targets/hr-runtime.h"
#include "engine/write/hr-export-private.h"

/* Less than either is no reason to change a person's plan. */
#define LEAST_BYTES ((guint64) 1 << 20)
#define LEAST_SECONDS 0.01
#define LEAST_TIME_RATIO 1.05

/* The time that the person accepted. */
static double
find_own_time_ratio (const HrExportJob *job)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (job->plan);
  g_autoptr (HrProgram) baseline = hr_program_new (job->graph, sizes, &job->options->program, NULL);
  g_autoptr (HrProgram) planned =
      hr_program_new (job->graph, job->plan, &job->options->program, NULL);

  return baseline != NULL && planned != NULL && hr_program_get_seconds (baseline) > 0
             ? hr_program_get_seconds (planned) / hr_program_get_seconds (baseline)
             : 1;
}

static gboolean
is_better (const HrProgram *found, const HrProgram *kept, guint64 budget)
{
  guint64 bytes = hr_program_get_arena_bytes (found), old_bytes = hr_program_get_arena_bytes (kept);

  if (budget > 0 && (bytes <= budget) != (old_bytes <= budget))
    return bytes <= budget;
  if (old_bytes > budget && bytes + LEAST_BYTES < old_bytes)
    return TRUE;
  return (budget == 0 || bytes <= budget) &&
         hr_program_get_seconds (found) * LEAST_TIME_RATIO + LEAST_SECONDS <
             hr_program_get_seconds (kept);
}

static char *
describe (const HrExportJob *job, const HrPlan *plan, const HrProgram *found, const HrProgram *kept)
{
  g_autofree char *bytes = hr_format_bytes (hr_program_get_arena_bytes (found)),
                  *old_bytes = hr_format_bytes (hr_program_get_arena_bytes (kept));

  return g_strdup_printf (
      _ ("The plan was made for %s, and was adapted to %s. Regions: %u in place of %u. Memory: %s "
         "in place of %s. Estimated time: %.2f times what it would be. --all-regions keeps a plan "
         "as it is."),
      hr_runtime_get_title (job->plan->runtime), hr_runtime_get_title (plan->runtime),
      plan->regions->len, job->plan->regions->len, bytes, old_bytes,
      hr_program_get_seconds (found) / MAX (hr_program_get_seconds (kept), G_MINDOUBLE));
}

HrPlan *
hr_export_adapt (const HrExportJob *job, HrGraph **graph, GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (job->progress);
  g_autoptr (HrPlan) plan =
      hr_plan_dup_for (job->plan, hr_export_get_runtime (hr_export_format_from_path (job->path)));
  HrSearchOptions options = { plan->budget > 0 ? HR_GOAL_BUDGET : HR_GOAL_DEFAULT, plan->budget,
                              job->options->program };
  g_autoptr (HrProgram) kept = NULL, found = NULL;
  g_autoptr (HrSearchResult) search = NULL;

  *graph = hr_graph_ref (job->graph);
  /* A training plan names the steps of its own runtime's backward pass. */
  if (plan->training.enabled)
    plan->runtime = job->plan->runtime;
  options.program.unrolls = job->options->unroll;
  if (job->options->all_regions || plan->runtime == job->plan->runtime ||
      (plan->regions->len == 0 && plan->budget == 0))
    return g_steal_pointer (&plan);
  options.time_ratio = find_own_time_ratio (job);
  if ((kept = hr_program_new (job->graph, plan, &options.program, error)) == NULL ||
      (search = (hr_shard_plan_is_enabled (&plan->sharding) ? hr_search : hr_search_forms) (
           job->graph, plan, &options, job->progress, error)) == NULL ||
      hr_progress_is_cancelled (job->progress, error) ||
      (found = hr_program_new (search->graph, search->best.plan, &options.program, error)) == NULL)
    return NULL;
  if (!is_better (found, kept, plan->budget))
    return g_steal_pointer (&plan);
  g_ptr_array_add (job->result->notes, describe (job, search->best.plan, found, kept));
  hr_graph_unref (*graph);
  *graph = hr_graph_ref (search->graph);
  return hr_plan_dup (search->best.plan);
}
