/* Recomputing, freezing and probing what is selected, and a list of what is marked so. */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_TRAINING_MARKS (hr_training_marks_get_type ())
G_DECLARE_FINAL_TYPE (HrTrainingMarks, hr_training_marks, HR, TRAINING_MARKS, HrPane)
