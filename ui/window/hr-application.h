/* The application: its style, and its one window. Each launch is a process of its own, so a crash
 * or a huge model touches no other window. */
#pragma once

#include "ui/window/hr-main-window.h"

/* Sets the environment, so call it before any thread starts. */
void hr_application_prepare (void);
/* Takes @request, which may be NULL, and opens it when activated. */
AdwApplication *hr_application_new (HrOpenRequest *request);
