/* What is wrong with the plan or stands in the way of the budget, and what to do about it. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_ADVICE_CARD (hr_advice_card_get_type ())
G_DECLARE_FINAL_TYPE (HrAdviceCard, hr_advice_card, HR, ADVICE_CARD, HrPane)
