#include "engine/run/hr-resolve.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "engine/platform/hr-meter.h"
#include "engine/run/hr-executor.h"
#include "engine/run/hr-inputs.h"

/* Each round runs the model from its start, so a loop that decides anew at every turn is slow. */
#define MAX_ROUNDS 2000

static GHashTable *
new_values (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) hr_array_unref);
}

static void
copy_value (gpointer name, gpointer array, gpointer values)
{
  g_hash_table_insert (values, g_strdup (name), hr_array_ref (array));
}

static GHashTable *
seed_inputs (const HrGraph *graph, GError **error)
{
  g_autoptr (HrStandIns) stand_ins = hr_stand_ins_new (graph);
  g_autoptr (GHashTable) values = new_values ();
  guint count;
  const guint *inputs = hr_graph_get_inputs (graph, &count);

  for (guint i = 0; i < count; i++)
    {
      const HrTensor *input = hr_graph_get_tensor (graph, inputs[i]);
      HrArray *array = hr_stand_ins_make (stand_ins, input, error);

      if (array == NULL)
        return NULL;
      g_hash_table_insert (values, g_strdup (input->name), array);
    }
  return g_steal_pointer (&values);
}

/* The first part of a model may need its plan as much as the whole does. */
static HrProgram *
plan_part (HrGraph *part, HrPlan *part_plan, const HrPlan *plan, GError **error)
{
  g_autoptr (HrProgram) program = hr_program_new (part, part_plan, NULL, error);
  guint64 available = hr_meter_get_free ("/");
  g_autofree char *needed = NULL;

  for (guint i = 0; program != NULL && plan != NULL && i < plan->regions->len &&
                    hr_program_get_arena_bytes (program) > available / 2;
       i++)
    {
      HrProgram *planned;

      hr_plan_add_region (part_plan, hr_plan_get_region (plan, i));
      planned = hr_program_new (part, part_plan, NULL, NULL);
      hr_plan_get_region (part_plan, i)->disabled |= planned == NULL;
      if (planned == NULL)
        continue;
      hr_program_unref (program);
      program = planned;
    }
  if (program == NULL || hr_program_get_arena_bytes (program) <= available)
    return g_steal_pointer (&program);
  needed = hr_format_bytes (hr_program_get_arena_bytes (program));
  hr_fail (error, HR_ERROR_NO_MEMORY,
           _ ("Finding the sizes that depend on the data needs %s of memory, which is more than is "
              "free"),
           needed);
  return NULL;
}

/* Runs as much of the model as @names need, and adds them to @values. */
static gboolean
compute (HrModel *model, const HrPlan *plan, const char *const *names, guint count,
         GHashTable *values, gboolean random_weights, const HrProgress *progress, GError **error)
{
  const HrProgress silent = { progress != NULL ? progress->cancellable : NULL };
  g_autoptr (HrPlan) part_plan = plan != NULL ? hr_plan_dup_sizes (plan) : hr_plan_new ();
  g_autoptr (HrGraph) part = NULL;
  g_autoptr (HrStandIns) stand_ins = NULL;
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (HrDevice) device = NULL;
  g_autoptr (HrExecutor) executor = NULL;
  HrInputs inputs = { values, .random_weights = random_weights };

  g_ptr_array_set_size (part_plan->outputs, 0);
  g_ptr_array_set_size (part_plan->dropped, 0);
  part_plan->training.enabled = part_plan->streams = FALSE;
  part_plan->runtime = HR_RUNTIME_ENGINE;
  for (guint i = 0; i < count; i++)
    {
      if (g_hash_table_contains (values, names[i]))
        return hr_fail (error, HR_ERROR_UNSUPPORTED,
                        _ ("A shape depends on “%s”, whose own shape changes from run to run"),
                        names[i]);
      g_ptr_array_add (part_plan->outputs, g_strdup (names[i]));
    }
  if ((part = hr_bind (model, part_plan, values, error)) == NULL ||
      (program = plan_part (part, part_plan, plan, error)) == NULL ||
      (device = hr_device_new (hr_program_get_target (program), error)) == NULL)
    return FALSE;
  inputs.stand_ins = stand_ins = hr_stand_ins_new (part);
  executor = hr_executor_new (program, device, hr_inputs_load, &inputs, &silent, error);
  if (executor == NULL || !hr_executor_load_inputs (executor, hr_inputs_load, &inputs, error) ||
      !hr_executor_run (executor, &silent, error))
    return FALSE;
  for (guint i = 0; i < count; i++)
    {
      HrArray *value = hr_executor_dup_output (executor, i, error);

      if (value == NULL)
        return FALSE;
      g_hash_table_insert (values, g_strdup (names[i]), value);
    }
  return TRUE;
}

HrGraph *
hr_resolve (HrModel *model, const HrPlan *plan, GHashTable **given, gboolean random_weights,
            const HrProgress *progress, GError **error)
{
  g_autoptr (GHashTable) values = NULL;

  for (guint round = 0; round < MAX_ROUNDS; round++)
    {
      g_autoptr (HrGraph) graph = hr_bind (model, plan, values != NULL ? values : *given, error);
      guint count = 0;
      const char *const *awaited = graph != NULL ? hr_graph_get_awaited (graph, &count) : NULL;

      if (count == 0)
        return g_steal_pointer (&graph);
      if (*given == NULL)
        {
          if ((*given = seed_inputs (graph, error)) == NULL)
            return NULL;
          continue;
        }
      if (values == NULL)
        g_hash_table_foreach (*given, copy_value, values = new_values ());
      hr_progress_report (progress, 0, _ ("Finding the sizes that depend on the data"));
      if (!compute (model, plan, awaited, count, values, random_weights, progress, error))
        return NULL;
    }
  hr_fail (error, HR_ERROR_LIMIT,
           _ ("The model’s shapes depend on its data more than %d times over, which is the limit"),
           MAX_ROUNDS);
  return NULL;
}
