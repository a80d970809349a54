/* The search over a model's forms. Where regions alone do not reach the goal, it gathers the
 * statistics of normalisations, and for a total budget it streams the weights. */
#include "engine/search/hr-search-private.h"

#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/bind/hr-rewrite.h"
#include "engine/program/hr-saved.h"
#include "engine/search/hr-passes-over.h"
#include "engine/targets/hr-runtime.h"

/* Another form has to save this much to be worth its time, unless it meets a budget. */
#define MOST_LEFT 0.95
/* Of a budget, what the pictures that are kept may take. The rest is for the strips. */
static const double kept_shares[] = { 0.95, 0.7, 0.45 };
/* Likewise, of the least until then. */
static const double least_shares[] = { 0.2, 0.12 };

typedef struct
{
  const HrSearchOptions *options;
  const HrProgress *progress;
  HrSearchResult *best;
} Forms;

static gboolean
wants_less (const Forms *self)
{
  return !self->best->cancelled && (self->options->goal == HR_GOAL_MINIMUM || !self->best->fits);
}

static int
compare_choices (gconstpointer a, gconstpointer b)
{
  guint64 first = ((const HrChoice *) a)->arena_bytes, second = ((const HrChoice *) b)->arena_bytes;

  return (first > second) - (first < second);
}

/* Makes @found's times those against the original, and adds the larger plans to its frontier. */
static void
inherit (HrSearchResult *found, HrSearchResult *old, gboolean shares_frontier)
{
  double scale = old->baseline_seconds > 0 ? found->baseline_seconds / old->baseline_seconds : 1;
  guint kept = 0;

  found->best.time_ratio *= scale;
  found->baseline_seconds = old->baseline_seconds;
  found->baseline_arena_bytes = old->baseline_arena_bytes;
  for (guint i = 0; i < found->frontier->len; i++)
    g_array_index (found->frontier, HrChoice, i).time_ratio *= scale;
  for (guint i = 0; i < old->frontier->len && shares_frontier; i++)
    {
      HrChoice choice = g_array_index (old->frontier, HrChoice, i);

      choice.plan = hr_plan_dup (choice.plan);
      g_array_append_val (found->frontier, choice);
    }
  g_array_sort (found->frontier, compare_choices);
  while (++kept < found->frontier->len)
    if (g_array_index (found->frontier, HrChoice, kept).time_ratio >=
        g_array_index (found->frontier, HrChoice, kept - 1).time_ratio)
      g_array_remove_index (found->frontier, kept--);
}

static guint64
weigh (const HrSearchResult *result)
{
  return result->best.arena_bytes + result->best.held_bytes + result->resting_bytes;
}

static void
try_form (Forms *self, HrGraph *graph, const HrPlan *plan, const HrSearchOptions *options)
{
  g_autoptr (HrSearchResult) found = hr_search (graph, plan, options, self->progress, NULL);
  HrSearchResult *old = self->best;

  old->cancelled = hr_progress_is_cancelled (self->progress, NULL);
  if (found == NULL || !((found->fits && !old->fits) ||
                         (plan->streams ? (double) weigh (found) < MOST_LEFT * (double) weigh (old)
                                        : (double) found->best.arena_bytes <
                                              MOST_LEFT * (double) old->best.arena_bytes)))
    return;
  inherit (found, old, found->best.plan->streams == old->best.plan->streams);
  self->best = g_steal_pointer (&found);
  hr_search_result_free (old);
}

static void
try_passes (Forms *self, HrGraph *graph, const HrPlan *start, const double *shares, guint n_shares,
            guint64 bytes)
{
  guint n_rebuilt = 0;

  for (guint i = 0; i < n_shares && wants_less (self); i++)
    {
      g_autoptr (HrPlan) plan = hr_plan_dup_sizes (start);

      if (hr_plan_rebuild_for_passes (plan, graph, (guint64) (shares[i] * (double) bytes)) &&
          plan->rebuilt->len != n_rebuilt)
        try_form (self, graph, plan, self->options);
      n_rebuilt = plan->rebuilt->len;
    }
}

static void
try_gathering (Forms *self, HrGraph *given, const HrPlan *start)
{
  g_autoptr (HrPlan) plan = hr_plan_dup_sizes (start);
  g_autoptr (HrGraph) graph = NULL;

  plan->gathers = start->gathers || hr_graph_can_gather (given);
  graph =
      plan->gathers != start->gathers ? hr_bind_in_form (given, plan, NULL) : hr_graph_ref (given);
  if (graph == NULL)
    return;
  if (graph != given)
    try_form (self, graph, plan, self->options);
  if (self->options->goal == HR_GOAL_BUDGET)
    try_passes (self, graph, plan, kept_shares, G_N_ELEMENTS (kept_shares), self->options->budget);
  try_passes (self, graph, plan, least_shares, G_N_ELEMENTS (least_shares),
              self->best->best.arena_bytes);
}

/* The default plan for PyTorch spends more time on a further share of the memory, in any form. */
static void
try_gathering_by_default (Forms *self, HrGraph *graph, const HrPlan *start)
{
  HrSearchOptions options = *self->options;
  HrSearchResult *quick = self->best, *found;

  options.goal = HR_GOAL_BUDGET;
  options.budget = (guint64) (GENEROUS_SHARE * (double) quick->best.arena_bytes);
  found = hr_search_forms (graph, start, &options, self->progress, NULL);
  if (found != NULL && found->fits &&
      found->best.time_ratio <= MAX (GENEROUS_TIME_RATIO, options.time_ratio))
    {
      found->best.plan->budget = 0;
      self->best = found;
    }
  if (found != NULL)
    hr_search_result_free (self->best == found ? quick : found);
}

/* With what has been found of the other form. */
static void
try_streaming (Forms *self, const HrPlan *start)
{
  g_autoptr (HrPlan) plan =
      hr_plan_dup (self->best->best.plan->gathers ? self->best->best.plan : start);
  g_autoptr (HrPlan) sizes = NULL;
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (HrProgram) baseline = NULL;
  HrSearchOptions options = *self->options;

  plan->streams = TRUE;
  if (plan->gathers && !start->gathers)
    g_array_set_size (plan->regions, 0);
  sizes = hr_plan_dup_sizes (plan);
  if ((graph = hr_bind_in_form (self->best->graph, plan, NULL)) == NULL ||
      (baseline = hr_program_new (graph, sizes, &options.program, NULL)) == NULL ||
      hr_program_get_resting_bytes (baseline) >= self->best->resting_bytes)
    return;
  options.budget =
      options.total_budget - MIN (options.total_budget, hr_program_get_resting_bytes (baseline));
  try_form (self, graph, plan, &options);
}

static gboolean
has_pins (const HrPlan *plan)
{
  for (guint i = 0; i < plan->regions->len; i++)
    if (hr_plan_get_region (plan, i)->pinned)
      return TRUE;
  return FALSE;
}

static void
say_that_weights_stay (HrSearchResult *result)
{
  g_autofree char *old = result->advice;
  g_autofree char *sentence = g_strdup_printf (
      _ ("%s keeps all the weights in memory. Headroom’s engine can read them as they are needed."),
      hr_runtime_get_title (result->best.plan->runtime));

  result->advice = g_strjoin (" ", sentence, old, NULL);
}

HrSearchResult *
hr_search_forms (HrGraph *given, const HrPlan *start, const HrSearchOptions *options,
                 const HrProgress *progress, GError **error)
{
  /* What an earlier search chose goes with its regions. */
  gboolean starts_over =
      hr_plan_has_own_form (start) && start->regions->len > 0 && !has_pins (start);
  g_autoptr (HrPlan) plan = starts_over ? hr_plan_dup_original (start) : hr_plan_dup (start);
  g_autoptr (HrGraph) graph =
      starts_over ? hr_bind_in_form (given, plan, error) : hr_graph_ref (given);
  HrSearchOptions own = *options;
  Forms self = { &own, progress };

  if (graph != NULL && starts_over && options->total_budget > 0)
    {
      g_autoptr (HrProgram) baseline = hr_program_new (graph, plan, &options->program, error);

      if (baseline == NULL)
        return NULL;
      own.budget =
          own.total_budget - MIN (own.total_budget, hr_program_get_resting_bytes (baseline));
    }
  self.best = graph != NULL ? hr_search (graph, plan, &own, progress, error) : NULL;
  if (self.best == NULL || plan->training.enabled)
    return self.best;
  if (wants_less (&self) && !has_pins (plan))
    try_gathering (&self, graph, plan);
  else if (own.goal == HR_GOAL_DEFAULT && plan->runtime == HR_RUNTIME_PYTORCH && !has_pins (plan) &&
           !self.best->cancelled && hr_graph_can_gather (graph))
    try_gathering_by_default (&self, graph, plan);
  if (self.best->fits || self.best->cancelled || options->total_budget == 0 ||
      hr_plan_streams (plan))
    return self.best;
  if (hr_plan_can_stream (plan))
    try_streaming (&self, plan);
  else if (2 * self.best->resting_bytes > options->total_budget)
    say_that_weights_stay (self.best);
  return self.best;
}
