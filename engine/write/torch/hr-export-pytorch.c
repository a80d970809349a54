/* A PyTorch module, with its weights beside it as safetensors. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/write/torch/hr-torch-checkpoint.h"
#include "engine/write/torch/hr-torch-placements.h"
#include "engine/write/torch/hr-torch-weights.h"

#define LEAST_TRIMMED_ARENA ((guint64) 8 << 20)
/* Of the predicted memory. The rest is for the holes that one more loop leaves. */
#define UNTRIMMED_SHARE 0.65

static const char opening[] =
    "\"\"\"%s as a PyTorch module, written by Headroom.\n"
    "\n"
    "Each `for` loop computes a region in chunks to save memory, at any size of the inputs.\n"
    "It needs only torch and safetensors, and reads its weights from the file beside this one.\n"
    "\n"
    "    model = Model()  # or Model().to(\"cuda\")\n"
    "    outputs = model(*inputs)\n"
    "\"\"\"\n"
    "\n"
    "from __future__ import annotations\n"
    "\n"
    "%s%s%sfrom collections.abc import Sequence\n"
    "from pathlib import Path\n"
    "%s"
    "\n"
    "import torch\n"
    "%sfrom torch import Tensor\n"
    "%s%s\n"
    "Ints = Sequence[int]\n"
    "Floats = Sequence[float]\n"
    "\n"
    "WEIGHTS = Path(__file__).with_suffix(\"" HR_WEIGHTS_SUFFIX "\")\n"
    "\n"
    "\n"
    "%s";

/* The dictionaries are filled directly, since a part of a name may be one of Module's own. */
static const char constructor[] =
    "    def __init__(self, weights: str | Path = WEIGHTS) -> None:\n"
    "        from safetensors.torch import load_file\n"
    "\n"
    "        super().__init__()\n"
    "        trained = set(self.trained.values())\n"
    "        for key, tensor in load_file(weights).items():\n"
    "            store, name = self.find_place(key, key in trained)\n"
    "            store[name] = torch.nn.Parameter(tensor) if key in trained else tensor\n"
    "\n"
    "    def find_place(self, key: str, is_trained: bool) -> tuple[dict, str]:\n"
    "        *path, name = key.split(\".\")\n"
    "        owner: torch.nn.Module = self\n"
    "        for part in path:\n"
    "            if part not in owner._modules:\n"
    "                owner._modules[part] = torch.nn.Module()\n"
    "            owner = owner._modules[part]\n"
    "        return owner._parameters if is_trained else owner._buffers, name\n"
    "\n"
    "    def __getattr__(self, name: str) -> Tensor | torch.nn.Module:\n"
    "        key = self.trained.get(name) or self.fixed.get(name)\n"
    "        if key is None:\n"
    "            return super().__getattr__(name)\n"
    "        store, name = self.find_place(key, name in self.trained)\n"
    "        return store[name]\n"
    "\n";

static void
append_keys (GString *text, HrTorchWriter *writer, gboolean are_trained)
{
  gsize start = g_string_append (text, are_trained ? "    trained = {" : "    fixed = {")->len;

  for (guint i = 0; i < writer->weights->len; i++)
    {
      const HrTorchWeight *weight = &g_array_index (writer->weights, HrTorchWeight, i);

      if (g_hash_table_contains (writer->trained, weight->stored) == are_trained)
        g_string_append_printf (text, "\n        \"%s\": \"%s\",", weight->name, weight->key);
    }
  g_string_append (text, text->len > start ? "\n    }\n" : "}\n");
}

static void
add_callees (GHashTable *called, const HrHelper *caller)
{
  guint count;
  const HrHelper *helpers = hr_helpers_list (&count);

  for (guint i = 0; i < count; i++)
    {
      g_autofree char *call = g_strdup_printf ("(?<![.\\w])%s\\(", helpers[i].name);

      if (g_regex_match_simple (call, caller->text, 0, 0) &&
          g_hash_table_add (called, (gpointer) &helpers[i]))
        add_callees (called, &helpers[i]);
    }
}

/* Those that forward() calls, and those that they call in turn. */
static void
append_helpers (GString *text, GHashTable *called)
{
  guint count;
  const HrHelper *helpers = hr_helpers_list (&count);

  for (guint i = 0; i < count; i++)
    if (g_hash_table_contains (called, &helpers[i]))
      add_callees (called, &helpers[i]);
  for (guint i = 0; i < count; i++)
    if (g_hash_table_contains (called, &helpers[i]))
      g_string_append_printf (text, "\n\n%s\n", helpers[i].text);
}

static char *
write_module (HrTorchWriter *writer, const HrScript *loss, const HrGraph *graph,
              const HrSharding *sharding)
{
  const HrModel *model = hr_graph_get_model (graph);
  g_autofree char *source =
      g_path_get_basename (hr_model_get_path (model) != NULL ? hr_model_get_path (model) : "model");
  g_autoptr (GString) body = g_string_new ("class Model(torch.nn.Module):\n");
  g_autofree char *imports = NULL;
  gboolean trims, sums;

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    if (hr_graph_get_tensor (graph, id)->learning == HR_LEARNING_TRAINED)
      g_hash_table_add (writer->trained, (gpointer) hr_graph_get_tensor (graph, id)->stored);
  hr_torch_writer_add_method (writer, writer->script, "forward");
  if (loss != NULL)
    hr_torch_writer_add_method (writer, loss, "loss");
  g_string_append (body, "    # Each weight's name in the code, and its key in the state dict.\n");
  append_keys (body, writer, TRUE);
  append_keys (body, writer, FALSE);
  g_string_append_c (body, '\n');
  if (sharding != NULL)
    hr_torch_append_placements (body, writer, sharding);
  imports = sharding != NULL ? hr_torch_dup_placement_imports (body->str) : g_strdup ("");
  g_string_append_printf (body, "%s%s", constructor, writer->code->str);
  append_helpers (body, writer->helpers);
  trims = g_hash_table_contains (writer->helpers, hr_helper_find ("trim_heap"));
  sums = g_hash_table_contains (writer->helpers, hr_helper_find ("sum_with_gradients"));
  return g_strdup_printf (
      opening, hr_torch_defuse (writer, source), trims ? "import ctypes\n" : "",
      strstr (body->str, "math.") != NULL ? "import math\n" : "",
      trims ? "import os\nimport sys\n" : "", sums ? "from typing import Any\n" : "",
      strstr (body->str, "F.") != NULL ? "import torch.nn.functional as F\n" : "", imports,
      strstr (body->str, "checkpoint(") != NULL ? "from torch.utils.checkpoint import checkpoint\n"
                                                : "",
      body->str);
}

/* Both files are whole on the disk before either replaces an old one. */
static gboolean
save (const HrExportJob *job, const HrScript *script, const HrScript *loss, GError **error)
{
  const HrModel *model = hr_graph_get_model (job->graph);
  g_autoptr (HrFileWriter) module = NULL, weights = NULL;
  g_autofree char *text = NULL, *checksum = NULL, *ending = NULL;
  g_auto (HrTorchWriter) writer;

  hr_torch_writer_init (&writer, script);
  writer.training = job->plan->training.enabled ? job->plan : NULL;
  writer.joins_pieces = job->sharding != NULL;
  writer.trims_heap =
      job->result->program != NULL && job->result->arena_bytes >= LEAST_TRIMMED_ARENA;
  if (writer.trims_heap && writer.training == NULL && script->n_loops > 0)
    writer.spare_bytes = (guint64) (UNTRIMMED_SHARE * (double) job->result->arena_bytes);
  text = write_module (&writer, loss, job->graph, job->sharding);
  if (!job->options->random_weights && !hr_model_check_weights (model, NULL))
    g_ptr_array_add (job->result->notes,
                     g_strdup (_ ("The model’s weights are absent, so the module was written "
                                  "without its weights file and cannot run yet.")));
  else if ((weights = hr_torch_write_weights (job, writer.weights, &checksum, error)) == NULL)
    return FALSE;
  else
    ending = g_strdup_printf (
        "\n\n# The weights as exported, which a later export may replace: MD5 %s\n", checksum);
  return (module = hr_file_writer_new (job->path, error)) != NULL &&
         hr_file_writer_write (module, text, strlen (text), error) &&
         (ending == NULL || hr_file_writer_write (module, ending, strlen (ending), error)) &&
         hr_file_writer_flush (module, error) &&
         (weights == NULL || hr_file_writer_commit (weights, error)) &&
         hr_file_writer_commit (module, error);
}

/* @plan is bound anew if the job's graph has a backward pass. */
static HrScript *
write_script (const HrExportJob *job, const HrPlan *plan, GError **error)
{
  static const HrDialect dialect = { .has_sizes = TRUE, .check_node = hr_torch_check_node };
  g_autoptr (HrGraph) graph = job->plan->training.enabled
                                  ? hr_bind (hr_graph_get_model (job->graph), plan, NULL, error)
                                  : hr_graph_ref (job->graph);
  g_autoptr (HrScript) script =
      graph != NULL ? hr_script_new (graph, plan, job->progress, error) : NULL;

  return script != NULL && hr_script_write (script, &dialect, job->progress, error)
             ? g_steal_pointer (&script)
             : NULL;
}

/* The result gets the plan's own names for the regions of @loss that were written. */
static void
report_loss (const HrExportJob *job, const HrScript *loss)
{
  hr_script_report (loss, job->result);
  hr_plan_free (job->result->plan);
  job->result->plan = hr_plan_dup (job->plan);
  for (guint i = 0; i < loss->plan->regions->len; i++)
    {
      const HrRegion *written = hr_plan_get_region (loss->plan, i);
      HrRegion *region = hr_plan_get_region (job->result->plan, i);

      region->disabled = written->disabled || loss->n_loops == 0;
      if (hr_graph_find_tensor (job->graph, written->from) != NULL)
        {
          g_free (region->from);
          region->from = g_strdup (written->from);
        }
    }
  g_ptr_array_add (job->result->notes,
                   g_strdup (_ ("A region takes in the loss. To train with it, call the module’s "
                                "loss() in place of the module.")));
}

gboolean
hr_export_pytorch (const HrExportJob *job, GError **error)
{
  g_autoptr (HrPlan) plan = job->plan->training.enabled
                                ? hr_checkpoint_dup_forward_plan (job->graph, job->plan)
                                : hr_plan_dup (job->plan);
  g_autoptr (HrPlan) loss_plan = plan->regions->len < job->plan->regions->len
                                     ? hr_checkpoint_dup_loss_plan (job->graph, job->plan)
                                     : NULL;
  g_autoptr (HrScript) script = write_script (job, plan, error), loss = NULL;

  if (script == NULL ||
      (loss_plan != NULL && (loss = write_script (job, loss_plan, error)) == NULL))
    return FALSE;
  if (loss != NULL)
    report_loss (job, loss);
  else
    hr_script_report (script, job->result);
  return hr_export_weigh (job, &job->options->program, error) && save (job, script, loss, error);
}
