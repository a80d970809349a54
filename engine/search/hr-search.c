/* The solver's fronts are estimates. This file builds the programs, and chooses by what they say.
 */
#include "engine/search/hr-search.h"

#include "engine/base/hr-error.h"
#include "engine/search/hr-advice.h"
#include "engine/search/hr-rebuilds.h"
#include "engine/search/hr-solve-training.h"
#include "engine/search/hr-solve.h"

#include <math.h>

#define DEFAULT_TIME_RATIO 1.05
/* The smallest plan is the fastest of those within this of the least memory: the last percent can
 * cost hours. */
#define MINIMUM_SLACK 1.01
#define MAX_TRIALS 10
#define FRONTIER_POINTS 14

/* A set of rebuilt tensors, and the search of the graph that has their copies. */
typedef struct
{
  HrPlan *plan; /* with the pinned regions */
  HrProgram *baseline;
  HrWorld world;
  HrSequence *sequence;
} Variant;

/* A point of a variant's front. */
typedef struct
{
  const Variant *variant; /* NULL for no regions beyond the pinned ones */
  HrPoint estimate;
  gboolean tried;
  HrChoice built; /* with no plan if that failed */
} Option;

typedef struct
{
  HrGraph *graph;
  const HrSearchOptions *options;
  const HrProgress *progress;
  HrPool *pool;
  HrPlan *start;
  double baseline_seconds;
  GArray *found; /* Option, by rising estimated bytes */
  Option plain;
} Search;

static double
get_seconds (const Search *self, const HrProgram *program)
{
  guint n_steps, n_loops;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);
  double seconds = hr_program_get_seconds (program);

  for (guint i = 0; self->options->op_overhead > 0 && i < n_steps; i++)
    {
      double overhead = self->options->op_overhead;

      for (guint loop = steps[i].loop; loop != HR_NONE; loop = loops[loop].parent)
        overhead *= (double) loops[loop].n_chunks;
      seconds += overhead;
    }
  return seconds;
}

/* Builds the option's program, once. FALSE if the compiler refuses it. */
static gboolean
try_option (Search *self, Option *option, GError **error)
{
  g_autoptr (HrPlan) plan = NULL;
  g_autoptr (HrProgram) program = NULL;

  if (option->tried)
    return option->built.plan != NULL;
  option->tried = TRUE;
  plan = hr_plan_dup (option->variant != NULL ? option->variant->plan : self->start);
  if (hr_graph_get_training (self->graph) != NULL)
    hr_training_point_apply (&option->estimate, plan);
  else if (option->variant != NULL)
    hr_decision_add_regions (option->estimate.decision, &option->variant->world,
                             option->variant->sequence, plan);
  program = hr_program_new (self->graph, plan, &self->options->program, error);
  if (program == NULL)
    return FALSE;
  option->built = (HrChoice){
    hr_pool_adopt (self->pool, g_steal_pointer (&plan), (GDestroyNotify) hr_plan_free),
    hr_program_get_peak_bytes (program),
    hr_program_get_arena_bytes (program),
    self->baseline_seconds > 0 ? get_seconds (self, program) / self->baseline_seconds : 1,
  };
  return TRUE;
}

static Option *
get_option (const Search *self, guint index)
{
  return &g_array_index (self->found, Option, index);
}

/* The outermost pinned regions, with the memory and time that they take. */
static gboolean
measure_pinned (Search *self, Variant *variant, GArray *stretches)
{
  HrProgramOptions options = variant->baseline->options;
  g_autoptr (HrProgram) program = hr_program_new (self->graph, variant->plan, &options, NULL);
  guint n_nodes = hr_graph_get_n_nodes (self->graph), n_steps;
  guint8 *taken = hr_pool_new0 (self->pool, guint8, n_nodes + 1);
  g_autofree guint *stretch_of = g_new0 (guint, n_nodes + 1);
  const HrStep *steps;

  if (program == NULL)
    return FALSE;
  for (guint i = 0; i < variant->plan->regions->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (variant->plan, i);

      for (guint id = region->disabled ? HR_NONE
                                       : hr_graph_find_tensor (self->graph, region->from)->producer;
           id != HR_NONE && id <= hr_graph_find_tensor (self->graph, region->to)->producer; id++)
        taken[id] = TRUE;
    }
  for (guint id = 0; id < n_nodes; id++)
    {
      if (!taken[id])
        continue;
      if (id == 0 || !taken[id - 1])
        g_array_set_size (stretches, stretches->len + 1);
      stretch_of[id] = stretches->len - 1;
      if (hr_graph_get_node (self->graph, id)->role == HR_NODE_DATA)
        g_array_index (stretches, HrFixedStretch, stretch_of[id]).last = id;
    }

  steps = hr_program_get_steps (program, &n_steps);
  for (guint i = 0; i < n_steps; i++)
    {
      HrFixedStretch *stretch =
          taken[steps[i].node] && !steps[i].rebuilt
              ? &g_array_index (stretches, HrFixedStretch, stretch_of[steps[i].node])
              : NULL;

      if (stretch == NULL)
        continue;
      stretch->bytes =
          MAX (stretch->bytes, (double) (steps[i].live_bytes + steps[i].scratch_bytes));
      stretch->seconds += steps[i].seconds;
    }
  variant->world.taken = taken;
  return TRUE;
}

static HrProgram *
build_in_order (const Search *self, const HrPlan *plan)
{
  g_autoptr (HrPlan) without_regions = hr_plan_dup (plan);
  HrProgramOptions options = self->options->program;

  g_array_set_size (without_regions->regions, 0);
  options.no_views |= options.naive;
  options.no_in_place |= options.naive;
  options.naive = FALSE;
  options.no_reordering = TRUE;
  return hr_program_new (self->graph, without_regions, &options, NULL);
}

static void
search_variant (Search *self, const HrPlan *plan)
{
  g_autoptr (GArray) stretches = g_array_new (FALSE, TRUE, sizeof (HrFixedStretch));
  Variant *variant = hr_pool_new0 (self->pool, Variant, 1);
  HrFront front;

  variant->plan = hr_pool_adopt (self->pool, hr_plan_dup (plan), (GDestroyNotify) hr_plan_free);
  variant->baseline = build_in_order (self, plan);
  if (variant->baseline == NULL)
    return;
  hr_pool_adopt (self->pool, variant->baseline, (GDestroyNotify) hr_program_unref);
  variant->world = (HrWorld){ variant->baseline, hr_nest_get_graph (variant->baseline->nest),
                              self->pool, .progress = self->progress };
  if (plan->regions->len > 0 && !measure_pinned (self, variant, stretches))
    return;
  variant->world.tracer = hr_pool_adopt (self->pool, hr_tracer_new (variant->world.graph),
                                         (GDestroyNotify) hr_tracer_free);
  variant->sequence = hr_sequence_new (&variant->world);

  front = hr_solve (&variant->world, variant->sequence, (HrFixedStretch *) stretches->data,
                    stretches->len, self->options->op_overhead);
  for (guint i = 0; i < front.count; i++)
    {
      Option option = { variant, front.points[i] };

      g_array_append_val (self->found, option);
    }
}

static int
compare_options (gconstpointer pa, gconstpointer pb)
{
  const HrPoint *a = &((const Option *) pa)->estimate, *b = &((const Option *) pb)->estimate;

  if (a->bytes != b->bytes)
    return a->bytes < b->bytes ? -1 : 1;
  return (a->seconds > b->seconds) - (a->seconds < b->seconds);
}

/* The variant likeliest to be best comes first, in case the search is cancelled. */
static void
search_variants (Search *self)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (self->start);
  g_autoptr (HrProgram) baseline = build_in_order (self, sizes);
  g_autoptr (HrPlan) expanded = hr_plan_dup (self->start);
  g_autoptr (HrPlan) shadows = NULL;
  guint kept = 0;

  hr_plan_rebuild_expanded (expanded, baseline);
  shadows = hr_plan_dup (expanded);
  hr_plan_rebuild_shadows (shadows, baseline);

  hr_progress_report (self->progress, 0.05, _ ("Looking for regions"));
  search_variant (self, expanded);
  hr_progress_report (self->progress, 0.3, _ ("Looking for regions"));
  if (shadows->rebuilt->len > expanded->rebuilt->len &&
      !hr_progress_is_cancelled (self->progress, NULL))
    search_variant (self, shadows);
  hr_progress_report (self->progress, 0.55, _ ("Looking for regions"));
  if (expanded->rebuilt->len > self->start->rebuilt->len &&
      !hr_progress_is_cancelled (self->progress, NULL))
    search_variant (self, self->start);

  g_array_sort (self->found, compare_options);
  for (guint i = 0; i < self->found->len; i++)
    if (kept == 0 ||
        get_option (self, i)->estimate.seconds < get_option (self, kept - 1)->estimate.seconds)
      *get_option (self, kept++) = *get_option (self, i);
  g_array_set_size (self->found, kept);
}

static void
search_training (Search *self)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (self->start);
  HrProgram *baseline =
      hr_pool_adopt (self->pool, build_in_order (self, sizes), (GDestroyNotify) hr_program_unref);
  HrFront front = hr_solve_training (baseline, self->start, self->pool, self->progress);

  for (guint i = 0; i < front.count; i++)
    g_array_append_val (self->found, ((Option){ NULL, front.points[i] }));
}

/* Of the options built so far, the fastest within @bytes; NULL if there is none. */
static const Option *
find_fastest (const Search *self, double bytes)
{
  const Option *best = (double) self->plain.built.arena_bytes <= bytes ? &self->plain : NULL;

  for (guint i = 0; i < self->found->len; i++)
    {
      const Option *option = get_option (self, i);

      if (option->built.plan != NULL && (double) option->built.arena_bytes <= bytes &&
          (best == NULL || option->built.time_ratio < best->built.time_ratio))
        best = option;
    }
  return best;
}

/* The last option estimated within @bytes, or else the first. */
static guint
find_estimate (const Search *self, double bytes)
{
  guint index = 0;

  while (index + 1 < self->found->len && get_option (self, index + 1)->estimate.bytes <= bytes)
    index++;
  return index;
}

/* Built first and in the same way for every goal, so that all goals agree on what the minimum is.
 */
static const Option *
find_minimum (Search *self)
{
  static const double reaches[] = { 1, MINIMUM_SLACK, 1.04 };
  guint64 least = self->plain.built.arena_bytes;

  for (guint i = 0; self->found->len > 0 && i < G_N_ELEMENTS (reaches); i++)
    {
      Option *option = get_option (
          self, find_estimate (self, get_option (self, 0)->estimate.bytes * reaches[i]));

      if (option->estimate.bytes < (double) least * MINIMUM_SLACK &&
          try_option (self, option, NULL))
        least = MIN (least, option->built.arena_bytes);
    }
  return find_fastest (self, (double) least * MINIMUM_SLACK);
}

static const Option *
find_within_budget (Search *self, guint64 budget)
{
  double aim = (double) budget;

  for (guint trial = 0, index = self->found->len; trial < MAX_TRIALS && index > 0; trial++)
    {
      Option *option;

      index = MIN (find_estimate (self, aim), index - 1);
      option = get_option (self, index);
      if (!try_option (self, option, NULL))
        continue;
      if (option->built.arena_bytes <= budget)
        break;
      aim = option->estimate.bytes * sqrt ((double) budget / (double) option->built.arena_bytes);
    }
  return find_fastest (self, (double) budget);
}

static const Option *
find_default (Search *self, const Option *minimum)
{
  const Option *smallest = &self->plain;

  /* Options get faster as they grow, so the first that is fast enough is found by halving. */
  for (guint low = 0, high = self->found->len;
       minimum->built.time_ratio > DEFAULT_TIME_RATIO && low < high;)
    {
      guint middle = low + (high - low) / 2;
      Option *option = get_option (self, middle);

      if (try_option (self, option, NULL) && option->built.time_ratio <= DEFAULT_TIME_RATIO)
        high = middle;
      else
        low = middle + 1;
    }
  for (guint i = 0; i < self->found->len; i++)
    {
      const Option *option = get_option (self, i);

      if (option->built.plan != NULL && option->built.time_ratio <= DEFAULT_TIME_RATIO &&
          option->built.arena_bytes < smallest->built.arena_bytes)
        smallest = option;
    }
  if (smallest->built.arena_bytes <= minimum->built.arena_bytes &&
      minimum->built.time_ratio <= DEFAULT_TIME_RATIO)
    return minimum;
  return find_fastest (self, (double) smallest->built.arena_bytes);
}

static HrChoice
dup_choice (const Option *option, const HrSearchOptions *options)
{
  HrChoice choice = option->built;

  choice.plan = hr_plan_dup (choice.plan);
  choice.plan->budget = options->goal == HR_GOAL_BUDGET ? options->budget : 0;
  return choice;
}

static void
add_frontier (Search *self, const Option *minimum, GArray *frontier)
{
  double low = (double) minimum->built.arena_bytes, high = (double) self->plain.built.arena_bytes;
  const Option *last = NULL;

  /* Most of the trade lies near the small end. */
  for (guint i = 1; self->found->len > 0 && i < FRONTIER_POINTS &&
                    !hr_progress_is_cancelled (self->progress, NULL);
       i++)
    try_option (
        self,
        get_option (self, find_estimate (self, low * pow (high / MAX (low, 1),
                                                          pow ((double) i / FRONTIER_POINTS, 2)))),
        NULL);

  for (double bytes = low; bytes <= high;)
    {
      const Option *option = find_fastest (self, bytes);
      double next = bytes < high ? high : INFINITY;

      if (option != last || (bytes == high && last != &self->plain))
        {
          HrChoice choice = dup_choice (bytes == high ? &self->plain : option, self->options);

          g_array_append_val (frontier, choice);
        }
      last = option;
      for (guint i = 0; i < self->found->len; i++)
        if ((double) get_option (self, i)->built.arena_bytes > bytes)
          next = MIN (next, (double) get_option (self, i)->built.arena_bytes);
      bytes = next;
    }
}

static const Option *
choose (Search *self, const Option *minimum)
{
  const HrSearchOptions *options = self->options;

  if (options->goal == HR_GOAL_DEFAULT)
    return find_default (self, minimum);
  if (options->goal == HR_GOAL_MINIMUM || options->budget < minimum->built.arena_bytes)
    return options->goal == HR_GOAL_BUDGET && self->plain.built.arena_bytes <= options->budget
               ? &self->plain
               : minimum;
  return self->plain.built.arena_bytes <= options->budget
             ? &self->plain
             : find_within_budget (self, options->budget);
}

static HrPlan *
dup_pinned (const HrPlan *start)
{
  HrPlan *plan = start != NULL ? hr_plan_dup (start) : hr_plan_new ();

  for (guint i = plan->regions->len; i-- > 0;)
    if (!hr_plan_get_region (plan, i)->pinned)
      g_array_remove_index (plan->regions, i);
  for (guint i = plan->recomputed->len; i-- > 0;)
    if (!hr_plan_get_recompute (plan, i)->pinned)
      g_array_remove_index (plan->recomputed, i);
  /* What an earlier search rebuilt goes with its regions. */
  if (start != NULL && start->regions->len > 0 && plan->regions->len == 0)
    g_ptr_array_set_size (plan->rebuilt, 0);
  return plan;
}

static void
choice_clear (gpointer data)
{
  hr_plan_free (((HrChoice *) data)->plan);
}

HrSearchResult *
hr_search (HrGraph *graph, const HrPlan *start, const HrSearchOptions *options,
           const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) pinned = dup_pinned (start);
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (pinned);
  g_autoptr (HrProgram) baseline = hr_program_new (graph, sizes, &options->program, error);
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (Option));
  Search self = { graph, options, progress, pool, pinned, 0, found };
  HrSearchResult *result;
  const Option *minimum;

  if (baseline == NULL)
    return NULL;
  self.baseline_seconds = get_seconds (&self, baseline);
  if (!try_option (&self, &self.plain, error))
    return NULL;
  if (hr_graph_get_training (graph) != NULL)
    search_training (&self);
  else
    search_variants (&self);
  hr_progress_report (progress, 0.8, _ ("Checking the plans"));
  minimum = find_minimum (&self);

  result = g_new0 (HrSearchResult, 1);
  result->best = dup_choice (choose (&self, minimum), options);
  result->fits = options->goal != HR_GOAL_BUDGET || result->best.arena_bytes <= options->budget;
  result->baseline_arena_bytes = hr_program_get_arena_bytes (baseline);
  result->obstacles = g_array_new (FALSE, FALSE, sizeof (guint));
  result->frontier = g_array_new (FALSE, FALSE, sizeof (HrChoice));
  g_array_set_clear_func (result->frontier, choice_clear);
  if (options->want_frontier)
    add_frontier (&self, minimum, result->frontier);
  result->cancelled = hr_progress_is_cancelled (progress, NULL);

  program = result->fits ? hr_program_ref (baseline)
                         : hr_program_new (graph, result->best.plan, &options->program, NULL);
  hr_search_result_advise (result, program, options);
  return result;
}

void
hr_search_result_free (HrSearchResult *self)
{
  hr_plan_free (self->best.plan);
  g_array_unref (self->frontier);
  g_array_unref (self->obstacles);
  g_free (self->advice);
  g_free (self->output_to_drop);
  g_free (self->output_instead);
  g_free (self);
}
