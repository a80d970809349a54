/* What the plan saves and costs, the budget, and whether the model fits it. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_SUMMARY_CARD (hr_summary_card_get_type ())
G_DECLARE_FINAL_TYPE (HrSummaryCard, hr_summary_card, HR, SUMMARY_CARD, HrPane)

/* Moves the keyboard to the budget. */
void hr_summary_card_edit_budget (HrSummaryCard *self);
/* Takes up a budget that was typed but not yet entered. */
void hr_summary_card_commit (HrSummaryCard *self);
