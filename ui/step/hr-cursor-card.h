/* The step at the cursor: what it ran, what it took and freed, and which chunks are in hand. */
#pragma once

#include "ui/step/hr-step-pane.h"

#define HR_TYPE_CURSOR_CARD (hr_cursor_card_get_type ())
G_DECLARE_FINAL_TYPE (HrCursorCard, hr_cursor_card, HR, CURSOR_CARD, HrStepPane)
