/* CUDA's driver, with NVRTC for kernels and cuBLAS for products. All work goes to the default
 * stream of the device's primary context. */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-cuda-api.h"
#include "engine/devices/gpu/hr-driver.h"
#include "engine/devices/gpu/hr-gpu-args.h"
#include "engine/platform/hr-library.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MEMBER(name, parameters) int (*name) parameters;
#define SYMBOL(name, parameters) { #name, offsetof (Api, name) },

typedef struct
{
  HR_CUDA_FUNCTIONS (MEMBER)
  HR_NVRTC_FUNCTIONS (MEMBER)
  HR_CUBLAS_FUNCTIONS (MEMBER)
} Api;

typedef struct
{
  HrConnection parent;
  int device, architecture;
  gpointer context, blas;
  GPtrArray *modules;
} Connection;

static Api api;

static gpointer
load_nvrtc (gpointer unused)
{
  static const HrSymbol symbols[] = { HR_NVRTC_FUNCTIONS (SYMBOL){ NULL } };

  return hr_library_load (HR_LIBRARY_NVRTC, symbols, &api) ? &api : NULL;
}

static gpointer
load_cublas (gpointer unused)
{
  static const HrSymbol symbols[] = { HR_CUBLAS_FUNCTIONS (SYMBOL){ NULL } };

  return hr_library_load (HR_LIBRARY_CUBLAS, symbols, &api) ? &api : NULL;
}

static gboolean
need_nvrtc (GError **error)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, load_nvrtc, NULL) != NULL ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("CUDA’s compiler library (libnvrtc.so) was not found. Install the CUDA "
                     "toolkit, or set CUDA_HOME to its folder."));
}

static gboolean
need_cublas (GError **error)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, load_cublas, NULL) != NULL ||
         hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("cuBLAS (libcublas.so) was not found. Install the CUDA toolkit, or set "
                     "CUDA_HOME to its folder."));
}

static gboolean
check (int status, GError **error)
{
  const char *text = NULL;

  if (status == 0)
    return TRUE;
  if (status == HR_CUDA_OUT_OF_MEMORY)
    return hr_fail (error, HR_ERROR_NO_MEMORY, _ ("The CUDA device has run out of memory"));
  api.cuGetErrorString (status, &text);
  return hr_fail (error, HR_ERROR_FAILED, _ ("CUDA failed with status %d (%s)."), status,
                  text != NULL ? text : "?");
}

static gboolean
check_blas (int status, GError **error)
{
  if (status == HR_CUBLAS_OUT_OF_MEMORY)
    return check (HR_CUDA_OUT_OF_MEMORY, error);
  return status == 0 ||
         hr_fail (error, HR_ERROR_FAILED, _ ("cuBLAS failed with status %d"), status);
}

/* The current context belongs to the thread, and a device may move between threads. */
static gboolean
enter (HrConnection *connection, GError **error)
{
  return check (api.cuCtxSetCurrent (((Connection *) connection)->context), error);
}

static int
get_attribute (int device, int attribute)
{
  int value = 0;

  api.cuDeviceGetAttribute (&value, attribute, device);
  return value;
}

static gboolean
cuda_list (GArray *devices, GError **error)
{
  static const HrSymbol symbols[] = { HR_CUDA_FUNCTIONS (SYMBOL){ NULL } };
  int count = 0, status;

  if (!hr_library_load (HR_LIBRARY_CUDA, symbols, &api))
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("NVIDIA’s CUDA driver is not installed (libcuda.so.1)."));
  status = api.cuInit (0);
  if (status == HR_CUDA_NO_DEVICE)
    return TRUE;
  /* Without the toolkit, "gpu" should mean the same card through OpenCL. */
  if (!check (status, error) || !check (api.cuDeviceGetCount (&count), error) ||
      !need_nvrtc (error))
    return FALSE;
  for (int i = 0; i < count; i++)
    {
      HrDeviceInfo info = { .kind = HR_DEVICE_GPU, .alignment = 256 };
      size_t bytes = 0;
      int device;

      if (!check (api.cuDeviceGet (&device, i), error) ||
          !check (api.cuDeviceTotalMem_v2 (&bytes, device), error))
        return FALSE;
      api.cuDeviceGetName (info.description, sizeof info.description - 1, device);
      info.memory_bytes = bytes;
      info.compute_units = (guint) get_attribute (device, HR_CUDA_MULTIPROCESSORS);
      info.shares_memory = get_attribute (device, HR_CUDA_INTEGRATED) != 0;
      g_array_append_val (devices, info);
    }
  return TRUE;
}

static void
unload_module (gpointer module)
{
  api.cuModuleUnload (module);
}

static void
cuda_close (HrConnection *connection)
{
  Connection *self = (Connection *) connection;

  if (self->context != NULL && enter (connection, NULL))
    api.cuCtxSynchronize ();
  g_ptr_array_unref (self->modules);
  if (self->blas != NULL)
    api.cublasDestroy_v2 (self->blas);
  if (self->context != NULL)
    api.cuDevicePrimaryCtxRelease_v2 (self->device);
  g_free (connection->identity);
  g_free (self);
}

static HrConnection *
cuda_open (guint index, GError **error)
{
  Connection *self = g_new0 (Connection, 1);
  int major = 0, minor = 0;

  self->parent =
      (HrConnection){ .group_size = 256, .has_blas = TRUE, .max_blas_offset = G_MAXINT64 };
  self->modules = g_ptr_array_new_with_free_func (unload_module);
  if (!need_cublas (error) || !check (api.cuDeviceGet (&self->device, (int) index), error) ||
      !check (api.cuDevicePrimaryCtxRetain (&self->context, self->device), error) ||
      !enter (&self->parent, error) || !check_blas (api.cublasCreate_v2 (&self->blas), error))
    {
      cuda_close (&self->parent);
      return NULL;
    }
  api.nvrtcVersion (&major, &minor);
  self->architecture = 10 * get_attribute (self->device, HR_CUDA_MAJOR) +
                       get_attribute (self->device, HR_CUDA_MINOR);
  self->parent.identity = g_strdup_printf ("sm_%d, NVRTC %d.%d", self->architecture, major, minor);
  return &self->parent;
}

static gpointer
cuda_alloc (HrConnection *connection, guint64 bytes, GError **error)
{
  gpointer address = NULL;

  return enter (connection, error) && check (api.cuMemAlloc_v2 (&address, bytes), error) ? address
                                                                                         : NULL;
}

static void
cuda_release (HrConnection *connection, gpointer memory)
{
  enter (connection, NULL);
  api.cuCtxSynchronize ();
  api.cuMemFree_v2 (memory);
}

static gboolean
cuda_write (HrConnection *connection, gpointer memory, guint64 offset, gconstpointer data,
            guint64 bytes, GError **error)
{
  return enter (connection, error) &&
         check (api.cuMemcpyHtoD_v2 ((guint8 *) memory + offset, data, bytes), error);
}

static gboolean
cuda_read (HrConnection *connection, gpointer memory, guint64 offset, gpointer data, guint64 bytes,
           GError **error)
{
  return enter (connection, error) &&
         check (api.cuMemcpyDtoH_v2 (data, (guint8 *) memory + offset, bytes), error);
}

/* The newest that NVRTC knows and the device can run, or else the device's own. */
static int
choose_architecture (int architecture)
{
  g_autofree int *known = NULL;
  int count = 0, best = 0;

  api.nvrtcGetNumSupportedArchs (&count);
  known = g_new0 (int, count + 1);
  api.nvrtcGetSupportedArchs (known);
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture)
      best = MAX (best, known[i]);
  return best > 0 ? best : architecture;
}

/* Machine code loads on a driver that is older than NVRTC. PTX is for a GPU that is newer. */
GBytes *
hr_cuda_compile (const char *source, int architecture, GError **error)
{
  g_autofree char *option = NULL;
  gpointer program = NULL;
  size_t size = 0;
  char *output;
  gboolean exact, built;
  int chosen;

  if (!need_nvrtc (error))
    return NULL;
  chosen = choose_architecture (architecture);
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

static GBytes *
cuda_compile (HrConnection *connection, const char *source, GError **error)
{
  return hr_cuda_compile (source, ((Connection *) connection)->architecture, error);
}

static gpointer
cuda_load (HrConnection *connection, GBytes *binary, GError **error)
{
  gpointer module = NULL, function = NULL;

  if (!enter (connection, error) ||
      !check (api.cuModuleLoadData (&module, g_bytes_get_data (binary, NULL)), error))
    return NULL;
  g_ptr_array_add (((Connection *) connection)->modules, module);
  return check (api.cuModuleGetFunction (&function, module, "run"), error) ? function : NULL;
}

static gboolean
cuda_launch (HrConnection *connection, const HrLaunch *launch, GError **error)
{
  gpointer parameters[HR_GPU_MAP_OPERANDS + 1];

  for (guint i = 0; i < launch->n_buffers; i++)
    parameters[i] = &launch->buffers[i];
  parameters[launch->n_buffers] = (gpointer) launch->args;
  return enter (connection, error) &&
         check (api.cuLaunchKernel (launch->function, launch->groups, 1, 1, connection->group_size,
                                    1, 1, 0, NULL, parameters, NULL),
                error);
}

static float *
get_address (const HrBlasMatrix *matrix)
{
  return (float *) matrix->memory + matrix->offset;
}

static gboolean
cuda_multiply (HrConnection *connection, const HrBlasProduct *p, GError **error)
{
  return enter (connection, error) &&
         check_blas (api.cublasSgemmStridedBatched (
                         ((Connection *) connection)->blas, p->a.transposed, p->b.transposed,
                         (int) p->m, (int) p->n, (int) p->k, &p->alpha, get_address (&p->a),
                         (int) p->a.leading, p->a.batch_stride, get_address (&p->b),
                         (int) p->b.leading, p->b.batch_stride, &p->beta, get_address (&p->c),
                         (int) p->c.leading, p->c.batch_stride, (int) p->batches),
                     error);
}

static gboolean
cuda_finish (HrConnection *connection, GError **error)
{
  return enter (connection, error) && check (api.cuCtxSynchronize (), error);
}

static gboolean
cuda_get_free_bytes (HrConnection *connection, guint64 *bytes)
{
  size_t free_bytes = 0, total_bytes = 0;
  gboolean known = enter (connection, NULL) && api.cuMemGetInfo_v2 (&free_bytes, &total_bytes) == 0;

  *bytes = free_bytes;
  return known;
}

const HrDriver hr_driver_cuda = {
  .prefix = "cuda",
  .title = "CUDA",
  .list = cuda_list,
  .open = cuda_open,
  .close = cuda_close,
  .alloc = cuda_alloc,
  .release = cuda_release,
  .write = cuda_write,
  .read = cuda_read,
  .compile = cuda_compile,
  .load = cuda_load,
  .launch = cuda_launch,
  .multiply = cuda_multiply,
  .finish = cuda_finish,
  .get_free_bytes = cuda_get_free_bytes,
};
