/* The page on which a model is sharded over a mesh of devices. */
#pragma once

#include "ui/widgets/hr-pane.h"

GtkWidget *hr_mesh_page_new (HrDocument *document);
