#include "engine/plan/hr-plan.h"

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
  self->outputs = g_ptr_array_new_with_free_func (g_free);
  self->rebuilt = g_ptr_array_new_with_free_func (g_free);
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
  for (guint i = 0; i < self->outputs->len; i++)
    g_ptr_array_add (copy->outputs, g_strdup (self->outputs->pdata[i]));
  copy->device = g_strdup (self->device);
  copy->threads = self->threads;
  copy->budget = self->budget;
  return copy;
}

HrPlan *
hr_plan_dup (const HrPlan *self)
{
  HrPlan *copy = hr_plan_dup_sizes (self);

  for (guint i = 0; i < self->regions->len; i++)
    hr_plan_add_region (copy, hr_plan_get_region (self, i));
  for (guint i = 0; i < self->rebuilt->len; i++)
    g_ptr_array_add (copy->rebuilt, g_strdup (self->rebuilt->pdata[i]));
  return copy;
}

void
hr_plan_free (HrPlan *self)
{
  g_array_unref (self->dims);
  g_array_unref (self->shapes);
  g_array_unref (self->regions);
  g_ptr_array_unref (self->outputs);
  g_ptr_array_unref (self->rebuilt);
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
  guint index;
  gboolean found = g_ptr_array_find_with_equal_func (self->rebuilt, tensor, g_str_equal, &index);

  if (rebuilt && !found)
    g_ptr_array_add (self->rebuilt, g_strdup (tensor));
  else if (!rebuilt && found)
    g_ptr_array_remove_index (self->rebuilt, index);
}
