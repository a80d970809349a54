#include "ui/graph/hr-module-list.h"

#include "engine/base/hr-units.h"
#include "ui/document/hr-worker.h"
#include "ui/draw/hr-text.h"
#include "ui/graph/hr-find.h"
#include "ui/graph/hr-navigator.h"
#include "ui/graph/hr-row-list.h"
#include "ui/widgets/hr-theme.h"

#define INDENT 12
#define MAX_INDENTS 6

struct _HrModuleList
{
  HrPane pane;
  HrNavigator *navigator;
  HrFigures *figures;        /* NULL at first */
  guint8 *expanded;          /* by entry */
  guint followed;            /* the selected entry that the tree was last expanded to */
  GArray *modules, *matches; /* guint: the entries that each list shows */
  HrRowList *module_rows, *match_rows;
  GtkWidget *entry, *stack, *note;
  HrWorker *searcher;
};

G_DEFINE_FINAL_TYPE (HrModuleList, hr_module_list, HR_TYPE_PANE)

#define AT(array, position)                                                                        \
  ((position) < (array)->len ? g_array_index (array, guint, position) : HR_NONE)

static const HrOutlineEntry *
get_entry (HrModuleList *self, guint entry)
{
  return hr_outline_get_entry (self->figures->outline, entry);
}

/* A composite is one op of the file, and no module. */
static gboolean
is_listed (const HrOutlineEntry *entry)
{
  return hr_outline_entry_is_group (entry) && entry->kind != HR_ENTRY_COMPOSITE;
}

static gboolean
has_modules (HrModuleList *self, guint entry)
{
  for (guint i = entry + 1; i < get_entry (self, entry)->end; i = get_entry (self, i)->end)
    if (is_listed (get_entry (self, i)))
      return TRUE;
  return FALSE;
}

/* The row of @entry or, in a tree, of the innermost group around it. */
static guint
find_row (HrModuleList *self, const GArray *rows, guint entry)
{
  for (guint i = rows->len; i-- > 0 && entry != HR_NONE;)
    if (AT (rows, i) == entry ||
        (rows == self->modules &&
         hr_outline_contains (self->figures->outline, AT (rows, i), entry)))
      return i;
  return HR_NONE;
}

static void
mark_rows (HrModuleList *self)
{
  guint selected = hr_navigator_get_selected (self->navigator, NULL),
        hovered = hr_navigator_get_hovered (self->navigator);

  hr_row_list_set_marks (self->module_rows, find_row (self, self->modules, selected),
                         find_row (self, self->modules, hovered));
  hr_row_list_set_marks (self->match_rows, find_row (self, self->matches, selected),
                         find_row (self, self->matches, hovered));
}

static void
list_modules (HrModuleList *self)
{
  g_array_set_size (self->modules, 0);
  for (guint i = 1; i < get_entry (self, 0)->end;
       i = self->expanded[i] ? i + 1 : get_entry (self, i)->end)
    if (is_listed (get_entry (self, i)))
      g_array_append_val (self->modules, i);
  hr_row_list_set_count (self->module_rows, self->modules->len);
  mark_rows (self);
}

static void
expand_to (HrModuleList *self, guint entry)
{
  hr_outline_open_to (self->figures->outline, self->expanded, entry);
  list_modules (self);
}

static void
marks_changed (HrModuleList *self)
{
  guint selected = hr_navigator_get_selected (self->navigator, NULL);

  if (selected != self->followed)
    expand_to (self, self->followed = selected);
  else
    mark_rows (self);
}

/* The tree */

static void
expand_module (gpointer owner, guint position, int direction)
{
  HrModuleList *self = owner;
  guint entry = AT (self->modules, position);
  gboolean is_open = self->expanded[entry] && has_modules (self, entry);

  if (direction < 0 && !is_open && get_entry (self, entry)->parent != 0)
    hr_navigator_select (self->navigator, get_entry (self, entry)->parent);
  self->expanded[entry] = direction == 0 ? !is_open : direction > 0;
  list_modules (self);
}

static void
expander_clicked (HrModuleList *self, GtkWidget *button)
{
  expand_module (self, hr_row_list_find_position (self->module_rows, button), 0);
}

/* The peak without a plan, and over it the peak with one, against the model's. */
static void
draw_bar (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  HrModuleList *self = data;
  const HrPalette *palette = hr_theme_get_palette ();
  HrChange peak = self->figures->entries[hr_get_index (area)].peak,
           most = self->figures->entries[0].peak;
  double scale = (double) MAX (MAX (most.before, most.after), 1);
  gboolean has_plan = self->figures->snapshot->planned != NULL;
  const double shares[] = { 1, (double) peak.before / scale, (double) peak.after / scale };
  const HrColor colors[] = { palette->text,
                             has_plan || shares[1] < 0.9 ? palette->baseline : palette->danger,
                             palette->planned };

  for (int i = 0; i < 2 + has_plan; i++)
    {
      hr_cairo_rounded_rectangle (cr, 0, 0, MAX (shares[i] * width, 3), height, 3);
      hr_cairo_set_color (cr, colors[i], i == 0 ? 0.12 : 1);
      cairo_fill (cr);
    }
}

static GtkWidget *
create_module_row (gpointer owner)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 2), *bar;
  GtkWidget *expander =
      hr_append (row, g_object_new (GTK_TYPE_BUTTON, "icon-name", "pan-end-symbolic", "has-frame",
                                    FALSE, "focusable", FALSE, "valign", GTK_ALIGN_CENTER, NULL));

  hr_set_name (expander, _ ("Expand or Collapse"));
  g_signal_connect_swapped (expander, "clicked", G_CALLBACK (expander_clicked), owner);
  gtk_widget_set_hexpand (hr_append (row, hr_line_label_new ("", NULL)), TRUE);
  bar = hr_append (row, g_object_new (GTK_TYPE_DRAWING_AREA, "content-width", 40, "content-height",
                                      6, "valign", GTK_ALIGN_CENTER, "margin-start", 4,
                                      "accessible-role", GTK_ACCESSIBLE_ROLE_IMG, NULL));
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (bar), draw_bar, owner, NULL);
  hr_theme_follow (bar);
  return row;
}

static void
fill_module_row (gpointer owner, GtkWidget *row, guint position)
{
  HrModuleList *self = owner;
  guint entry = AT (self->modules, position), depth = 0;
  GtkWidget *expander = gtk_widget_get_first_child (row), *bar = gtk_widget_get_last_child (row);
  g_autofree char *bytes = hr_change_to_string (self->figures->entries[entry].peak);
  g_autofree char *tooltip =
      g_strdup_printf (_ ("%s: peak %s"), get_entry (self, entry)->label, bytes);

  for (guint i = get_entry (self, entry)->parent; i != 0; i = get_entry (self, i)->parent)
    depth++;
  gtk_widget_set_margin_start (expander, INDENT * MIN (depth, MAX_INDENTS));
  gtk_widget_set_opacity (expander, has_modules (self, entry));
  gtk_widget_set_can_target (expander, has_modules (self, entry));
  gtk_button_set_icon_name (GTK_BUTTON (expander),
                            self->expanded[entry] ? "pan-down-symbolic" : "pan-end-symbolic");
  gtk_label_set_text (GTK_LABEL (gtk_widget_get_next_sibling (expander)),
                      get_entry (self, entry)->label);
  hr_set_index (bar, entry);
  hr_set_name (bar, tooltip);
  gtk_widget_set_tooltip_text (row, tooltip);
  gtk_widget_queue_draw (bar);
}

static void
choose (HrModuleList *self, guint entry)
{
  hr_navigator_select (self->navigator, entry);
  hr_selection_reveal (self->pane.selection);
}

static void
choose_module (gpointer owner, guint position)
{
  choose (owner, AT (HR_MODULE_LIST (owner)->modules, position));
}

static void
hover_module (gpointer owner, guint position)
{
  hr_navigator_hover (HR_MODULE_LIST (owner)->navigator,
                      AT (HR_MODULE_LIST (owner)->modules, position));
}

/* The search */

static GtkWidget *
create_match_row (gpointer owner)
{
  GtkWidget *row = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0),
            *top = hr_append (row, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));

  gtk_widget_set_hexpand (hr_append (top, hr_line_label_new ("", NULL)), TRUE);
  hr_add_classes (hr_append (top, gtk_label_new ("")), "caption numeric");
  gtk_label_set_ellipsize (GTK_LABEL (hr_append (row, hr_line_label_new ("", "caption dim-label"))),
                           PANGO_ELLIPSIZE_START);
  gtk_widget_add_css_class (row, "match");
  return row;
}

static void
fill_match_row (gpointer owner, GtkWidget *row, guint position)
{
  HrModuleList *self = owner;
  guint index = AT (self->matches, position);
  const HrOutlineEntry *entry = get_entry (self, index);
  const HrEntryFigures *figures = &self->figures->entries[index];
  GtkWidget *top = gtk_widget_get_first_child (row);
  g_autofree char *bytes = hr_format_bytes (
      hr_outline_entry_is_group (entry) ? figures->peak.before : figures->output.before);
  g_autofree char *place = hr_outline_dup_place (self->figures->outline, index);

  gtk_label_set_text (GTK_LABEL (gtk_widget_get_first_child (top)), entry->label);
  gtk_label_set_text (GTK_LABEL (gtk_widget_get_last_child (top)), bytes);
  gtk_label_set_text (GTK_LABEL (gtk_widget_get_last_child (row)), place);
}

static void
choose_match (gpointer owner, guint position)
{
  choose (owner, AT (HR_MODULE_LIST (owner)->matches, position));
}

static void
hover_match (gpointer owner, guint position)
{
  hr_navigator_hover (HR_MODULE_LIST (owner)->navigator,
                      AT (HR_MODULE_LIST (owner)->matches, position));
}

typedef struct
{
  HrFigures *figures;
  char *text;
} Query;

static void
free_query (gpointer data)
{
  hr_figures_unref (((Query *) data)->figures);
  g_free (((Query *) data)->text);
  g_free (data);
}

static gpointer
run_query (gpointer input, const HrProgress *progress, GError **error)
{
  Query *query = input;

  return hr_outline_search (query->figures->outline, query->figures->snapshot->graph, query->text,
                            progress);
}

static void
show_matches (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrModuleList *self = owner;
  GArray *matches = result;
  g_autofree char *count = g_strdup_printf (
      g_dngettext (GETTEXT_PACKAGE, "%u match", "%u matches", matches->len), matches->len);

  g_array_unref (self->matches);
  self->matches = matches;
  hr_row_list_set_count (self->match_rows, matches->len);
  hr_row_list_scroll_to_top (self->match_rows);
  gtk_label_set_text (GTK_LABEL (self->note), input != NULL ? count : _ ("peak"));
  gtk_label_set_text (GTK_LABEL (gtk_stack_get_child_by_name (GTK_STACK (self->stack), "none")),
                      input != NULL
                          ? _ ("Nothing matches. Try an op’s type, a name or a regular expression.")
                          : _ ("This model has no modules."));
  gtk_stack_set_visible_child_name (GTK_STACK (self->stack),
                                    (input != NULL ? matches : self->modules)->len == 0 ? "none"
                                    : input != NULL                                     ? "matches"
                                                    : "modules");
  mark_rows (self);
}

static void
search (HrModuleList *self)
{
  static const HrWorkFuncs work = { run_query, show_matches, free_query,
                                    (GDestroyNotify) g_array_unref };
  g_autofree char *text =
      g_strstrip (g_strdup (gtk_editable_get_text (GTK_EDITABLE (self->entry))));

  if (self->figures == NULL)
    return;
  hr_worker_abandon (self->searcher);
  if (text[0] == '\0')
    show_matches (self, NULL, g_array_new (FALSE, FALSE, sizeof (guint)), NULL);
  else
    hr_worker_submit (
        self->searcher, &work,
        g_memdup2 (&(Query){ hr_figures_ref (self->figures), g_steal_pointer (&text) },
                   sizeof (Query)));
}

static void
step_matches (HrModuleList *self, int direction)
{
  guint count = self->matches->len, at = hr_row_list_get_selected (self->match_rows);

  if (count > 0)
    choose_match (self, at == HR_NONE ? (direction > 0 ? 0 : count - 1)
                                      : (at + count + direction) % count);
}

static void
next_match (HrModuleList *self)
{
  step_matches (self, 1);
}

static void
previous_match (HrModuleList *self)
{
  step_matches (self, -1);
}

static void
stop_search (HrModuleList *self)
{
  gtk_editable_set_text (GTK_EDITABLE (self->entry), "");
  gtk_widget_grab_focus (GTK_WIDGET (self->module_rows));
}

static void
diagram_changed (HrModuleList *self)
{
  HrFigures *figures = hr_navigator_get_diagram (self->navigator)->figures;
  g_autoptr (HrFigures) old = self->figures;

  self->figures = hr_figures_ref (figures);
  if (old == figures)
    return;
  if (old != NULL && old->outline == figures->outline)
    {
      hr_row_list_set_count (self->module_rows, self->modules->len);
      hr_row_list_set_count (self->match_rows, self->matches->len);
      return;
    }
  g_free (self->expanded);
  self->expanded = hr_figures_dup_first_open (figures);
  self->followed = HR_NONE;
  g_array_set_size (self->matches, 0);
  hr_row_list_set_count (self->match_rows, 0);
  g_array_set_size (self->modules, 0);
  expand_to (self, hr_outline_find_node (figures->outline, figures->first_look));
  search (self);
}

static HrRowList *
add_list (HrModuleList *self, const HrRowListSource *source, const char *name, const char *label)
{
  GtkWidget *rows = hr_row_list_new (source, self);

  hr_set_name (rows, label);
  gtk_stack_add_named (GTK_STACK (self->stack), hr_row_list_wrap (HR_ROW_LIST (rows)), name);
  return HR_ROW_LIST (rows);
}

static void
build (HrPane *pane)
{
  static const HrRowListSource modules = { create_module_row, fill_module_row, choose_module,
                                           hover_module, expand_module };
  static const HrRowListSource matches = { create_match_row, fill_match_row, choose_match,
                                           hover_match };
  HrModuleList *self = HR_MODULE_LIST (pane);
  GtkWidget *top = hr_append (self, gtk_box_new (GTK_ORIENTATION_HORIZONTAL, 6));
  GtkWidget *none = hr_text_label_new ("", "dim-label");

  gtk_widget_set_hexpand (hr_append (top, hr_line_label_new (_ ("Modules"), "heading")), TRUE);
  self->note = hr_append (top, gtk_label_new (_ ("peak")));
  hr_add_classes (self->note, "caption dim-label");
  hr_add_classes (GTK_WIDGET (self), "modules");
  self->entry = hr_append (self, g_object_new (GTK_TYPE_SEARCH_ENTRY, "placeholder-text",
                                               _ ("Search ops and tensors"), NULL));
  hr_set_name (self->entry, _ ("Search ops and tensors"));
  self->stack =
      hr_append (self, g_object_new (GTK_TYPE_STACK, "vexpand", TRUE, "height-request", 120, NULL));
  self->module_rows = add_list (self, &modules, "modules", _ ("Modules"));
  self->match_rows = add_list (self, &matches, "matches", _ ("Matches"));
  gtk_widget_set_valign (none, GTK_ALIGN_START);
  gtk_stack_add_named (GTK_STACK (self->stack), none, "none");
  gtk_widget_set_hexpand (GTK_WIDGET (self), FALSE);
  g_object_connect (self->entry, "swapped-signal::changed", search, self,
                    "swapped-signal::activate", next_match, self, "swapped-signal::next-match",
                    next_match, self, "swapped-signal::previous-match", previous_match, self,
                    "swapped-signal::stop-search", stop_search, self, NULL);

  self->navigator = hr_navigator_get (pane->document);
  g_signal_connect_swapped (self->navigator, "changed", G_CALLBACK (diagram_changed), self);
  g_signal_connect_swapped (self->navigator, "marks-changed", G_CALLBACK (marks_changed), self);
  if (hr_navigator_get_diagram (self->navigator) != NULL)
    diagram_changed (self);
}

static void
hr_module_list_dispose (GObject *object)
{
  HrModuleList *self = HR_MODULE_LIST (object);

  g_signal_handlers_disconnect_by_data (self->navigator, self);
  hr_worker_abandon (self->searcher);
  G_OBJECT_CLASS (hr_module_list_parent_class)->dispose (object);
}

static void
hr_module_list_finalize (GObject *object)
{
  HrModuleList *self = HR_MODULE_LIST (object);

  hr_worker_free (self->searcher);
  g_clear_pointer (&self->figures, hr_figures_unref);
  g_free (self->expanded);
  g_array_unref (self->modules);
  g_array_unref (self->matches);
  G_OBJECT_CLASS (hr_module_list_parent_class)->finalize (object);
}

static void
hr_module_list_class_init (HrModuleListClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_module_list_dispose;
  G_OBJECT_CLASS (klass)->finalize = hr_module_list_finalize;
  HR_PANE_CLASS (klass)->build = build;
}

static void
hr_module_list_init (HrModuleList *self)
{
  self->modules = g_array_new (FALSE, FALSE, sizeof (guint));
  self->matches = g_array_new (FALSE, FALSE, sizeof (guint));
  self->searcher = hr_worker_new (self);
}

GtkWidget *
hr_module_list_new (HrDocument *document)
{
  return hr_pane_new (HR_TYPE_MODULE_LIST, document);
}

void
hr_module_list_start_search (HrModuleList *self)
{
  gtk_widget_grab_focus (self->entry);
}
