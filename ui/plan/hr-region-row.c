#include "ui/plan/hr-region-row.h"

#include "engine/base/hr-error.h"
#include "ui/widgets/hr-widgets.h"

#define INDENT 12

struct _HrRegionRow
{
  GtkListBoxRow parent_instance;
  GtkWidget *toggle, *title, *subtitle, *cost, *lines;
};

G_DEFINE_FINAL_TYPE (HrRegionRow, hr_region_row, GTK_TYPE_LIST_BOX_ROW)

GtkCheckButton *
hr_region_row_get_switch (HrRegionRow *self)
{
  return GTK_CHECK_BUTTON (self->toggle);
}

void
hr_region_row_show (HrRegionRow *self, const HrRegionGroup *group)
{
  g_autoptr (GArray) lines = hr_region_group_list_lines (group);
  g_autofree char *title = hr_region_group_dup_title (group),
                  *name = g_strdup_printf (_ ("Use %s"), title);

  hr_text_label_set (self->title, title);
  hr_text_label_take (self->subtitle, hr_region_group_dup_subtitle (group));
  hr_text_label_set (self->cost, "…");
  hr_describe (self->toggle, name);
  gtk_check_button_set_active (GTK_CHECK_BUTTON (self->toggle), hr_region_group_is_enabled (group));
  while (gtk_widget_get_first_child (self->lines) != NULL)
    gtk_box_remove (GTK_BOX (self->lines), gtk_widget_get_first_child (self->lines));
  for (guint i = 0; i < lines->len; i++)
    {
      const HrLoopLine *line = &g_array_index (lines, HrLoopLine, i);
      GtkWidget *box =
          hr_append (self->lines, g_object_new (GTK_TYPE_BOX, "spacing", 4, "margin-start",
                                                INDENT * (int) (line->depth + 1), NULL));

      hr_add_classes (hr_append (box, g_object_new (GTK_TYPE_LABEL, "label", "└", "accessible-role",
                                                    GTK_ACCESSIBLE_ROLE_PRESENTATION, NULL)),
                      "caption dim-label");
      gtk_widget_set_hexpand (hr_append (box, hr_text_label_new (line->text, "caption")), TRUE);
      hr_add_classes (hr_append (box, gtk_label_new ("")), "caption numeric dim-label");
    }
}

void
hr_region_row_show_costs (HrRegionRow *self, const GPtrArray *costs)
{
  GtkWidget *line = gtk_widget_get_first_child (self->lines);

  hr_text_label_set (self->cost, costs->pdata[0]);
  for (guint i = 1; i < costs->len && line != NULL; i++, line = gtk_widget_get_next_sibling (line))
    hr_text_label_set (gtk_widget_get_last_child (line), costs->pdata[i]);
}

static void
hr_region_row_class_init (HrRegionRowClass *klass)
{
  static const HrChildName children[] = {
    HR_CHILD_NAME (HrRegionRow, toggle),   HR_CHILD_NAME (HrRegionRow, title),
    HR_CHILD_NAME (HrRegionRow, subtitle), HR_CHILD_NAME (HrRegionRow, cost),
    HR_CHILD_NAME (HrRegionRow, lines),    { NULL }
  };

  hr_class_set_template (klass, "plan/hr-region-row.ui", children);
}

static void
hr_region_row_init (HrRegionRow *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
