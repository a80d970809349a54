/* Memory and time without and with the plan: predicted, and once it has been run, measured. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_TRIAL_CARD (hr_trial_card_get_type ())
G_DECLARE_FINAL_TYPE (HrTrialCard, hr_trial_card, HR, TRIAL_CARD, HrPane)
