/* Entries for the parts of outputs to compute, and for the outputs to leave out. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_OUTPUTS_ENTRY (hr_outputs_entry_get_type ())
G_DECLARE_FINAL_TYPE (HrOutputsEntry, hr_outputs_entry, HR, OUTPUTS_ENTRY, HrPane)
