#include "engine/devices/gpu/hr-gpu-chain.h"

#include "engine/base/hr-scalar.h"
#include "engine/devices/hr-device-private.h"
#include "engine/devices/hr-fusion.h"

/* Fewer rows than this, each longer than that, leave most of a GPU idle. A map does not join them.
 */
#define FEW_ROWS 256
#define LONG_ROW 8192

/* Returns its number, or -1 if there is no room. Stages that have the same operand share it. */
static gint8
add_operand (HrGpuChain *self, const HrView *view, const gint64 *strides, const HrShape *shape,
             gboolean shares)
{
  gint64 own[HR_MAX_RANK] = { 0 };

  for (int axis = 0; axis < shape->rank && strides != NULL; axis++)
    own[axis] = shape->dims[axis] > 1 ? strides[axis] : 0;
  for (guint i = 0; i < self->n_operands && shares; i++)
    {
      const HrView *other = self->views[i];

      if (memcmp (own, self->strides[i], sizeof own) == 0 &&
          (view == NULL || other == NULL
               ? view == other
               : view->memory == other->memory && view->offset == other->offset &&
                     view->dtype == other->dtype))
        return (gint8) i;
    }
  if (self->n_operands == HR_GPU_OPERANDS)
    return -1;
  self->views[self->n_operands] = view;
  memcpy (self->strides[self->n_operands], own, sizeof own);
  return (gint8) self->n_operands++;
}

static gboolean
add_constant (HrGpuChain *self, gint64 value)
{
  if (self->n_constants == HR_GPU_CONSTANTS)
    return FALSE;
  self->constants[self->n_constants++] = value;
  return TRUE;
}

static gboolean
add_map (HrGpuChain *self, HrGpuStage *stage)
{
  const HrKernel *kernel = stage->kernel;
  const gint64 *strides[HR_WALK_MAX_OPERANDS];
  guint8 read[HR_MAP_MAX_INSTRUCTIONS];
  guint count = hr_map_list_strides (kernel, strides, read);

  for (guint i = 0; i < count; i++)
    if ((stage->operands[i] =
             add_operand (self, i == 0 ? &kernel->out[0] : hr_kernel_get_input (kernel, i - 1),
                          strides[i], &kernel->out[0].shape, self->leader != NULL)) < 0)
      return FALSE;
  for (const HrMapInstruction *code = kernel->map.code;
       code < kernel->map.code + kernel->map.length; code++)
    if ((code->op == HR_MAP_CONSTANT || code->op == HR_MAP_INDEX) &&
        !add_constant (self, code->op == HR_MAP_CONSTANT && hr_dtype_is_float (code->dtype)
                                 ? hr_f32_to_bits ((float) code->real)
                                 : code->integer))
      return FALSE;
  return TRUE;
}

/* Its constants are a flag, and then an op or an epsilon. */
static gboolean
add_rows (HrGpuChain *self, HrGpuStage *stage)
{
  const HrKernel *kernel = stage->kernel;

  for (guint i = 0; i < HR_GPU_ROW_OPERANDS; i++)
    {
      const HrView *view =
          i < 3 ? hr_kernel_get_input (kernel, i) : hr_kernel_get_output (kernel, i - 3);

      stage->operands[i] =
          (gint8) (view != NULL ? add_operand (self, view, view->strides, &view->shape,
                                               i == 0 || self->n_stages > 1)
                                : -1);
      if (view != NULL && stage->operands[i] < 0)
        return FALSE;
    }
  if (kernel->kind == HR_KERNEL_REDUCE)
    return add_constant (self, kernel->reduce.last_index) && add_constant (self, kernel->reduce.op);
  if (kernel->kind == HR_KERNEL_SOFTMAX)
    return add_constant (self, kernel->softmax.log) && add_constant (self, 0);
  return add_constant (self, kernel->normalise.rms) &&
         add_constant (self, hr_f32_to_bits ((float) kernel->normalise.epsilon));
}

static gboolean
has_leaders_rows (const HrGpuChain *self, HrGpuStage *stage)
{
  const HrKernel *kernel = stage->kernel, *leader = self->leader;
  guint32 axes = hr_kernel_get_whole_axes (leader);
  HrShape narrow = leader->in[0].shape;
  gint64 rows;

  if (kernel->kind != HR_KERNEL_MAP)
    return hr_kernel_get_whole_axes (kernel) == axes &&
           hr_shape_equal (&kernel->in[0].shape, &narrow) &&
           hr_dtype_is_float (kernel->in[0].dtype) == hr_dtype_is_float (leader->in[0].dtype);
  for (int axis = 0; axis < narrow.rank; axis++)
    narrow.dims[axis] = axes >> axis & 1 ? 1 : narrow.dims[axis];
  rows = hr_shape_get_count (&narrow);
  stage->is_narrow = hr_shape_equal (&kernel->out[0].shape, &narrow);
  return stage->is_narrow ||
         (hr_shape_equal (&kernel->out[0].shape, &leader->in[0].shape) &&
          (rows >= FEW_ROWS || hr_shape_get_count (&leader->in[0].shape) <= rows * LONG_ROW));
}

gboolean
hr_gpu_chain_init (HrGpuChain *self, const HrKernel *kernels, guint count)
{
  *self = (HrGpuChain){ .n_stages = count };
  for (guint i = count; i-- > 0;)
    self->leader = kernels[i].kind != HR_KERNEL_MAP ? &kernels[i] : self->leader;
  if (count > 1 && (self->leader == NULL || hr_shape_get_count (&self->leader->in[0].shape) == 0))
    return FALSE;
  /* The first operand gives the order of the walk. */
  if (self->leader != NULL)
    add_operand (self, &self->leader->in[0], self->leader->in[0].strides,
                 &self->leader->in[0].shape, FALSE);
  for (guint i = 0; i < count; i++)
    {
      HrGpuStage *stage = &self->stages[i];

      *stage = (HrGpuStage){ &kernels[i], .first_constant = (guint8) self->n_constants };
      if ((count > 1 && !has_leaders_rows (self, stage)) ||
          !(kernels[i].kind == HR_KERNEL_MAP ? add_map : add_rows) (self, stage))
        return FALSE;
      for (guint j = 0; j < i; j++)
        if (!hr_kernels_keep_to_blocks (&kernels[j], &kernels[i],
                                        hr_kernel_get_whole_axes (self->leader)))
          return FALSE;
    }
  return TRUE;
}
