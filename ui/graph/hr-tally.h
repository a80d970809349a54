/* The rows of the table of costs. */
#pragma once

#include "ui/graph/hr-figures.h"

typedef enum
{
  HR_TALLY_MODULES,
  HR_TALLY_OPS,
  HR_TALLY_OP_TYPES,
  HR_N_TALLY_KINDS,
} HrTallyKind;

typedef enum
{
  HR_TALLY_NAME, /* in the model's order */
  HR_TALLY_COUNT,
  HR_TALLY_LARGEST,
  HR_TALLY_PEAK,
  HR_TALLY_FLOPS,
  HR_TALLY_WEIGHTS,
  HR_N_TALLY_COLUMNS,
} HrTallyColumn;

typedef struct
{
  guint entry; /* for a type, its first op */
  guint count; /* of ops */
  HrEntryFigures figures;
} HrTallyRow;

/* HrTallyRow, sorted by what each costs without a plan. */
GArray *hr_tally_new (const HrFigures *figures, HrTallyKind kind, HrTallyColumn column,
                      gboolean falling);
char *hr_tally_dup_cell (const HrFigures *figures, HrTallyKind kind, const HrTallyRow *row,
                         HrTallyColumn column);
