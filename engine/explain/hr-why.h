/* What makes a program's peak, how that grows, and what would remove it. */
#pragma once

#include "engine/explain/hr-growth.h"
#include "engine/program/hr-purpose.h"

/* The first sentence, which is quick to make. NULL for a program with no steps. */
char *hr_why_dup_cause (const HrProgram *program, const guint8 *purposes);

typedef struct
{
  char *outlook;     /* the second sentence, or NULL if there is nothing to say */
  HrPlan *suggested; /* @plan with the region that it names, which is the last; or NULL */
} HrOutlook;

/* Slow. @program is that of @plan and @options. */
HrOutlook *hr_outlook_new (const HrProgram *program, const HrPlan *plan,
                           const HrProgramOptions *options, const guint8 *purposes,
                           HrGrowth *growth);
void hr_outlook_free (HrOutlook *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOutlook, hr_outlook_free)
