/* Every gradient rule against finite differences, on each op's own examples, with freed arena space
 * poisoned. */
#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/bind/hr-bind.h"
#include "engine/ops/hr-gradient.h"
#include "engine/rules/hr-op.h"
#include "engine/train/hr-backward.h"
#include "tests/support/hr-test-graph.h"
#include "tests/support/hr-test-run.h"

#include <math.h>

#define SAMPLES 12
#define STEP 1e-6

/* What the ops' own examples leave out. */
static const char *const more_examples[] = {
  "x: f32[3, 4]; y = Mul(x, x); z = Add(y, x)",
  "a: f32[2, 3, 4]; b: f32[4, 5]; y = MatMul(a, b)",
  "a: f32[4]; b: f32[4]; y = MatMul(a, b)",
  "a: f32[3, 4]; b: f32[4, 5]; c: f32[3, 1]; y = Gemm(a, b, c)",
  "a: f32[3, 4]; b: f32[5, 4]; y = Gemm(a, b, transB=1)",
  "a: f32[4, 3]; b: f32[4, 5]; y = Gemm(a, b, transA=1, alpha=2.0)",
  "x: f32[3, 4]; y = Gelu(x, approximate='tanh')",
  "x: f32[3, 4]; a = Mul(x, 5.0); y = HardSwish(a); z = HardSigmoid(a); w = ThresholdedRelu(a)",
  "x: f32[3, 4]; l: f32[]; a = Abs(l); b = Mul(a, 0.3); n = Neg(b); y = Clip(x, n, b)",
  "a: f32[3, 4]; b: f32[4]; y = Mod(a, b, fmod=1)",
  "x: f32[3, 4, 5]; s: f32[4, 5]; b: f32[5]; y = LayerNormalization(x, s, b, axis=1)",
  ("x: f32[2, 3, 4]; s: f32[3]; b: f32[3]; m: f32[3]; v = Exp(m); y = BatchNormalization(x, s, b, "
   "m, v)"),
  "x: f32[2, 3, 4]; s: f32[3]; b: f32[3]; y = InstanceNormalization(x, s, b)",
  ("x: f32[2, 4, 7, 6]; w: f32[6, 2, 3, 2]; b: f32[6]; y = Conv(x, w, b, group=2, strides=[2, 3], "
   "pads=[1, 0, 2, 0])"),
  "x: f32[2, 4, 5]; w: f32[4, 3, 3]; y = ConvTranspose(x, w, group=2, strides=[2], pads=[1, 0])",
  "x: f32[6, 5]; a, b, c = Split(x, num_outputs=3); y = Exp(b); return y",
  "x: f32[5, 4]; i: i64[3]; a = Gather(x, i); t = Transpose(x); y = MatMul(a, t)",
  "x: f32[3, 4]; v: f32[]; y = Pad(x, [1, 0, 2, -1], v)",
  "x: f32[3, 4]; u: f32[2, 4]; i = Reshape([2, 0], [2, 1]); y = ScatterND(x, i, u)",
  "x: f32[3, 4]; y = ReduceProd(x, [1])",
  "x: f32[3, 4]; y = Cast(x, to=1)",
};

static double
get_loss (HrProgram *program, const GPtrArray *inputs)
{
  g_autoptr (GPtrArray) outputs = hr_test_run (program, inputs);
  const HrArray *loss = outputs->pdata[0];

  return hr_scalar_get_real (loss->dtype, loss->data, 0);
}

/* The example in float64, with its weights as inputs and its numbers typed to match. */
static char *
widen (const char *example)
{
  g_autoptr (GRegex) weights = g_regex_new ("weight (?=f32)", 0, 0, NULL);
  g_autoptr (GRegex) numbers =
      g_regex_new ("(?<=, )(-?[0-9]+\\.[0-9]+)(?=[,)])(?![^\\[]*\\])", 0, 0, NULL);
  g_autofree char *inputs = g_regex_replace_literal (weights, example, -1, 0, "", 0, NULL);
  g_autofree char *typed = g_regex_replace (numbers, inputs, -1, 0, "f64(\\1)", 0, NULL);
  GString *text = g_string_new (typed);

  g_string_replace (text, "f32", "f64", 0);
  g_string_replace (text, "to=1)", "to=11)", 0);
  return g_string_free (text, FALSE);
}

static void
check_input (HrProgram *program, GPtrArray *inputs, HrArray *input, const HrArray *gradient,
             const char *text)
{
  gint64 count = hr_shape_get_count (&input->shape);

  g_assert_true (hr_shape_equal (&input->shape, &gradient->shape));
  for (gint64 i = 0; i < MIN (count, SAMPLES); i++)
    {
      gint64 at = i * count / MIN (count, SAMPLES);
      double *value = (double *) input->data + at, old = *value, slope;
      double computed = ((const double *) gradient->data)[at];

      *value = old + STEP;
      slope = get_loss (program, inputs);
      *value = old - STEP;
      slope = (slope - get_loss (program, inputs)) / (2 * STEP);
      *value = old;
      if (!(fabs (slope - computed) <= 1e-4 * fabs (slope) + 1e-6) && !g_test_failed ())
        g_test_fail_printf ("A gradient is %g, and the slope is %g, in: %s", computed, slope, text);
    }
}

/* The number of inputs that were checked. */
static guint
check_output (const char *text, const char *output)
{
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (HrPlan) plan = hr_test_sizes (text);
  g_autoptr (HrGraph) forward = NULL, graph = NULL;
  g_autoptr (HrProgram) program = NULL;
  g_autoptr (GPtrArray) inputs = NULL, outputs = NULL;
  g_autoptr (GError) error = NULL;
  guint n_inputs, n_checked = 0;
  const guint *ids;

  hr_names_set (plan->outputs, output, TRUE);
  forward = hr_bind (model, plan, NULL, NULL);
  ids = hr_graph_get_inputs (forward, &n_inputs);
  for (guint i = 0; i < n_inputs; i++)
    if (hr_graph_get_tensor (forward, ids[i])->dtype == HR_F64)
      hr_names_set (plan->training.probes, hr_graph_get_tensor (forward, ids[i])->name, TRUE);
  if (plan->training.probes->len == 0)
    return 0;
  plan->training.enabled = TRUE;
  graph = hr_bind (model, plan, NULL, &error);
  if (graph == NULL)
    {
      g_test_message ("%s", error->message);
      g_assert_error (error, HR_ERROR, HR_ERROR_UNSUPPORTED);
      return 0;
    }
  program = hr_program_new (graph, NULL, NULL, NULL);
  inputs = hr_test_inputs (graph, 3);
  outputs = hr_test_run (program, inputs);
  for (guint i = 0; i < n_inputs; i++)
    if (hr_graph_get_tensor (forward, ids[i])->dtype == HR_F64)
      check_input (program, inputs, inputs->pdata[i], outputs->pdata[++n_checked], text);
  return n_checked;
}

static guint
check_example (const char *example)
{
  g_autofree char *text = widen (example);
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  guint count, n_checked = 0;
  const guint *outputs = hr_graph_get_outputs (graph, &count);

  for (guint i = 0; i < count; i++)
    if (hr_graph_get_tensor (graph, outputs[i])->dtype == HR_F64)
      n_checked += check_output (text, hr_graph_get_tensor (graph, outputs[i])->name);
  return n_checked;
}

static void
test_rule (gconstpointer data)
{
  const HrOpDef *def = data;
  g_autofree char *call = g_strdup_printf (" %s(", def->name);
  guint n_checked = 0;

  for (guint i = 0; def->examples[i] != NULL; i++)
    n_checked += check_example (def->examples[i]);
  for (guint i = 0; i < G_N_ELEMENTS (more_examples); i++)
    if (strstr (more_examples[i], call) != NULL)
      n_checked += check_example (more_examples[i]);
  g_assert_cmpuint (n_checked, >, 0);
}

static void
test_composite (gconstpointer data)
{
  const HrOpDef *def = hr_op_find (NULL, data);
  guint n_checked = 0;

  for (guint i = 0; def->examples[i] != NULL; i++)
    n_checked += check_example (def->examples[i]);
  g_assert_cmpuint (n_checked, >, 0);
}

int
main (int argc, char **argv)
{
  static const char *const composites[] = { "Attention",
                                            "GroupNormalization",
                                            "LRN",
                                            "SoftmaxCrossEntropyLoss",
                                            "NegativeLogLikelihoodLoss",
                                            "RotaryEmbedding" };
  guint n_ops;
  const HrOpDef *const *ops = hr_op_list (&n_ops);

  g_test_init (&argc, &argv, NULL);
  g_test_set_nonfatal_assertions ();
  for (guint i = 0; i < n_ops; i++)
    {
      g_autofree char *path = g_strconcat ("/rules/", ops[i]->name, NULL);

      if (hr_gradient_find (ops[i]) != NULL && ops[i]->examples != NULL)
        g_test_add_data_func (path, ops[i], test_rule);
    }
  for (guint i = 0; i < G_N_ELEMENTS (composites); i++)
    {
      g_autofree char *path = g_strconcat ("/rules/composites/", composites[i], NULL);

      g_test_add_data_func (path, composites[i], test_composite);
    }
  return g_test_run ();
}
