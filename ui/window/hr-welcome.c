#include "ui/window/hr-welcome.h"

#include "ui/lesson/hr-gallery.h"
#include "ui/lesson/hr-lesson-list.h"
#include "ui/window/hr-header.h"
#include "ui/window/hr-settings.h"

#define MAX_ROWS 4
#define WIDTH 1260
#define LESSONS_WIDTH 360

static void
add_recent (GtkWidget *box)
{
  g_auto (GStrv) paths = hr_settings_dup_recent ();
  GtkWidget *list;

  if (paths[0] == NULL)
    return;
  gtk_widget_set_margin_top (hr_append (box, hr_line_label_new (_ ("Recent Files"), "heading")),
                             18);
  list = hr_append (box, hr_boxed_list_new ());
  hr_set_name (list, _ ("Recent files"));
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

static GtkWidget *
create_banner (void)
{
  GtkWidget *banner = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 12), *words;

  hr_append (banner, g_object_new (GTK_TYPE_IMAGE, "icon-name", HR_APP_ID, "pixel-size", 64, NULL));
  words = hr_append (banner,
                     g_object_new (GTK_TYPE_BOX, "orientation", GTK_ORIENTATION_VERTICAL, "spacing",
                                   2, "hexpand", TRUE, "valign", GTK_ALIGN_CENTER, NULL));
  hr_append (words, hr_text_label_new (_ ("See Where a Model’s Memory Goes"), "title-1"));
  hr_append (words,
             hr_text_label_new (_ ("Drop an ONNX model here, with or without its weights"), NULL));
  gtk_widget_set_valign (hr_append (banner, hr_text_button_new (_ ("Open a _Model…"), "win.open",
                                                                "pill suggested-action")),
                         GTK_ALIGN_CENTER);
  gtk_widget_set_valign (
      hr_append (banner, hr_text_button_new (_ ("_Try the Example"), "win.open-example", "pill")),
      GTK_ALIGN_CENTER);
  return banner;
}

static GtkWidget *
add_column (GtkWidget *columns, const char *heading, GtkWidget *child)
{
  GtkWidget *column = hr_append (columns, gtk_box_new (GTK_ORIENTATION_VERTICAL, 8));

  hr_append (column, hr_line_label_new (heading, "heading"));
  hr_append (column, child);
  return column;
}

GtkWidget *
hr_welcome_new (gboolean can_go_back)
{
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 22), *columns, *lessons;
  AdwHeaderBar *bar = ADW_HEADER_BAR (adw_header_bar_new ());

  adw_header_bar_pack_start (bar, hr_open_button_new ());
  adw_header_bar_pack_end (bar, hr_main_menu_button_new ());
  if (can_go_back)
    adw_header_bar_pack_start (
        bar, hr_icon_button_new ("go-previous-symbolic", _ ("Back to the Open Model"), "win.back"));
  hr_add_classes (hr_append (page, GTK_WIDGET (bar)), "flat");
  hr_add_classes (box, "welcome");
  hr_append (box, create_banner ());
  columns = hr_append (box, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 20));
  add_recent (add_column (columns, _ ("Examples"), hr_gallery_new ()));
  lessons = add_column (columns, _ ("Lessons"), hr_lesson_list_new ());
  g_object_set (lessons, "width-request", LESSONS_WIDTH, "hexpand", FALSE, NULL);
  gtk_widget_set_hexpand (gtk_widget_get_first_child (columns), TRUE);
  hr_append (page,
             hr_scroller_new (g_object_new (ADW_TYPE_CLAMP, "maximum-size", WIDTH,
                                            "tightening-threshold", WIDTH, "child", box, NULL)));
  return page;
}
