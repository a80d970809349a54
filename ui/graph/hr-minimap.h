/* The whole scene in a corner, with the viewport marked. Pressing or dragging moves that. */
#pragma once

#include "ui/graph/hr-graph-canvas.h"

/* It hides while all of the scene is in sight. */
GtkWidget *hr_minimap_new (HrGraphCanvas *canvas);
