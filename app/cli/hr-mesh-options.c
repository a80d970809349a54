#include "app/cli/hr-mesh-options.h"

#include "app/cli/hr-model-options.h"
#include "engine/base/hr-error.h"

void
hr_mesh_options_clear (HrMeshOptions *self)
{
  g_clear_pointer (&self->mesh, g_free);
  g_clear_pointer (&self->parallel, g_free);
  g_clear_pointer (&self->shards, g_strfreev);
}

static void
add_entry (GArray *entries, const char *name, GOptionArg kind, gpointer value, const char *help,
           const char *hint)
{
  GOptionEntry entry = { name, 0, 0, kind, value, help, hint };

  g_array_append_val (entries, entry);
}

void
hr_mesh_options_add_entries (HrMeshOptions *self, GArray *entries)
{
  add_entry (entries, "mesh", G_OPTION_ARG_FILENAME, &self->mesh,
             N_ ("A mesh of devices, such as 2x2; auto finds the smallest for --total-budget"),
             N_ ("MESH"));
  add_entry (entries, "shard", G_OPTION_ARG_FILENAME_ARRAY, &self->shards,
             N_ ("For each axis of a tensor, the mesh axis that splits it or -1; may be repeated"),
             N_ ("TENSOR=0,-1"));
  add_entry (entries, "parallel", G_OPTION_ARG_FILENAME, &self->parallel,
             N_ ("For each mesh axis: data, tensor, sequence, stages or none"), N_ ("KINDS"));
}

static gboolean
apply_shard (const char *text, HrShardPlan *plan, GError **error)
{
  g_auto (HrShardPin) pin = HR_SHARD_PIN_INIT;
  const char *equals = strrchr (text, '=');
  char *arrow;

  if (equals == NULL || equals == text || !hr_shard_pin_parse (&pin, equals + 1))
    return hr_option_fail (error,
                           _ ("--shard takes a tensor and a mesh axis or -1 for each of its axes, "
                              "such as input=0,-1, not “%s”"),
                           text);
  pin.tensor = g_utf8_make_valid (text, equals - text);
  arrow = strstr (pin.tensor, "->");
  if (arrow != NULL)
    {
      pin.op = g_strdup (arrow + 2);
      *arrow = '\0';
    }
  hr_shard_plan_set_pin (plan, &pin);
  return TRUE;
}

static gboolean
apply_shards (const HrMeshOptions *self, HrShardPlan *plan, GError **error)
{
  for (guint i = 0; self->shards != NULL && self->shards[i] != NULL; i++)
    if (!apply_shard (self->shards[i], plan, error))
      return FALSE;
  return TRUE;
}

static gboolean
parse_kinds (const char *text, int rank, HrParallel *kinds, GError **error)
{
  g_auto (GStrv) words = g_strsplit (text, ",", -1);

  if (g_strv_length (words) != (guint) rank)
    return hr_option_fail (
        error,
        _ ("--parallel takes one word for each axis of the mesh, which has rank %d, not “%s”"),
        rank, text);
  for (int axis = 0; axis < rank; axis++)
    {
      for (kinds[axis] = 0;
           hr_parallel_names[kinds[axis]] != NULL &&
           !g_str_equal (hr_parallel_names[kinds[axis]], g_strstrip (words[axis]));)
        kinds[axis]++;
      if (hr_parallel_names[kinds[axis]] == NULL)
        return hr_option_fail (
            error, _ ("--parallel takes data, tensor, sequence, stages or none, not “%s”"),
            words[axis]);
    }
  return TRUE;
}

gboolean
hr_mesh_options_apply (const HrMeshOptions *self, HrPlan *plan, GError **error)
{
  HrParallel kinds[HR_MAX_RANK];

  if (g_strcmp0 (self->mesh, "auto") == 0)
    return (self->parallel == NULL && self->shards == NULL) ||
           hr_option_fail (
               error,
               _ ("--mesh auto chooses the sharding itself, so it takes no --shard or --parallel"));
  if (self->mesh != NULL && !hr_mesh_parse (self->mesh, &plan->sharding.mesh))
    return hr_option_fail (
        error, _ ("--mesh takes sizes such as 4 or 2x2, with at most %d devices, not “%s”"),
        HR_MAX_DEVICES, self->mesh);
  if (self->parallel != NULL && self->mesh == NULL)
    return hr_option_fail (error, _ ("--parallel needs a --mesh"));
  return (self->parallel == NULL ||
          parse_kinds (self->parallel, plan->sharding.mesh.rank, kinds, error)) &&
         apply_shards (self, &plan->sharding, error);
}

gboolean
hr_mesh_options_check (const HrPlan *plan, GError **error)
{
  return plan->sharding.pins->len == 0 || hr_shard_plan_is_enabled (&plan->sharding) ||
         hr_option_fail (error, _ ("--shard needs a --mesh"));
}

gboolean
hr_mesh_options_resolve (const HrMeshOptions *self, HrGraph *whole, HrPlan *plan,
                         const HrProgramOptions *program, guint64 budget,
                         HrMeshSuggestion *suggestion, GError **error)
{
  HrMeshSuggestion choice = { plan->sharding.mesh };

  if (self->parallel == NULL && budget == 0)
    return hr_option_fail (error, _ ("--mesh auto needs each device’s memory as --total-budget"));
  if (self->parallel != NULL
          ? !parse_kinds (self->parallel, choice.mesh.rank, choice.kinds, error)
          : !hr_devices_suggest (whole, plan, program, budget, &choice, NULL, error))
    return FALSE;
  if (suggestion != NULL && self->parallel == NULL)
    *suggestion = choice;
  return hr_shard_plan_set_parallel (&plan->sharding, whole, &choice.mesh, choice.kinds, error) &&
         apply_shards (self, &plan->sharding, error);
}
