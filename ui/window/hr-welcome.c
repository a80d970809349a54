#include "ui/window/hr-welcome.h"

#include "ui/window/hr-header.h"
#include "ui/window/hr-settings.h"

#define MAX_ROWS 4

static void
add_recent (GtkWidget *box)
{
  g_auto (GStrv) paths = hr_settings_dup_recent ();
  GtkWidget *list;

  if (paths[0] == NULL)
    return;
  gtk_widget_set_margin_top (hr_append (box, hr_line_label_new (_("Recent Files"), "heading")),
                                        18);
  list = hr_append (box, hr_boxed_list_new ());
  hr_set_name (list, _("Recent files"));
  for (guint i = 0; paths[i] != NULL && i < MAX_ROWS; i++)
    {
      g_autofree char *name = g_filename_display_basename (paths[i]),
                      *folder = g_path_get_dirname (paths[i]);
      g_autofree char *place = g_filename_display_name (folder);
      GtkWidget *row = hr_row_new (name, place);

      g_object_set (row, "activatable", TRUE, "action-target", g_variant_new_bytestring (paths[i]),
                    "action-name", "win.open-path", NULL);
      adw_action_row_add_suffix (ADW_ACTION_ROW (row),
                                 gtk_image_new_from_icon_name ("go-next-symbolic"));
      gtk_list_box_append (GTK_LIST_BOX (list), row);
    }
}

GtkWidget *
hr_welcome_new (void)
{
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0),
            *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 10);
  GtkWidget *buttons = hr_append (box, g_object_new (GTK_TYPE_BOX, "spacing", 12, "halign",
                                                     GTK_ALIGN_CENTER, "homogeneous", TRUE, NULL));

  hr_append (buttons,
             hr_text_button_new (_("Open a _Model…"), "win.open", "pill suggested-action"));
  hr_append (buttons, hr_text_button_new (_("_Try the Example"), "win.open-example", "pill"));
  add_recent (box);
  hr_add_classes (hr_append (page, GTK_WIDGET (hr_header_new ())), "flat");
  hr_append (page, g_object_new (
                       ADW_TYPE_STATUS_PAGE, "icon-name", HR_APP_ID, "title",
                       _("See Where a Model’s Memory Goes"), "description",
                          _("Drop an ONNX model here, with or without its weights"), "child",
                             g_object_new (ADW_TYPE_CLAMP, "maximum-size", 440, "child", box, NULL),
                             "vexpand", TRUE, NULL));
  return page;
}
