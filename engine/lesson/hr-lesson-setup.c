#include "engine/lesson/hr-lesson-setup.h"

#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/devices/hr-cards.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/search/hr-devices.h"

static gboolean
read_saving (const HrJsonPlace *place, const char *key, gboolean *is_off)
{
  gboolean is_on;

  *is_off = json_is_false (hr_json_look_up (place, key));
  return hr_json_read_flag (place, key, &is_on);
}

static gboolean
read_options (const HrJsonPlace *place, HrProgramOptions *options)
{
  static const char *const names[] = { "stored", "float16", "bfloat16", NULL };
  static const HrDtype precisions[] = { HR_DTYPE_UNKNOWN, HR_F16, HR_BF16 };
  guint choice;

  if (!read_saving (place, "views", &options->no_views) ||
      !read_saving (place, "in_place", &options->no_in_place) ||
      !read_saving (place, "reordering", &options->no_reordering) ||
      !hr_json_read_choice (place, "precision", names, &choice))
    return FALSE;
  options->precision = precisions[choice];
  options->uncalibrated = TRUE;
  return TRUE;
}

static gboolean
read_kinds (const HrJsonPlace *place, HrLessonSetup *self)
{
  json_t *list;

  if (!hr_json_read_list (place, "parallel", FALSE, &list))
    return FALSE;
  self->has_kinds = list != NULL;
  if (list != NULL && json_array_size (list) != (gsize) self->plan->sharding.mesh.rank)
    return hr_json_refuse (place, "parallel", list,
                           _ ("%s must have an entry for each axis of the mesh, not %s"));
  for (gsize axis = 0; axis < json_array_size (list); axis++)
    {
      const char *name = json_string_value (json_array_get (list, axis));
      guint kind = 0;

      while (hr_parallel_names[kind] != NULL && g_strcmp0 (hr_parallel_names[kind], name) != 0)
        kind++;
      if (hr_parallel_names[kind] == NULL)
        return hr_json_refuse (place, "parallel", list, _ ("%s cannot be %s"));
      self->kinds[axis] = (HrParallel) kind;
    }
  return TRUE;
}

static gboolean
read_card (const HrJsonPlace *place, HrPlan *plan)
{
  const char *name = NULL;
  HrDeviceInfo card;

  if (!hr_json_read_text (place, "card", FALSE, &name) ||
      (name != NULL && !hr_card_find (name, &card, place->error)))
    return FALSE;
  plan->device = name != NULL ? g_strdup (card.name) : NULL;
  return TRUE;
}

static gboolean
read_trace (const HrJsonPlace *place, HrPool *pool, const char *folder, HrLessonSetup *self)
{
  const char *name = NULL;
  g_autofree char *path = NULL;

  if (!hr_json_read_text (place, "trace", FALSE, &name))
    return FALSE;
  if (name == NULL)
    return TRUE;
  path = g_canonicalize_filename (name, folder);
  self->profile = hr_profile_read (path, place->error);
  return self->profile != NULL &&
         hr_pool_adopt (pool, self->profile, (GDestroyNotify) hr_profile_unref);
}

HrLessonSetup *
hr_lesson_setup_read (const HrJsonPlace *place, HrPool *pool, const char *folder, const char *key,
                      json_t *base)
{
  HrLessonSetup *self = hr_pool_new0 (pool, HrLessonSetup, 1);
  g_autoptr (json_t) merged = base != NULL ? json_deep_copy (base) : json_object ();
  g_auto (HrJsonPlace) inner = hr_json_place_enter (place, key);

  self->plan = hr_pool_adopt (pool, hr_plan_new (), (GDestroyNotify) hr_plan_free);
  if (!hr_json_read_object (place, key, &inner.object) ||
      !hr_json_check_keys (
          &inner, "dims shapes outputs regions rebuilt training recompute sharding views "
                  "in_place reordering precision parallel find_plan with_weights drop slices "
                  "gather_statistics stream_weights runtime card trace"))
    return NULL;
  if (inner.object != NULL)
    json_object_update_recursive (merged, inner.object);
  inner.object = merged;
  if (!hr_plan_read_keys (&inner, self->plan) || !read_options (&inner, &self->options) ||
      !read_kinds (&inner, self) || !read_card (&inner, self->plan) ||
      !read_trace (&inner, pool, folder, self) ||
      !hr_json_read_flag (&inner, "with_weights", &self->counts_weights) ||
      !hr_json_read_bytes (&inner, "find_plan", &self->search_budget))
    return NULL;
  self->plan->threads = HR_LESSON_THREADS;
  return self;
}

HrPlan *
hr_lesson_setup_resolve (const HrLessonSetup *self, HrModel *model, const HrProgress *progress,
                         GError **error)
{
  HrSearchOptions options = { HR_GOAL_BUDGET, self->search_budget, self->options };
  g_autoptr (HrPlan) plan = hr_plan_dup (self->plan);
  g_autoptr (HrGraph) whole = hr_bind (model, plan, NULL, error), graph = NULL;
  g_autoptr (HrSearchResult) found = NULL;

  if (whole == NULL || (self->has_kinds && !hr_shard_plan_set_parallel (&plan->sharding, whole,
                                                                        &self->plan->sharding.mesh,
                                                                        self->kinds, error)))
    return NULL;
  if (self->search_budget == 0)
    return g_steal_pointer (&plan);
  graph = hr_shard (whole, &plan->sharding, error);
  if (graph == NULL)
    return NULL;
  if (hr_graph_get_share (graph) != NULL)
    found = hr_devices_search (graph, plan, &options, self->counts_weights, progress, error);
  else
    {
      g_autoptr (HrProgram) baseline =
          self->counts_weights ? hr_program_new (graph, plan, &self->options, NULL) : NULL;

      if (baseline != NULL)
        {
          options.holds_inputs = TRUE;
          options.total_budget = options.budget;
          options.budget -= MIN (options.budget - 1, hr_program_get_resting_bytes (baseline));
        }
      found = hr_search_forms (graph, plan, &options, progress, error);
    }
  return found != NULL && !hr_progress_is_cancelled (progress, error)
             ? hr_plan_dup (found->best.plan)
             : NULL;
}

HrReading *
hr_lesson_setup_measure (const HrLessonSetup *self, HrModel *model, const HrProgress *progress,
                         GError **error)
{
  g_autoptr (HrPlan) plan = hr_lesson_setup_resolve (self, model, progress, error);

  return plan != NULL
             ? hr_reading_new (&(HrAttempt){ model, plan, self->options }, self->profile, error)
             : NULL;
}
