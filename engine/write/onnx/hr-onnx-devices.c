#include "engine/write/onnx/hr-onnx-devices.h"

#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-wire.h"

GByteArray *
hr_onnx_encode_configuration (const HrSharding *sharding)
{
  GByteArray *message = g_byte_array_new ();

  hr_wire_put_string (message, HR_CONFIGURATION_NAME, HR_ONNX_CONFIGURATION);
  hr_wire_put_int (message, HR_CONFIGURATION_N_DEVICES, hr_sharding_get_n_devices (sharding));
  return message;
}

/* Shards are counted along the split axes in the tensor's order, the last one fastest. */
static guint
get_shard_index (const HrSpread *spread, int rank, guint device)
{
  guint index = 0;

  for (int axis = 0; axis < rank; axis++)
    {
      int m = hr_spread_get_mesh_axis (spread, axis);

      if (m >= 0)
        index = index * (guint) spread->site->mesh.dims[m] +
                hr_site_get_coordinate (spread->site, device, m);
    }
  return index;
}

/* A shard with several holders is on a group, whose key is negative. */
static void
put_devices (GByteArray *spec, const HrSpread *spread, int rank)
{
  guint size = hr_site_get_size (spread->site), first = spread->site->first;
  guint n_shards = get_shard_index (spread, rank, first + size - 1) + 1,
        n_holders = size / n_shards;
  g_autofree guint *holders = g_new (guint, size), *counts = g_new0 (guint, n_shards);

  for (guint device = first; device < first + size; device++)
    {
      guint shard = get_shard_index (spread, rank, device);

      holders[shard * n_holders + counts[shard]++] = device;
    }
  for (gint64 shard = 0; shard < n_shards; shard++)
    hr_wire_put_int (spec, HR_SHARDING_DEVICE, n_holders > 1 ? -1 - shard : holders[shard]);
  for (gint64 shard = 0; n_holders > 1 && shard < n_shards; shard++)
    {
      GByteArray *group = g_byte_array_new ();

      hr_wire_put_int (group, HR_ENTRY_KEY, -1 - shard);
      for (guint i = 0; i < n_holders; i++)
        hr_wire_put_int (group, HR_ENTRY_VALUE, holders[shard * n_holders + i]);
      hr_wire_put_message (spec, HR_SHARDING_GROUP, group);
    }
}

static GByteArray *
encode_spec (const char *name, const HrTensor *tensor, const HrSpread *spread,
             const HrShapes *shapes)
{
  const HrTensor *sized =
      shapes != NULL ? hr_graph_find_tensor (shapes->graph, tensor->name) : NULL;
  GByteArray *spec = g_byte_array_new ();

  hr_wire_put_string (spec, HR_SHARDING_TENSOR, name);
  put_devices (spec, spread, tensor->shape.rank);
  for (int axis = 0; axis < tensor->shape.rank; axis++)
    {
      int m = hr_spread_get_mesh_axis (spread, axis);
      GByteArray *dim, *simple;

      if (m < 0)
        continue;
      dim = g_byte_array_new ();
      simple = g_byte_array_new ();
      if (sized != NULL && hr_shapes_get_dims (shapes, sized)[axis]->op == HR_SIZE_NUMBER)
        hr_wire_put_int (simple, HR_SIMPLE_SHARDING_LENGTH, tensor->shape.dims[axis]);
      hr_wire_put_int (simple, HR_SIMPLE_SHARDING_COUNT, spread->site->mesh.dims[m]);
      hr_wire_put_int (dim, HR_SHARDED_DIM_AXIS, axis);
      hr_wire_put_message (dim, HR_SHARDED_DIM_SIMPLE, simple);
      hr_wire_put_message (spec, HR_SHARDING_DIM, dim);
    }
  return spec;
}

/* How @last, or an earlier part of the same composite op, takes or makes @tensor; NULL if none
 * does. ONNX has no partial sums, so such an output is given as it lies once it is summed. */
static const HrSpread *
find_spread (const HrSharding *sharding, const HrNode *last, const HrTensor *tensor)
{
  const HrGraph *graph = hr_sharding_get_graph (sharding);

  for (guint id = last->id + 1; id-- > 0 && hr_graph_get_node (graph, id)->source == last->source;)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      const HrPlacing *operands = hr_sharding_get_operands (sharding, id);

      for (guint i = 0; operands != NULL && i < node->n_inputs + node->n_outputs; i++)
        if (hr_node_get_operand (node, i) == tensor->id)
          return operands[i].spread.partial == 0
                     ? &operands[i].spread
                     : &hr_sharding_get_tensor (sharding, tensor->id)->spread;
    }
  return NULL;
}

/* The last op that runs and makes one of @ports, or NULL. */
static const HrNode *
find_op (const HrSharding *sharding, const GArray *ports)
{
  const HrGraph *graph = hr_sharding_get_graph (sharding);
  const HrNode *last = NULL;

  for (guint i = 0; i < ports->len; i++)
    {
      const HrOnnxPort *port = &g_array_index (ports, HrOnnxPort, i);
      const HrTensor *tensor = port->is_output ? hr_graph_find_tensor (graph, port->tensor) : NULL;

      if (tensor != NULL && tensor->producer != HR_NONE &&
          hr_sharding_get_operands (sharding, tensor->producer) != NULL &&
          (last == NULL || tensor->producer > last->id))
        last = hr_graph_get_node (graph, tensor->producer);
    }
  return last;
}

void
hr_onnx_annotate_node (GByteArray *node, const HrSharding *sharding, const GArray *ports,
                       const HrShapes *shapes)
{
  const HrNode *op = find_op (sharding, ports);
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  GByteArray *message;
  int stage;

  if (op == NULL)
    return;
  message = g_byte_array_new ();
  hr_wire_put_string (message, HR_NODE_DEVICES_CONFIGURATION, HR_ONNX_CONFIGURATION);
  for (guint i = 0; i < ports->len; i++)
    {
      const HrOnnxPort *port = &g_array_index (ports, HrOnnxPort, i);
      const HrTensor *tensor =
          hr_graph_find_tensor (hr_sharding_get_graph (sharding), port->tensor);
      const HrSpread *spread = tensor != NULL ? find_spread (sharding, op, tensor) : NULL;

      if (spread != NULL && g_hash_table_add (seen, (gpointer) port->name))
        hr_wire_put_message (message, HR_NODE_DEVICES_SHARDING,
                             encode_spec (port->name, tensor, spread, shapes));
    }
  if ((stage = hr_sharding_get_stage (
           sharding, hr_sharding_get_operands (sharding, op->id)->spread.site)) >= 0)
    hr_wire_put_int (message, HR_NODE_DEVICES_STAGE, stage);
  hr_wire_put_message (node, HR_NODE_PROTO_DEVICES, message);
}
