/* No control loses a part of the plan without asking. */
#include "engine/plan/hr-plan-file.h"
#include "tests/ui/window/hr-window-tests.h"

/* Strips of a convolution overlap, which training refuses. */
#define CONV_THEN_MLP                                                                              \
  "x: f32[1, 4, n=64, 64]; k: weight f32[4, 4, 3, 3]; u: weight f32[64, 256];"                     \
  "v: weight f32[256, 8]; c = Conv(x, k, pads=[1, 1, 1, 1]); r = Relu(c);"                         \
  "d = Conv(r, k, pads=[1, 1, 1, 1]); a = MatMul(d, u); h = Tanh(a); y = MatMul(h, v)"

static void
select_maker (const char *tensor)
{
  guint node = hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, tensor)->producer;

  hr_document_select_range (hr_driver_get_document (), node, node);
  hr_driver_settle ();
}

static gboolean
is_training_pressed (void)
{
  return gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (
      gtk_widget_get_ancestor (hr_driver_see ("Training"), GTK_TYPE_TOGGLE_BUTTON)));
}

static void
test_training_keeps_what_applies (void)
{
  g_autofree char *path = hr_test_temp_path ("kept.plan.json");
  g_autoptr (HrPlanFile) file = NULL;

  hr_open_text ("kept.onnx", HR_MLP);
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  hr_driver_press ("ctrl+s");
  hr_driver_choose_file (path);
  hr_driver_click ("Training");
  g_assert_null (hr_driver_get_dialog ());
  hr_driver_press ("ctrl+s");
  file = hr_plan_file_read (path, NULL);
  g_assert_true (hr_plan_file_get_plan (file)->training.enabled);
  g_assert_cmpuint (hr_plan_file_get_plan (file)->regions->len, ==, 1);

  hr_driver_click ("Automatic");
  hr_driver_click ("Cross-Entropy");
  g_assert_cmpint (hr_shown_plan ()->training.loss, ==, HR_LOSS_CROSS_ENTROPY);
  g_assert_nonnull (hr_driver_get_snapshot ()->planned);
  hr_driver_click ("Training");
  g_assert_false (hr_shown_plan ()->training.enabled);
  g_assert_nonnull (hr_driver_get_snapshot ()->planned);
  hr_driver_close ();
}

static void
test_training_asks_before_dropping (void)
{
  hr_open_text ("asks.onnx", CONV_THEN_MLP);
  hr_add_region ((HrRegion){ "c", "d", 2, 8 });
  hr_add_region ((HrRegion){ "a", "y", 2, 8 });
  hr_driver_click ("Training");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 2);
  hr_driver_see ("1 of 2 regions*from “c” to “d”*");
  hr_driver_click ("Cancel");
  g_assert_false (hr_shown_plan ()->training.enabled);
  g_assert_false (is_training_pressed ());

  hr_driver_click ("Training");
  hr_driver_click ("Drop");
  g_assert_true (hr_shown_plan ()->training.enabled);
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 1);
  g_assert_cmpstr (hr_plan_get_region (hr_shown_plan (), 0)->to, ==, "y");
  g_assert_null (hr_driver_get_snapshot ()->refusal);
  hr_driver_press ("ctrl+z");
  g_assert_false (is_training_pressed ());
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 2);
  hr_driver_close ();
}

static void
test_leaving_training_asks (void)
{
  hr_open_text ("leaving.onnx", HR_MLP);
  hr_driver_click ("Training");
  select_maker ("a");
  hr_driver_press ("alt+1");
  hr_driver_click ("Freeze");
  select_maker ("h");
  hr_driver_press ("alt+1");
  hr_driver_click ("Recompute");
  hr_driver_click ("Training");
  g_assert_cmpuint (hr_shown_plan ()->recomputed->len, ==, 1);
  hr_driver_see ("1 of 1 recomputed range\n1 of 1 frozen weight or module\n*");
  hr_driver_click ("Drop");
  g_assert_false (hr_shown_plan ()->training.enabled);
  g_assert_null (hr_driver_get_snapshot ()->planned);
  hr_driver_press ("ctrl+z");
  hr_driver_see ("1 range is recomputed");
  hr_driver_see ("1 weight or module is frozen");

  /* Nor does a proposal in between lose the range. */
  hr_document_preview (hr_driver_get_document (), hr_test_sizes (HR_MLP));
  hr_driver_click ("Discard");
  g_assert_true (hr_shown_plan ()->training.enabled);
  g_assert_cmpuint (hr_shown_plan ()->recomputed->len, ==, 1);
  hr_driver_close ();
}

static void
test_outputs_keep_regions (void)
{
  hr_open_text ("outputs.onnx", CONV_THEN_MLP);
  hr_add_region ((HrRegion){ "c", "d", 2, 8 });
  hr_add_region ((HrRegion){ "a", "y", 2, 8 });
  select_maker ("d");
  gtk_widget_activate_action (hr_get_chart (), "doc.only-output", NULL);
  hr_driver_see ("Computing only d");
  hr_driver_click ("Compute Every Output");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 2);
  hr_driver_close ();
}

static void
test_leaving_an_output_out_keeps_pinned_regions (void)
{
  hr_open_text ("pinned.onnx", HR_MLP "; w: weight f32[8, 4096]; t = Tanh(y); z = MatMul(t, w)");
  hr_add_region ((HrRegion){ "a", "y", 0, 7, .pinned = TRUE });
  hr_driver_press ("ctrl+b");
  hr_driver_enter ("1 MiB");
  hr_driver_press ("ctrl+p");
  hr_driver_click ("Leave the Output Out");
  hr_driver_see ("Computing only *");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, >, 0);
  g_assert_true (hr_plan_get_region (hr_shown_plan (), 0)->pinned);
  g_assert_cmpint (hr_plan_get_region (hr_shown_plan (), 0)->size, ==, 7);
  hr_driver_close ();
}

static void
test_mesh_asks_before_dropping (void)
{
  hr_open_text ("sharded.onnx", HR_MLP);
  hr_add_region ((HrRegion){ "a", "y", 0, 64 });
  hr_add_region ((HrRegion){ "gone", "missing", 0, 64 });
  hr_driver_click ("Mesh");
  hr_driver_click ("Tensor");
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 2);
  hr_driver_see ("1 of 2 regions*“gone”*");
  hr_driver_click ("Cancel");
  g_assert_null (hr_driver_get_snapshot ()->devices);
  hr_driver_click ("Tensor");
  hr_driver_click ("Drop");
  g_assert_cmpuint (hr_driver_get_snapshot ()->devices->len, ==, 2);
  g_assert_cmpuint (hr_shown_plan ()->regions->len, ==, 1);
  g_assert_null (hr_driver_get_snapshot ()->refusal);

  hr_driver_click ("Pin: Mapping");
  hr_driver_click ("Stages");
  hr_driver_see ("* pins of the sharding*");
  hr_driver_click ("Cancel");
  g_assert_nonnull (hr_shard_plan_find_pin (&hr_shown_plan ()->sharding, "x", NULL));
  hr_driver_close ();
}

static void
test_reloading_keeps_the_plan_under_a_proposal (void)
{
  g_autoptr (GBytes) longer = hr_test_model_bytes (HR_MLP "; z = Relu(y)");
  g_autofree char *path = NULL;

  hr_open_text ("reloaded.onnx", HR_MLP);
  hr_add_region ((HrRegion){ "a", "y", 0, 500 });
  hr_driver_press ("ctrl+p");
  path = hr_test_temp_file ("reloaded.onnx", longer);
  hr_driver_click ("Reload");
  hr_driver_see ("4 ops · *");
  g_assert_true (hr_document_has_preview (hr_driver_get_document ()));
  hr_driver_click ("Discard");
  g_assert_cmpint (hr_plan_get_region (hr_shown_plan (), 0)->size, ==, 500);
  hr_driver_close ();
}

void
hr_add_keeping_tests (void)
{
  g_test_add_func ("/keeping/training-keeps-what-applies", test_training_keeps_what_applies);
  g_test_add_func ("/keeping/training-asks", test_training_asks_before_dropping);
  g_test_add_func ("/keeping/leaving-training-asks", test_leaving_training_asks);
  g_test_add_func ("/keeping/outputs", test_outputs_keep_regions);
  g_test_add_func ("/keeping/pinned-regions", test_leaving_an_output_out_keeps_pinned_regions);
  g_test_add_func ("/keeping/mesh-asks", test_mesh_asks_before_dropping);
  g_test_add_func ("/keeping/reloading", test_reloading_keeps_the_plan_under_a_proposal);
}
