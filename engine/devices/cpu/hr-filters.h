/* Packed copies of convolutions' weights, made on first use. Threads may share one. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* Fills @packed with as many floats as the weights have. */
typedef void (*HrPackFunc) (gconstpointer job, float *packed);

HrFilters *hr_filters_new (void);
void hr_filters_free (HrFilters *self);
/* Drops the copies of what is in @memory, or with NULL all of them. */
void hr_filters_forget (HrFilters *self, gconstpointer memory);

/* The copy of @weights for this many @groups and this @panel width. NULL if there is no room for
 * it. */
const float *hr_filters_get (HrFilters *self, const HrView *weights, gint64 groups, gint64 panel,
                             HrPackFunc pack, gconstpointer job);
