/* The application's window: the welcome page or one document, and opening, saving and closing. */
#pragma once

#include "ui/document/hr-loader.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_MAIN_WINDOW (hr_main_window_get_type ())
G_DECLARE_FINAL_TYPE (HrMainWindow, hr_main_window, HR, MAIN_WINDOW, AdwApplicationWindow)

/* Takes @request, which may be NULL, and starts on it at once. */
HrMainWindow *hr_main_window_new (GtkApplication *application, HrOpenRequest *request);
/* Takes @request. Asks first if changes would be lost. */
void hr_main_window_open (HrMainWindow *self, HrOpenRequest *request);
/* NULL on the welcome page. */
HrDocument *hr_main_window_get_document (HrMainWindow *self);
/* TRUE between a document being read and its views being shown. */
gboolean hr_main_window_is_preparing (HrMainWindow *self);
