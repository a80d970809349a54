#include "engine/base/hr-error.h"
#include "engine/base/hr-file.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/read/hr-read.h"
#include "tests/support/hr-test-graph.h"

#define MODEL                                                                                      \
  "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w); s = Softmax(a, axis=-1); y = Relu(s)"
#define REGION "{\"from\": \"a\", \"to\": \"y\", \"axis\": 0, \"size\": 2}"

static HrPlanFile *
read_text (const char *text, GError **error)
{
  g_autoptr (GBytes) bytes = g_bytes_new (text, strlen (text));

  return hr_plan_file_read_bytes (bytes, "/", error);
}

static HrPlan *
load_plan (const char *path, const HrModel *model, GError **error)
{
  g_autoptr (HrPlanFile) file = hr_plan_file_read (path, error);

  return file != NULL && hr_plan_file_check_model (file, model, error)
             ? hr_plan_dup (hr_plan_file_get_plan (file))
             : NULL;
}

/* This file was written by the first release, and must load for ever. */
static void
test_version_1_loads (void)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrModel) model = hr_test_model (MODEL);
  g_autoptr (HrPlan) plan = load_plan (
      g_test_get_filename (G_TEST_DIST, "engine/plan/version-1.plan.json", NULL), model, &error);
  const HrRegion *rows, *sum;

  g_assert_no_error (error);
  g_assert_cmpuint (plan->regions->len, ==, 2);
  rows = hr_plan_get_region (plan, 0);
  sum = hr_plan_get_region (plan, 1);
  g_assert_cmpstr (rows->from, ==, "a");
  g_assert_cmpstr (rows->to, ==, "y");
  g_assert_true (rows->axis == -2 && rows->size == 3 && rows->lanes == 2 && rows->pinned &&
                 !rows->disabled);
  g_assert_true (sum->axis == 1 && sum->accumulate && sum->disabled && !sum->pinned);
  g_assert_cmpint (g_array_index (plan->dims, HrPlanDim, 0).size, ==, 8);
  g_assert_cmpint (g_array_index (plan->shapes, HrPlanShape, 0).shape.dims[1], ==, 16);
  g_assert_cmpstr (plan->outputs->pdata[0], ==, "y");
  g_assert_cmpstr (plan->rebuilt->pdata[0], ==, "s");
  g_assert_cmpstr (plan->device, ==, "opencl:0");
  g_assert_true (plan->threads == 4 && plan->budget == (guint64) 5 << 30);
}

static void
test_writing_keeps_everything (void)
{
  g_autoptr (HrModel) model = hr_test_model (MODEL);
  g_autoptr (HrPlan) plan = load_plan (
      g_test_get_filename (G_TEST_DIST, "engine/plan/version-1.plan.json", NULL), model, NULL);
  g_autofree char *text = hr_plan_to_text (plan, model, "/", NULL), *kept = NULL;
  g_autoptr (json_t) written = json_loads (text, 0, NULL), expected = NULL;

  g_file_get_contents (g_test_get_filename (G_TEST_DIST, "engine/plan/version-1.plan.json", NULL),
                       &kept, NULL, NULL);
  expected = json_loads (kept, 0, NULL);
  json_object_del (json_object_get (expected, "model"), "path");
  g_assert_true (json_equal (written, expected));
}

static void
test_hand_edits_load (void)
{
  const char *text =
      "\xef\xbb\xbf{\r\n\"regions\": [{\"size\": 2.0, \"axis\": 0, \"to\": \"y\", \"why\": [1], "
      "\"from\": \"a\"}],\r\n\"device\": null, \"note\": \"é\", \"version\": 1}\r\n";
  gsize size;
  char *wide = g_convert (text, -1, "UTF-16LE", "UTF-8", NULL, &size, NULL);
  g_autoptr (GBytes) bytes = g_bytes_new_take (wide, size);
  g_autofree char *path = hr_test_temp_file ("wide.json", bytes);
  g_autoptr (HrPlanFile) plain = read_text (text, NULL),
                         from_windows = hr_plan_file_read (path, NULL);

  g_assert_true (hr_plan_file_sniff (path));
  g_assert_cmpint (hr_plan_get_region (hr_plan_file_get_plan (plain), 0)->size, ==, 2);
  g_assert_cmpint (hr_plan_get_region (hr_plan_file_get_plan (from_windows), 0)->size, ==, 2);
}

static void
assert_says (const GError *error, const char *words)
{
  g_assert_nonnull (error);
  if (strstr (error->message, words) == NULL)
    g_test_fail_printf ("“%s” lacks “%s”", error->message, words);
}

static void
test_mistakes_have_a_place (void)
{
  static const char *const cases[][2] = {
    { "", "empty" },
    { "{\"version\": 1,\n\"regions\": [,]}", "line 2, column 13" },
    { "{\"version\": 1, \"version\": 1, \"regions\": []}", "duplicate" },
    { "[1]", "not a plan" },
    { "{\"version\": 4, \"regions\": 5}", "version 4" },
    { "{\"version\": 1}", "regions is missing" },
    { "{\"version\": 1, \"regions\": [" REGION
      ", {\"from\": \"a\", \"to\": \"y\", \"axis\": 0, \"size\": \"2\"}]}",
      "regions[1].size must be a whole number" },
    { "{\"version\": 1, \"regions\": [{\"from\": \"a\", \"axis\": 0, \"size\": 2}]}",
      "regions[0].to is missing" },
    { "{\"version\": 1, \"regions\": [], \"dims\": {\"seq\": -1}}", "dims.seq" },
    { "{\"version\": 1, \"regions\": [], \"shapes\": {\"x\": [1, 2.5]}}", "shapes.x" },
    { "{\"version\": 1, \"regions\": [], \"sharding\": {\"x\": [0]}}", "sharding" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (GError) error = NULL;

      g_assert_null (read_text (cases[i][0], &error));
      assert_says (error, cases[i][1]);
    }
}

static void
test_another_model_is_refused (void)
{
  static const char *const cases[][2] = {
    /* Other sizes, and a weight that an exporter renamed and shared. */
    { "x: f32[99, 16]; v: weight f32[16, 4]; u = Identity(v); a = MatMul(x, u); s = Softmax(a, "
      "axis=-1); y = Relu(s)",
      NULL },
    { "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w); s = Softmax(a, axis=-1); y = "
      "Tanh(s)",
      "a Tanh that makes “y” where the plan’s has a Relu" },
    { "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w); s = Softmax(a, axis=0); y = "
      "Tanh(s)",
      "“s” has other attributes" },
    { "x: f32[n=8, 16]; w: weight f32[16, 5]; a = MatMul(x, w); s = Softmax(a, axis=-1); y = "
      "Relu(s)",
      "“a” has weights of another shape" },
    { "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w); s = Softmax(a, axis=-1); y = "
      "Relu(a)",
      "“y” reads or makes other tensors" },
    { "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w)", "goes on with a Softmax" },
    { MODEL "; z = Exp(y)", "goes on with a Exp" },
  };
  g_autoptr (HrPlanFile) file = hr_plan_file_read (
      g_test_get_filename (G_TEST_DIST, "engine/plan/version-1.plan.json", NULL), NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (HrModel) model = hr_test_model (cases[i][0]);
      g_autoptr (GError) error = NULL;

      g_assert_cmpint (hr_plan_file_check_model (file, model, &error), ==, cases[i][1] == NULL);
      if (cases[i][1] != NULL)
        assert_says (error, cases[i][1]);
    }
}

static void
test_model_path_is_relative (void)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes (MODEL);
  g_autofree char *model_path = hr_test_temp_file ("models/m.onnx", bytes),
                  *plan_path = hr_test_temp_path ("plans/new/p.json");
  g_autofree char *folder = g_path_get_dirname (plan_path), *text = NULL;
  g_autoptr (HrModel) model = hr_model_read (model_path, NULL);
  g_autoptr (HrPlan) plan = hr_plan_new ();
  g_autoptr (HrPlanFile) file = NULL;

  text = hr_plan_to_text (plan, model, folder, NULL);
  g_assert_nonnull (strstr (text, "\"../../models/m.onnx\""));
  g_file_set_contents (plan_path, text, -1, NULL);
  file = hr_plan_file_read (plan_path, NULL);
  g_assert_true (hr_file_is_same (hr_plan_file_get_model_path (file), model_path));
  g_assert_false (hr_plan_file_sniff (model_path));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/plan-file/version-1-loads", test_version_1_loads);
  g_test_add_func ("/plan-file/writing-keeps-everything", test_writing_keeps_everything);
  g_test_add_func ("/plan-file/hand-edits-load", test_hand_edits_load);
  g_test_add_func ("/plan-file/mistakes-have-a-place", test_mistakes_have_a_place);
  g_test_add_func ("/plan-file/another-model-is-refused", test_another_model_is_refused);
  g_test_add_func ("/plan-file/model-path-is-relative", test_model_path_is_relative);
  return g_test_run ();
}
