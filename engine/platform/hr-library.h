/* The libraries that are loaded at run time, so that Headroom starts without them. */
#pragma once

#include <glib.h>

#define HR_ONNXRUNTIME_FILE "libonnxruntime.so"

typedef enum
{
  HR_LIBRARY_OPENCL,
  HR_LIBRARY_CLBLAST,
  HR_LIBRARY_CUDA,
} HrLibrary;

/* Of NVIDIA's toolkit. */
typedef enum
{
  HR_TOOLKIT_NVRTC,
  HR_TOOLKIT_CUBLAS,
  HR_TOOLKIT_CUDNN,
} HrToolkitLibrary;

#define HR_ANY_VERSION 20

/* A function to find in a library, and where in a struct to put its address. */
typedef struct
{
  const char *name;
  gsize offset;
} HrSymbol;

/* Loads @library for good, if it has all @symbols, which end with a NULL name. */
gboolean hr_library_load (HrLibrary library, const HrSymbol *symbols, gpointer table);
/* Likewise, in a major version up to @newest, which it returns; or 0. It looks under CUDA_HOME, in
 * the active environments of pip and conda, where the loader does, in ~/.local and in
 * /usr/local/cuda. */
int hr_library_load_toolkit (HrToolkitLibrary library, int newest, const HrSymbol *symbols,
                             gpointer table);

/* The path of the module that links Open MPI, or NULL if Headroom was built without it. */
char *hr_library_find_mpi (void);

/* Each loads @file for good and gives its function @name. After NULL, hr_library_get_failure() says
 * why. */
gpointer hr_library_enter_mpi (const char *file, const char *name);
gpointer hr_library_enter_onnxruntime (const char *file, const char *name);
const char *hr_library_get_failure (void);
