#include "engine/program/hr-cost.h"

#include <math.h>

/* Of the memory traffic of an op in place: the first of a fused run pays for the rest. */
#define IN_PLACE_SHARE 0.2
/* A device keeps work shorter than this on one thread. */
#define SERIAL_SECONDS 20e-6

static double
get_speed_up (const HrCalibration *calibration, guint threads)
{
  return 1 + (threads - 1) * calibration->scaling;
}

static double
get_serial_seconds (const HrCalibration *calibration, const HrWork *work)
{
  double cold =
      work->cold_bytes / calibration->memory_bytes * (work->in_place ? IN_PLACE_SHARE : 1);
  double streamed = work->bytes / 4 / calibration->map_elements / 2;

  switch (work->op_class)
    {
    case HR_OP_CLASS_PRODUCT:
      return work->flops / calibration->product_flops +
             work->packed_bytes / calibration->pack_bytes + streamed + cold;
    case HR_OP_CLASS_CONV:
      return work->flops / calibration->conv_flops + streamed + cold;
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

void
hr_work_adapt (HrWork *self, const HrProgram *program, const HrNode *node)
{
  self->is_fused = program->habits.nodes[node->id].kernel != node->id;
  self->in_place = self->is_fused;
  if (program->table->packs_weights && node->n_inputs > 1 && node->inputs[1] != HR_NONE &&
      !hr_graph_get_tensor (hr_nest_get_graph (program->nest), node->inputs[1])->from_inputs)
    self->packed_bytes = 0;
}

double
hr_cost_get_seconds (const HrCalibration *calibration, const HrWork *work, guint threads)
{
  double serial = get_serial_seconds (calibration, work);

  if (work->is_fused && work->op_class < HR_OP_CLASS_SOFTMAX)
    return IN_PLACE_SHARE * serial / get_speed_up (calibration, threads);
  serial *= CLAMP (calibration->full_elements / MAX (work->output_elements, 1), 1, 64);
  if (threads == 1 || serial < SERIAL_SECONDS)
    return calibration->launch_seconds + serial;
  return calibration->launch_seconds + serial / get_speed_up (calibration, threads) +
         calibration->sync_seconds * (work->in_place ? IN_PLACE_SHARE : 1);
}

double
hr_cost_get_copy_seconds (const HrCalibration *calibration, double bytes, double whole_bytes,
                          guint threads)
{
  HrWork work = { HR_OP_CLASS_MAP, .elements = bytes / 4, .output_elements = bytes / 4,
                  .bytes = 2 * bytes,
                  .cold_bytes = whole_bytes > calibration->cache_size ? bytes : 0 };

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
