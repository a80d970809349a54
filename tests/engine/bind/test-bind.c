#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/rules/hr-op.h"
#include "tests/support/hr-test-graph.h"

static const HrTensor *
find (const HrGraph *graph, const char *name)
{
  const HrTensor *tensor = hr_graph_find_tensor (graph, name);

  g_assert_nonnull (tensor);
  return tensor;
}

static HrNodeRole
role_of (const HrGraph *graph, const char *name)
{
  return hr_graph_get_node (graph, find (graph, name)->producer)->role;
}

static void
assert_shape (const HrGraph *graph, const char *name, const char *expected, HrSizeKind kind)
{
  g_autofree char *shape = hr_shape_to_string (&find (graph, name)->shape);

  g_assert_cmpstr (shape, ==, expected);
  g_assert_cmpint (find (graph, name)->size_kind, ==, kind);
}

/* At the default sizes, but for @dim, which may be NULL. */
static HrGraph *
bind_text (const char *text, const char *dim, gint64 size, GError **error)
{
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (HrPlan) plan = hr_plan_new ();

  if (dim != NULL)
    hr_plan_set_dim (plan, dim, size);
  return hr_bind (model, plan, NULL, error);
}

static void
assert_refused (const char *text, const char *dim, gint64 size, HrError code, const char *pattern)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (bind_text (text, dim, size, &error));
  g_assert_error (error, HR_ERROR, (int) code);
  if (!g_pattern_match_simple (pattern, error->message))
    g_test_fail_printf ("“%s” is not “%s”", error->message, pattern);
}

static void
test_shape_arithmetic_is_folded (void)
{
  g_autoptr (HrGraph) graph = hr_test_graph (
      "x: f32[n=6, 4]; s = Shape(x); a = Gather(s, 0); b = Mul(a, 2); u = Unsqueeze(b, [0]);"
      "t = Concat(u, [-1], axis=0); y = Reshape(x, t); unused = Exp(x); return y");

  assert_shape (graph, "y", "12×2", HR_SIZE_EXACT);
  g_assert_cmpint (role_of (graph, "t"), ==, HR_NODE_FOLDED);
  g_assert_cmpint (role_of (graph, "unused"), ==, HR_NODE_DEAD);
  g_assert_true (find (graph, "t")->from_inputs);
  g_assert_cmpuint (find (graph, "x")->n_readers, ==, 1);
}

static void
test_generators_are_folded_only_for_shapes (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: i64[3]; n = Size(x); r = Range(0, n, 1); y = Add(x, r);"
                     "t = Range(1, n, 1); mask = ConstantOfShape(t); return y, mask");

  g_assert_cmpint (role_of (graph, "r"), ==, HR_NODE_DATA);
  g_assert_cmpint (role_of (graph, "t"), ==, HR_NODE_FOLDED);
  g_assert_cmpint (role_of (graph, "mask"), ==, HR_NODE_DATA);
  assert_shape (graph, "mask", "1×2", HR_SIZE_EXACT);
}

static void
test_weights_stay_weights_unless_they_grow (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[8, 16]; w: weight f32[4, 16]; t = Transpose(w); y = MatMul(x, t); "
                     "wide = Expand(w, [100, 4, 16])");

  g_assert_cmpint (role_of (graph, "t"), ==, HR_NODE_WEIGHTS);
  g_assert_cmpint (find (graph, "t")->kind, ==, HR_TENSOR_DERIVED);
  g_assert_cmpint (role_of (graph, "wide"), ==, HR_NODE_DATA);
  g_assert_false (find (graph, "wide")->from_inputs);
}

#define POSITIONS                                                                                  \
  "x: f32[seq=1, 4]; table: weight f32[50, 4]; s = Shape(x); n = Gather(s, 0); r = Range(0, n, "   \
  "1); p = Gather(table, r); y = Add(x, p)"

static void
test_position_table_limits_the_length (void)
{
  g_autoptr (HrGraph) longest = bind_text (POSITIONS, "seq", 50, NULL);
  g_autoptr (HrGraph) usual = bind_text (POSITIONS, NULL, 0, NULL);

  assert_shape (longest, "y", "50×4", HR_SIZE_EXACT);
  assert_shape (usual, "y", "32×4", HR_SIZE_EXACT);
  assert_refused (POSITIONS, "seq", 51, HR_ERROR_INVALID,
                  "Gather*“table” (50×4)*“r” (51)*index 50*");
}

static void
test_defaults_follow_names_and_places (void)
{
  g_autoptr (HrGraph) graph =
      bind_text ("image: f32[?, ?, ?, ?]; ids: i64[batch=9, seq=9]; key: f32[batch=9, 2, past=9, "
                 "8]; mask: i64[batch=9, total=9]; return image",
                 "past", 10, NULL);
  guint count;
  const HrDim *dims = hr_graph_get_dims (graph, &count);

  assert_shape (graph, "image", "1×3×224×224", HR_SIZE_EXACT);
  assert_shape (graph, "mask", "1×138", HR_SIZE_EXACT);
  g_assert_cmpuint (count, ==, 8);
  g_assert_cmpstr (dims[2].name, ==, "image:2");
  g_assert_true (dims[2].is_default);
  g_assert_false (dims[6].is_default);
}

static void
test_mistakes_are_named (void)
{
  assert_refused (POSITIONS, "sequence", 4, HR_ERROR_INVALID, "*“sequence”*“seq”*");
  assert_refused ("a: f32[2, 3]; b: f32[4, 5]; y = MatMul(a, b)", NULL, 0, HR_ERROR_INVALID,
                  "MatMul*“a” (2×3), “b” (4×5)*3 and 4*");
  assert_refused ("a: f32[2, 3]; y = Reshape(a, [4, -1])", NULL, 0, HR_ERROR_INVALID,
                  "Reshape*4×-1*");
  assert_refused ("a: f32[2, 3]; y = Expand(a, [4000000000, 4000000000, 2, 3])", NULL, 0,
                  HR_ERROR_LIMIT, "Expand*limit*");
}

static void
test_mistake_that_no_output_needs_is_harmless (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("a: f32[2, 3]; bad = MatMul(a, a); y = Exp(a); return y");

  g_assert_cmpint (role_of (graph, "bad"), ==, HR_NODE_DEAD);
}

static void
test_unknown_op_opens (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[2, 3]; w: weight f32[3, 3]; u = vendor.Magic(x); y = MatMul(u, w)");
  g_autoptr (HrGraph) measured = hr_test_graph ("x: f32[2, 3]; u = vendor.Magic(x); y = Shape(u)");

  g_assert_false (hr_op_can_run (hr_graph_get_node (graph, find (graph, "u")->producer)->def));
  g_assert_cmpint (find (graph, "y")->size_kind, ==, HR_SIZE_UNKNOWN);
  /* A run must refuse it, and not answer with the stand-in's shape. */
  g_assert_cmpint (role_of (measured, "u"), ==, HR_NODE_DATA);
}

static void
test_data_dependent_size_is_bounded (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[4, 5]; i = NonZero(x); t = Transpose(i); v = GatherND(x, t); y = "
                     "ScatterND(x, t, v); j = NonZero(y)");
  guint count;
  const char *const *awaited = hr_graph_get_awaited (graph, &count);

  assert_shape (graph, "v", "20", HR_SIZE_AT_MOST);
  assert_shape (graph, "y", "4×5", HR_SIZE_EXACT);
  g_assert_cmpuint (count, ==, 1);
  g_assert_cmpstr (awaited[0], ==, "x");
}

static void
test_data_dependent_length_can_be_chosen (void)
{
  const char *text =
      "d: i64[4]; n = ReduceSum(d, keepdims=0); r = Range(0, n, 1); y = Cast(r, to=1)";
  g_autoptr (HrGraph) open = bind_text (text, NULL, 0, NULL);
  g_autoptr (HrGraph) chosen = bind_text (text, "r:0", 300, NULL);

  assert_shape (open, "y", "1", HR_SIZE_UNKNOWN);
  assert_shape (chosen, "y", "300", HR_SIZE_EXACT);
}

static void
test_unknown_branch_keeps_both_sides (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("c: bool[]; x: f32[4]; a = Exp(x); b = Neg(x);"
                     "y = If(c, then_branch={ t = Relu(a); return t }, else_branch={ e = Concat(b, "
                     "b, axis=0); return e }); return y");

  assert_shape (graph, "y", "8", HR_SIZE_AT_MOST);
  g_assert_cmpint (role_of (graph, "a"), ==, HR_NODE_DATA);
  g_assert_cmpint (role_of (graph, "b"), ==, HR_NODE_DATA);
}

static void
test_endless_loop_opens_at_once (void)
{
  g_autoptr (HrGraph) graph =
      hr_test_graph ("x: f32[4]; y = Loop(1000000000000, true, x, body={ i: i64[]; c: bool[]; v: "
                     "f32[4]; d = Identity(c); w = Neg(v); return d, w })");

  g_assert_cmpuint (hr_graph_get_n_nodes (graph), <, 20);
  g_assert_false (hr_op_can_run (hr_graph_get_node (graph, find (graph, "y")->producer)->def));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/bind/shape-arithmetic-is-folded", test_shape_arithmetic_is_folded);
  g_test_add_func ("/bind/generators-are-folded-only-for-shapes",
                   test_generators_are_folded_only_for_shapes);
  g_test_add_func ("/bind/weights-stay-weights-unless-they-grow",
                   test_weights_stay_weights_unless_they_grow);
  g_test_add_func ("/bind/position-table-limits-the-length", test_position_table_limits_the_length);
  g_test_add_func ("/bind/defaults-follow-names-and-places", test_defaults_follow_names_and_places);
  g_test_add_func ("/bind/mistakes-are-named", test_mistakes_are_named);
  g_test_add_func ("/bind/mistake-that-no-output-needs-is-harmless",
                   test_mistake_that_no_output_needs_is_harmless);
  g_test_add_func ("/bind/unknown-op-opens", test_unknown_op_opens);
  g_test_add_func ("/bind/data-dependent-size-is-bounded", test_data_dependent_size_is_bounded);
  g_test_add_func ("/bind/data-dependent-length-can-be-chosen",
                   test_data_dependent_length_can_be_chosen);
  g_test_add_func ("/bind/unknown-branch-keeps-both-sides", test_unknown_branch_keeps_both_sides);
  g_test_add_func ("/bind/endless-loop-opens-at-once", test_endless_loop_opens_at_once);
  return g_test_run ();
}
