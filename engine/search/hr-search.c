/* The solver's fronts are estimates. This file builds the programs, and chooses by what they say.
 */
#include "engine/search/hr-search-private.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"
#include "engine/bind/hr-names.h"
#include "engine/program/hr-saved.h"
#include "engine/search/hr-advice.h"
#include "engine/search/hr-rebuilds.h"
#include "engine/search/hr-solve-training.h"
#include "engine/search/hr-solve.h"

#include <math.h>

/* The smallest plan is the fastest of those within this of the least memory: the last percent can
 * cost hours. */
#define MINIMUM_SLACK 1.01
/* Nor is 1% of memory worth twice the time: this is log 2 / log 1.01. */
#define MEMORY_EXPONENT 69.66
#define MAX_TRIALS 10
#define FRONTIER_POINTS 14
/* A plan within this of the least is told what holds it above the floor. */
#define NEAR_LEAST 1.1
/* Once cancelled, it still builds programs of this many nodes in all, to check its best plans. */
#define GRACE_NODES 30000

const HrProgress *
hr_search_get_stopper (const HrGraph *graph, const HrProgress *progress)
{
  return hr_graph_get_n_nodes (graph) > GRACE_NODES ? progress : NULL;
}

/* Likewise, for what is left of the grace. */
static const HrProgress *
get_stopper (const HrSearch *self)
{
  return hr_graph_get_n_nodes (self->graph) > self->grace ? self->progress : NULL;
}

HrProgram *
hr_search_build (HrSearch *self, const HrPlan *plan, const HrProgramOptions *options,
                 GError **error)
{
  const HrProgress *stopper = get_stopper (self);
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (stopper);
  HrProgram *program =
      hr_should_stop (error) ? NULL : hr_program_new (self->graph, plan, options, error);

  if (stopper == NULL && hr_progress_is_cancelled (self->progress, NULL))
    self->grace -= hr_graph_get_n_nodes (self->graph);
  return program;
}

static guint64
weigh (const HrSearch *self, const HrProgram *program)
{
  return hr_program_get_arena_bytes (program) +
         (self->options->holds_inputs ? hr_program_get_held_input_bytes (program) : 0);
}

static guint64
find_inner_peak (const HrProgram *program)
{
  guint n_steps, n_stays;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrStay *stays = hr_program_get_stays (program, &n_stays);
  g_autofree guint64 *made = g_new0 (guint64, n_steps + 1);
  guint64 peak = 0, outputs = 0;

  for (guint i = 0; i < n_stays; i++)
    made[stays[i].first_step] += stays[i].reason == HR_ALIVE_OUTPUT ? stays[i].bytes : 0;
  for (guint i = 0; i < n_steps; i++)
    {
      outputs += made[i];
      peak = MAX (peak, steps[i].live_bytes - MIN (steps[i].live_bytes, outputs));
    }
  return peak;
}

void
hr_search_note_built (HrSearch *self, HrSearchOption *option, HrPlan *plan,
                      const HrProgram *program)
{
  option->inner_peak_bytes = find_inner_peak (program);
  option->built = (HrChoice){
    hr_pool_adopt (self->pool, plan, (GDestroyNotify) hr_plan_free),
    hr_program_get_peak_bytes (program),
    weigh (self, program),
    self->baseline_seconds > 0 ? hr_program_get_seconds (program) / self->baseline_seconds : 1,
    weigh (self, program) - hr_program_get_arena_bytes (program),
  };
}

gboolean
hr_search_try_option (HrSearch *self, HrSearchOption *option, GError **error)
{
  g_autoptr (HrPlan) plan = NULL;
  g_autoptr (HrProgram) program = NULL;

  if (option->tried || hr_progress_is_cancelled (get_stopper (self), error))
    return option->built.plan != NULL;
  option->tried = TRUE;
  plan = hr_plan_dup (option->start);
  if (hr_graph_get_training (self->graph) != NULL)
    hr_training_point_apply (&option->estimate, plan);
  else
    hr_decision_add_regions (option->estimate.decision, self->graph, plan);
  if (plan->runtime != HR_RUNTIME_ENGINE && plan->regions->len == 0)
    g_ptr_array_set_size (plan->rebuilt, 0);
  program = hr_search_build (self, plan, &self->options->program, error);
  if (program != NULL)
    hr_search_note_built (self, option, g_steal_pointer (&plan), program);
  return program != NULL;
}

/* The outermost pinned regions, with the memory and time that they take. */
static gboolean
measure_pinned (HrSearch *self, const HrPlan *plan, HrWorld *world, GArray *stretches)
{
  g_autoptr (HrProgram) program = hr_search_build (self, plan, &world->baseline->options, NULL);
  guint n_nodes = hr_graph_get_n_nodes (self->graph), n_steps;
  guint8 *taken = hr_pool_new0 (world->pool, guint8, n_nodes + 1);
  g_autofree guint *stretch_of = g_new0 (guint, n_nodes + 1);
  const HrStep *steps;

  if (program == NULL)
    return FALSE;
  for (guint i = 0; i < plan->regions->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (plan, i);

      if (region->disabled || hr_graph_skips_range (self->graph, region->from, region->to))
        continue;
      for (guint id = hr_graph_find_tensor (self->graph, region->from)->producer;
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
  world->taken = taken;
  return TRUE;
}

static HrProgram *
build_in_order (HrSearch *self, const HrPlan *plan)
{
  g_autoptr (HrPlan) without_regions = hr_plan_dup (plan);
  HrProgramOptions options = self->options->program;

  g_array_set_size (without_regions->regions, 0);
  options.no_views |= options.naive;
  options.no_in_place |= options.naive;
  options.naive = FALSE;
  options.no_reordering = TRUE;
  options.takes_apart = self->takes_apart;
  return hr_search_build (self, without_regions, &options, NULL);
}

static void
add_options (HrSearch *self, const HrPlan *start, HrFront front)
{
  for (guint i = 0; i < front.count; i++)
    g_array_append_val (self->found, ((HrSearchOption){ front.points[i], start }));
}

/* Searches the graph that has the copies of @plan's rebuilt tensors. Takes @given, which is that
 * graph's program in order, or NULL. Only the front outlives this. */
static void
search_variant (HrSearch *self, const HrPlan *plan, HrProgram *given)
{
  g_autoptr (HrProgram) baseline = given != NULL ? given : build_in_order (self, plan);
  g_autoptr (GArray) stretches = g_array_new (FALSE, TRUE, sizeof (HrFixedStretch));
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (HrTracer) tracer = NULL;
  HrWorld world = { baseline,
                    .pool = pool,
                    .progress = self->progress,
                    .effort = self->effort,
                    .counts_pieces = self->counts_pieces,
                    .carries = plan->runtime == HR_RUNTIME_ENGINE,
                    .holds_inputs =
                        self->options->holds_inputs || plan->runtime != HR_RUNTIME_ENGINE };

  if (baseline == NULL ||
      (plan->regions->len > 0 && !measure_pinned (self, plan, &world, stretches)))
    return;
  world.graph = hr_nest_get_graph (baseline->nest);
  world.tracer = tracer = hr_tracer_new (world.graph);
  add_options (self, plan,
               hr_solve (&world, (HrFixedStretch *) stretches->data, stretches->len, self->pool));
  self->effort = world.effort;
  if (self->built != NULL)
    hr_search_build_likely (self);
}

static HrPlan *
keep_copy (HrSearch *self, const HrPlan *plan)
{
  return hr_pool_adopt (self->pool, hr_plan_dup (plan), (GDestroyNotify) hr_plan_free);
}

void
hr_search_variants (HrSearch *self)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (self->start);
  g_autoptr (HrProgram) baseline = build_in_order (self, sizes);
  HrPlan *expanded = keep_copy (self, self->start), *shadows;

  if (baseline == NULL)
    return;
  hr_plan_rebuild_expanded (expanded, baseline);
  shadows = keep_copy (self, expanded);
  hr_plan_rebuild_shadows (shadows, baseline);
  if (expanded->rebuilt->len > 0)
    g_clear_pointer (&baseline, hr_program_unref);

  hr_progress_report (self->progress, 0.05, _ ("Looking for regions"));
  search_variant (self, expanded, g_steal_pointer (&baseline));
  hr_progress_report (self->progress, 0.3, _ ("Looking for regions"));
  if (shadows->rebuilt->len > expanded->rebuilt->len &&
      !hr_progress_is_cancelled (self->progress, NULL))
    search_variant (self, shadows, NULL);
  hr_progress_report (self->progress, 0.55, _ ("Looking for regions"));
  if (expanded->rebuilt->len > self->start->rebuilt->len &&
      !hr_progress_is_cancelled (self->progress, NULL))
    search_variant (self, self->start, NULL);
}

void
hr_search_keep_front (HrSearch *self)
{
  guint kept = 0;

  g_array_sort (self->found, hr_front_point_compare);
  for (guint i = 0; i < self->found->len; i++)
    if (kept == 0 || hr_search_get_option (self, i)->estimate.seconds <
                         hr_search_get_option (self, kept - 1)->estimate.seconds)
      *hr_search_get_option (self, kept++) = *hr_search_get_option (self, i);
  g_array_set_size (self->found, kept);
}

static void
search_training (HrSearch *self)
{
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (self->start);
  g_autoptr (HrProgram) baseline = build_in_order (self, sizes);

  if (baseline != NULL)
    add_options (self, self->start,
                 hr_solve_training (baseline, self->start, self->pool, self->progress));
}

/* Of the options built so far, the fastest within @bytes; NULL if there is none. */
static const HrSearchOption *
find_fastest (const HrSearch *self, double bytes)
{
  const HrSearchOption *best =
      (double) self->plain.built.arena_bytes <= bytes ? &self->plain : NULL;

  for (guint i = 0; i < self->found->len; i++)
    {
      const HrSearchOption *option = hr_search_get_option (self, i);

      if (option->built.plan != NULL && (double) option->built.arena_bytes <= bytes &&
          (best == NULL || option->built.time_ratio < best->built.time_ratio))
        best = option;
    }
  return best;
}

/* The last option estimated within @bytes, or else the first. */
static guint
find_estimate (const HrSearch *self, double bytes)
{
  guint index = 0;

  while (index + 1 < self->found->len &&
         hr_search_get_option (self, index + 1)->estimate.bytes <= bytes)
    index++;
  return index;
}

const HrSearchOption *
hr_search_find_minimum (HrSearch *self)
{
  static const double reaches[] = { 1, MINIMUM_SLACK, 1.04 };
  guint64 least = self->plain.built.arena_bytes;

  for (guint i = 0; self->found->len > 0 && i < G_N_ELEMENTS (reaches); i++)
    {
      HrSearchOption *option = hr_search_get_option (
          self, find_estimate (self, hr_search_get_option (self, 0)->estimate.bytes * reaches[i]));

      if (option->estimate.bytes < (double) least * MINIMUM_SLACK &&
          hr_search_try_option (self, option, NULL))
        least = MIN (least, option->built.arena_bytes);
    }
  return find_fastest (self, (double) least * MINIMUM_SLACK);
}

static const HrSearchOption *
find_within_budget (HrSearch *self, guint64 budget)
{
  double aim = (double) budget;

  for (guint trial = 0, index = self->found->len; trial < MAX_TRIALS && index > 0; trial++)
    {
      HrSearchOption *option;

      index = MIN (find_estimate (self, aim), index - 1);
      option = hr_search_get_option (self, index);
      if (!hr_search_try_option (self, option, NULL))
        continue;
      if (option->built.arena_bytes <= budget)
        break;
      aim = option->estimate.bytes * sqrt ((double) budget / (double) option->built.arena_bytes);
    }
  return find_fastest (self, (double) budget);
}

static const HrSearchOption *
find_within_time (HrSearch *self, const HrSearchOption *minimum, double ratio)
{
  const HrSearchOption *smallest = &self->plain;
  guint middle = 0;

  /* Options get faster as they grow, so the first that is fast enough is found by halving. Not all
   * are built as estimated, so that starts where the estimates say. */
  while (middle + 1 < self->found->len &&
         hr_search_get_option (self, middle)->estimate.seconds > ratio * self->baseline_seconds)
    middle++;
  for (guint low = 0, high = self->found->len; minimum->built.time_ratio > ratio && low < high;
       middle = low + (high - low) / 2)
    {
      HrSearchOption *option = hr_search_get_option (self, middle);

      if (hr_search_try_option (self, option, NULL) && option->built.time_ratio <= ratio)
        high = middle;
      else
        low = middle + 1;
    }
  for (guint i = 0; i < self->found->len; i++)
    {
      const HrSearchOption *option = hr_search_get_option (self, i);

      if (option->built.plan != NULL && option->built.time_ratio <= ratio &&
          option->built.arena_bytes < smallest->built.arena_bytes)
        smallest = option;
    }
  if (smallest->built.arena_bytes <= minimum->built.arena_bytes &&
      minimum->built.time_ratio <= ratio)
    return minimum;
  return find_fastest (self, (double) smallest->built.arena_bytes);
}

static double
add_shares (const HrSearch *self, const HrSearchOption *option)
{
  return (double) option->built.arena_bytes / (double) MAX (self->plain.built.arena_bytes, 1) +
         option->built.time_ratio;
}

/* The knee, where a further 1% of the original's memory would cost more than 1% of its time. A GPU
 * pays for any chunk that does not fill it, so a fixed share of time may buy nothing there. */
static const HrSearchOption *
find_even_trade (HrSearch *self, const HrSearchOption *minimum)
{
  const HrSearchOption *best = &self->plain;

  hr_search_sample_frontier (self, minimum);
  for (guint i = 0; i < self->found->len; i++)
    if (hr_search_get_option (self, i)->built.plan != NULL &&
        add_shares (self, hr_search_get_option (self, i)) < add_shares (self, best))
      best = hr_search_get_option (self, i);
  return best;
}

static const HrSearchOption *
find_default (HrSearch *self, const HrSearchOption *minimum)
{
  double least = self->options->time_ratio;
  const HrSearchOption *quick, *slow;

  if (self->start->runtime == HR_RUNTIME_ENGINE && self->is_for_gpu)
    return find_even_trade (self, minimum);
  if (self->start->runtime == HR_RUNTIME_ENGINE)
    return find_within_time (self, minimum, MAX (DEFAULT_TIME_RATIO, least));
  quick = find_within_time (self, minimum, MAX (EXPORT_TIME_RATIO, least));
  slow = find_within_time (self, minimum, MAX (GENEROUS_TIME_RATIO, least));
  return (double) slow->built.arena_bytes <= GENEROUS_SHARE * (double) quick->built.arena_bytes
             ? slow
             : quick;
}

static HrChoice
dup_choice (const HrSearchOption *option, const HrSearchOptions *options)
{
  HrChoice choice = option->built;

  choice.plan = hr_plan_dup (choice.plan);
  choice.arena_bytes -= choice.held_bytes;
  choice.plan->budget = options->goal == HR_GOAL_BUDGET ? options->budget : 0;
  return choice;
}

void
hr_search_sample_frontier (HrSearch *self, const HrSearchOption *minimum)
{
  double low = (double) minimum->built.arena_bytes, high = (double) self->plain.built.arena_bytes;

  if (self->start->runtime != HR_RUNTIME_ENGINE && self->found->len > 0)
    {
      low = hr_search_get_option (self, 0)->estimate.bytes;
      high = hr_search_get_option (self, self->found->len - 1)->estimate.bytes;
    }
  for (guint i = 1; self->found->len > 0 && i < FRONTIER_POINTS &&
                    !hr_progress_is_cancelled (self->progress, NULL);
       i++)
    hr_search_try_option (
        self,
        hr_search_get_option (
            self, find_estimate (self, low * pow (high / MAX (low, 1),
                                                  pow ((double) i / FRONTIER_POINTS, 2)))),
        NULL);
}

static void
add_frontier (HrSearch *self, const HrSearchOption *minimum, GArray *frontier)
{
  double low = (double) minimum->built.arena_bytes, high = (double) self->plain.built.arena_bytes;
  const HrSearchOption *last = NULL;

  hr_search_sample_frontier (self, minimum);
  for (double bytes = low; bytes <= high;)
    {
      const HrSearchOption *option = find_fastest (self, bytes);
      double next = bytes < high ? high : INFINITY;

      if (option != last || (bytes == high && last != &self->plain))
        {
          HrChoice choice = dup_choice (bytes == high ? &self->plain : option, self->options);

          g_array_append_val (frontier, choice);
        }
      last = option;
      for (guint i = 0; i < self->found->len; i++)
        if ((double) hr_search_get_option (self, i)->built.arena_bytes > bytes)
          next = MIN (next, (double) hr_search_get_option (self, i)->built.arena_bytes);
      bytes = next;
    }
}

static double
score (double bytes, double seconds)
{
  return MEMORY_EXPONENT * log (bytes + 1) + log (seconds);
}

/* Steps back from the least plan, where its last bytes cost too much time. */
static const HrSearchOption *
find_knee (HrSearch *self, const HrSearchOption *minimum)
{
  HrSearchOption *knee = NULL;

  for (guint i = 0; i < self->found->len; i++)
    {
      HrSearchOption *option = hr_search_get_option (self, i);

      if (knee == NULL || score (option->estimate.bytes, option->estimate.seconds) <
                              score (knee->estimate.bytes, knee->estimate.seconds))
        knee = option;
    }
  return knee != NULL && hr_search_try_option (self, knee, NULL) &&
                 knee->built.time_ratio < minimum->built.time_ratio &&
                 score ((double) knee->built.arena_bytes, knee->built.time_ratio) <
                     score ((double) minimum->built.arena_bytes, minimum->built.time_ratio)
             ? knee
             : minimum;
}

const HrSearchOption *
hr_search_choose (HrSearch *self, const HrSearchOption *minimum)
{
  const HrSearchOptions *options = self->options;

  if (options->goal == HR_GOAL_DEFAULT)
    return find_default (self, minimum);
  if (options->goal == HR_GOAL_MINIMUM)
    return find_knee (self, minimum);
  if (self->plain.built.arena_bytes <= options->budget)
    return &self->plain;
  return options->budget < minimum->built.arena_bytes ? minimum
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

/* Weighs the model with no plan, and with what is pinned. Gives a blank program: a large graph has
 * room for just one whole one beside the search. */
static HrProgram *
weigh_start (HrSearch *self, HrSearchResult *result, GError **error)
{
  const HrPlan *start = self->start;
  g_autoptr (HrPlan) sizes = hr_plan_dup_sizes (start);
  g_autoptr (HrProgram) baseline = hr_search_build (self, sizes, &self->options->program, error);
  g_autoptr (HrProgram) blank = NULL;

  if (baseline == NULL)
    return NULL;
  result->baseline_arena_bytes = hr_program_get_arena_bytes (baseline);
  result->resting_bytes = hr_program_get_resting_bytes (baseline);
  result->baseline_seconds = self->baseline_seconds = hr_program_get_seconds (baseline);
  self->is_for_gpu = hr_program_get_target (baseline)->is_gpu;
  blank = hr_program_new_blank (baseline);
  if (start->regions->len + start->rebuilt->len + start->recomputed->len == 0)
    {
      hr_search_note_built (self, &self->plain, g_steal_pointer (&sizes), baseline);
      return g_steal_pointer (&blank);
    }
  g_clear_pointer (&baseline, hr_program_unref);
  return hr_search_try_option (self, &self->plain, error) ? g_steal_pointer (&blank) : NULL;
}

HrSearchResult *
hr_search (HrGraph *graph, const HrPlan *start, const HrSearchOptions *options,
           const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) pinned = dup_pinned (start);
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GArray) found = g_array_new (FALSE, FALSE, sizeof (HrSearchOption));
  HrSearch self = { graph,
                    options,
                    progress,
                    pool,
                    pinned,
                    0,
                    NULL,
                    found,
                    { .start = pinned },
                    .grace = GRACE_NODES };
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (get_stopper (&self));
  HrSearchResult start_figures = { 0 }, *result;
  const HrSearchOption *minimum;
  HrSearchOption chosen;
  gboolean is_held_up;

  program = weigh_start (&self, &start_figures, error);
  if (program == NULL)
    return NULL;
  if (hr_graph_get_training (graph) != NULL)
    search_training (&self);
  else
    {
      (pinned->runtime == HR_RUNTIME_ENGINE ? hr_search_variants : hr_search_for_runtime) (&self);
      hr_search_keep_front (&self);
    }
  hr_progress_report (progress, 0.8, _ ("Checking the plans"));
  minimum = hr_search_find_minimum (&self);

  chosen = hr_search_make_uniform (&self, hr_search_choose (&self, minimum));
  result = g_memdup2 (&start_figures, sizeof start_figures);
  result->graph = hr_graph_ref (graph);
  result->best = dup_choice (&chosen, options);
  result->fits = options->goal != HR_GOAL_BUDGET ||
                 result->best.arena_bytes + result->best.held_bytes <= options->budget;

  result->obstacles = g_array_new (FALSE, FALSE, sizeof (guint));
  result->frontier = g_array_new (FALSE, FALSE, sizeof (HrChoice));
  g_array_set_clear_func (result->frontier, choice_clear);
  if (options->want_frontier)
    add_frontier (&self, minimum, result->frontier);
  is_held_up = hr_program_is_far_above_floor (program, result->best.arena_bytes) &&
               (double) chosen.built.arena_bytes < NEAR_LEAST * (double) minimum->built.arena_bytes;
  if ((!result->fits || is_held_up) && !hr_progress_is_cancelled (progress, NULL))
    {
      hr_program_unref (program);
      program = hr_search_build (&self, result->best.plan, &options->program, NULL);
    }
  result->cancelled = hr_progress_is_cancelled (progress, NULL);
  if (!result->cancelled)
    hr_search_result_advise (result, program, options);
  if (!result->cancelled && is_held_up)
    result->holder = hr_program_dup_holder (program);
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
  g_free (self->slice_instead);
  g_free (self->holder);
  hr_graph_unref (self->graph);
  g_free (self);
}
