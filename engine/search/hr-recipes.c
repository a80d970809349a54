#include "engine/search/hr-recipes.h"

#include "engine/search/hr-marks.h"
#include "engine/search/hr-repeats.h"
#include "engine/search/hr-search-private.h"

#define LEAST_REPEATS 3
#define MAX_PERIODS 16
/* Fewer recipes are worth this much time at once, and up to the second if none costs so little. */
#define UNIFORM_TIME_RATIO 1.02
#define MOST_UNIFORM_TIME_RATIO 1.1
#define MAX_RECIPES 3
/* More keep the recipes that they have. */
#define MAX_REPEATS 256

/* Places count the graph's steps. */
typedef struct
{
  const HrGraph *graph;
  const HrPlan *plan;
  HrPool *pool;
  guint *nodes;  /* by place */
  guint *places; /* by node */
  guint first, period, count;
  guint *repeats;  /* by region: the one in which it ends, or HR_NONE */
  guint64 *hashes; /* by repeat */
} Repeats;

/* Takes the longest run with this period, if it covers more than the one until now. */
static void
try_period (Repeats *self, const guint64 *kinds, guint n_steps, guint period)
{
  for (guint at = 0, start = 0; at + period <= n_steps; at++)
    if (at + period == n_steps || kinds[at] != kinds[at + period])
      {
        guint count = (at - start) / period + 1;

        if (count >= LEAST_REPEATS && count * period > self->count * self->period)
          {
            self->first = at + period - count * period;
            self->period = period;
            self->count = count;
          }
        start = at + 1;
      }
}

/* The periods to try are the distances that most often lie between two steps of one kind. */
static void
find_period (Repeats *self, const guint64 *kinds, guint n_steps)
{
  g_autoptr (GHashTable) latest = g_hash_table_new (g_int64_hash, g_int64_equal);
  g_autofree guint *votes = g_new0 (guint, n_steps + 1);

  for (guint at = 0; at < n_steps; at++)
    {
      const guint64 *earlier = g_hash_table_lookup (latest, &kinds[at]);

      votes[earlier != NULL ? &kinds[at] - earlier : 0]++;
      g_hash_table_add (latest, (gpointer) &kinds[at]);
    }
  for (guint round = 0; round < MAX_PERIODS; round++)
    {
      guint best = 0;

      votes[0] = 0;
      for (guint period = 1; period < n_steps; period++)
        best = (guint64) votes[period] * period > (guint64) votes[best] * best ? period : best;
      if (best == 0)
        return;
      try_period (self, kinds, n_steps, best);
      votes[best] = 0;
    }
}

static guint
find_place (const Repeats *self, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (self->graph, name);

  return tensor != NULL && tensor->producer != HR_NONE ? self->places[tensor->producer] : HR_NONE;
}

static void
repeats_init (Repeats *self, const HrPlan *plan, const HrGraph *graph, HrPool *pool)
{
  guint n_nodes = hr_graph_get_n_nodes (graph), n_steps = 0;
  guint64 *kinds = hr_pool_new0 (pool, guint64, n_nodes);

  *self = (Repeats){ graph, plan, pool, hr_pool_new0 (pool, guint, n_nodes),
                     hr_pool_new_ids (pool, n_nodes) };
  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if (node->role != HR_NODE_DATA || hr_node_is_backward (node, graph))
        continue;
      kinds[n_steps] = hr_node_hash_kind (graph, node);
      self->places[id] = n_steps;
      self->nodes[n_steps++] = id;
    }
  find_period (self, kinds, n_steps);
  self->repeats = hr_pool_new_ids (pool, plan->regions->len);
  self->hashes = hr_pool_new0 (pool, guint64, self->count);
  for (guint i = 0; i < plan->regions->len && self->count > 0; i++)
    {
      const HrRegion *region = hr_plan_get_region (plan, i);
      guint from = find_place (self, region->from), to = find_place (self, region->to);
      const guint64 traits[] = { (to - self->first) % self->period,
                                 to - from,
                                 region->axis,
                                 region->size,
                                 region->accumulate + 2 * region->carries,
                                 MAX (region->lanes, 1) };
      guint64 hash = 1;

      /* One that spans several repeats is no part of a recipe. */
      if (region->disabled || from > to || to < self->first ||
          to >= self->first + self->count * self->period || to - from >= 2 * self->period)
        continue;
      for (guint k = 0; k < G_N_ELEMENTS (traits); k++)
        hash = hr_hash_mix (hash, traits[k]);
      self->repeats[i] = (to - self->first) / self->period;
      self->hashes[self->repeats[i]] += hash;
    }
}

static gboolean
is_last_of_its_recipe (const Repeats *self, guint repeat)
{
  for (guint later = repeat + 1; later < self->count; later++)
    if (self->hashes[later] == self->hashes[repeat])
      return FALSE;
  return TRUE;
}

static guint
count_recipes (const Repeats *self)
{
  guint count = 0;

  for (guint repeat = 0; repeat < self->count; repeat++)
    count += is_last_of_its_recipe (self, repeat);
  return count;
}

guint
hr_plan_count_recipes (const HrPlan *plan, const HrGraph *graph)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  Repeats self;

  repeats_init (&self, plan, graph, pool);
  return count_recipes (&self);
}

/* The name of what stands where @name does, @shift places on; NULL before the first step. */
static char *
shift_name (const Repeats *self, const char *name, int shift)
{
  int place = (int) find_place (self, name) + shift;

  return place >= 0 ? (char *) hr_node_get_plan_name (
                          hr_graph_get_node (self->graph, self->nodes[place]), self->graph)
                    : NULL;
}

/* Each repeat gets the regions of the one that @models gives for it. */
static HrPlan *
dup_uniform (const Repeats *self, const guint *models)
{
  HrPlan *plan = hr_plan_dup (self->plan);
  gboolean has_added = FALSE;

  g_array_set_size (plan->regions, 0);
  for (guint i = 0; i < self->plan->regions->len; i++)
    {
      if (self->repeats[i] == HR_NONE)
        {
          hr_plan_add_region (plan, hr_plan_get_region (self->plan, i));
          continue;
        }
      for (guint repeat = 0; repeat < self->count && !has_added; repeat++)
        for (guint k = 0; k < self->plan->regions->len; k++)
          {
            HrRegion region = *hr_plan_get_region (self->plan, k);
            int shift = ((int) repeat - (int) models[repeat]) * (int) self->period;

            if (self->repeats[k] != models[repeat] ||
                (region.from = shift_name (self, region.from, shift)) == NULL)
              continue;
            region.to = shift_name (self, region.to, shift);
            hr_plan_add_region (plan, &region);
          }
      has_added = TRUE;
    }
  return plan;
}

static double *
time_repeats (const Repeats *self, const HrProgram *program)
{
  double *seconds = hr_pool_new0 (self->pool, double, self->count);
  guint n_steps;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  for (guint i = 0, repeat = HR_NONE; i < n_steps; i++)
    {
      if (!steps[i].rebuilt)
        repeat = (self->places[steps[i].node] - self->first) / self->period;
      if (repeat < self->count)
        seconds[repeat] += steps[i].seconds;
    }
  return seconds;
}

/* Cuts the repeats before @end into the @n_runs that take the least time. Gives that time. */
static double
cut_into_runs (const double *seconds, guint end, guint n_runs, guint *models)
{
  double least = end * seconds[end - 1];
  guint start = 0;

  for (guint at = 1; at < end && n_runs > 1; at++)
    {
      double total = cut_into_runs (seconds, at, n_runs - 1, NULL) + (end - at) * seconds[end - 1];

      start = total < least ? at : start;
      least = MIN (least, total);
    }
  for (guint at = start; at < end && models != NULL; at++)
    models[at] = end - 1;
  if (start > 0 && models != NULL)
    cut_into_runs (seconds, start, n_runs - 1, models);
  return least;
}

/* Plans with fewer recipes, the fewest first. Each gives one, two or three of @plan's to runs of
 * repeats. A run gets that of its last repeat, since a cache leaves that one the least room. Not
 * all need be legal. */
static GPtrArray *
list_uniform (const HrPlan *plan, const HrProgram *program)
{
  GPtrArray *plans = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_plan_free);
  g_autoptr (HrPool) pool = hr_pool_new ();
  guint n_recipes, *models;
  const double *seconds;
  Repeats self;

  repeats_init (&self, plan, hr_program_get_graph (program), pool);
  n_recipes = self.count <= MAX_REPEATS ? count_recipes (&self) : 0;
  if (n_recipes <= 1)
    return plans;
  seconds = time_repeats (&self, program);
  models = hr_pool_new0 (pool, guint, self.count);
  /* The last repeat may share its regions with what follows it, and so be no model for the rest. */
  for (guint n_runs = 1; n_runs <= MAX_RECIPES && n_runs < n_recipes; n_runs++)
    for (guint end = self.count; end + 1 >= self.count; end--)
      {
        cut_into_runs (seconds, end, n_runs, models);
        models[self.count - 1] = end - 1;
        g_ptr_array_add (plans, dup_uniform (&self, models));
      }
  return plans;
}

HrSearchOption
hr_search_make_uniform (HrSearch *self, const HrSearchOption *chosen)
{
  const HrSearchOptions *options = self->options;
  guint64 limit =
      MAX (options->goal == HR_GOAL_BUDGET ? options->budget : 0, chosen->built.arena_bytes);
  double own = chosen->built.time_ratio, ratio = options->goal == HR_GOAL_DEFAULT
                                                     ? MAX (own, DEFAULT_TIME_RATIO)
                                                     : own * MOST_UNIFORM_TIME_RATIO;
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (GPtrArray) plans = NULL;
  HrSearchOption best = *chosen;

  if (self->start->regions->len > 0 || hr_graph_get_training (self->graph) != NULL ||
      hr_progress_is_cancelled (self->progress, NULL) ||
      hr_plan_count_recipes (chosen->built.plan, self->graph) <= 1 ||
      (program = hr_search_build (self, chosen->built.plan, &options->program, NULL)) == NULL)
    return best;
  plans = list_uniform (chosen->built.plan, program);
  for (guint i = 0; i < plans->len && !hr_progress_is_cancelled (self->progress, NULL); i++)
    {
      HrSearchOption option = { .tried = TRUE };

      g_clear_pointer (&program, hr_program_unref);
      if ((program = hr_search_build (self, plans->pdata[i], &options->program, NULL)) == NULL)
        continue;
      hr_search_note_built (self, &option, hr_plan_dup (plans->pdata[i]), program);
      if (option.built.arena_bytes > limit || option.built.time_ratio > ratio)
        continue;
      best = option;
      if ((ratio = option.built.time_ratio) <= own * UNIFORM_TIME_RATIO)
        break;
    }
  return best;
}
