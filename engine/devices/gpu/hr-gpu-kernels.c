/* Turns kernels into launches. Products and windows are in hr-gpu-products.c. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/devices/gpu/hr-gpu-private.h"
#include "engine/devices/hr-resample.h"

#define MAX_ARGUMENT_BYTES 1024
G_STATIC_ASSERT (sizeof (HrGpuArgs) + (HR_GPU_OPERANDS + 1) * sizeof (guint64) <=
                 MAX_ARGUMENT_BYTES);
G_STATIC_ASSERT (sizeof (HrGpuMapArgs) + HR_GPU_MAP_OPERANDS * sizeof (guint64) <=
                 MAX_ARGUMENT_BYTES);

/* Of a row, for each thread of its team. */
#define ELEMENTS_PER_MEMBER 8
/* Rows that lie across memory are taken this many at a time, so that reads stay whole. */
#define ROWS_ACROSS 16

/* Launches enough groups for @threads, up to HR_GPU_MAX_GROUPS. @views may have NULLs. */
static gboolean
launch_groups (HrGpu *self, gpointer function, gint64 threads, const HrView *const *views,
               guint n_views, gconstpointer args, gsize args_size, GError **error)
{
  gpointer buffers[HR_GPU_MAP_OPERANDS];
  gint64 groups = hr_divide_up (threads, self->connection->group_size);

  for (guint i = 0; i < n_views; i++)
    buffers[i] = views[i] != NULL && views[i]->memory != NULL ? views[i]->memory : self->fault;
  return self->driver->launch (self->connection,
                               &(HrLaunch){ function, (guint) CLAMP (groups, 1, HR_GPU_MAX_GROUPS),
                                            buffers, n_views, args, args_size },
                               error);
}

gboolean
hr_gpu_call (HrGpu *self, HrGpuFunction function, gint64 threads, const HrView *const *views,
             guint n_views, gpointer args, gsize args_size, GError **error)
{
  HrGpuOperand *operands = args;
  HrGpuVariant variant = HR_GPU_ANY_INTEGER;
  gpointer *built;

  for (guint i = 0; i < MIN (n_views, HR_GPU_OPERANDS); i++)
    {
      if (views[i] == NULL)
        continue;
      operands[i] = (HrGpuOperand){ views[i]->offset, views[i]->dtype };
      if (hr_dtype_is_float (views[i]->dtype) && variant != HR_GPU_ANY_REAL)
        variant = views[i]->dtype == HR_F32 ? HR_GPU_FLOAT32 : HR_GPU_ANY_REAL;
    }
  built = &self->functions[function][variant];
  if (*built == NULL)
    {
      g_autofree char *source = hr_gpu_dup_source (function, variant, self->connection->group_size);

      *built = hr_gpu_build (self, source, error);
    }
  return *built != NULL &&
         launch_groups (self, *built, threads, views, n_views, args, args_size, error);
}

void
hr_gpu_walk_init (HrGpuWalk *self, const HrWalk *walk)
{
  g_assert (walk->rank <= HR_GPU_RANK && walk->n_operands <= HR_GPU_OPERANDS);
  *self = (HrGpuWalk){ .rank = walk->rank, .count = walk->count };
  for (int axis = 0; axis < walk->rank; axis++)
    {
      self->dims[axis] = walk->dims[axis];
      memcpy (self->strides[axis], walk->strides[axis], walk->n_operands * sizeof (gint64));
    }
}

/* The inner walk takes @axes of @shape, and the outer one the rest. */
static void
split_walk (HrGpuArgs *args, const HrShape *shape, guint32 axes, const HrView *const *views,
            guint n_views, HrWalkOrder inner_order)
{
  const gint64 *strides[HR_GPU_OPERANDS];
  HrWalk walk;

  for (guint j = 0; j < n_views; j++)
    strides[j] = hr_view_get_strides (views[j]);
  hr_walk_init (&walk, shape, ~axes, strides, n_views, HR_WALK_MEMORY_ORDER);
  hr_gpu_walk_init (&args->outer, &walk);
  hr_walk_init (&walk, shape, axes, strides, n_views, inner_order);
  hr_gpu_walk_init (&args->inner, &walk);
}

static gpointer
find_map_function (HrGpu *self, const HrKernel *kernel, GError **error)
{
  g_autoptr (GBytes) key = hr_gpu_dup_map_key (kernel);
  g_autofree char *source = NULL;
  gpointer function = g_hash_table_lookup (self->maps, key);

  if (function != NULL)
    return function;
  source = hr_gpu_dup_map_source (kernel, self->connection->group_size);
  function = hr_gpu_build (self, source, error);
  if (function != NULL)
    g_hash_table_insert (self->maps, g_steal_pointer (&key), function);
  return function;
}

static gboolean
run_map (HrGpu *self, const HrKernel *kernel, GError **error)
{
  gpointer function = find_map_function (self, kernel, error);
  const HrView *views[HR_GPU_MAP_OPERANDS] = { &kernel->out[0] };
  guint8 operands[HR_MAP_MAX_INSTRUCTIONS];
  HrGpuMapArgs args = { .offsets = { kernel->out[0].offset } };
  gint64 *constant = args.constants;
  HrWalk walk;

  if (function == NULL)
    return FALSE;
  for (guint i = 0; i < kernel->n_inputs; i++)
    {
      views[1 + i] = hr_kernel_get_input (kernel, i);
      args.offsets[1 + i] = kernel->in[i].offset;
    }
  for (const HrMapInstruction *code = kernel->map.code;
       code < kernel->map.code + kernel->map.length; code++)
    if (code->op == HR_MAP_CONSTANT && hr_dtype_is_float (code->dtype))
      *constant++ = hr_f32_to_bits ((float) code->real);
    else if (code->op == HR_MAP_CONSTANT || code->op == HR_MAP_INDEX)
      *constant++ = code->integer;

  hr_walk_init_map (&walk, kernel, operands);
  args.columns = hr_walk_take_axis (&walk, walk.rank - 1, args.column_strides);
  args.rows = walk.count;
  args.rank = walk.rank;
  for (int axis = 0; axis < walk.rank; axis++)
    {
      args.dims[axis] = walk.dims[axis];
      memcpy (args.row_strides[axis], walk.strides[axis], walk.n_operands * sizeof (gint64));
    }
  return launch_groups (self, function, args.rows * hr_divide_up (args.columns, HR_GPU_MAP_ITEMS),
                        views, 1 + kernel->n_inputs, &args, sizeof args, error);
}

static gboolean
run_rows (HrGpu *self, const HrKernel *kernel, HrGpuFunction function, guint32 axes,
          HrGpuArgs *args, GError **error)
{
  const HrView *views[HR_GPU_OPERANDS];
  const HrGpuWalk *outer = &args->outer, *inner = &args->inner;
  gint64 group_size = self->connection->group_size, team = 1;

  for (guint j = 0; j < HR_GPU_OPERANDS; j++)
    views[j] = j < 3 ? hr_kernel_get_input (kernel, j) : hr_kernel_get_output (kernel, j - 3);
  split_walk (args, &kernel->in[0].shape, axes, views, HR_GPU_OPERANDS, HR_WALK_MEMORY_ORDER);
  args->u.rows.across =
      outer->dims[outer->rank - 1] >= ROWS_ACROSS &&
      ABS (outer->strides[outer->rank - 1][0]) < ABS (inner->strides[inner->rank - 1][0]);
  while (team * ELEMENTS_PER_MEMBER < inner->count &&
         team < group_size / (args->u.rows.across ? ROWS_ACROSS : 1))
    team *= 2;
  args->u.rows.team = team;
  for (gint64 *first = &args->u.rows.first_row; *first < outer->count;
       *first += HR_GPU_MAX_GROUPS * (group_size / team))
    if (!hr_gpu_call (self, function, (outer->count - *first) * team, views, HR_GPU_OPERANDS, args,
                      sizeof *args, error))
      return FALSE;
  return TRUE;
}

static gboolean
run_index (HrGpu *self, const HrKernel *kernel, GError **error)
{
  const HrView fault = { .memory = self->fault };
  const HrView *views[HR_GPU_OPERANDS + 1] = { &kernel->out[0], [HR_GPU_OPERANDS] = &fault };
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
  split_walk (&args, &views[scatters]->shape, in_order, views, HR_GPU_OPERANDS, HR_WALK_ROW_MAJOR);
  self->may_fault = TRUE;
  return hr_gpu_call (self, HR_GPU_INDEX, args.outer.count, views, G_N_ELEMENTS (views), &args,
                      sizeof args, error);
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

  split_walk (&args, &kernel->in[0].shape, 1U << axis, strided, G_N_ELEMENTS (strided),
              HR_WALK_ROW_MAJOR);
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
  split_walk (&args, &kernel->out[0].shape, 0, views, G_N_ELEMENTS (views), HR_WALK_ROW_MAJOR);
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
      return run_map (self, &moving, error);
    }
  moving.in[0] = from;
  moving.out[0] = to;
  return run_index (self, &moving, error);
}

gboolean
hr_gpu_run (HrGpu *self, const HrKernel *kernel, GError **error)
{
  HrGpuArgs args = { 0 };

  if (hr_kernel_only_moves (kernel))
    return run_as_bits (self, kernel, error);
  switch (kernel->kind)
    {
    case HR_KERNEL_MAP:
      return run_map (self, kernel, error);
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
    case HR_KERNEL_REDUCE:
      args.u.rows.op = kernel->reduce.op;
      args.u.rows.flag = kernel->reduce.last_index;
      return run_rows (self, kernel,
                       kernel->reduce.op >= HR_REDUCE_ARG_MAX       ? HR_GPU_FIND
                       : kernel->reduce.op == HR_REDUCE_LOG_SUM_EXP ? HR_GPU_SOFTMAX
                                                                    : HR_GPU_REDUCE,
                       kernel->reduce.axes, &args, error);
    case HR_KERNEL_SOFTMAX:
      args.u.rows.flag = kernel->softmax.log;
      return run_rows (self, kernel, HR_GPU_SOFTMAX, kernel->softmax.axes, &args, error);
    case HR_KERNEL_NORMALISE:
      args.u.rows.flag = kernel->normalise.rms;
      args.u.rows.epsilon = (float) kernel->normalise.epsilon;
      return run_rows (self, kernel, HR_GPU_NORMALISE, kernel->normalise.axes, &args, error);
    default:
      return run_lines (self, kernel, error);
    }
}
