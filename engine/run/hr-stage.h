/* A part of some longer work, with progress of its own. */
#pragma once

#include "engine/base/hr-progress.h"

typedef struct
{
  HrProgress progress; /* to hand to the part */
  const HrProgress *whole;
  double start, end;
  const char *message;
} HrStage;

/* The part's progress goes from @start to @end of @whole's, which may be NULL, and is called
 * @message. Returns the stage's own progress. */
const HrProgress *hr_stage_begin (HrStage *self, const HrProgress *whole, double start, double end,
                                  const char *message);
