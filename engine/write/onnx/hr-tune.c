#include "engine/write/onnx/hr-tune.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-stop.h"

/* The peak may rise above the least that the plan can reach, for the sake of time: to this share of
 * the original's, but by no less and no more than these factors. */
#define SHARE_OF_ORIGINAL 0.08
#define LEAST_RISE 1.1
#define MOST_RISE 2.5
/* Under this, the runtime's own buffers outweigh what chunks save. */
#define SMALLEST_PEAK ((guint64) 1 << 20)
/* A chunk that takes this long hides the cost of its iteration, and a larger one leaves the cache.
 */
#define ENOUGH_SECONDS 4e-3

/* An outermost region and those inside it. Changing them changes only the memory over their nodes,
 * so one program tries a change in every family at once. */
typedef struct
{
  guint first, last; /* nodes */
  GArray *regions;   /* guint, inner ones first */
  guint64 peak;
} Family;

typedef struct
{
  HrGraph *graph;
  HrPlan *plan;
  GArray *families;
  guint n_rounds;  /* the most regions in a family */
  guint64 *peaks;  /* by node, in the last program */
  double *seconds; /* by region: for one chunk, in the last program */
  guint64 peak;
} Tuner;

static guint
find_node (const HrGraph *graph, const char *name)
{
  return hr_graph_find_tensor (graph, name)->producer;
}

static int
compare_regions (gconstpointer a, gconstpointer b, gpointer data)
{
  const Tuner *self = data;
  const HrRegion *first = hr_plan_get_region (self->plan, *(const guint *) a),
                 *second = hr_plan_get_region (self->plan, *(const guint *) b);
  gint64 order =
      (gint64) find_node (self->graph, first->from) - find_node (self->graph, second->from);

  if (order == 0)
    order = (gint64) find_node (self->graph, second->to) - find_node (self->graph, first->to);
  return (order > 0) - (order < 0);
}

static void
family_clear (gpointer data)
{
  g_array_unref (((Family *) data)->regions);
}

static void
find_families (Tuner *self)
{
  g_autoptr (GArray) order = g_array_new (FALSE, FALSE, sizeof (guint));
  Family *family = NULL;

  for (guint i = 0; i < self->plan->regions->len; i++)
    if (!hr_plan_get_region (self->plan, i)->disabled)
      g_array_append_val (order, i);
  g_array_sort_with_data (order, compare_regions, self);
  for (guint i = 0; i < order->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (self->plan, g_array_index (order, guint, i));

      if (family == NULL || find_node (self->graph, region->from) > family->last)
        {
          Family added = { find_node (self->graph, region->from),
                           find_node (self->graph, region->to),
                           g_array_new (FALSE, FALSE, sizeof (guint)) };

          g_array_append_val (self->families, added);
          family = &g_array_index (self->families, Family, self->families->len - 1);
        }
      g_array_prepend_val (family->regions, g_array_index (order, guint, i));
      self->n_rounds = MAX (self->n_rounds, family->regions->len);
    }
}

static void
time_chunks (Tuner *self, const HrProgram *program)
{
  guint n_steps, n_loops;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  const HrProgramLoop *loops = hr_program_get_loops (program, &n_loops);

  for (guint i = 0; i < self->plan->regions->len; i++)
    self->seconds[i] = ENOUGH_SECONDS;
  for (guint i = 0; i < n_loops; i++)
    {
      double seconds = 0;

      for (guint step = loops[i].first_step; step <= loops[i].last_step; step++)
        seconds += steps[step].seconds;
      for (guint loop = i; loop != HR_NONE; loop = loops[loop].parent)
        seconds /= (double) loops[loop].n_chunks;
      self->seconds[loops[i].region] = seconds;
    }
}

/* Estimates the runtime's memory over every node. */
static gboolean
weigh (Tuner *self, const HrPlan *plan, GError **error)
{
  static const HrProgramOptions copying = { .no_views = TRUE,
                                            .no_in_place = TRUE,
                                            .no_reordering = TRUE };
  g_autoptr (HrProgram) program =
      !hr_should_stop (error) ? hr_program_new (self->graph, plan, &copying, error) : NULL;
  guint n_steps, n_loops, node = 0;
  const HrStep *steps = program != NULL ? hr_program_get_steps (program, &n_steps) : NULL;
  const HrProgramLoop *loops = program != NULL ? hr_program_get_loops (program, &n_loops) : NULL;
  g_autofree guint64 *joined = NULL; /* by loop: the bytes of its outputs */

  if (program == NULL)
    return FALSE;
  joined = g_new0 (guint64, n_loops + 1);
  for (guint i = 0; i < n_steps; i++)
    if (steps[i].kind == HR_STEP_WRITE && loops[steps[i].loop].parent == HR_NONE)
      joined[steps[i].loop] += hr_program_get_tensor_bytes (
          program, hr_graph_get_node (self->graph, steps[i].node)->outputs[0]);
  memset (self->peaks, 0, hr_graph_get_n_nodes (self->graph) * sizeof (guint64));
  self->peak = 0;
  /* Backwards, so that a rebuilt tensor counts for the node that reads it. */
  for (guint i = n_steps; i-- > 0;)
    {
      guint64 bytes =
          steps[i].live_bytes + (steps[i].kind == HR_STEP_WRITE ? joined[steps[i].loop] : 0);

      node = steps[i].rebuilt ? node : steps[i].node;
      self->peaks[node] = MAX (self->peaks[node], bytes);
      self->peak = MAX (self->peak, bytes);
    }
  time_chunks (self, program);
  return TRUE;
}

static guint64
get_family_peak (const Tuner *self, const Family *family)
{
  guint64 peak = 0;

  for (guint node = family->first; node <= family->last; node++)
    peak = MAX (peak, self->peaks[node]);
  return peak;
}

/* Weighs the plan as it stands, for each family. */
static gboolean
settle (Tuner *self, GError **error)
{
  if (!weigh (self, self->plan, error))
    return FALSE;
  for (guint i = 0; i < self->families->len; i++)
    g_array_index (self->families, Family, i).peak =
        get_family_peak (self, &g_array_index (self->families, Family, i));
  return TRUE;
}

/* Switches off, or else doubles, region @round of each family where its peak stays under @limit or
 * does not rise. Returns whether any changed. */
static gboolean
try_round (Tuner *self, guint round, gboolean switches_off, guint64 limit)
{
  g_autoptr (HrPlan) trial = hr_plan_dup (self->plan);
  gboolean tries = FALSE, changed = FALSE;

  for (guint i = 0; i < self->families->len; i++)
    {
      const GArray *regions = g_array_index (self->families, Family, i).regions;
      HrRegion *region = round < regions->len
                             ? hr_plan_get_region (trial, g_array_index (regions, guint, round))
                             : NULL;

      if (region == NULL || region->disabled ||
          (!switches_off && self->seconds[g_array_index (regions, guint, round)] >= ENOUGH_SECONDS))
        continue;
      region->disabled = switches_off;
      region->size *= switches_off ? 1 : 2;
      tries = TRUE;
    }
  if (!tries || !weigh (self, trial, NULL))
    return FALSE;
  for (guint i = 0; i < self->families->len; i++)
    {
      const Family *family = &g_array_index (self->families, Family, i);
      guint index =
          round < family->regions->len ? g_array_index (family->regions, guint, round) : HR_NONE;
      HrRegion *region = index != HR_NONE ? hr_plan_get_region (self->plan, index) : NULL;

      if (region == NULL || get_family_peak (self, family) > MAX (limit, family->peak))
        continue;
      changed |= region->size != hr_plan_get_region (trial, index)->size ||
                 region->disabled != hr_plan_get_region (trial, index)->disabled;
      region->size = hr_plan_get_region (trial, index)->size;
      region->disabled = hr_plan_get_region (trial, index)->disabled;
    }
  return settle (self, NULL) && changed;
}

static void
switch_off_regions (Tuner *self, guint64 limit)
{
  for (guint round = 0; round < self->n_rounds; round++)
    try_round (self, round, TRUE, limit);
}

static void
grow_chunks (Tuner *self, guint64 limit)
{
  for (gboolean changed = TRUE; changed;)
    {
      changed = FALSE;
      for (guint round = 0; round < self->n_rounds; round++)
        changed |= try_round (self, round, FALSE, limit);
    }
}

static guint
count_enabled (const HrPlan *plan)
{
  guint count = 0;

  for (guint i = 0; i < plan->regions->len; i++)
    count += !hr_plan_get_region (plan, i)->disabled;
  return count;
}

gboolean
hr_tune_for_onnxruntime (HrGraph *graph, HrPlan *plan, GPtrArray *notes, const HrProgress *progress,
                         GError **error)
{
  g_autoptr (HrStopScope) scope G_GNUC_UNUSED = hr_stop_scope_new (progress);
  g_autoptr (HrPlan) sizes = NULL;
  g_autoptr (GArray) families = g_array_new (FALSE, FALSE, sizeof (Family));
  g_autofree guint64 *peaks = g_new (guint64, hr_graph_get_n_nodes (graph) + 1);
  g_autofree double *seconds = g_new (double, plan->regions->len + 1);
  Tuner self = { graph, plan, families, 0, peaks, seconds };
  guint n_dropped = count_enabled (plan);
  guint64 original, limit;

  g_array_set_clear_func (families, family_clear);
  g_clear_pointer (&plan->device, g_free);
  /* The runtime's threads share one chunk. */
  for (guint i = 0; i < plan->regions->len; i++)
    hr_plan_get_region (plan, i)->lanes = 1;
  find_families (&self);
  sizes = hr_plan_dup_sizes (plan);
  if (!weigh (&self, sizes, error))
    return FALSE;
  original = self.peak;
  if (!settle (&self, error))
    return FALSE;

  switch_off_regions (&self, 0);
  limit = (guint64) CLAMP (SHARE_OF_ORIGINAL * (double) original, LEAST_RISE * (double) self.peak,
                           MOST_RISE * (double) self.peak);
  limit = plan->budget > 0 ? plan->budget : MAX (limit, SMALLEST_PEAK);
  switch_off_regions (&self, limit);
  grow_chunks (&self, limit);
  switch_off_regions (&self, limit);

  n_dropped -= count_enabled (plan);
  if (n_dropped > 0)
    g_ptr_array_add (
        notes,
        g_strdup_printf (g_dngettext (GETTEXT_PACKAGE,
                                      "Left out %u region that would not pay in ONNX Runtime at "
                                      "these sizes; exporting all regions keeps it.",
                                      "Left out %u regions that would not pay in ONNX Runtime at "
                                      "these sizes; exporting all regions keeps them.",
                                      n_dropped),
                         n_dropped));
  return !hr_progress_is_cancelled (progress, error);
}
