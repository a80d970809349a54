/* The part of a tensor that a nest of loops works on at one time, and views of it. */
#pragma once

#include "engine/base/hr-view.h"
#include "engine/chunk/hr-cut.h"

/* One cut for each loop around, outermost first. */
typedef struct
{
  HrCut cuts[HR_MAX_DEPTH];
} HrPart;

/* Where each of those loops is: its range for every span. */
typedef struct
{
  const HrRange *ranges[HR_MAX_DEPTH];
} HrPosition;

void hr_part_init_whole (HrPart *self);
gboolean hr_part_equal (const HrPart *a, const HrPart *b);

HrShape hr_part_get_shape (const HrPart *self, const HrShape *whole, const HrPosition *position);
/* A row-major view, with no memory, that has the part's shape and origin. */
void hr_part_init_view (const HrPart *self, HrDtype dtype, const HrShape *whole,
                        const HrPosition *position, HrView *view);

/* Narrows @view, which holds @have, to @want. FALSE if a merged axis leaves no such view. */
gboolean hr_part_narrow (const HrPart *have, const HrPart *want, const HrShape *whole,
                         const HrPosition *position, HrView *view);
/* Likewise, but parts each merged axis into several. FALSE only if that passes HR_MAX_RANK. */
gboolean hr_part_narrow_unmerged (const HrPart *have, const HrPart *want, const HrShape *whole,
                                  const HrPosition *position, HrView *view);
