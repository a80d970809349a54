/* The time model. */
#pragma once

#include "engine/program/hr-code.h"
#include "engine/rules/hr-op.h"

/* One op on one chunk. */
typedef struct
{
  HrOpClass op_class;
  double flops;
  double elements; /* of its largest operand */
  double output_elements;
  guint n_operands;
  double bytes;        /* of all its operands */
  double packed_bytes; /* of the second, which a product rearranges */
  gboolean in_place;   /* a device runs it with the op before, while the data is in the cache */
  double cold_bytes;   /* of those too large for the cache */
  gboolean is_fused;   /* it is not started by itself */
} HrWork;

static inline void
hr_work_add_operand (HrWork *self, const HrCalibration *calibration, double elements, double bytes,
                     gboolean is_output)
{
  self->elements = MAX (self->elements, elements);
  self->output_elements += is_output ? elements : 0;
  self->bytes += bytes;
  self->packed_bytes += self->n_operands++ == 1 ? bytes : 0;
  /* The larger it is, the less of it is still in the cache. */
  if (bytes > calibration->cache_size)
    self->cold_bytes += bytes - calibration->cache_size * calibration->cache_size / bytes;
}

/* Changes the work of @node, a node of the program's nest, to what another runtime does. */
void hr_work_adapt (HrWork *self, const HrProgram *program, const HrNode *node);

double hr_cost_get_seconds (const HrCalibration *calibration, const HrWork *work, guint threads);
/* Of copying one chunk out of or into a tensor of @whole_bytes. */
double hr_cost_get_copy_seconds (const HrCalibration *calibration, double bytes, double whole_bytes,
                                 guint threads);
/* How many chunks' time a loop takes, each on one thread if it has several lanes. */
double hr_cost_get_rounds (const HrCalibration *calibration, gint64 n_chunks, guint lanes,
                           guint threads);
/* Of merging one chunk into a loop's output. */
double hr_cost_get_write_seconds (const HrCalibration *calibration, HrCombiner combiner,
                                  double bytes, double whole_bytes, guint threads);
