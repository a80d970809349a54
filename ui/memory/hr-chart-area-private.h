/* Shared by the chart widget's drawing and its input. */
#pragma once

#include "ui/draw/hr-palette.h"
#include "ui/memory/hr-chart-area.h"

typedef enum
{
  HR_DRAG_NONE,
  HR_DRAG_CLICK, /* the pointer has not moved far yet */
  HR_DRAG_RANGE,
  HR_DRAG_BUDGET,
  HR_DRAG_PAN,
} HrChartDrag;

struct _HrChartArea
{
  GtkWidget parent_instance;
  HrDocument *document;
  HrSelection *selection;
  HrChartStyle style;
  double start, end; /* as in HrChartView */

  /* Each is made from the one before when it is next needed. */
  HrTimeline *timeline;
  HrChartLayout *layout;
  GdkTexture *picture;
  const HrPalette *picture_palette;

  GArray *counted, *pin_costs; /* guint64, as in HrTrack */
  HrCursor step_cursor;

  gboolean has_pointer;
  double pointer_x, pointer_y;
  HrChartDrag drag;
  double drag_x, drag_y; /* where it began */
  double held_top;       /* the scale stays still while the budget is dragged */
  double pinch_scale;
  guint anchor, cursor; /* the steps at the ends of a range made by keyboard */
};

/* Shows @span of the axis, with the point @at of it a @part of the way across. */
void hr_chart_area_set_range (HrChartArea *self, double at, double part, double span);
void hr_chart_area_redraw (HrChartArea *self);
void hr_chart_area_add_controllers (HrChartArea *self);
/* What is selected and hovered, over the picture. */
void hr_chart_area_draw_overlay (HrChartArea *self, cairo_t *cr);
void hr_chart_area_draw_cursor (HrChartArea *self, cairo_t *cr);
/* The tensor in the buffer under the pointer, or HR_NONE. */
guint hr_chart_area_find_tensor (HrChartArea *self, double x, double y);
gboolean hr_chart_area_is_on_budget (HrChartArea *self, double x, double y);
