#include "engine/plan/hr-plan.h"

const char *const hr_loss_names[] = { "auto", "mean-square", "cross-entropy", NULL };
const char *const hr_optimiser_names[] = { "none", "momentum", "adam", "sharded-adam", NULL };
const char *const hr_runtime_names[] = { "engine", "onnxruntime", "pytorch", NULL };

static void
dim_clear (gpointer data)
{
  g_free (((HrPlanDim *) data)->name);
}

static void
shape_clear (gpointer data)
{
  g_free (((HrPlanShape *) data)->input);
}

static void
region_clear (gpointer data)
{
  HrRegion *region = data;

  g_free (region->from);
  g_free (region->to);
}

static void
recompute_clear (gpointer data)
{
  g_free (((HrRecompute *) data)->from);
  g_free (((HrRecompute *) data)->to);
}

static void
copy_names (GPtrArray *to, const GPtrArray *from)
{
  for (guint i = 0; i < from->len; i++)
    g_ptr_array_add (to, g_strdup (from->pdata[i]));
}

static GArray *
array_new (guint element_size, GDestroyNotify clear)
{
  GArray *array = g_array_new (FALSE, TRUE, element_size);

  g_array_set_clear_func (array, clear);
  return array;
}

HrPlan *
hr_plan_new (void)
{
  HrPlan *self = g_new0 (HrPlan, 1);

  self->dims = array_new (sizeof (HrPlanDim), dim_clear);
  self->shapes = array_new (sizeof (HrPlanShape), shape_clear);
  self->regions = array_new (sizeof (HrRegion), region_clear);
  hr_shard_plan_init (&self->sharding);
  self->outputs = g_ptr_array_new_with_free_func (g_free);
  self->dropped = g_ptr_array_new_with_free_func (g_free);
  self->slices = g_ptr_array_new_with_free_func (g_free);
  self->rebuilt = g_ptr_array_new_with_free_func (g_free);
  self->weight_inputs = g_ptr_array_new_with_free_func (g_free);
  self->training.frozen = g_ptr_array_new_with_free_func (g_free);
  self->training.only = g_ptr_array_new_with_free_func (g_free);
  self->training.probes = g_ptr_array_new_with_free_func (g_free);
  self->recomputed = array_new (sizeof (HrRecompute), recompute_clear);
  return self;
}

HrPlan *
hr_plan_dup_sizes (const HrPlan *self)
{
  HrPlan *copy = hr_plan_new ();

  for (guint i = 0; i < self->dims->len; i++)
    {
      const HrPlanDim *dim = &g_array_index (self->dims, HrPlanDim, i);

      hr_plan_set_dim (copy, dim->name, dim->size);
    }
  for (guint i = 0; i < self->shapes->len; i++)
    {
      const HrPlanShape *shape = &g_array_index (self->shapes, HrPlanShape, i);

      hr_plan_set_shape (copy, shape->input, &shape->shape);
    }
  copy_names (copy->outputs, self->outputs);
  copy_names (copy->dropped, self->dropped);
  copy_names (copy->slices, self->slices);
  copy_names (copy->weight_inputs, self->weight_inputs);
  hr_shard_plan_copy (&copy->sharding, &self->sharding);
  copy->device = g_strdup (self->device);
  copy->threads = self->threads;
  copy->budget = self->budget;
  copy->runtime = self->runtime;
  copy->gathers = self->gathers;
  copy->streams = self->streams;
  copy->spelt_loss = self->spelt_loss;
  copy->training.enabled = self->training.enabled;
  copy->training.loss = self->training.loss;
  copy->training.optimiser = self->training.optimiser;
  copy_names (copy->training.frozen, self->training.frozen);
  copy_names (copy->training.only, self->training.only);
  copy_names (copy->training.probes, self->training.probes);
  return copy;
}

HrPlan *
hr_plan_dup_original (const HrPlan *self)
{
  HrPlan *copy = hr_plan_dup_sizes (self);

  copy->gathers = copy->streams = FALSE;
  return copy;
}

HrPlan *
hr_plan_dup (const HrPlan *self)
{
  HrPlan *copy = hr_plan_dup_sizes (self);

  for (guint i = 0; i < self->regions->len; i++)
    hr_plan_add_region (copy, hr_plan_get_region (self, i));
  copy_names (copy->rebuilt, self->rebuilt);
  for (guint i = 0; i < self->recomputed->len; i++)
    hr_plan_add_recompute (copy, hr_plan_get_recompute (self, i));
  return copy;
}

void
hr_plan_free (HrPlan *self)
{
  g_array_unref (self->dims);
  g_array_unref (self->shapes);
  g_array_unref (self->regions);
  g_ptr_array_unref (self->outputs);
  g_ptr_array_unref (self->dropped);
  g_ptr_array_unref (self->slices);
  g_ptr_array_unref (self->rebuilt);
  g_ptr_array_unref (self->weight_inputs);
  g_ptr_array_unref (self->training.frozen);
  g_ptr_array_unref (self->training.only);
  g_ptr_array_unref (self->training.probes);
  g_array_unref (self->recomputed);
  hr_shard_plan_clear (&self->sharding);
  g_free (self->device);
  g_free (self);
}

void
hr_plan_set_dim (HrPlan *self, const char *name, gint64 size)
{
  HrPlanDim added = { NULL, size };

  for (guint i = 0; i < self->dims->len; i++)
    {
      HrPlanDim *dim = &g_array_index (self->dims, HrPlanDim, i);

      if (g_str_equal (dim->name, name))
        {
          dim->size = size;
          return;
        }
    }
  added.name = g_strdup (name);
  g_array_append_val (self->dims, added);
}

void
hr_plan_set_shape (HrPlan *self, const char *input, const HrShape *shape)
{
  HrPlanShape added = { NULL, *shape };

  for (guint i = 0; i < self->shapes->len; i++)
    {
      HrPlanShape *old = &g_array_index (self->shapes, HrPlanShape, i);

      if (g_str_equal (old->input, input))
        {
          old->shape = *shape;
          return;
        }
    }
  added.input = g_strdup (input);
  g_array_append_val (self->shapes, added);
}

void
hr_plan_add_region (HrPlan *self, const HrRegion *region)
{
  HrRegion copy = *region;

  copy.from = g_strdup (region->from);
  copy.to = g_strdup (region->to);
  g_array_append_val (self->regions, copy);
}

void
hr_plan_set_rebuilt (HrPlan *self, const char *tensor, gboolean rebuilt)
{
  hr_names_set (self->rebuilt, tensor, rebuilt);
}

void
hr_plan_add_recompute (HrPlan *self, const HrRecompute *range)
{
  HrRecompute copy = { g_strdup (range->from), g_strdup (range->to), range->pinned };

  g_array_append_val (self->recomputed, copy);
}

void
hr_names_set (GPtrArray *names, const char *name, gboolean present)
{
  guint index;
  gboolean found = g_ptr_array_find_with_equal_func (names, name, g_str_equal, &index);

  if (present && !found)
    g_ptr_array_add (names, g_strdup (name));
  else if (!present && found)
    g_ptr_array_remove_index (names, index);
}

gboolean
hr_names_have (GPtrArray *names, const char *name)
{
  return g_ptr_array_find_with_equal_func (names, name, g_str_equal, NULL);
}

gboolean
hr_name_matches (const char *pattern, const char *name)
{
  const char *star = NULL, *resume = NULL;

  while (*name != '\0')
    if (*pattern == '*')
      {
        star = ++pattern;
        resume = name;
      }
    else if (*pattern == *name)
      {
        pattern++;
        name++;
      }
    else if (star != NULL)
      {
        pattern = star;
        name = ++resume;
      }
    else
      return FALSE;
  return pattern[strspn (pattern, "*")] == '\0';
}

static void
add_if_inner (GPtrArray *places, char **name)
{
  if (*name != NULL && strchr (*name, '#') != NULL)
    g_ptr_array_add (places, name);
}

GPtrArray *
hr_plan_list_inner_names (const HrPlan *self)
{
  const GPtrArray *lists[] = { self->outputs, self->rebuilt, self->training.probes };
  GPtrArray *places = g_ptr_array_new ();

  for (guint i = 0; i < G_N_ELEMENTS (lists); i++)
    for (guint k = 0; k < lists[i]->len; k++)
      add_if_inner (places, (char **) &lists[i]->pdata[k]);
  for (guint i = 0; i < self->regions->len; i++)
    {
      add_if_inner (places, &hr_plan_get_region (self, i)->from);
      add_if_inner (places, &hr_plan_get_region (self, i)->to);
    }
  for (guint i = 0; i < self->recomputed->len; i++)
    {
      add_if_inner (places, &hr_plan_get_recompute (self, i)->from);
      add_if_inner (places, &hr_plan_get_recompute (self, i)->to);
    }
  for (guint i = 0; i < self->sharding.pins->len; i++)
    {
      add_if_inner (places, &g_array_index (self->sharding.pins, HrShardPin, i).tensor);
      add_if_inner (places, &g_array_index (self->sharding.pins, HrShardPin, i).op);
    }
  return places;
}

void
hr_plan_reset_outputs (HrPlan *self)
{
  g_ptr_array_set_size (self->outputs, 0);
  g_ptr_array_set_size (self->dropped, 0);
  g_ptr_array_set_size (self->slices, 0);
}

gboolean
hr_plan_can_aim_at (const HrPlan *self, HrRuntime runtime)
{
  return runtime == HR_RUNTIME_ENGINE ||
         (!hr_shard_plan_is_enabled (&self->sharding) &&
          (!self->training.enabled || runtime == HR_RUNTIME_PYTORCH));
}

void
hr_plan_aim_at (HrPlan *self, HrRuntime runtime)
{
  self->runtime = hr_plan_can_aim_at (self, runtime) ? runtime : HR_RUNTIME_ENGINE;
}

HrPlan *
hr_plan_dup_for (const HrPlan *self, HrRuntime runtime)
{
  HrPlan *copy = hr_plan_dup (self);

  hr_plan_aim_at (copy, runtime);
  return copy;
}
