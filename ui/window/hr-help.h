/* The manual and the glossary. */
#pragma once

#include <gtk/gtk.h>

void hr_help_show (GtkWindow *parent);
