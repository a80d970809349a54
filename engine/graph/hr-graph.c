#include "engine/graph/hr-graph-builder.h"

struct _HrGraph
{
  HrModel *model;
  HrGraph *base;
  HrPool *pool;
  HrAlgebra *algebra;
  GPtrArray *nodes;
  GPtrArray *tensors;
  GHashTable *names; /* a derived graph asks its base */
  GArray *inputs;
  GArray *outputs;
  GArray *dims;
  GPtrArray *awaited;
  HrTrainingInfo *training;
  const HrDeviceShare *share;
  const HrSourceGraph *source;
};

HrGraph *
hr_graph_new (HrModel *model, const HrSourceGraph *source)
{
  HrGraph *self = g_atomic_rc_box_new0 (HrGraph);

  self->model = hr_model_ref (model);
  self->source = source;
  self->pool = hr_pool_new ();
  self->algebra = hr_pool_adopt (self->pool, hr_algebra_new (), (GDestroyNotify) hr_algebra_free);
  self->nodes = g_ptr_array_new ();
  self->tensors = g_ptr_array_new ();
  self->names = g_hash_table_new (g_str_hash, g_str_equal);
  self->inputs = g_array_new (FALSE, FALSE, sizeof (guint));
  self->outputs = g_array_new (FALSE, FALSE, sizeof (guint));
  self->dims = g_array_new (FALSE, FALSE, sizeof (HrDim));
  self->awaited = g_ptr_array_new ();
  return self;
}

HrGraph *
hr_graph_new_derived (HrGraph *base)
{
  HrGraph *self = hr_graph_new (base->model, base->source);

  self->base = hr_graph_ref (base);
  self->training = base->training;
  self->share = base->share;
  for (guint i = 0; i < base->tensors->len; i++)
    g_ptr_array_add (self->tensors,
                     hr_pool_dup (self->pool, base->tensors->pdata[i], 1, sizeof (HrTensor)));
  g_array_append_vals (self->inputs, base->inputs->data, base->inputs->len);
  g_array_append_vals (self->outputs, base->outputs->data, base->outputs->len);
  g_array_append_vals (self->dims, base->dims->data, base->dims->len);
  g_ptr_array_extend (self->awaited, base->awaited, NULL, NULL);
  return self;
}

static void
graph_clear (gpointer data)
{
  HrGraph *self = data;

  g_ptr_array_unref (self->awaited);
  g_array_unref (self->dims);
  g_array_unref (self->outputs);
  g_array_unref (self->inputs);
  g_hash_table_unref (self->names);
  g_ptr_array_unref (self->tensors);
  g_ptr_array_unref (self->nodes);
  hr_pool_free (self->pool);
  g_clear_pointer (&self->base, hr_graph_unref);
  hr_model_unref (self->model);
}

HrGraph *
hr_graph_ref (HrGraph *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_graph_unref (HrGraph *self)
{
  g_atomic_rc_box_release_full (self, graph_clear);
}

HrAlgebra *
hr_graph_get_algebra (const HrGraph *self)
{
  return self->algebra;
}

HrPool *
hr_graph_get_pool (HrGraph *self)
{
  return self->pool;
}

HrTensor *
hr_graph_add_tensor (HrGraph *self, const char *name)
{
  HrTensor *tensor = hr_pool_new0 (self->pool, HrTensor, 1);

  tensor->id = tensor->original = self->tensors->len;
  tensor->name = name;
  tensor->producer = HR_NONE;
  g_ptr_array_add (self->tensors, tensor);
  if (hr_graph_find_tensor (self, name) == NULL)
    g_hash_table_insert (self->names, (gpointer) name, tensor);
  return tensor;
}

HrNode *
hr_graph_add_node (HrGraph *self, const HrNode *model)
{
  HrNode *node = hr_pool_dup (self->pool, model, 1, sizeof *model);

  node->id = node->original = node->position = self->nodes->len;
  g_ptr_array_add (self->nodes, node);
  return node;
}

HrTensor *
hr_graph_edit_tensor (HrGraph *self, guint id)
{
  return self->tensors->pdata[id];
}

HrNode *
hr_graph_edit_node (HrGraph *self, guint id)
{
  return self->nodes->pdata[id];
}

void
hr_graph_add_input (HrGraph *self, guint tensor)
{
  g_array_append_val (self->inputs, tensor);
}

void
hr_graph_add_output (HrGraph *self, guint tensor)
{
  g_array_append_val (self->outputs, tensor);
  hr_graph_edit_tensor (self, tensor)->is_output = TRUE;
}

void
hr_graph_begin_share (HrGraph *self, const HrDeviceShare *share)
{
  self->share = share;
  g_array_set_size (self->inputs, 0);
  hr_graph_clear_outputs (self);
}

const HrDeviceShare *
hr_graph_get_share (const HrGraph *self)
{
  return self->share;
}

void
hr_graph_clear_outputs (HrGraph *self)
{
  for (guint i = 0; i < self->outputs->len; i++)
    hr_graph_edit_tensor (self, g_array_index (self->outputs, guint, i))->is_output = FALSE;
  g_array_set_size (self->outputs, 0);
}

HrTrainingInfo *
hr_graph_begin_training (HrGraph *self)
{
  return self->training = hr_pool_new0 (self->pool, HrTrainingInfo, 1);
}

const HrTrainingInfo *
hr_graph_get_training (const HrGraph *self)
{
  return self->training;
}

void
hr_graph_add_dim (HrGraph *self, const HrDim *dim)
{
  g_array_append_vals (self->dims, dim, 1);
}

void
hr_graph_rename_tensor (HrGraph *self, guint id, const char *name)
{
  HrTensor *tensor = hr_graph_edit_tensor (self, id);

  tensor->name = name;
  g_hash_table_insert (self->names, (gpointer) name, tensor);
}

void
hr_graph_add_awaited (HrGraph *self, const char *name)
{
  g_ptr_array_add (self->awaited, (gpointer) name);
}

/* Counts the readers, and lists them too where a tensor has room for that. */
static void
collect_readers (HrGraph *self)
{
  g_autofree guint *last = g_new0 (guint, self->tensors->len + 1);

  for (guint i = 0; i < self->nodes->len; i++)
    {
      const HrNode *node = self->nodes->pdata[i];

      for (guint k = 0; node->role == HR_NODE_DATA && k < node->n_inputs; k++)
        {
          HrTensor *tensor;

          if (!hr_node_reads (node, k) || last[node->inputs[k]] == i + 1)
            continue;
          last[node->inputs[k]] = i + 1;
          tensor = self->tensors->pdata[node->inputs[k]];
          if (tensor->readers != NULL)
            ((guint *) tensor->readers)[tensor->n_readers] = i;
          tensor->n_readers++;
        }
    }
}

void
hr_graph_finish (HrGraph *self)
{
  for (guint i = 0; i < self->tensors->len; i++)
    {
      HrTensor *tensor = self->tensors->pdata[i];

      tensor->producer = HR_NONE;
      tensor->readers = NULL;
      tensor->n_readers = 0;
    }
  for (guint i = 0; i < self->nodes->len; i++)
    {
      const HrNode *node = self->nodes->pdata[i];

      for (guint k = 0; k < node->n_outputs; k++)
        if (node->outputs[k] != HR_NONE)
          hr_graph_edit_tensor (self, node->outputs[k])->producer = i;
    }

  collect_readers (self);
  for (guint i = 0; i < self->tensors->len; i++)
    {
      HrTensor *tensor = self->tensors->pdata[i];

      tensor->readers = hr_pool_new0 (self->pool, guint, tensor->n_readers);
      tensor->n_readers = 0;
    }
  collect_readers (self);
}

HrModel *
hr_graph_get_model (const HrGraph *self)
{
  return self->model;
}

guint
hr_graph_get_n_nodes (const HrGraph *self)
{
  return self->nodes->len;
}

const HrNode *
hr_graph_get_node (const HrGraph *self, guint id)
{
  return self->nodes->pdata[id];
}

guint
hr_graph_get_n_tensors (const HrGraph *self)
{
  return self->tensors->len;
}

const HrTensor *
hr_graph_get_tensor (const HrGraph *self, guint id)
{
  return self->tensors->pdata[id];
}

const HrTensor *
hr_graph_find_tensor (const HrGraph *self, const char *name)
{
  for (const HrGraph *graph = self; graph != NULL; graph = graph->base)
    {
      const HrTensor *tensor = g_hash_table_lookup (graph->names, name);

      if (tensor != NULL)
        return self->tensors->pdata[tensor->id];
    }
  return NULL;
}

const guint *
hr_graph_get_inputs (const HrGraph *self, guint *count)
{
  *count = self->inputs->len;
  return (const guint *) self->inputs->data;
}

const guint *
hr_graph_get_outputs (const HrGraph *self, guint *count)
{
  *count = self->outputs->len;
  return (const guint *) self->outputs->data;
}

const HrDim *
hr_graph_get_dims (const HrGraph *self, guint *count)
{
  *count = self->dims->len;
  return (const HrDim *) self->dims->data;
}

const char *const *
hr_graph_get_awaited (const HrGraph *self, guint *count)
{
  *count = self->awaited->len;
  return (const char *const *) self->awaited->pdata;
}

guint64
hr_tensor_get_bytes (const HrTensor *self)
{
  return hr_dtype_get_bytes (self->dtype, hr_shape_get_count (&self->shape));
}

const HrSourceGraph *
hr_graph_get_source (const HrGraph *self)
{
  return self->source;
}
