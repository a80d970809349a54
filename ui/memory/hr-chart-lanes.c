/* The lanes under the curve: the overview's blocks, and the plan's loops. */
#include "ui/memory/hr-chart-private.h"

#include "engine/base/hr-error.h"
#include "ui/draw/hr-text.h"

#include <math.h>

static void
name_lane (cairo_t *cr, const HrBox *lane, const char *name, const HrPalette *palette)
{
  hr_text_draw (cr, lane->left - 8, lane->top + HR_LANE_ROW / 2.0 - 1, name,
                &(HrTextStyle){ 11, palette->dim_text, .xalign = 1, .yalign = 0.5 });
}

/* Returns whether there is room for a label. */
static gboolean
draw_bar (cairo_t *cr, const HrBox *bar, HrColor color)
{
  double width = fmax (bar->right - bar->left - 1, 1);

  if (width > 6)
    hr_cairo_rounded_rectangle (cr, bar->left, bar->top, width, HR_LANE_ROW - 1, 3);
  else
    cairo_rectangle (cr, bar->left, bar->top, width, HR_LANE_ROW - 1);
  hr_cairo_set_color (cr, color, 1);
  cairo_fill (cr);
  return width > 36;
}

static void
label_bar (cairo_t *cr, const HrBox *bar, const char *text, HrColor color)
{
  HrTextStyle style = { 10, hr_color_get_ink (color), FALSE, 0.5, 0.5 };

  if (hr_text_measure (cr, text, &style) < bar->right - bar->left - 2)
    hr_text_draw (cr, (bar->left + bar->right) / 2, bar->top + HR_LANE_ROW / 2.0 - 0.5, text,
                  &style);
}

/* The blocks of a stack take turns, so they share a bar. */
static const char *
find_name (const HrTimeline *timeline, guint8 index)
{
  const HrOverviewBlock *block = hr_overview_get_block (timeline->overview, index);

  return block->stack != NULL ? block->stack : block->label;
}

static void
draw_modules (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette)
{
  const HrChartColumn *columns = (const HrChartColumn *) layout->columns->data;
  const HrBox *lane = &layout->modules;
  g_autofree guint8 *blocks =
      hr_overview_dup_step_blocks (layout->timeline->overview, layout->timeline->program);

  name_lane (cr, lane, _ ("modules"), palette);
  for (guint first = 0, end; first < layout->columns->len; first = end)
    {
      const char *name = find_name (layout->timeline, blocks[columns[first].step]);
      HrBox bar = { fmax (columns[first].left, lane->left), lane->top };

      /* A step or two that were moved do not end it. */
      for (guint next = end = first + 1;
           next < layout->columns->len && columns[next].left - columns[end - 1].right < 12; next++)
        if (g_str_equal (find_name (layout->timeline, blocks[columns[next].step]), name))
          end = next + 1;
      bar.right = fmin (columns[end - 1].right, lane->right);
      if (draw_bar (cr, &bar, palette->grid))
        label_bar (cr, &bar, name, palette->grid);
    }
}

/* The higher the memory that a region cuts down, the stronger its colour. */
static void
draw_loops (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette)
{
  const HrSnapshot *snapshot = layout->timeline->snapshot;
  double peak = fmax ((double) hr_program_get_peak_bytes (snapshot->baseline), 1);

  name_lane (cr, &layout->lane, _ ("loops"), palette);
  for (guint i = 0; i < layout->loops->len; i++)
    {
      const HrChartLoop *loop = &g_array_index (layout->loops, HrChartLoop, i);
      guint region = layout->timeline->loops[loop->loop].region;
      HrBox bar = hr_chart_layout_locate_loop (layout, loop);
      HrColor color = hr_color_mix (
          palette->background, palette->planned,
          0.4 + 0.6 * fmin ((double) snapshot->regions[region].bytes_before / peak, 1));
      g_autofree char *text = NULL;

      if (bar.bottom <= layout->lane.bottom && draw_bar (cr, &bar, color))
        label_bar (cr, &bar, text = hr_snapshot_describe_region (snapshot, region), color);
    }
}

void
hr_chart_draw_lanes (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette)
{
  if (layout->timeline->overview != NULL)
    draw_modules (cr, layout, palette);
  if (layout->timeline->n_loops > 0)
    draw_loops (cr, layout, palette);
}
