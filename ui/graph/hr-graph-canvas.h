/* The part of the graph view that draws the diagram and takes the pointer and the keys.
 *
 * Signals:
 *   moved ()  the viewport or the diagram changed
 *
 * Actions, under "graph.": zoom-in, zoom-out, zoom-reset, fit, peak, toggle, open-inside,
 * close-around, open-all, close-all, copy-name. */
#pragma once

#include "ui/graph/hr-navigator.h"
#include "ui/graph/hr-paint.h"

#include <gtk/gtk.h>

#define HR_TYPE_GRAPH_CANVAS (hr_graph_canvas_get_type ())
G_DECLARE_FINAL_TYPE (HrGraphCanvas, hr_graph_canvas, HR, GRAPH_CANVAS, GtkWidget)

GtkWidget *hr_graph_canvas_new (HrDocument *document);

HrDocument *hr_graph_canvas_get_document (HrGraphCanvas *self);
/* What it draws. The diagram is NULL until there is one. */
HrPaint hr_graph_canvas_get_paint (HrGraphCanvas *self);
/* Whether it has drawn all that was asked for, and is at rest: the "settled" property. */
gboolean hr_graph_canvas_get_settled (HrGraphCanvas *self);
/* From the widget's coordinates to the scene's. */
HrPoint hr_graph_canvas_to_scene (HrGraphCanvas *self, double x, double y);

/* In the widget's pixels. */
void hr_graph_canvas_pan (HrGraphCanvas *self, double dx, double dy);
void hr_graph_canvas_zoom_at (HrGraphCanvas *self, double factor, double x, double y);
void hr_graph_canvas_center (HrGraphCanvas *self, HrPoint point);
/* Glides as little as it takes to show @rect, or its left end. */
void hr_graph_canvas_scroll_to (HrGraphCanvas *self, const HrRect *rect);
void hr_graph_canvas_fit (HrGraphCanvas *self);
void hr_graph_canvas_show_peak (HrGraphCanvas *self);
/* Opens or closes a group, which stays where it is on screen. */
void hr_graph_canvas_set_open (HrGraphCanvas *self, guint box, gboolean open, gboolean deep);
/* A rectangle of the scene to draw as a rubber band, or NULL. */
void hr_graph_canvas_set_band (HrGraphCanvas *self, const HrRect *band);

/* In hr-graph-pointer.c and hr-graph-keys.c. With the "selects" property set, a plain drag draws a
 * rubber band and Shift pans. */
void hr_graph_canvas_add_pointer (HrGraphCanvas *canvas);
void hr_graph_canvas_class_add_keys (GtkWidgetClass *widget_class);
