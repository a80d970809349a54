#include "engine/write/torch/hr-torch-placements.h"

static const char method[] =
    "    def distribute(self, *inputs: Tensor) -> list[Tensor]:\n"
    "        \"\"\"Makes the weights DTensors, and returns the inputs as such.\n"
    "\n"
    "        Every rank calls it with the whole inputs, after init_process_group(). Then call\n"
    "        the model within torch.distributed.tensor.experimental.implicit_replication().\n"
    "        \"\"\"\n"
    "\n"
    "        def place(\n"
    "            tensor: Tensor, first: int, shape: Ints, placements: Sequence[Placement]\n"
    "        ) -> Tensor:\n"
    "            key = (first, *shape)\n"
    "            if key not in self.meshes:\n"
    "                ranks = first + torch.arange(math.prod(shape)).view(shape)\n"
    "                self.meshes[key] = DeviceMesh(tensor.device.type, ranks)\n"
    "            return distribute_tensor(tensor, self.meshes[key], placements)\n"
    "\n"
    "        if not hasattr(self, \"meshes\"):\n"
    "            self.meshes: dict[Ints, DeviceMesh] = {}\n"
    "            for name, where in self.placements.items():\n"
    "                is_trained = name in self.trained\n"
    "                store, last = self.find_place((self.trained | self.fixed)[name], is_trained)\n"
    "                store[last] = place(store[last], *where)\n"
    "        return [place(x, *where) for x, where in zip(inputs, self.input_placements)]\n"
    "\n";

/* "(0, [2, 2], [Replicate(), Shard(1)])," */
static void
append_spread (GString *text, const HrSharding *sharding, const HrTensor *tensor)
{
  const HrSpread *spread = &hr_sharding_get_tensor (sharding, tensor->id)->spread;
  const HrShape *mesh = &spread->site->mesh;

  g_string_append_printf (text, "(%u, [", spread->site->first);
  for (int m = 0; m < mesh->rank; m++)
    g_string_append_printf (text, "%s%d", m > 0 ? ", " : "", (int) mesh->dims[m]);
  g_string_append (text, "], [");
  for (int m = 0; m < mesh->rank; m++)
    g_string_append_printf (text, spread->axes[m] >= 0 ? "%sShard(%d)" : "%sReplicate()",
                            m > 0 ? ", " : "", spread->axes[m]);
  g_string_append (text, "]),\n");
}

void
hr_torch_append_placements (GString *text, const HrTorchWriter *writer, const HrSharding *sharding)
{
  const HrGraph *graph = hr_sharding_get_graph (sharding);
  g_autoptr (GHashTable) by_stored = g_hash_table_new (NULL, NULL);

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (hr_graph_get_tensor (graph, id)->kind == HR_TENSOR_WEIGHT)
      g_hash_table_insert (by_stored, (gpointer) hr_graph_get_tensor (graph, id)->stored,
                           (gpointer) hr_graph_get_tensor (graph, id));
  g_string_append_printf (
      text,
      "    world_size = %u\n"
      "    # For each tensor: its mesh's first rank, that mesh's shape, and its placements.\n"
      "    placements = {\n",
      hr_sharding_get_n_devices (sharding));
  for (guint i = 0; i < writer->weights->len; i++)
    {
      const HrTorchWeight *weight = &g_array_index (writer->weights, HrTorchWeight, i);
      const HrTensor *tensor = g_hash_table_lookup (by_stored, weight->stored);

      if (tensor == NULL)
        continue;
      g_string_append_printf (text, "        \"%s\": ", weight->name);
      append_spread (text, sharding, tensor);
    }
  g_string_append (text, "    }\n    input_placements = [\n");
  for (guint i = 0; i < writer->script->inputs->len; i++)
    {
      const HrOperand *input = writer->script->inputs->pdata[i];

      append_spread (g_string_append (text, "        "), sharding,
                     hr_graph_find_tensor (graph, input->tensor->name));
    }
  g_string_append_printf (text, "    ]\n\n%s", method);
}

char *
hr_torch_dup_placement_imports (const char *text)
{
  return g_strdup_printf ("from torch.distributed.device_mesh import DeviceMesh\n"
                          "from torch.distributed.tensor import Placement, %s%sdistribute_tensor\n",
                          strstr (text, "Replicate()") != NULL ? "Replicate, " : "",
                          strstr (text, "Shard(") != NULL ? "Shard, " : "");
}
