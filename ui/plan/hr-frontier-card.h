/* The plans that the search found, as memory against time. Picking one previews it. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_FRONTIER_CARD (hr_frontier_card_get_type ())
G_DECLARE_FINAL_TYPE (HrFrontierCard, hr_frontier_card, HR, FRONTIER_CARD, HrPane)
