/* The op graph, with its breadcrumb, minimap and zoom buttons. */
#pragma once

#include "ui/document/hr-document.h"
#include "ui/graph/hr-scene.h"

#include <gtk/gtk.h>

#define HR_TYPE_GRAPH_VIEW (hr_graph_view_get_type ())
G_DECLARE_FINAL_TYPE (HrGraphView, hr_graph_view, HR, GRAPH_VIEW, GtkWidget)

/* Keeps a reference to @document, and follows it and its selection. */
GtkWidget *hr_graph_view_new (HrDocument *document);

/* Opens the modules around the op at the peak, and selects it. */
void hr_graph_view_show_peak (HrGraphView *self);
/* Whether the graph is on screen with no layout or movement pending: the "settled" property. */
gboolean hr_graph_view_get_settled (HrGraphView *self);
/* The graph with the groups that are open now, for a picture. NULL until it is first laid out. */
HrScene *hr_graph_view_get_scene (HrGraphView *self);
