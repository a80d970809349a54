/* The peak against one dimension, with and without the plan. Picking a point takes its size. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_SWEEP_PLOT (hr_sweep_plot_get_type ())
G_DECLARE_FINAL_TYPE (HrSweepPlot, hr_sweep_plot, HR, SWEEP_PLOT, HrPane)

/* Until this is called it plots the dimension that matters most. */
void hr_sweep_plot_set_dimension (HrSweepPlot *self, const char *name);
