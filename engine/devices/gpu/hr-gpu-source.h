/* The text of the GPU kernels, which is the same for OpenCL and CUDA. */
#pragma once

#include "engine/devices/hr-kernel.h"

typedef enum
{
  HR_GPU_REDUCE,
  HR_GPU_FIND,
  HR_GPU_SOFTMAX,
  HR_GPU_NORMALISE,
  HR_GPU_PRODUCT,
  HR_GPU_CONV,
  HR_GPU_UNFOLD,
  HR_GPU_POOL,
  HR_GPU_INDEX,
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

gboolean hr_gpu_function_takes_integers (HrGpuFunction function);
char *hr_gpu_dup_source (HrGpuFunction function, HrGpuVariant variant, guint group_size);

/* A map's text depends on its ops and types, but on no size, stride or constant. Its buffers are
 * the output and the inputs. Maps with equal keys have the same text. */
GBytes *hr_gpu_dup_map_key (const HrKernel *kernel);
char *hr_gpu_dup_map_source (const HrKernel *kernel, guint group_size);
/* FALSE if an instruction has no text for its type. */
gboolean hr_gpu_can_write_map (const HrKernel *kernel);
/* Booleans, integers of 8 bits or more, and floats of 16 or 32. */
gboolean hr_gpu_has_dtype (HrDtype dtype);
