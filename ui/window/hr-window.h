/* The application's window: the welcome page or one document, and opening, saving and closing. */
#pragma once

#include "ui/document/hr-loader.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_WINDOW (hr_window_get_type ())
G_DECLARE_FINAL_TYPE (HrWindow, hr_window, HR, WINDOW, AdwApplicationWindow)

/* Takes @request, which may be NULL, and starts on it at once. */
HrWindow *hr_window_new (GtkApplication *application, HrOpenRequest *request);
/* Takes @request. Asks first if changes would be lost. */
void hr_window_open (HrWindow *self, HrOpenRequest *request);
/* NULL on the welcome page. */
HrDocument *hr_window_get_document (HrWindow *self);
