/* Timing a device's kernels, for the time model. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-calibration.h"

/* Takes a few seconds, and wants an idle machine. */
gboolean hr_calibrate (const HrTarget *target, HrCalibration *calibration,
                       const HrProgress *progress, GError **error);
