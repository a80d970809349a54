/* Shared by the parts of the chart's drawing. */
#pragma once

#include "ui/draw/hr-palette.h"
#include "ui/memory/hr-chart-layout.h"

/* @mixes has one for each of the series' steps. */
void hr_chart_draw_stack (cairo_t *cr, const HrChartLayout *layout, const HrTimelineSeries *series,
                          const HrMix *mixes, const HrPalette *palette);
void hr_chart_draw_lanes (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette);
