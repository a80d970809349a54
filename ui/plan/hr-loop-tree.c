#include "ui/plan/hr-loop-tree.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

#define MAX_LINES 8

static void
line_clear (gpointer data)
{
  g_free (((HrLoopLine *) data)->text);
  g_array_unref (((HrLoopLine *) data)->levels);
}

static char *
describe_loop (const HrSnapshot *snapshot, guint index)
{
  const HrRegion *region = hr_plan_get_region (snapshot->plan, index);
  const HrRegionInfo *info = &snapshot->regions[index];
  /* Translators: an axis's name, and its length. */
  g_autofree char *loop =
      region->size == 1 ? g_strdup_printf (_ ("%s: each of %lld in turn"), info->axis_name,
                                           (long long) info->extent)
                        /* Translators: an axis's name, a chunk's length, and the axis's. */
                        : g_strdup_printf (_ ("%s: %lld of %lld at a time"), info->axis_name,
                                           (long long) MIN (region->size, MAX (info->extent, 1)),
                                           (long long) info->extent);

  /* Translators: %s is such as “keys: 64 of 4096 at a time”. */
  g_autofree char *whole = region->accumulate ? g_strdup_printf (_ ("%s, added up"), loop)
                           : region->carries  ? g_strdup_printf (_ ("%s, carrying rows"), loop)
                                              : g_strdup (loop);
  const char *work = hr_snapshot_name_work (snapshot, index);

  return info->parent != HR_NONE &&
                 !g_str_equal (work, hr_snapshot_name_work (snapshot, info->parent))
             ? g_strjoin (" · ", work, whole, NULL)
             : g_steal_pointer (&whole);
}

/* The lines for the loops in those of @parents, which holds regions. */
static void
add_lines (const HrRegionGroup *self, const GArray *parents, guint depth, GArray *lines)
{
  g_autoptr (GArray) own = g_array_new (FALSE, FALSE, sizeof (HrLoopLine));

  for (guint level = 0; level < self->n_levels; level++)
    {
      guint region = hr_region_group_get_region (self, 0, level), at = 0;
      g_autofree char *text = NULL;

      while (at < parents->len &&
             g_array_index (parents, guint, at) != self->snapshot->regions[region].parent)
        at++;
      if (at == parents->len)
        continue;
      text = describe_loop (self->snapshot, region);
      for (at = 0; at < own->len && !g_str_equal (g_array_index (own, HrLoopLine, at).text, text);)
        at++;
      if (at == own->len)
        g_array_append_val (own, ((HrLoopLine){ depth, g_steal_pointer (&text),
                                                g_array_new (FALSE, FALSE, sizeof (guint)) }));
      g_array_append_val (g_array_index (own, HrLoopLine, at).levels, level);
    }
  for (guint i = 0; i < own->len; i++)
    {
      const HrLoopLine *line = &g_array_index (own, HrLoopLine, i);
      g_autoptr (GArray) regions = g_array_new (FALSE, FALSE, sizeof (guint));

      for (guint k = 0; k < line->levels->len; k++)
        g_array_append_vals (regions,
                             (guint[]){ hr_region_group_get_region (
                                 self, 0, g_array_index (line->levels, guint, k)) },
                             1);
      g_array_append_vals (lines, line, 1);
      add_lines (self, regions, depth + 1, lines);
    }
}

GArray *
hr_region_group_list_lines (const HrRegionGroup *self)
{
  GArray *lines = g_array_new (FALSE, FALSE, sizeof (HrLoopLine));
  g_autoptr (GArray) none = g_array_new (FALSE, FALSE, sizeof (guint));

  g_array_set_clear_func (lines, line_clear);
  add_lines (self, g_array_append_vals (none, (guint[]){ HR_NONE }, 1), 0, lines);
  return g_array_set_size (lines, MIN (lines->len, MAX_LINES));
}

gboolean
hr_region_group_weigh (const HrRegionGroup *self, const HrLoopLine *line, gint64 *growth)
{
  g_autoptr (HrPlan) switched = hr_plan_dup (self->snapshot->plan);
  gboolean is_on = hr_region_group_is_enabled (self);

  if (line == NULL)
    hr_region_group_switch_in (self, switched, !is_on);
  for (guint i = 0; line != NULL && i < line->levels->len; i++)
    for (guint repeat = 0; repeat < hr_region_group_get_n_repeats (self); repeat++)
      hr_plan_get_region (switched, hr_region_group_get_region (
                                        self, repeat, g_array_index (line->levels, guint, i)))
          ->disabled = TRUE;
  if ((line != NULL && !is_on) || !hr_snapshot_weigh_plan (self->snapshot, switched, growth))
    return FALSE;
  *growth *= is_on ? 1 : -1;
  return TRUE;
}

char *
hr_format_growth (gint64 bytes)
{
  g_autofree char *size = hr_format_bytes ((guint64) ABS (bytes));

  return bytes == 0 ? g_strdup (_ ("nothing")) : g_strconcat (bytes > 0 ? "" : "−", size, NULL);
}
