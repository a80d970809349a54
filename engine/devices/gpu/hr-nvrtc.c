#include "engine/devices/gpu/hr-nvrtc.h"

#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-cuda-api.h"
#include "engine/devices/gpu/hr-driver.h"
#include "engine/platform/hr-library.h"

typedef struct
{
  HR_NVRTC_FUNCTIONS (HR_API_MEMBER)
} Api;

static Api api;

static gpointer
load (gpointer wanted)
{
  static const HrSymbol symbols[] = { HR_NVRTC_FUNCTIONS (HR_API_SYMBOL){ NULL } };

  return hr_library_load_toolkit (HR_TOOLKIT_NVRTC, *(int *) wanted, symbols, &api) ||
                 hr_library_load_toolkit (HR_TOOLKIT_NVRTC, HR_ANY_VERSION, symbols, &api)
             ? &api
             : NULL;
}

gboolean
hr_nvrtc_load (int wanted, GError **error)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, load, &wanted) != NULL ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("CUDA’s compiler library (libnvrtc.so) was not found. Install the CUDA "
                     "toolkit, or set CUDA_HOME to its folder."));
}

int
hr_nvrtc_get_version (void)
{
  int major = 0, minor = 0;

  api.nvrtcVersion (&major, &minor);
  return 1000 * major + 10 * minor;
}

int
hr_nvrtc_choose_architecture (int architecture)
{
  g_autofree int *known = NULL;
  int count = 0, best = 0;

  api.nvrtcGetNumSupportedArchs (&count);
  known = g_new0 (int, count + 1);
  api.nvrtcGetSupportedArchs (known);
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture)
      best = MAX (best, known[i]);
  return best;
}

/* Machine code loads on a driver that is older than NVRTC. PTX is for a GPU that is newer. */
GBytes *
hr_nvrtc_compile (const char *source, int architecture, GError **error)
{
  g_autofree char *option = NULL;
  gpointer program = NULL;
  size_t size = 0;
  char *output;
  gboolean exact, built;
  int chosen;

  chosen = hr_nvrtc_choose_architecture (architecture);
  exact = chosen == architecture;
  option = g_strdup_printf ("--gpu-architecture=%s_%d", exact ? "sm" : "compute", chosen);
  built = api.nvrtcCreateProgram (&program, source, "kernel.cu", 0, NULL, NULL) == 0 &&
          api.nvrtcCompileProgram (program, 2, (const char *const[]){ option, "-w" }) == 0;
  (!built  ? api.nvrtcGetProgramLogSize
   : exact ? api.nvrtcGetCUBINSize
           : api.nvrtcGetPTXSize) (program, &size);
  output = g_malloc0 (size + 1);
  (!built ? api.nvrtcGetProgramLog : exact ? api.nvrtcGetCUBIN : api.nvrtcGetPTX) (program, output);
  api.nvrtcDestroyProgram (&program);
  if (built)
    return g_bytes_new_take (output, size);
  hr_fail_build (error, output);
  g_free (output);
  return NULL;
}
