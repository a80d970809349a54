#include "ui/widgets/hr-pane.h"

G_DEFINE_ABSTRACT_TYPE (HrPane, hr_pane, GTK_TYPE_BOX)

static HrPaneClass *
get_class (HrPane *self)
{
  return G_TYPE_INSTANCE_GET_CLASS (self, HR_TYPE_PANE, HrPaneClass);
}

/* Removing a row from under the pointer changes what is hovered. Views hear of that only once the
 * pane is done, so that none is updated in the middle of its own update. */
static gboolean
begin_update (HrPane *self)
{
  gboolean was_updating = self->updating;

  self->updating = TRUE;
  hr_selection_freeze (self->selection);
  return was_updating;
}

static void
end_update (HrPane *self, gboolean was_updating)
{
  self->updating = was_updating;
  hr_selection_thaw (self->selection);
}

void
hr_pane_update (HrPane *self)
{
  gboolean was_updating = begin_update (self);

  if (get_class (self)->update != NULL)
    get_class (self)->update (self);
  end_update (self, was_updating);
}

static void
on_selection_changed (HrPane *self, guint parts)
{
  gboolean was_updating = begin_update (self);

  get_class (self)->selection_changed (self, parts);
  end_update (self, was_updating);
}

static void
hr_pane_dispose (GObject *object)
{
  HrPane *self = (HrPane *) object;

  self->updating = TRUE;
  g_signal_handlers_disconnect_by_data (self->document, self);
  g_signal_handlers_disconnect_by_data (self->selection, self);
  G_OBJECT_CLASS (hr_pane_parent_class)->dispose (object);
}

static void
hr_pane_finalize (GObject *object)
{
  g_object_unref (((HrPane *) object)->document);
  G_OBJECT_CLASS (hr_pane_parent_class)->finalize (object);
}

static void
hr_pane_class_init (HrPaneClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_pane_dispose;
  G_OBJECT_CLASS (klass)->finalize = hr_pane_finalize;
}

static void
hr_pane_init (HrPane *self)
{
  g_object_set (self, "orientation", GTK_ORIENTATION_VERTICAL, "spacing", 8, NULL);
}

static void
start_children (GtkWidget *widget, HrDocument *document)
{
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    if (G_TYPE_CHECK_INSTANCE_TYPE (child, HR_TYPE_PANE))
      hr_pane_start ((HrPane *) child, document);
    else
      start_children (child, document);
}

void
hr_pane_start (HrPane *self, HrDocument *document)
{

  self->document = g_object_ref (document);
  self->selection = hr_document_get_selection (document);
  start_children (GTK_WIDGET (self), document);
  get_class (self)->build (self);
  g_signal_connect_swapped (document, "changed", G_CALLBACK (hr_pane_update), self);
  g_signal_connect_swapped (document, "state-changed", G_CALLBACK (hr_pane_update), self);
  if (get_class (self)->selection_changed != NULL)
    g_signal_connect_swapped (self->selection, "changed", G_CALLBACK (on_selection_changed), self);
  hr_pane_update (self);
}

GtkWidget *
hr_pane_new (GType type, HrDocument *document)
{
  HrPane *self = g_object_new (type, NULL);

  hr_pane_start (self, document);
  return GTK_WIDGET (self);
}
