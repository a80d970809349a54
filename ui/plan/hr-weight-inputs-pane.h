/* Marking the inputs that are weights. */
#pragma once

#include "ui/widgets/hr-pane.h"

/* An entry for their names. */
#define HR_TYPE_WEIGHT_INPUTS_ENTRY (hr_weight_inputs_entry_get_type ())
G_DECLARE_FINAL_TYPE (HrWeightInputsEntry, hr_weight_inputs_entry, HR, WEIGHT_INPUTS_ENTRY, HrPane)

/* An offer to mark those that look like weights. It hides while there are none. */
#define HR_TYPE_WEIGHT_INPUTS_OFFER (hr_weight_inputs_offer_get_type ())
G_DECLARE_FINAL_TYPE (HrWeightInputsOffer, hr_weight_inputs_offer, HR, WEIGHT_INPUTS_OFFER, HrPane)
