#include "ui/chunks/hr-chunk-view.h"

#include "engine/base/hr-error.h"
#include "ui/document/hr-worker.h"
#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-widgets.h"

/* Playing goes through the axis in at most so many beats. */
#define BEAT_MS 450
#define MAX_BEATS 24

struct _HrChunkView
{
  HrPane pane;
  GtkWidget *pages, *title, *counter, *area, *summary;
  GtkToggleButton *play, *wrong;
  GtkAdjustment *position;
  HrWorker *worker;
  HrSnapshot *asked; /* and the region, of the last request */
  guint region, followed;
  gint64 followed_chunk;
  HrStrip *strip;
  guint beat;
};

G_DEFINE_FINAL_TYPE (HrChunkView, hr_chunk_view, HR_TYPE_PANE)

typedef struct
{
  HrSnapshot *snapshot;
  HrPlan *suggested; /* or NULL */
  guint region;
} Request;

static void
request_free (gpointer data)
{
  Request *self = data;

  hr_snapshot_unref (self->snapshot);
  g_clear_pointer (&self->suggested, hr_plan_free);
  g_free (self);
}

HrStrip *
hr_chunk_view_get_strip (HrChunkView *self, gint64 *chunk)
{
  *chunk = (gint64) gtk_adjustment_get_value (self->position);
  return self->strip;
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  HrChunkView *self = data;

  if (self->strip != NULL && gtk_toggle_button_get_active (self->wrong))
    hr_mistake_paint (self->strip->mistake, cr, hr_theme_get_palette (), width, height);
  else if (self->strip != NULL)
    hr_strip_paint (self->strip, cr, hr_theme_get_palette (),
                    (gint64) gtk_adjustment_get_value (self->position), width, height);
}

static void
refresh (HrChunkView *self)
{
  const HrStrip *strip = self->strip;
  g_autofree char *summary = NULL, *note = NULL;

  gtk_widget_queue_draw (self->area);
  if (strip == NULL)
    return;
  summary = hr_strip_dup_summary (strip);
  note = strip->snapshot != self->asked
             ? g_strconcat (summary, " ", _ ("This split is a suggestion, and is not in the plan."),
                            NULL)
             : NULL;
  hr_text_label_set (self->summary, gtk_toggle_button_get_active (self->wrong)
                                        ? hr_mistake_get_lesson (strip->mistake)
                                    : note != NULL ? note
                                                   : summary);
  hr_text_label_take (self->counter,
                      g_strdup_printf (_ ("chunk %lld of %lld"),
                                       (long long) gtk_adjustment_get_value (self->position) + 1,
                                       (long long) strip->n_chunks));
  gtk_accessible_update_property (GTK_ACCESSIBLE (self->area), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                  strip->title, -1);
}

static gboolean
on_beat (gpointer data)
{
  HrChunkView *self = data;
  double last = gtk_adjustment_get_upper (self->position),
         now = gtk_adjustment_get_value (self->position);

  gtk_adjustment_set_value (self->position, now >= last ? 0 : now + ceil ((last + 1) / MAX_BEATS));
  return G_SOURCE_CONTINUE;
}

static void
on_play_toggled (HrChunkView *self)
{
  gboolean plays = gtk_toggle_button_get_active (self->play);

  g_clear_handle_id (&self->beat, g_source_remove);
  self->beat = plays ? g_timeout_add (BEAT_MS, on_beat, self) : 0;
  gtk_button_set_icon_name (GTK_BUTTON (self->play), plays ? "media-playback-pause-symbolic"
                                                           : "media-playback-start-symbolic");
}

static void
pause_playing (HrChunkView *self)
{
  gtk_toggle_button_set_active (self->play, FALSE);
}

static gpointer
read_strip (gpointer input, const HrProgress *progress, GError **error)
{
  const Request *request = input;
  const HrSnapshot *snapshot = request->snapshot;
  g_autoptr (HrSnapshot) other =
      request->suggested != NULL
          ? hr_snapshot_new (hr_graph_get_model (snapshot->graph), request->suggested,
                             &snapshot->options, snapshot, NULL)
          : NULL;
  HrStrip *strip = hr_strip_new (other != NULL ? other : request->snapshot, request->region);

  if (strip == NULL)
    hr_fail (error, HR_ERROR_INVALID, _ ("No Chunks to Show"));
  return strip;
}

static void
show_strip (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrChunkView *self = owner;
  g_autoptr (HrStrip) old = self->strip;
  const HrStrip *strip = self->strip = result;

  gtk_stack_set_visible_child_name (GTK_STACK (self->pages), strip != NULL ? "strip" : "empty");
  if (strip == NULL || strip->mistake == HR_MISTAKE_NONE)
    gtk_toggle_button_set_active (self->wrong, FALSE);
  if (strip == NULL)
    return;
  hr_text_label_set (self->title, strip->title);
  gtk_widget_set_visible (GTK_WIDGET (self->wrong), strip->mistake != HR_MISTAKE_NONE);
  if (strip->mistake != HR_MISTAKE_NONE)
    gtk_button_set_label (GTK_BUTTON (self->wrong), hr_mistake_get_offer (strip->mistake));
  gtk_adjustment_set_upper (self->position, (double) strip->n_chunks - 1);
  if (strip->region == self->followed || old == NULL || old->n_chunks != strip->n_chunks)
    gtk_adjustment_set_value (
        self->position,
        (double) (strip->region == self->followed ? self->followed_chunk : strip->n_chunks / 3));
  refresh (self);
}

static void
update (HrPane *pane)
{
  static const HrWorkFuncs work = { read_strip, show_strip, request_free,
                                    (GDestroyNotify) hr_strip_unref };
  HrChunkView *self = HR_CHUNK_VIEW (pane);
  HrSnapshot *snapshot = hr_pane_get_snapshot (pane);
  const HrOutlook *outlook;
  Request request = { snapshot, NULL,
                      self->followed != HR_NONE ? self->followed
                                                : hr_selection_get_region (pane->selection) };

  if (!gtk_widget_get_mapped (GTK_WIDGET (self)) ||
      (snapshot == self->asked && request.region == self->region))
    return;
  outlook = snapshot->planned == NULL ? hr_document_get_outlook (pane->document, FALSE) : NULL;
  if (snapshot->planned == NULL && outlook == NULL)
    return;
  g_clear_pointer (&self->asked, hr_snapshot_unref);
  self->asked = hr_snapshot_ref (snapshot);
  self->region = request.region;
  if (outlook != NULL && outlook->suggested != NULL)
    request = (Request){ snapshot, hr_plan_dup (outlook->suggested), HR_NONE };
  hr_snapshot_ref (snapshot);
  hr_worker_submit (self->worker, &work, g_memdup2 (&request, sizeof request));
}

static void
selection_changed (HrPane *pane, guint parts)
{
  if (!(parts & HR_SELECTION_REGION))
    return;
  if (hr_selection_get_region (pane->selection) != HR_NONE)
    HR_CHUNK_VIEW (pane)->followed = HR_NONE;
  update (pane);
}

void
hr_chunk_view_show_right_split (HrChunkView *self)
{
  gtk_toggle_button_set_active (self->wrong, FALSE);
}

void
hr_chunk_view_follow (HrChunkView *self, const HrCursor *cursor)
{
  const HrCursorLoop *loop =
      cursor->step != HR_NONE && cursor->depth > 0 ? &cursor->loops[cursor->depth - 1] : NULL;

  self->followed = loop != NULL ? loop->region : HR_NONE;
  if (loop == NULL)
    return;
  self->followed_chunk = loop->chunk;
  pause_playing (self);
  if (self->strip != NULL && self->strip->region == loop->region)
    gtk_adjustment_set_value (self->position, (double) loop->chunk);
  hr_pane_update (&self->pane);
}

static void
build (HrPane *pane)
{
  HrChunkView *self = HR_CHUNK_VIEW (pane);

  self->worker = hr_worker_new (self);
  self->followed = HR_NONE;
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self->area), draw, self, NULL);
  hr_theme_follow (self->area);
  g_signal_connect_object (pane->document, "explained", G_CALLBACK (hr_pane_update), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_after (self, "map", G_CALLBACK (hr_pane_update), NULL);
  g_signal_connect (self, "unmap", G_CALLBACK (pause_playing), NULL);
}

static void
hr_chunk_view_dispose (GObject *object)
{
  HrChunkView *self = HR_CHUNK_VIEW (object);

  g_clear_handle_id (&self->beat, g_source_remove);
  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->asked, hr_snapshot_unref);
  g_clear_pointer (&self->strip, hr_strip_unref);
  G_OBJECT_CLASS (hr_chunk_view_parent_class)->dispose (object);
}

static void
hr_chunk_view_class_init (HrChunkViewClass *klass)
{
  static const HrChildName children[] = { HR_CHILD_NAME (HrChunkView, pages),
                                          HR_CHILD_NAME (HrChunkView, title),
                                          HR_CHILD_NAME (HrChunkView, counter),
                                          HR_CHILD_NAME (HrChunkView, area),
                                          HR_CHILD_NAME (HrChunkView, summary),
                                          HR_CHILD_NAME (HrChunkView, play),
                                          HR_CHILD_NAME (HrChunkView, wrong),
                                          HR_CHILD_NAME (HrChunkView, position),
                                          { NULL } };

  G_OBJECT_CLASS (klass)->dispose = hr_chunk_view_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
  HR_PANE_CLASS (klass)->selection_changed = selection_changed;
  hr_class_set_template (klass, "chunks/hr-chunk-view.ui", children);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), refresh);
  gtk_widget_class_bind_template_callback (GTK_WIDGET_CLASS (klass), on_play_toggled);
}

static void
hr_chunk_view_init (HrChunkView *self)
{
  gtk_widget_init_template (GTK_WIDGET (self));
}
