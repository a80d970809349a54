/* The memory chart under its toolbar. */
#pragma once

#include "ui/memory/hr-chart-area.h"

#include <adwaita.h>

void hr_memory_view_fill (AdwBin *slot, HrChartArea *chart);
