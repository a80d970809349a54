#include "engine/devices/cpu/hr-rows.h"

#include "engine/devices/cpu/hr-simd.h"

#include <math.h>

/* A quarter of a block, so that a few hundred channels still give each thread some. */
#define ROWS_ACROSS (HR_BLOCK / 4)

static gboolean
are_plain (const HrRows *self)
{
  guint last = self->kernel->kind == HR_KERNEL_REDUCE ? HR_ROW_IN : HR_ROW_OUT;

  for (guint j = 0; j <= last; j++)
    if (self->views[j] != NULL && (self->views[j]->dtype != HR_F32 || self->lane_strides[j] != 1))
      return FALSE;
  return !self->across && self->swept.count == 1 && self->length >= HR_SIMD_MIN_ROW;
}

void
hr_rows_init (HrRows *self, const HrKernel *kernel, guint32 axes)
{
  const gint64 *strides[HR_ROW_N_OPERANDS];
  const HrShape *shape = &kernel->in[0].shape;
  HrWalk *kept = &self->kept, *swept = &self->swept, *lanes;

  self->kernel = kernel;
  for (guint j = 0; j < HR_ROW_N_OPERANDS; j++)
    {
      self->views[j] = j < HR_ROW_OUT ? hr_kernel_get_input (kernel, j)
                                      : hr_kernel_get_output (kernel, j - HR_ROW_OUT);
      strides[j] = hr_view_get_strides (self->views[j]);
    }
  hr_walk_init (kept, shape, ~axes, strides, HR_ROW_N_OPERANDS, HR_WALK_MEMORY_ORDER);
  if (kernel->kind == HR_KERNEL_REDUCE)
    strides[HR_ROW_OUT] = NULL;
  strides[HR_ROW_FIRST_FIGURE] = strides[HR_ROW_SECOND_FIGURE] = NULL;
  hr_walk_init (swept, shape, axes, strides, HR_ROW_N_OPERANDS, HR_WALK_MEMORY_ORDER);

  self->length = swept->count;
  self->across = self->length <= 1 || (kept->dims[kept->rank - 1] >= 4 &&
                                       ABS (kept->strides[kept->rank - 1][HR_ROW_IN]) <
                                           ABS (swept->strides[swept->rank - 1][HR_ROW_IN]));
  lanes = self->across ? kept : swept;
  self->lane_extent = hr_walk_take_axis (lanes, lanes->rank - 1, self->lane_strides);
  self->n_groups = kept->count * (self->across ? hr_divide_up (self->lane_extent, ROWS_ACROSS) : 1);
  self->plain = are_plain (self);
}

static void
start_sweep (HrSweep *self, const HrRows *rows, gint64 group)
{
  gint64 groups_across = rows->across ? hr_divide_up (rows->lane_extent, ROWS_ACROSS) : 1;
  gint64 first = group % groups_across * ROWS_ACROSS;

  self->rows = rows;
  self->n_lanes = MIN (rows->lane_extent - first, rows->across ? ROWS_ACROSS : HR_BLOCK);
  self->n_rows = rows->across ? self->n_lanes : 1;
  self->n = self->position = 0;
  hr_walk_locate (&rows->kept, group / groups_across, self->corner);
  for (guint j = 0; j < HR_ROW_N_OPERANDS; j++)
    self->corner[j] += first * rows->lane_strides[j];
}

static void
sweep_groups (gpointer job, gint64 begin, gint64 end, guint thread)
{
  const HrRows *rows = job;
  int inner = rows->kept.rank - 1;
  gboolean flushes = rows->kernel->kind == HR_KERNEL_SOFTMAX;
  guint64 saved = flushes ? hr_cpu_flush_denormals () : 0;

  for (gint64 group = begin; group < end;)
    {
      /* Short rows would spend their time in finding where they are, so most just step on. */
      gint64 run = rows->across
                       ? 1
                       : MIN (end - group, rows->kept.dims[inner] - group % rows->kept.dims[inner]);
      HrSweep sweep;

      start_sweep (&sweep, rows, group);
      for (group += run; run > 0; run--)
        {
          rows->func (&sweep);
          for (guint j = 0; j < HR_ROW_N_OPERANDS; j++)
            sweep.corner[j] += rows->kept.strides[inner][j];
        }
    }
  if (flushes)
    hr_cpu_restore_denormals (saved);
}

void
hr_rows_run (HrRows *self, const HrCpu *cpu, HrSweepFunc func)
{
  self->func = func;
  self->companion = cpu->companion;
  hr_cpu_share (cpu, self->n_groups,
                2 * self->length * (self->across ? MIN (self->lane_extent, ROWS_ACROSS) : 1),
                sweep_groups, self);
}

gboolean
hr_sweep_next (HrSweep *self)
{
  const HrRows *rows = self->rows;
  gint64 run = rows->across ? 1 : rows->lane_extent;
  gint64 along;

  self->position += rows->across ? self->n > 0 : self->n;
  if (self->position >= rows->length)
    {
      self->n = self->position = 0;
      return FALSE;
    }
  along = self->position % run;
  self->n = rows->across ? self->n_lanes : MIN (self->n_lanes, run - along);
  hr_walk_locate (&rows->swept, self->position / run, self->offsets);
  for (guint j = 0; j < HR_ROW_N_OPERANDS; j++)
    self->offsets[j] += self->corner[j] + along * rows->lane_strides[j];
  return TRUE;
}

gconstpointer
hr_sweep_peek (const HrSweep *self, guint operand, HrDtype held, HrValueBlock *spare)
{
  return hr_values_peek (spare, held, self->rows->views[operand], self->offsets[operand],
                         self->rows->lane_strides[operand], self->n);
}

void
hr_sweep_store (const HrSweep *self, HrDtype held, gconstpointer values)
{
  hr_values_store (values, held, self->rows->views[HR_ROW_OUT], self->offsets[HR_ROW_OUT],
                   self->rows->lane_strides[HR_ROW_OUT], self->n);
}

void
hr_sweep_fold (const HrSweep *self, HrMapOp op, HrDtype held, HrValueBlock *lanes)
{
  gint64 size = hr_held_get_size (held);

  if (self->rows->across)
    return;
  for (gint64 n = self->n_lanes; n > 1; n -= n / 2)
    hr_values_combine (op, held, lanes, lanes->bytes + (n - n / 2) * size, n / 2);
  for (gint64 n = 1; n < self->n_lanes; n *= 2)
    memcpy (lanes->bytes + n * size, lanes, (gsize) (MIN (n, self->n_lanes - n) * size));
}

void
hr_sweep_accumulate (const HrSweep *self, HrDtype held, HrValueBlock *totals, gconstpointer values)
{
  if (held == HR_F32)
    hr_simd_get ()->accumulate (totals->f64, values, self->n);
  else
    hr_values_combine (HR_MAP_ADD, held, totals, values, self->n);
}

void
hr_sweep_combine (HrSweep *self, HrMapOp op, HrDtype dtype, HrValueBlock *results)
{
  HrDtype held = hr_dtype_get_held (dtype);
  HrValueBlock spare;

  hr_values_fill_neutral (results, dtype, op, self->n_lanes);
  while (hr_sweep_next (self))
    hr_values_combine (op, held, results, hr_sweep_peek (self, HR_ROW_IN, held, &spare), self->n);
  hr_sweep_fold (self, op, held, results);
}

void
hr_sweep_sum_exp (HrSweep *self, HrDtype held, HrValueBlock *maxima, HrValueBlock *shifts,
                  HrValueBlock *sums)
{
  HrValueBlock values;

  hr_sweep_combine (self, HR_MAP_MAX, held, maxima);
  for (gint64 i = 0; i < self->n_lanes; i++)
    if (held == HR_F32)
      shifts->f32[i] = maxima->f32[i] == -INFINITY ? 0 : maxima->f32[i];
    else
      shifts->f64[i] = maxima->f64[i] == -INFINITY ? 0 : maxima->f64[i];
  hr_values_fill (sums, HR_F64, 0, 0, self->n_lanes);
  while (hr_sweep_next (self))
    {
      hr_values_apply (HR_MAP_SUB, held, &values, hr_sweep_peek (self, HR_ROW_IN, held, &values),
                       shifts, NULL, self->n);
      hr_values_combine (HR_MAP_EXP, held, &values, NULL, self->n);
      hr_sweep_accumulate (self, held, sums, &values);
    }
  hr_sweep_fold (self, HR_MAP_ADD, HR_F64, sums);
}
