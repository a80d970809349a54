/* The application: its style, and its one window. Each launch is a process of its own, so a crash
 * or a huge model touches no other window. */
#pragma once

#include "ui/window/hr-main-window.h"

/* Takes @request, which may be NULL, and opens it when activated. */
AdwApplication *hr_application_new (HrOpenRequest *request);
