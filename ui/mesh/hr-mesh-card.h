/* The mesh, the starting points, the suggestion for a budget, and the resets. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_MESH_CARD (hr_mesh_card_get_type ())
G_DECLARE_FINAL_TYPE (HrMeshCard, hr_mesh_card, HR, MESH_CARD, HrPane)
