#include "engine/base/hr-scalar.h"
#include "engine/devices/cpu/hr-rows.h"
#include "engine/devices/cpu/hr-simd.h"

#include <math.h>

static void
reduce_by_adding (HrSweep *sweep, HrReduceOp op, HrDtype held)
{
  const HrRows *rows = sweep->rows;
  HrDtype total_type = held == HR_F32 ? HR_F64 : held;
  HrValueBlock totals, values;

  if (op != HR_REDUCE_SUM_ABS && rows->plain)
    {
      const float *x = hr_sweep_get_row (sweep, HR_ROW_IN);

      totals.f64[0] = op == HR_REDUCE_SUM_SQUARE ? hr_simd_get ()->sum_squares (x, 0, rows->length)
                                                 : hr_simd_get ()->sum (x, rows->length);
    }
  else
    {
      hr_values_fill (&totals, total_type, 0, 0, sweep->n_lanes);
      while (hr_sweep_next (sweep))
        {
          gconstpointer x = hr_sweep_peek (sweep, HR_ROW_IN, held, &values);

          if (op == HR_REDUCE_SUM_ABS || op == HR_REDUCE_SUM_SQUARE)
            {
              hr_values_apply (op == HR_REDUCE_SUM_ABS ? HR_MAP_ABS : HR_MAP_MUL, held, &values, x,
                               x, NULL, sweep->n);
              x = &values;
            }
          hr_sweep_accumulate (sweep, held, &totals, x);
        }
      hr_sweep_fold (sweep, HR_MAP_ADD, total_type, &totals);
    }
  if (op == HR_REDUCE_MEAN)
    {
      hr_values_fill (&values, total_type, (double) rows->length, rows->length, sweep->n_rows);
      hr_values_combine (HR_MAP_DIV, total_type, &totals, &values, sweep->n_rows);
    }
  hr_sweep_store_figures (sweep, HR_ROW_OUT, total_type, &totals);
}

static void
reduce_log_sum_exp (HrSweep *sweep, HrDtype held)
{
  HrValueBlock maxima, shifts, sums;

  hr_sweep_sum_exp (sweep, held, &maxima, &shifts, &sums);
  for (gint64 i = 0; i < sweep->n_rows; i++)
    {
      double maximum = hr_scalar_get_real (held, &maxima, i);

      sums.f64[i] = isinf (maximum) ? maximum : maximum + log (sums.f64[i]);
    }
  hr_sweep_store_figures (sweep, HR_ROW_OUT, HR_F64, &sums);
}

/* As in NumPy, NaN is both the largest and the smallest value. */
static void
reduce_to_position (HrSweep *sweep, HrMapOp op, HrDtype dtype)
{
  gboolean across = sweep->rows->across, last = sweep->rows->kernel->reduce.last_index;
  HrDtype held = hr_dtype_get_held (dtype);
  HrValueBlock best, values, positions;

  hr_sweep_combine (sweep, op, dtype, &best);
  hr_values_fill (&positions, HR_I64, 0, -1, sweep->n_rows);
  while (hr_sweep_next (sweep))
    {
      gconstpointer x = hr_sweep_peek (sweep, HR_ROW_IN, held, &values);

      for (gint64 i = 0; i < sweep->n; i++)
        {
          gint64 *position = &positions.i64[across ? i : 0];

          if ((last || *position < 0) && hr_values_compare (held, x, i, &best, i) == 0)
            *position = sweep->position + (across ? 0 : i);
        }
    }
  hr_sweep_store_figures (sweep, HR_ROW_OUT, HR_I64, &positions);
}

static void
reduce_group (HrSweep *sweep)
{
  HrReduceOp op = sweep->rows->kernel->reduce.op;
  HrDtype dtype = sweep->rows->views[HR_ROW_IN]->dtype;
  HrValueBlock results;

  switch (op)
    {
    case HR_REDUCE_MAX:
    case HR_REDUCE_MIN:
    case HR_REDUCE_PRODUCT:
      hr_sweep_combine (sweep,
                        op == HR_REDUCE_MAX   ? HR_MAP_MAX
                        : op == HR_REDUCE_MIN ? HR_MAP_MIN
                                              : HR_MAP_MUL,
                        dtype, &results);
      hr_sweep_store_figures (sweep, HR_ROW_OUT, hr_dtype_get_held (dtype), &results);
      break;
    case HR_REDUCE_LOG_SUM_EXP:
      reduce_log_sum_exp (sweep, hr_dtype_get_held_real (dtype));
      break;
    case HR_REDUCE_ARG_MAX:
    case HR_REDUCE_ARG_MIN:
      reduce_to_position (sweep, op == HR_REDUCE_ARG_MAX ? HR_MAP_MAX : HR_MAP_MIN, dtype);
      break;
    default:
      reduce_by_adding (sweep, op, dtype == HR_BOOL ? HR_I64 : hr_dtype_get_held (dtype));
    }
}

void
hr_cpu_reduce (const HrCpu *cpu, const HrKernel *kernel)
{
  HrRows rows;

  hr_rows_init (&rows, kernel, kernel->reduce.axes);
  hr_rows_run (&rows, cpu, reduce_group);
}
