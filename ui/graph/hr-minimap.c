#include "ui/graph/hr-minimap.h"

#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-widgets.h"

#define WIDTH 184
#define HEIGHT 46
#define PADDING 6.0

typedef struct
{
  HrGraphCanvas *canvas;
  /* The scene is drawn once for these: */
  HrDiagram *diagram;
  const HrPalette *palette;
  int scale;
  cairo_surface_t *picture;
} Minimap;

static const HrRect inside = { PADDING, PADDING, WIDTH - 2 * PADDING, HEIGHT - 2 * PADDING };

static void
clear_picture (Minimap *self)
{
  g_clear_pointer (&self->diagram, hr_diagram_unref);
  g_clear_pointer (&self->picture, cairo_surface_destroy);
}

static void
free_minimap (gpointer data)
{
  clear_picture (data);
  g_free (data);
}

static void
update_picture (Minimap *self, const HrPaint *paint, int scale)
{
  cairo_t *cr;

  if (self->diagram == paint->diagram && self->palette == paint->palette && self->scale == scale)
    return;
  clear_picture (self);
  self->diagram = hr_diagram_ref ((HrDiagram *) paint->diagram);
  self->palette = paint->palette;
  self->scale = scale;
  self->picture = cairo_image_surface_create (CAIRO_FORMAT_ARGB32, WIDTH * scale, HEIGHT * scale);
  cairo_surface_set_device_scale (self->picture, scale, scale);
  cr = cairo_create (self->picture);
  hr_cairo_rounded_rectangle (cr, 0.5, 0.5, WIDTH - 1, HEIGHT - 1, 7);
  hr_cairo_set_color (cr, paint->palette->background, 0.96);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, paint->palette->border, 1);
  cairo_set_line_width (cr, 1);
  cairo_stroke (cr);
  hr_paint_overview (paint, cr, &inside);
  cairo_destroy (cr);
}

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  Minimap *self = data;
  HrPaint paint = hr_graph_canvas_get_paint (self->canvas);
  const HrRect *whole, *seen = &paint.viewport;
  double left, right, top, bottom;

  if (paint.diagram == NULL)
    return;
  update_picture (self, &paint, gtk_widget_get_scale_factor (GTK_WIDGET (area)));
  cairo_set_source_surface (cr, self->picture, 0, 0);
  cairo_paint (cr);
  whole = &hr_scene_get_box (paint.diagram->scene, 0)->rect;
  left = CLAMP (inside.x + seen->x / whole->width * inside.width, 3, WIDTH - 6);
  right =
      CLAMP (inside.x + (seen->x + seen->width) / whole->width * inside.width, left + 3, WIDTH - 3);
  top = CLAMP (inside.y + seen->y / whole->height * inside.height, 3, HEIGHT - 6);
  bottom = CLAMP (inside.y + (seen->y + seen->height) / whole->height * inside.height, top + 3,
                  HEIGHT - 3);
  hr_cairo_rounded_rectangle (cr, left, top, right - left, bottom - top, 3);
  hr_cairo_set_color (cr, paint.palette->selection, 0.16);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, paint.palette->selection, 1);
  cairo_set_line_width (cr, 1.2);
  cairo_stroke (cr);
}

static void
dragged (GtkGestureDrag *gesture, double unused_x, double unused_y, Minimap *self)
{
  HrPaint paint = hr_graph_canvas_get_paint (self->canvas);
  const HrRect *whole = &hr_scene_get_box (paint.diagram->scene, 0)->rect;
  double x, y;

  gtk_gesture_get_point (GTK_GESTURE (gesture),
                         gtk_gesture_single_get_current_sequence (GTK_GESTURE_SINGLE (gesture)), &x,
                         &y);
  y = whole->height <= paint.viewport.height ? 0.5 : (y - inside.y) / inside.height;
  hr_graph_canvas_center (
      self->canvas, (HrPoint){ (x - inside.x) / inside.width * whole->width, y * whole->height });
}

static void
canvas_moved (HrGraphCanvas *canvas, GtkWidget *area)
{
  HrPaint paint = hr_graph_canvas_get_paint (canvas);
  HrRect all =
      paint.diagram != NULL
          ? hr_rect_unite (&paint.viewport, &hr_scene_get_box (paint.diagram->scene, 0)->rect)
          : paint.viewport;

  /* Enlarged, it would hide much of the graph. */
  gtk_widget_set_visible (
      area, !hr_theme_is_presenting () &&
                (all.width > paint.viewport.width + 40 || all.height > paint.viewport.height + 80));
  gtk_widget_queue_draw (area);
}

GtkWidget *
hr_minimap_new (HrGraphCanvas *canvas)
{
  GtkWidget *area = g_object_new (GTK_TYPE_DRAWING_AREA, "content-width", WIDTH, "content-height",
                                  HEIGHT, "halign", GTK_ALIGN_END, "valign", GTK_ALIGN_END,
                                  "margin-end", 10, "margin-bottom", 10, "visible", FALSE,
                                  "accessible-role", GTK_ACCESSIBLE_ROLE_IMG, NULL);
  GtkGesture *drag = gtk_gesture_drag_new ();
  Minimap *self = g_new0 (Minimap, 1);

  self->canvas = canvas;
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw, self, free_minimap);
  hr_set_name (area, _ ("Minimap"));
  g_signal_connect (drag, "drag-begin", G_CALLBACK (dragged), self);
  g_signal_connect (drag, "drag-update", G_CALLBACK (dragged), self);
  gtk_widget_add_controller (area, GTK_EVENT_CONTROLLER (drag));
  g_signal_connect_object (canvas, "moved", G_CALLBACK (canvas_moved), area, 0);
  hr_theme_follow (area);
  return area;
}
