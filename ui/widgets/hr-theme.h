/* The style in use: its palette, and presentation mode. */
#pragma once

#include "ui/draw/hr-palette.h"

#include <adwaita.h>

const HrPalette *hr_theme_get_palette (void);
/* Its state switches large type and strong contrast on and off. */
GAction *hr_theme_get_presenting_action (void);
gboolean hr_theme_is_presenting (void);
double hr_theme_get_magnification (void);

/* Calls @changed whenever any of those changes, for as long as @widget lives. */
void hr_theme_watch (GtkWidget *widget, void (*changed) (GtkWidget *widget));
/* Redraws @widget whenever the palette changes. */
void hr_theme_follow (GtkWidget *widget);
