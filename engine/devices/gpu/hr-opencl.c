/* OpenCL 1.2, with CLBlast for products where it is installed. */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-driver.h"
#include "engine/platform/hr-library.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define MAX_PLATFORMS 16
#define MAX_DEVICES 64
/* CLBlast adds one term after another. */
#define MAX_BLAST_DEPTH 16384
/* Mesa's software renderer silently ends a thread's loops after 65,535 turns in all. */
#define MAX_LLVMPIPE_TERMS 4096

/* clang-format off */
#define FUNCTIONS(X) \
  X (BuildProgram) X (CreateBuffer) X (CreateCommandQueue) X (CreateContext) X (CreateKernel) \
  X (CreateProgramWithBinary) X (CreateProgramWithSource) X (EnqueueMigrateMemObjects) \
  X (EnqueueNDRangeKernel) X (EnqueueReadBuffer) X (EnqueueWriteBuffer) X (Finish) \
  X (GetDeviceIDs) X (GetDeviceInfo) X (GetPlatformIDs) X (GetProgramBuildInfo) \
  X (GetKernelWorkGroupInfo) X (GetProgramInfo) X (ReleaseCommandQueue) X (ReleaseKernel) \
  X (ReleaseMemObject) X (ReleaseProgram) X (SetKernelArg)
/* clang-format on */
#define MEMBER(name) __typeof__ (&cl##name) name; /* NOLINT(bugprone-macro-parentheses) */
#define SYMBOL(name) { "cl" #name, offsetof (Api, name) },

typedef struct
{
  FUNCTIONS (MEMBER)
} Api;

/* From clblast_c.h, which building does not need. */
enum
{
  BLAST_SINGLE = 32,
  BLAST_COLUMN_MAJOR = 102,
  BLAST_PLAIN = 111,
  BLAST_TRANSPOSED = 112,
};

typedef struct
{
  int (*multiply) (int layout, int a_form, int b_form, size_t m, size_t n, size_t k, float alpha,
                   cl_mem a, size_t a_offset, size_t a_leading, size_t a_stride, cl_mem b,
                   size_t b_offset, size_t b_leading, size_t b_stride, float beta, cl_mem c,
                   size_t c_offset, size_t c_leading, size_t c_stride, size_t batches,
                   cl_command_queue *queue, cl_event *event);
  int (*override) (cl_device_id device, const char *kernel, int precision, size_t count,
                   const char **names, const size_t *values);
  int (*clear_cache) (void);
} Blast;

typedef struct
{
  HrConnection parent;
  cl_device_id device;
  cl_context context;
  cl_command_queue queue;
  const char *options;
  GPtrArray *kernels;
} Connection;

static Api cl;
static Blast blast;
static cl_device_id device_ids[MAX_DEVICES];
/* Kept for good, as CLBlast keeps its programs by context. */
static cl_context contexts[MAX_DEVICES];

static gboolean
check (cl_int status, const char *call, GError **error)
{
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY)
    return hr_fail (error, HR_ERROR_NO_MEMORY, _ ("The OpenCL device has run out of memory"));
  return status == CL_SUCCESS ||
         hr_fail (error, HR_ERROR_FAILED, _ ("The OpenCL call %s failed with status %d"), call,
                  status);
}

/* For properties of 32 or 64 bits. 0 if the device does not say. */
static guint64
get_number (cl_device_id device, cl_device_info property)
{
  union
  {
    cl_uint narrow;
    cl_ulong wide;
  } value = { .wide = 0 };
  size_t size = 0;

  cl.GetDeviceInfo (device, property, sizeof value, &value, &size);
  return size == sizeof value.narrow ? value.narrow : value.wide;
}

static char *
dup_text (cl_device_id device, cl_device_info property)
{
  size_t size = 0;
  char *text;

  cl.GetDeviceInfo (device, property, 0, NULL, &size);
  text = g_malloc0 (size + 1);
  cl.GetDeviceInfo (device, property, size, text, NULL);
  return text;
}

static HrDeviceInfo
describe (cl_device_id device)
{
  guint64 type = get_number (device, CL_DEVICE_TYPE);
  g_autofree char *name = dup_text (device, CL_DEVICE_NAME);
  gboolean is_llvmpipe = strstr (name, "llvmpipe") != NULL; /* it can claim to be a GPU */
  gboolean is_processor = (type & CL_DEVICE_TYPE_CPU) || is_llvmpipe;
  HrDeviceInfo info = {
    .kind = is_processor                ? HR_DEVICE_CPU
            : type & CL_DEVICE_TYPE_GPU ? HR_DEVICE_GPU
                                        : HR_DEVICE_OTHER,
    .shares_memory = get_number (device, CL_DEVICE_HOST_UNIFIED_MEMORY) != 0,
    .compute_units = (guint) get_number (device, CL_DEVICE_MAX_COMPUTE_UNITS),
    .memory_bytes = get_number (device, CL_DEVICE_GLOBAL_MEM_SIZE),
    .max_allocation = get_number (device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
    .alignment = 64,
    .max_terms = is_llvmpipe ? MAX_LLVMPIPE_TERMS : 0,
  };

  while (info.alignment * 8 < get_number (device, CL_DEVICE_MEM_BASE_ADDR_ALIGN))
    info.alignment *= 2;
  info.max_allocation -= info.max_allocation % info.alignment;
  g_strlcpy (info.description, name, sizeof info.description);
  return info;
}

static gboolean
opencl_list (GArray *devices, GError **error)
{
  static const HrSymbol symbols[] = { FUNCTIONS (SYMBOL){ NULL } };
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint n_platforms = 0;

  if (!hr_library_load (HR_LIBRARY_OPENCL, symbols, &cl))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("OpenCL is not installed (libOpenCL.so.1)."));
  if (cl.GetPlatformIDs (MAX_PLATFORMS, platforms, &n_platforms) != CL_SUCCESS)
    return TRUE;
  for (guint i = 0; i < MIN (n_platforms, MAX_PLATFORMS); i++)
    {
      cl_uint count = 0;

      cl.GetDeviceIDs (platforms[i], CL_DEVICE_TYPE_ALL, MAX_DEVICES - devices->len,
                       device_ids + devices->len, &count);
      for (; count > 0 && devices->len < MAX_DEVICES; count--)
        {
          HrDeviceInfo info = describe (device_ids[devices->len]);

          g_array_append_val (devices, info);
        }
    }
  return TRUE;
}

/* For large products CLBlast would make padded copies of all three matrices, outside the arena and
 * as large as the tensors that a plan is meant to shrink. Its direct kernel needs none. */
static gboolean
start_blast (cl_device_id device)
{
  static const HrSymbol symbols[] = {
    { "CLBlastSgemmStridedBatched", offsetof (Blast, multiply) },
    { "CLBlastOverrideParameters", offsetof (Blast, override) },
    { "CLBlastClearCache", offsetof (Blast, clear_cache) },
    { NULL },
  };
  const char *name = "XGEMM_MIN_INDIRECT_SIZE";
  const size_t never = 1 << 20;

  return hr_library_load (HR_LIBRARY_CLBLAST, symbols, &blast) &&
         blast.override (device, "GemmRoutine", BLAST_SINGLE, 1, &name, &never) == 0;
}

static void
release_kernel (gpointer kernel)
{
  cl.ReleaseKernel (kernel);
}

static HrConnection *
opencl_open (guint index, GError **error)
{
  static GMutex lock;
  G_GNUC_UNUSED g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  cl_device_id device = device_ids[index];
  g_autofree char *name = dup_text (device, CL_DEVICE_NAME);
  g_autofree char *version = dup_text (device, CL_DEVICE_VERSION);
  g_autofree char *driver = dup_text (device, CL_DRIVER_VERSION);
  guint64 largest_group = CLAMP (get_number (device, CL_DEVICE_MAX_WORK_GROUP_SIZE), 1, 256);
  gboolean divides_exactly =
      (get_number (device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  cl_int status = CL_SUCCESS;
  cl_command_queue queue = NULL;
  Connection *self;

  if (contexts[index] == NULL)
    contexts[index] = cl.CreateContext (NULL, 1, &device, NULL, NULL, &status);
  if (status == CL_SUCCESS)
    queue = cl.CreateCommandQueue (contexts[index], device, 0, &status);
  if (!check (status, "clCreateCommandQueue", error))
    return NULL;
  self = g_new (Connection, 1);
  *self = (Connection){
    .parent.identity = g_strjoin ("\n", name, version, driver, NULL),
    .parent.group_size = 1U << (g_bit_storage (largest_group) - 1),
    .parent.blas_dtypes = start_blast (device) ? 1U << HR_F32 : 0,
    .parent.max_blas_depth = MAX_BLAST_DEPTH,
    .parent.max_blas_offset = G_MAXINT32,
    .device = device,
    .context = contexts[index],
    .queue = queue,
    .options = divides_exactly ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w",
    .kernels = g_ptr_array_new_with_free_func (release_kernel),
  };
  return &self->parent;
}

static void
opencl_close (HrConnection *connection)
{
  Connection *self = (Connection *) connection;

  cl.Finish (self->queue);
  /* Or else it releases its programs at exit, when the driver may be gone. */
  if (blast.clear_cache != NULL)
    blast.clear_cache ();
  g_ptr_array_unref (self->kernels);
  cl.ReleaseCommandQueue (self->queue);
  g_free (connection->identity);
  g_free (self);
}

static gpointer
opencl_alloc (HrConnection *connection, guint64 bytes, GError **error)
{
  Connection *self = (Connection *) connection;
  cl_int status;
  cl_mem memory = cl.CreateBuffer (self->context, CL_MEM_READ_WRITE, bytes, NULL, &status);

  /* Drivers put off finding the memory. Ask for it now, so that running out is reported here. */
  if (status == CL_SUCCESS)
    status = cl.EnqueueMigrateMemObjects (self->queue, 1, &memory,
                                          CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, NULL, NULL);
  if (check (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_BUFFER_SIZE
                 ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                 : status,
             "clCreateBuffer", error))
    return memory;
  if (memory != NULL)
    cl.ReleaseMemObject (memory);
  return NULL;
}

static void
opencl_release (HrConnection *connection, gpointer memory)
{
  cl.ReleaseMemObject (memory);
}

static gboolean
opencl_write (HrConnection *connection, gpointer memory, guint64 offset, gconstpointer data,
              guint64 bytes, GError **error)
{
  return check (cl.EnqueueWriteBuffer (((Connection *) connection)->queue, memory, CL_TRUE, offset,
                                       bytes, data, 0, NULL, NULL),
                "clEnqueueWriteBuffer", error);
}

static gboolean
opencl_read (HrConnection *connection, gpointer memory, guint64 offset, gpointer data,
             guint64 bytes, GError **error)
{
  return check (cl.EnqueueReadBuffer (((Connection *) connection)->queue, memory, CL_TRUE, offset,
                                      bytes, data, 0, NULL, NULL),
                "clEnqueueReadBuffer", error);
}

static gboolean
build (Connection *self, cl_program program, GError **error)
{
  g_autofree char *log = NULL;
  size_t size = 0;
  cl_int status = cl.BuildProgram (program, 1, &self->device, self->options, NULL, NULL);

  if (status != CL_BUILD_PROGRAM_FAILURE)
    return check (status, "clBuildProgram", error);
  cl.GetProgramBuildInfo (program, self->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  log = g_malloc0 (size + 1);
  cl.GetProgramBuildInfo (program, self->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  hr_fail_build (error, log);
  return FALSE;
}

static GBytes *
opencl_compile (HrConnection *connection, const char *source, GError **error)
{
  Connection *self = (Connection *) connection;
  g_autofree guint8 *binary = NULL;
  size_t size = 0;
  cl_int status;
  cl_program program = cl.CreateProgramWithSource (self->context, 1, &source, NULL, &status);
  gboolean built;

  if (!check (status, "clCreateProgramWithSource", error))
    return NULL;
  built = build (self, program, error) &&
          check (cl.GetProgramInfo (program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL),
                 "clGetProgramInfo", error);
  binary = g_malloc0 (size + 1);
  built = built &&
          check (cl.GetProgramInfo (program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL),
                 "clGetProgramInfo", error);
  cl.ReleaseProgram (program);
  return built ? g_bytes_new_take (g_steal_pointer (&binary), size) : NULL;
}

static gpointer
opencl_load (HrConnection *connection, GBytes *binary, guint *max_group_size, GError **error)
{
  Connection *self = (Connection *) connection;
  gsize size;
  const guint8 *data = g_bytes_get_data (binary, &size);
  cl_int status;
  cl_program program =
      cl.CreateProgramWithBinary (self->context, 1, &self->device, &size, &data, NULL, &status);
  cl_kernel kernel = NULL;
  size_t largest = connection->group_size;

  if (!check (status, "clCreateProgramWithBinary", error))
    return NULL;
  if (build (self, program, error))
    {
      kernel = cl.CreateKernel (program, "run", &status);
      if (check (status, "clCreateKernel", error))
        {
          g_ptr_array_add (self->kernels, kernel);
          cl.GetKernelWorkGroupInfo (kernel, self->device, CL_KERNEL_WORK_GROUP_SIZE,
                                     sizeof largest, &largest, NULL);
        }
    }
  *max_group_size = (guint) largest;
  cl.ReleaseProgram (program);
  return kernel;
}

static gboolean
opencl_launch (HrConnection *connection, const HrLaunch *launch, GError **error)
{
  size_t group = launch->group_size, total = launch->groups * group;
  cl_int status =
      cl.SetKernelArg (launch->function, launch->n_buffers, launch->args_size, launch->args);

  for (guint i = 0; i < launch->n_buffers && status == CL_SUCCESS; i++)
    status = cl.SetKernelArg (launch->function, i, sizeof (gpointer), &launch->buffers[i]);
  return check (status, "clSetKernelArg", error) &&
         check (cl.EnqueueNDRangeKernel (((Connection *) connection)->queue, launch->function, 1,
                                         NULL, &total, &group, 0, NULL, NULL),
                "clEnqueueNDRangeKernel", error);
}

static gboolean
opencl_multiply (HrConnection *connection, const HrBlasProduct *p, GError **error)
{
  /* It refuses a stride of 0 for C, even in a batch of one. */
  return check (blast.multiply (BLAST_COLUMN_MAJOR,
                                p->a.transposed ? BLAST_TRANSPOSED : BLAST_PLAIN,
                                p->b.transposed ? BLAST_TRANSPOSED : BLAST_PLAIN, p->m, p->n, p->k,
                                p->alpha, p->a.memory, p->a.offset, p->a.leading, p->a.batch_stride,
                                p->b.memory, p->b.offset, p->b.leading, p->b.batch_stride, p->beta,
                                p->c.memory, p->c.offset, p->c.leading, MAX (p->c.batch_stride, 1),
                                p->batches, &((Connection *) connection)->queue, NULL),
                "CLBlastSgemmStridedBatched", error);
}

static gboolean
opencl_finish (HrConnection *connection, GError **error)
{
  return check (cl.Finish (((Connection *) connection)->queue), "clFinish", error);
}

const HrDriver hr_driver_opencl = {
  .prefix = "opencl",
  .title = "OpenCL",
  .list = opencl_list,
  .open = opencl_open,
  .close = opencl_close,
  .alloc = opencl_alloc,
  .release = opencl_release,
  .write = opencl_write,
  .read = opencl_read,
  .compile = opencl_compile,
  .load = opencl_load,
  .launch = opencl_launch,
  .multiply = opencl_multiply,
  .finish = opencl_finish,
};
