/* A softmax and the product that reads it, as in attention, in one pass over the scores. The
 * softmax's own result is never stored. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* Whether @product takes as its A what @softmax writes over its input, and the two can be done
 * together. */
gboolean hr_attention_fits (const HrKernel *softmax, const HrKernel *product);

/* Runs @map, which may be NULL, @softmax and @product, which fit. A map that only scales the
 * scores in place and adds masks to them joins the pass. */
void hr_attention_run (const HrCpu *cpu, const HrKernel *map, const HrKernel *softmax,
                       const HrKernel *product);
