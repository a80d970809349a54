/* The figures that a lesson can ask about, read off the programs of a plan. */
#pragma once

#include "engine/base/hr-json-read.h"
#include "engine/run/hr-profile.h"

/* A plan as someone has it in the window. Everything is borrowed. */
typedef struct
{
  HrModel *model;
  const HrPlan *plan;
  HrProgramOptions options;
  gboolean confirmed; /* by a run of this very plan */
  gboolean exported;  /* likewise */
} HrAttempt;

/* An attempt's programs, built for the processor that lessons assume. */
typedef struct _HrReading HrReading;

/* Fails, saying why, if the plan is refused. @profile may be NULL. Slow: not for the main thread.
 */
HrReading *hr_reading_new (const HrAttempt *attempt, const HrProfile *profile, GError **error);
void hr_reading_free (HrReading *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrReading, hr_reading_free)

/* On a mesh, the most that any device has. */
double hr_reading_get_arena_bytes (const HrReading *self);
double hr_reading_get_input_bytes (const HrReading *self);
double hr_reading_get_weight_bytes (const HrReading *self);
double hr_reading_get_time_ratio (const HrReading *self);

typedef enum
{
  HR_UNIT_BYTES,
  HR_UNIT_RATIO,
  HR_UNIT_COUNT,
  HR_UNIT_TRUTH, /* 0 or 1 */
} HrUnit;

typedef struct _HrQuantityKind HrQuantityKind;

typedef struct
{
  const HrQuantityKind *kind;
  const char *subject; /* a tensor or a dimension, for the kinds that have one */
} HrQuantity;

/* From the keys "measure" and "of". It borrows from the JSON. */
gboolean hr_quantity_read (HrQuantity *self, const HrJsonPlace *place);
HrUnit hr_quantity_get_unit (const HrQuantity *self);
/* As the lesson's file spells it. */
const char *hr_quantity_get_key (const HrQuantity *self);
/* Whether it is a sum of what is alive, which the inputs may be a part of. */
gboolean hr_quantity_counts_inputs (const HrQuantity *self);
/* On a mesh, the most that any device has. Fails if the model lacks the subject. */
gboolean hr_quantity_measure (const HrQuantity *self, const HrReading *reading, double *value,
                              GError **error);

/* For a person: "Working memory". */
char *hr_quantity_dup_name (const HrQuantity *self);
/* "40 MiB", "1.10×". */
char *hr_quantity_format (const HrQuantity *self, double value);
