/* The text of the GPU kernels, which is the same for OpenCL and CUDA. */
#pragma once

#include "engine/devices/gpu/hr-gpu-chain.h"

typedef enum
{
  HR_GPU_MAP,
  HR_GPU_ROWS,
  HR_GPU_PRODUCT,
  HR_GPU_CONV,
  HR_GPU_UNFOLD,
  HR_GPU_POOL,
  HR_GPU_INDEX,
  HR_GPU_LONG_SCATTER,
  HR_GPU_SCAN,
  HR_GPU_SORT,
  HR_GPU_RESAMPLE,
  HR_GPU_N_FUNCTIONS,
} HrGpuFunction;

/* The types that one build of a kernel takes. */
typedef enum
{
  HR_GPU_FLOAT32,
  HR_GPU_ANY_REAL,
  HR_GPU_ANY_INTEGER,
  HR_GPU_N_VARIANTS,
} HrGpuVariant;

/* What to build. A chain's text depends on its ops and types, but on no size, stride or constant.
 */
typedef struct
{
  HrGpuFunction function;
  HrGpuVariant variant;
  const HrGpuChain *chain; /* for the first two functions */
} HrGpuRecipe;

gboolean hr_gpu_function_takes_integers (HrGpuFunction function);
char *hr_gpu_dup_source (const HrGpuRecipe *recipe, guint group_size);
/* Recipes with equal keys have the same text. */
GBytes *hr_gpu_dup_key (const HrGpuRecipe *recipe);

/* FALSE if an instruction has no text for its type. */
gboolean hr_gpu_can_write_map (const HrKernel *kernel);
/* Booleans, integers of 8 bits or more, and floats of 16 or 32. */
gboolean hr_gpu_has_dtype (HrDtype dtype);
