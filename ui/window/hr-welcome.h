/* What the window shows until a model is open: the examples, the lessons and recent files. */
#pragma once

#include "ui/widgets/hr-widgets.h"

/* With @can_go_back, it has a button that leads back to the open model. */
GtkWidget *hr_welcome_new (gboolean can_go_back);
