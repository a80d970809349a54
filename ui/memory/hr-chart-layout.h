/* Where each part of the memory chart lies, in pixels: what is drawn, and what the pointer hits. */
#pragma once

#include "ui/memory/hr-timeline.h"

typedef struct
{
  double width, height;
  double legend_height;
  double start, end; /* the visible part of the axis, from 0 to 1 */
  gboolean log_scale, stack_weights;
  gboolean show_curve, show_buffers;
  gboolean keeps_modules; /* their lane has its room even before there is an overview */
  guint64 budget;         /* arena bytes, or 0 */
  double top;           /* keeps the vertical scale still at this many bytes; 0 to fit the curves */
  guint64 total_budget; /* the budget as it was given, if it counts the weights; else 0 */
} HrChartView;

typedef struct
{
  double left, top, right, bottom;
} HrBox;

typedef struct
{
  double left, right;
  guint step;
} HrChartColumn;

/* A whole loop, or close up one round of it. */
typedef struct
{
  double left, right;
  guint loop, depth;
  gint64 round; /* -1 for the whole loop */
} HrChartLoop;

typedef struct
{
  HrBox box;
  guint buffer;
} HrChartBuffer;

typedef struct
{
  const HrTimeline *timeline; /* borrowed */
  HrChartView view;
  HrBox above; /* with a plan, the curve without it, on a scale of its own; else it has no height */
  HrBox plot, modules, lane,
      map;          /* the curve that is shown, its modules and loops, and the buffers */
  double low, high; /* bytes at the plot's bottom and top */
  GArray *columns;  /* HrChartColumn, from left to right; only visible ones */
  GArray *loops;    /* HrChartLoop, outer ones first */
  GArray *buffers;  /* HrChartBuffer */
} HrChartLayout;

#define HR_LANE_ROW 14

HrChartLayout *hr_chart_layout_new (const HrTimeline *timeline, const HrChartView *view);
void hr_chart_layout_free (HrChartLayout *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrChartLayout, hr_chart_layout_free)

/* A copy, not to be freed, whose plot and scale are those of the curve above. */
HrChartLayout hr_chart_layout_get_above (const HrChartLayout *self);
/* It lies below the lane if that has no row for its depth. */
HrBox hr_chart_layout_locate_loop (const HrChartLayout *self, const HrChartLoop *loop);

double hr_chart_layout_get_x (const HrChartLayout *self, double position);
double hr_chart_layout_get_position (const HrChartLayout *self, double x);
/* @bytes counts from the plot's zero, so it includes weights if they are stacked in. */
double hr_chart_layout_get_y (const HrChartLayout *self, double bytes);
double hr_chart_layout_get_bytes (const HrChartLayout *self, double y);
/* What lies under a series: its weights, or 0. */
double hr_chart_layout_get_base (const HrChartLayout *self, const HrTimelineSeries *series);
/* Where the budget's line is, or without a budget its handle. */
double hr_chart_layout_get_budget_y (const HrChartLayout *self);

/* The highest column within a pixel of @x, or NULL. */
const HrChartColumn *hr_chart_layout_find_column (const HrChartLayout *self, double x);
/* The loop at a place in the lane, or NULL. */
const HrChartLoop *hr_chart_layout_find_loop (const HrChartLayout *self, double x, double y);
const HrChartBuffer *hr_chart_layout_find_buffer (const HrChartLayout *self, double x, double y);

static inline gboolean
hr_box_contains (const HrBox *self, double x, double y)
{
  return x >= self->left && x <= self->right && y >= self->top && y <= self->bottom;
}

static inline gboolean
hr_chart_layout_is_on_curve (const HrChartLayout *self, double x, double y)
{
  return hr_box_contains (&self->plot, x, y) || hr_box_contains (&self->above, x, y);
}
