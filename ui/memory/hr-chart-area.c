#include "ui/memory/hr-chart-area-private.h"
#include "ui/memory/hr-chart.h"
#include "ui/memory/hr-labels.h"
#include "ui/overview/hr-overview-view.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

/* In steps: close enough to see the rounds of a nested loop. */
#define MIN_VISIBLE_STEPS 0.002

G_DEFINE_FINAL_TYPE (HrChartArea, hr_chart_area, GTK_TYPE_WIDGET)

void
hr_chart_area_redraw (HrChartArea *self)
{
  g_clear_pointer (&self->layout, hr_chart_layout_free);
  g_clear_object (&self->picture);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
forget_timeline (HrChartArea *self)
{
  hr_chart_area_redraw (self);
  g_clear_pointer (&self->timeline, hr_timeline_free);
}

static void
on_explained (HrChartArea *self)
{
  if (self->timeline != NULL &&
      self->timeline->overview != hr_document_get_overview (self->document))
    hr_chart_area_redraw (self);
}

static GdkTexture *
texture_from_surface (cairo_surface_t *surface)
{
  int height = cairo_image_surface_get_height (surface),
      stride = cairo_image_surface_get_stride (surface);
  g_autoptr (GBytes) bytes = NULL;

  cairo_surface_flush (surface);
  bytes =
      g_bytes_new_with_free_func (cairo_image_surface_get_data (surface), (gsize) height * stride,
                                  (GDestroyNotify) cairo_surface_destroy, surface);
  return gdk_memory_texture_new (cairo_image_surface_get_width (surface), height,
                                 GDK_MEMORY_DEFAULT, bytes, stride);
}

static void
paint (HrChartArea *self)
{
  GtkWidget *widget = GTK_WIDGET (self);
  const HrPalette *palette = hr_theme_get_palette ();
  const HrDeviceShare *share = hr_snapshot_get_share (hr_document_get_snapshot (self->document));
  /* Only the first rank reports its steps. */
  const HrTrial *trial =
      share == NULL || share->device == 0 ? hr_document_get_trial (self->document) : NULL;
  HrBudgetSetting budget = hr_document_get_budget (self->document);
  const char *comparison_name;
  HrProgram *comparison = hr_document_get_comparison (self->document, &comparison_name);
  int width = MAX (gtk_widget_get_width (widget), 200),
      height = MAX (gtk_widget_get_height (widget), 100),
      scale = gtk_widget_get_scale_factor (widget) * (int) ceil (hr_theme_get_magnification ());
  HrChartView view = {
    .width = width,
    .height = height,
    .start = self->start,
    .end = self->end,
    .log_scale = self->style.log_scale,
    .stack_weights = self->style.stack_weights,
    .keeps_modules = TRUE,
    .show_curve = TRUE,
    .show_buffers =
        self->style.show_buffers &&
        height >= (hr_document_get_snapshot (self->document)->planned != NULL ? 290 : 170),
    .budget = hr_document_get_arena_budget (self->document),
    .top = self->held_top,
    .total_budget = budget.counts_weights ? budget.bytes : 0,
  };
  cairo_surface_t *surface =
      cairo_image_surface_create (CAIRO_FORMAT_ARGB32, width * scale, height * scale);
  cairo_t *cr;

  if (self->timeline == NULL)
    {
      self->timeline = hr_timeline_new (hr_document_get_snapshot (self->document), comparison,
                                        trial != NULL ? trial->confirmation->planned : NULL,
                                        self->style.by_time);
      hr_timeline_set_profile (self->timeline, hr_document_get_profile (self->document));
    }
  hr_timeline_set_overview (self->timeline, hr_document_get_overview (self->document));
  hr_timeline_set_stepping (self->timeline, self->counted, self->pin_costs);
  cairo_surface_set_device_scale (surface, scale, scale);
  cr = cairo_create (surface);
  hr_cairo_set_color (cr, palette->background, 1);
  cairo_paint (cr);
  self->layout = hr_chart_draw (cr, self->timeline, &view, comparison_name, palette);
  cairo_destroy (cr);
  self->picture = texture_from_surface (surface);
  self->picture_palette = palette;
}

const HrChartLayout *
hr_chart_area_get_layout (HrChartArea *self)
{
  if (self->layout == NULL)
    paint (self);
  return self->layout;
}

GdkTexture *
hr_chart_area_get_picture (HrChartArea *self)
{
  hr_chart_area_get_layout (self);
  return self->picture;
}

void
hr_chart_area_set_range (HrChartArea *self, double at, double part, double span)
{
  guint n_steps;

  hr_program_get_steps (hr_snapshot_get_program (hr_document_get_snapshot (self->document)),
                        &n_steps);
  span = CLAMP (span, MIN_VISIBLE_STEPS / MAX (n_steps, 1), 1);
  self->start = CLAMP (at - part * span, 0, 1 - span);
  self->end = self->start + span;
  hr_chart_area_redraw (self);
}

/* The middle of the selected step or of the first selected op, from 0 to 1; -1 if there is none. */
static double
find_focus (HrChartArea *self)
{
  const HrTimeline *timeline = hr_chart_area_get_layout (self)->timeline;
  guint count, step = hr_selection_get_step (self->selection);
  const guint *nodes = hr_selection_get_nodes (self->selection, &count);

  for (guint i = 0; step == HR_NONE && i < count; i++)
    step = hr_program_find_step (timeline->program, nodes[(count / 2 + i) % count]);
  if (step >= timeline->shown.count)
    return -1;
  return (timeline->shown.edges[step] + timeline->shown.edges[step + 1]) / 2 / timeline->length;
}

void
hr_chart_area_zoom (HrChartArea *self, double factor)
{
  double at = find_focus (self);

  if (at < self->start || at > self->end)
    at = (self->start + self->end) / 2;
  hr_chart_area_set_range (self, at, 0.5, factor > 0 ? (self->end - self->start) / factor : 1);
}

static void
on_reveal (HrChartArea *self)
{
  double at = find_focus (self);

  /* A click in a loop's round is in sight, though its step's own place may not be. */
  if (self->drag == HR_DRAG_NONE && at >= 0 && (at < self->start || at > self->end))
    hr_chart_area_set_range (self, at, 0.5, self->end - self->start);
}

static void
on_selection_changed (HrChartArea *self, guint parts)
{
  HrProgram *program = hr_snapshot_get_program (hr_document_get_snapshot (self->document));
  guint n_steps, step = hr_selection_get_step (self->selection);
  const HrStep *steps = hr_program_get_steps (program, &n_steps);

  if ((parts & HR_SELECTION_STEP) && step < n_steps)
    {
      g_autofree char *op = hr_label_node (hr_program_get_graph (program), steps[step].node);
      g_autofree char *size = hr_label_bytes (program, steps[step].live_bytes);
      g_autofree char *text = g_strdup_printf (_ ("%s at %s"), size, op);

      gtk_accessible_update_property (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                      text, -1);
    }
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
hr_chart_area_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  HrChartArea *self = HR_CHART_AREA (widget);
  const HrChartLayout *layout;
  graphene_rect_t bounds;
  cairo_t *cr;

  if (self->picture != NULL && self->picture_palette != hr_theme_get_palette ())
    {
      g_clear_pointer (&self->layout, hr_chart_layout_free);
      g_clear_object (&self->picture);
    }
  layout = hr_chart_area_get_layout (self);
  graphene_rect_init (&bounds, 0, 0, (float) layout->view.width, (float) layout->view.height);
  gtk_snapshot_append_texture (snapshot, self->picture, &bounds);
  cr = gtk_snapshot_append_cairo (snapshot, &bounds);
  hr_chart_area_draw_overlay (self, cr);
  cairo_destroy (cr);
}

static void
hr_chart_area_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  HrChartArea *self = HR_CHART_AREA (widget);

  if (self->layout != NULL &&
      (self->layout->view.width != width || self->layout->view.height != height))
    hr_chart_area_redraw (self);
}

static void
hr_chart_area_finalize (GObject *object)
{
  HrChartArea *self = HR_CHART_AREA (object);

  g_clear_pointer (&self->layout, hr_chart_layout_free);
  g_clear_pointer (&self->timeline, hr_timeline_free);
  g_clear_object (&self->picture);
  g_array_unref (self->counted);
  g_array_unref (self->pin_costs);
  g_object_unref (self->document);
  G_OBJECT_CLASS (hr_chart_area_parent_class)->finalize (object);
}

static void
hr_chart_area_class_init (HrChartAreaClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_chart_area_finalize;
  GTK_WIDGET_CLASS (klass)->snapshot = hr_chart_area_snapshot;
  GTK_WIDGET_CLASS (klass)->size_allocate = hr_chart_area_size_allocate;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
  g_signal_new ("cursor-moved", HR_TYPE_CHART_AREA, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                G_TYPE_NONE, 1, G_TYPE_POINTER);
  g_signal_new ("range-picked", HR_TYPE_CHART_AREA, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                G_TYPE_NONE, 0);
}

static void
hr_chart_area_init (HrChartArea *self)
{
  GtkWidget *widget = GTK_WIDGET (self);

  self->end = 1;
  self->counted = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->pin_costs = g_array_new (FALSE, FALSE, sizeof (guint64));
  self->step_cursor.step = HR_NONE;
  g_object_set (self, "focusable", TRUE, "vexpand", TRUE, "overflow", GTK_OVERFLOW_HIDDEN,
                "width-request", 200, "height-request", 130, NULL);
  hr_set_name (widget, _ ("Memory curve"));
  gtk_widget_add_css_class (widget, "chart");
  hr_theme_follow (widget);
  g_signal_connect (self, "notify::scale-factor", G_CALLBACK (hr_chart_area_redraw), NULL);
  hr_chart_area_add_controllers (self);
}

HrChartArea *
hr_chart_area_new (HrDocument *document)
{
  HrChartArea *self = g_object_new (HR_TYPE_CHART_AREA, NULL);

  self->document = g_object_ref (document);
  self->selection = hr_document_get_selection (document);
  g_signal_connect_object (document, "replaced", G_CALLBACK (forget_timeline), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (document, "state-changed", G_CALLBACK (forget_timeline), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (document, "explained", G_CALLBACK (on_explained), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->selection, "changed", G_CALLBACK (on_selection_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->selection, "reveal", G_CALLBACK (on_reveal), self,
                           G_CONNECT_SWAPPED);
  return self;
}

void
hr_chart_area_set_style (HrChartArea *self, const HrChartStyle *style)
{
  if (style->by_time != self->style.by_time)
    hr_chart_area_set_range (self, 0, 0, 1);
  self->style = *style;
  forget_timeline (self);
}
