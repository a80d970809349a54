/* The bundled examples, each with a picture that is drawn from its model off the main thread. */
#pragma once

#include "ui/widgets/hr-widgets.h"

GtkWidget *hr_gallery_new (void);
