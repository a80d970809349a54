/* Kernels that one launch runs in turn: a map alone, or a run of maps, reductions, softmaxes and
 * normalisations through which a team of threads takes each row. */
#pragma once

#include "engine/devices/gpu/hr-gpu-args.h"
#include "engine/devices/hr-walk.h"

#define HR_GPU_MAX_STAGES 12
/* Of any stage but a map: three inputs, and then three outputs. */
#define HR_GPU_ROW_OPERANDS 6

typedef struct
{
  const HrKernel *kernel;
  gint8 operands[HR_WALK_MAX_OPERANDS]; /* the chain's, for each of its own; -1 if left out */
  guint8 first_constant;
  gboolean is_narrow; /* a map of one element in each row */
} HrGpuStage;

typedef struct
{
  const HrKernel *leader; /* the first stage that is no map, or NULL */
  guint n_stages, n_operands, n_constants;
  HrGpuStage stages[HR_GPU_MAX_STAGES];
  const HrView *views[HR_GPU_OPERANDS]; /* NULL for a position along an axis */
  gint64 strides[HR_GPU_OPERANDS][HR_MAX_RANK];
  gint64 constants[HR_GPU_CONSTANTS];
} HrGpuChain;

/* Borrows @kernels. FALSE if they need more than a launch can pass, or cannot go row by row. */
gboolean hr_gpu_chain_init (HrGpuChain *self, const HrKernel *kernels, guint count);
