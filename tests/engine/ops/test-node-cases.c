/* ONNX's own operator tests, all in one process, by the steps that `run --inputs` takes. */
#include "engine/base/hr-scalar.h"
#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/run/hr-inputs.h"
#include "engine/run/hr-resolve.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

#include <math.h>

#define N_CASES 1277

/* With the tolerances of ONNX's test runner, element by element. */
static gboolean
agrees (const HrArray *expected, const HrArray *actual)
{
  double relative = expected->dtype == HR_BF16 ? 0x1p-6 : expected->dtype == HR_F16 ? 2e-3 : 1e-3;

  if (expected->dtype != actual->dtype || !hr_shape_equal (&expected->shape, &actual->shape))
    return FALSE;
  if (!hr_dtype_is_float (expected->dtype))
    return expected->size == 0 || memcmp (expected->data, actual->data, expected->size) == 0;
  for (gint64 i = 0; i < hr_shape_get_count (&expected->shape); i++)
    {
      double a = hr_scalar_get_real (expected->dtype, expected->data, i);
      double b = hr_scalar_get_real (actual->dtype, actual->data, i);

      if (isfinite (a) ? !(fabs (a - b) <= 1e-7 + relative * fabs (a))
                       : a != b && !(isnan (a) && isnan (b)))
        return FALSE;
    }
  return TRUE;
}

/* The cases are too small to share. */
static HrPlan *
plan_for_one_thread (void)
{
  HrPlan *plan = hr_plan_new ();

  plan->threads = 1;
  return plan;
}

static gboolean
passes (const char *folder, GError **error)
{
  g_autofree char *path = g_build_filename (folder, "model.onnx", NULL);
  g_autofree char *data = g_build_filename (folder, "test_data_set_0", NULL);
  g_autoptr (HrPlan) plan = plan_for_one_thread ();
  g_autoptr (HrModel) model = hr_model_read (path, error);
  g_autoptr (GHashTable) given =
      model != NULL ? hr_inputs_read (model, NULL, data, FALSE, error) : NULL;
  g_autoptr (HrGraph) graph =
      given != NULL ? hr_resolve (model, plan, &given, FALSE, NULL, error) : NULL;
  g_autoptr (HrProgram) program = graph != NULL ? hr_program_new (graph, plan, NULL, error) : NULL;
  g_autoptr (GPtrArray) inputs = program != NULL ? hr_test_list_inputs (graph, given) : NULL;
  g_autoptr (GPtrArray) outputs = inputs != NULL ? hr_test_run (program, inputs) : NULL;
  gboolean ok = outputs != NULL && outputs->len > 0;

  for (guint i = 0; ok && i < outputs->len; i++)
    {
      g_autofree char *file = g_strdup_printf ("%s/output_%u.pb", data, i);
      g_autoptr (HrArray) expected = hr_tensor_file_read (file, NULL, error);

      ok = expected != NULL && agrees (expected, outputs->pdata[i]);
    }
  return ok;
}

static void
test_all_pass (void)
{
  g_autofree char *archive = hr_test_shared_path ("onnx-node-cases.tar.gz");
  g_autofree char *root = hr_test_temp_path ("onnx-node-cases");
  g_autofree char *parent = g_path_get_dirname (root);
  const char *command[] = { "tar", "-xzf", archive, "-C", parent, NULL };
  g_autoptr (GDir) cases = NULL;
  guint passed = 0;
  int status = 0;

  if (archive == NULL)
    return;
  g_assert_true (g_spawn_sync (NULL, (char **) command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
                               NULL, &status, NULL));
  g_assert_cmpint (status, ==, 0);
  cases = g_dir_open (root, 0, NULL);
  for (const char *name; (name = g_dir_read_name (cases)) != NULL;)
    {
      g_autofree char *folder = g_build_filename (root, name, NULL);
      g_autoptr (GError) error = NULL;

      if (!g_str_has_prefix (name, "test_"))
        continue;
      if (passes (folder, &error))
        passed++;
      else
        g_test_message ("%s: %s", name, error != NULL ? error->message : "the outputs differ");
    }
  g_assert_cmpuint (passed, ==, N_CASES);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/node-cases/all-pass", test_all_pass);
  return g_test_run ();
}
