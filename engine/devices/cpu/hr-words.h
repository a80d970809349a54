/* Products of 8-bit integers, and of bfloat16, by the processor's own instructions for them. */
#pragma once

#include "engine/devices/cpu/hr-product.h"
#include "engine/devices/hr-matmul.h"

/* FALSE for other types. Of @product, only the function that stores is called. */
gboolean hr_words_run (const HrCpu *cpu, HrProduct *product, const HrMatmul *matmul);
