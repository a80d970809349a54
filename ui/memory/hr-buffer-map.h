/* Where each tensor lives in the arena, and for how long. */
#pragma once

#include "ui/draw/hr-palette.h"
#include "ui/memory/hr-chart-layout.h"

void hr_buffer_map_draw (cairo_t *cr, const HrChartLayout *layout, const HrPalette *palette);
