/* The bundled lessons and a person's own, with how far they have come in each. */
#pragma once

#include "ui/widgets/hr-widgets.h"

GtkWidget *hr_lesson_list_new (void);
