#include "ui/widgets/hr-widgets.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"

GtkWidget *
hr_text_label_new (const char *text, const char *classes)
{
  GtkWidget *label = g_object_new (GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "wrap", TRUE,
                                   "wrap-mode", PANGO_WRAP_WORD_CHAR, NULL);

  hr_add_classes (label, classes);
  return label;
}

void
hr_text_label_set (GtkWidget *label, const char *text)
{
  gtk_label_set_label (GTK_LABEL (label), text != NULL ? text : "");
  gtk_widget_set_visible (label, text != NULL);
}

GtkWidget *
hr_line_label_new (const char *text, const char *classes)
{
  GtkWidget *label =
      g_object_new (GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "hexpand", TRUE,
                    "single-line-mode", TRUE, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, NULL);

  hr_add_classes (label, classes);
  return label;
}

GtkWidget *
hr_text_button_new (const char *label, const char *action, const char *classes)
{
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "label", label, "use-underline", TRUE,
                                    "action-name", action, "valign", GTK_ALIGN_CENTER, NULL);

  hr_add_classes (button, classes);
  return button;
}

GtkWidget *
hr_icon_button_new (const char *icon, const char *name, const char *action)
{
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "icon-name", icon, "action-name", action,
                                    "valign", GTK_ALIGN_CENTER, "has-frame", FALSE, NULL);

  hr_describe (button, name);
  return button;
}

GtkWidget *
hr_card_new (void)
{
  GtkWidget *card = gtk_box_new (GTK_ORIENTATION_VERTICAL, 6);

  hr_add_classes (card, "card padded");
  return card;
}

GtkWidget *
hr_boxed_list_new (void)
{
  GtkWidget *list = g_object_new (GTK_TYPE_LIST_BOX, "selection-mode", GTK_SELECTION_NONE, NULL);

  hr_add_classes (list, "boxed-list compact");
  return list;
}

/* AdwActionRow's own "title-lines" makes GTK 4.8 mismeasure a title of one letter. */
static void
keep_title_to_one_line (GtkWidget *widget)
{
  if (GTK_IS_LABEL (widget) && gtk_widget_has_css_class (widget, "title"))
    g_object_set (widget, "wrap", FALSE, "ellipsize", PANGO_ELLIPSIZE_MIDDLE, "single-line-mode",
                  TRUE, NULL);
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    keep_title_to_one_line (child);
}

GtkWidget *
hr_row_new (const char *title, const char *subtitle)
{
  GtkWidget *row = g_object_new (ADW_TYPE_ACTION_ROW, "use-markup", FALSE, NULL);

  keep_title_to_one_line (row);
  adw_preferences_row_set_title (ADW_PREFERENCES_ROW (row), title);
  hr_row_set_subtitle (row, subtitle);
  return row;
}

void
hr_row_set_subtitle (GtkWidget *row, const char *subtitle)
{
  g_object_set (row, "subtitle", subtitle != NULL ? subtitle : "", NULL);
}

static int
read_count (GtkSpinButton *spin, double *value)
{
  double least, most;
  gint64 count;

  gtk_spin_button_get_range (spin, &least, &most);
  if (hr_parse_count (gtk_editable_get_text (GTK_EDITABLE (spin)), 0, G_MAXINT64, &count))
    *value = CLAMP ((double) count, least, most);
  else
    *value = gtk_spin_button_get_value (spin);
  g_object_set_data (G_OBJECT (spin), "typed",
                     *value != gtk_spin_button_get_value (spin) ? spin : NULL);
  return TRUE;
}

GtkWidget *
hr_count_spin_new (double least, double most)
{
  GtkWidget *spin = gtk_spin_button_new_with_range (least, most, 1);

  gtk_spin_button_set_numeric (GTK_SPIN_BUTTON (spin), FALSE);
  g_signal_connect (spin, "input", G_CALLBACK (read_count), NULL);
  return spin;
}

gboolean
hr_count_spin_was_typed (GtkSpinButton *spin)
{
  return g_object_steal_data (G_OBJECT (spin), "typed") != NULL;
}

GtkWidget *
hr_scroller_new (GtkWidget *child)
{
  GtkWidget *viewport = g_object_new (GTK_TYPE_VIEWPORT, "child", child, "scroll-to-focus", TRUE,
                                      "vscroll-policy", GTK_SCROLL_NATURAL, NULL);

  return g_object_new (GTK_TYPE_SCROLLED_WINDOW, "hscrollbar-policy", GTK_POLICY_NEVER, "vexpand",
                       TRUE, "child", viewport, NULL);
}

GtkWidget *
hr_append (gpointer box, GtkWidget *child)
{
  gtk_box_append (box, child);
  return child;
}

void
hr_list_box_clear (GtkWidget *list)
{
  GtkListBoxRow *row;

  while ((row = gtk_list_box_get_row_at_index (GTK_LIST_BOX (list), 0)) != NULL)
    gtk_list_box_remove (GTK_LIST_BOX (list), GTK_WIDGET (row));
}

void
hr_add_classes (GtkWidget *widget, const char *classes)
{
  g_auto (GStrv) names = g_strsplit (classes != NULL ? classes : "", " ", -1);

  for (guint i = 0; names[i] != NULL; i++)
    gtk_widget_add_css_class (widget, names[i]);
}

void
hr_set_class (GtkWidget *widget, const char *name, gboolean wanted)
{
  if (wanted)
    gtk_widget_add_css_class (widget, name);
  else
    gtk_widget_remove_css_class (widget, name);
}

void
hr_set_name (GtkWidget *widget, const char *name)
{
  /* A new name restyles the widget. */
  if (g_strcmp0 (gtk_widget_get_name (widget), name) == 0)
    return;
  gtk_accessible_update_property (GTK_ACCESSIBLE (widget), GTK_ACCESSIBLE_PROPERTY_LABEL, name, -1);
  /* GTK cannot give the accessible name back; tests and the inspector find widgets by this one. */
  gtk_widget_set_name (widget, name);
}

void
hr_describe (GtkWidget *widget, const char *name)
{
  hr_set_name (widget, name);
  if (g_strcmp0 (gtk_widget_get_tooltip_text (widget), name) != 0)
    gtk_widget_set_tooltip_text (widget, name);
}

void
hr_set_index (gpointer object, guint index)
{
  g_object_set_data (object, "index", GUINT_TO_POINTER (index));
}

guint
hr_get_index (gpointer object)
{
  return GPOINTER_TO_UINT (g_object_get_data (object, "index"));
}

static gboolean
scroll_when_laid_out (GtkWidget *bottom, GdkFrameClock *clock, gpointer top)
{
  GtkWidget *viewport = gtk_widget_get_ancestor (bottom, GTK_TYPE_VIEWPORT);
  GtkWidget *content = viewport != NULL ? gtk_viewport_get_child (GTK_VIEWPORT (viewport)) : NULL;
  graphene_rect_t upper, lower;

  /* Ticks come before a frame's layout, so the second is the first to know. */
  if (g_object_steal_data (G_OBJECT (bottom), "scroll-waits") != NULL)
    return G_SOURCE_CONTINUE;
  if (content != NULL && gtk_widget_compute_bounds (top, content, &upper) &&
      gtk_widget_compute_bounds (bottom, content, &lower))
    gtk_adjustment_clamp_page (gtk_scrollable_get_vadjustment (GTK_SCROLLABLE (viewport)),
                               upper.origin.y, lower.origin.y + lower.size.height + 24);
  return G_SOURCE_REMOVE;
}

void
hr_scroll_to (GtkWidget *top, GtkWidget *bottom)
{
  g_object_set_data (G_OBJECT (bottom), "scroll-waits", bottom);
  if (top == bottom)
    gtk_widget_add_tick_callback (bottom, scroll_when_laid_out, top, NULL);
  else
    gtk_widget_add_tick_callback (bottom, scroll_when_laid_out, g_object_ref (top), g_object_unref);
}

GtkWidget *
hr_button_row_new (void)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);

  hr_add_classes (row, "linked");
  return row;
}

GtkWidget *
hr_button_row_add (GtkWidget *row, const char *label, const char *tooltip, GCallback clicked,
                   gpointer data)
{
  GtkWidget *button = hr_append (row, hr_text_button_new (label, NULL, "small"));

  g_object_set (button, "hexpand", TRUE, "tooltip-text", tooltip, NULL);
  if (clicked != NULL)
    g_signal_connect_swapped (button, "clicked", clicked, data);
  return button;
}

void
hr_text_label_take (GtkWidget *label, char *text)
{
  hr_text_label_set (label, text);
  g_free (text);
}

void
hr_button_let_shrink (GtkWidget *button)
{
  gtk_label_set_ellipsize (GTK_LABEL (gtk_button_get_child (GTK_BUTTON (button))),
                           PANGO_ELLIPSIZE_END);
}

void
hr_class_set_template (gpointer klass, const char *path, const HrChildName *children)
{
  g_autofree char *resource = g_strconcat ("/headroom/", path, NULL);

  gtk_widget_class_set_template_from_resource (klass, resource);
  for (; children->name != NULL; children++)
    gtk_widget_class_bind_template_child_full (klass, children->name, FALSE, children->offset);
}

void
hr_more_button_set (GtkWidget *button, guint count)
{
  g_autofree char *label = g_strdup_printf (ngettext ("%u More…", "%u More…", count), count);

  gtk_button_set_label (GTK_BUTTON (button), label);
  gtk_widget_set_visible (button, count > 0);
}
