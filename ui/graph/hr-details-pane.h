/* What there is to know of the selected op, tensor or module. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_DETAILS_PANE (hr_details_pane_get_type ())
G_DECLARE_FINAL_TYPE (HrDetailsPane, hr_details_pane, HR, DETAILS_PANE, HrPane)

/* Keeps a reference to @document, and follows it and its selection. It scrolls by itself. */
GtkWidget *hr_details_pane_new (HrDocument *document);
