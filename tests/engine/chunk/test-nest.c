/* What a region means, and each fault of AutoChunk's that concerns it. */
#include "engine/base/hr-error.h"
#include "engine/chunk/hr-nest.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

#define ATTENTION                                                                                  \
  "q: f32[2, 3, 10, 4]; k: f32[2, 3, 4, 10]; v: f32[2, 3, 10, 4]; s = MatMul(q, k); p = "          \
  "Softmax(s, axis=-1); o = MatMul(p, v)"
#define CAUSAL(fill)                                                                               \
  "q: f32[10, 4]; k: f32[4, 10]; v: f32[10, 4]; r = Range(0, 10, 1); c = Unsqueeze(r, [1]); m = "  \
  "GreaterOrEqual(r, c); f = " fill "; "                                                           \
  "s = MatMul(q, k); t = Where(m, s, f); p = Softmax(t, axis=-1); o = MatMul(p, v)"

static void
describe (const HrGraph *graph, const HrBlock *block, GString *text)
{
  for (guint i = 0; i < block->n_items; i++)
    {
      const HrItem *item = &block->items[i];

      g_string_append (text, i > 0 ? " " : "");
      g_string_append (
          text, item->loop != NULL
                    ? "["
                    : hr_graph_get_tensor (graph, hr_graph_get_node (graph, item->node)->outputs[0])
                          ->name);
      if (item->loop == NULL)
        continue;
      describe (graph, &item->loop->body, text);
      g_string_append (text, "]");
    }
}

/* @expected lists each node's output, with loops in brackets. The results must not change either.
 */
static void
assert_nest (const char *graph_text, const char *plan_text, const char *expected)
{
  g_autoptr (HrGraph) graph = hr_test_graph (graph_text);
  g_autoptr (HrPlan) plan = hr_test_plan (plan_text);
  g_autoptr (GError) error = NULL;
  g_autoptr (HrNest) nest = hr_nest_new (graph, plan, &error);
  g_autoptr (GString) text = g_string_new (NULL);

  g_assert_no_error (error);
  describe (hr_nest_get_graph (nest), hr_nest_get_block (nest), text);
  g_assert_cmpstr (text->str, ==, expected);
  if (strchr (expected, '[') != NULL)
    hr_test_assert_plan_is_exact (graph_text, plan_text);
}

static void
assert_refused (const char *graph_text, const char *plan_text, const char *words)
{
  g_autoptr (HrGraph) graph = hr_test_graph (graph_text);
  g_autoptr (HrPlan) plan = hr_test_plan (plan_text);
  g_autoptr (GError) error = NULL;
  g_autoptr (HrNest) nest = hr_nest_new (graph, plan, &error);

  g_assert_error (error, HR_ERROR, HR_ERROR_ILLEGAL_REGION);
  if (strstr (error->message, words) == NULL)
    g_test_fail_printf ("“%s” lacks “%s”", error->message, words);
}

static void
test_last_chunk_is_shorter (void)
{
  assert_nest (ATTENTION, "s..o:2:4", "[s p o]");
}

static void
test_chunk_of_the_whole_axis_makes_no_loop (void)
{
  assert_nest (ATTENTION, "s..o:2:10", "s p o");
}

static void
test_regions_nest_in_the_order_given (void)
{
  assert_nest (ATTENTION, "s..o:0:1; s..o:1:2; s..o:2:3:x2", "[[[s p o]]]");
}

static void
test_whole_operands_move_before_the_loop (void)
{
  assert_nest ("x: f32[9, 4]; w: weight f32[4, 4]; q = MatMul(x, w); k = Transpose(x); s = "
               "MatMul(q, k); v = Relu(x); o = MatMul(s, v)",
               "q..o:0:2", "k v [q s o]");
}

static void
test_moved_ops_can_have_a_region_of_their_own (void)
{
  assert_nest (
      "x: f32[9, 4]; q = Tanh(x); a = Exp(x); b = Relu(a); k = Transpose(b); s = MatMul(q, k)",
      "q..s:0:2; a..b:0:4", "[a b] k [q s]");
}

static void
test_several_inputs_and_outputs (void)
{
  assert_nest ("x: f32[7, 3]; y: f32[7, 3]; a = Add(x, y); side = Exp(a); total = ReduceSum(a, "
               "[0]); b = Mul(a, y); return a, side, total, b",
               "a..b:0:3", "[a side b] total");
}

static void
test_axis_passes_through_merged_dimensions (void)
{
  static const char *graph = "x: f32[3, 7, 4]; w: weight f32[4, 5]; a = Reshape(x, [21, 4]); g = "
                             "Gemm(a, w); b = Reshape(g, [3, 7, 5]); y = Relu(b)";

  assert_nest (graph, "a..y:1:3", "[a g b y]");
  assert_nest (graph, "g..y:1:3", "a [g b y]");
  assert_nest (graph, "a..y:0:2; a..y:1:3", "[[a g b y]]");
  /* A merged axis itself is split by one of its parts. */
  assert_nest (graph, "a..g:0:14", "[a g] b y");
  assert_nest (graph, "a..g:0:6", "[a g] b y");
}

static void
test_tiles_have_exact_halos (void)
{
  assert_nest ("x: f32[1, 2, 17, 13]; w: weight f32[2, 2, 3, 3]; a = Conv(x, w, pads=[2, 2, 2, 2], "
               "dilations=[2, 2]); r = Add(a, x); "
               "p = MaxPool(r, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]); u = "
               "Resize(p, _, _, [1, 2, 17, 13], mode='linear'); y = Add(u, r)",
               "a..y:2:4; a..y:3:5", "[[a r p u y]]");
}

static void
test_output_that_a_stride_skips_is_still_whole (void)
{
  assert_nest ("x: f32[1, 1, 12]; w: weight f32[1, 1, 1]; a = Exp(x); y = Conv(a, w, strides=[3]); "
               "return a, y",
               "a..y:2:1", "[a y]");
}

static void
test_bias_is_added_once (void)
{
  assert_nest (
      "x: f32[3, 10]; w: weight f32[10, 4]; b: weight f32[4]; a = Relu(x); y = Gemm(a, w, b)",
      "a..y:sum1:4", "[a y]");
}

static void
test_running_softmax_survives_masked_chunks (void)
{
  assert_nest (CAUSAL ("Log(0.0)"), "s..o:sum1:3", "r c m [s t p o]");
  assert_nest (CAUSAL ("Neg(3.4e38)"), "s..o:0:4; s..o:sum1:3", "r c m [[s t p o]]");
}

static void
test_rebuilt_mask_is_made_in_the_loop (void)
{
  assert_nest (CAUSAL ("Log(0.0)"), "s..o:0:4; rebuild m", "r c [s m t p o]");
}

static void
test_refusals_name_the_cause (void)
{
  assert_refused (ATTENTION, "s..p:3:2", "Softmax");
  assert_refused (ATTENTION, "s..o:sum2:2", "nothing to accumulate");
  assert_refused (ATTENTION "; return p, o", "s..o:sum3:2", "Softmax");
  assert_refused (ATTENTION, "s..o:4:2", "no such axis");
  assert_refused (ATTENTION, "s..o:2:0", "at least one");
  assert_refused (ATTENTION, "o..s:2:2", "other order");
  assert_refused (ATTENTION, "q..o:2:2", "an input or a weight");
  assert_refused (ATTENTION, "s..z:2:2", "no such tensor");
  assert_refused (ATTENTION, "s..p:2:2; p..o:2:2", "overlap");
  assert_refused (ATTENTION, "s..o:2:4; s..p:2:2", "already splits");
  assert_refused (ATTENTION, "s..o:sum3:4; s..o:2:2", "running softmax");
  assert_refused (
      "x: f16[4, 8]; a = Relu(x); y = MatMul(a, f16([1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]))",
      "a..y:sum1:2", "rounded");
}

/* In AutoChunk a size read inside the loop is the chunk's, so the causal mask is wrong. */
static void
test_size_read_in_a_loop_is_the_whole_size (void)
{
  assert_nest ("x: f32[n=9, 4]; k: f32[4, n=9]; s = MatMul(x, k); z = Shape(s); n = Gather(z, 0); "
               "rows = Range(0, n, 1); c = Unsqueeze(rows, [1]); "
               "columns = Range(0, n, 1); m = LessOrEqual(columns, c); t = Where(m, s, -9.0); p = "
               "Softmax(t, axis=-1)",
               "s..p:0:4", "columns [s rows c m t p]");
}

/* AutoChunk slices both operands. */
static void
test_transpose_times_itself_slices_one_operand (void)
{
  assert_nest ("x: f32[6, 6]; h = Tanh(x); t = Transpose(h); y = MatMul(t, h)", "h..y:0:2",
               "h [t y]");
  assert_nest ("x: f32[6, 6]; h = Tanh(x); y = MatMul(h, h)", "h..y:1:4", "h [y]");
}

/* In AutoChunk an output buffer takes the input's type. */
static void
test_loop_output_has_its_own_type (void)
{
  assert_nest (
      "x: i64[9, 2]; a = Cast(x, to=1); y = Mul(a, 0.25); b = Greater(y, 0.1); return y, b",
      "a..b:0:4", "[a y b]");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/nest/last-chunk-is-shorter", test_last_chunk_is_shorter);
  g_test_add_func ("/nest/chunk-of-the-whole-axis-makes-no-loop",
                   test_chunk_of_the_whole_axis_makes_no_loop);
  g_test_add_func ("/nest/regions-nest-in-the-order-given", test_regions_nest_in_the_order_given);
  g_test_add_func ("/nest/whole-operands-move-before-the-loop",
                   test_whole_operands_move_before_the_loop);
  g_test_add_func ("/nest/moved-ops-can-have-a-region-of-their-own",
                   test_moved_ops_can_have_a_region_of_their_own);
  g_test_add_func ("/nest/several-inputs-and-outputs", test_several_inputs_and_outputs);
  g_test_add_func ("/nest/axis-passes-through-merged-dimensions",
                   test_axis_passes_through_merged_dimensions);
  g_test_add_func ("/nest/tiles-have-exact-halos", test_tiles_have_exact_halos);
  g_test_add_func ("/nest/output-that-a-stride-skips-is-still-whole",
                   test_output_that_a_stride_skips_is_still_whole);
  g_test_add_func ("/nest/bias-is-added-once", test_bias_is_added_once);
  g_test_add_func ("/nest/running-softmax-survives-masked-chunks",
                   test_running_softmax_survives_masked_chunks);
  g_test_add_func ("/nest/rebuilt-mask-is-made-in-the-loop", test_rebuilt_mask_is_made_in_the_loop);
  g_test_add_func ("/nest/refusals-name-the-cause", test_refusals_name_the_cause);
  g_test_add_func ("/nest/size-read-in-a-loop-is-the-whole-size",
                   test_size_read_in_a_loop_is_the_whole_size);
  g_test_add_func ("/nest/transpose-times-itself-slices-one-operand",
                   test_transpose_times_itself_slices_one_operand);
  g_test_add_func ("/nest/loop-output-has-its-own-type", test_loop_output_has_its_own_type);
  return g_test_run ();
}
