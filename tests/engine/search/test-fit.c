#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/search/hr-fit.h"
#include "tests/support/hr-test-graph.h"

/* A row of x is 64 bytes, and of a 4,096. */
#define WIDENING                                                                                   \
  "x: f32[n=8, 16]; w: weight f32[16, 1024]; u: weight f32[1024, 16]; a = MatMul(x, w); y = "      \
  "MatMul(a, u)"

static HrFit *
fit (const char *text, const char *dim, guint64 budget, gboolean counts_weights, GError **error)
{
  g_autoptr (HrModel) model = hr_test_model (text);
  const char *dims[] = { dim, NULL };

  return hr_fit (model, NULL, &(HrFitOptions){ dims, budget, counts_weights }, NULL, error);
}

static void
test_largest_sizes (void)
{
  g_autoptr (HrFit) result = fit (WIDENING, "n", 416000, FALSE, NULL);
  g_autoptr (HrFit) with_weights = fit (WIDENING, "n", 416000 + 2 * 65536, TRUE, NULL);
  g_autoptr (HrModel) model = hr_test_model (WIDENING);
  g_autoptr (HrGraph) graph = hr_bind (model, result->plan, NULL, NULL);
  g_autoptr (HrProgram) program = hr_program_new (graph, result->plan, NULL, NULL);

  /* A row takes 4,096 bytes at its widest, and 64 each in x and y. */
  g_assert_cmpint (result->baseline_size, ==, 416000 / 4224);
  g_assert_cmpint (with_weights->baseline_size, ==, 416000 / 4224);
  /* The caller holds x beside y, so the limit is 3,250 less a chunk. */
  g_assert_cmpint (result->planned_size, >, 3150);
  g_assert_cmpint (result->planned_size, <, 3250);
  g_assert_cmpuint (hr_program_get_arena_bytes (program), <=, 416000);
  g_assert_null (result->limit);
}

static void
test_stops_at_the_models_own_limit (void)
{
  g_autoptr (HrFit) result =
      fit ("x: f32[n=8, 16]; table: weight f32[300, 16]; z = Shape(x); n = Gather(z, 0); i = "
           "Range(0, n, 1); p = Gather(table, i); y = Add(x, p)",
           "n", 1 << 30, FALSE, NULL);

  g_assert_cmpint (result->baseline_size, ==, 300);
  g_assert_cmpint (result->planned_size, ==, 300);
  g_assert_nonnull (strstr (result->limit, "table"));
}

static void
test_model_that_takes_only_multiples (void)
{
  g_autoptr (HrFit) result =
      fit ("x: f32[n=64]; a = Reshape(x, [-1, 32]); y = Exp(a)", "n", 10000, FALSE, NULL);

  g_assert_cmpint (result->baseline_size, ==, 1248);
  g_assert_null (result->limit);
}

static void
test_nothing_fits (void)
{
  g_autoptr (HrFit) result = fit (WIDENING, "n", 10, FALSE, NULL);

  g_assert_cmpint (result->planned_size, ==, 0);
  g_assert_null (result->plan);
}

static void
test_unknown_dimension (void)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (fit (WIDENING, "seq", 1000, FALSE, &error));
  g_assert_error (error, HR_ERROR, HR_ERROR_INVALID);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/fit/largest-sizes", test_largest_sizes);
  g_test_add_func ("/fit/stops-at-the-models-own-limit", test_stops_at_the_models_own_limit);
  g_test_add_func ("/fit/model-that-takes-only-multiples", test_model_that_takes_only_multiples);
  g_test_add_func ("/fit/nothing-fits", test_nothing_fits);
  g_test_add_func ("/fit/unknown-dimension", test_unknown_dimension);
  return g_test_run ();
}
