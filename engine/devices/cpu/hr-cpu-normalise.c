/* Softmax and normalisation: each a quick way for plain rows, and a sweep for any others. */
#include "engine/devices/cpu/hr-rows.h"
#include "engine/devices/cpu/hr-simd.h"

#include <math.h>

/* A running softmax divides at its end. */
static double
invert_sum (const HrRows *rows, double sum)
{
  return rows->views[HR_ROW_SECOND_FIGURE] != NULL ? 1 : 1 / sum;
}

/* The address of the companion's row, one block on. It may lie past the end, and is never read. */
static guintptr
locate_companion (const HrSweep *sweep)
{
  const HrView *view = sweep->rows->companion, *in = sweep->rows->views[HR_ROW_IN];
  int axis = in->shape.rank - 2;

  if (view == NULL || in->strides[axis] <= 0)
    return (guintptr) hr_sweep_get_row (sweep, HR_ROW_IN);
  return (guintptr) hr_view_get_data (view) +
         (guintptr) (sweep->corner[HR_ROW_IN] / in->strides[axis] + in->shape.dims[axis]) *
             (guintptr) view->strides[axis] * sizeof (float);
}

static void
softmax_plain (HrSweep *sweep)
{
  const HrSimd *simd = hr_simd_get ();
  const float *x = hr_sweep_get_row (sweep, HR_ROW_IN);
  float *y = hr_sweep_get_row (sweep, HR_ROW_OUT);
  gint64 n = sweep->rows->length;
  float maximum = simd->maximum (x, n);
  double sum =
      simd->exp_sum (y, x, maximum == -INFINITY ? 0 : maximum, n, locate_companion (sweep));

  simd->rescale (y, y, 0, (float) invert_sum (sweep->rows, sum), NULL, NULL, n);
  hr_sweep_store_figures (sweep, HR_ROW_FIRST_FIGURE, HR_F32, &maximum);
  hr_sweep_store_figures (sweep, HR_ROW_SECOND_FIGURE, HR_F64, &sum);
}

static void
softmax_swept (HrSweep *sweep)
{
  HrDtype held = hr_dtype_get_held_real (sweep->rows->views[HR_ROW_IN]->dtype);
  gboolean logarithm = sweep->rows->kernel->softmax.log;
  HrValueBlock values, shifts, sums, factors;

  hr_sweep_sum_exp (sweep, held, &values, &shifts, &sums);
  hr_sweep_store_figures (sweep, HR_ROW_FIRST_FIGURE, held, &values);
  hr_sweep_store_figures (sweep, HR_ROW_SECOND_FIGURE, HR_F64, &sums);
  for (gint64 i = 0; i < sweep->n_lanes; i++)
    if (i >= sweep->n_rows)
      sums.f64[i] = sums.f64[0];
    else
      sums.f64[i] = logarithm ? log (invert_sum (sweep->rows, sums.f64[i]))
                              : invert_sum (sweep->rows, sums.f64[i]);
  hr_values_cast (&factors, held, &sums, HR_F64, sweep->n_lanes);
  while (hr_sweep_next (sweep))
    {
      hr_values_apply (HR_MAP_SUB, held, &values, hr_sweep_peek (sweep, HR_ROW_IN, held, &values),
                       &shifts, NULL, sweep->n);
      if (!logarithm)
        hr_values_combine (HR_MAP_EXP, held, &values, NULL, sweep->n);
      hr_values_combine (logarithm ? HR_MAP_ADD : HR_MAP_MUL, held, &values, &factors, sweep->n);
      hr_sweep_store (sweep, held, &values);
    }
}

void
hr_cpu_softmax (const HrCpu *cpu, const HrKernel *kernel)
{
  HrRows rows;

  hr_rows_init (&rows, kernel, kernel->softmax.axes);
  hr_rows_run (&rows, cpu, rows.plain && !kernel->softmax.log ? softmax_plain : softmax_swept);
}

static double
get_factor (const HrRows *rows, double sum_of_squares)
{
  return 1 / sqrt (sum_of_squares / (double) rows->length + rows->kernel->normalise.epsilon);
}

static void
normalise_plain (HrSweep *sweep)
{
  const HrSimd *simd = hr_simd_get ();
  const float *x = hr_sweep_get_row (sweep, HR_ROW_IN);
  gint64 n = sweep->rows->length;
  float mean = sweep->rows->kernel->normalise.rms ? 0 : (float) (simd->sum (x, n) / (double) n);
  float factor = (float) get_factor (sweep->rows, simd->sum_squares (x, mean, n));

  simd->rescale (hr_sweep_get_row (sweep, HR_ROW_OUT), x, mean, factor,
                 hr_sweep_get_row (sweep, HR_ROW_GAIN), hr_sweep_get_row (sweep, HR_ROW_BIAS), n);
  hr_sweep_store_figures (sweep, HR_ROW_FIRST_FIGURE, HR_F32, &mean);
  hr_sweep_store_figures (sweep, HR_ROW_SECOND_FIGURE, HR_F32, &factor);
}

static void
normalise_swept (HrSweep *sweep)
{
  const HrRows *rows = sweep->rows;
  HrDtype held = hr_dtype_get_held_real (rows->views[HR_ROW_IN]->dtype);
  HrValueBlock values, totals, means, factors;

  hr_values_fill (&totals, HR_F64, 0, 0, sweep->n_lanes);
  while (!rows->kernel->normalise.rms && hr_sweep_next (sweep))
    hr_sweep_accumulate (sweep, held, &totals, hr_sweep_peek (sweep, HR_ROW_IN, held, &values));
  hr_sweep_fold (sweep, HR_MAP_ADD, HR_F64, &totals);
  for (gint64 i = 0; i < sweep->n_lanes; i++)
    totals.f64[i] /= (double) rows->length;
  hr_values_cast (&means, held, &totals, HR_F64, sweep->n_lanes);

  hr_values_fill (&totals, HR_F64, 0, 0, sweep->n_lanes);
  while (hr_sweep_next (sweep))
    {
      hr_values_apply (HR_MAP_SUB, held, &values, hr_sweep_peek (sweep, HR_ROW_IN, held, &values),
                       &means, NULL, sweep->n);
      hr_values_combine (HR_MAP_MUL, held, &values, &values, sweep->n);
      hr_sweep_accumulate (sweep, held, &totals, &values);
    }
  hr_sweep_fold (sweep, HR_MAP_ADD, HR_F64, &totals);
  for (gint64 i = 0; i < sweep->n_lanes; i++)
    totals.f64[i] = i < sweep->n_rows ? get_factor (rows, totals.f64[i]) : totals.f64[0];
  hr_values_cast (&factors, held, &totals, HR_F64, sweep->n_lanes);

  while (hr_sweep_next (sweep))
    {
      hr_values_apply (HR_MAP_SUB, held, &values, hr_sweep_peek (sweep, HR_ROW_IN, held, &values),
                       &means, NULL, sweep->n);
      hr_values_combine (HR_MAP_MUL, held, &values, &factors, sweep->n);
      if (rows->views[HR_ROW_GAIN] != NULL)
        hr_values_combine (HR_MAP_MUL, held, &values,
                           hr_sweep_peek (sweep, HR_ROW_GAIN, held, &totals), sweep->n);
      if (rows->views[HR_ROW_BIAS] != NULL)
        hr_values_combine (HR_MAP_ADD, held, &values,
                           hr_sweep_peek (sweep, HR_ROW_BIAS, held, &totals), sweep->n);
      hr_sweep_store (sweep, held, &values);
    }
  hr_sweep_store_figures (sweep, HR_ROW_FIRST_FIGURE, held, &means);
  hr_sweep_store_figures (sweep, HR_ROW_SECOND_FIGURE, held, &factors);
}

void
hr_cpu_normalise (const HrCpu *cpu, const HrKernel *kernel)
{
  HrRows rows;

  hr_rows_init (&rows, kernel, kernel->normalise.axes);
  hr_rows_run (&rows, cpu, rows.plain ? normalise_plain : normalise_swept);
}
