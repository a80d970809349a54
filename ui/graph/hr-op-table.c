#include "ui/graph/hr-op-table.h"

#include "ui/graph/hr-navigator.h"
#include "ui/graph/hr-row-list.h"
#include "ui/graph/hr-tally.h"

static const struct
{
  const char *title, *tooltip;
  int width;
} columns[HR_N_TALLY_COLUMNS] = {
  { N_ ("Name"), N_ ("Sort in the model’s order"), 100 },
  { N_ ("Ops"), N_ ("Sort by the number of ops"), 56 },
  { N_ ("Largest Tensor"), N_ ("Sort by the most that one op makes"), 140 },
  { N_ ("Peak"), N_ ("Sort by the most that is alive while it runs"), 140 },
  { N_ ("FLOPs"), N_ ("Sort by the amount of arithmetic"), 74 },
  { N_ ("Weights"), N_ ("Sort by the size of the weights that it reads"), 88 },
};

struct _HrOpTable
{
  HrPane pane;
  HrNavigator *navigator;
  HrFigures *figures; /* what the rows were made from, or NULL */
  GArray *tally;
  HrTallyKind kind;
  HrTallyColumn column;
  gboolean falling;
  HrRowList *rows;
  GtkWidget *headers[HR_N_TALLY_COLUMNS];
};

G_DEFINE_FINAL_TYPE (HrOpTable, hr_op_table, HR_TYPE_PANE)

#define ROW(self, position) (&g_array_index ((self)->tally, HrTallyRow, position))

static gboolean
is_current (HrOpTable *self)
{
  return self->figures != NULL &&
         self->figures == hr_navigator_get_diagram (self->navigator)->figures;
}

static guint
find_row (HrOpTable *self, guint entry)
{
  const HrOutline *outline = self->figures->outline;

  if (entry != HR_NONE && self->kind == HR_TALLY_MODULES &&
      !hr_outline_entry_is_group (hr_outline_get_entry (outline, entry)))
    entry = hr_outline_get_entry (outline, entry)->parent;
  for (guint i = 0; i < self->tally->len && entry != HR_NONE; i++)
    if (ROW (self, i)->entry == entry ||
        (self->kind == HR_TALLY_OP_TYPES &&
         g_str_equal (hr_outline_get_entry (outline, entry)->label,
                      hr_outline_get_entry (outline, ROW (self, i)->entry)->label)))
      return i;
  return HR_NONE;
}

static guint
find_selected_row (HrOpTable *self)
{
  guint count;
  const guint *nodes = hr_selection_get_nodes (self->pane.selection, &count);

  if (self->kind == HR_TALLY_OP_TYPES && count > 0)
    return find_row (self, hr_outline_find_node (self->figures->outline, nodes[0]));
  return find_row (self, hr_navigator_get_selected (self->navigator, NULL));
}

static void
mark_rows (HrOpTable *self)
{
  if (is_current (self) && gtk_widget_get_mapped (GTK_WIDGET (self)))
    hr_row_list_set_marks (self->rows, find_selected_row (self),
                           find_row (self, hr_navigator_get_hovered (self->navigator)));
}

static void
refill (HrOpTable *self)
{
  const HrDiagram *diagram = hr_navigator_get_diagram (self->navigator);

  for (HrTallyColumn i = 0; i < HR_N_TALLY_COLUMNS; i++)
    {
      g_autofree char *title = g_strconcat (_ (columns[i].title),
                                            i != self->column ? ""
                                            : self->falling   ? " ▾"
                                                              : " ▴",
                                            NULL);

      gtk_label_set_text (GTK_LABEL (gtk_button_get_child (GTK_BUTTON (self->headers[i]))), title);
    }
  if (diagram == NULL || !gtk_widget_get_mapped (GTK_WIDGET (self)))
    return;
  g_clear_pointer (&self->figures, hr_figures_unref);
  g_clear_pointer (&self->tally, g_array_unref);
  self->figures = hr_figures_ref (diagram->figures);
  self->tally = hr_tally_new (self->figures, self->kind, self->column, self->falling);
  hr_row_list_set_count (self->rows, self->tally->len);
  mark_rows (self);
}

static void
diagram_changed (HrOpTable *self)
{
  if (!is_current (self))
    refill (self);
}

static GtkWidget *
new_cell (HrTallyColumn column)
{
  return g_object_new (GTK_TYPE_LABEL, "xalign", column == HR_TALLY_NAME ? 0.0 : 1.0, "hexpand",
                       column == HR_TALLY_NAME, "width-request", columns[column].width, "ellipsize",
                       PANGO_ELLIPSIZE_START, "max-width-chars", 1, "single-line-mode", TRUE, NULL);
}

static GtkWidget *
create_row (gpointer owner)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0);

  for (HrTallyColumn i = 0; i < HR_N_TALLY_COLUMNS; i++)
    gtk_widget_add_css_class (hr_append (row, new_cell (i)), "numeric");
  return row;
}

static void
fill_row (gpointer owner, GtkWidget *row, guint position)
{
  HrOpTable *self = owner;
  GtkWidget *cell = gtk_widget_get_first_child (row);

  for (HrTallyColumn i = 0; i < HR_N_TALLY_COLUMNS; i++, cell = gtk_widget_get_next_sibling (cell))
    {
      g_autofree char *text =
          hr_tally_dup_cell (self->figures, self->kind, ROW (self, position), i);

      gtk_label_set_text (GTK_LABEL (cell), text);
    }
}

/* A type stands for all of its ops. */
static void
choose_row (gpointer owner, guint position)
{
  HrOpTable *self = owner;
  const HrOutline *outline = self->figures->outline;
  const char *type = hr_outline_get_entry (outline, ROW (self, position)->entry)->label;
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  if (self->kind != HR_TALLY_OP_TYPES)
    {
      hr_navigator_select (self->navigator, ROW (self, position)->entry);
      hr_selection_reveal (self->pane.selection);
      return;
    }
  for (guint i = 1; i < hr_outline_get_n_entries (outline); i++)
    if (hr_outline_get_entry (outline, i)->kind == HR_ENTRY_OP &&
        g_str_equal (hr_outline_get_entry (outline, i)->label, type))
      g_array_append_val (nodes, hr_outline_get_entry (outline, i)->id);
  hr_navigator_select_nodes (self->navigator, (guint *) nodes->data, nodes->len);
}

static void
hover_row (gpointer owner, guint position)
{
  HrOpTable *self = owner;

  if (is_current (self))
    hr_navigator_hover (self->navigator, position != HR_NONE && self->kind != HR_TALLY_OP_TYPES
                                             ? ROW (self, position)->entry
                                             : HR_NONE);
}

static void
header_clicked (HrOpTable *self, GtkWidget *header)
{
  HrTallyColumn column = hr_get_index (header);

  self->falling = column == self->column ? !self->falling : column != HR_TALLY_NAME;
  self->column = column;
  refill (self);
  hr_row_list_scroll_to_top (self->rows);
}

static void
kind_toggled (HrOpTable *self, GtkToggleButton *button)
{
  if (!gtk_toggle_button_get_active (button))
    return;
  self->kind = hr_get_index (button);
  refill (self);
}

static void
build (HrPane *pane)
{
  static const HrRowListSource source = { create_row, fill_row, choose_row, hover_row };
  static const char *const kinds[HR_N_TALLY_KINDS] = { N_ ("By Module"), N_ ("By Op"),
                                                       N_ ("By Op Type") };
  HrOpTable *self = HR_OP_TABLE (pane);
  GtkWidget *choice = hr_append (self, g_object_new (GTK_TYPE_BOX, "halign", GTK_ALIGN_START,
                                                     "margin-top", 6, "margin-start", 8, NULL));
  GtkWidget *header = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 0));

  gtk_box_set_spacing (GTK_BOX (self), 2);
  hr_add_classes (GTK_WIDGET (self), "view op-table");
  gtk_widget_add_css_class (choice, "linked");
  gtk_widget_add_css_class (header, "headers");
  for (HrTallyKind i = 0; i < HR_N_TALLY_KINDS; i++)
    {
      GtkWidget *button = g_object_new (GTK_TYPE_TOGGLE_BUTTON, "label", _ (kinds[i]), "active",
                                        i == 0, "group", gtk_widget_get_first_child (choice), NULL);

      hr_set_index (hr_append (choice, button), i);
      g_signal_connect_swapped (button, "toggled", G_CALLBACK (kind_toggled), self);
    }
  for (HrTallyColumn i = 0; i < HR_N_TALLY_COLUMNS; i++)
    {
      self->headers[i] =
          hr_append (header, g_object_new (GTK_TYPE_BUTTON, "child", new_cell (i), "has-frame",
                                           FALSE, "tooltip-text", _ (columns[i].tooltip), NULL));
      hr_set_index (self->headers[i], i);
      g_signal_connect_swapped (self->headers[i], "clicked", G_CALLBACK (header_clicked), self);
    }
  self->rows = HR_ROW_LIST (hr_row_list_new (&source, self));

  hr_set_name (GTK_WIDGET (self->rows), _ ("Table of costs"));
  hr_append (self, hr_row_list_wrap (self->rows));

  self->navigator = hr_navigator_get (pane->document);
  g_signal_connect_swapped (self->navigator, "changed", G_CALLBACK (diagram_changed), self);
  g_signal_connect_swapped (self->navigator, "marks-changed", G_CALLBACK (mark_rows), self);
  g_signal_connect_after (self, "map", G_CALLBACK (refill), NULL);
}

static void
hr_op_table_dispose (GObject *object)
{
  HrOpTable *self = HR_OP_TABLE (object);

  g_signal_handlers_disconnect_by_data (self->navigator, self);
  G_OBJECT_CLASS (hr_op_table_parent_class)->dispose (object);
  g_clear_pointer (&self->figures, hr_figures_unref);
  g_clear_pointer (&self->tally, g_array_unref);
}

static void
hr_op_table_class_init (HrOpTableClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_op_table_dispose;
  HR_PANE_CLASS (klass)->build = build;
}

static void
hr_op_table_init (HrOpTable *self)
{
  self->column = HR_TALLY_PEAK;
  self->falling = TRUE;
}

GtkWidget *
hr_op_table_new (HrDocument *document)
{
  return hr_pane_new (HR_TYPE_OP_TABLE, document);
}
