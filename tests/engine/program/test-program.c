/* Lifetimes, views, in-place writes and the curve, in bytes worked out by hand. */
#include "engine/program/hr-program.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

#define KIB ((guint64) 1024)
#define WIDENING                                                                                   \
  "x: f32[64, 4]; w: weight f32[4, 64]; u: weight f32[64, 4]; a = MatMul(x, w); r = Relu(a); b = " \
  "MatMul(r, u); y = Add(b, x)"

static guint64
get_peak (const char *text, const HrProgramOptions *options)
{
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrProgram) program = hr_program_new (graph, NULL, options, NULL);

  return hr_program_get_peak_bytes (program);
}

static void
assert_curve (HrProgram *program, const char *expected_kib)
{
  g_autoptr (GString) text = g_string_new (NULL);
  guint n_steps;
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  for (guint i = 0; i < n_steps; i++)
    {
      g_autoptr (GPtrArray) alive = hr_program_list_alive (program, i);
      guint64 sum = 0;

      for (guint k = 0; k < alive->len; k++)
        sum += ((const HrStay *) alive->pdata[k])->bytes;
      g_assert_cmpuint (sum, ==, steps[i].live_bytes);
      g_string_append_printf (text, "%s%g", i > 0 ? " " : "", (double) steps[i].live_bytes / KIB);
    }
  g_assert_cmpstr (text->str, ==, expected_kib);
}

static const HrStay *
find_stay (const HrProgram *program, const char *name)
{
  return hr_program_find_stay (program,
                               hr_graph_find_tensor (hr_program_get_graph (program), name)->id);
}

static void
test_chain_runs_in_its_inputs_place (void)
{
  static const char *chain = "x: f32[256]; a = Relu(x); y = Exp(a)";

  g_assert_cmpuint (get_peak (chain, NULL), ==, KIB);
  g_assert_cmpuint (get_peak (chain, &(HrProgramOptions){ .no_in_place = TRUE }), ==, 2 * KIB);
  g_assert_cmpuint (get_peak (chain, &(HrProgramOptions){ .precision = HR_F16 }), ==, KIB / 2);
}

static void
test_later_reader_prevents_in_place (void)
{
  g_assert_cmpuint (get_peak ("x: f32[256]; a = Exp(x); y = Mul(a, x)", NULL), ==, 2 * KIB);
  g_assert_cmpuint (get_peak ("x: f32[16, 16]; t = Transpose(x); y = Add(x, t)", NULL), ==,
                    2 * KIB);
  g_assert_cmpuint (get_peak ("x: f32[256]; y = Exp(x); return x, y", NULL), ==, 2 * KIB);
}

static void
test_views_take_no_memory (void)
{
  static const char *views =
      "x: f32[16, 16]; a = Reshape(x, [4, 64]); t = Transpose(a); y = Exp(t)";

  g_assert_cmpuint (get_peak (views, NULL), ==, KIB);
  g_assert_cmpuint (get_peak (views, &(HrProgramOptions){ .no_views = TRUE }), ==, 2 * KIB);
  g_assert_cmpuint (get_peak ("x: f32[16, 16]; t = Transpose(x); y = Reshape(t, [256])", NULL), ==,
                    2 * KIB);
}

static void
test_product_is_laid_out_for_its_reshape (void)
{
  g_autoptr (HrProgram) program =
      hr_test_program ("a: f32[4, 8, 8]; b: f32[4, 8, 8]; m = MatMul(a, b); t = Transpose(m, "
                       "perm=[1, 0, 2]); y = Reshape(t, [8, 32])",
                       "");

  assert_curve (program, "3 1 1");
}

static void
test_small_slice_lets_its_source_go (void)
{
  g_autoptr (HrProgram) program = hr_test_program (
      "x: f32[8, 256]; s = Slice(x, [0], [1], [0]); a = Exp(s); b = Relu(a); y = Add(b, s)", "");

  assert_curve (program, "9 2 2 2");
}

static void
test_derived_weights_stay_out_of_the_arena (void)
{
  g_autoptr (HrProgram) program =
      hr_test_program ("x: f32[1, 256]; w: weight f32[256, 256]; t = Transpose(w); e = Exp(w); a = "
                       "MatMul(x, t); y = MatMul(a, e)",
                       "");

  g_assert_cmpuint (hr_program_get_arena_bytes (program), ==, 2 * KIB);
  g_assert_cmpuint (hr_program_get_weight_bytes (program), ==,
                    512 * KIB); /* w, and e; t is a view */
}

static void
test_stays_say_why (void)
{
  g_autoptr (HrProgram) program = hr_test_program (
      "x: f32[16, 16]; w: weight f32[16, 16]; t = Transpose(x); a = MatMul(t, w); y = MatMul(a, w)",
      "");

  g_assert_cmpint (find_stay (program, "x")->reason, ==, HR_ALIVE_VIEW);
  g_assert_true (find_stay (program, "t") == find_stay (program, "x"));
  g_assert_cmpint (find_stay (program, "a")->reason, ==, HR_ALIVE_READ);
  g_assert_cmpuint (find_stay (program, "a")->last_step, ==, 2);
  g_assert_cmpint (find_stay (program, "y")->reason, ==, HR_ALIVE_OUTPUT);
  g_assert_null (find_stay (program, "w"));
}

static void
test_naive_counts_every_tensor (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph (WIDENING);
  g_autoptr (HrProgram) program =
      hr_program_new (graph, NULL, &(HrProgramOptions){ .naive = TRUE }, NULL);

  assert_curve (program, "17 33 18 3");
}

static void
test_loop_writes_over_its_spent_input (void)
{
  g_autoptr (HrProgram) program = hr_test_program (WIDENING, "a..y:0:16");
  g_autoptr (HrProgram) lanes = hr_test_program (WIDENING, "a..y:0:16:x2");
  g_autoptr (HrProgram) kept = hr_test_program (WIDENING "; return x, y", "a..y:0:16");

  /* x and y share 1 KiB; a chunk of a is 4, and of b a quarter. */
  assert_curve (program, "5 5 5.25 1.25 1.25");
  assert_curve (lanes, "9 9 9.5 1.5 1.5");
  assert_curve (kept, "6 6 6.25 2.25 2.25");
  g_assert_cmpuint (hr_program_get_arena_bytes (lanes), ==, 9 * KIB + KIB / 2);
  hr_test_assert_plan_is_exact (WIDENING, "a..y:0:12:x2");
}

static void
test_halo_prevents_overwriting (void)
{
  g_autoptr (HrProgram) program = hr_test_program (
      "x: f32[1, 1, 256]; w: weight f32[1, 1, 3]; y = Conv(x, w, pads=[1, 1])", "y..y:2:64");

  assert_curve (program, "2.25 2.25");
}

static void
test_branches_are_ordered_for_a_low_peak (void)
{
  static const char *branches =
      "x: f32[16, 16]; w: weight f32[16, 256]; u: weight f32[256, 16]; "
      "a = MatMul(x, w); b = MatMul(x, w); c = MatMul(a, u); d = MatMul(b, u); y = Add(c, d)";

  g_assert_cmpuint (get_peak (branches, &(HrProgramOptions){ .no_reordering = TRUE }), ==,
                    33 * KIB);
  g_assert_cmpuint (get_peak (branches, NULL), ==, 18 * KIB);
}

static void
test_floor_is_the_larger_side (void)
{
  g_autoptr (HrProgram) program = hr_test_program (
      "x: f32[64, 4]; z: f32[64, 4]; w: weight f32[4, 12]; a = Add(x, z); y = MatMul(a, w)", "");

  g_assert_cmpuint (hr_program_get_floor_bytes (program), ==, 3 * KIB);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/program/chain-runs-in-its-inputs-place", test_chain_runs_in_its_inputs_place);
  g_test_add_func ("/program/later-reader-prevents-in-place", test_later_reader_prevents_in_place);
  g_test_add_func ("/program/views-take-no-memory", test_views_take_no_memory);
  g_test_add_func ("/program/product-is-laid-out-for-its-reshape",
                   test_product_is_laid_out_for_its_reshape);
  g_test_add_func ("/program/small-slice-lets-its-source-go", test_small_slice_lets_its_source_go);
  g_test_add_func ("/program/derived-weights-stay-out-of-the-arena",
                   test_derived_weights_stay_out_of_the_arena);
  g_test_add_func ("/program/stays-say-why", test_stays_say_why);
  g_test_add_func ("/program/naive-counts-every-tensor", test_naive_counts_every_tensor);
  g_test_add_func ("/program/loop-writes-over-its-spent-input",
                   test_loop_writes_over_its_spent_input);
  g_test_add_func ("/program/halo-prevents-overwriting", test_halo_prevents_overwriting);
  g_test_add_func ("/program/branches-are-ordered-for-a-low-peak",
                   test_branches_are_ordered_for_a_low_peak);
  g_test_add_func ("/program/floor-is-the-larger-side", test_floor_is_the_larger_side);
  return g_test_run ();
}
