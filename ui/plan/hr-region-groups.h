/* A plan's regions as a person thinks of them: an outermost region with those nested in it, and
 * all its repeats, is one thing. */
#pragma once

#include "ui/document/hr-snapshot.h"

typedef struct
{
  HrSnapshot *snapshot;
  guint n_levels;  /* regions in one repeat; the outermost is level 0 */
  GArray *regions; /* guint: indices into the snapshot's plan, one repeat after another */
} HrRegionGroup;

/* An array of HrRegionGroup that owns them, those at the highest peaks first. */
GPtrArray *hr_region_groups_new (HrSnapshot *snapshot);
/* The group that has @region, or HR_NONE. @repeat may be NULL. */
guint hr_region_groups_find (const GPtrArray *groups, guint region, guint *repeat);

static inline guint
hr_region_group_get_n_repeats (const HrRegionGroup *self)
{
  return self->regions->len / self->n_levels;
}

static inline guint
hr_region_group_get_region (const HrRegionGroup *self, guint repeat, guint level)
{
  return g_array_index (self->regions, guint, repeat * self->n_levels + level);
}

/* "attention": what a region mostly does. */
const char *hr_snapshot_name_work (const HrSnapshot *snapshot, guint region);
/* "attention, in 12 places". */
char *hr_region_group_dup_title (const HrRegionGroup *self);
/* "repeats differ · pinned", or NULL. */
char *hr_region_group_dup_subtitle (const HrRegionGroup *self);
/* Whether any of it is switched on. */
gboolean hr_region_group_is_enabled (const HrRegionGroup *self);

/* The group's HrRegion pointers in @plan, which may be newer than the snapshot's. HR_NONE stands
 * for every repeat, or every level. */
GPtrArray *hr_region_group_list_in (const HrRegionGroup *self, const HrPlan *plan, guint repeat,
                                    guint level);
void hr_region_group_switch_in (const HrRegionGroup *self, HrPlan *plan, gboolean enabled);
void hr_region_group_remove_from (const HrRegionGroup *self, HrPlan *plan, guint repeat,
                                  guint level);

/* Adds each HrRegion that @plan lacks, and returns how many that is. */
guint hr_plan_add_missing_regions (HrPlan *plan, const GArray *regions);
