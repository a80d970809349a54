/* The shown device's collectives and sends, by kind. Activating a kind goes to its next one. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_EXCHANGE_LIST (hr_exchange_list_get_type ())
G_DECLARE_FINAL_TYPE (HrExchangeList, hr_exchange_list, HR, EXCHANGE_LIST, HrPane)
