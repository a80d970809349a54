/* What the memory is made of at the peak that is left, and what could be done about it. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_REMAINDER_CARD (hr_remainder_card_get_type ())
G_DECLARE_FINAL_TYPE (HrRemainderCard, hr_remainder_card, HR, REMAINDER_CARD, HrPane)
