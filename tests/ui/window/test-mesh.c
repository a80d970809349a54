#include "engine/run/ranks/hr-ranks.h"
#include "tests/ui/window/hr-window-tests.h"

#define MATRIX_BYTES (256 * 2048 * 4)

static HrDocument *
open_mesh_page (void)
{
  HrDocument *document = hr_open_text (
      "mlp.onnx", "x: f32[n=8, 256]; u: weight f32[256, 2048]; v: weight f32[2048, 256]; "
                  "a = MatMul(x, u); h = Tanh(a); y = MatMul(h, v)");

  hr_driver_click ("Mesh");
  return document;
}

static const HrProgram *
get_device (guint device)
{
  return hr_driver_get_snapshot ()->devices->pdata[device];
}

/* An entry, or the one beside a label. */
static void
type_into (const char *name, const char *text)
{
  GtkWidget *found = hr_driver_see (name);

  hr_driver_hover (name);
  hr_driver_click_at (GTK_IS_LABEL (found) ? gtk_widget_get_next_sibling (found) : found, 8, 8);
  hr_driver_enter (text);
}

static void
select_maker (HrDocument *document, const char *tensor)
{
  guint node = hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, tensor)->producer;

  hr_document_select_range (document, node, node);
  hr_driver_settle ();
}

static gboolean
is_pinned (const char *button)
{
  return gtk_toggle_button_get_active (GTK_TOGGLE_BUTTON (hr_driver_see (button)));
}

static void
test_pins_are_typed_refused_and_reset (void)
{
  HrDocument *document = open_mesh_page ();

  type_into ("Mesh of devices", "2");
  type_into ("Mapping", "0, 0");
  hr_driver_see ("“x” uses mesh axis 0 twice");
  g_assert_cmpuint (hr_shown_plan ()->sharding.pins->len, ==, 0);
  hr_driver_enter ("0, -1");
  type_into ("Shard sizes", "5+4");
  hr_driver_see ("The shard sizes of “x” add up to 9, *");
  hr_driver_enter ("5+3");
  hr_driver_see ("Device 0 holds [0:5, :].");
  g_assert_true (is_pinned ("Pin: Shard sizes"));

  /* The selection outlives a change of device, and the split has spread to it. */
  select_maker (document, "h");
  hr_driver_click ("Memory of each device");
  hr_driver_press ("End");
  hr_driver_see ("Device 1 holds [5:8, :].");
  g_assert_false (is_pinned ("Pin: Mapping"));
  g_assert_cmpint (hr_graph_find_tensor (hr_driver_get_snapshot ()->graph, "h")->shape.dims[0], ==,
                   3);

  hr_driver_click ("Clear Inferred");
  hr_driver_see ("Device 1 holds all of it.");
  hr_driver_click ("Clear All");
  g_assert_cmpuint (hr_shown_plan ()->sharding.pins->len, ==, 0);
  g_assert_cmpuint (hr_driver_get_snapshot ()->devices->len, ==, 2);
  hr_driver_press ("ctrl+z ctrl+z");
  hr_driver_see ("Device 1 holds [5:8, :].");
  hr_driver_close ();
}

/* Without Open MPI, the window says what to install. */
static void
confirm_on_ranks (HrDocument *document)
{
  g_auto (GStrv) command = hr_ranks_dup_command (2, "", NULL);

  /* For the ranks alone: Open MPI does not free what it allocates at start-up. */
  g_setenv ("ASAN_OPTIONS", "use_sigaltstack=0:detect_leaks=0", TRUE);
  hr_driver_click ("*Confirm");
  hr_driver_see (command != NULL ? "*Confirmed on 2 Ranks" : "*openmpi-bin*");
  g_assert_true (command == NULL || hr_document_get_trial (document)->confirmation->outputs_agree);
}

static void
test_starting_point_is_saved_and_run (void)
{
  HrDocument *document = open_mesh_page ();
  g_autofree char *folder =
      g_path_get_dirname (hr_model_get_path (hr_document_get_model (document)));
  g_autofree char *path = g_build_filename (folder, "mesh.plan.json", NULL);

  hr_driver_click ("Stages");
  hr_driver_see ("1 send or receive");
  type_into ("Each device’s memory, weights included", "1.5 MiB");
  g_assert_cmpuint (hr_driver_get_snapshot ()->devices->len, ==, 4);
  g_assert_cmpuint (hr_program_get_weight_bytes (get_device (3)), ==, MATRIX_BYTES / 2);
  type_into ("Mesh of devices", "2");
  g_assert_cmpuint (hr_program_get_sent_bytes (get_device (1)), ==, 8 * 256 * 4);

  hr_driver_click ("1 all-reduce");
  hr_driver_see ("Input 0 by axis 1, summed");
  hr_driver_click ("Pin: Strategy");
  g_assert_nonnull (hr_shard_plan_find_pin (&hr_shown_plan ()->sharding, "v", "y"));
  hr_driver_click ("Strategy along mesh axis 0");
  hr_driver_click ("Not split");
  hr_driver_see ("1 all-gather");
  hr_driver_press ("ctrl+z ctrl+z ctrl+s");
  hr_driver_choose_file (path);
  hr_wait_until (!hr_document_is_modified (document));
  hr_driver_close ();

  hr_driver_open (hr_open_request_new (path));
  hr_driver_press ("alt+5");
  g_assert_cmpint (hr_driver_get_snapshot ()->kinds[0], ==, HR_PARALLEL_TENSOR);
  g_assert_cmpuint (hr_program_get_weight_bytes (get_device (0)), ==, MATRIX_BYTES);
  confirm_on_ranks (hr_driver_get_document ());
  hr_driver_close ();
}

void
hr_add_mesh_tests (void)
{
  g_test_add_func ("/mesh/pins-are-typed-refused-and-reset", test_pins_are_typed_refused_and_reset);
  g_test_add_func ("/mesh/starting-point-is-saved-and-run", test_starting_point_is_saved_and_run);
}
