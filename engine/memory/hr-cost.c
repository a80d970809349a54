#include "engine/memory/hr-cost.h"

#include <math.h>

static double
get_speed_up (const HrCalibration *calibration, guint threads)
{
  return 1 + (threads - 1) * calibration->scaling;
}

static double
get_serial_seconds (const HrCalibration *calibration, const HrWork *work)
{
  double cold = work->cold_bytes / calibration->memory_bytes;

  switch (work->op_class)
    {
    case HR_OP_CLASS_PRODUCT:
      return work->flops / calibration->product_flops + work->bytes / calibration->pack_bytes +
             cold;
    case HR_OP_CLASS_CONV:
      return work->flops / calibration->conv_flops + work->bytes / calibration->pack_bytes + cold;
    case HR_OP_CLASS_SOFTMAX:
      return work->elements / calibration->softmax_elements + cold;
    case HR_OP_CLASS_NORMALISE:
      return work->elements / calibration->normalise_elements + cold;
    case HR_OP_CLASS_MOVE:
      /* A look-up touches only as much of its table as it returns. */
      return work->output_elements / calibration->map_elements +
             MIN (cold, 8 * work->output_elements / calibration->memory_bytes);
    default:
      return MAX (work->elements, work->flops) / calibration->map_elements + cold;
    }
}

double
hr_cost_get_seconds (const HrCalibration *calibration, const HrWork *work, guint threads)
{
  double serial = get_serial_seconds (calibration, work);

  serial *= CLAMP (calibration->full_elements / MAX (work->output_elements, 1), 1, 64);
  /* A device keeps small work on one thread. */
  return calibration->launch_seconds +
         MIN (serial, serial / get_speed_up (calibration, threads) + calibration->sync_seconds);
}

double
hr_cost_get_copy_seconds (const HrCalibration *calibration, double bytes, double whole_bytes,
                          guint threads)
{
  HrWork work = { HR_OP_CLASS_MAP, 0,         bytes / 4,
                  bytes / 4,       2 * bytes, whole_bytes > calibration->cache_size ? bytes : 0 };

  return hr_cost_get_seconds (calibration, &work, threads);
}

double
hr_cost_get_rounds (const HrCalibration *calibration, gint64 n_chunks, guint lanes, guint threads)
{
  guint busy = MIN (lanes, threads);

  return ceil ((double) n_chunks / busy) * busy / get_speed_up (calibration, busy);
}

double
hr_cost_get_write_seconds (const HrCalibration *calibration, HrCombiner combiner, double bytes,
                           double whole_bytes, guint threads)
{
  double passes = combiner == HR_COMBINE_NONE ? 1 : combiner == HR_COMBINE_SOFTMAX ? 8 : 2;

  return passes * hr_cost_get_copy_seconds (calibration, bytes, whole_bytes, threads);
}
