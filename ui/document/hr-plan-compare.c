#include "ui/document/hr-plan-compare.h"

static gboolean
same_names (const GPtrArray *a, const GPtrArray *b)
{
  if (a->len != b->len)
    return FALSE;
  for (guint i = 0; i < a->len; i++)
    if (!g_str_equal (a->pdata[i], b->pdata[i]))
      return FALSE;
  return TRUE;
}

static gboolean
same_split (const HrRegion *a, const HrRegion *b)
{
  return a->axis == b->axis && a->accumulate == b->accumulate && a->carries == b->carries &&
         g_str_equal (a->to, b->to) && g_str_equal (a->from, b->from);
}

static gboolean
same_request (const HrPlan *a, const HrPlan *b)
{
  if (a->dims->len != b->dims->len || a->shapes->len != b->shapes->len)
    return FALSE;
  for (guint i = 0; i < a->dims->len; i++)
    {
      const HrPlanDim *left = &g_array_index (a->dims, HrPlanDim, i),
                      *right = &g_array_index (b->dims, HrPlanDim, i);

      if (left->size != right->size || !g_str_equal (left->name, right->name))
        return FALSE;
    }
  for (guint i = 0; i < a->shapes->len; i++)
    {
      const HrPlanShape *left = &g_array_index (a->shapes, HrPlanShape, i),
                        *right = &g_array_index (b->shapes, HrPlanShape, i);

      if (!hr_shape_equal (&left->shape, &right->shape) || !g_str_equal (left->input, right->input))
        return FALSE;
    }
  if (a->training.enabled != b->training.enabled ||
      (a->training.enabled && a->runtime != b->runtime) ||
      !hr_shard_plan_equal (&a->sharding, &b->sharding))
    return FALSE;
  return same_names (a->outputs, b->outputs) && same_names (a->dropped, b->dropped) &&
         same_names (a->slices, b->slices) && same_names (a->training.only, b->training.only) &&
         same_names (a->weight_inputs, b->weight_inputs) && a->training.loss == b->training.loss &&
         same_names (a->training.frozen, b->training.frozen) &&
         same_names (a->training.probes, b->training.probes);
}

gboolean
hr_plan_same_sizes (const HrPlan *a, const HrPlan *b)
{
  return same_request (a, b) && a->gathers == b->gathers &&
         hr_plan_streams (a) == hr_plan_streams (b);
}

gboolean
hr_plan_same_baseline (const HrPlan *a, const HrPlan *b)
{
  return hr_plan_same_sizes (a, b) && hr_plan_same_problem (a, b);
}

gboolean
hr_plan_same_problem (const HrPlan *a, const HrPlan *b)
{
  return same_request (a, b) && a->threads == b->threads && a->runtime == b->runtime &&
         a->training.optimiser == b->training.optimiser && g_strcmp0 (a->device, b->device) == 0;
}

gboolean
hr_plan_same_program (const HrPlan *a, const HrPlan *b)
{
  if (!hr_plan_same_baseline (a, b) || a->regions->len != b->regions->len)
    return FALSE;
  for (guint i = 0; i < a->regions->len; i++)
    {
      const HrRegion *left = hr_plan_get_region (a, i), *right = hr_plan_get_region (b, i);

      if (!same_split (left, right) || left->size != right->size || left->lanes != right->lanes ||
          left->disabled != right->disabled)
        return FALSE;
    }
  for (guint i = 0; i < MIN (a->recomputed->len, b->recomputed->len); i++)
    if (!g_str_equal (hr_plan_get_recompute (a, i)->from, hr_plan_get_recompute (b, i)->from) ||
        !g_str_equal (hr_plan_get_recompute (a, i)->to, hr_plan_get_recompute (b, i)->to))
      return FALSE;
  return a->recomputed->len == b->recomputed->len && same_names (a->rebuilt, b->rebuilt);
}

gboolean
hr_plan_same_regions (const HrPlan *a, const HrPlan *b)
{
  if (!hr_plan_same_program (a, b))
    return FALSE;
  for (guint i = 0; i < a->regions->len; i++)
    if (hr_plan_get_region (a, i)->pinned != hr_plan_get_region (b, i)->pinned)
      return FALSE;
  return TRUE;
}

gboolean
hr_plan_is_baseline (const HrPlan *self)
{
  for (guint i = 0; i < self->regions->len; i++)
    if (!hr_plan_get_region (self, i)->disabled)
      return FALSE;
  return self->rebuilt->len + self->recomputed->len == 0 && !hr_plan_has_own_form (self);
}

guint
hr_plan_find_region (const HrPlan *self, const HrRegion *region)
{
  for (guint i = 0; i < self->regions->len; i++)
    if (same_split (hr_plan_get_region (self, i), region))
      return i;
  return HR_NONE;
}

gboolean
hr_program_options_equal (const HrProgramOptions *a, const HrProgramOptions *b)
{
  return a->naive == b->naive && a->no_views == b->no_views && a->no_in_place == b->no_in_place &&
         a->no_reordering == b->no_reordering && a->precision == b->precision &&
         a->uncalibrated == b->uncalibrated;
}
