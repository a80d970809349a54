#include "engine/program/hr-saved.h"
#include "tests/ui/window/hr-window-tests.h"

static const HrProgram *
get_program (void)
{
  return hr_snapshot_get_program (hr_driver_get_snapshot ());
}

static void
select_from (HrDocument *document, const char *from, const char *to)
{
  const HrGraph *graph = hr_driver_get_snapshot ()->graph;

  hr_document_select_range (document, hr_graph_find_tensor (graph, from)->producer,
                            hr_graph_find_tensor (graph, to)->producer);
  hr_driver_settle ();
}

/* The size at the end of a line of the card, as exactly as it is written. */
static double
read_line (const char *title)
{
  GtkWidget *size = gtk_widget_get_next_sibling (hr_driver_see (title));
  guint64 bytes;

  g_assert_true (hr_parse_bytes (gtk_label_get_text (GTK_LABEL (size)), &bytes, NULL));
  return (double) bytes;
}

static void
test_figures_add_up (void)
{
  const double rounding = 0.15 * 1024;
  double arena, total;

  /* Small enough for every figure to be in KiB. Its peak lies well into the backward pass. */
  hr_open_text ("sum.onnx", "x: f32[n=32, 8]; u: weight f32[8, 256]; v: weight f32[256, 8];"
                            "w: weight f32[8, 64]; a = MatMul(x, u); h = Tanh(a); b = MatMul(h, v);"
                            "y = MatMul(b, w)");
  hr_driver_click ("Training");
  hr_driver_click ("None");
  hr_driver_click ("Adam");
  arena = read_line ("Working memory");
  total = read_line ("With the weights");
  g_assert_cmpfloat (read_line ("Saved tensors at the peak"), <,
                     read_line ("Saved for the backward pass"));
  g_assert_cmpfloat_with_epsilon (read_line ("Saved tensors at the peak") +
                                      read_line ("Temporaries at the peak"),
                                  (double) hr_shown_peak (), rounding);
  g_assert_cmpfloat_with_epsilon ((double) hr_shown_peak () + read_line ("Gaps and scratch space"),
                                  (double) hr_shown_arena (), 0.5 * 1024);
  g_assert_cmpfloat_with_epsilon (arena, (double) hr_shown_arena (), 0.5 * 1024);
  g_assert_cmpfloat (read_line ("Weights") + read_line ("Gradients") +
                         read_line ("Optimiser state"),
                     ==, 4 * 18 * 1024);
  g_assert_cmpfloat_with_epsilon (total, arena + 4 * 18 * 1024, 1024);
  hr_see_size ("With its weights and inputs it needs %s", (guint64) total);
  hr_driver_close ();
}

static void
test_marks_search_and_confirm (void)
{
  HrDocument *document =
      hr_open_text ("train.onnx", "x: f32[n=4096, 8]; u: weight f32[8, 256]; v: weight f32[256, "
                                  "8]; a = MatMul(x, u); h = Tanh(a); y = MatMul(h, v)");

  hr_driver_click ("Training");
  hr_driver_see ("Saved for the backward pass");
  g_assert_cmpuint (hr_program_get_saved_bytes (get_program ()), ==, 4096 * (8 + 256 + 8) * 4);

  select_from (document, "a", "y");
  hr_driver_click ("Recompute");
  hr_driver_see ("1 range is recomputed");
  g_assert_cmpuint (hr_program_get_saved_bytes (get_program ()), ==, 4096 * (8 + 8) * 4);
  hr_driver_press ("ctrl+z");

  select_from (document, "a", "h");
  hr_driver_click ("Freeze");
  g_assert_cmpuint (hr_program_get_gradient_bytes (get_program ()), ==, 256 * 8 * 4);
  hr_driver_click ("Train Every Weight");

  select_from (document, "h", "y");
  hr_driver_click ("Probe");
  hr_document_set_budget (document, (HrBudgetSetting){ hr_shown_arena () / 4 }, NULL);
  hr_driver_press ("ctrl+p");
  hr_driver_see ("Fits in *");
  hr_driver_click ("*Accept");
  hr_driver_click ("*Confirm");
  hr_driver_see ("The gradient of “y” runs from *");
  g_assert_true (hr_document_get_trial (document)->confirmation->confirmed);
  hr_driver_close ();
}

static void
test_what_is_trained_is_listed (void)
{
  hr_open_text ("waves.onnx", "x: f32[64, 8]; turns: weight f32[8]; w: weight f32[8, 4]; "
                              "a = Mul(x, turns); s = Sin(a); y = MatMul(s, w)");
  hr_driver_click ("Training");
  hr_driver_click ("1 weight is trained");
  hr_driver_see ("w (8×4)");
  hr_driver_click ("1 weight is not trained");
  hr_driver_see ("turns (8): it feeds only sines*");
  g_assert_cmpuint (hr_program_get_gradient_bytes (get_program ()), ==, 8 * 4 * 4);
  hr_driver_close ();
}

static void
test_inputs_are_marked_as_weights (void)
{
  hr_open_text ("given.onnx", "x: f32[n=64, 8]; w: f32[8, 4]; y = MatMul(x, w)");
  hr_driver_see ("1 input of 128 bytes looks like a weight*");
  hr_driver_click ("Count as Weights");
  g_assert_cmpuint (hr_program_get_weight_bytes (get_program ()), ==, 8 * 4 * 4);
  g_assert_null (hr_driver_find ("Count as Weights"));
  hr_driver_press ("ctrl+z");
  g_assert_cmpuint (hr_program_get_weight_bytes (get_program ()), ==, 0);

  hr_driver_click ("How Memory Is Counted");
  hr_driver_click ("Names of inputs*");
  hr_driver_enter ("v");
  hr_driver_see ("The model has no input “v”*");
  hr_driver_enter ("w*");
  hr_driver_press ("Escape");
  hr_driver_click ("Training");
  g_assert_cmpuint (hr_program_get_gradient_bytes (get_program ()), ==, 8 * 4 * 4);
  hr_driver_close ();
}

void
hr_add_training_tests (void)
{
  g_test_add_func ("/training/marks-search-and-confirm", test_marks_search_and_confirm);
  g_test_add_func ("/training/figures-add-up", test_figures_add_up);
  g_test_add_func ("/training/what-is-trained-is-listed", test_what_is_trained_is_listed);
  g_test_add_func ("/training/inputs-are-marked-as-weights", test_inputs_are_marked_as_weights);
}
