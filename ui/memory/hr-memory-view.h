/* The memory chart under its toolbar. */
#pragma once

#include "ui/memory/hr-chart-area.h"

GtkWidget *hr_memory_view_new (HrChartArea *chart);
