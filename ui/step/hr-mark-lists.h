/* The model's inputs, and the tensors that are pinned or requested. A click selects one. */
#pragma once

#include "ui/step/hr-step-pane.h"

#define HR_TYPE_MARK_LISTS (hr_mark_lists_get_type ())
G_DECLARE_FINAL_TYPE (HrMarkLists, hr_mark_lists, HR, MARK_LISTS, HrStepPane)
