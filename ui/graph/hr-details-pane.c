#include "ui/graph/hr-details-pane.h"

#include "ui/graph/hr-facts.h"
#include "ui/graph/hr-navigator.h"

struct _HrDetailsPane
{
  HrPane pane;
  HrNavigator *navigator;
  GtkWidget *scroller;
  GArray *facts; /* those shown; NULL while the page is about an earlier snapshot */
  guint tick;
};

G_DEFINE_FINAL_TYPE (HrDetailsPane, hr_details_pane, HR_TYPE_PANE)

static void
forget_facts (HrDetailsPane *self)
{
  g_clear_pointer (&self->facts, g_array_unref);
}

/* NULL if the link leads nowhere any more. */
static const HrFact *
get_fact (HrDetailsPane *self, GtkWidget *button)
{
  return self->facts != NULL ? &g_array_index (self->facts, HrFact, hr_get_index (button)) : NULL;
}

static void
link_clicked (HrDetailsPane *self, GtkWidget *button)
{
  const HrFact *fact = get_fact (self, button);

  if (fact == NULL)
    return;
  if (fact->tensor != HR_NONE)
    hr_navigator_select_tensor (self->navigator, fact->tensor);
  else
    hr_navigator_select_nodes (self->navigator, &fact->node, 1);
  hr_selection_reveal (self->pane.selection);
}

static void
link_entered (GtkEventController *motion, double x, double y, HrDetailsPane *self)
{
  const HrFact *fact = get_fact (self, gtk_event_controller_get_widget (motion));

  if (fact == NULL || self->tick != 0)
    return;
  if (fact->tensor != HR_NONE)
    hr_navigator_hover_tensor (self->navigator, fact->tensor);
  else
    hr_navigator_hover (
        self->navigator,
        hr_outline_find_node (hr_navigator_get_diagram (self->navigator)->figures->outline,
                              fact->node));
}

static void
link_left (HrDetailsPane *self)
{
  hr_navigator_hover (self->navigator, HR_NONE);
}

/* A name from a model may have no space to break at. */
static GtkWidget *
new_text (const char *text, const char *classes, gboolean selectable)
{
  GtkWidget *label = hr_text_label_new (text, classes);

  g_object_set (label, "wrap-mode", PANGO_WRAP_WORD_CHAR, "selectable", selectable, "focusable",
                FALSE, "yalign", 0.0, NULL);
  return label;
}

static GtkWidget *
new_link (HrDetailsPane *self, const HrFact *fact, guint index)
{
  GtkWidget *lines = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", lines, "has-frame", FALSE, NULL);
  GtkEventController *motion = gtk_event_controller_motion_new ();

  hr_append (lines, hr_line_label_new (fact->label, "accent"));
  if (fact->value[0] != '\0')
    hr_append (lines, new_text (fact->value, "caption dim-label", FALSE));
  gtk_widget_add_css_class (button, "fact-link");
  hr_set_name (button, fact->label);
  hr_set_index (button, index);
  g_signal_connect_swapped (button, "clicked", G_CALLBACK (link_clicked), self);
  g_signal_connect (motion, "enter", G_CALLBACK (link_entered), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (link_left), self);
  gtk_widget_add_controller (button, motion);
  return button;
}

static GtkWidget *
new_pair (const HrFact *fact)
{
  gboolean is_long = g_utf8_strlen (fact->label, -1) + g_utf8_strlen (fact->value, -1) > 34;
  GtkWidget *pair = gtk_box_new (is_long ? GTK_ORIENTATION_VERTICAL : GTK_ORIENTATION_HORIZONTAL,
                                 is_long ? 0 : 8);
  GtkWidget *value = new_text (fact->value, "numeric", TRUE);

  hr_append (pair, hr_line_label_new (fact->label, "dim-label"));
  g_object_set (hr_append (pair, value), "hexpand", TRUE, "xalign", is_long ? 0.0 : 1.0, NULL);
  return pair;
}

static GtkWidget *
new_page (HrDetailsPane *self)
{
  GtkWidget *page = gtk_box_new (GTK_ORIENTATION_VERTICAL, 8), *card = NULL;

  gtk_widget_add_css_class (page, "facts");
  if (self->facts->len == 0)
    hr_append (page, new_text (_ ("Select an op, an edge or a module to see its details."),
                               "dim-label", FALSE));
  for (guint i = 0; i < self->facts->len; i++)
    {
      const HrFact *fact = &g_array_index (self->facts, HrFact, i);

      if (fact->kind == HR_FACT_TITLE || fact->kind == HR_FACT_HEADING)
        {
          hr_append (page,
                     new_text (fact->label, fact->kind == HR_FACT_TITLE ? "title-4" : "heading",
                               fact->kind == HR_FACT_TITLE));
          if (fact->value != NULL && fact->value[0] != '\0')
            hr_append (page, new_text (fact->value, "caption dim-label", FALSE));
          card = NULL;
          continue;
        }
      if (card == NULL)
        card = hr_append (page, hr_card_new ());
      hr_append (card, fact->kind == HR_FACT_PAIR   ? new_pair (fact)
                       : fact->kind == HR_FACT_LINK ? new_link (self, fact, i)
                                                    : new_text (fact->value, NULL, FALSE));
    }
  return page;
}

/* Once a frame at most, and only while the pane is shown. */
static gboolean
refill (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  HrDetailsPane *self = HR_DETAILS_PANE (widget);
  const HrDiagram *diagram = hr_navigator_get_diagram (self->navigator);
  GtkWidget *focus = gtk_root_get_focus (gtk_widget_get_root (widget));
  gboolean had_focus = focus != NULL && gtk_widget_is_ancestor (focus, widget);
  guint count;
  const guint *nodes = hr_selection_get_nodes (self->pane.selection, &count);

  /* The selection's ids are those of the document's snapshot, which the diagram will follow. */
  if (diagram != NULL && diagram->figures->snapshot == hr_pane_get_snapshot (&self->pane))
    {
      g_autoptr (GArray) old = self->facts;

      self->facts = hr_facts_list (diagram->figures, nodes, count,
                                   hr_selection_get_tensor (self->pane.selection));
      gtk_viewport_set_child (
          GTK_VIEWPORT (gtk_scrolled_window_get_child (GTK_SCROLLED_WINDOW (self->scroller))),
          new_page (self));
      if (had_focus)
        gtk_widget_child_focus (self->scroller, GTK_DIR_TAB_FORWARD);
    }
  self->tick = 0;
  return G_SOURCE_REMOVE;
}

static void
queue_refill (HrDetailsPane *self)
{
  if (self->tick == 0 && gtk_widget_get_mapped (GTK_WIDGET (self)))
    self->tick = gtk_widget_add_tick_callback (GTK_WIDGET (self), refill, NULL, NULL);
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (parts & HR_SELECTION_NODES)
    queue_refill (HR_DETAILS_PANE (pane));
}

static void
build (HrPane *pane)
{
  HrDetailsPane *self = HR_DETAILS_PANE (pane);

  self->scroller = hr_append (self, hr_scroller_new (NULL));

  gtk_widget_set_hexpand (GTK_WIDGET (self), FALSE);
  self->navigator = hr_navigator_get (pane->document);
  g_signal_connect_object (self->navigator, "changed", G_CALLBACK (queue_refill), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_swapped (pane->document, "replaced", G_CALLBACK (forget_facts), self);
  g_signal_connect_after (self, "map", G_CALLBACK (queue_refill), NULL);
}

static void
hr_details_pane_finalize (GObject *object)
{
  forget_facts (HR_DETAILS_PANE (object));
  G_OBJECT_CLASS (hr_details_pane_parent_class)->finalize (object);
}

static void
hr_details_pane_class_init (HrDetailsPaneClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_details_pane_finalize;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
}

static void
hr_details_pane_init (HrDetailsPane *self)
{
}

GtkWidget *
hr_details_pane_new (HrDocument *document)
{
  return hr_pane_new (HR_TYPE_DETAILS_PANE, document);
}
