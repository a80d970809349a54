/* Putting weights and constants on the device, and deriving what depends on them alone. */
#include "engine/run/hr-executor-private.h"

#include "engine/base/hr-error.h"

/* Tensors smaller than a sixteenth of this share blocks of this size. */
#define SHARED_BLOCK_BYTES ((guint64) 1 << 20)
#define PIECE_BYTES ((gsize) 1 << 20)

typedef struct
{
  HrExecutor *executor;
  HrTensorFunc load;
  gpointer user_data;
  HrView *views;       /* by tensor; absent until it is on the device */
  guint8 *keeps_order; /* by tensor: it is more than a convolution's filter */
  gpointer shared_block;
  guint64 shared_used;
} Loader;

gboolean
hr_array_move_to (HrArray *array, HrDevice *device, const HrView *view, GError **error)
{
  gboolean is_plain = hr_view_is_row_major (view);
  gsize unit = is_plain || array->size == 0 ? 1 : array->size / array->shape.dims[0];
  gsize piece = MAX (PIECE_BYTES / unit, 1) * unit;

  for (gsize done = 0, size; done < array->size; done += size)
    {
      HrKernel copy = { HR_KERNEL_MAP, 1, 1, { hr_array_get_view (array) }, { *view } };

      size = MIN (piece, array->size - done);
      if (!is_plain)
        {
          hr_view_narrow (copy.in, 0, (gint64) (done / unit), (gint64) (size / unit));
          hr_view_narrow (copy.out, 0, (gint64) (done / unit), (gint64) (size / unit));
          hr_map_add (&copy.map, (HrMapInstruction){ HR_MAP_INPUT, view->dtype });
        }
      if (is_plain ? !hr_device_write (device, view->memory, view->offset + done,
                                       (const guint8 *) array->data + done, size, error)
                   : !hr_kernel_run_on_host (&copy, error))
        return FALSE;
      /* From the piece before, since a page may lie in both. */
      hr_array_give_up (array, done - MIN (done, piece), done + size);
    }
  return TRUE;
}

static gboolean
is_filter (const HrNode *node, guint input)
{
  return input == 1 && node->role == HR_NODE_DATA && node->def->op_class == HR_OP_CLASS_CONV &&
         node->def->layout == HR_LAYOUT_CHANNELS_LAST;
}

static guint8 *
find_kept_orders (const HrGraph *graph)
{
  guint8 *keeps = g_new0 (guint8, hr_graph_get_n_tensors (graph) + 1);

  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      for (guint i = 0; i < node->n_inputs && node->role <= HR_NODE_WEIGHTS; i++)
        if (hr_node_reads (node, i))
          keeps[node->inputs[i]] |= !is_filter (node, i);
      for (guint i = 0; i < node->n_outputs && node->role == HR_NODE_WEIGHTS; i++)
        if (node->outputs[i] != HR_NONE)
          keeps[node->outputs[i]] |= node->def->layout != HR_LAYOUT_LIKE_INPUT;
    }
  return keeps;
}

/* The CPU multiplies by a filter as it lies if its channels are last, so it needs no packed copy.
 */
static void
choose_order (const Loader *self, const HrTensor *tensor, HrView *view)
{
  guint8 order[HR_MAX_RANK] = { 0 };
  int rank = tensor->shape.rank;

  if (!self->executor->program->target.is_cpu || tensor->dtype != HR_F32 || tensor->is_output ||
      self->keeps_order[tensor->id])
    return;
  for (int place = 1; place < rank; place++)
    order[place] = (guint8) (place + 1 < rank ? place + 1 : 1);
  hr_view_set_order (view, order);
}

static gboolean
allocate (Loader *self, const HrTensor *tensor, GError **error)
{
  HrExecutor *executor = self->executor;
  guint64 alignment = executor->program->target.alignment;
  guint64 bytes = (MAX (hr_tensor_get_bytes (tensor), 1) + alignment - 1) / alignment * alignment;
  gboolean shares = bytes < SHARED_BLOCK_BYTES / 16;
  gpointer memory = self->shared_block;

  if (!shares || memory == NULL || self->shared_used + bytes > SHARED_BLOCK_BYTES)
    {
      memory = hr_device_alloc (executor->device, shares ? SHARED_BLOCK_BYTES : bytes, error);
      if (memory == NULL)
        return FALSE;
      g_ptr_array_add (executor->weights, memory);
      if (shares)
        {
          self->shared_block = memory;
          self->shared_used = 0;
        }
    }
  hr_view_init (&self->views[tensor->id], memory, shares ? (gint64) self->shared_used : 0,
                tensor->dtype, &tensor->shape);
  choose_order (self, tensor, &self->views[tensor->id]);
  self->shared_used += shares ? bytes : 0;
  return TRUE;
}

static gboolean
upload (Loader *self, guint id, GError **error)
{
  const HrTensor *tensor = hr_graph_get_tensor (self->executor->graph, id);
  HrView *view = &self->views[id];
  g_autoptr (HrArray) array = NULL;

  if (hr_view_is_present (view) || hr_tensor_is_transient (tensor))
    return TRUE;
  if (tensor->value != NULL)
    array = hr_array_ref (tensor->value);
  else
    array = self->load != NULL ? self->load (tensor, self->user_data, error)
                               : hr_stored_load (tensor->stored, error);
  return array != NULL && allocate (self, tensor, error) &&
         hr_array_move_to (array, self->executor->device, view, error);
}

gboolean
hr_lowering_run_on_device (HrLowering *lowering, HrDevice *device, GError **error)
{
  HrLowering sizing = *lowering;
  HrLauncher launcher = { device };
  HrLoweringNeeds needs = hr_lowering_measure (&sizing, hr_device_get_target (device));
  guint64 bytes = needs.scratch_bytes, kernel_start = needs.kernel_start;
  HrShape shape = { 1, { (gint64) (bytes - kernel_start) } };

  if (bytes > 0 && (lowering->scratch_memory = hr_device_alloc (device, bytes, error)) == NULL)
    return FALSE;
  hr_view_init (&launcher.scratch, lowering->scratch_memory, (gint64) kernel_start, HR_U8, &shape);
  hr_launcher_attach (&launcher, lowering);
  hr_lowering_run (lowering);
  hr_device_finish (device, launcher.error == NULL ? &launcher.error : NULL);
  if (bytes > 0)
    hr_device_release (device, lowering->scratch_memory);
  if (launcher.error != NULL)
    hr_launcher_propagate (&launcher, lowering->graph, lowering->node, error);
  return launcher.error == NULL;
}

static gboolean
derive (Loader *self, const HrNode *node, GError **error)
{
  const HrGraph *graph = self->executor->graph;
  g_autofree HrView *in = g_new0 (HrView, node->n_inputs + node->n_outputs);
  HrView *out = in + node->n_inputs;
  HrLowering lowering = { graph, node, in, out };
  gboolean are_views;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i))
      in[i] = self->views[node->inputs[i]];
  are_views = hr_node_make_whole_views (graph, node, in, out);
  for (guint i = 0; i < node->n_outputs; i++)
    {
      if (node->outputs[i] == HR_NONE)
        continue;
      if (are_views)
        self->views[node->outputs[i]] = out[i];
      else if (!allocate (self, hr_graph_get_tensor (graph, node->outputs[i]), error))
        return FALSE;
      out[i] = self->views[node->outputs[i]];
    }
  return are_views || hr_lowering_run_on_device (&lowering, self->executor->device, error);
}

gboolean
hr_executor_load_weights (HrExecutor *self, HrTensorFunc load, gpointer user_data,
                          const HrProgress *progress, GError **error)
{
  guint n_tensors = hr_graph_get_n_tensors (self->graph),
        n_nodes = hr_graph_get_n_nodes (self->graph);
  g_autofree HrView *views = g_new0 (HrView, n_tensors + 1);
  g_autofree guint8 *keeps_order = find_kept_orders (self->graph);
  Loader loader = { self, load, user_data, views, keeps_order };

  for (guint id = 0; id < n_nodes; id++)
    {
      const HrNode *node = hr_graph_get_node (self->graph, id);

      if (node->role != HR_NODE_DATA && node->role != HR_NODE_WEIGHTS)
        continue;
      if (hr_progress_is_cancelled (progress, error))
        return FALSE;
      if (id % 32 == 0)
        hr_progress_report (progress, (double) id / n_nodes, _ ("Loading weights"));
      for (guint i = 0; i < node->n_inputs; i++)
        if (hr_node_reads (node, i) && !upload (&loader, node->inputs[i], error))
          return FALSE;
      if (node->role == HR_NODE_WEIGHTS && !derive (&loader, node, error))
        return FALSE;
    }

  for (guint id = 0; id < n_tensors; id++)
    {
      guint slot = self->program->outer_slots[id];

      if (slot == HR_NONE || hr_tensor_is_transient (hr_graph_get_tensor (self->graph, id)))
        continue;
      if (!upload (&loader, id, error))
        return FALSE;
      self->views[slot] = views[id];
    }
  return TRUE;
}
