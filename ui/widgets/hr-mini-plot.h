/* A small line plot whose points can be picked, by pointer or with the arrow keys.
 *
 * Signals:
 *   picked (guint index) */
#pragma once

#include "ui/widgets/hr-widgets.h"

typedef struct
{
  double x, y;
  double other_y; /* of a grey line behind; 0 where it has no point */
  char *text;     /* its tooltip */
} HrPlotPoint;

#define HR_TYPE_MINI_PLOT (hr_mini_plot_get_type ())
G_DECLARE_FINAL_TYPE (HrMiniPlot, hr_mini_plot, HR, MINI_PLOT, GtkDrawingArea)

typedef struct
{
  char *(*format_x) (double value);
  char *(*format_y) (double value);
  gboolean log_x;
  gboolean y_from_zero;
} HrPlotAxes;

/* @axes is static. */
HrMiniPlot *hr_mini_plot_new (const char *name, const HrPlotAxes *axes);
/* An empty array of HrPlotPoint that owns their texts. */
GArray *hr_plot_points_new (void);
/* Keeps a reference to @points, which go by rising x. @marked may be out of range. */
void hr_mini_plot_set_points (HrMiniPlot *self, GArray *points, guint marked);
/* In the widget's own coordinates. */
graphene_point_t hr_mini_plot_locate (HrMiniPlot *self, guint index);
