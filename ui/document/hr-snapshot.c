#include "ui/document/hr-snapshot.h"

#include "engine/base/hr-error.h"
#include "engine/graph/hr-unknown-sizes.h"
#include "engine/search/hr-regions.h"
#include "ui/document/hr-plan-compare.h"

/* Regions that repeat nothing are each compared with this many others at most. */
#define MAX_LEADERS_TRIED 64

static guint
find_producer (const HrGraph *graph, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);

  return tensor != NULL ? tensor->producer : HR_NONE;
}

static guint64
find_most_alive (const HrProgram *program, const HrRegionInfo *region)
{
  guint n_steps;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);
  guint64 most = 0;

  for (guint node = region->first; node <= region->last; node++)
    {
      guint step = hr_program_find_step (program, node);

      if (step != HR_NONE && !steps[step].rebuilt)
        most = MAX (most, steps[step].live_bytes);
    }
  return most;
}

/* Outer regions come before those nested in them. */
static int
compare_regions (gconstpointer a, gconstpointer b)
{
  const HrRegionInfo *left = *(HrRegionInfo *const *) a, *right = *(HrRegionInfo *const *) b;

  if (left->first != right->first)
    return left->first < right->first ? -1 : 1;
  if (left->last != right->last)
    return left->last > right->last ? -1 : 1;
  return (left > right) - (left < right);
}

static void
find_parents (HrSnapshot *self)
{
  g_autoptr (GPtrArray) sorted = g_ptr_array_new ();
  guint around = HR_NONE;

  for (guint i = 0; i < self->plan->regions->len; i++)
    if (self->regions[i].first != HR_NONE)
      g_ptr_array_add (sorted, &self->regions[i]);
  g_ptr_array_sort (sorted, compare_regions);
  for (guint i = 0; i < sorted->len; i++)
    {
      HrRegionInfo *info = sorted->pdata[i];

      while (around != HR_NONE && self->regions[around].last < info->last)
        around = self->regions[around].parent;
      info->parent = around;
      around = info - self->regions;
    }
}

static guint
find_leader (HrSnapshot *self, guint index, GArray *leaders)
{
  for (guint tried = 0; tried < MIN (leaders->len, MAX_LEADERS_TRIED); tried++)
    {
      guint leader = g_array_index (leaders, guint, leaders->len - 1 - tried);

      if (hr_region_is_repeat (self->graph, hr_plan_get_region (self->plan, leader),
                               hr_plan_get_region (self->plan, index)))
        return leader;
    }
  g_array_append_val (leaders, index);
  return index;
}

static void
describe_regions (HrSnapshot *self)
{
  g_autoptr (GArray) leaders = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (HrAxisNamer) namer = hr_axis_namer_new (self->graph);

  self->regions = g_new0 (HrRegionInfo, self->plan->regions->len);
  for (guint i = 0; i < self->plan->regions->len; i++)
    {
      const HrRegion *region = hr_plan_get_region (self->plan, i);
      HrRegionInfo *info = &self->regions[i];

      info->first = find_producer (self->graph, region->from);
      info->last = find_producer (self->graph, region->to);
      info->parent = HR_NONE;
      info->leader = i;
      if (info->last == HR_NONE || info->first > info->last)
        {
          info->first = info->last = HR_NONE;
          info->module = g_strdup ("");
          info->axis_name = g_strdup_printf (_ ("axis %d"), region->axis);
          continue;
        }
      info->leader = find_leader (self, i, leaders);
      info->module = hr_region_dup_module (self->graph, region);
      info->axis_name = hr_axis_namer_dup_name (namer, region, &info->extent);
      info->bytes_before = find_most_alive (self->baseline, info);
      info->bytes_after = find_most_alive (hr_snapshot_get_program (self), info);
    }
  find_parents (self);
}

static void
describe_kinds (HrSnapshot *self)
{
  self->purposes = hr_graph_dup_purposes (self->graph);
  self->baseline_mixes = hr_program_dup_mixes (self->baseline, self->purposes);
  self->mixes = self->planned != NULL ? hr_program_dup_mixes (self->planned, self->purposes)
                                      : self->baseline_mixes;
}

/* A plan that one device refuses is refused for all. */
static gboolean
build_devices (HrSnapshot *self, const HrPlan *sizes, const HrSnapshot *previous, GError **error)
{
  g_autoptr (GError) refusal = NULL;

  if (previous != NULL && previous->refusal == NULL &&
      hr_plan_same_program (previous->plan, self->plan))
    self->devices = g_ptr_array_ref (previous->devices);
  else if (self->planned != NULL)
    self->devices = hr_devices_build_programs (self->graph, self->plan, &self->options, &refusal);
  if (refusal != NULL)
    {
      self->refusal = g_strdup (refusal->message);
      g_clear_pointer (&self->planned, hr_program_unref);
    }
  if (self->devices == NULL)
    self->devices = hr_devices_build_programs (self->graph, sizes, &self->options, error);
  return self->devices != NULL;
}

static HrProgram *
build_original (const HrSnapshot *self, const HrSnapshot *previous, GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_dup_original (self->plan);
  g_autoptr (HrGraph) graph = NULL;

  if (!hr_plan_has_own_form (self->plan) || hr_snapshot_get_share (self) != NULL)
    return hr_program_ref (self->baseline);
  if (previous != NULL && previous->baseline == self->baseline)
    return hr_program_ref (previous->original);
  graph = hr_program_cache_bind (self->cache, hr_graph_get_model (self->graph), plan, error);
  return graph != NULL ? hr_program_cache_compile (self->cache, graph, plan, &self->options, error)
                       : NULL;
}

/* @previous is NULL, or has the same options, and the same graph or another device's. */
static HrSnapshot *
build (HrProgramCache *cache, HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
       const HrSnapshot *previous, GError **error)
{
  g_autoptr (HrSnapshot) self = g_atomic_rc_box_new0 (HrSnapshot);
  g_autoptr (HrPlan) sizes = NULL;
  g_autoptr (GError) refusal = NULL;
  gboolean same_graph = previous != NULL && previous->graph == graph;

  self->cache = hr_program_cache_ref (cache);
  self->graph = hr_graph_ref (graph);
  self->plan = plan != NULL ? hr_plan_dup (plan) : hr_plan_new ();
  if (options != NULL)
    self->options = *options;
  sizes = hr_plan_dup_sizes (self->plan);
  if (same_graph && hr_plan_same_baseline (previous->plan, self->plan))
    self->baseline = hr_program_ref (previous->baseline);
  else
    self->baseline = hr_program_cache_compile (cache, graph, sizes, &self->options, error);
  if (self->baseline == NULL || (self->original = build_original (self, previous, error)) == NULL)
    return NULL;

  if (same_graph && previous->planned != NULL && hr_plan_same_program (previous->plan, self->plan))
    self->planned = hr_program_ref (previous->planned);
  else if (!hr_plan_is_baseline (self->plan))
    self->planned = hr_program_cache_compile (cache, graph, self->plan, &self->options, &refusal);
  if (refusal != NULL)
    self->refusal = g_strdup (refusal->message);
  if (hr_snapshot_get_share (self) != NULL && !build_devices (self, sizes, previous, error))
    return NULL;
  if (hr_shard_plan_is_enabled (&self->plan->sharding))
    hr_shard_plan_find_parallel (&self->plan->sharding, hr_graph_get_whole (graph), &self->mesh,
                                 self->kinds);
  self->unknown_sizes = hr_graph_explain_unknown_sizes (hr_graph_get_whole (graph));
  describe_kinds (self);
  describe_regions (self);
  return g_steal_pointer (&self);
}

HrSnapshot *
hr_snapshot_new_for_graph (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                           GError **error)
{
  g_autoptr (HrProgramCache) cache = hr_program_cache_new (HR_PROGRAM_CACHE_CAPACITY);

  return build (cache, graph, plan, options, NULL, error);
}

HrSnapshot *
hr_snapshot_new_for_programs (HrProgram *baseline, HrProgram *planned, const HrPlan *plan,
                              const HrProgramOptions *options)
{
  HrSnapshot *self = g_atomic_rc_box_new0 (HrSnapshot);

  self->graph = hr_graph_ref (hr_program_get_graph (baseline));
  self->plan = plan != NULL ? hr_plan_dup (plan) : hr_plan_new ();
  self->options = options != NULL ? *options : (HrProgramOptions){ 0 };
  self->baseline = hr_program_ref (baseline);
  self->original = hr_program_ref (baseline);
  self->planned = planned != NULL ? hr_program_ref (planned) : NULL;
  describe_kinds (self);
  describe_regions (self);
  return self;
}

HrSnapshot *
hr_snapshot_new (HrModel *model, const HrPlan *plan, const HrProgramOptions *options,
                 const HrSnapshot *previous, GError **error)
{
  g_autoptr (HrProgramCache) cache = previous != NULL && previous->cache != NULL
                                         ? hr_program_cache_ref (previous->cache)
                                         : hr_program_cache_new (HR_PROGRAM_CACHE_CAPACITY);
  gboolean same_sizes = previous != NULL && plan != NULL &&
                        hr_graph_get_model (previous->graph) == model &&
                        hr_plan_same_sizes (previous->plan, plan);
  gboolean same_options =
      same_sizes && options != NULL && hr_program_options_equal (&previous->options, options);
  g_autoptr (HrGraph) whole = same_sizes ? hr_graph_ref (hr_graph_get_whole (previous->graph))
                                         : hr_program_cache_bind (cache, model, plan, error);
  g_autoptr (HrGraph) graph = NULL;
  g_autoptr (GError) refusal = NULL;
  HrSnapshot *self;

  if (whole == NULL)
    return NULL;
  if (same_sizes && previous->devices != NULL &&
      previous->plan->sharding.device == plan->sharding.device)
    graph = hr_graph_ref (previous->graph);
  else if (plan != NULL)
    graph = hr_program_cache_shard (cache, whole, &plan->sharding, &refusal);
  self = build (cache, graph != NULL ? graph : whole, plan, options, same_options ? previous : NULL,
                error);
  if (self != NULL && refusal != NULL)
    {
      g_free (self->refusal);
      self->refusal = g_strdup (refusal->message);
    }
  return self;
}

HrSnapshot *
hr_snapshot_ref (HrSnapshot *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
snapshot_clear (gpointer data)
{
  HrSnapshot *self = data;

  for (guint i = 0; self->regions != NULL && i < self->plan->regions->len; i++)
    {
      g_free (self->regions[i].module);
      g_free (self->regions[i].axis_name);
    }
  g_free (self->regions);
  g_free (self->purposes);
  if (self->mixes != self->baseline_mixes)
    g_free (self->mixes);
  g_free (self->baseline_mixes);
  g_clear_pointer (&self->devices, g_ptr_array_unref);
  g_free (self->refusal);
  g_free (self->unknown_sizes);
  g_clear_pointer (&self->planned, hr_program_unref);
  g_clear_pointer (&self->baseline, hr_program_unref);
  g_clear_pointer (&self->original, hr_program_unref);
  hr_plan_free (self->plan);
  hr_graph_unref (self->graph);
  g_clear_pointer (&self->cache, hr_program_cache_unref);
}

void
hr_snapshot_unref (HrSnapshot *self)
{
  g_atomic_rc_box_release_full (self, snapshot_clear);
}

HrSizeKind
hr_snapshot_get_size_kind (const HrSnapshot *self)
{
  HrSizeKind kind = HR_SIZE_EXACT;

  for (guint i = 0; i < hr_snapshot_get_n_devices (self); i++)
    kind = MAX (kind, hr_program_get_size_kind (hr_snapshot_get_device (self, i)));
  return kind;
}

/* Not through the cache, which is for plans that were shown. */
gboolean
hr_snapshot_weigh_plan (const HrSnapshot *self, const HrPlan *plan, gint64 *growth)
{
  g_autoptr (HrProgram) other = NULL;

  if (self->refusal != NULL)
    return FALSE;
  other = hr_plan_is_baseline (plan) ? hr_program_ref (self->baseline)
                                     : hr_program_new (self->graph, plan, &self->options, NULL);
  if (other == NULL)
    return FALSE;
  *growth = (gint64) hr_program_get_arena_bytes (other) -
            (gint64) hr_program_get_arena_bytes (hr_snapshot_get_program (self));
  return TRUE;
}

char *
hr_snapshot_describe_region (const HrSnapshot *self, guint region)
{
  const HrRegion *split = hr_plan_get_region (self->plan, region);

  /* Translators: an axis's name, and the positions of it in one chunk. */
  return g_strdup_printf (split->accumulate ? _ ("%s by %lld, accumulated") : _ ("%s by %lld"),
                          self->regions[region].axis_name, (long long) split->size);
}
