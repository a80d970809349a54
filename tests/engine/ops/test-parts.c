/* The parts of composite ops hold at every size, under the same names. */
#include "engine/base/hr-error.h"
#include "engine/bind/hr-bind.h"
#include "engine/bind/hr-names.h"
#include "engine/chunk/hr-nest.h"
#include "engine/rules/hr-node.h"
#include "tests/support/hr-test-graph.h"

#define GQA                                                                                        \
  "q: f32[a=2, n=5, 8]; k: f32[a=2, n=5, 4]; p: f32[a=2, 2, b=3, 2]; l: i32[a=2]; "                \
  "c: weight f32[99, 1]; j = Concat(p, p, axis=2); u = Shape(p, start=2, end=3); "                 \
  "v = Shape(q, start=1, end=2); w = Add(u, v); t = Cast(w, to=6); "
#define HEADS "num_heads=4, kv_num_heads=2"
#define CAUSAL                                                                                     \
  "q: f32[a=2, n=5, 4]; k: f32[a=2, m=3, 4]; "                                                     \
  "y = com.microsoft.MultiHeadAttention(q, k, k, num_heads=2, unidirectional=1)"

/* The dimensions a and b may be 0; n and m are at least 1. */
static const char *const models[] = {
  "opset 21; x: f32[a=2, 6, n=5, m=3]; s: weight f32[6]; y = GroupNormalization(x, s, s, "
  "num_groups=3)",
  "x: f32[a=2, n=5, m=3, 6]; s: weight f32[6]; y = com.microsoft.GroupNorm(x, s, s, groups=3)",
  "x: f32[a=2, n=5, 4]; s: weight f32[4]; y = com.microsoft.SkipLayerNormalization(x, x, s, s, s)",
  "i: i32[a=2, n=5]; w: weight f32[99, 4]; s: weight f32[4]; "
  "y, z = com.microsoft.EmbedLayerNormalization(i, i, w, w, w, s, s)",
  "x: f32[a=2, 7, n=5, m=3]; y = LRN(x, size=3); z = GlobalLpPool(x)",
  "x: f32[a=2, n=5]; y = Einsum(x, x, x, equation='ij,kj,kl->il'); d, k = Dropout(x)",
  "x: f32[a=2, n=5, m=3]; y = Hardmax(x, axis=2); z = Hardmax(x, axis=1)",
  "x: f32[a=2, n=5]; y = Bernoulli(x); z = Multinomial(x, sample_size=3)",
  "opset 24; q: f32[a=2, n=5, 8]; k: f32[a=2, m=3, 4]; p: f32[a=2, 2, b=3, 2]; "
  "y = Attention(q, k, k, _, p, p, q_num_heads=4, kv_num_heads=2, is_causal=1)",
  "opset 24; q: f32[a=2, 2, n=5, 4]; k: f32[a=2, 2, m=3, 4]; h: bool[n=5, m=3]; l: i64[a=2]; "
  "y = Attention(q, k, k, h, _, _, l, is_causal=1)",
  "opset 23; x: f32[a=2, n=5, 8]; c: f32[m=3, 2]; p: i64[a=2, n=5]; "
  "y = RotaryEmbedding(x, c, c, p, num_heads=2, interleaved=1)",
  "x: f32[a=2, n=5, 8]; c: f32[m=3, 2]; y = com.microsoft.RotaryEmbedding(x, [0], c, c)",
  "x: f32[a=2, n=5, 4]; w: weight f32[4, 12]; s: weight f32[12]; l: i32[a=2]; "
  "p: f32[2, a=2, 2, b=3, 2]; "
  "y, z = com.microsoft.Attention(x, w, s, l, p, num_heads=2, unidirectional=1)",
  CAUSAL,
  GQA "y, e, f = com.microsoft.GroupQueryAttention(q, k, k, p, p, l, t, " HEADS
      ", smooth_softmax=1)",
  GQA "i: i64[a=2, n=5]; "
      "y = com.microsoft.GroupQueryAttention(q, k, k, j, j, l, t, c, c, i, " HEADS ", do_rotary=1)",
  GQA "y = com.microsoft.GroupQueryAttention(q, k, k, p, p, l, t, c, c, " HEADS ", do_rotary=1)",
  "x: f32[a=2, 8, n=5, b=3]; y = DepthToSpace(x, blocksize=2); z = SpaceToDepth(y, blocksize=2)",
  "x: f32[a=2, 3, n=5, m=3]; g: f32[a=2, b=3, n=5, 2]; y = GridSample(x, g); "
  "z = GridSample(x, g, padding_mode='reflection', align_corners=1)",
  "x: f32[n=5, 3, m=3, n=5]; r: f32[b=3, 4]; i: i64[b=3]; y = RoiAlign(x, r, i, sampling_ratio=2)",
  "x: f32[a=2, 3, n=5, m=3]; t: f32[a=2, 2, 3]; s = Shape(x); y = AffineGrid(t, s)",
  "x: f32[a=2, 3, n=5, m=3]; i: i64[a=2, 3, n=5, m=3]; y = MaxUnpool(x, i, kernel_shape=[2, 2])",
  "x: f32[n=5, m=3]; y = CenterCropPad(x, [4, 4])",
  "x: f32[a=2, 6, n=5]; s = Shape(x, start=2); t = Add(s, [1]); y = Col2Im(x, t, [2])",
  "x: f32[a=2, n=5, 1]; y = DFT(x, onesided=1); z = DFT(y, inverse=1)",
  "x: f32[a=2, n=5, 1]; p = Pad(x, [0, 4, 0, 0, 0, 0]); w = HannWindow(4); y = STFT(p, 2, w)",
  "i: i64[a=2, n=5]; s = Shape(i, start=1); y = OneHot(i, s, [0, 1])",
  "x: f32[n=5, a=2, 3]; l: i64[a=2]; y = ReverseSequence(x, l)",
  "opset 21; x: f32[a=2, n=5, 8]; s: f32[a=2, n=5, 2]; y = QuantizeLinear(x, s, axis=2, "
  "block_size=4)",
};

static const gint64 sizes[][4] = {
  { 2, 3, 5, 3 }, { 1, 0, 1, 1 }, { 0, 1, 2, 1 }, { 3, 0, 7, 70 }
};

static HrPlan *
plan_at (const char *text, const gint64 *values)
{
  static const char *const names[] = { "a", "b", "n", "m" };
  HrPlan *plan = hr_test_sizes (text);

  for (guint i = 0; i < plan->dims->len; i++)
    for (guint k = 0; k < G_N_ELEMENTS (names); k++)
      if (g_str_equal (g_array_index (plan->dims, HrPlanDim, i).name, names[k]))
        g_array_index (plan->dims, HrPlanDim, i).size = values[k];
  return plan;
}

static const HrSize *
read_in (const HrSize *reading, gpointer graph)
{
  const HrTensor *tensor = hr_graph_get_tensor (graph, reading->tensor);
  gint64 value = tensor->shape.rank;

  if (reading->op == HR_SIZE_DIM)
    value = tensor->shape.dims[reading->number];
  else if (reading->op == HR_SIZE_ELEMENT)
    value = tensor->dtype == HR_I32 ? ((const gint32 *) tensor->value->data)[reading->number]
                                    : ((const gint64 *) tensor->value->data)[reading->number];
  return hr_size_number (reading->algebra, value);
}

static void
assert_same_attrs (const HrNode *node, const HrNode *other)
{
  g_assert_cmpuint (node->n_attrs, ==, other->n_attrs);
  for (guint i = 0; i < node->n_attrs; i++)
    {
      const HrAttr *a = &node->attrs[i], *b = &other->attrs[i];

      if (a->ints != NULL)
        g_assert_cmpmem (a->ints, a->count * sizeof *a->ints, b->ints, b->count * sizeof *b->ints);
      if (a->floats != NULL)
        g_assert_cmpfloat (a->floats[0], ==, b->floats[0]);
    }
}

/* A constant is the same at both sizes, or else its expressions give the other. */
static void
assert_constant_holds (const HrTensor *tensor, HrGraph *there)
{
  const HrArray *value = hr_graph_get_tensor (there, tensor->id)->value;

  if (tensor->elements == NULL)
    g_assert_cmpmem (tensor->value->data, hr_tensor_get_bytes (tensor), value->data,
                     hr_tensor_get_bytes (tensor));
  else
    for (gint64 i = 0; i < hr_shape_get_count (&value->shape); i++)
      g_assert_cmpint (hr_size_replace (tensor->elements[i], read_in, there)->value, ==,
                       ((const gint64 *) value->data)[i]);
}

static void
assert_parts_hold (HrGraph *here, HrGraph *there)
{
  guint n_parts = 0;

  g_assert_cmpuint (hr_graph_get_n_nodes (here), ==, hr_graph_get_n_nodes (there));
  for (guint id = 0; id < hr_graph_get_n_nodes (here); id++)
    {
      const HrNode *node = hr_graph_get_node (here, id), *other = hr_graph_get_node (there, id);

      g_assert_cmpstr (node->refusal, ==, NULL);
      g_assert_cmpstr (node->name, ==, other->name);
      g_assert_cmpmem (node->inputs, node->n_inputs * sizeof (guint), other->inputs,
                       other->n_inputs * sizeof (guint));
      assert_same_attrs (node, other);
      for (const HrComposite *owner = node->composite; owner != NULL; owner = owner->parent)
        g_assert_true (hr_size_is (hr_size_replace (owner->guard, read_in, there), TRUE));
      if (node->composite != NULL && g_str_equal (node->op_type, "Constant"))
        assert_constant_holds (hr_node_get_output (here, node, 0), there);
      n_parts += node->composite != NULL;
    }
  g_assert_cmpuint (n_parts, >, 0);
}

/* Whatever a plan may name in one graph is the same op in the other. */
static void
assert_names_hold (HrGraph *here, HrGraph *there)
{
  for (guint id = 0; id < hr_graph_get_n_nodes (here); id++)
    {
      const HrNode *node = hr_graph_get_node (here, id);
      const HrTensor *namesake =
          hr_graph_find_tensor (there, hr_node_get_output (here, node, 0)->name);

      if (node->role != HR_NODE_DATA)
        continue;
      g_assert_nonnull (namesake);
      g_assert_cmpstr (hr_graph_get_node (there, namesake->producer)->op_type, ==, node->op_type);
    }
}

static void
test_parts_hold (gconstpointer text)
{
  g_autoptr (GPtrArray) graphs = g_ptr_array_new_with_free_func ((GDestroyNotify) hr_graph_unref);
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (GError) error = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (sizes); i++)
    {
      g_autoptr (HrPlan) plan = plan_at (text, sizes[i]);

      g_ptr_array_add (graphs, hr_bind_for_export (model, plan, NULL, &error));
      g_assert_no_error (error);
      g_ptr_array_add (graphs, hr_bind (model, plan, NULL, &error));
      g_assert_no_error (error);
    }
  for (guint i = 0; i < graphs->len; i += 2)
    for (guint k = 0; k < graphs->len; k += 2)
      {
        assert_parts_hold (graphs->pdata[i], graphs->pdata[k]);
        assert_names_hold (graphs->pdata[i + 1], graphs->pdata[k]);
        assert_names_hold (graphs->pdata[i + 1], graphs->pdata[k + 1]);
      }
}

/* Where the parts do change, a guard says so. */
static void
test_short_mask_fails_guard (void)
{
  const char *text = "opset 24; q: f32[1, 2, n=5, 4]; h: bool[n=5, m=5]; y = Attention(q, q, q, h)";
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (HrPlan) whole = hr_test_sizes (text), shorter = plan_at (text, sizes[0]);
  g_autoptr (HrGraph) here = hr_bind_for_export (model, whole, NULL, NULL),
                      there = hr_bind_for_export (model, shorter, NULL, NULL);
  const HrNode *last = hr_graph_get_node (here, hr_graph_find_tensor (here, "y")->producer);

  g_assert_true (last->composite->guard->value);
  g_assert_false (hr_size_replace (last->composite->guard, read_in, there)->value);
}

/* The numbers are those that the first release gives these parts. */
static void
test_former_plans_are_renamed (void)
{
  static const struct
  {
    const char *model, *keys, *from, *renamed;
  } cases[] = {
    { GQA "y = com.microsoft.GroupQueryAttention(q, k, k, p, p, l, t, " HEADS ")",
      "'dims': {'a': 1, 'n': 5, 'b': 0}", "y#MatMul.25", "y#MatMul.52" },
    { GQA "y = com.microsoft.GroupQueryAttention(q, k, k, p, p, l, t, " HEADS ")",
      "'dims': {'a': 1, 'n': 5, 'b': 3}", "y#MatMul.52", "y#MatMul.52" },
    { CAUSAL, "'dims': {'a': 1, 'n': 1, 'm': 5}", "y#Softmax.9", "y#Softmax.15" },
    { CAUSAL, "'dims': {'a': 1, 'n': 1, 'm': 5}", "y#MatMul.10#grad#MatMul.1",
      "y#MatMul.16#grad#MatMul.1" },
    { CAUSAL, "'dims': {'a': 1, 'n': 1, 'm': 5}, 'version': 2", "y#Softmax.9", "y#Softmax.9" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *text =
          g_strdup_printf ("{%s%s, 'regions': [{'from': '%s', 'to': 'y', 'axis': 1, 'size': 2}]}",
                           strstr (cases[i].keys, "version") != NULL ? "" : "'version': 1, ",
                           cases[i].keys, cases[i].from);
      g_autoptr (GBytes) bytes = g_bytes_new (g_strdelimit (text, "'", '"'), strlen (text));
      g_autoptr (HrPlanFile) file = hr_plan_file_read_bytes (bytes, "/", NULL);
      g_autoptr (HrModel) model = hr_test_model (cases[i].model);
      g_autoptr (HrPlan) plan = hr_plan_file_dup_plan (file, model);
      g_autofree char *saved = hr_plan_to_text (plan, NULL, "/", NULL);

      g_assert_cmpstr (hr_plan_get_region (plan, 0)->from, ==, cases[i].renamed);
      g_assert_nonnull (strstr (saved, "\"version\": 2"));
    }
}

static void
test_only_skipped_regions_may_be_missing (void)
{
  static const struct
  {
    const char *from, *to;
    gboolean is_legal;
  } cases[] = {
    { "y#then/a", "y", TRUE },         { "y#else/c", "y#else/d", TRUE },
    { "y#else/c", "y", TRUE },         { "y#else/d#Div.3", "y#else/d", TRUE },
    { "z#1/e", "z#1/f", TRUE },        { "z#2/e", "z#2/f", TRUE },
    { "y#else/a", "y", FALSE },        { "y#else/c", "nothing", FALSE },
    { "y#then/a#Div.3", "y", FALSE },  { "z#2/g", "z#2/f", FALSE },
    { "z#then/e", "z#then/f", FALSE }, { "y#0/a", "y", FALSE },
  };
  g_autoptr (HrGraph) graph = hr_test_graph (
      "x: f32[8, 4]; y = If(true, then_branch={ a = Exp(x); b = Relu(a); return b }, "
      "else_branch={ c = Neg(x); d = LpNormalization(c); return d }); "
      "z = Loop(2, true, y, body={ i: i64[]; k: bool[]; v: f32[8, 4]; e = Exp(v); f = Neg(e); "
      "return k, f })");

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autoptr (HrPlan) plan = hr_plan_new ();
      g_autoptr (GError) error = NULL;
      g_autoptr (HrNest) nest = NULL;

      hr_plan_add_region (plan, &(HrRegion){ (char *) cases[i].from, (char *) cases[i].to, 0, 2 });
      if (cases[i].is_legal)
        hr_plan_set_rebuilt (plan, "y#else/c", TRUE);
      nest = hr_nest_new (graph, plan, &error);
      if (cases[i].is_legal)
        g_assert_no_error (error);
      else
        g_assert_error (error, HR_ERROR, HR_ERROR_ILLEGAL_REGION);
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (models); i++)
    {
      g_autofree char *path = g_strdup_printf ("/parts/hold/%u", i);

      g_test_add_data_func (path, models[i], test_parts_hold);
    }
  g_test_add_func ("/parts/short-mask-fails-guard", test_short_mask_fails_guard);
  g_test_add_func ("/parts/former-plans-are-renamed", test_former_plans_are_renamed);
  g_test_add_func ("/parts/only-skipped-regions-may-be-missing",
                   test_only_skipped_regions_may_be_missing);
  return g_test_run ();
}
