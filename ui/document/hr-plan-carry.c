#include "ui/document/hr-plan-carry.h"

#include "engine/base/hr-error.h"

/* The parts are numbered: rebuilt tensors, which a region may need, then ranges, then regions. */
typedef struct
{
  const HrPlan *plan;
  const HrProgramOptions *options;
  const HrProgress *progress;
  HrGraph *graph;
  gboolean *is_kept; /* by part */
  char **reason;
} Carrier;

static guint
count_parts (const HrPlan *plan)
{
  return plan->rebuilt->len + plan->recomputed->len + plan->regions->len;
}

static guint
count_training_parts (const HrPlan *plan)
{
  return plan->recomputed->len + plan->training.frozen->len + plan->training.only->len +
         plan->training.probes->len;
}

gboolean
hr_plan_has_parts (const HrPlan *self)
{
  return count_parts (self) + count_training_parts (self) > 0;
}

static HrPlan *
dup_kept (const Carrier *self)
{
  HrPlan *kept = hr_plan_dup_sizes (self->plan);
  const gboolean *is_kept = self->is_kept;

  for (guint i = 0; i < self->plan->rebuilt->len; i++)
    if (*is_kept++)
      g_ptr_array_add (kept->rebuilt, g_strdup (self->plan->rebuilt->pdata[i]));
  for (guint i = 0; i < self->plan->recomputed->len; i++)
    if (*is_kept++)
      hr_plan_add_recompute (kept, hr_plan_get_recompute (self->plan, i));
  for (guint i = 0; i < self->plan->regions->len; i++)
    if (*is_kept++)
      hr_plan_add_region (kept, hr_plan_get_region (self->plan, i));
  return kept;
}

static gboolean
compiles (const Carrier *self, GError **error)
{
  g_autoptr (HrPlan) kept = dup_kept (self);
  g_autoptr (GPtrArray) programs =
      hr_devices_build_programs (self->graph, kept, self->options, error);

  return programs != NULL;
}

/* Tries the parts together and then by halves, so that a few that are refused cost few programs. */
static void
keep_what_applies (Carrier *self, guint first, guint end)
{
  g_autoptr (GError) refusal = NULL;

  if (first == end || hr_progress_is_cancelled (self->progress, NULL))
    return;
  for (guint i = first; i < end; i++)
    self->is_kept[i] = TRUE;
  if (compiles (self, &refusal))
    return;
  for (guint i = first; i < end; i++)
    self->is_kept[i] = FALSE;
  if (end - first > 1)
    {
      keep_what_applies (self, first, (first + end) / 2);
      keep_what_applies (self, (first + end) / 2, end);
    }
  else if (*self->reason == NULL)
    *self->reason = g_strdup (refusal->message);
}

/* The first device's, or the whole one if the sharding is refused. NULL if there is none. */
static HrGraph *
dup_graph (HrPlan *plan, const HrSnapshot *snapshot)
{
  g_autoptr (HrGraph) whole =
      hr_program_cache_bind (snapshot->cache, hr_graph_get_model (snapshot->graph), plan, NULL);
  HrGraph *own;

  if (whole == NULL)
    return NULL;
  plan->sharding.device = 0;
  own = hr_program_cache_shard (snapshot->cache, whole, &plan->sharding, NULL);
  return own != NULL ? own : g_steal_pointer (&whole);
}

HrPlan *
hr_plan_carry (const HrPlan *plan, const HrSnapshot *snapshot, char **reason,
               const HrProgress *progress, GError **error)
{
  g_autoptr (HrPlan) copy = hr_plan_dup (plan);
  g_autofree gboolean *is_kept = g_new0 (gboolean, count_parts (plan) + 1);
  g_autoptr (HrGraph) graph = NULL;
  Carrier self = { copy, &snapshot->options, progress, .is_kept = is_kept, .reason = reason };

  *reason = NULL;
  if (!copy->training.enabled && count_training_parts (copy) > 0)
    {
      g_array_set_size (copy->recomputed, 0);
      g_ptr_array_set_size (copy->training.frozen, 0);
      g_ptr_array_set_size (copy->training.only, 0);
      g_ptr_array_set_size (copy->training.probes, 0);
      *reason = g_strdup (_ ("Recomputing, freezing and probing belong to training."));
    }
  self.graph = graph = dup_graph (copy, snapshot);
  /* If the settings themselves fail, no part is to blame. */
  if (graph == NULL || !compiles (&self, NULL))
    return g_steal_pointer (&copy);
  keep_what_applies (&self, 0, count_parts (copy));
  return hr_progress_is_cancelled (progress, error) ? NULL : dup_kept (&self);
}
