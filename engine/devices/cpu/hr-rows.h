/* Sweeps over the rows of a reduction, a softmax or a normalisation. A row is every element that
 * differs only on the chosen axes.
 *
 * A sweep fills the lanes of a block at each step. Where rows run along memory, the lanes hold a
 * stretch of one row. Where they run across it, each lane has a row of its own. */
#pragma once

#include "engine/devices/cpu/hr-cpu.h"

/* Operands. The kernel's outputs 1 and 2, and a reduction's 0, have one element for each row. */
enum
{
  HR_ROW_IN,
  HR_ROW_GAIN,
  HR_ROW_BIAS,
  HR_ROW_OUT,
  HR_ROW_FIRST_FIGURE,
  HR_ROW_SECOND_FIGURE,
  HR_ROW_N_OPERANDS,
};

typedef struct _HrSweep HrSweep;
typedef void (*HrSweepFunc) (HrSweep *sweep);

typedef struct
{
  const HrKernel *kernel;
  const HrView *views[HR_ROW_N_OPERANDS];
  HrWalk kept, swept; /* without the lanes' axis */
  gboolean across;
  gint64 lane_extent;
  gint64 lane_strides[HR_ROW_N_OPERANDS];
  gint64 length;   /* of a row */
  gint64 n_groups; /* of rows that are swept together */
  gboolean plain;  /* each row is one contiguous run of float32, long enough for HrSimd */
  HrSweepFunc func;
  const HrView *companion; /* as in HrCpu */
} HrRows;

struct _HrSweep
{
  const HrRows *rows;
  gint64 n_rows, n_lanes;
  gint64 corner[HR_ROW_N_OPERANDS];
  /* The step. */
  gint64 n;        /* lanes in use */
  gint64 position; /* in the row, of lane 0 */
  gint64 offsets[HR_ROW_N_OPERANDS];
};

void hr_rows_init (HrRows *self, const HrKernel *kernel, guint32 axes);
/* Calls @func for each group of rows. */
void hr_rows_run (HrRows *self, const HrCpu *cpu, HrSweepFunc func);

/* FALSE after the last step, when the next call starts over. */
gboolean hr_sweep_next (HrSweep *self);
gconstpointer hr_sweep_peek (const HrSweep *self, guint operand, HrDtype held, HrValueBlock *spare);
void hr_sweep_store (const HrSweep *self, HrDtype held, gconstpointer values);
/* Combines the lanes that belong to one row, and leaves each with its row's result. */
void hr_sweep_fold (const HrSweep *self, HrMapOp op, HrDtype held, HrValueBlock *lanes);
/* Adds the step's @values to @totals, which are float64 if the values are floats. */
void hr_sweep_accumulate (const HrSweep *self, HrDtype held, HrValueBlock *totals,
                          gconstpointer values);

/* Whole sweeps of the input. The first gives each lane its row's minimum, maximum or product. */
void hr_sweep_combine (HrSweep *self, HrMapOp op, HrDtype dtype, HrValueBlock *results);
/* Gives the sum of exp (x − shift) in float64, where the shift is the maximum, or 0 if that is −∞.
 */
void hr_sweep_sum_exp (HrSweep *self, HrDtype held, HrValueBlock *maxima, HrValueBlock *shifts,
                       HrValueBlock *sums);

/* For plain rows: the group's one row, or NULL if the operand is left out. */
static inline float *
hr_sweep_get_row (const HrSweep *self, guint operand)
{
  const HrView *view = self->rows->views[operand];

  return view != NULL ? (float *) hr_view_get_data (view) + self->corner[operand] : NULL;
}

/* Stores a value for each row, unless @operand is left out. */
static inline void
hr_sweep_store_figures (const HrSweep *self, guint operand, HrDtype held, gconstpointer lanes)
{
  if (self->rows->views[operand] != NULL)
    hr_values_store (lanes, held, self->rows->views[operand], self->corner[operand],
                     self->rows->lane_strides[operand], self->n_rows);
}
