/* How a tensor's bytes grow with the model's dimensions: a polynomial, read off the size
 * expressions. It is exact at the plan's sizes. Elsewhere it leaves out rounding, and keeps to the
 * side of each minimum and maximum that those sizes are on. */
#pragma once

#include "engine/program/hr-program.h"

typedef struct _HrGrowth HrGrowth;

/* Slow: it binds the model again. @graph is borrowed, and is @plan's. */
HrGrowth *hr_growth_new (const HrGraph *graph, const HrPlan *plan);
void hr_growth_free (HrGrowth *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrGrowth, hr_growth_free)

/* "48*seq^2*batch". NULL where the sizes are not known as expressions. */
char *hr_growth_dup_formula (HrGrowth *self, const HrStay *stay);
/* Its largest term for a person, without the dimensions that are 1: "(height × width)²". NULL if it
 * does not grow, or is not known. */
char *hr_growth_dup_words (HrGrowth *self, const HrStay *stay);
