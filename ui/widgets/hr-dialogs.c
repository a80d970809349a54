#include "ui/widgets/hr-dialogs.h"

#include "engine/platform/hr-folders.h"

#include <string.h>

static void
forget_toast (GObject *overlay)
{
  g_object_set_data (overlay, "toast", NULL);
}

void
hr_show_toast (GtkWidget *widget, const char *text, const char *button, const char *action)
{
  GtkWidget *overlay =
      adw_application_window_get_content (ADW_APPLICATION_WINDOW (gtk_widget_get_root (widget)));
  g_autofree char *markup = g_markup_escape_text (text, -1);
  AdwToast *toast = g_object_new (ADW_TYPE_TOAST, "title", markup, "button-label", button,
                                  "action-name", action, "timeout", button != NULL ? 6 : 3, NULL);
  AdwToast *earlier = g_object_get_data (G_OBJECT (overlay), "toast");

  /* Only the newest is still true. */
  if (earlier != NULL)
    adw_toast_dismiss (earlier);
  g_object_set_data (G_OBJECT (overlay), "toast", toast);
  g_signal_connect_object (toast, "dismissed", G_CALLBACK (forget_toast), overlay,
                           G_CONNECT_SWAPPED);
  adw_toast_overlay_add_toast (ADW_TOAST_OVERLAY (overlay), toast);
}

void
hr_show_message (GtkWidget *widget, const char *heading, const char *body)
{
  g_autofree char *text = g_utf8_make_valid (body, -1);
  GtkWidget *dialog =
      adw_message_dialog_new (GTK_WINDOW (gtk_widget_get_root (widget)), heading, text);

  adw_message_dialog_add_response (ADW_MESSAGE_DIALOG (dialog), "close", _ ("_Close"));
  adw_message_dialog_set_default_response (ADW_MESSAGE_DIALOG (dialog), "close");
  gtk_window_present (GTK_WINDOW (dialog));
}

void
hr_show_error (GtkWidget *widget, const char *heading, const GError *error)
{
  if (!g_error_matches (error, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    hr_show_message (widget, heading, error->message);
}

typedef struct
{
  GtkWidget *widget;
  HrFileFunc chosen;
  gconstpointer data;
} Choice;

static void
on_file_response (GtkNativeDialog *dialog, int response, Choice *choice)
{
  g_autoptr (GFile) file = response == GTK_RESPONSE_ACCEPT
                               ? gtk_file_chooser_get_file (GTK_FILE_CHOOSER (dialog))
                               : NULL;
  g_autofree char *path = file != NULL ? g_file_get_path (file) : NULL;

  if (gtk_widget_get_mapped (choice->widget))
    {
      if (file != NULL && path == NULL)
        hr_show_message (choice->widget, _ ("Cannot Use This Place"),
                         _ ("Choose a file on this computer."));
      choice->chosen (choice->widget, path, choice->data);
    }
  g_object_unref (choice->widget);
  g_free (choice);
  g_object_unref (dialog);
}

static void
add_filter (GtkFileChooser *chooser, const char *kind, const char *patterns)
{
  g_autoptr (GtkFileFilter) filter = gtk_file_filter_new ();
  g_auto (GStrv) list = g_strsplit (patterns, " ", -1);

  gtk_file_filter_set_name (filter, kind);
  for (guint i = 0; list[i] != NULL; i++)
    gtk_file_filter_add_pattern (filter, list[i]);
  gtk_file_chooser_add_filter (chooser, filter);
}

/* The examples lie among the program's own data, which is no place for a person's files. */
static GFile *
choose_folder (const char *beside)
{
  g_autofree char *data_path = hr_folder_dup_path (HR_FOLDER_DATA, NULL);
  g_autoptr (GFile) file = g_file_new_for_path (beside), data = g_file_new_for_path (data_path);

  return g_file_has_prefix (file, data) ? g_file_new_for_path (g_get_home_dir ())
                                        : g_file_get_parent (file);
}

void
hr_choose_file (GtkWidget *widget, const HrFileRequest *request, HrFileFunc chosen,
                gconstpointer data)
{
  GtkFileChooserNative *dialog = gtk_file_chooser_native_new (
      request->title, GTK_WINDOW (gtk_widget_get_root (widget)),
      request->name != NULL ? GTK_FILE_CHOOSER_ACTION_SAVE : GTK_FILE_CHOOSER_ACTION_OPEN, NULL,
      NULL);
  GtkFileChooser *chooser = GTK_FILE_CHOOSER (dialog);
  g_autoptr (GFile) folder = request->beside != NULL ? choose_folder (request->beside) : NULL;
  Choice *choice = g_new (Choice, 1);

  *choice = (Choice){ g_object_ref (widget), chosen, data };
  add_filter (chooser, request->kind, request->patterns);
  add_filter (chooser, _ ("All Files"), "*");
  if (folder != NULL)
    gtk_file_chooser_set_current_folder (chooser, folder, NULL);
  if (request->name != NULL)
    gtk_file_chooser_set_current_name (chooser, request->name);
  g_signal_connect (dialog, "response", G_CALLBACK (on_file_response), choice);
  gtk_native_dialog_set_modal (GTK_NATIVE_DIALOG (dialog), TRUE);
  gtk_native_dialog_show (GTK_NATIVE_DIALOG (dialog));
}

char *
hr_path_dup_stem (const char *path)
{
  char *name = g_filename_display_basename (path);
  char *dot = strrchr (name, '.');

  if (dot != NULL && dot != name)
    *dot = '\0';
  return name;
}

gboolean
hr_check_not_overwriting (GtkWidget *widget, const char *chosen, const char *named)
{
  g_autofree char *name = NULL, *text = NULL;

  if (g_str_equal (chosen, named) || !g_file_test (named, G_FILE_TEST_EXISTS))
    return TRUE;
  name = g_filename_display_basename (named);
  text = g_strdup_printf (_ ("“%s” already exists. To replace it, choose it by its whole name."),
                          name);
  hr_show_message (widget, _ ("Nothing Was Written"), text);
  return FALSE;
}
