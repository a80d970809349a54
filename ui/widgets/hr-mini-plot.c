#include "ui/widgets/hr-mini-plot.h"

#include "ui/draw/hr-text.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

#define LEFT 52
#define RIGHT 8
#define TOP 8
#define BOTTOM 20

struct _HrMiniPlot
{
  GtkDrawingArea parent_instance;
  const HrPlotAxes *axes;
  GArray *points;
  guint marked;
  double low, high; /* of y */
};

G_DEFINE_FINAL_TYPE (HrMiniPlot, hr_mini_plot, GTK_TYPE_DRAWING_AREA)

static guint picked_signal;

static const HrPlotPoint *
get_point (HrMiniPlot *self, guint index)
{
  return &g_array_index (self->points, HrPlotPoint, index);
}

static graphene_point_t
place (HrMiniPlot *self, double x, double y)
{
  double first = get_point (self, 0)->x, last = get_point (self, self->points->len - 1)->x;
  double width = gtk_widget_get_width (GTK_WIDGET (self)) - LEFT - RIGHT - 6,
         height = gtk_widget_get_height (GTK_WIDGET (self)) - TOP - BOTTOM - 4;
  double across = 0.5, up = (y - self->low) / (self->high - self->low);

  if (last > first)
    across = self->axes->log_x && first > 0 ? log (x / first) / log (last / first)
                                            : (x - first) / (last - first);
  return (graphene_point_t){ (float) (LEFT + 6 + across * width),
                             (float) (TOP + (1 - up) * height) };
}

graphene_point_t
hr_mini_plot_locate (HrMiniPlot *self, guint index)
{
  return place (self, get_point (self, index)->x, get_point (self, index)->y);
}

static void
draw_tick (cairo_t *cr, double x, double y, char *text, double xalign, double yalign)
{
  hr_text_draw (cr, x, y, text,
                &(HrTextStyle){ 11, hr_theme_get_palette ()->dim_text, FALSE, xalign, yalign });
  g_free (text);
}

static void
draw_line (HrMiniPlot *self, cairo_t *cr, gboolean other, HrColor color)
{
  for (guint i = 0; i < self->points->len; i++)
    {
      const HrPlotPoint *point = get_point (self, i);
      graphene_point_t at = place (self, point->x, other ? point->other_y : point->y);

      if (!other || point->other_y > 0)
        cairo_line_to (cr, at.x, at.y);
    }
  hr_cairo_set_color (cr, color, 1);
  cairo_set_line_width (cr, 1.5);
  cairo_stroke (cr);
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer unused)
{
  HrMiniPlot *self = HR_MINI_PLOT (area);
  const HrPalette *palette = hr_theme_get_palette ();
  guint count = self->points->len;

  cairo_move_to (cr, LEFT - 0.5, TOP - 4);
  cairo_line_to (cr, LEFT - 0.5, height - BOTTOM + 2.5);
  cairo_line_to (cr, width, height - BOTTOM + 2.5);
  hr_cairo_set_color (cr, palette->border, 0.7);
  cairo_set_line_width (cr, 1);
  cairo_stroke (cr);
  if (count == 0)
    return;
  draw_tick (cr, LEFT - 5, TOP, self->axes->format_y (self->high), 1, 0.5);
  draw_tick (cr, LEFT - 5, height - BOTTOM - 4, self->axes->format_y (self->low), 1, 0.5);
  draw_tick (cr, LEFT, height, self->axes->format_x (get_point (self, 0)->x), 0, 1);
  if (count > 1)
    draw_tick (cr, width, height, self->axes->format_x (get_point (self, count - 1)->x), 1, 1);
  draw_line (self, cr, TRUE, palette->baseline);
  draw_line (self, cr, FALSE, palette->planned);
  for (guint i = 0; i < count; i++)
    {
      graphene_point_t at = hr_mini_plot_locate (self, i);

      cairo_arc (cr, at.x, at.y, i == self->marked ? 6.5 : 2.8, 0, 2 * G_PI);
      hr_cairo_set_color (cr, palette->planned, 1);
      cairo_fill (cr);
      if (i == self->marked)
        {
          cairo_arc (cr, at.x, at.y, 4, 0, 2 * G_PI);
          hr_cairo_set_color (cr, palette->card, 1);
          cairo_fill (cr);
        }
    }
}

static guint
find_nearest (HrMiniPlot *self, double x, double y)
{
  double least = INFINITY;
  guint nearest = 0;

  for (guint i = 0; i < self->points->len; i++)
    {
      graphene_point_t at = hr_mini_plot_locate (self, i);
      double distance = hypot (at.x - x, (at.y - y) / 2);

      if (distance < least)
        {
          least = distance;
          nearest = i;
        }
    }
  return nearest;
}

static void
on_released (HrMiniPlot *self, int n_presses, double x, double y)
{
  gtk_widget_grab_focus (GTK_WIDGET (self));
  if (self->points->len > 0)
    g_signal_emit (self, picked_signal, 0, find_nearest (self, x, y));
}

static gboolean
on_key (HrMiniPlot *self, guint key)
{
  guint count = self->points->len, next = 0;

  if (count == 0 || (key != GDK_KEY_Left && key != GDK_KEY_Right))
    return FALSE;
  if (self->marked < count)
    next = key == GDK_KEY_Left ? MAX (self->marked, 1) - 1 : MIN (self->marked + 1, count - 1);
  if (next != self->marked)
    g_signal_emit (self, picked_signal, 0, next);
  return TRUE;
}

static gboolean
hr_mini_plot_query_tooltip (GtkWidget *widget, int x, int y, gboolean by_keyboard,
                            GtkTooltip *tooltip)
{
  HrMiniPlot *self = HR_MINI_PLOT (widget);

  if (self->points->len == 0)
    return FALSE;
  gtk_tooltip_set_text (tooltip, get_point (self, find_nearest (self, x, y))->text);
  return TRUE;
}

static void
hr_mini_plot_finalize (GObject *object)
{
  g_array_unref (HR_MINI_PLOT (object)->points);
  G_OBJECT_CLASS (hr_mini_plot_parent_class)->finalize (object);
}

static void
hr_mini_plot_class_init (HrMiniPlotClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_mini_plot_finalize;
  GTK_WIDGET_CLASS (klass)->query_tooltip = hr_mini_plot_query_tooltip;
  gtk_widget_class_set_accessible_role (GTK_WIDGET_CLASS (klass), GTK_ACCESSIBLE_ROLE_IMG);
  picked_signal = g_signal_new ("picked", HR_TYPE_MINI_PLOT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                G_TYPE_NONE, 1, G_TYPE_UINT);
}

static void
hr_mini_plot_init (HrMiniPlot *self)
{
  GtkGesture *click = gtk_gesture_click_new ();
  GtkEventController *keys = gtk_event_controller_key_new ();

  self->points = hr_plot_points_new ();
  g_signal_connect_swapped (click, "released", G_CALLBACK (on_released), self);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (click));
  gtk_widget_add_controller (GTK_WIDGET (self), keys);
  gtk_widget_set_cursor_from_name (GTK_WIDGET (self), "pointer");
  gtk_widget_add_css_class (GTK_WIDGET (self), "chart");
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (self), draw, NULL, NULL);
  hr_theme_follow (GTK_WIDGET (self));
}

HrMiniPlot *
hr_mini_plot_new (const char *name, const HrPlotAxes *axes)
{
  HrMiniPlot *self = g_object_new (HR_TYPE_MINI_PLOT, "content-height", 78, "focusable", TRUE,
                                   "has-tooltip", TRUE, NULL);

  self->axes = axes;
  hr_set_name (GTK_WIDGET (self), name);
  return self;
}

static void
point_clear (gpointer data)
{
  g_free (((HrPlotPoint *) data)->text);
}

GArray *
hr_plot_points_new (void)
{
  GArray *points = g_array_new (FALSE, FALSE, sizeof (HrPlotPoint));

  g_array_set_clear_func (points, point_clear);
  return points;
}

void
hr_mini_plot_set_points (HrMiniPlot *self, GArray *points, guint marked)
{
  g_autoptr (GArray) old = self->points;

  self->points = g_array_ref (points);
  self->marked = marked;
  self->low = self->axes->y_from_zero ? 0 : INFINITY;
  self->high = 0;
  for (guint i = 0; i < points->len; i++)
    {
      self->low = fmin (self->low, get_point (self, i)->y);
      self->high = fmax (self->high, fmax (get_point (self, i)->y, get_point (self, i)->other_y));
    }
  /* Small differences must look small. */
  self->high = fmax (self->high, self->low * 1.1 + 1e-9);
  gtk_accessible_update_property (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                  marked < points->len ? get_point (self, marked)->text : "", -1);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}
