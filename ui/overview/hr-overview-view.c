#include "ui/overview/hr-overview-view.h"

#include "engine/base/hr-error.h"
#include "ui/document/hr-worker.h"
#include "ui/graph/hr-navigator.h"
#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-widgets.h"

struct _HrOverviewView
{
  GtkDrawingArea parent_instance;
  HrDocument *document;
  GArray *boxes; /* HrRect */
};

G_DEFINE_FINAL_TYPE (HrOverviewView, hr_overview_view, GTK_TYPE_DRAWING_AREA)

/* One for each document. */
typedef struct
{
  HrDocument *document;
  HrWorker *worker;
  HrOverview *overview; /* it may trail the snapshot */
} Keeper;

static void
keeper_free (gpointer data)
{
  Keeper *self = data;

  hr_worker_free (self->worker);
  g_clear_pointer (&self->overview, hr_overview_unref);
  g_free (self);
}

static gpointer
make_overview (gpointer figures, const HrProgress *progress, GError **error)
{
  return hr_overview_new (figures);
}

static void
keep_overview (gpointer owner, gpointer figures, gpointer overview, const GError *error)
{
  Keeper *self = owner;

  g_clear_pointer (&self->overview, hr_overview_unref);
  self->overview = overview;
  g_signal_emit_by_name (self->document, "explained");
}

static void
on_laid_out (HrNavigator *navigator, Keeper *self)
{
  static const HrWorkFuncs work = { make_overview, keep_overview, (GDestroyNotify) hr_figures_unref,
                                    (GDestroyNotify) hr_overview_unref };
  const HrDiagram *diagram = hr_navigator_get_diagram (navigator);

  if (diagram != NULL && (self->overview == NULL || hr_worker_is_busy (self->worker) ||
                          self->overview->figures->snapshot != diagram->figures->snapshot))
    hr_worker_submit (self->worker, &work, hr_figures_ref (diagram->figures));
}

static HrOverview *
get_latest (HrDocument *document)
{
  Keeper *self = g_object_get_data (G_OBJECT (document), "overview");

  if (self == NULL)
    {
      self = g_new (Keeper, 1);
      *self = (Keeper){ document, hr_worker_new (self) };
      g_object_set_data_full (G_OBJECT (document), "overview", self, keeper_free);
      g_signal_connect (hr_navigator_get (document), "changed", G_CALLBACK (on_laid_out), self);
      on_laid_out (hr_navigator_get (document), self);
    }
  return self->overview;
}

HrOverview *
hr_document_get_overview (HrDocument *document)
{
  HrOverview *overview = get_latest (document);

  return overview != NULL && overview->figures->snapshot == hr_document_get_snapshot (document)
             ? overview
             : NULL;
}

HrRect
hr_overview_view_locate (HrOverviewView *self, guint block)
{
  return g_array_index (self->boxes, HrRect, block);
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  HrOverviewView *self = HR_OVERVIEW_VIEW (area);
  const HrOverview *overview = get_latest (self->document);

  g_array_set_size (self->boxes, 0);
  hr_cairo_set_color (cr, hr_theme_get_palette ()->background, 1);
  cairo_paint (cr);
  if (overview != NULL)
    hr_overview_paint (overview, cr, hr_theme_get_palette (),
                       hr_document_get_selection (self->document), width, height, self->boxes);
}

static guint
find_block (HrOverviewView *self, double x, double y)
{
  const HrOverview *overview = hr_document_get_overview (self->document);

  for (guint i = 0; overview != NULL && i < MIN (self->boxes->len, overview->blocks->len); i++)
    if (hr_rect_intersects (&g_array_index (self->boxes, HrRect, i), &(HrRect){ x, y, 1, 1 }))
      return i;
  return HR_NONE;
}

/* Of a stack, the first repeat. */
static void
select_block (HrOverviewView *self, guint index)
{
  const HrOverview *overview = hr_document_get_overview (self->document);
  const HrOverviewBlock *block = index != HR_NONE ? hr_overview_get_block (overview, index) : NULL;
  g_autofree char *text =
      block != NULL ? hr_overview_describe_block (overview, index) : g_strdup ("");

  hr_selection_select (hr_document_get_selection (self->document),
                       block != NULL ? (guint *) (gpointer) block->nodes->data : NULL,
                       block != NULL ? block->n_first : 0, HR_NONE);
  gtk_accessible_update_property (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION, text,
                                  -1);
}

static void
on_pressed (HrOverviewView *self, int n_presses, double x, double y)
{
  guint index = find_block (self, x, y);

  gtk_widget_grab_focus (GTK_WIDGET (self));
  select_block (self, index);
  if (n_presses == 2 && index != HR_NONE)
    g_signal_emit_by_name (self, "opened");
}

static gboolean
on_key (HrOverviewView *self, guint key, guint code, GdkModifierType modifiers)
{
  const HrOverview *overview = hr_document_get_overview (self->document);
  guint count, now;
  const guint *nodes = hr_selection_get_nodes (hr_document_get_selection (self->document), &count);

  if (overview == NULL || overview->blocks->len < 3 ||
      modifiers & (GDK_CONTROL_MASK | GDK_ALT_MASK))
    return FALSE;
  now = count > 0 ? overview->block_of[nodes[count - 1]] : 0;
  if (key == GDK_KEY_Left || key == GDK_KEY_Right)
    select_block (self, now == 0 ? MAX (overview->peak_block, 1)
                                 : CLAMP (key == GDK_KEY_Left ? now - 1 : now + 1, 1,
                                          overview->blocks->len - 2));
  else if (key == GDK_KEY_Return && count > 0)
    g_signal_emit_by_name (self, "opened");
  else
    return FALSE;
  return TRUE;
}

static gboolean
hr_overview_view_query_tooltip (GtkWidget *widget, int x, int y, gboolean by_keyboard,
                                GtkTooltip *tooltip)
{
  HrOverviewView *self = HR_OVERVIEW_VIEW (widget);
  guint index = find_block (self, x, y);
  g_autofree char *text =
      index != HR_NONE
          ? hr_overview_describe_block (hr_document_get_overview (self->document), index)
          : NULL;

  gtk_tooltip_set_text (tooltip, text);
  return text != NULL;
}

static void
hr_overview_view_finalize (GObject *object)
{
  g_array_unref (HR_OVERVIEW_VIEW (object)->boxes);
  g_object_unref (HR_OVERVIEW_VIEW (object)->document);
  G_OBJECT_CLASS (hr_overview_view_parent_class)->finalize (object);
}

static void
hr_overview_view_class_init (HrOverviewViewClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_overview_view_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = hr_overview_view_query_tooltip;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
  g_signal_new ("opened", HR_TYPE_OVERVIEW_VIEW, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                G_TYPE_NONE, 0);
}

static void
hr_overview_view_init (HrOverviewView *self)
{
  GtkGesture *click = gtk_gesture_click_new ();
  GtkEventController *keys = gtk_event_controller_key_new ();

  self->boxes = g_array_new (FALSE, FALSE, sizeof (HrRect));
  g_signal_connect_swapped (click, "pressed", G_CALLBACK (on_pressed), self);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_widget_add_controller (GTK_WIDGET (self), keys);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
  hr_set_name (GTK_WIDGET (self), _ ("Overview of the model"));
  hr_theme_follow (GTK_WIDGET (self));
}

static void
on_selection_changed (GtkWidget *self, guint parts)
{
  if (parts & HR_SELECTION_NODES)
    gtk_widget_queue_draw (self);
}

GtkWidget *
hr_overview_view_new (HrDocument *document)
{
  HrOverviewView *self =
      g_object_new (HR_TYPE_OVERVIEW_VIEW, "focusable", TRUE, "has-tooltip", TRUE, NULL);

  self->document = g_object_ref (document);
  get_latest (document);
  g_signal_connect_object (document, "explained", G_CALLBACK (gtk_widget_queue_draw), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (hr_document_get_selection (document), "changed",
                           G_CALLBACK (on_selection_changed), self, G_CONNECT_SWAPPED);
  return GTK_WIDGET (self);
}
