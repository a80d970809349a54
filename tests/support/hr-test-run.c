#include "tests/support/hr-test-run.h"

#include "engine/base/hr-scalar.h"
#include "engine/run/hr-executor.h"
#include "engine/run/hr-inputs.h"
#include "tests/support/hr-test-graph.h"

#include <math.h>

HrPlan *
hr_test_plan (const char *text)
{
  g_auto (GStrv) entries = g_strsplit (text, ";", -1);
  HrPlan *plan = hr_plan_new ();

  plan->threads = 2;
  for (char **entry = entries; *entry != NULL; entry++)
    {
      g_auto (GStrv) words = g_regex_split_simple ("\\.\\.|[: ]", g_strstrip (*entry), 0, 0);
      HrRegion region = { words[0], words[1] };

      if (g_str_equal (words[0], "rebuild"))
        {
          hr_plan_set_rebuilt (plan, words[1], TRUE);
          continue;
        }
      region.accumulate = g_str_has_prefix (words[2], "sum");
      region.axis = (int) g_ascii_strtoll (words[2] + (region.accumulate ? 3 : 0), NULL, 10);
      region.size = g_ascii_strtoll (words[3], NULL, 10);
      region.lanes = words[4] != NULL ? (guint) g_ascii_strtoll (words[4] + 1, NULL, 10) : 0;
      hr_plan_add_region (plan, &region);
    }
  return plan;
}

HrProgram *
hr_test_program (const char *graph_text, const char *plan_text)
{
  g_autoptr (HrGraph) graph = hr_test_graph (graph_text);
  g_autoptr (HrPlan) plan = hr_test_plan (plan_text);
  g_autoptr (GError) error = NULL;
  HrProgram *program = hr_program_new (graph, plan, NULL, &error);

  g_assert_no_error (error);
  return program;
}

GPtrArray *
hr_test_inputs (const HrGraph *graph, guint32 seed)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  GPtrArray *arrays = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  guint n_inputs;
  const guint *inputs = hr_graph_get_inputs (graph, &n_inputs);

  for (guint i = 0; i < n_inputs; i++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, inputs[i]);
      HrArray *array = hr_array_new (tensor->dtype, &tensor->shape, NULL);

      for (gint64 k = 0; k < hr_shape_get_count (&tensor->shape); k++)
        hr_scalar_set_real (tensor->dtype, array->data, k,
                            hr_dtype_is_float (tensor->dtype) ? g_rand_double_range (rand, -1, 1)
                                                              : g_rand_int_range (rand, 0, 2));
      g_ptr_array_add (arrays, array);
    }
  return arrays;
}

GHashTable *
hr_test_name_inputs (const HrGraph *graph, const GPtrArray *inputs)
{
  GHashTable *named = g_hash_table_new (g_str_hash, g_str_equal);
  guint count;
  const guint *ids = hr_graph_get_inputs (graph, &count);

  for (guint i = 0; i < count; i++)
    g_hash_table_insert (named, (gpointer) hr_graph_get_tensor (graph, ids[i])->name,
                         inputs->pdata[i]);
  return named;
}

GPtrArray *
hr_test_list_inputs (const HrGraph *graph, GHashTable *named)
{
  GPtrArray *inputs = g_ptr_array_new ();
  guint count;
  const guint *ids = hr_graph_get_inputs (graph, &count);

  for (guint i = 0; i < count; i++)
    g_ptr_array_add (inputs,
                     g_hash_table_lookup (named, hr_graph_get_tensor (graph, ids[i])->name));
  return inputs;
}

GPtrArray *
hr_test_run (HrProgram *program, const GPtrArray *inputs)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrDevice) device = hr_device_new (hr_program_get_target (program), &error);
  g_autoptr (HrExecutor) executor = hr_executor_new (program, device, NULL, NULL, NULL, &error);
  g_autoptr (GHashTable) given = hr_test_name_inputs (hr_program_get_graph (program), inputs);
  GPtrArray *outputs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_array_unref);
  guint n_outputs;

  g_assert_no_error (error);
  hr_executor_set_poison (executor, TRUE);
  if (hr_executor_load_inputs (executor, hr_inputs_load, &(HrInputs){ given }, &error))
    hr_executor_run (executor, NULL, &error);
  g_assert_no_error (error);
  hr_graph_get_outputs (hr_program_get_graph (program), &n_outputs);
  for (guint i = 0; i < n_outputs; i++)
    g_ptr_array_add (outputs, hr_executor_dup_output (executor, i, &error));
  g_assert_no_error (error);
  return outputs;
}

static gboolean
arrays_agree (const HrArray *expected, const HrArray *actual)
{
  gint64 count = hr_shape_get_count (&expected->shape);
  double share = !hr_dtype_is_float (expected->dtype)       ? 0
                 : hr_dtype_get_bits (expected->dtype) < 32 ? 1e-2
                                                            : 1e-4;
  double largest = 1e-2; /* results that are zero but for rounding */

  if (expected->dtype != actual->dtype || !hr_shape_equal (&expected->shape, &actual->shape))
    return FALSE;
  for (gint64 i = 0; i < count; i++)
    {
      double value = hr_scalar_get_real (expected->dtype, expected->data, i);

      largest = isfinite (value) ? MAX (largest, fabs (value)) : largest;
    }
  for (gint64 i = 0; i < count; i++)
    {
      double a = hr_scalar_get_real (expected->dtype, expected->data, i),
             b = hr_scalar_get_real (actual->dtype, actual->data, i);

      if (a != b && !(isnan (a) && isnan (b)) && !(fabs (a - b) <= share * largest))
        return FALSE;
    }
  return TRUE;
}

gboolean
hr_test_outputs_agree (const GPtrArray *expected, const GPtrArray *actual)
{
  for (guint i = 0; i < expected->len; i++)
    if (!arrays_agree (expected->pdata[i], actual->pdata[i]))
      return FALSE;
  return expected->len == actual->len;
}

void
hr_test_assert_plan_is_exact (const char *graph, const char *plan)
{
  g_autoptr (HrProgram) baseline = hr_test_program (graph, "");
  g_autoptr (HrProgram) planned = hr_test_program (graph, plan);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (hr_program_get_graph (baseline), 1);
  g_autoptr (GPtrArray) expected = hr_test_run (baseline, inputs);
  g_autoptr (GPtrArray) actual = hr_test_run (planned, inputs);
  guint n_loops;

  hr_program_get_loops (planned, &n_loops);
  g_assert_cmpuint (n_loops, >, 0);
  g_assert_true (hr_test_outputs_agree (expected, actual));
}
