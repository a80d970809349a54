#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/step/hr-debugger.h"
#include "engine/step/hr-serve.h"
#include "tests/engine/step/eager-support.h"

#include <signal.h>

static const char layer[] =
    "x: f32[16, 16]; w: weight f32[16, 16]; a = MatMul(x, w); b = Relu(a); y = Add(b, x)";

static HrDebugger *
debugger_new (const char *text)
{
  g_autoptr (GBytes) bytes = hr_test_model_bytes (text);
  g_autofree char *path = hr_test_temp_file ("model.onnx", bytes);
  g_autoptr (GError) error = NULL;
  g_autoptr (HrModel) model = hr_model_read (path, &error);

  g_assert_no_error (error);
  return hr_debugger_new (model);
}

static HrOrder *
order_new (HrAction action, const char *plan_text, const char *tensors)
{
  g_autoptr (HrPlan) plan = hr_test_plan (plan_text);
  HrOrder *order = hr_order_new (action, plan);

  order->tensors = g_strsplit (tensors, " ", -1);
  order->terms.move = HR_MOVE_END;
  return order;
}

/* Takes @order. */
static HrOutcome *
send (HrDebugger *debugger, HrOrder *order)
{
  g_autoptr (GError) error = NULL;
  HrOutcome *outcome = hr_debugger_send (debugger, order, NULL, &error);

  g_assert_no_error (error);
  hr_order_free (order);
  return outcome;
}

static void
set_range (HrDebugger *debugger, const char *name, double low, double high)
{
  HrOrder *order = order_new (HR_ACTION_REPLACE, "", name);
  g_autoptr (HrOutcome) outcome = NULL;

  order->terms.low = low;
  order->terms.high = high;
  outcome = send (debugger, order);
  g_assert_no_error (outcome->error);
}

static void
test_steps_inspects_and_saves (void)
{
  g_autoptr (HrDebugger) debugger = debugger_new (layer);
  g_autoptr (HrOutcome) ran = send (debugger, order_new (HR_ACTION_MOVE, "", "")), seen = NULL;
  g_autoptr (HrArray) saved = NULL;
  g_autofree char *path = hr_test_temp_path ("b.npy");
  HrOrder *save = order_new (HR_ACTION_SAVE, "", "b");

  g_assert_true (ran->findings.cursor.finished);
  g_assert_cmpmem (ran->curve->data, ran->curve->len * 8,
                   ((guint64[]){ 2 * KIB, 2 * KIB, 2 * KIB }), 24);
  seen = send (debugger, order_new (HR_ACTION_COMPUTE, "", "b a"));
  g_assert_cmpuint (seen->findings.ops_run, ==, 2);
  g_assert_cmpfloat (seen->findings.summary.min, ==, 0);
  save->path = g_strdup (path);
  hr_outcome_free (send (debugger, save));
  saved = hr_tensor_file_read (path, NULL, NULL);
  g_assert_cmpfloat (hr_summarise (saved).mean, ==, seen->findings.summary.mean);
  g_assert_cmpfloat (((float *) saved->data)[17], ==, ((double *) seen->heat_map->data)[17]);
}

static void
test_survives_its_childs_death (void)
{
  g_autoptr (HrDebugger) debugger = debugger_new (layer);
  g_autoptr (HrOrder) order = order_new (HR_ACTION_MOVE, "", "");
  g_autoptr (HrOutcome) outcome = NULL;
  g_autoptr (GError) error = NULL;

  set_range (debugger, "x", 3, 3);
  g_assert_cmpint (hr_debugger_get_pid (debugger), >, 0);
  kill (hr_debugger_get_pid (debugger), SIGKILL);
  g_assert_null (hr_debugger_send (debugger, order, NULL, &error));
  g_assert_error (error, HR_ERROR, HR_ERROR_FAILED);
  outcome = send (debugger, order_new (HR_ACTION_COMPUTE, "", "x"));
  g_assert_cmpfloat (outcome->findings.summary.mean, ==, 3);

  hr_debugger_stop (debugger);
  hr_outcome_free (outcome);
  outcome = send (debugger, order_new (HR_ACTION_COMPUTE, "", "x"));
  g_assert_cmpfloat (outcome->findings.summary.mean, ==, 3);
}

static void
cancel_when_running (double fraction, const char *message, gpointer cancellable)
{
  if (g_str_equal (message, "Running"))
    g_cancellable_cancel (cancellable);
}

static void
test_pause_keeps_the_place (void)
{
  /* Ten million chunks, so that it cannot end before it hears. */
  g_autoptr (HrDebugger) debugger = debugger_new ("x: u8[10000000]; a = Abs(x); y = Abs(a)");
  g_autoptr (HrOrder) order = order_new (HR_ACTION_MOVE, "a..y:0:1", "");
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (HrOutcome) paused = hr_debugger_send (
      debugger, order, &(HrProgress){ cancellable, cancel_when_running, cancellable }, NULL),
                        later = NULL;

  g_assert_error (paused->error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_cmpuint (paused->findings.cursor.depth, ==, 1);
  order->terms.move = HR_MOVE_STEP;
  later = send (debugger, g_steal_pointer (&order));
  g_assert_no_error (later->error);
  g_assert_cmpint (later->findings.cursor.loops[0].chunk * 3 + later->findings.cursor.step, ==,
                   paused->findings.cursor.loops[0].chunk * 3 + paused->findings.cursor.step + 1);
}

static void
test_error_comes_with_its_node (void)
{
  static const char text[] =
      "i: i64[3]; table: weight f32[5, 2]; j = Abs(i); g = Gather(table, j); y = Relu(g)";
  g_autoptr (HrDebugger) debugger = debugger_new (text);
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrOutcome) outcome = NULL;

  set_range (debugger, "i", 5, 9);
  outcome = send (debugger, order_new (HR_ACTION_MOVE, "", ""));
  g_assert_nonnull (strstr (outcome->error->message, "float32 5×2"));
  g_assert_cmpuint (outcome->findings.failed_node, ==, hr_graph_find_tensor (graph, "g")->producer);
}

static void
test_resolved_run_speaks_of_the_planned_steps (void)
{
  g_autoptr (HrDebugger) debugger =
      debugger_new ("x: f32[6]; r = Relu(x); p = NonZero(r); y = Neg(p)");
  g_autoptr (HrOutcome) outcome = NULL;
  HrOrder *order = order_new (HR_ACTION_MOVE, "", "");

  set_range (debugger, "x", -2, -1);
  order->terms.move = HR_MOVE_TO;
  order->terms.step = 2;
  outcome = send (debugger, order);
  g_assert_no_error (outcome->error);
  g_assert_true (outcome->findings.is_resolved);
  g_assert_cmpuint (outcome->findings.cursor.step, ==, 2);
  g_assert_cmpstr (outcome->outputs, ==, "“y” (int64 1×0)");
}

int
main (int argc, char **argv)
{
  hr_serve_if_child (argc, argv);
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/debugger/steps-inspects-and-saves", test_steps_inspects_and_saves);
  g_test_add_func ("/debugger/survives-its-childs-death", test_survives_its_childs_death);
  g_test_add_func ("/debugger/pause-keeps-the-place", test_pause_keeps_the_place);
  g_test_add_func ("/debugger/error-comes-with-its-node", test_error_comes_with_its_node);
  g_test_add_func ("/debugger/resolved-run", test_resolved_run_speaks_of_the_planned_steps);
  return g_test_run ();
}
