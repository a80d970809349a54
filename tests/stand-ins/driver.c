#include "tests/stand-ins/stand-in.h"

#include "engine/base/hr-scalar.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEMORY_BYTES ((gsize) 16 << 30)
#define ALIGNMENT 256
#define MAX_PARAMETERS 16
#define MAX_PARAMETER_BYTES 4096

enum
{
  INVALID_VALUE = 1,
  INVALID_DEVICE = 101,
  INVALID_IMAGE = 200,
  INVALID_CONTEXT = 201,
  NOT_WHILE_CAPTURING = 900,
  CAPTURE_INVALIDATED = 901,
};

typedef struct
{
  guint8 *start, *pages;
  gsize bytes, mapped;
} Allocation;

typedef struct
{
  const char *what;
  void (*func) (gpointer);
  gpointer data;
} Work;

typedef struct
{
  gpointer library;
  int file;
} Module;

typedef struct
{
  StandInKernel kernel;
  guint n_blocks, n_threads, count;
  gsize offsets[MAX_PARAMETERS];
  _Alignas(8) guint8 bytes[MAX_PARAMETER_BYTES];
} Launch;

static int architectures[8], n_cards;
static _Thread_local const int *context;
static GSList *allocations;
static gsize allocated;
static gpointer capturing; /* a stream */
static GArray *captured;
static gboolean is_spoilt;

static gint64
get_setting (const char *name, gint64 fallback)
{
  return g_getenv (name) != NULL ? g_ascii_strtoll (g_getenv (name), NULL, 10) : fallback;
}

static void
note (const char *what, guint count)
{
  FILE *file = g_getenv ("STAND_IN_LOG") != NULL ? fopen (g_getenv ("STAND_IN_LOG"), "ae") : NULL;

  if (file != NULL && (fprintf (file, "%s %u\n", what, count) < 0 || fclose (file) != 0))
    g_error ("Cannot write the log");
}

static void
run (const Work *work)
{
  if ((gint64) allocated < get_setting ("STAND_IN_DRY", G_MAXINT64))
    work->func (work->data);
}

static void
clear_work (gpointer work)
{
  g_free (((Work *) work)->data);
}

int
stand_in_submit (gpointer stream, const char *what, void (*func) (gpointer), gconstpointer data,
                 gsize size)
{
  Work work = { what, func };

  REQUIRE (context != NULL, INVALID_CONTEXT);
  is_spoilt |= capturing != NULL && stream != capturing;
  REQUIRE (capturing == NULL || stream == capturing, NOT_WHILE_CAPTURING);
  work.data = g_memdup2 (data, size);
  if (capturing != NULL)
    g_array_append_val (captured, work);
  else
    {
      note (what, 1);
      run (&work);
      g_free (work.data);
    }
  return 0;
}

/* For a call that waits for the device. */
static int
meet_device (void)
{
  REQUIRE (context != NULL, INVALID_CONTEXT);
  is_spoilt |= capturing != NULL;
  REQUIRE (capturing == NULL, NOT_WHILE_CAPTURING);
  return 0;
}

int
stand_in_get_architecture (void)
{
  return context != NULL ? *context : 0;
}

gboolean
stand_in_owns (gconstpointer start, gint64 bytes)
{
  for (const GSList *item = allocations; item != NULL; item = item->next)
    {
      const Allocation *own = item->data;

      if ((guintptr) start >= (guintptr) own->start &&
          (guintptr) start + bytes <= (guintptr) own->start + own->bytes)
        return TRUE;
    }
  return FALSE;
}

float
stand_in_load (gconstpointer data, int type, gint64 i)
{
  if (type == HR_CUDA_F32)
    return ((const float *) data)[i];
  return (type == HR_CUDA_F16 ? hr_f16_to_f32 : hr_bf16_to_f32) (((const guint16 *) data)[i]);
}

void
stand_in_store (gpointer data, int type, gint64 i, float value)
{
  if (type == HR_CUDA_F32)
    ((float *) data)[i] = value;
  else
    ((guint16 *) data)[i] = (type == HR_CUDA_F16 ? hr_f16_from_f32 : hr_bf16_from_f32) (value);
}

int
cuInit (guint flags)
{
  g_auto (GStrv) cards =
      g_strsplit (g_getenv ("STAND_IN_CARDS") != NULL ? g_getenv ("STAND_IN_CARDS") : "90", ",",
                  G_N_ELEMENTS (architectures));

  REQUIRE (flags == 0, INVALID_VALUE);
  for (n_cards = 0; cards[n_cards] != NULL; n_cards++)
    architectures[n_cards] = (int) g_ascii_strtoll (cards[n_cards], NULL, 10);
  return n_cards > 0 ? 0 : HR_CUDA_NO_DEVICE;
}

int
cuDriverGetVersion (int *version)
{
  *version = (int) get_setting ("STAND_IN_DRIVER", 13000);
  return 0;
}

int
cuGetErrorString (int status, const char **text)
{
  *text = "the stand-in refused";
  return 0;
}

int
cuDeviceGetCount (int *count)
{
  *count = n_cards;
  return 0;
}

int
cuDeviceGet (int *device, int ordinal)
{
  REQUIRE (ordinal >= 0 && ordinal < n_cards, INVALID_DEVICE);
  *device = ordinal;
  return 0;
}

int
cuDeviceGetName (char *name, int size, int device)
{
  g_snprintf (name, size, "Stand-in %d", architectures[device]);
  return 0;
}

int
cuDeviceGetAttribute (int *value, int attribute, int device)
{
  *value = attribute == HR_CUDA_MAJOR             ? architectures[device] / 10
           : attribute == HR_CUDA_MINOR           ? architectures[device] % 10
           : attribute == HR_CUDA_MULTIPROCESSORS ? 64
                                                  : 0;
  return 0;
}

int
cuDeviceTotalMem_v2 (size_t *bytes, int device)
{
  *bytes = MEMORY_BYTES;
  return 0;
}

int
cuDevicePrimaryCtxRetain (gpointer *retained, int device)
{
  *retained = &architectures[device];
  return 0;
}

int
cuDevicePrimaryCtxRelease_v2 (int device)
{
  return 0;
}

int
cuCtxSetCurrent (gpointer wanted)
{
  context = wanted;
  return 0;
}

int
cuCtxSynchronize (void)
{
  return meet_device ();
}

/* It ends where a forbidden page begins. */
int
cuMemAlloc_v2 (gpointer *address, size_t bytes)
{
  gsize page = (gsize) sysconf (_SC_PAGESIZE), mapped = (bytes + page - 1) / page * page + page;
  guint8 *pages;

  REQUIRE (meet_device () == 0 && bytes > 0, INVALID_VALUE);
  if (bytes > MEMORY_BYTES - allocated)
    return HR_CUDA_OUT_OF_MEMORY;
  pages = mmap (NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                -1, 0);
  REQUIRE (pages != MAP_FAILED && mprotect (pages + mapped - page, page, PROT_NONE) == 0,
           HR_CUDA_OUT_OF_MEMORY);
  *address = pages + (mapped - page - bytes) / ALIGNMENT * ALIGNMENT;
  allocations =
      g_slist_prepend (allocations, g_memdup2 (&(Allocation){ *address, pages, bytes, mapped },
                                               sizeof (Allocation)));
  allocated += bytes;
  return 0;
}

int
cuMemFree_v2 (gpointer address)
{
  GSList *item = allocations;
  g_autofree Allocation *own = NULL;

  while (item != NULL && ((Allocation *) item->data)->start != address)
    item = item->next;
  REQUIRE (meet_device () == 0 && item != NULL, INVALID_VALUE);
  own = item->data;
  allocations = g_slist_delete_link (allocations, item);
  allocated -= own->bytes;
  return munmap (own->pages, own->mapped);
}

int
cuMemcpyHtoD_v2 (gpointer to, gconstpointer from, size_t bytes)
{
  REQUIRE (meet_device () == 0 && stand_in_owns (to, (gint64) bytes), INVALID_VALUE);
  memcpy (to, from, bytes);
  return 0;
}

int
cuMemcpyDtoH_v2 (gpointer to, gpointer from, size_t bytes)
{
  REQUIRE (meet_device () == 0 && stand_in_owns (from, (gint64) bytes), INVALID_VALUE);
  memcpy (to, from, bytes);
  return 0;
}

/* An image is its size, and then a library of the host's. */
int
cuModuleLoadData (gpointer *module, gconstpointer image)
{
  const guint64 *head = image;
  g_autofree char *path = NULL;
  Module loaded;

  REQUIRE (context != NULL, INVALID_CONTEXT);
  REQUIRE (memcmp (head + 1, "\177ELF", 4) == 0, INVALID_IMAGE);
  loaded.file = memfd_create ("module", MFD_CLOEXEC);
  path = g_strdup_printf ("/proc/self/fd/%d", loaded.file);
  REQUIRE (write (loaded.file, head + 1, *head) == (gssize) *head, INVALID_IMAGE);
  loaded.library = dlopen (path, RTLD_NOW | RTLD_LOCAL);
  REQUIRE (loaded.library != NULL, INVALID_IMAGE);
  *module = g_memdup2 (&loaded, sizeof loaded);
  return 0;
}

int
cuModuleUnload (gpointer module)
{
  g_autofree Module *loaded = module;

  dlclose (loaded->library);
  return close (loaded->file);
}

int
cuModuleGetFunction (gpointer *function, gpointer module, const char *name)
{
  *function = ((Module *) module)->library;
  REQUIRE (dlsym (*function, name) != NULL, INVALID_VALUE);
  return 0;
}

static void
run_launch (gpointer data)
{
  Launch *launch = data;
  gpointer parameters[MAX_PARAMETERS];

  for (guint i = 0; i < launch->count; i++)
    parameters[i] = launch->bytes + launch->offsets[i];
  stand_in_run_grid (launch->kernel, parameters, launch->n_blocks, launch->n_threads);
}

int
cuLaunchKernel (gpointer function, guint grid_x, guint grid_y, guint grid_z, guint block_x,
                guint block_y, guint block_z, guint shared_bytes, gpointer stream, gpointer *params,
                gpointer *extra)
{
  const gsize *sizes = *(const gsize **) dlsym (function, "stand_in_sizes");
  Launch launch = { (StandInKernel) dlsym (function, "stand_in_enter"), grid_x, block_x };
  gsize used = 0;

  REQUIRE (grid_x >= 1 && grid_x <= G_MAXINT32 && grid_y == 1 && grid_z == 1, INVALID_VALUE);
  REQUIRE (block_x >= 1 && block_x <= STAND_IN_MAX_THREADS && block_y == 1 && block_z == 1,
           INVALID_VALUE);
  REQUIRE (block_x <= *(const guint *) dlsym (function, "stand_in_bound"), INVALID_VALUE);
  for (; sizes[launch.count] != 0; used += sizes[launch.count++])
    {
      REQUIRE (launch.count < MAX_PARAMETERS && used + sizes[launch.count] <= MAX_PARAMETER_BYTES,
               INVALID_VALUE);
      REQUIRE (sizes[launch.count] != sizeof (gpointer) ||
                   stand_in_owns (*(gpointer *) params[launch.count], 0),
               INVALID_VALUE);
      launch.offsets[launch.count] = used;
      memcpy (launch.bytes + used, params[launch.count], sizes[launch.count]);
    }
  return stand_in_submit (stream, "kernel", run_launch, &launch, offsetof (Launch, bytes) + used);
}

int
cuStreamCreate (gpointer *stream, guint flags)
{
  REQUIRE (context != NULL, INVALID_CONTEXT);
  *stream = g_new (char, 1);
  return 0;
}

int
cuStreamDestroy_v2 (gpointer stream)
{
  g_free (stream);
  return 0;
}

int
cuStreamBeginCapture_v2 (gpointer stream, int mode)
{
  REQUIRE (stream != NULL && capturing == NULL, NOT_WHILE_CAPTURING);
  capturing = stream;
  is_spoilt = FALSE;
  captured = g_array_new (FALSE, FALSE, sizeof (Work));
  g_array_set_clear_func (captured, clear_work);
  return 0;
}

int
cuStreamEndCapture (gpointer stream, gpointer *graph)
{
  g_autoptr (GArray) works = g_steal_pointer (&captured);

  REQUIRE (stream == g_steal_pointer (&capturing) && !is_spoilt, CAPTURE_INVALIDATED);
  *graph = g_steal_pointer (&works);
  return 0;
}

int
cuGraphInstantiateWithFlags (gpointer *ready, gpointer graph, unsigned long long flags)
{
  *ready = g_array_ref (graph);
  return 0;
}

int
cuGraphUpload (gpointer ready, gpointer stream)
{
  return 0;
}

int
cuGraphLaunch (gpointer ready, gpointer stream)
{
  const GArray *works = ready;

  REQUIRE (meet_device () == 0, INVALID_VALUE);
  note ("graph", works->len);
  for (guint i = 0; i < works->len; i++)
    run (&g_array_index (works, Work, i));
  return 0;
}

int
cuGraphExecDestroy (gpointer ready)
{
  g_array_unref (ready);
  return 0;
}

int
cuGraphDestroy (gpointer graph)
{
  g_array_unref (graph);
  return 0;
}
