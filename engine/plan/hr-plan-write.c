#include "engine/base/hr-json.h"
#include "engine/plan/hr-fingerprint.h"
#include "engine/plan/hr-plan-file.h"

/* The names on the way to a folder, with links resolved. */
static GStrv
split_folder (const char *folder)
{
  g_autofree char *real = realpath (folder, NULL);
  g_autofree char *absolute = g_canonicalize_filename (real != NULL ? real : folder, NULL);

  return g_strsplit (absolute + 1, "/", -1);
}

/* The file itself may be a link into a download cache, so its own name is kept. */
static char *
make_relative (const char *path, const char *folder)
{
  g_autofree char *parent = g_path_get_dirname (path), *name = g_path_get_basename (path);
  g_auto (GStrv) from = split_folder (folder), to = split_folder (parent);
  GString *relative = g_string_new (NULL);
  guint common = 0;

  while (from[common] != NULL && g_strcmp0 (from[common], to[common]) == 0)
    common++;
  for (guint i = common; from[i] != NULL; i++)
    g_string_append (relative, "../");
  for (guint i = common; to[i] != NULL; i++)
    g_string_append_printf (relative, "%s/", to[i]);
  return g_string_free (g_string_append (relative, name), FALSE);
}

static json_t *
write_model (const HrModel *model, const char *folder)
{
  g_autofree char *fingerprint = hr_fingerprint_new (model);
  json_t *object = json_object ();

  if (hr_model_get_path (model) != NULL)
    {
      g_autofree char *path = make_relative (hr_model_get_path (model), folder);

      json_object_set_new (object, "path", hr_json_text (path));
      if (!g_utf8_validate (path, -1, NULL))
        {
          g_autofree char *escaped = g_uri_escape_string (path, "/", TRUE);

          json_object_set_new (object, "escaped_path", json_string (escaped));
        }
    }
  json_object_set_new (object, "fingerprint", json_string (fingerprint));
  return object;
}

json_t *
hr_region_to_json (const HrRegion *region, const HrRegionLabel *label)
{
  json_t *object = json_pack ("{s:o, s:o, s:i, s:I}", "from", hr_json_text (region->from), "to",
                              hr_json_text (region->to), "axis", region->axis, "size",
                              (json_int_t) region->size);

  if (region->accumulate)
    json_object_set_new (object, "accumulate", json_true ());
  if (region->carries)
    json_object_set_new (object, "carry", json_true ());
  if (region->lanes > 1)
    json_object_set_new (object, "lanes", json_integer (region->lanes));
  if (region->disabled)
    json_object_set_new (object, "disabled", json_true ());
  if (region->pinned)
    json_object_set_new (object, "pinned", json_true ());
  if (label != NULL && label->axis_name != NULL)
    {
      json_object_set_new (object, "module", hr_json_text (label->module));
      json_object_set_new (object, "axis_name", hr_json_text (label->axis_name));
      json_object_set_new (object, "extent", json_integer (label->extent));
    }
  return object;
}

json_t *
hr_plan_recomputed_to_json (const HrPlan *plan)
{
  json_t *list = json_array ();

  for (guint i = 0; i < plan->recomputed->len; i++)
    {
      const HrRecompute *range = hr_plan_get_recompute (plan, i);

      json_array_append_new (list,
                             json_pack ("{s:o, s:o, s:o*}", "from", hr_json_text (range->from),
                                        "to", hr_json_text (range->to), "pinned",
                                        range->pinned ? json_true () : NULL));
    }
  return list;
}

static json_t *
write_training (const HrTraining *training)
{
  return json_pack ("{s:s, s:s, s:o, s:o*, s:o}", "loss", hr_loss_names[training->loss],
                    "optimiser", hr_optimiser_names[training->optimiser], "frozen",
                    hr_json_texts (training->frozen), "only",
                    training->only->len > 0 ? hr_json_texts (training->only) : NULL, "probes",
                    hr_json_texts (training->probes));
}

static json_t *
write_pin (const HrShardPin *pin)
{
  json_t *object = json_pack ("{s:o, s:o*, s:o*, s:o*, s:o*}", "tensor", hr_json_text (pin->tensor),
                              "op", pin->op != NULL ? hr_json_text (pin->op) : NULL, "mapping",
                              pin->mapping.rank >= 0 ? hr_json_shape (&pin->mapping) : NULL, "mesh",
                              pin->mesh.rank > 0 ? hr_json_shape (&pin->mesh) : NULL, "placement",
                              pin->placement >= 0 ? json_integer (pin->placement) : NULL);
  g_autoptr (json_t) axes = json_array ();

  for (int axis = 0; axis < pin->mapping.rank; axis++)
    {
      json_t *sizes = pin->sizes[axis] != NULL ? json_array () : json_null ();

      for (guint i = 0; pin->sizes[axis] != NULL && i < pin->sizes[axis]->len; i++)
        json_array_append_new (sizes, json_integer (g_array_index (pin->sizes[axis], gint64, i)));
      json_array_append_new (axes, sizes);
      if (pin->sizes[axis] != NULL)
        json_object_set (object, "sizes", axes);
    }
  return object;
}

static json_t *
write_sharding (const HrShardPlan *sharding)
{
  json_t *pins = json_array ();

  for (guint i = 0; i < sharding->pins->len; i++)
    json_array_append_new (pins, write_pin (&g_array_index (sharding->pins, HrShardPin, i)));
  return json_pack ("{s:o, s:o*, s:o}", "mesh", hr_json_shape (&sharding->mesh), "only_pinned",
                    sharding->only_pinned ? json_true () : NULL, "pins", pins);
}

static int
find_version (const HrPlan *plan)
{
  g_autoptr (GPtrArray) inner_names = hr_plan_list_inner_names (plan);

  for (guint i = 0; i < plan->regions->len; i++)
    if (hr_plan_get_region (plan, i)->carries)
      return 3;
  if (plan->dropped->len + plan->slices->len + plan->training.only->len > 0 ||
      plan->training.optimiser == HR_OPTIMISER_SHARDED_ADAM || hr_plan_has_own_form (plan))
    return 3;
  return plan->weight_inputs->len + inner_names->len > 0 || plan->runtime != HR_RUNTIME_ENGINE ? 2
                                                                                               : 1;
}

char *
hr_plan_to_text (const HrPlan *plan, const HrModel *model, const char *folder,
                 const HrRegionLabel *labels)
{
  json_t *dims = json_object (), *shapes = json_object (), *regions = json_array ();

  g_autoptr (json_t) root = json_pack (
      "{s:s, s:i, s:o, s:o, s:o, s:o, s:i, s:o, s:o, s:o}", "format", HR_PLAN_FORMAT, "version",
      find_version (plan), "dims", dims, "shapes", shapes, "outputs", hr_json_texts (plan->outputs),
      "device", hr_json_text (plan->device != NULL ? plan->device : "cpu"), "threads",
      (int) plan->threads, "budget_bytes", hr_json_count (plan->budget), "regions", regions,
      "rebuilt", hr_json_texts (plan->rebuilt));
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < plan->dims->len; i++)
    {
      const HrPlanDim *dim = &g_array_index (plan->dims, HrPlanDim, i);

      json_object_set_new (dims, dim->name, json_integer (dim->size));
    }
  for (guint i = 0; i < plan->shapes->len; i++)
    {
      const HrPlanShape *shape = &g_array_index (plan->shapes, HrPlanShape, i);

      json_object_set_new (shapes, shape->input, hr_json_shape (&shape->shape));
    }
  for (guint i = 0; i < plan->regions->len; i++)
    json_array_append_new (regions, hr_region_to_json (hr_plan_get_region (plan, i),
                                                       labels != NULL ? &labels[i] : NULL));
  if (plan->runtime != HR_RUNTIME_ENGINE)
    json_object_set_new (root, "runtime", json_string (hr_runtime_names[plan->runtime]));
  if (plan->gathers)
    json_object_set_new (root, "gather_statistics", json_true ());
  if (hr_plan_streams (plan))
    json_object_set_new (root, "stream_weights", json_true ());
  if (plan->dropped->len > 0)
    json_object_set_new (root, "drop", hr_json_texts (plan->dropped));
  if (plan->slices->len > 0)
    json_object_set_new (root, "slices", hr_json_texts (plan->slices));
  if (plan->weight_inputs->len > 0)
    json_object_set_new (root, "as_weights", hr_json_texts (plan->weight_inputs));
  if (hr_shard_plan_is_enabled (&plan->sharding))
    json_object_set_new (root, "sharding", write_sharding (&plan->sharding));
  if (plan->training.enabled)
    {
      json_object_set_new (root, "training", write_training (&plan->training));
      json_object_set_new (root, "recompute", hr_plan_recomputed_to_json (plan));
    }
  /* Last, since the fingerprint is long and of no use to a person. */
  if (model != NULL)
    json_object_set_new (root, "model", write_model (model, folder));
  hr_json_append (text, root, JSON_INDENT (2));
  return g_string_free (g_string_append_c (text, '\n'), FALSE);
}
