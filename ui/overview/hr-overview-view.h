/* The overview as a widget. A click or an arrow key selects a block.
 *
 * Signals:
 *   opened ()  a person wants to see the ops of the block that is selected */
#pragma once

#include "ui/document/hr-document.h"
#include "ui/overview/hr-overview.h"

#include <gtk/gtk.h>

#define HR_TYPE_OVERVIEW_VIEW (hr_overview_view_get_type ())
G_DECLARE_FINAL_TYPE (HrOverviewView, hr_overview_view, HR, OVERVIEW_VIEW, GtkDrawingArea)

GtkWidget *hr_overview_view_new (HrDocument *document);
/* Where a block was last drawn. */
HrRect hr_overview_view_locate (HrOverviewView *self, guint block);

/* Of the snapshot that is shown; NULL until it is made, which "explained" announces.
 */
HrOverview *hr_document_get_overview (HrDocument *document);
