/* Training mode: its switch, the loss and the optimiser, and the memory by kind. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_TRAINING_CARD (hr_training_card_get_type ())
G_DECLARE_FINAL_TYPE (HrTrainingCard, hr_training_card, HR, TRAINING_CARD, HrPane)

/* The button that turns training on, for the header bar. The card is hidden while it is off. */
GtkWidget *hr_training_card_get_switch (HrTrainingCard *self);
