/* What the window shows until a model is open. */
#pragma once

#include "ui/widgets/hr-widgets.h"

GtkWidget *hr_welcome_new (void);
