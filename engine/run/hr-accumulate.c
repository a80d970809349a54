/* Merging the parts of a split sum. */
#include "engine/run/hr-executor-private.h"

#include <float.h>

static void
begin (HrKernel *kernel, const HrView *output)
{
  *kernel = (HrKernel){ .kind = HR_KERNEL_MAP, .n_outputs = 1, .out = { *output } };
}

static guint8
input (HrKernel *kernel, const HrView *view)
{
  kernel->in[kernel->n_inputs] = *view;
  return hr_map_add (&kernel->map, (HrMapInstruction){ HR_MAP_INPUT, kernel->out[0].dtype,
                                                       (guint8) kernel->n_inputs++ });
}

static guint8
constant (HrKernel *kernel, double value)
{
  return hr_map_add (&kernel->map,
                     (HrMapInstruction){ HR_MAP_CONSTANT, kernel->out[0].dtype, .real = value });
}

static guint8
apply (HrKernel *kernel, HrMapOp op, guint8 a, guint8 b)
{
  return hr_map_add (&kernel->map, (HrMapInstruction){ op, kernel->out[0].dtype, a, b });
}

static void
combine (HrLowering *lowering, HrMapOp op, const HrView *total, const HrView *part)
{
  HrKernel kernel;
  guint8 a;

  begin (&kernel, total);
  a = input (&kernel, total);
  apply (&kernel, op, a, input (&kernel, part));
  hr_lowering_emit (lowering, &kernel);
}

static void
add_share (HrLowering *lowering, const HrView *total, const HrView *part, double share,
           gboolean is_first)
{
  HrKernel kernel;
  guint8 value;

  begin (&kernel, total);
  value = input (&kernel, part);
  value = apply (&kernel, HR_MAP_MUL, value, constant (&kernel, share));
  if (!is_first)
    apply (&kernel, HR_MAP_ADD, value, input (&kernel, total));
  hr_lowering_emit (lowering, &kernel);
}

/* Makes @sums count from the larger of the two maxima. That is kept finite, so that a row with
 * nothing but −∞ so far has a sum of 0 and not NaN. */
static void
rescale (HrLowering *lowering, const HrView *sums, const HrView *maxima, const HrView *other_maxima)
{
  HrKernel kernel;
  guint8 own, top, scale;

  begin (&kernel, sums);
  own = input (&kernel, maxima);
  top = apply (&kernel, HR_MAP_MAX, own, input (&kernel, other_maxima));
  top = apply (&kernel, HR_MAP_MAX, top,
               constant (&kernel, sums->dtype == HR_F64 ? -DBL_MAX : -FLT_MAX));
  scale = apply (&kernel, HR_MAP_EXP, apply (&kernel, HR_MAP_SUB, own, top), 0);
  apply (&kernel, HR_MAP_MUL, scale, input (&kernel, sums));
  hr_lowering_emit (lowering, &kernel);
}

/* A softmax's figure for each row, repeated over the output that the row weighs. */
static HrView
spread_rows (const HrLoop *loop, const HrView *rows, const HrView *output)
{
  HrView view = *rows;

  view.shape = output->shape;
  memset (view.strides, 0, sizeof view.strides);
  for (int axis = 0; axis < rows->shape.rank; axis++)
    if (loop->softmax_axes[axis] >= 0)
      view.strides[loop->softmax_axes[axis]] = rows->strides[axis];
  return view;
}

/* A fully masked part is NaN, and has a weight of 0. */
static guint8
weigh (HrKernel *kernel, guint8 value, guint8 weight, guint8 zero)
{
  guint8 product = apply (kernel, HR_MAP_MUL, value, weight);
  guint8 masked =
      hr_map_add (&kernel->map, (HrMapInstruction){ HR_MAP_EQUAL, HR_BOOL, weight, zero });

  return hr_map_add (&kernel->map, (HrMapInstruction){ HR_MAP_SELECT, kernel->out[0].dtype, masked,
                                                       zero, product });
}

static void
merge_softmax (HrLowering *lowering, const HrLoop *loop, const HrView *views)
{
  const HrView *part = &views[0], *total = &views[1];
  const HrView *part_maxima = &views[2], *part_sums = &views[3], *maxima = &views[4],
               *sums = &views[5];
  HrView part_weights = spread_rows (loop, part_sums, total),
         weights = spread_rows (loop, sums, total);
  HrKernel kernel;
  guint8 zero, old_weight, new_weight, old, new;

  rescale (lowering, sums, maxima, part_maxima);
  rescale (lowering, part_sums, part_maxima, maxima);
  combine (lowering, HR_MAP_MAX, maxima, part_maxima);

  begin (&kernel, total);
  zero = constant (&kernel, 0);
  old_weight = input (&kernel, &weights);
  new_weight = input (&kernel, &part_weights);
  old = weigh (&kernel, input (&kernel, total), old_weight, zero);
  new = weigh (&kernel, input (&kernel, part), new_weight, zero);
  old = apply (&kernel, HR_MAP_ADD, old, new);
  apply (&kernel, HR_MAP_DIV, old, apply (&kernel, HR_MAP_ADD, old_weight, new_weight));
  hr_lowering_emit (lowering, &kernel);

  combine (lowering, HR_MAP_ADD, sums, part_sums);
}

void
hr_accumulate (HrLowering *lowering, const HrLoop *loop, HrCombiner combiner, const HrView *views,
               gboolean is_first, double share)
{
  static const HrMapOp ops[] = { [HR_COMBINE_SUM] = HR_MAP_ADD,
                                 [HR_COMBINE_MAX] = HR_MAP_MAX,
                                 [HR_COMBINE_MIN] = HR_MAP_MIN,
                                 [HR_COMBINE_PRODUCT] = HR_MAP_MUL };

  if (combiner == HR_COMBINE_MEAN)
    add_share (lowering, &views[1], &views[0], share, is_first);
  else if (is_first || combiner == HR_COMBINE_NONE)
    hr_lowering_copy (lowering, &views[0], &views[1]);
  else if (combiner == HR_COMBINE_SOFTMAX)
    merge_softmax (lowering, loop, views);
  else
    combine (lowering, ops[combiner], &views[1], &views[0]);

  for (guint i = 2; is_first && combiner == HR_COMBINE_SOFTMAX && i < 4; i++)
    hr_lowering_copy (lowering, &views[i], &views[i + 2]);
}
