/* A curve, stacked by kind of tensor. */
#include "ui/memory/hr-chart-private.h"

#include <math.h>

#define MIN_PEAK_PIXELS 5

/* Each pixel shows the highest step there, so that no peak falls between two. */
static void
claim_pixels (const HrChartLayout *layout, const HrTimelineSeries *series,
              const HrChartColumn *column, guint *steps, int width)
{
  const HrSnapshot *snapshot = layout->timeline->snapshot;
  gboolean is_peak = column->step == hr_program_get_peak_step (series == &layout->timeline->shown
                                                                   ? layout->timeline->program
                                                                   : snapshot->baseline);
  int first, end;

  if (column->right < layout->plot.left || column->left > layout->plot.right)
    return;
  first = (int) CLAMP (round (column->left - layout->plot.left), 0, width - 1);
  end = (int) CLAMP (round (column->right - layout->plot.left), first + 1, width);
  /* One pixel would pass for a border. */
  if (is_peak && end - first < MIN_PEAK_PIXELS)
    first = MAX (end - MIN_PEAK_PIXELS, 0);
  for (int x = first; x < end; x++)
    if (steps[x] == HR_NONE || series->bytes[column->step] > series->bytes[steps[x]])
      steps[x] = column->step;
}

void
hr_chart_draw_stack (cairo_t *cr, const HrChartLayout *layout, const HrTimelineSeries *series,
                     const HrMix *mixes, const HrPalette *palette)
{
  int width = MAX ((int) (layout->plot.right - layout->plot.left), 1);
  g_autofree guint *steps = g_new (guint, width);
  g_autofree double *sums = g_new0 (double, width);
  double base = hr_chart_layout_get_base (layout, series);
  gboolean is_shown = series == &layout->timeline->shown;

  memset (steps, 0xff, width * sizeof (guint));
  for (guint i = 0; i < (is_shown ? layout->columns->len : series->count); i++)
    claim_pixels (layout, series,
                  is_shown
                      ? &g_array_index (layout->columns, HrChartColumn, i)
                      : &(HrChartColumn){ hr_chart_layout_get_x (layout, series->edges[i]),
                                          hr_chart_layout_get_x (layout, series->edges[i + 1]), i },
                  steps, width);
  for (HrPurpose purpose = 0; purpose < HR_N_PURPOSES; purpose++)
    {
      for (int x = 0, end; x < width; x = end)
        {
          double below = sums[x],
                 bytes = steps[x] != HR_NONE ? (double) mixes[steps[x]].bytes[purpose] : 0, top;

          for (end = x; end < width && steps[end] == steps[x]; end++)
            sums[end] += bytes;
          if (bytes == 0)
            continue;
          top = round (hr_chart_layout_get_y (layout, base + below + bytes));
          cairo_rectangle (cr, layout->plot.left + x, top, end - x,
                           round (hr_chart_layout_get_y (layout, base + below)) - top);
        }
      hr_cairo_set_color (cr, palette->purposes[purpose], 1);
      cairo_fill (cr);
    }
}
