/* The selected tensor: its state, its figures, and what can be done with it. */
#pragma once

#include "ui/step/hr-step-pane.h"

#define HR_TYPE_TENSOR_CARD (hr_tensor_card_get_type ())
G_DECLARE_FINAL_TYPE (HrTensorCard, hr_tensor_card, HR, TENSOR_CARD, HrStepPane)
