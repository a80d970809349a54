/* Turns kernels into launches. Products and windows are in hr-gpu-products.c. */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/hr-fusion.h"
#include "engine/devices/hr-resample.h"

#define MAX_ARGUMENT_BYTES 1024
G_STATIC_ASSERT (sizeof (HrGpuArgs) + HR_GPU_OPERANDS * sizeof (guint64) <= MAX_ARGUMENT_BYTES);

/* Of a row, for each thread of its team. */
#define ELEMENTS_PER_MEMBER 8
/* Rows that lie across memory are taken this many at a time, so that reads stay whole. */
#define ROWS_ACROSS 16
/* A scatter with fewer walks than this, and more steps in each, gives each a group. */
#define FEW_WALKS 256
#define MANY_STEPS 64

gboolean
hr_gpu_launch (HrGpu *self, const HrGpuBuilt *built, gint64 threads, const HrView *const *views,
               guint n_views, gpointer args, gsize args_size, GError **error)
{
  HrGpuOperands *operands = args;
  gpointer buffers[HR_GPU_OPERANDS];
  gint64 groups = CLAMP (hr_divide_up (threads, built->group_size), 1, HR_GPU_MAX_GROUPS);

  for (guint i = 0; i < n_views; i++)
    {
      buffers[i] = views[i] != NULL && views[i]->memory != NULL ? views[i]->memory : self->fault;
      operands->offsets[i] = views[i] != NULL ? views[i]->offset : 0;
      operands->dtypes[i] = views[i] != NULL ? (int) views[i]->dtype : 0;
    }
  return self->driver->launch (self->connection,
                               &(HrLaunch){ built->function, (guint) groups, built->group_size,
                                            buffers, n_views, args, args_size },
                               error);
}

gboolean
hr_gpu_call (HrGpu *self, HrGpuFunction function, gint64 threads, const HrView *const *views,
             guint n_views, gpointer args, gsize args_size, GError **error)
{
  const HrGpuBuilt *built = hr_gpu_find (self, function, NULL, views, n_views, error);

  return built != NULL &&
         hr_gpu_launch (self, built, threads, views, n_views, args, args_size, error);
}

gboolean
hr_gpu_launch_groups (HrGpu *self, const HrGpuBuilt *built, gint64 count, gint64 step,
                      gint64 *first, const HrView *const *views, guint n_views, HrGpuArgs *args,
                      GError **error)
{
  for (*first = 0; *first < count; *first += HR_GPU_MAX_GROUPS * step)
    if (!hr_gpu_launch (self, built, hr_divide_up (count - *first, step) * built->group_size, views,
                        n_views, args, sizeof *args, error))
      return FALSE;
  return TRUE;
}

static void
set_walk (HrGpuArgs *args, HrGpuWalk *to, gint64 first, const HrWalk *walk)
{
  g_assert (first + walk->rank <= HR_GPU_RANK + 1 && walk->n_operands <= HR_GPU_OPERANDS);
  *to = (HrGpuWalk){ walk->rank, walk->count };
  for (int axis = 0; axis < walk->rank; axis++)
    {
      args->dims[first + axis] = walk->dims[axis];
      memcpy (&args->strides[(first + axis) * HR_GPU_OPERANDS], walk->strides[axis],
              walk->n_operands * sizeof (gint64));
    }
}

void
hr_gpu_set_walks (HrGpuArgs *args, const HrWalk *outer, const HrWalk *inner)
{
  if (inner != NULL)
    set_walk (args, &args->inner, 0, inner);
  set_walk (args, &args->outer, args->inner.rank, outer);
}

/* The inner walk takes @axes of @shape, and the outer one the rest. */
static void
split_walk (HrGpuArgs *args, const HrShape *shape, guint32 axes, const HrView *const *views,
            guint n_views)
{
  const gint64 *strides[HR_GPU_OPERANDS];
  HrWalk outer, inner;

  for (guint j = 0; j < n_views; j++)
    strides[j] = hr_view_get_strides (views[j]);
  hr_walk_init (&outer, shape, ~axes, strides, n_views, HR_WALK_MEMORY_ORDER);
  hr_walk_init (&inner, shape, axes, strides, n_views, HR_WALK_ROW_MAJOR);
  hr_gpu_set_walks (args, &outer, &inner);
}

static void
walk_chain (HrWalk *walk, const HrGpuChain *chain, guint32 axes)
{
  const gint64 *strides[HR_GPU_OPERANDS];

  for (guint i = 0; i < chain->n_operands; i++)
    strides[i] = chain->strides[i];
  hr_walk_init (walk, &chain->views[0]->shape, axes, strides, chain->n_operands,
                HR_WALK_MEMORY_ORDER);
}

static gboolean
run_map (HrGpu *self, const HrGpuChain *chain, HrGpuArgs *args, GError **error)
{
  const HrGpuBuilt *built = hr_gpu_find (self, HR_GPU_MAP, chain, NULL, 0, error);
  HrWalk rows, columns = { 1, chain->n_operands };

  walk_chain (&rows, chain, HR_ALL_AXES);
  columns.count = columns.dims[0] = hr_walk_take_axis (&rows, rows.rank - 1, columns.strides[0]);
  hr_gpu_set_walks (args, &rows, &columns);
  return built != NULL &&
         hr_gpu_launch (self, built, rows.count * hr_divide_up (columns.count, HR_GPU_MAP_ITEMS),
                        chain->views, chain->n_operands, args, sizeof *args, error);
}

/* Maps bring their own types, so only the other stages choose the variant. */
static const HrGpuBuilt *
find_rows (HrGpu *self, const HrGpuChain *chain, GError **error)
{
  const HrView *views[HR_GPU_OPERANDS] = { NULL };

  for (const HrGpuStage *stage = chain->stages; stage < chain->stages + chain->n_stages; stage++)
    for (guint i = 0; i < HR_GPU_ROW_OPERANDS && stage->kernel->kind != HR_KERNEL_MAP; i++)
      if (stage->operands[i] >= 0)
        views[stage->operands[i]] = chain->views[stage->operands[i]];
  return hr_gpu_find (self, HR_GPU_ROWS, chain, views, HR_GPU_OPERANDS, error);
}

static gboolean
run_rows (HrGpu *self, const HrGpuChain *chain, HrGpuArgs *args, GError **error)
{
  const HrGpuBuilt *built = find_rows (self, chain, error);
  HrWalk outer, inner;
  int team = 1;

  if (built == NULL)
    return FALSE;
  walk_chain (&outer, chain, ~hr_kernel_get_whole_axes (chain->leader));
  walk_chain (&inner, chain, hr_kernel_get_whole_axes (chain->leader));
  hr_gpu_set_walks (args, &outer, &inner);
  args->u.rows.across =
      outer.dims[outer.rank - 1] >= ROWS_ACROSS &&
      ABS (outer.strides[outer.rank - 1][0]) < ABS (inner.strides[inner.rank - 1][0]);
  while ((gint64) team * ELEMENTS_PER_MEMBER < inner.count &&
         team < (int) built->group_size / (args->u.rows.across ? ROWS_ACROSS : 1))
    team *= 2;
  args->u.rows.team = team;
  return hr_gpu_launch_groups (self, built, outer.count, built->group_size / team,
                               &args->u.rows.first_row, chain->views, chain->n_operands, args,
                               error);
}

gboolean
hr_gpu_run_chain (HrGpu *self, const HrGpuChain *chain, GError **error)
{
  HrGpuArgs args = { 0 };

  memcpy (args.u.rows.constants, chain->constants, sizeof chain->constants);
  return (chain->leader != NULL ? run_rows : run_map) (self, chain, &args, error);
}

static gboolean
run_alone (HrGpu *self, const HrKernel *kernel, GError **error)
{
  HrGpuChain chain;

  hr_gpu_chain_init (&chain, kernel, 1);
  return hr_gpu_run_chain (self, &chain, error);
}

static gboolean
run_index (HrGpu *self, const HrKernel *kernel, GError **error)
{
  const HrView fault = { .memory = self->fault };
  const HrView *views[] = { &kernel->out[0], [2 + HR_GPU_INDICES] = &fault };
  const HrGpuBuilt *built;
  gboolean scatters = kernel->kind == HR_KERNEL_SCATTER;
  HrGpuArgs args = { .u.index = { .count = kernel->n_inputs - 1,
                                  .scatters = scatters,
                                  .op = scatters && kernel->index.combines ? kernel->index.op
                                                                           : HR_MAP_INPUT } };
  guint32 in_order = 0;

  for (guint i = 0; i < kernel->n_inputs; i++)
    views[1 + i] = &kernel->in[i];
  memcpy (args.u.index.sizes, kernel->index.sizes, sizeof args.u.index.sizes);
  memcpy (args.u.index.strides, kernel->index.strides, sizeof args.u.index.strides);
  for (int axis = 0; scatters && axis < kernel->out[0].shape.rank; axis++)
    in_order |= (guint32) (kernel->out[0].strides[axis] == 0) << axis;
  split_walk (&args, &views[scatters]->shape, in_order, views, 2 + HR_GPU_INDICES);
  self->may_fault = TRUE;
  if (args.outer.count >= FEW_WALKS || args.inner.count < MANY_STEPS)
    return hr_gpu_call (self, HR_GPU_INDEX, args.outer.count, views, G_N_ELEMENTS (views), &args,
                        sizeof args, error);
  built = hr_gpu_find (self, HR_GPU_LONG_SCATTER, NULL, views, G_N_ELEMENTS (views), error);
  return built != NULL && hr_gpu_launch (self, built, args.outer.count * built->group_size, views,
                                         G_N_ELEMENTS (views), &args, sizeof args, error);
}

static gboolean
run_lines (HrGpu *self, const HrKernel *kernel, GError **error)
{
  const HrView *views[] = { hr_kernel_get_output (kernel, 0), &kernel->in[0],
                            hr_kernel_get_output (kernel, 1) };
  gboolean sorts = kernel->kind == HR_KERNEL_SORT;
  int axis = sorts ? kernel->sort.axis : kernel->scan.axis;
  HrView walked = kernel->out[views[0] == NULL];
  const HrView *strided[] = { &walked, views[1], views[2] };
  HrGpuArgs args = { .u.line = { .exclusive = !sorts && kernel->scan.exclusive,
                                 .reverse = sorts ? kernel->sort.descending : kernel->scan.reverse,
                                 .wanted = walked.shape.dims[axis] } };

  split_walk (&args, &kernel->in[0].shape, 1U << axis, strided, G_N_ELEMENTS (strided));
  return hr_gpu_call (self, sorts ? HR_GPU_SORT : HR_GPU_SCAN,
                      args.outer.count * (sorts ? args.inner.count : 1), views,
                      G_N_ELEMENTS (views), &args, sizeof args, error);
}

/* Positions are worked out on the host, in float64, so that they round as the CPU's do. A table is
 * uploaded the first time that it is needed. */
static gpointer
find_taps (HrGpu *self, const HrKernel *kernel, gint64 n_taps, GError **error)
{
  gint64 length = kernel->out[0].shape.dims[kernel->resample.axis];
  HrGpuTap *taps = g_try_new0 (HrGpuTap, length * n_taps);
  g_autoptr (GBytes) key = NULL;
  gpointer table;

  if (taps == NULL)
    {
      hr_fail (error, HR_ERROR_NO_MEMORY, _ ("There is not enough memory to resize a tensor"));
      return NULL;
    }
  for (gint64 i = 0; i < length; i++)
    {
      HrGpuTap *row = &taps[i * n_taps];
      HrResampler resampler;

      hr_resampler_init (&resampler, kernel, i);
      row[0] = (HrGpuTap){ .position = -1, .weight = 1 };
      for (gint64 tap = 0; tap < resampler.count; tap++)
        row[tap].weight = (float) hr_resampler_get_tap (&resampler, tap, &row[tap].position);
    }
  key = g_bytes_new_take (taps, (gsize) (length * n_taps) * sizeof *taps);
  table = g_hash_table_lookup (self->tables, key);
  if (table != NULL)
    return table;
  table = hr_device_alloc (&self->parent, g_bytes_get_size (key), error);
  if (table == NULL ||
      !hr_device_write (&self->parent, table, 0, taps, g_bytes_get_size (key), error))
    return NULL;
  g_hash_table_insert (self->tables, g_steal_pointer (&key), table);
  return table;
}

static gboolean
run_resample (HrGpu *self, const HrKernel *kernel, GError **error)
{
  int axis = kernel->resample.axis;
  HrGpuArgs args = { .u.resample = { hr_resampler_get_max_taps (kernel),
                                     kernel->in[0].strides[axis], (float) kernel->resample.fill } };
  HrView in = kernel->in[0],
         table = { .memory = find_taps (self, kernel, args.u.resample.taps, error) };
  const HrView *views[] = { &kernel->out[0], &in, &table };

  if (table.memory == NULL)
    return FALSE;
  in.strides[axis] = 0;
  table.strides[axis] = 1;
  split_walk (&args, &kernel->out[0].shape, 0, views, G_N_ELEMENTS (views));
  return hr_gpu_call (self, HR_GPU_RESAMPLE, args.outer.count, views, G_N_ELEMENTS (views), &args,
                      sizeof args, error);
}

/* As unsigned integers of the same size, any type moves bit for bit, and by the same few builds. */
static gboolean
run_as_bits (HrGpu *self, const HrKernel *kernel, GError **error)
{
  guint bits = hr_dtype_get_bits (kernel->out[0].dtype);
  HrDtype dtype = bits == 8 ? HR_U8 : bits == 16 ? HR_U16 : bits == 32 ? HR_U32 : HR_U64;
  HrKernel moving = *kernel;
  HrView from = kernel->in[kernel->kind == HR_KERNEL_MAP ? kernel->map.code[0].a : 0],
         to = kernel->out[0];

  from.dtype = to.dtype = dtype;
  if (kernel->kind == HR_KERNEL_MAP)
    {
      hr_kernel_init_copy (&moving, &from, &to);
      return run_alone (self, &moving, error);
    }
  moving.in[0] = from;
  moving.out[0] = to;
  return run_index (self, &moving, error);
}

gboolean
hr_gpu_run (HrGpu *self, const HrKernel *kernel, GError **error)
{
  if (hr_kernel_only_moves (kernel))
    return run_as_bits (self, kernel, error);
  switch (kernel->kind)
    {
    case HR_KERNEL_MATMUL:
      return hr_gpu_matmul (self, kernel, error);
    case HR_KERNEL_CONV:
      return hr_gpu_conv (self, kernel, error);
    case HR_KERNEL_POOL:
      return hr_gpu_pool (self, kernel, error);
    case HR_KERNEL_SCATTER:
      return run_index (self, kernel, error);
    case HR_KERNEL_RESAMPLE:
      return run_resample (self, kernel, error);
    case HR_KERNEL_MAP:
    case HR_KERNEL_REDUCE:
    case HR_KERNEL_SOFTMAX:
    case HR_KERNEL_NORMALISE:
      return run_alone (self, kernel, error);
    default:
      return run_lines (self, kernel, error);
    }
}
