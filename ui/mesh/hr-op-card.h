/* The selected op's strategies, recompute mark and operands, and then the chosen operand's fields.
 */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_OP_CARD (hr_op_card_get_type ())
G_DECLARE_FINAL_TYPE (HrOpCard, hr_op_card, HR, OP_CARD, HrPane)
