#include "engine/base/hr-error.h"
#include "engine/base/hr-limits.h"
#include "engine/graph/hr-model-builder.h"
#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-wire.h"
#include "tests/support/hr-test-graph.h"

static void
assert_refused (GBytes *bytes, HrError code, const char *words)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (hr_model_read_bytes (bytes, &error));
  if (strstr (error->message, words) == NULL)
    g_assert_cmpstr (error->message, ==, words);
  g_assert_error (error, HR_ERROR, (int) code);
  g_bytes_unref (bytes);
}

/* Compares the nodes' names or modules, in order and separated by spaces. */
static void
assert_nodes (const char *text, gboolean modules, const char *expected)
{
  g_autoptr (HrModel) model = hr_test_model (text);
  const HrSourceGraph *graph = hr_model_get_graph (model);
  g_autoptr (GString) found = g_string_new (NULL);

  for (guint i = 0; i < graph->n_nodes; i++)
    g_string_append_printf (found, "%s%s", i > 0 ? " " : "",
                            modules ? graph->nodes[i].module : graph->nodes[i].name);
  g_assert_cmpstr (found->str, ==, expected);
}

static void
test_records_are_read (void)
{
  g_autoptr (HrModel) model =
      hr_test_model ("opset 13; x: f16[n=2, ?, 0, 5]; y, _ = my.domain.Op(x, _, 2, i=-3, f=0.5, "
                     "s='text', is=[1, -2], fs=[1.5], ss=['a', 'b'], t=i32([7]))");
  const HrSourceGraph *graph = hr_model_get_graph (model);
  const HrValueInfo *input = graph->inputs;
  const HrSourceNode *node = graph->nodes;

  g_assert_cmpint (hr_model_get_opset (model, ""), ==, 13);
  g_assert_cmpint (hr_model_get_opset (model, "my.domain"), ==, 1);
  g_assert_cmpint (hr_model_get_opset (model, "other"), ==, 0);
  g_assert_cmpint (input->dtype, ==, HR_F16);
  g_assert_cmpmem (input->dims, input->rank * sizeof (gint64), ((gint64[]){ -1, -1, 0, 5 }), 32);
  g_assert_cmpstr (input->dim_names[0], ==, "n");
  g_assert_null (input->dim_names[1]);
  g_assert_cmpint (graph->outputs[0].rank, ==, -1);
  g_assert_cmpstr (node->domain, ==, "my.domain");
  g_assert_cmpstr (node->inputs[1], ==, "");
  g_assert_cmpuint (node->n_outputs, ==, 2);
  g_assert_cmpint (node->attrs[0].ints[0], ==, -3);
  g_assert_cmpfloat (node->attrs[1].floats[0], ==, 0.5);
  g_assert_cmpstr (node->attrs[2].strings[0], ==, "text");
  g_assert_cmpint (node->attrs[3].ints[1], ==, -2);
  g_assert_cmpfloat (node->attrs[4].floats[0], ==, 1.5);
  g_assert_cmpstr (node->attrs[5].strings[1], ==, "b");
  g_assert_cmpint (node->attrs[6].tensor->dtype, ==, HR_I32);
}

static void
test_late_node_moves_before_its_reader (void)
{
  assert_nodes ("x: f32[1]; b = Exp(x); a = Neg(x); y = Add(a, b)", FALSE, "b a y");
  assert_nodes ("x: f32[1]; a = Exp(x); b = Add(a, late); c = Neg(x); late = Abs(x); return b, c",
                FALSE, "a late b c");
}

static void
test_subgraph_reads_are_dependencies (void)
{
  static const char text[] =
      "c: bool[]; y = If(c, then_branch={ t = If(c, then_branch={ u = Neg(outer) }, else_branch={ "
      "return outer }) }, else_branch={ e = Not(c) }); outer = Not(c); return y";
  g_autoptr (HrModel) model = hr_test_model (text);
  const HrSourceGraph *branch = hr_model_get_graph (model)->nodes[1].attrs[0].graph;

  assert_nodes (text, FALSE, "outer y");
  g_assert_cmpuint (branch->n_captures, ==, 2);
  g_assert_cmpstr (branch->captures[1], ==, "outer");
}

static void
test_broken_graphs_name_the_tensor (void)
{
  static const char *const cases[][2] = {
    { "x: f32[1]; y = Add(x, gone)", "“gone”, which nothing produces" },
    { "x: f32[1]; a = Add(x, b); b = Neg(a); return b", "cycle: the tensor “a”" },
    { "x: f32[1]; a = Neg(x); a = Abs(x)", "Two tensors are named “a”" },
    { "x: f32[1]; a = Neg(x); return b", "output “b”" },
    { "c: bool[]; y = If(c, then_branch={ t = Neg(gone) })", "“gone”" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_refused (hr_test_model_bytes (cases[i][0]), HR_ERROR_INVALID, cases[i][1]);
}

static void
test_modules_from_node_names (void)
{
  assert_nodes (
      "x: f32[1]; k = Constant(); /m/a/q/Mul = Mul(x, k); between = Neg(/m/a/q/Mul); /m/a/v/Abs = "
      "Abs(between); /m/list/list.1/Exp = Exp(/m/a/v/Abs); last = Neg(/m/list/list.1/Exp)",
      TRUE, "a/q a/q a a/v list.1 list.1");
  assert_nodes ("x: f32[1]; net.layer.0.bias: weight f32[1]; net.head.bias: weight f32[1]; a = "
                "Add(x, net.layer.0.bias); b = Add(a, net.head.bias)",
                TRUE, "layer.0 head");
}

static void
test_modules_from_metadata (void)
{
  g_autofree char *scoped =
      hr_module_from_scopes ("['', 'net', 'net.h.0', 'net.h.0.attn', 'softmax_2']");
  g_autofree char *spaced =
      hr_module_from_namespace (": a.Model/h.0: a.Block/h.0.attn: a.Attention/mul: aten.mul");

  g_assert_cmpstr (scoped, ==, "net/h.0/attn");
  g_assert_cmpstr (spaced, ==, "h.0/attn");
  g_assert_null (hr_module_from_scopes ("['_empty_nn_module_stack_from_metadata_hook', 'size']"));
}

static void
test_other_formats_are_recognised (void)
{
  static const struct
  {
    char head[48];
    const char *words;
  } cases[] = {
    { "PK\3\4", "zip archive is truncated" },
    { "\x80\2\x8a\x0a", "pickle" },
    { "\x08\1\0\0\0\0\0\0{\"a\":", "safetensors" },
    { "GGUF\3", "GGUF" },
    { "\n  <!DOCTYPE html>", "web page" },
    { "{\"error\": \"Not found\"}", "JSON" },
    { "version https://git-lfs.github.com/spec/v1\n", "git lfs pull" },
    { "\x1f\x8b\x08", "Unpack" },
    { "\x1c\0\0\0TFL3", "TensorFlow Lite" },
    { "\x08\x08\x12\2ab", "truncated" },
    { "Hello", "not an ONNX model" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_refused (g_bytes_new_static (cases[i].head, sizeof cases[i].head), HR_ERROR_INVALID,
                    cases[i].words);
  assert_refused (g_bytes_new_static ("", 0), HR_ERROR_INVALID, "empty");
}

static void
test_every_cut_is_called_truncated (void)
{
  g_autoptr (GBytes) whole =
      hr_test_model_bytes ("x: f32[2, 8]; w: weight f32[8, 8]; y = MatMul(x, w)");

  for (gsize size = 2; size < g_bytes_get_size (whole); size++)
    assert_refused (g_bytes_new_from_bytes (whole, 0, size), HR_ERROR_INVALID, "truncated");
}

static void
test_invalid_text_is_escaped (void)
{
  assert_nodes ("x: f32[1]; a\xe9 = Neg(x); a\xe8 = Abs(x)", FALSE, "a\\xe9 a\\xe8");
}

static void
test_long_reversed_chain (void)
{
  const guint length = 50000;
  g_autoptr (GString) text = g_string_new ("t0: f32[1];");
  g_autoptr (HrModel) model = NULL;

  for (guint i = length; i > 0; i--)
    g_string_append_printf (text, "t%u = Neg(t%u);", i, i - 1);
  g_string_append_printf (text, "return t%u", length);
  model = hr_test_model (text->str);
  g_assert_cmpuint (hr_model_get_graph (model)->nodes[0].file_index, ==, length - 1);
}

/* A model that calls F0, in which each of @count functions calls the next @calls times. */
static GBytes *
make_calls (guint count, guint calls, gboolean circular)
{
  GByteArray *model = g_bytes_unref_to_array (hr_test_model_bytes ("x: f32[1]; y = F0(x)"));

  for (guint i = 0; i < count; i++)
    {
      g_autofree char *name = g_strdup_printf ("F%u", i);
      g_autofree char *next = g_strdup_printf ("F%u", circular ? (i + 1) % count : i + 1);
      GByteArray *function = g_byte_array_new ();

      hr_wire_put_string (function, HR_FUNCTION_NAME, name);
      for (guint j = 0; j < calls; j++)
        {
          GByteArray *node = g_byte_array_new ();

          hr_wire_put_string (node, HR_NODE_PROTO_OP_TYPE, next);
          hr_wire_put_message (function, HR_FUNCTION_NODE, node);
        }
      hr_wire_put_message (model, HR_MODEL_FUNCTION, function);
    }
  return g_byte_array_free_to_bytes (model);
}

static void
test_calls_are_bounded (void)
{
  g_autoptr (GBytes) deepest = make_calls (HR_MAX_NESTING, 1, FALSE);
  g_autoptr (HrModel) model = hr_model_read_bytes (deepest, NULL);

  g_assert_nonnull (hr_model_find_function (model, "", "F3"));
  assert_refused (make_calls (HR_MAX_NESTING + 1, 1, FALSE), HR_ERROR_LIMIT, "nest deeper");
  assert_refused (make_calls (30, 2, FALSE), HR_ERROR_LIMIT, "more nodes");
  assert_refused (make_calls (2, 1, TRUE), HR_ERROR_INVALID, "“F0” calls itself");
}

static void
test_limits_are_named (void)
{
  g_autoptr (GString) nested = g_string_new ("c: bool[];");
  GByteArray *model = g_byte_array_new ();
  GByteArray *graph = g_byte_array_new ();

  for (int i = 0; i <= HR_MAX_NESTING; i++)
    g_string_append (nested, "y = If(c, then_branch={");
  for (int i = 0; i <= HR_MAX_NESTING; i++)
    g_string_append (nested, "})");
  assert_refused (hr_test_model_bytes (nested->str), HR_ERROR_LIMIT, "limit of 32");
  assert_refused (hr_test_model_bytes ("x: f32[1,1,1,1,1,1,1,1,1,1,1,1,1]; y = Neg(x)"),
                  HR_ERROR_LIMIT, "“x” has more axes");

  for (int i = 0; i <= HR_MAX_NODES; i++)
    hr_wire_put_string (graph, HR_GRAPH_NODE, "");
  hr_wire_put_message (model, HR_MODEL_GRAPH, graph);
  assert_refused (g_byte_array_free_to_bytes (model), HR_ERROR_LIMIT, "limit of 1000000");
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/reader/records-are-read", test_records_are_read);
  g_test_add_func ("/reader/late-node-moves-before-its-reader",
                   test_late_node_moves_before_its_reader);
  g_test_add_func ("/reader/subgraph-reads-are-dependencies", test_subgraph_reads_are_dependencies);
  g_test_add_func ("/reader/broken-graphs-name-the-tensor", test_broken_graphs_name_the_tensor);
  g_test_add_func ("/reader/modules-from-node-names", test_modules_from_node_names);
  g_test_add_func ("/reader/modules-from-metadata", test_modules_from_metadata);
  g_test_add_func ("/reader/other-formats-are-recognised", test_other_formats_are_recognised);
  g_test_add_func ("/reader/every-cut-is-called-truncated", test_every_cut_is_called_truncated);
  g_test_add_func ("/reader/invalid-text-is-escaped", test_invalid_text_is_escaped);
  g_test_add_func ("/reader/long-reversed-chain", test_long_reversed_chain);
  g_test_add_func ("/reader/calls-are-bounded", test_calls_are_bounded);
  g_test_add_func ("/reader/limits-are-named", test_limits_are_named);
  return g_test_run ();
}
