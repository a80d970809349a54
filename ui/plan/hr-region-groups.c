#include "ui/plan/hr-region-groups.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/memory/hr-labels.h"
#include "ui/overview/hr-overview.h"

/* In one of so few nodes, even a long region does one kind of work. */
#define SMALL_GRAPH 60

static void
group_free (gpointer data)
{
  HrRegionGroup *self = data;

  hr_snapshot_unref (self->snapshot);
  g_array_unref (self->regions);
  g_free (self);
}

/* Links each outermost region to those in it, in the plan's order. */
static guint *
chain_nested (const HrSnapshot *snapshot)
{
  guint count = snapshot->plan->regions->len;
  guint *next = g_new (guint, count + 1);

  for (guint i = 0; i < count; i++)
    next[i] = HR_NONE;
  for (guint i = count; i-- > 0;)
    {
      guint root = i;

      while (snapshot->regions[root].parent != HR_NONE)
        root = snapshot->regions[root].parent;
      if (root != i)
        {
          next[i] = next[root];
          next[root] = i;
        }
    }
  return next;
}

/* By the memory there without a plan, which stays the same while a region is edited. */
static int
compare_groups (gconstpointer a, gconstpointer b)
{
  const HrRegionGroup *left = *(HrRegionGroup *const *) a, *right = *(HrRegionGroup *const *) b;
  guint64 left_bytes =
      left->snapshot->regions[hr_region_group_get_region (left, 0, 0)].bytes_before;
  guint64 right_bytes =
      right->snapshot->regions[hr_region_group_get_region (right, 0, 0)].bytes_before;

  return (left_bytes < right_bytes) - (left_bytes > right_bytes);
}

const char *
hr_snapshot_name_work (const HrSnapshot *snapshot, guint region)
{
  const HrRegionInfo *info = &snapshot->regions[snapshot->regions[region].leader];
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  for (guint node = info->first; node != HR_NONE && node <= info->last; node++)
    g_array_append_val (nodes, node);
  if (hr_graph_get_n_nodes (snapshot->graph) > SMALL_GRAPH &&
      nodes->len > 0.6 * hr_graph_get_n_nodes (snapshot->graph))
    return _ ("most of the model");
  return hr_nodes_name_work (snapshot, (guint *) (gpointer) nodes->data, nodes->len);
}

/* Regions are alike if they do the same kind of work along the same axis, and their first repeats
 * have chunks of one size. */
static void
append_likeness (GString *text, const HrSnapshot *snapshot, guint region)
{
  const HrRegionInfo *info = &snapshot->regions[region];

  g_string_append_printf (text, "%s %s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d %u\n",
                          hr_snapshot_name_work (snapshot, region), info->axis_name, info->extent,
                          hr_plan_get_region (snapshot->plan, info->leader)->size,
                          hr_plan_get_region (snapshot->plan, region)->accumulate +
                              2 * hr_plan_get_region (snapshot->plan, region)->carries,
                          info->first == HR_NONE ? region + 2 : info->parent != HR_NONE);
}

GPtrArray *
hr_region_groups_new (HrSnapshot *snapshot)
{
  GPtrArray *groups = g_ptr_array_new_with_free_func (group_free);
  g_autoptr (GHashTable) by_leaders = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autofree guint *next = chain_nested (snapshot);

  for (guint root = 0; root < snapshot->plan->regions->len; root++)
    {
      g_autoptr (GString) leaders = NULL;
      HrRegionGroup *group;
      guint n_levels = 0;

      if (snapshot->regions[root].parent != HR_NONE)
        continue;
      leaders = g_string_new (NULL);
      for (guint i = root; i != HR_NONE; i = next[i], n_levels++)
        append_likeness (leaders, snapshot, i);
      group = g_hash_table_lookup (by_leaders, leaders->str);
      if (group == NULL)
        {
          group = g_new (HrRegionGroup, 1);
          *group = (HrRegionGroup){ hr_snapshot_ref (snapshot), n_levels,
                                    g_array_new (FALSE, FALSE, sizeof (guint)) };
          g_ptr_array_add (groups, group);
          g_hash_table_insert (by_leaders, g_strdup (leaders->str), group);
        }
      for (guint i = root; i != HR_NONE; i = next[i])
        g_array_append_val (group->regions, i);
    }
  g_ptr_array_sort (groups, compare_groups);
  return groups;
}

guint
hr_region_groups_find (const GPtrArray *groups, guint region, guint *repeat)
{
  for (guint i = 0; i < groups->len; i++)
    {
      const HrRegionGroup *group = groups->pdata[i];

      for (guint j = 0; j < group->regions->len; j++)
        if (g_array_index (group->regions, guint, j) == region)
          {
            if (repeat != NULL)
              *repeat = j / group->n_levels;
            return i;
          }
    }
  return HR_NONE;
}

char *
hr_region_group_dup_title (const HrRegionGroup *self)
{
  guint root = hr_region_group_get_region (self, 0, 0),
        count = hr_region_group_get_n_repeats (self);
  const char *work = hr_snapshot_name_work (self->snapshot, root);
  g_autofree char *module = hr_label_module (self->snapshot->regions[root].module);

  if (self->snapshot->regions[root].first == HR_NONE)
    return g_strdup (hr_plan_get_region (self->snapshot->plan, root)->to);
  if (count > 1)
    /* Translators: %s is a kind of work, such as “attention”. */
    return g_strdup_printf (
        g_dngettext (GETTEXT_PACKAGE, "%s, in %u place", "%s, in %u places", count), work, count);
  return *module != '\0' ? g_strdup_printf (_ ("%s in %s"), work, module) : g_strdup (work);
}

static gboolean
repeats_differ (const HrRegionGroup *self)
{
  for (guint i = self->n_levels; i < self->regions->len; i++)
    {
      const HrRegion *region =
          hr_plan_get_region (self->snapshot->plan, g_array_index (self->regions, guint, i));
      const HrRegion *first = hr_plan_get_region (
          self->snapshot->plan, hr_region_group_get_region (self, 0, i % self->n_levels));

      if (region->size != first->size || region->disabled != first->disabled)
        return TRUE;
    }
  return FALSE;
}

char *
hr_region_group_dup_subtitle (const HrRegionGroup *self)
{
  const char *pinned =
      hr_plan_get_region (self->snapshot->plan, hr_region_group_get_region (self, 0, 0))->pinned
          ? _ ("pinned")
          : NULL;

  return repeats_differ (self) ? g_strjoin (" · ", _ ("repeats differ"), pinned, NULL)
                               : g_strdup (pinned);
}

gboolean
hr_region_group_is_enabled (const HrRegionGroup *self)
{
  for (guint i = 0; i < self->regions->len; i++)
    if (!hr_plan_get_region (self->snapshot->plan, g_array_index (self->regions, guint, i))
             ->disabled)
      return TRUE;
  return FALSE;
}

/* Where member @i is in @plan; HR_NONE if it is not there, or not asked for. */
static guint
find_member (const HrRegionGroup *self, guint i, const HrPlan *plan, guint repeat, guint level)
{
  if ((repeat != HR_NONE && i / self->n_levels != repeat) ||
      (level != HR_NONE && i % self->n_levels != level))
    return HR_NONE;
  return hr_plan_find_region (
      plan, hr_plan_get_region (self->snapshot->plan, g_array_index (self->regions, guint, i)));
}

GPtrArray *
hr_region_group_list_in (const HrRegionGroup *self, const HrPlan *plan, guint repeat, guint level)
{
  GPtrArray *regions = g_ptr_array_new ();

  for (guint i = 0; i < self->regions->len; i++)
    {
      guint index = find_member (self, i, plan, repeat, level);

      if (index != HR_NONE)
        g_ptr_array_add (regions, hr_plan_get_region (plan, index));
    }
  return regions;
}

void
hr_region_group_switch_in (const HrRegionGroup *self, HrPlan *plan, gboolean enabled)
{
  g_autoptr (GPtrArray) regions = hr_region_group_list_in (self, plan, HR_NONE, HR_NONE);

  for (guint i = 0; i < regions->len; i++)
    ((HrRegion *) regions->pdata[i])->disabled = !enabled;
}

void
hr_region_group_remove_from (const HrRegionGroup *self, HrPlan *plan, guint repeat, guint level)
{
  for (guint i = 0; i < self->regions->len; i++)
    {
      guint index = find_member (self, i, plan, repeat, level);

      if (index != HR_NONE)
        g_array_remove_index (plan->regions, index);
    }
}

guint
hr_plan_add_missing_regions (HrPlan *plan, const GArray *regions)
{
  guint before = plan->regions->len;

  for (guint i = 0; i < regions->len; i++)
    if (hr_plan_find_region (plan, &g_array_index (regions, HrRegion, i)) == HR_NONE)
      hr_plan_add_region (plan, &g_array_index (regions, HrRegion, i));
  return plan->regions->len - before;
}
