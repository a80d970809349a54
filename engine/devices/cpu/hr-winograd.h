/* A 3 × 3 convolution in 16 multiplications for four outputs, where the plain way takes 36. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* For one group, in float32. FALSE if it is of another form, would gain nothing, or has a result
 * that is not finite: its differences turn an infinity into NaN. The output is then not done. */
gboolean hr_winograd_run (const HrCpu *cpu, const HrKernel *kernel);
