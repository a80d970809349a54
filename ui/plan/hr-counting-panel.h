/* How memory is counted: the precision, and the engine's own savings with what each is worth. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_COUNTING_PANEL (hr_counting_panel_get_type ())
G_DECLARE_FINAL_TYPE (HrCountingPanel, hr_counting_panel, HR, COUNTING_PANEL, HrPane)

/* A button that names the precision, and opens the panel. */
GtkWidget *hr_counting_panel_new_button (HrDocument *document);
