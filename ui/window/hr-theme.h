/* The palette for the style in use. */
#pragma once

#include "ui/draw/hr-palette.h"

#include <adwaita.h>

const HrPalette *hr_theme_get_palette (void);
/* Redraws @widget whenever the palette changes. */
void hr_theme_follow (GtkWidget *widget);
