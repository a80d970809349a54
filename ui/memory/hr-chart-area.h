/* The memory chart as a widget: it zooms, selects and lights what the other views select.
 *
 * Signals:
 *   range-picked ()  a person dragged over a range, whose ops are now selected
 *   cursor-moved (const HrCursor *cursor)  stepping has a new track */
#pragma once

#include "engine/step/hr-cursor.h"
#include "ui/document/hr-document.h"
#include "ui/memory/hr-chart-layout.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_CHART_AREA (hr_chart_area_get_type ())
G_DECLARE_FINAL_TYPE (HrChartArea, hr_chart_area, HR, CHART_AREA, GtkWidget)

HrChartArea *hr_chart_area_new (HrDocument *document);

typedef struct
{
  gboolean by_time, log_scale, stack_weights, show_buffers;
} HrChartStyle;

void hr_chart_area_set_style (HrChartArea *self, const HrChartStyle *style);
/* A @factor above 1 zooms in, around the selected step if that is in sight; 0 shows everything. */
void hr_chart_area_zoom (HrChartArea *self, double factor);

/* Both are of the chart as it stands now, and last until it next changes. */
const HrChartLayout *hr_chart_area_get_layout (HrChartArea *self);
GdkTexture *hr_chart_area_get_picture (HrChartArea *self);

/* How far stepping has come in the program that is shown. */
typedef struct
{
  const HrProgram *program;
  guint n_counted;
  const guint64 *counted;   /* bytes at each step that has been run */
  const guint64 *pin_costs; /* for every step, or NULL */
  HrCursor cursor;
} HrTrack;

/* Copies what it needs. */
void hr_chart_area_set_track (HrChartArea *self, const HrTrack *track);
