/* CUDA's driver, with cuBLAS for products. All work goes to one stream of the device's primary
 * context. It is of the kind that waits for copies, and they for it. */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-cuda-api.h"
#include "engine/devices/gpu/hr-cudnn.h"
#include "engine/devices/gpu/hr-driver.h"
#include "engine/devices/gpu/hr-gpu-args.h"
#include "engine/devices/gpu/hr-nvrtc.h"
#include "engine/platform/hr-library.h"

#define GROUP_SIZE 256
/* cuBLAS has bfloat16 from sm_80 on, and CUDA 13 nothing before sm_75. */
#define FIRST_WITH_BF16 80
#define FIRST_IN_CUDA_13 75
#define MAJOR(version) ((version) / 1000)
#define MINOR(version) ((version) % 1000 / 10)

typedef struct
{
  HR_CUDA_FUNCTIONS (HR_API_MEMBER)
  HR_CUBLAS_FUNCTIONS (HR_API_MEMBER)
} Api;

typedef struct
{
  HrConnection parent;
  int device, architecture;
  gpointer context, stream, blas;
  HrCudnn *dnn; /* from the first convolution on */
  GPtrArray *modules;
} Connection;

static Api api;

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

static int
get_architecture (int device)
{
  return 10 * get_attribute (device, HR_CUDA_MAJOR) + get_attribute (device, HR_CUDA_MINOR);
}

static gboolean
fail_for_old_driver (int toolkit, int driver, GError **error)
{
  return hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("The CUDA toolkit is of version %d, but NVIDIA’s driver runs at most %d.%d. "
                     "Update the driver, or install an older toolkit."),
                  toolkit, MAJOR (driver), MINOR (driver));
}

/* A toolkit runs on any driver of its major version, or of a later one. */
static gboolean
load_toolkit (int count, GError **error)
{
  static const HrSymbol symbols[] = { HR_CUBLAS_FUNCTIONS (HR_API_SYMBOL){ NULL } };
  int driver = 0, wanted, device, found;

  api.cuDriverGetVersion (&driver);
  wanted = MAJOR (driver);
  for (int i = 0; i < count; i++)
    if (api.cuDeviceGet (&device, i) == 0 && get_architecture (device) < FIRST_IN_CUDA_13)
      wanted = MIN (wanted, 12);
  if (!hr_nvrtc_load (wanted, error))
    return FALSE;
  if (MAJOR (hr_nvrtc_get_version ()) > MAJOR (driver))
    return fail_for_old_driver (MAJOR (hr_nvrtc_get_version ()), driver, error);
  if ((found = hr_library_load_toolkit (HR_TOOLKIT_CUBLAS, wanted, symbols, &api)) == 0 &&
      (found = hr_library_load_toolkit (HR_TOOLKIT_CUBLAS, HR_ANY_VERSION, symbols, &api)) == 0)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("cuBLAS (libcublas.so) was not found. Install the CUDA toolkit, or set "
                       "CUDA_HOME to its folder."));
  return found <= MAJOR (driver) || fail_for_old_driver (found, driver, error);
}

static const char *
find_obstacle (const char *name, int architecture)
{
  g_autofree char *sentence = NULL;

  if (hr_nvrtc_choose_architecture (architecture) > 0)
    return NULL;
  sentence = g_strdup_printf (_ ("CUDA %d does not build for a card as old as %s (sm_%d). Install "
                                 "an older toolkit, and set CUDA_HOME to its folder."),
                              MAJOR (hr_nvrtc_get_version ()), name, architecture);
  return g_intern_string (sentence);
}

static gboolean
cuda_list (GArray *devices, GError **error)
{
  static const HrSymbol symbols[] = { HR_CUDA_FUNCTIONS (HR_API_SYMBOL){ NULL } };
  int count = 0, status;

  if (!hr_library_load (HR_LIBRARY_CUDA, symbols, &api))
    return hr_fail (
        error, HR_ERROR_UNSUPPORTED,
        _ ("NVIDIA’s CUDA driver is not installed (libcuda.so.1), or is older than CUDA 11.4."));
  status = api.cuInit (0);
  if (status == HR_CUDA_NO_DEVICE)
    return TRUE;
  /* Without a toolkit that suits it, "gpu" should mean the same card through OpenCL. */
  if (!check (status, error) || !check (api.cuDeviceGetCount (&count), error) ||
      !load_toolkit (count, error))
    return FALSE;
  for (int i = 0; i < count; i++)
    {
      HrDeviceInfo info = { .kind = HR_DEVICE_GPU, .alignment = 256, .has_workspace = TRUE };
      size_t bytes = 0;
      int device;

      if (!check (api.cuDeviceGet (&device, i), error) ||
          !check (api.cuDeviceTotalMem_v2 (&bytes, device), error))
        return FALSE;
      api.cuDeviceGetName (info.description, sizeof info.description - 1, device);
      info.memory_bytes = bytes;
      info.compute_units = (guint) get_attribute (device, HR_CUDA_MULTIPROCESSORS);
      info.shares_memory = get_attribute (device, HR_CUDA_INTEGRATED) != 0;
      info.obstacle = find_obstacle (info.description, get_architecture (device));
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
  g_clear_pointer (&self->dnn, hr_cudnn_free);
  if (self->blas != NULL)
    api.cublasDestroy_v2 (self->blas);
  if (self->stream != NULL)
    api.cuStreamDestroy_v2 (self->stream);
  if (self->context != NULL)
    api.cuDevicePrimaryCtxRelease_v2 (self->device);
  g_free (connection->identity);
  g_free (self);
}

static HrConnection *
cuda_open (guint index, GError **error)
{
  Connection *self = g_new0 (Connection, 1);

  self->parent = (HrConnection){ .group_size = GROUP_SIZE,
                                 .blas_dtypes = 1U << HR_F32 | 1U << HR_F16,
                                 .max_blas_offset = G_MAXINT64,
                                 .max_blas_depth = G_MAXINT32 };
  self->modules = g_ptr_array_new_with_free_func (unload_module);
  if (!check (api.cuDeviceGet (&self->device, (int) index), error) ||
      !check (api.cuDevicePrimaryCtxRetain (&self->context, self->device), error) ||
      !enter (&self->parent, error) || !check (api.cuStreamCreate (&self->stream, 0), error) ||
      !check_blas (api.cublasCreate_v2 (&self->blas), error) ||
      !check_blas (api.cublasSetStream_v2 (self->blas, self->stream), error) ||
      !check_blas (api.cublasSetMathMode (self->blas, HR_CUBLAS_SUM_IN_FULL), error))
    {
      cuda_close (&self->parent);
      return NULL;
    }
  self->architecture = get_architecture (self->device);
  if (self->architecture >= FIRST_WITH_BF16)
    self->parent.blas_dtypes |= 1U << HR_BF16;
  self->parent.identity =
      g_strdup_printf ("sm_%d, NVRTC %d", self->architecture, hr_nvrtc_get_version ());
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

static GBytes *
cuda_compile (HrConnection *connection, const char *source, GError **error)
{
  return hr_nvrtc_compile (source, ((Connection *) connection)->architecture, error);
}

static gpointer
cuda_load (HrConnection *connection, GBytes *binary, guint *max_group_size, GError **error)
{
  gpointer module = NULL, function = NULL;

  *max_group_size = GROUP_SIZE; /* which the compiler is told to make room for */
  if (!enter (connection, error) ||
      !check (api.cuModuleLoadData (&module, g_bytes_get_data (binary, NULL)), error))
    return NULL;
  g_ptr_array_add (((Connection *) connection)->modules, module);
  return check (api.cuModuleGetFunction (&function, module, "run"), error) ? function : NULL;
}

static gboolean
cuda_launch (HrConnection *connection, const HrLaunch *launch, GError **error)
{
  gpointer parameters[HR_GPU_OPERANDS + 1];

  for (guint i = 0; i < launch->n_buffers; i++)
    parameters[i] = &launch->buffers[i];
  parameters[launch->n_buffers] = (gpointer) launch->args;
  return enter (connection, error) &&
         check (api.cuLaunchKernel (launch->function, launch->groups, 1, 1, launch->group_size, 1,
                                    1, 0, ((Connection *) connection)->stream, parameters, NULL),
                error);
}

static gpointer
get_address (const HrBlasMatrix *matrix, HrDtype dtype)
{
  return (guint8 *) matrix->memory + hr_dtype_get_bytes (dtype, matrix->offset);
}

static gboolean
cuda_multiply (HrConnection *connection, const HrBlasProduct *p, GError **error)
{
  gpointer blas = ((Connection *) connection)->blas;
  int type = p->dtype == HR_F16 ? HR_CUDA_F16 : p->dtype == HR_BF16 ? HR_CUDA_BF16 : HR_CUDA_F32;

  return enter (connection, error) &&
         check_blas (api.cublasSetWorkspace_v2 (blas, hr_view_get_data (&p->workspace),
                                                (size_t) p->workspace.shape.dims[0]),
                     error) &&
         check_blas (api.cublasGemmStridedBatchedEx (
                         blas, p->a.transposed, p->b.transposed, (int) p->m, (int) p->n, (int) p->k,
                         &p->alpha, get_address (&p->a, p->dtype), type, (int) p->a.leading,
                         p->a.batch_stride, get_address (&p->b, p->dtype), type, (int) p->b.leading,
                         p->b.batch_stride, &p->beta, get_address (&p->c, p->dtype), type,
                         (int) p->c.leading, p->c.batch_stride, (int) p->batches,
                         HR_CUBLAS_COMPUTE_F32, HR_CUBLAS_ANY_ALGORITHM),
                     error);
}

static gboolean
cuda_convolve (HrConnection *connection, const HrKernel *kernel, float beta)
{
  Connection *self = (Connection *) connection;

  if (!enter (connection, NULL))
    return FALSE;
  if (self->dnn == NULL)
    self->dnn = hr_cudnn_new (self->stream);
  return hr_cudnn_convolve (self->dnn, kernel, beta);
}

static gboolean
cuda_finish (HrConnection *connection, GError **error)
{
  return enter (connection, error) && check (api.cuCtxSynchronize (), error);
}

static gboolean
cuda_start_graph (HrConnection *connection)
{
  return enter (connection, NULL) &&
         api.cuStreamBeginCapture_v2 (((Connection *) connection)->stream,
                                      HR_CUDA_CAPTURE_THIS_THREAD) == 0;
}

static gpointer
cuda_end_graph (HrConnection *connection)
{
  gpointer stream = ((Connection *) connection)->stream, graph = NULL, ready = NULL;

  if (api.cuStreamEndCapture (stream, &graph) != 0)
    return NULL;
  if (api.cuGraphInstantiateWithFlags (&ready, graph, 0) == 0)
    api.cuGraphUpload (ready, stream);
  else
    ready = NULL;
  api.cuGraphDestroy (graph);
  return ready;
}

static gboolean
cuda_launch_graph (HrConnection *connection, gpointer graph, GError **error)
{
  return enter (connection, error) &&
         check (api.cuGraphLaunch (graph, ((Connection *) connection)->stream), error);
}

static void
cuda_release_graph (HrConnection *connection, gpointer graph)
{
  enter (connection, NULL);
  api.cuGraphExecDestroy (graph);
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
  .convolve = cuda_convolve,
  .start_graph = cuda_start_graph,
  .end_graph = cuda_end_graph,
  .launch_graph = cuda_launch_graph,
  .release_graph = cuda_release_graph,
};
