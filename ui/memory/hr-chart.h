/* The memory curve and the buffer map, drawn with no display. */
#pragma once

#include "ui/document/hr-snapshot.h"
#include "ui/draw/hr-palette.h"

/* Each fills @width × @height from the origin, with its legend and axes, but no background. */
void hr_chart_draw_curve_picture (cairo_t *cr, HrSnapshot *snapshot, const HrPalette *palette,
                                  double width, double height);
void hr_chart_draw_buffers_picture (cairo_t *cr, HrSnapshot *snapshot, const HrPalette *palette,
                                    double width, double height);
