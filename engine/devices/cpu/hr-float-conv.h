#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* The quick way for float32 convolutions with fixed weights. FALSE, with nothing done, for others.
 */
gboolean hr_float_conv_run (const HrCpu *cpu, const HrKernel *kernel);
