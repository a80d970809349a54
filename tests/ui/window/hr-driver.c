#include "tests/ui/window/hr-driver.h"

#include "tests/support/hr-test-graph.h"
#include "ui/document/hr-worker.h"
#include "ui/graph/hr-graph-view.h"

#include <gdk/x11/gdkx.h>
#include <signal.h>
#include <sys/prctl.h>

static GSubprocess *server;
static AdwApplication *application;
static HrMainWindow *window;

static void
die_with_parent (gpointer unused)
{
  prctl (PR_SET_PDEATHSIG, SIGTERM);
}

void
hr_driver_start_server (void)
{
  static const char *const settings[][2] = {
    { "GDK_BACKEND", "x11" },
    { "GTK_A11Y", "test" },
    { "GSETTINGS_BACKEND", "memory" },
    { "GIO_USE_VFS", "local" },
    { "GIO_USE_VOLUME_MONITOR", "unix" },
    { "GTK_USE_PORTAL", "0" },
    { "GTK_IM_MODULE", "gtk-im-context-simple" },
    { "DBUS_SESSION_BUS_ADDRESS", "disabled:" },
    { "GDK_SCALE", "1" },
  };
  g_autoptr (GSubprocessLauncher) launcher = NULL;
  g_autoptr (GDataInputStream) output = NULL;
  g_autoptr (GError) error = NULL;
  g_autofree char *number = NULL, *display = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (settings); i++)
    g_setenv (settings[i][0], settings[i][1], TRUE);
  hr_test_use_empty_home ();
  launcher = g_subprocess_launcher_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE |
                                        G_SUBPROCESS_FLAGS_STDERR_SILENCE);
  g_subprocess_launcher_set_child_setup (launcher, die_with_parent, NULL, NULL);
  server = g_subprocess_launcher_spawn (launcher, &error, "Xvfb", "-displayfd", "1", "-screen", "0",
                                        "1440x900x24", "-dpi", "96", "-nolisten", "tcp", "-noreset",
                                        "-r", NULL);
  g_assert_no_error (error);
  output = g_data_input_stream_new (g_subprocess_get_stdout_pipe (server));
  number = g_data_input_stream_read_line (output, NULL, NULL, &error);
  g_assert_nonnull (number);
  display = g_strconcat (":", number, NULL);
  g_setenv ("DISPLAY", display, TRUE);
}

/* libadwaita 1.7 measures a message dialog's heading at less than its width, and GTK 4.18 warns. */
static GLogWriterOutput
pass_over_heading_warning (GLogLevelFlags level, const GLogField *fields, gsize n_fields,
                           gpointer unused)
{
  for (gsize i = 0; i < n_fields; i++)
    if (g_str_equal (fields[i].key, "MESSAGE") &&
        g_str_has_prefix (fields[i].value, "Trying to measure GtkLabel") &&
        ADW_IS_MESSAGE_DIALOG (hr_driver_get_dialog ()))
      return G_LOG_WRITER_HANDLED;
  return g_log_writer_default (level, fields, n_fields, NULL);
}

void
hr_driver_start (void)
{
  g_autoptr (GError) error = NULL;

  if (gtk_get_minor_version () >= 18)
    g_log_set_writer_func (pass_over_heading_warning, NULL, NULL);
  application = hr_application_new (NULL);
  g_application_register (G_APPLICATION (application), NULL, &error);
  g_assert_no_error (error);
  /* What moves would be elsewhere when clicked, and under load any press is a long one. */
  g_object_set (gtk_settings_get_default (), "gtk-enable-animations", FALSE, "gtk-cursor-blink",
                FALSE, "gtk-font-name", "Cantarell 11", NULL);
}

void
hr_driver_stop (void)
{
  /* The server goes when this process does; losing it sooner would make GDK exit. */
  g_clear_object (&application);
}

static GtkWidget *
visit (GtkWidget *widget, gboolean (*func) (GtkWidget *, gconstpointer), gconstpointer data)
{
  if (!gtk_widget_get_mapped (widget))
    return NULL;
  if (func (widget, data))
    return widget;
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    {
      GtkWidget *found = visit (child, func, data);

      if (found != NULL)
        return found;
    }
  return NULL;
}

GtkWindow *
hr_driver_get_dialog (void)
{
  GListModel *windows = gtk_window_get_toplevels ();

  for (guint i = g_list_model_get_n_items (windows); i-- > 0;)
    {
      g_autoptr (GtkWindow) other = g_list_model_get_item (windows, i);

      if (other != GTK_WINDOW (window) && gtk_widget_get_visible (GTK_WIDGET (other)))
        return other;
    }
  return NULL;
}

static GtkWidget *
get_front_window (void)
{
  return hr_driver_get_dialog () != NULL ? GTK_WIDGET (hr_driver_get_dialog ())
                                         : GTK_WIDGET (window);
}

static gboolean
has_type (GtkWidget *widget, gconstpointer type)
{
  return G_TYPE_CHECK_INSTANCE_TYPE (widget, *(const GType *) type);
}

GtkWidget *
hr_driver_visit (gboolean (*func) (GtkWidget *, gconstpointer), gconstpointer data)
{
  GtkWidget *front = get_front_window ();
  GtkWidget *popover = front != NULL ? visit (front, has_type, &(GType){ GTK_TYPE_POPOVER }) : NULL;
  GtkWidget *found = popover != NULL ? visit (popover, func, data) : NULL;

  return found != NULL || front == NULL ? found : visit (front, func, data);
}

static const char *
get_text (GtkWidget *widget)
{
  return GTK_IS_LABEL (widget) ? gtk_label_get_text (GTK_LABEL (widget))
                               : gtk_widget_get_name (widget);
}

static gboolean
matches (GtkWidget *widget, gconstpointer pattern)
{
  g_autoptr (GString) text = NULL;

  /* Tooltips have a surface of their own, and repeat their widget's name. */
  if (g_str_equal (G_OBJECT_TYPE_NAME (gtk_widget_get_native (widget)), "GtkTooltipWindow"))
    return FALSE;
  text = g_string_new (get_text (widget));
  g_string_replace (text, "\u00a0", " ", 0);
  return g_pattern_match_simple (pattern, text->str);
}

GtkWidget *
hr_driver_find (const char *pattern)
{
  return hr_driver_visit (matches, pattern);
}

GtkWidget *
hr_driver_find_type (GType type)
{
  return hr_driver_visit (has_type, &type);
}

static gboolean
print_label (GtkWidget *widget, gconstpointer unused)
{
  if (GTK_IS_LABEL (widget))
    g_printerr ("“%s” ", get_text (widget));
  return FALSE;
}

static gboolean
wake (gpointer woken)
{
  *(gboolean *) woken = TRUE;
  return G_SOURCE_CONTINUE;
}

gint64
hr_driver_get_deadline (void)
{
  const char *patience = g_getenv ("HEADROOM_TEST_PATIENCE");

  return g_get_monotonic_time () +
         (patience != NULL ? g_ascii_strtoll (patience, NULL, 10) : 90) * G_TIME_SPAN_SECOND;
}

void
hr_driver_wait_step (gint64 deadline, const char *what)
{
  gboolean woken = FALSE;
  guint alarm = g_timeout_add (20, wake, &woken);

  g_main_context_iteration (NULL, TRUE);
  g_source_remove (alarm);
  if (g_get_monotonic_time () > deadline)
    {
      hr_driver_visit (print_label, NULL);
      g_error ("Waited in vain for %s", what);
    }
}

GtkWidget *
hr_driver_see (const char *pattern)
{
  gint64 deadline = hr_driver_get_deadline ();

  while (hr_driver_find (pattern) == NULL)
    hr_driver_wait_step (deadline, pattern);
  return hr_driver_find (pattern);
}

static void
handle_input_and_draw (void)
{
  GtkWidget *front;

  gdk_display_sync (gdk_display_get_default ());
  for (int i = 0; i < 200 && g_main_context_iteration (NULL, FALSE); i++)
    continue;
  front = get_front_window ();
  if (front != NULL && gtk_widget_get_realized (front))
    {
      g_autoptr (GdkFrameClock) clock = g_object_ref (gtk_widget_get_frame_clock (front));
      gint64 frame = gdk_frame_clock_get_frame_counter (clock);

      gdk_frame_clock_request_phase (clock, GDK_FRAME_CLOCK_PHASE_UPDATE);
      hr_wait_until (gdk_frame_clock_get_frame_counter (clock) > frame ||
                     get_front_window () != front);
    }
}

static gboolean
is_at_rest (void)
{
  GtkWidget *graph =
      window != NULL ? visit (GTK_WIDGET (window), has_type, &(GType){ HR_TYPE_GRAPH_VIEW }) : NULL;

  return !hr_worker_any_running () && (window == NULL || !hr_main_window_is_preparing (window)) &&
         (graph == NULL || hr_graph_view_get_settled (HR_GRAPH_VIEW (graph)));
}

void
hr_driver_settle (void)
{
  /* Scrolling to something new takes two frames. */
  for (int quiet_frames = 0; quiet_frames < 2;)
    {
      gboolean was_at_rest = is_at_rest ();

      hr_wait_until (is_at_rest ());
      handle_input_and_draw ();
      quiet_frames = was_at_rest && is_at_rest () ? quiet_frames + 1 : 0;
    }
}

static void
note_exit (GObject *process, GAsyncResult *result, gpointer ended)
{
  g_assert_true (g_subprocess_wait_check_finish (G_SUBPROCESS (process), result, NULL));
  *(gboolean *) ended = TRUE;
}

void
hr_driver_run (const char *format, ...)
{
  g_autoptr (GString) command = g_string_new ("xdotool ");
  g_autoptr (GSubprocess) process = NULL;
  g_autoptr (GError) error = NULL;
  g_auto (GStrv) argv = NULL;
  gboolean ended = FALSE;
  va_list arguments;

  va_start (arguments, format);
  g_string_append_vprintf (command, format, arguments);
  va_end (arguments);
  g_assert_true (g_shell_parse_argv (command->str, NULL, &argv, NULL));
  gdk_display_sync (gdk_display_get_default ());
  process = g_subprocess_newv ((const char *const *) argv, G_SUBPROCESS_FLAGS_INHERIT_FDS, &error);
  g_assert_no_error (error);
  g_subprocess_wait_check_async (process, NULL, note_exit, &ended);
  hr_wait_until (g_atomic_int_get (&ended));
  handle_input_and_draw ();
}

static unsigned long
get_xid (GtkWidget *widget)
{
  return gdk_x11_surface_get_xid (gtk_native_get_surface (gtk_widget_get_native (widget)));
}

static char *
dup_move (GtkWidget *widget, double x, double y)
{
  GtkNative *native = gtk_widget_get_native (widget);
  double left, top;

  gtk_native_get_surface_transform (native, &left, &top);
  g_assert_true (gtk_widget_translate_coordinates (widget, GTK_WIDGET (native), x, y, &x, &y));
  return g_strdup_printf ("mousemove --window %lu %d %d", get_xid (widget), (int) (x + left + 0.5),
                          (int) (y + top + 0.5));
}

static void
move_then (GtkWidget *widget, double x, double y, const char *then)
{
  g_autofree char *move = dup_move (widget, x, y);

  hr_driver_run ("%s %s", move, then);
  hr_driver_settle ();
}

void
hr_driver_move (GtkWidget *widget, double x, double y)
{
  move_then (widget, x, y, "");
}

void
hr_driver_click_at (GtkWidget *widget, double x, double y)
{
  move_then (widget, x, y, "mousedown 1 mouseup 1");
}

void
hr_driver_drag (GtkWidget *widget, double x, double y, double to_x, double to_y)
{
  move_then (widget, x, y, "mousedown 1");
  hr_driver_move (widget, (x + to_x) / 2, (y + to_y) / 2);
  hr_driver_move (widget, to_x, to_y);
  hr_driver_run ("mouseup 1");
  hr_driver_settle ();
}

void
hr_driver_turn_wheel (int notches)
{
  hr_driver_run ("click --delay 1 --repeat %d %d", ABS (notches), notches > 0 ? 4 : 5);
  hr_driver_settle ();
}

/* A dialog that has just grown waits for the server to resize it. */
static gboolean
is_within_reach (GtkWidget *widget)
{
  GtkNative *native = gtk_widget_get_native (widget);
  graphene_rect_t bounds;

  return gtk_widget_get_width (widget) > 0 &&
         gtk_widget_compute_bounds (widget, GTK_WIDGET (native), &bounds) &&
         bounds.origin.y + bounds.size.height / 2 <
             (float) gdk_surface_get_height (gtk_native_get_surface (native));
}

static void
point_then (const char *pattern, const char *then)
{
  GtkWidget *widget;

  hr_driver_see (pattern);
  hr_driver_settle ();
  widget = hr_driver_see (pattern);
  g_assert_true (gtk_widget_is_sensitive (widget));
  if (gtk_widget_get_ancestor (widget, GTK_TYPE_VIEWPORT) != NULL)
    {
      hr_scroll_to (widget, widget);
      hr_driver_settle ();
    }
  hr_wait_until (is_within_reach (widget));
  move_then (widget, gtk_widget_get_width (widget) / 2.0, gtk_widget_get_height (widget) / 2.0,
             then);
}

void
hr_driver_hover (const char *pattern)
{
  point_then (pattern, "");
}

void
hr_driver_click (const char *pattern)
{
  point_then (pattern, "mousedown 1 mouseup 1");
}

/* With no window manager, nothing else gives a window the keyboard. */
static void
focus_front_window (void)
{
  GtkWidget *front = get_front_window ();

  hr_wait_until (gdk_surface_get_mapped (gtk_native_get_surface (GTK_NATIVE (front))));
  if (!gtk_window_is_active (GTK_WINDOW (front)))
    hr_driver_run ("windowfocus %lu", get_xid (front));
}

void
hr_driver_send_keys (const char *keys)
{
  focus_front_window ();
  hr_driver_run ("key --delay 1 %s", keys);
}

void
hr_driver_press (const char *keys)
{
  hr_driver_send_keys (keys);
  hr_driver_settle ();
}

void
hr_driver_enter (const char *text)
{
  g_autofree char *quoted = g_shell_quote (text);

  hr_driver_send_keys ("ctrl+a BackSpace");
  if (*text != '\0')
    hr_driver_run ("type --delay 1 %s", quoted);
  hr_driver_press ("Return");
}

void
hr_driver_choose_file (const char *path)
{
  GtkWindow *dialog;

  hr_wait_until (GTK_IS_FILE_CHOOSER (hr_driver_get_dialog ()));
  dialog = hr_driver_get_dialog ();
  hr_driver_settle ();
  if (gtk_file_chooser_get_action (GTK_FILE_CHOOSER (dialog)) == GTK_FILE_CHOOSER_ACTION_OPEN)
    hr_driver_press ("ctrl+l");
  hr_wait_until (GTK_IS_EDITABLE (gtk_window_get_focus (dialog)));
  /* Not typed: the chooser completes names as its folder loads, at a time of its own. */
  gtk_editable_set_text (GTK_EDITABLE (gtk_window_get_focus (dialog)), path);
  /* It ignores Enter until it has looked the name up. */
  hr_wait_until (
      hr_driver_get_dialog () != dialog ||
      (gtk_widget_activate_action (gtk_window_get_focus (dialog), "default.activate", NULL),
       FALSE));
  hr_driver_settle ();
}

void
hr_driver_drop_file (const char *path)
{
  g_autoptr (GListModel) controllers = gtk_widget_observe_controllers (GTK_WIDGET (window));
  g_auto (GValue) file = G_VALUE_INIT;
  gboolean taken = FALSE;

  g_value_take_object (g_value_init (&file, G_TYPE_FILE), g_file_new_for_path (path));
  for (guint i = 0; i < g_list_model_get_n_items (controllers); i++)
    {
      g_autoptr (GObject) controller = g_list_model_get_item (controllers, i);

      if (GTK_IS_DROP_TARGET (controller))
        g_signal_emit_by_name (controller, "drop", &file, 0.0, 0.0, &taken);
    }
  g_assert_true (taken);
  hr_driver_settle ();
}

HrMainWindow *
hr_driver_open (HrOpenRequest *request)
{
  window = hr_main_window_new (GTK_APPLICATION (application), request);
  g_object_add_weak_pointer (G_OBJECT (window), (gpointer *) &window);
  hr_driver_settle ();
  return window;
}

void
hr_driver_close (void)
{
  while (get_front_window () != NULL)
    {
      GtkWidget *front = get_front_window ();

      gtk_window_destroy (GTK_WINDOW (front));
      /* Anything that still held the window would keep its document too. */
      hr_wait_until (get_front_window () != front);
    }
  hr_driver_settle ();
}

HrDocument *
hr_driver_get_document (void)
{
  return hr_main_window_get_document (window);
}

HrSnapshot *
hr_driver_get_snapshot (void)
{
  return hr_document_get_snapshot (hr_driver_get_document ());
}
