/* The figures that a lesson can ask about, read off the programs of a plan. */
#pragma once

#include "engine/base/hr-json-read.h"
#include "engine/program/hr-program.h"

/* A plan as someone has it in the window. Everything is borrowed. */
typedef struct
{
  HrModel *model;
  const HrPlan *plan;
  HrProgramOptions options;
  gboolean confirmed; /* by a run of this very plan */
} HrAttempt;

/* An attempt's programs, built for the processor that lessons assume. */
typedef struct _HrReading HrReading;

/* Fails, saying why, if the plan is refused. Slow: not for the main thread. */
HrReading *hr_reading_new (const HrAttempt *attempt, GError **error);
void hr_reading_free (HrReading *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrReading, hr_reading_free)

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
/* On a mesh, the most that any device has. Fails if the model lacks the subject. */
gboolean hr_quantity_measure (const HrQuantity *self, const HrReading *reading, double *value,
                              GError **error);

/* For a person: "Working memory". */
char *hr_quantity_dup_name (const HrQuantity *self);
/* "40 MiB", "1.10×". */
char *hr_quantity_format (const HrQuantity *self, double value);
