/* Ordering ops and loops for a low peak. */
#pragma once

#include "engine/chunk/hr-nest.h"
#include "engine/program/hr-program.h"

/* Reorders each block of @nest where that looks better. FALSE if nothing changed. */
gboolean hr_schedule (HrNest *nest, const HrProgramOptions *options);
