#include "engine/plan/hr-plan-file.h"
#include "engine/read/hr-read.h"
#include "tests/ui/window/hr-window-tests.h"
#include "ui/document/hr-recovery.h"

static void
test_bad_file_is_explained (void)
{
  static const char page[] = "<!DOCTYPE html><html><body>Not found</body></html>";
  g_autoptr (GBytes) bytes = g_bytes_new_static (page, sizeof page - 1);
  g_autofree char *path = hr_test_temp_file ("<b>page&.onnx", bytes);
  HrDocument *document = hr_open_text ("good.onnx", HR_ATTENTION);

  hr_driver_drop_file (path);
  hr_driver_see ("*<b>page&.onnx*web page*");
  hr_driver_click ("Close");
  hr_driver_see ("good.onnx");
  g_assert_true (hr_driver_get_document () == document);
  hr_driver_close ();
}

static void
test_closing_asks (void)
{
  g_autofree char *path = hr_test_temp_path ("closing.plan.json");
  GtkRoot *window;

  hr_open_text ("closing.onnx", HR_ATTENTION);
  window = gtk_widget_get_root (hr_get_chart ());
  g_object_add_weak_pointer (G_OBJECT (window), (gpointer *) &window);
  hr_driver_press ("ctrl+p");
  hr_driver_press ("ctrl+q");
  hr_driver_see ("Save the Plan?");
  hr_driver_click ("Cancel");
  g_assert_nonnull (window);
  hr_driver_press ("ctrl+q");
  hr_driver_click ("Save");
  hr_driver_choose_file (path);
  hr_wait_until (g_atomic_pointer_get (&window) == NULL);
  g_assert_null (hr_orphan_find ());

  hr_driver_open (hr_open_request_new (path));
  g_assert_cmpuint (hr_shown_plan ()->regions->len, >, 0);
  hr_driver_close ();
}

static void
test_plan_for_an_absent_device (void)
{
  HrDocument *document = hr_open_text ("elsewhere.onnx", HR_ATTENTION);
  g_autoptr (HrPlan) plan = hr_document_dup_plan (document);
  g_autofree char *path = hr_test_temp_path ("elsewhere.plan.json"), *text = NULL;

  plan->device = g_strdup ("cuda:99");
  hr_plan_add_region (plan, &(HrRegion){ "a", "y", 1, 32 });
  /* It names no model, so it applies to the one that is open. */
  text = hr_plan_to_text (plan, NULL, ".", NULL);
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
  hr_driver_press ("ctrl+o");
  hr_driver_choose_file (path);
  hr_driver_see ("The Plan Now Uses the CPU");
  g_assert_nonnull (hr_driver_get_snapshot ()->planned);
  hr_driver_close ();
}

static gboolean
has_recovery_copy (void)
{
  g_autofree char *folder =
      g_build_filename (g_get_user_state_dir (), "headroom", "recovery", NULL);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const char *name = NULL;

  while (dir != NULL && (name = g_dir_read_name (dir)) != NULL &&
         !g_str_has_suffix (name, ".plan.json"))
    continue;
  return name != NULL;
}

static void
test_plan_survives_a_crash (void)
{
  g_autoptr (GSubprocess) program =
      g_subprocess_new (G_SUBPROCESS_FLAGS_NONE, NULL, HR_PROGRAM, NULL);

  hr_driver_run (
      "search --sync --onlyvisible --name ^Headroom$ windowfocus --sync mousemove 300 20");
  hr_driver_run ("key alt+t");
  hr_driver_run ("search --sync --onlyvisible --name ^small-transformer.onnx$ windowfocus --sync");
  hr_driver_run ("key ctrl+p");
  hr_wait_until (has_recovery_copy ());
  g_assert_null (hr_orphan_find ());
  g_subprocess_force_exit (program);
  g_subprocess_wait (program, NULL, NULL);

  hr_driver_open (NULL);
  hr_driver_see ("*its plan for “small-transformer.onnx”*");
  hr_driver_click ("Recover");
  hr_driver_see ("• small-transformer.onnx");
  g_assert_cmpuint (hr_shown_arena (), <,
                    hr_program_get_arena_bytes (hr_driver_get_snapshot ()->baseline) / 4);
  hr_driver_close ();
  g_assert_false (has_recovery_copy ());
}

/* The driver's environment has no session bus, and a warning would be fatal. */
static void
test_settings_are_kept_without_a_bus (void)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_NONE);
  g_autofree char *path =
      g_build_filename (g_get_user_config_dir (), "glib-2.0/settings/keyfile", NULL);
  g_autoptr (GKeyFile) keys = g_key_file_new ();
  g_autofree char *recent = NULL, *size = NULL;
  g_autoptr (GSubprocess) program = NULL;

  g_subprocess_launcher_unsetenv (launcher, "GSETTINGS_BACKEND");
  g_subprocess_launcher_setenv (launcher, "G_DEBUG", "fatal-warnings", TRUE);
  program = g_subprocess_launcher_spawn (launcher, NULL, HR_PROGRAM, HR_EXAMPLE, NULL);
  hr_driver_run ("search --sync --onlyvisible --name ^small-transformer.onnx$ windowfocus --sync "
                 "mousemove 300 20");
  hr_driver_run ("key ctrl+q");
  hr_wait_until (g_subprocess_get_identifier (program) == NULL);
  g_assert_true (g_subprocess_wait_check (program, NULL, NULL));

  g_assert_true (g_key_file_load_from_file (keys, path, G_KEY_FILE_NONE, NULL));
  recent = g_key_file_get_value (keys, "org/headroom/Headroom", "recent-files", NULL);
  size = g_key_file_get_value (keys, "org/headroom/Headroom", "window-size", NULL);
  g_assert_true (g_pattern_match_simple ("['file:*/small-transformer.onnx']", recent));
  g_assert_cmpstr (size, ==, "(1440, 900)");
}

static void
test_changed_model_offers_a_reload (void)
{
  g_autoptr (GBytes) longer = hr_test_model_bytes (HR_ATTENTION "; z = Relu(y)");
  g_autofree char *path = NULL;

  hr_open_text ("changing.onnx", HR_ATTENTION);
  hr_driver_press ("ctrl+p");
  path = hr_test_temp_file ("changing.onnx", longer);
  hr_driver_see ("“changing.onnx” has changed on disk.");
  hr_driver_click ("Reload");
  hr_driver_see ("4 ops · *");
  g_assert_nonnull (hr_driver_get_snapshot ()->planned);
  g_assert_true (hr_document_is_modified (hr_driver_get_document ()));
  hr_driver_close ();
}

static void
test_export (void)
{
  g_autofree char *path = hr_test_temp_path ("exported.onnx"),
                  *picture = hr_test_temp_path ("picture.png");
  GdkClipboard *clipboard = gdk_display_get_clipboard (gdk_display_get_default ());
  g_autoptr (GdkTexture) texture = NULL;
  g_autoptr (HrModel) model = NULL;
  gboolean has_loop = FALSE;

  hr_open_text ("source.onnx", HR_ATTENTION);
  hr_driver_press ("ctrl+p");
  hr_driver_click ("Export");
  hr_driver_click ("Keep Every Region");
  hr_driver_press ("ctrl+e");
  hr_driver_choose_file (path);
  hr_driver_see ("Exported “exported.onnx”");
  hr_driver_see ("In ONNX Runtime, expect *");
  model = hr_model_read (path, NULL);
  for (guint i = 0; i < hr_model_get_graph (model)->n_nodes; i++)
    has_loop |= g_str_equal (hr_model_get_graph (model)->nodes[i].op_type, "Loop");
  g_assert_true (has_loop);
  hr_driver_click ("Close");

  hr_driver_click ("Export");
  hr_driver_click ("Picture…");
  hr_driver_choose_file (picture);
  texture = gdk_texture_new_from_filename (picture, NULL);
  g_assert_nonnull (texture);

  hr_driver_click ("Export");
  hr_driver_click ("Copy the Graph");
  g_assert_true (
      gdk_content_formats_contain_mime_type (gdk_clipboard_get_formats (clipboard), "image/png"));
  gdk_clipboard_set_content (clipboard, NULL);
  hr_driver_press ("ctrl+shift+c");
  g_assert_true (
      gdk_content_formats_contain_mime_type (gdk_clipboard_get_formats (clipboard), "image/png"));
  gdk_clipboard_set_content (clipboard, NULL);
  hr_driver_close ();
}

static gboolean
has_label (GtkWidget *widget)
{
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    if (has_label (child))
      return TRUE;
  return GTK_IS_LABEL (widget);
}

static gboolean
is_nameless_control (GtkWidget *widget, gconstpointer unused)
{
  /* These name their own parts. */
  const GType composites[] = { GTK_TYPE_WINDOW_CONTROLS, GTK_TYPE_SPIN_BUTTON, GTK_TYPE_MENU_BUTTON,
                               ADW_TYPE_SPLIT_BUTTON };

  if (!GTK_IS_BUTTON (widget) && !GTK_IS_MENU_BUTTON (widget) && !GTK_IS_SWITCH (widget) &&
      !GTK_IS_SCALE (widget) && !GTK_IS_ENTRY (widget) && !GTK_IS_SPIN_BUTTON (widget))
    return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS (composites); i++)
    if (gtk_widget_get_ancestor (gtk_widget_get_parent (widget), composites[i]) != NULL)
      return FALSE;
  return !(has_label (widget) && !GTK_IS_SWITCH (widget)) &&
         !gtk_test_accessible_has_property (GTK_ACCESSIBLE (widget), GTK_ACCESSIBLE_PROPERTY_LABEL);
}

static void
test_small_dark_and_accessible (void)
{
  GtkWidget *window, *nameless;
  GtkRequisition least;

  hr_open_example ();
  window = GTK_WIDGET (gtk_widget_get_root (hr_get_chart ()));
  hr_driver_press ("ctrl+p");
  hr_driver_click ("* by *");
  gtk_widget_get_preferred_size (window, &least, NULL);
  g_assert_cmpint (least.width, <=, 1280);
  g_assert_cmpint (least.height, <=, 680);
  nameless = hr_driver_visit (is_nameless_control, NULL);
  g_assert_cmpstr (nameless != NULL ? G_OBJECT_TYPE_NAME (nameless) : NULL, ==, NULL);

  hr_driver_click ("Main Menu");
  hr_driver_click ("Dark Style");
  g_assert_true (adw_style_manager_get_dark (adw_style_manager_get_default ()));
  hr_driver_press ("ctrl+question");
  hr_driver_see ("Save the plan");
  hr_driver_close ();
}

void
hr_add_file_tests (void)
{
  g_test_add_func ("/files/bad-file", test_bad_file_is_explained);
  g_test_add_func ("/files/closing-asks", test_closing_asks);
  g_test_add_func ("/files/absent-device", test_plan_for_an_absent_device);
  g_test_add_func ("/files/crash", test_plan_survives_a_crash);
  g_test_add_func ("/files/settings", test_settings_are_kept_without_a_bus);
  g_test_add_func ("/files/reload", test_changed_model_offers_a_reload);
  g_test_add_func ("/files/export", test_export);
  g_test_add_func ("/files/small-dark-accessible", test_small_dark_and_accessible);
}
