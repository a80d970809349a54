#include "engine/run/hr-executor-private.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/platform/hr-pages.h"
#include "engine/rules/hr-node.h"

static void
launch (HrLowering *lowering, HrKernel *kernel)
{
  HrLauncher *self = lowering->user_data;

  if (self->error != NULL)
    return;
  if (self->adds)
    {
      kernel->in[kernel->n_inputs++] = kernel->out[0];
      kernel->matmul.beta = 1;
    }
  kernel->scratch = self->scratch;
  hr_device_launch (self->device, kernel, &self->error);
}

static void
exchange (HrLowering *lowering, const HrView *from, const HrView *to)
{
  HrLauncher *self = lowering->user_data;

  if (self->error != NULL || !hr_device_finish (self->device, &self->error))
    return;
  if (self->executor != NULL && self->executor->transport != NULL)
    hr_exchange_run (hr_node_get_exchange (lowering->node), from, to, self->executor->transport);
  else
    hr_fail (&self->error, HR_ERROR_UNSUPPORTED, _ ("it needs the mesh’s other devices"));
}

void
hr_launcher_attach (HrLauncher *self, HrLowering *lowering)
{
  lowering->exchange = exchange;
  lowering->read = hr_launcher_read;
  lowering->emit = launch;
  lowering->user_data = self;
}

/* Names are often empty or repeated, but an output's never is. */
static const char *
get_label (const HrGraph *graph, const HrNode *node)
{
  return *node->name != '\0' || node->n_outputs == 0 || node->outputs[0] == HR_NONE
             ? node->name
             : hr_graph_get_tensor (graph, node->outputs[0])->name;
}

void
hr_launcher_propagate (const HrLauncher *self, const HrGraph *graph, const HrNode *node,
                       GError **error)
{
  g_propagate_prefixed_error (error, self->error, _ ("%s “%s” failed: "), node->op_type,
                              get_label (graph, node));
}

gboolean
hr_node_check_runnable (const HrGraph *graph, const HrNode *node, GError **error)
{
  if (hr_op_can_run (node->def))
    return TRUE;
  if (node->refusal != NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("Headroom cannot run this form of the op %s. %s."), node->op_type,
                    node->refusal);
  return hr_fail (error, HR_ERROR_UNSUPPORTED,
                  _ ("Headroom cannot run the op %s, which “%s” uses."), node->op_type,
                  get_label (graph, node));
}

static gboolean
check_runnable (const HrProgram *program, GError **error)
{
  const HrGraph *graph = program->graph;

  if (program->nest == NULL || program->options.precision != HR_DTYPE_UNKNOWN)
    return hr_fail (error, HR_ERROR_UNSUPPORTED,
                    _ ("This program only counts memory, and cannot be run."));
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      if ((node->role == HR_NODE_DATA || node->role == HR_NODE_WEIGHTS) &&
          !hr_node_check_runnable (graph, node, error))
        return FALSE;
    }
  return TRUE;
}

HrExecutor *
hr_executor_new (HrProgram *program, HrDevice *device, HrTensorFunc load, gpointer user_data,
                 const HrProgress *progress, GError **error)
{
  g_autoptr (HrExecutor) self = NULL;

  if (!check_runnable (program, error))
    return NULL;
  self = g_new0 (HrExecutor, 1);
  self->program = hr_program_ref (program);
  self->graph = hr_nest_get_graph (program->nest);
  self->device = device;
  self->load = load;
  self->load_data = user_data;
  self->weights = g_ptr_array_new ();
  self->arena = g_ptr_array_new ();
  self->gradients = g_new0 (gpointer, program->buffers->len + 1);
  self->views = g_new0 (HrView, program->slots->len + 1);
  if (!hr_executor_load_weights (self, load, user_data, progress, error))
    return NULL;
  return g_steal_pointer (&self);
}

static void
release_all (HrExecutor *self, GPtrArray *blocks)
{
  for (guint i = 0; i < blocks->len; i++)
    hr_device_release (self->device, blocks->pdata[i]);
  g_ptr_array_set_size (blocks, 0);
}

gpointer
hr_executor_get_arena (const HrExecutor *self)
{
  return self->arena->len > 0 ? self->arena->pdata[0] : NULL;
}

void
hr_executor_release_arena (HrExecutor *self)
{
  hr_device_forget (self->device, g_steal_pointer (&self->recording));
  release_all (self, self->arena);
}

void
hr_executor_free (HrExecutor *self)
{
  hr_executor_release_arena (self);
  release_all (self, self->weights);
  g_ptr_array_unref (self->arena);
  g_ptr_array_unref (self->weights);
  g_free (self->gradients);
  g_free (self->views);
  hr_program_unref (self->program);
  g_free (self);
}

void
hr_executor_set_transport (HrExecutor *self, HrTransport *transport)
{
  self->transport = transport;
}

void
hr_executor_set_poison (HrExecutor *self, gboolean poison)
{
  self->poison = poison;
}

void
hr_executor_set_step_func (HrExecutor *self, HrStepFunc func, gpointer user_data,
                           gboolean keeps_fusing)
{
  self->step_func = func;
  self->step_data = user_data;
  self->keeps_fusing = keeps_fusing;
}

guint64
hr_executor_get_ops_run (const HrExecutor *self)
{
  return self->ops_run;
}

static gboolean
check_blocks (const HrExecutor *self, guint64 block, GError **error)
{
  for (guint i = 0; i < self->program->buffers->len; i++)
    {
      const HrBuffer *buffer = &g_array_index (self->program->buffers, HrBuffer, i);
      g_autofree char *needed = NULL;
      g_autofree char *limit = NULL;

      if (buffer->offset % block + (buffer->lanes - 1) * buffer->lane_stride + buffer->bytes <=
          block)
        continue;
      needed = hr_format_bytes (MAX (buffer->bytes, buffer->lane_stride * buffer->lanes));
      limit = hr_format_bytes (block);
      return hr_fail (error, HR_ERROR_NO_MEMORY,
                      _ ("The run needs %s in one piece, and %s allocates at most %s at a time."),
                      needed, self->program->target.name, limit);
    }
  return TRUE;
}

/* They stay when the arena goes, as the weights do. */
static gboolean
allocate_gradients (HrExecutor *self, GError **error)
{
  for (guint i = 0; i < self->program->buffers->len; i++)
    {
      guint64 bytes = g_array_index (self->program->buffers, HrBuffer, i).outside_bytes;

      if (bytes == 0 || self->gradients[i] != NULL)
        continue;
      self->gradients[i] = hr_device_alloc (self->device, bytes, error);
      if (self->gradients[i] == NULL)
        return FALSE;
      g_ptr_array_add (self->weights, self->gradients[i]);
    }
  return TRUE;
}

static gboolean
allocate_arena (HrExecutor *self, GError **error)
{
  guint64 total = MAX (self->program->arena_bytes, self->program->target.alignment);
  guint64 block =
      self->program->target.max_allocation != 0 ? self->program->target.max_allocation : total;

  if (block < total && !check_blocks (self, block, error))
    return FALSE;
  for (guint64 start = 0; start < total; start += block)
    {
      guint64 bytes = MIN (block, total - start);
      gpointer memory = hr_device_alloc (self->device, bytes, error);

      if (memory != NULL)
        g_ptr_array_add (self->arena, memory);
      if (memory == NULL ||
          (self->poison && !hr_executor_poison (self, self->device, start, bytes, error)))
        {
          hr_executor_release_arena (self);
          return FALSE;
        }
    }
  return TRUE;
}

static gboolean
has_arena (HrExecutor *self, GError **error)
{
  return self->arena->len > 0 || (allocate_gradients (self, error) && allocate_arena (self, error));
}

/* Into a view that has room at the end of one axis. */
static gboolean
write_with_gaps (HrDevice *device, const HrArray *array, const HrView *view, const HrShape *room,
                 GError **error)
{
  int axis = 0;
  gint64 n_runs;

  while (axis + 1 < room->rank && room->dims[axis] == view->shape.dims[axis])
    axis++;
  n_runs = hr_shape_get_product (room, 0, axis);
  for (gint64 i = 0; i < n_runs; i++)
    if (!hr_device_write (
            device, view->memory,
            view->offset +
                i * hr_dtype_get_bytes (view->dtype, hr_shape_get_product (room, axis, room->rank)),
            (const guint8 *) array->data + i * (array->size / n_runs), array->size / n_runs, error))
      return FALSE;
  return TRUE;
}

static gboolean
load_input (HrExecutor *self, const HrTensor *tensor, HrTensorFunc load, gpointer user_data,
            GError **error)
{
  guint slot = self->program->outer_slots[tensor->id];
  HrView *view = &self->views[slot];
  guint extended =
      hr_program_get_buffer (self->program, hr_program_get_slot (self->program, slot)->buffer)
          ->extended;
  const HrShape *room =
      extended != HR_NONE ? &hr_graph_get_tensor (self->graph, extended)->shape : &tensor->shape;
  g_autoptr (HrArray) array = NULL;

  hr_view_init (view, NULL, 0, tensor->dtype, room);
  view->shape = tensor->shape;
  hr_executor_locate_buffer (self, hr_program_get_slot (self->program, slot)->buffer, 0, view);
  /* What the last run left in its place makes way for the array. */
  if (self->program->target.is_cpu && !self->poison)
    hr_pages_drop (hr_view_get_data (view), hr_tensor_get_bytes (tensor));
  if ((array = load (tensor, user_data, error)) == NULL)
    return FALSE;
  if (array->dtype != tensor->dtype || !hr_shape_equal (&array->shape, &tensor->shape))
    {
      g_autofree char *given = hr_shape_to_string (&array->shape);
      g_autofree char *wanted = hr_shape_to_string (&tensor->shape);

      return hr_fail (error, HR_ERROR_INVALID,
                      _ ("The input “%s” is %s %s, but the model takes %s %s."), tensor->name,
                      hr_dtype_get_name (array->dtype), given, hr_dtype_get_name (tensor->dtype),
                      wanted);
    }
  return extended != HR_NONE ? write_with_gaps (self->device, array, view, room, error)
                             : hr_array_move_to (array, self->device, view, error);
}

gboolean
hr_executor_load_inputs (HrExecutor *self, HrTensorFunc load, gpointer user_data, GError **error)
{
  guint count;
  const guint *inputs = hr_graph_get_inputs (self->graph, &count);

  if (!has_arena (self, error))
    return FALSE;
  for (guint i = 0; i < count; i++)
    if (!load_input (self, hr_graph_get_tensor (self->graph, inputs[i]), load, user_data, error))
      return FALSE;
  return TRUE;
}

/* Reads the bytes that @view spans, and copies its elements out of them. */
static gboolean
read_strided (HrDevice *device, const HrView *view, HrArray *array, GError **error)
{
  gint64 element_bytes = hr_dtype_get_bits (view->dtype) / 8, low = 0, high = 1;
  HrView from = *view, to = hr_array_get_view (array);
  HrKernel copy;
  g_autoptr (HrArray) span = NULL;

  for (int axis = 0; axis < view->shape.rank; axis++)
    *(view->strides[axis] < 0 ? &low : &high) += view->strides[axis] * (view->shape.dims[axis] - 1);
  if (device != NULL && !hr_device_get_target (device)->is_cpu)
    {
      span = hr_array_new (view->dtype, &(HrShape){ 1, { high - low } }, error);
      if (span == NULL || !hr_device_read (device, view->memory, view->offset + low * element_bytes,
                                           span->data, span->size, error))
        return FALSE;
      from.memory = span->data;
      from.offset = -low * element_bytes;
    }
  hr_kernel_init_copy (&copy, &from, &to);
  return hr_kernel_run_on_host (&copy, error);
}

HrArray *
hr_view_dup_array (const HrView *view, HrDevice *device, GError **error)
{
  g_autoptr (HrArray) array = hr_array_new (view->dtype, &view->shape, error);

  if (array == NULL || array->size == 0)
    return g_steal_pointer (&array);
  if (device != NULL && hr_view_is_row_major (view)
          ? !hr_device_read (device, view->memory, view->offset, array->data, array->size, error)
          : !read_strided (device, view, array, error))
    return NULL;
  return g_steal_pointer (&array);
}

static const HrView *
get_output (const HrExecutor *self, guint index)
{
  guint count;

  return &self->views[self->program
                          ->outer_slots[hr_graph_get_outputs (self->graph, &count)[index]]];
}

HrArray *
hr_executor_dup_output (HrExecutor *self, guint index, GError **error)
{
  return hr_view_dup_array (get_output (self, index), self->device, error);
}

HrArray *
hr_executor_borrow_output (HrExecutor *self, guint index, GError **error)
{
  const HrView *view = get_output (self, index);
  guint64 size = hr_dtype_get_bytes (view->dtype, hr_shape_get_count (&view->shape));
  g_autoptr (GBytes) bytes = NULL;

  if (!self->program->target.is_cpu || size == 0 || !hr_view_is_row_major (view))
    return hr_executor_dup_output (self, index, error);
  bytes = g_bytes_new_static (hr_view_get_data (view), size);
  return hr_array_new_for_bytes (view->dtype, &view->shape, bytes);
}
