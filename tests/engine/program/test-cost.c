/* The time model's tendencies, and its saved calibration. Nothing here is timed. */
#include "engine/program/hr-calibration.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

static double
estimate (const char *graph, const char *plan)
{
  g_autoptr (HrProgram) baseline = hr_test_program (graph, "");
  g_autoptr (HrProgram) planned = hr_test_program (graph, plan);

  return hr_program_get_seconds (planned) / hr_program_get_seconds (baseline);
}

static void
test_thin_products_are_slow (void)
{
  static const char *graph = "x: f32[2048, 768]; w: f32[768, 768]; y = MatMul(x, w)";

  g_assert_cmpfloat (estimate (graph, "y..y:0:512"), <, 1.1);
  g_assert_cmpfloat (estimate (graph, "y..y:0:2"), >, 2);
}

static void
test_chunks_in_the_cache_are_fast (void)
{
  g_assert_cmpfloat (estimate ("q: f32[8192, 32]; k: f32[32, 8192]; v: f32[8192, 32]; s = "
                               "MatMul(q, k); p = Softmax(s); o = MatMul(p, v)",
                               "s..o:0:256:x2"),
                     <, 1);
}

static void
test_halos_are_paid_for (void)
{
  static const char *graph = "x: f32[1, 64, 256, 256]; w: f32[64, 64, 5, 5]; a = Conv(x, w, "
                             "pads=[2, 2, 2, 2]); y = Conv(a, w, pads=[2, 2, 2, 2])";

  /* Four rows of y need eight of a. */
  g_assert_cmpfloat_with_epsilon (estimate (graph, "a..y:2:4"), 1.5, 0.1);
}

static void
test_every_chunk_has_an_overhead (void)
{
  g_assert_cmpfloat (estimate ("x: f32[65536, 4]; a = Exp(x); y = Neg(a)", "a..y:0:1"), >, 100);
}

static void
test_saved_calibration_is_used (void)
{
  HrTarget target;
  HrCalibration typical, saved;
  g_autofree char *path = NULL;

  g_assert_true (hr_target_init (&target, NULL, 0, NULL));
  hr_calibration_init (&typical, &target);
  saved = typical;
  saved.product_flops = 1.25e9;
  g_assert_true (hr_calibration_save (&saved, &target, NULL));
  hr_calibration_init (&saved, &target);
  g_assert_cmpfloat (saved.product_flops, ==, 1.25e9);

  path = hr_calibration_dup_path (&target);
  g_assert_true (
      g_file_set_contents (path, "{\"product_flops\": -1, \"scaling\": \"x\"}", -1, NULL));
  hr_calibration_init (&saved, &target);
  g_assert_cmpmem (&saved, sizeof saved, &typical, sizeof typical);
}

int
main (int argc, char **argv)
{
  g_autofree char *settings = hr_test_temp_path ("config");

  g_setenv ("XDG_CONFIG_HOME", settings, TRUE);
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/cost/thin-products-are-slow", test_thin_products_are_slow);
  g_test_add_func ("/cost/chunks-in-the-cache-are-fast", test_chunks_in_the_cache_are_fast);
  g_test_add_func ("/cost/halos-are-paid-for", test_halos_are_paid_for);
  g_test_add_func ("/cost/every-chunk-has-an-overhead", test_every_chunk_has_an_overhead);
  g_test_add_func ("/cost/saved-calibration-is-used", test_saved_calibration_is_used);
  return g_test_run ();
}
