#include "ui/widgets/hr-dialogs.h"
#include "ui/widgets/hr-magnifier.h"
#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-warm-up.h"
#include "ui/window/hr-help.h"
#include "ui/window/hr-main-window-private.h"
#include "ui/window/hr-settings.h"
#include "ui/window/hr-shortcuts.h"
#include "ui/window/hr-welcome.h"

G_DEFINE_FINAL_TYPE (HrMainWindow, hr_main_window, ADW_TYPE_APPLICATION_WINDOW)

HrDocument *
hr_main_window_get_document (HrMainWindow *self)
{
  return self->document;
}

gboolean
hr_main_window_is_preparing (HrMainWindow *self)
{
  return self->warm_up != 0;
}

static void
forget_document (HrMainWindow *self)
{
  g_clear_handle_id (&self->warm_up, g_source_remove);
  g_clear_pointer (&self->lesson, hr_lesson_unref);
  gtk_widget_insert_action_group (GTK_WIDGET (self), "doc", NULL);
  g_clear_pointer (&self->recovery, hr_recovery_free);
  g_clear_pointer (&self->model_watch, hr_file_watch_free);
  g_clear_pointer (&self->plan_watch, hr_file_watch_free);
  g_clear_object (&self->document);
  self->plan_changed = FALSE;
}

static void
remove_page (HrMainWindow *self, const char *name)
{
  if (gtk_stack_get_child_by_name (self->pages, name) != NULL)
    gtk_stack_remove (self->pages, gtk_stack_get_child_by_name (self->pages, name));
}

/* It is made anew each time, since progress and recent files change. */
static void
show_welcome (GSimpleAction *action, GVariant *unused, gpointer data)
{
  HrMainWindow *self = data;

  if (g_strcmp0 (gtk_stack_get_visible_child_name (self->pages), "welcome") == 0)
    return;
  gtk_window_set_focus (GTK_WINDOW (self), NULL);
  remove_page (self, "welcome");
  gtk_stack_add_named (self->pages, hr_welcome_new (self->workspace != NULL), "welcome");
  gtk_stack_set_visible_child_name (self->pages, "welcome");
  /* Keys must not reach a document that is out of sight. */
  gtk_widget_insert_action_group (GTK_WIDGET (self), "doc", NULL);
}

void
hr_main_window_show_current_page (HrMainWindow *self)
{
  if (self->workspace == NULL)
    {
      show_welcome (NULL, NULL, self);
      return;
    }
  gtk_widget_insert_action_group (GTK_WIDGET (self), "doc",
                                  hr_workspace_get_actions (self->workspace));
  gtk_stack_set_visible_child_name (self->pages, "workspace");
}

static void
go_back (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_main_window_show_current_page (self);
}

static void
follow_theme (GtkWidget *self)
{
  gboolean is_presenting = hr_theme_is_presenting ();

  if (is_presenting != gtk_widget_has_css_class (self, "presenting"))
    g_object_set (self, "fullscreened", is_presenting, NULL);
  hr_set_class (self, "presenting", is_presenting);
  hr_set_class (self, "on-black", hr_theme_get_palette ()->dark);
}

static void
show_workspace (gpointer data)
{
  HrMainWindow *self = data;
  g_autofree char *name =
      g_filename_display_basename (hr_model_get_path (hr_document_get_model (self->document)));

  self->warm_up = 0;
  hr_main_window_show_current_page (self);
  gtk_widget_activate_action (GTK_WIDGET (self), "doc.focus-view", NULL);
  if (self->lesson != NULL)
    hr_workspace_start_lesson (self->workspace, self->lesson);
  gtk_window_set_title (GTK_WINDOW (self), name);
}

void
hr_main_window_set_document (HrMainWindow *self, HrDocument *document)
{
  static const char *const document_actions[] = { "save", "save-as", "reload" };

  gtk_window_set_focus (GTK_WINDOW (self), NULL);
  forget_document (self);
  hr_worker_abandon (self->saver);
  /* This makes GTK 4.8 drop a closed menu that it takes the pointer to be on, and would crash on.
   */
  if (self->workspace != NULL)
    gtk_widget_set_sensitive (GTK_WIDGET (self->workspace), FALSE);
  self->workspace = NULL;
  remove_page (self, "workspace");
  remove_page (self, "welcome");
  self->document = document;
  for (guint i = 0; i < G_N_ELEMENTS (document_actions); i++)
    g_simple_action_set_enabled (
        G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self), document_actions[i])),
        document != NULL);
  if (document != NULL)
    {
      self->workspace = HR_WORKSPACE (hr_pane_new (HR_TYPE_WORKSPACE, document));
      self->recovery = hr_recovery_new (document);
      gtk_stack_add_named (self->pages, GTK_WIDGET (self->workspace), "workspace");
      self->warm_up = hr_warm_up (GTK_WIDGET (self->workspace), show_workspace, self);
    }
}

static gboolean
on_drop (HrMainWindow *self, const GValue *value)
{
  GFile *file = g_value_get_object (value);
  g_autofree char *path = file != NULL ? g_file_get_path (file) : NULL;

  if (path != NULL)
    hr_main_window_open (self, hr_open_request_new (path));
  else
    hr_show_message (GTK_WIDGET (self), _ ("Cannot Open This File"),
                     _ ("Download it first, and then drop the file here."));
  return path != NULL;
}

static void
set_style (GSimpleAction *action, GVariant *scheme, gpointer self)
{
  adw_style_manager_set_color_scheme (adw_style_manager_get_default (),
                                      g_variant_get_int32 (scheme));
  g_simple_action_set_state (action, scheme);
  if (gtk_widget_get_mapped (self))
    g_settings_set_enum (hr_settings_get (), "style", g_variant_get_int32 (scheme));
}

static void
show_shortcuts (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_shortcuts_show (self);
}

static void
show_help (GSimpleAction *action, GVariant *unused, gpointer self)
{
  hr_help_show (self);
}

static void
show_about (GSimpleAction *action, GVariant *unused, gpointer self)
{
  adw_show_about_window (
      self, "application-name", _ ("Headroom"), "application-icon", HR_APP_ID, "version",
      HR_VERSION, "license-type", GTK_LICENSE_APACHE_2_0, "comments",
      _ ("See where a neural network’s memory goes, make it fit, and confirm that it worked."),
      "translator-credits",
      _ ("The translations are model-made, and no native speaker has reviewed them."), NULL);
}

static gboolean
hr_main_window_close_request (GtkWindow *window)
{
  int width, height;

  if (hr_main_window_ask_before_closing (HR_MAIN_WINDOW (window)))
    return TRUE;
  gtk_window_get_default_size (window, &width, &height);
  g_settings_set (hr_settings_get (), "window-size", "(ii)", width, height);
  g_settings_set_boolean (hr_settings_get (), "window-maximized", gtk_window_is_maximized (window));
  return GTK_WINDOW_CLASS (hr_main_window_parent_class)->close_request (window);
}

static void
hr_main_window_dispose (GObject *object)
{
  HrMainWindow *self = HR_MAIN_WINDOW (object);

  forget_document (self);
  g_clear_pointer (&self->saver, hr_worker_free);
  g_clear_pointer (&self->next_request, hr_open_request_free);
  g_clear_pointer (&self->orphan, hr_orphan_free);
  G_OBJECT_CLASS (hr_main_window_parent_class)->dispose (object);
}

static void
hr_main_window_class_init (HrMainWindowClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_main_window_dispose;
  GTK_WINDOW_CLASS (klass)->close_request = hr_main_window_close_request;
}

static GtkWidget *
create_opening_page (HrMainWindow *self)
{
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);

  self->opener = hr_job_bar_new (self);
  g_object_set (self->opener, "halign", GTK_ALIGN_CENTER, "valign", GTK_ALIGN_CENTER, "vexpand",
                TRUE, "width-request", 420, NULL);
  hr_add_classes (GTK_WIDGET (self->opener), "card");
  hr_add_classes (hr_append (page, adw_header_bar_new ()), "flat");
  hr_append (page, GTK_WIDGET (self->opener));
  return page;
}

static void
hr_main_window_init (HrMainWindow *self)
{
  static const GActionEntry entries[] = {
    { "style", NULL, "i", "0", set_style }, { "gallery", show_welcome }, { "back", go_back },
    { "shortcuts", show_shortcuts },        { "help", show_help },       { "about", show_about }
  };
  GtkDropTarget *drop = gtk_drop_target_new (G_TYPE_FILE, GDK_ACTION_COPY);

  self->saver = hr_worker_new (self);
  self->pages = g_object_new (GTK_TYPE_STACK, "hhomogeneous", FALSE, "vhomogeneous", FALSE, NULL);
  gtk_stack_add_named (self->pages, create_opening_page (self), "opening");
  adw_application_window_set_content (ADW_APPLICATION_WINDOW (self),
                                      g_object_new (ADW_TYPE_TOAST_OVERLAY, "child",
                                                    hr_magnifier_new (GTK_WIDGET (self->pages)),
                                                    NULL));
  g_action_map_add_action (G_ACTION_MAP (self), hr_theme_get_presenting_action ());
  hr_theme_watch (GTK_WIDGET (self), follow_theme);
  g_action_map_add_action_entries (G_ACTION_MAP (self), entries, G_N_ELEMENTS (entries), self);
  hr_main_window_add_file_actions (self);
  g_signal_connect_swapped (drop, "drop", G_CALLBACK (on_drop), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (drop));
}

static void
restore_size (GtkWindow *window)
{
  g_autoptr (GdkMonitor) monitor =
      g_list_model_get_item (gdk_display_get_monitors (gdk_display_get_default ()), 0);
  GdkRectangle screen = { 0, 0, G_MAXINT, G_MAXINT };
  int width, height;

  g_settings_get (hr_settings_get (), "window-size", "(ii)", &width, &height);
  if (monitor != NULL)
    gdk_monitor_get_geometry (monitor, &screen);
  gtk_window_set_default_size (window, CLAMP (width, 360, screen.width),
                               CLAMP (height, 300, screen.height));
  if (g_settings_get_boolean (hr_settings_get (), "window-maximized"))
    gtk_window_maximize (window);
}

HrMainWindow *
hr_main_window_new (GtkApplication *application, HrOpenRequest *request)
{
  HrMainWindow *self = g_object_new (HR_TYPE_MAIN_WINDOW, "application", application, "title",
                                     _ ("Headroom"), "icon-name", HR_APP_ID, NULL);
  int style = g_settings_get_enum (hr_settings_get (), "style");

  hr_main_window_set_document (self, NULL);
  if (request != NULL)
    hr_main_window_open (self, request);
  else
    hr_main_window_show_current_page (self);
  if (style != ADW_COLOR_SCHEME_DEFAULT)
    g_action_group_change_action_state (G_ACTION_GROUP (self), "style",
                                        g_variant_new_int32 (style));
  hr_shortcuts_install (GTK_APPLICATION_WINDOW (self));
  hr_set_class (GTK_WIDGET (self), "opaque-popups",
                !gdk_display_is_composited (gdk_display_get_default ()));
  restore_size (GTK_WINDOW (self));
  gtk_window_present (GTK_WINDOW (self));
  if (request == NULL)
    hr_main_window_offer_recovery (self);
  return self;
}
