/* Chunk sizes, pinning, repeats and removal for the selected region. It is made for that region's
 * group, and replaced when another is selected. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_REGION_EDITOR (hr_region_editor_get_type ())
G_DECLARE_FINAL_TYPE (HrRegionEditor, hr_region_editor, HR, REGION_EDITOR, HrPane)

/* As its Remove button does. */
void hr_region_editor_remove (HrRegionEditor *self);
