/* The memory curve and the buffer map, drawn with no display. */
#pragma once

#include "ui/draw/hr-palette.h"
#include "ui/memory/hr-chart-layout.h"

/* Fills @width × @height from the origin, with its legend and axes, but no background. @measured
 * may be NULL. */
void hr_chart_draw_curve_picture (cairo_t *cr, HrOverview *overview, const HrRunResult *measured,
                                  const HrPalette *palette, double width, double height);

/* Draws all that @view shows, and returns where it went. It sets the legend's height itself.
 * @comparison_name may be NULL if the timeline has no such curve. */
HrChartLayout *hr_chart_draw (cairo_t *cr, const HrTimeline *timeline, const HrChartView *view,
                              const char *comparison_name, const HrPalette *palette);

/* Both give the figure that the rest of the window gives, even where the weights are stacked in.
 * @program has a step. */
char *hr_chart_dup_peak_label (const HrChartLayout *layout, const HrProgram *program);
char *hr_chart_dup_budget_label (const HrChartLayout *layout);
