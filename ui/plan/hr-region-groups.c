#include "ui/plan/hr-region-groups.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/memory/hr-labels.h"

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
        g_string_append_printf (leaders, "%u ", snapshot->regions[i].leader);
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

static char *
dup_name (const HrRegionGroup *self)
{
  guint root = hr_region_group_get_region (self, 0, 0),
        n_repeats = hr_region_group_get_n_repeats (self);
  const HrRegionInfo *info = &self->snapshot->regions[root];
  const HrGraph *graph = self->snapshot->graph;
  g_auto (GStrv) first = g_strsplit (info->module, "/", -1);
  g_auto (GStrv) last = g_strsplit (
      self->snapshot->regions[hr_region_group_get_region (self, n_repeats - 1, 0)].module, "/", -1);
  g_autofree char *module = NULL;

  if (info->first == HR_NONE)
    return g_strdup (hr_plan_get_region (self->snapshot->plan, root)->to);
  if (*info->module == '\0')
    return g_strdup_printf ("%s … %s", hr_graph_get_node (graph, info->first)->op_type,
                            hr_graph_get_node (graph, info->last)->op_type);
  /* "layer.0" stands for every layer. */
  for (guint i = 0; first[i] != NULL && last[i] != NULL; i++)
    if (!g_str_equal (first[i], last[i]))
      for (gsize end = strlen (first[i]);
           end > 1 && strchr ("0123456789._", first[i][end - 1]) != NULL; end--)
        first[i][end - 1] = '\0';
  module = g_strjoinv ("/", first);
  return hr_label_module (module);
}

char *
hr_region_group_dup_title (const HrRegionGroup *self)
{
  g_autofree char *name = dup_name (self);
  guint count = hr_region_group_get_n_repeats (self);

  return count > 1 ? g_strdup_printf ("%s ×%u", name, count) : g_steal_pointer (&name);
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
  guint root = hr_region_group_get_region (self, 0, 0);
  const guint most_listed = 4; /* a loop around a whole model holds dozens */
  GString *text = g_string_new (NULL);

  for (guint level = 0; level < MIN (self->n_levels, most_listed); level++)
    {
      g_autofree char *split =
          hr_snapshot_describe_region (self->snapshot, hr_region_group_get_region (self, 0, level));

      g_string_append_printf (text, "%s%s", level > 0 ? ", " : "", split);
    }
  if (self->n_levels > most_listed)
    g_string_append (text, ", …");
  if (repeats_differ (self))
    g_string_append_printf (text, " · %s", _ ("repeats differ"));
  if (hr_plan_get_region (self->snapshot->plan, root)->pinned)
    g_string_append_printf (text, " · %s", _ ("pinned"));
  return g_string_free (text, FALSE);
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

char *
hr_region_group_dup_saving (const HrRegionGroup *self)
{
  g_autoptr (HrPlan) switched = hr_plan_dup (self->snapshot->plan);
  gboolean is_on = hr_region_group_is_enabled (self);
  g_autofree char *size = NULL;
  gint64 growth;

  hr_region_group_switch_in (self, switched, !is_on);
  if (!hr_snapshot_weigh_plan (self->snapshot, switched, &growth))
    return g_strdup ("");
  if (growth == 0)
    return g_strdup (is_on ? _ ("saves nothing") : _ ("would save nothing"));
  size = hr_format_bytes ((guint64) ABS (growth));
  if (is_on)
    return g_strdup_printf (growth > 0 ? _ ("saves %s") : _ ("costs %s"), size);
  return g_strdup_printf (growth < 0 ? _ ("would save %s") : _ ("would cost %s"), size);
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
