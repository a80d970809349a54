#pragma once

#include "engine/devices/cpu/hr-cpu.h"
#include "engine/devices/hr-matmul.h"

/* The quick way for a batch of float32 products whose elements lie side by side, as in the Einsum
 * "ikc,jkc->ijc". FALSE, with nothing done, for others. */
gboolean hr_interleaved_run (const HrCpu *cpu, const HrKernel *kernel, const HrMatmul *matmul);
