/* A key has its model's or graph's address in it. The value keeps that object alive, so the address
 * cannot come to mean another. */
#include "engine/program/hr-program-cache.h"

#include "engine/bind/hr-bind.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/shard/hr-sharding.h"
#include "engine/train/hr-backward.h"

struct _HrProgramCache
{
  GMutex lock; /* never held while compiling */
  HrLru *graphs, *programs;
};

HrProgramCache *
hr_program_cache_new (guint capacity)
{
  HrProgramCache *self = g_atomic_rc_box_new0 (HrProgramCache);

  g_mutex_init (&self->lock);
  self->graphs = hr_lru_new (capacity / 2, (GDestroyNotify) hr_graph_unref);
  self->programs = hr_lru_new (capacity, (GDestroyNotify) hr_program_unref);
  return self;
}

HrProgramCache *
hr_program_cache_ref (HrProgramCache *self)
{
  return g_atomic_rc_box_acquire (self);
}

static void
cache_finalize (gpointer data)
{
  HrProgramCache *self = data;

  hr_lru_free (self->programs);
  hr_lru_free (self->graphs);
  g_mutex_clear (&self->lock);
}

void
hr_program_cache_unref (HrProgramCache *self)
{
  g_atomic_rc_box_release_full (self, cache_finalize);
}

static int
compare_dims (gconstpointer a, gconstpointer b)
{
  return strcmp (((const HrPlanDim *) a)->name, ((const HrPlanDim *) b)->name);
}

char *
hr_program_dup_key (const HrPlan *plan, const HrProgramOptions *options)
{
  g_autoptr (HrPlan) plain = plan != NULL ? hr_plan_dup (plan) : hr_plan_new ();
  HrProgramOptions given = options != NULL ? *options : (HrProgramOptions){ 0 };
  g_autofree char *switches = g_base64_encode ((const guchar *) &given, sizeof given);
  g_autofree char *text = NULL;

  plain->budget = 0;
  g_array_sort (plain->dims, compare_dims);
  for (guint i = 0; i < plain->regions->len; i++)
    hr_plan_get_region (plain, i)->pinned = FALSE;
  text = hr_plan_to_text (plain, NULL, "/", NULL);
  return g_strconcat (switches, text, NULL);
}

static char *
make_key (gconstpointer owner, const HrPlan *plan, const HrProgramOptions *options)
{
  g_autofree char *key = hr_program_dup_key (plan, options);

  return g_strdup_printf ("%p %s", owner, key);
}

/* The forward graph is cached apart, so another loss, freeze or probe makes only the backward one.
 */
static HrGraph *
bind_anew (HrProgramCache *self, HrModel *model, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPlan) inference = NULL;
  g_autoptr (HrGraph) forward = NULL;

  if (plan == NULL || !plan->training.enabled)
    return hr_bind (model, plan, NULL, error);
  inference = hr_plan_dup_sizes (plan);
  inference->training.enabled = FALSE;
  forward = hr_program_cache_bind (self, model, inference, error);
  return forward != NULL ? hr_differentiate (forward, &plan->training, error) : NULL;
}

/* A new reference, or NULL. */
static HrGraph *
find_graph (HrProgramCache *self, const char *key)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);
  HrGraph *graph = hr_lru_find (self->graphs, key);

  return graph != NULL ? hr_graph_ref (graph) : NULL;
}

/* Returns @graph, which may be NULL. */
static HrGraph *
keep_graph (HrProgramCache *self, const char *key, HrGraph *graph)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  if (graph != NULL)
    hr_lru_add (self->graphs, key, hr_graph_ref (graph));
  return graph;
}

HrGraph *
hr_program_cache_bind (HrProgramCache *self, HrModel *model, const HrPlan *plan, GError **error)
{
  g_autoptr (HrPlan) sizes = plan != NULL ? hr_plan_dup_sizes (plan) : hr_plan_new ();
  g_autofree char *key = NULL;
  HrGraph *graph;

  g_clear_pointer (&sizes->device, g_free);
  sizes->streams = hr_plan_streams (sizes);
  sizes->threads = 0;
  sizes->runtime = HR_RUNTIME_ENGINE;
  sizes->sharding.mesh.rank = 0;
  key = make_key (model, sizes, NULL);
  graph = find_graph (self, key);
  return graph != NULL ? graph : keep_graph (self, key, bind_anew (self, model, plan, error));
}

HrGraph *
hr_program_cache_shard (HrProgramCache *self, HrGraph *whole, const HrShardPlan *sharding,
                        GError **error)
{
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autofree char *text = NULL, *key = NULL;
  HrGraph *graph;

  if (!hr_shard_plan_is_enabled (sharding))
    return hr_graph_ref (whole);
  hr_shard_plan_copy (&plan->sharding, sharding);
  text = make_key (whole, plan, NULL);
  key = g_strdup_printf ("%u %s", sharding->device, text);
  graph = find_graph (self, key);
  return graph != NULL ? graph : keep_graph (self, key, hr_shard (whole, sharding, error));
}

HrProgram *
hr_program_cache_compile (HrProgramCache *self, HrGraph *graph, const HrPlan *plan,
                          const HrProgramOptions *options, GError **error)
{
  g_autofree char *key = make_key (graph, plan, options);
  HrProgram *program;

  g_mutex_lock (&self->lock);
  program = hr_lru_find (self->programs, key);
  if (program != NULL)
    hr_program_ref (program);
  g_mutex_unlock (&self->lock);
  if (program != NULL || (program = hr_program_new (graph, plan, options, error)) == NULL)
    return program;
  g_mutex_lock (&self->lock);
  hr_lru_add (self->programs, key, hr_program_ref (program));
  g_mutex_unlock (&self->lock);
  return program;
}

HrLruCounts
hr_program_cache_get_counts (HrProgramCache *self)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&self->lock);

  return hr_lru_get_counts (self->programs);
}

void
hr_program_cache_clear (HrProgramCache *self)
{
  g_mutex_lock (&self->lock);
  hr_lru_clear (self->programs);
  hr_lru_clear (self->graphs);
  g_mutex_unlock (&self->lock);
}
