#include "ui/graph/hr-graph-canvas.h"

#include "ui/graph/hr-camera.h"
#include "ui/widgets/hr-theme.h"
#include "ui/widgets/hr-widgets.h"

#include <math.h>

#define MAX_ZOOM 3.0
#define MIN_ZOOM 0.2 /* or as far out as fits the scene */
#define GLIDE_MILLISECONDS 200

/* What to bring into sight once the layout is ready. */
typedef enum
{
  GOAL_NONE,
  GOAL_OPENING,
  GOAL_PEAK,
  GOAL_SELECTION,
  GOAL_ANCHOR,
  GOAL_WHOLE,
} Goal;

struct _HrGraphCanvas
{
  GtkWidget parent_instance;
  HrDocument *document;
  HrNavigator *navigator;
  HrDiagram *diagram;
  HrLettering *lettering;
  HrCamera camera, glide_from, glide_to;
  AdwAnimation *glide;
  Goal goal;
  guint anchor; /* the entry being opened or closed, or HR_NONE */
  HrRect band;
  gboolean has_band, selects, is_drawn, settled;
};

G_DEFINE_FINAL_TYPE (HrGraphCanvas, hr_graph_canvas, GTK_TYPE_WIDGET)

enum
{
  PROP_SETTLED = 1,
  PROP_SELECTS,
  N_PROPS,
};

static GParamSpec *properties[N_PROPS];
static guint moved_signal;

static const HrRect *
get_rect (HrGraphCanvas *self, guint box)
{
  return &hr_scene_get_box (self->diagram->scene, box)->rect;
}

static gboolean
is_gliding (HrGraphCanvas *self)
{
  return adw_animation_get_state (self->glide) == ADW_ANIMATION_PLAYING;
}

static void
update_settled (HrGraphCanvas *self)
{
  gboolean settled = hr_graph_canvas_get_settled (self);

  if (settled == self->settled)
    return;
  self->settled = settled;
  g_object_notify_by_pspec (G_OBJECT (self), properties[PROP_SETTLED]);
}

static void
redraw (HrGraphCanvas *self)
{
  self->is_drawn = FALSE;
  gtk_widget_queue_draw (GTK_WIDGET (self));
  update_settled (self);
}

/* Some of the scene always stays in sight. */
static void
move (HrGraphCanvas *self, HrCamera camera)
{
  const HrRect *whole = get_rect (self, 0);
  HrRect viewport;

  camera.width = self->camera.width;
  camera.height = self->camera.height;
  viewport = hr_camera_get_viewport (&camera);

  camera.center.x = CLAMP (camera.center.x, -viewport.width / 3, whole->width + viewport.width / 3);
  camera.center.y =
      CLAMP (camera.center.y, -viewport.height / 4, whole->height + viewport.height / 4);
  self->camera = camera;
  redraw (self);
  g_signal_emit (self, moved_signal, 0);
}

static void
jump (HrGraphCanvas *self, HrCamera camera)
{
  if (is_gliding (self))
    adw_animation_pause (self->glide);
  move (self, camera);
}

static void
step_glide (double t, gpointer data)
{
  HrGraphCanvas *self = data;
  const HrCamera *a = &self->glide_from, *b = &self->glide_to;

  move (self, (HrCamera){ { a->center.x + (b->center.x - a->center.x) * t,
                            a->center.y + (b->center.y - a->center.y) * t },
                          1 / ((1 - t) / a->zoom + t / b->zoom) });
}

static void
glide (HrGraphCanvas *self, HrCamera camera)
{
  self->glide_from = self->camera;
  self->glide_to = camera;
  adw_animation_reset (self->glide);
  adw_animation_play (self->glide);
}

static void
show_selection (HrGraphCanvas *self)
{
  gboolean is_whole;
  guint count, box = hr_scene_find_entry (self->diagram->scene,
                                          hr_navigator_get_selected (self->navigator, &is_whole));
  const guint *nodes = hr_selection_get_nodes (hr_document_get_selection (self->document), &count);
  HrRect bounds = { 0 };

  if (box == HR_NONE)
    return;
  for (guint i = 0; i < count && !is_whole; i++)
    {
      guint card = hr_scene_find_node (self->diagram->scene, nodes[i]);

      if (card != HR_NONE)
        bounds = hr_rect_unite (bounds.width > 0 ? &bounds : get_rect (self, card),
                                get_rect (self, card));
    }
  glide (self, hr_camera_frame (self->camera, is_whole ? get_rect (self, box) : &bounds));
}

static void
reach_goal (HrGraphCanvas *self)
{
  Goal goal = self->goal;
  guint anchor = self->anchor;

  if (self->diagram == NULL || !hr_navigator_is_current (self->navigator) ||
      self->camera.width == 0)
    return;
  self->goal = GOAL_NONE;
  self->anchor = HR_NONE;
  if (goal == GOAL_OPENING)
    jump (self,
          hr_camera_frame_op (self->camera, self->diagram, self->diagram->figures->first_look));
  else if (goal == GOAL_PEAK)
    glide (self,
           hr_camera_frame_op (self->camera, self->diagram, self->diagram->figures->peak_node));
  else if (goal == GOAL_SELECTION)
    show_selection (self);
  else if (goal == GOAL_ANCHOR &&
           hr_camera_get_fitting_zoom (&self->camera, get_rect (self, 0)) >= self->camera.zoom)
    hr_graph_canvas_scroll_to (self, get_rect (self, 0));
  else if (goal == GOAL_ANCHOR && anchor != HR_NONE)
    hr_graph_canvas_scroll_to (self,
                               get_rect (self, hr_scene_find_entry (self->diagram->scene, anchor)));
  else if (goal == GOAL_WHOLE)
    hr_graph_canvas_fit (self);
}

static void
set_goal (HrGraphCanvas *self, Goal goal)
{
  self->goal = goal;
  reach_goal (self);
  redraw (self);
}

/* The card nearest the middle of the widget. */
static guint
find_central_card (HrGraphCanvas *self)
{
  guint count, nearest = 0;
  const HrSceneBox *boxes = hr_scene_get_boxes (self->diagram->scene, &count);
  double least = G_MAXDOUBLE;

  for (guint i = 1; i < count; i++)
    {
      HrPoint center = hr_rect_get_center (&boxes[i].rect);
      double distance =
          fabs (center.x - self->camera.center.x) + fabs (center.y - self->camera.center.y);

      if (!boxes[i].is_open && distance < least &&
          hr_diagram_get_entry (self->diagram, i)->count > 0)
        {
          least = distance;
          nearest = i;
        }
    }
  return nearest;
}

/* Moves the camera with the anchor, or else with the central card, from one scene to the next. */
static void
follow_scene (HrGraphCanvas *self, HrScene *next)
{
  const HrScene *scene = self->diagram->scene;
  guint before = self->anchor != HR_NONE ? hr_scene_find_entry (scene, self->anchor)
                                         : find_central_card (self);
  guint entry = hr_scene_get_box (scene, before)->entry, count, after;
  const guint *nodes = hr_outline_get_nodes (hr_scene_get_outline (scene), entry, &count);

  if (hr_scene_get_outline (next) == hr_scene_get_outline (scene))
    after = hr_scene_find_entry (next, entry);
  else
    {
      after = count > 0 ? hr_scene_find_node (next, nodes[0]) : HR_NONE;
      self->anchor = HR_NONE;
    }
  if (after == HR_NONE)
    return;
  self->camera.center.x += hr_scene_get_box (next, after)->rect.x - get_rect (self, before)->x;
  self->camera.center.y += hr_scene_get_box (next, after)->rect.y - get_rect (self, before)->y;
}

static void
diagram_changed (HrGraphCanvas *self)
{
  HrDiagram *diagram = hr_navigator_get_diagram (self->navigator);
  gboolean is_new_scene = self->diagram == NULL || self->diagram->scene != diagram->scene;

  if (self->diagram != NULL && is_new_scene)
    follow_scene (self, diagram->scene);
  g_clear_pointer (&self->diagram, hr_diagram_unref);
  self->diagram = hr_diagram_ref (diagram);
  (is_new_scene ? jump : move) (self, self->camera);
  reach_goal (self);
}

static void
reveal (HrGraphCanvas *self)
{
  guint count, entry = hr_navigator_get_selected (self->navigator, NULL);
  const guint *nodes = hr_selection_get_nodes (hr_document_get_selection (self->document), &count);
  const HrOutline *outline;

  if (entry == HR_NONE)
    return;
  outline = self->diagram->figures->outline;
  hr_navigator_open_to (self->navigator, entry);
  if (hr_outline_entry_is_group (hr_outline_get_entry (outline, entry)))
    hr_navigator_set_open (self->navigator, entry, TRUE);
  /* A region or the like: open the groups that it only reaches into. */
  for (int end = 0; end < 2 && count > 0 && count < hr_outline_get_entry (outline, entry)->count;
       end++)
    {
      guint inner = hr_outline_find_node (outline, nodes[end == 0 ? 0 : count - 1]);

      while (inner != HR_NONE && inner != entry)
        {
          guint n_held, parent = hr_outline_get_entry (outline, inner)->parent;
          const guint *held = hr_outline_get_nodes (outline, parent, &n_held);

          if (held[0] < nodes[0] || held[n_held - 1] > nodes[count - 1])
            break;
          inner = parent;
        }
      hr_navigator_open_to (self->navigator, inner);
    }
  set_goal (self, GOAL_SELECTION);
}

static void
hr_graph_canvas_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  HrGraphCanvas *self = HR_GRAPH_CANVAS (widget);
  HrPaint paint = hr_graph_canvas_get_paint (self);
  graphene_rect_t bounds =
      GRAPHENE_RECT_INIT (0, 0, gtk_widget_get_width (widget), gtk_widget_get_height (widget));
  cairo_t *cr = gtk_snapshot_append_cairo (snapshot, &bounds);

  hr_cairo_set_color (cr, paint.palette->background, 1);
  cairo_paint (cr);
  if (paint.diagram != NULL)
    hr_paint_diagram (&paint, cr);
  if (self->has_band)
    {
      cairo_rectangle (cr, round ((self->band.x - paint.viewport.x) * paint.zoom) + 0.5,
                       round ((self->band.y - paint.viewport.y) * paint.zoom) + 0.5,
                       round (self->band.width * paint.zoom),
                       round (self->band.height * paint.zoom));
      hr_cairo_set_color (cr, paint.palette->selection, 0.15);
      cairo_fill_preserve (cr);
      hr_cairo_set_color (cr, paint.palette->selection, 1);
      cairo_set_line_width (cr, 1);
      cairo_stroke (cr);
    }
  cairo_destroy (cr);
  GTK_WIDGET_CLASS (hr_graph_canvas_parent_class)->snapshot (widget, snapshot);
  self->is_drawn = paint.diagram != NULL;
  update_settled (self);
}

static gboolean
follow_size (gpointer data)
{
  HrGraphCanvas *self = data;

  if (self->document != NULL && self->diagram != NULL)
    {
      reach_goal (self);
      g_signal_emit (self, moved_signal, 0);
    }
  return G_SOURCE_REMOVE;
}

static void
hr_graph_canvas_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  HR_GRAPH_CANVAS (widget)->camera.width = width;
  HR_GRAPH_CANVAS (widget)->camera.height = height;
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child != NULL;
       child = gtk_widget_get_next_sibling (child))
    gtk_popover_present (GTK_POPOVER (child));
  /* Those who hear of a move resize themselves, which they may not do during an allocation. */
  g_idle_add_full (G_PRIORITY_HIGH_IDLE, follow_size, g_object_ref (widget), g_object_unref);
}

static void
hr_graph_canvas_get_property (GObject *object, guint id, GValue *value, GParamSpec *pspec)
{
  HrGraphCanvas *self = HR_GRAPH_CANVAS (object);

  g_value_set_boolean (value,
                       id == PROP_SETTLED ? hr_graph_canvas_get_settled (self) : self->selects);
}

static void
hr_graph_canvas_set_property (GObject *object, guint id, const GValue *value, GParamSpec *pspec)
{
  HR_GRAPH_CANVAS (object)->selects = g_value_get_boolean (value);
  gtk_widget_set_cursor_from_name (GTK_WIDGET (object),
                                   g_value_get_boolean (value) ? "crosshair" : NULL);
}

static void
hr_graph_canvas_dispose (GObject *object)
{
  HrGraphCanvas *self = HR_GRAPH_CANVAS (object);

  if (self->document != NULL)
    {
      g_signal_handlers_disconnect_by_data (self->navigator, self);
      g_signal_handlers_disconnect_by_data (hr_document_get_selection (self->document), self);
    }
  while (gtk_widget_get_first_child (GTK_WIDGET (self)) != NULL)
    gtk_widget_unparent (gtk_widget_get_first_child (GTK_WIDGET (self)));
  g_clear_object (&self->glide);
  g_clear_pointer (&self->diagram, hr_diagram_unref);
  g_clear_pointer (&self->lettering, hr_lettering_free);
  g_clear_object (&self->document);
  G_OBJECT_CLASS (hr_graph_canvas_parent_class)->dispose (object);
}

static void
hr_graph_canvas_class_init (HrGraphCanvasClass *klass)
{
  GObjectClass *object_class = G_OBJECT_CLASS (klass);
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  object_class->get_property = hr_graph_canvas_get_property;
  object_class->set_property = hr_graph_canvas_set_property;
  object_class->dispose = hr_graph_canvas_dispose;
  widget_class->snapshot = hr_graph_canvas_snapshot;
  widget_class->size_allocate = hr_graph_canvas_size_allocate;
  properties[PROP_SETTLED] = g_param_spec_boolean ("settled", NULL, NULL, FALSE,
                                                   G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
  properties[PROP_SELECTS] = g_param_spec_boolean ("selects", NULL, NULL, FALSE,
                                                   G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS);
  g_object_class_install_properties (object_class, N_PROPS, properties);
  moved_signal = g_signal_new ("moved", HR_TYPE_GRAPH_CANVAS, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                               NULL, G_TYPE_NONE, 0);
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_IMG);
  hr_graph_canvas_class_add_keys (widget_class);
}

static void
hr_graph_canvas_init (HrGraphCanvas *self)
{
  GtkWidget *widget = GTK_WIDGET (self);

  self->lettering = hr_lettering_new ();
  self->camera.zoom = 1;
  self->goal = GOAL_OPENING;
  self->anchor = HR_NONE;
  self->glide = adw_timed_animation_new (
      widget, 0, 1, GLIDE_MILLISECONDS, adw_callback_animation_target_new (step_glide, self, NULL));
  g_signal_connect_swapped (self->glide, "done", G_CALLBACK (redraw), self);
  gtk_widget_set_focusable (widget, TRUE);
  gtk_widget_set_overflow (widget, GTK_OVERFLOW_HIDDEN);
  gtk_widget_set_size_request (widget, 200, 100);
  gtk_widget_set_hexpand (widget, TRUE);
  gtk_widget_set_vexpand (widget, TRUE);
  hr_set_name (widget, _ ("Op graph"));
  gtk_widget_add_css_class (widget, "chart");
  hr_theme_follow (widget);
}

GtkWidget *
hr_graph_canvas_new (HrDocument *document)
{
  HrGraphCanvas *self = g_object_new (HR_TYPE_GRAPH_CANVAS, NULL);
  HrSelection *selection = hr_document_get_selection (document);

  self->document = g_object_ref (document);
  self->navigator = hr_navigator_get (document);
  g_signal_connect_swapped (self->navigator, "changed", G_CALLBACK (diagram_changed), self);
  g_signal_connect_swapped (selection, "changed", G_CALLBACK (redraw), self);
  g_signal_connect_swapped (selection, "reveal", G_CALLBACK (reveal), self);
  hr_graph_canvas_add_pointer (self);
  if (hr_navigator_get_diagram (self->navigator) != NULL)
    diagram_changed (self);
  return GTK_WIDGET (self);
}

HrDocument *
hr_graph_canvas_get_document (HrGraphCanvas *self)
{
  return self->document;
}

HrPaint
hr_graph_canvas_get_paint (HrGraphCanvas *self)
{
  return (HrPaint){ self->goal != GOAL_OPENING ? self->diagram : NULL,
                    hr_theme_get_palette (),
                    self->lettering,
                    hr_document_get_selection (self->document),
                    hr_camera_get_viewport (&self->camera),
                    self->camera.zoom };
}

gboolean
hr_graph_canvas_get_settled (HrGraphCanvas *self)
{
  return self->is_drawn && self->goal == GOAL_NONE && hr_navigator_is_current (self->navigator) &&
         !is_gliding (self);
}

HrPoint
hr_graph_canvas_to_scene (HrGraphCanvas *self, double x, double y)
{
  HrRect viewport = hr_camera_get_viewport (&self->camera);

  return (HrPoint){ viewport.x + x / self->camera.zoom, viewport.y + y / self->camera.zoom };
}

void
hr_graph_canvas_center (HrGraphCanvas *self, HrPoint point)
{
  if (self->diagram != NULL)
    jump (self, (HrCamera){ point, self->camera.zoom });
}

void
hr_graph_canvas_pan (HrGraphCanvas *self, double dx, double dy)
{
  hr_graph_canvas_center (self, (HrPoint){ self->camera.center.x + dx / self->camera.zoom,
                                           self->camera.center.y + dy / self->camera.zoom });
}

void
hr_graph_canvas_zoom_at (HrGraphCanvas *self, double factor, double x, double y)
{
  HrPoint fixed = hr_graph_canvas_to_scene (self, x, y);
  HrCamera camera = self->camera;

  if (self->diagram == NULL)
    return;
  camera.zoom = CLAMP (camera.zoom * factor,
                       MIN (hr_camera_get_fitting_zoom (&self->camera, get_rect (self, 0)),
                            MIN (camera.zoom, MIN_ZOOM)),
                       MAX_ZOOM);
  camera.center.x = fixed.x + (camera.center.x - fixed.x) * self->camera.zoom / camera.zoom;
  camera.center.y = fixed.y + (camera.center.y - fixed.y) * self->camera.zoom / camera.zoom;
  jump (self, camera);
}

void
hr_graph_canvas_scroll_to (HrGraphCanvas *self, const HrRect *rect)
{
  glide (self, hr_camera_include (self->camera, rect));
}

void
hr_graph_canvas_fit (HrGraphCanvas *self)
{
  if (self->diagram != NULL)
    glide (self,
           (HrCamera){ hr_rect_get_center (get_rect (self, 0)),
                       MIN (hr_camera_get_fitting_zoom (&self->camera, get_rect (self, 0)), 1) });
}

void
hr_graph_canvas_show_peak (HrGraphCanvas *self)
{
  const HrFigures *figures = self->diagram != NULL ? self->diagram->figures : NULL;
  guint entry =
      figures != NULL ? hr_outline_find_node (figures->outline, figures->peak_node) : HR_NONE;

  if (entry == HR_NONE)
    return;
  hr_navigator_select (self->navigator, entry);
  hr_navigator_open_to (self->navigator, entry);
  set_goal (self, GOAL_PEAK);
}

void
hr_graph_canvas_set_open (HrGraphCanvas *self, guint box, gboolean open, gboolean deep)
{
  guint entry = hr_scene_get_box (self->diagram->scene, box)->entry;

  if (!hr_outline_entry_is_group (hr_diagram_get_entry (self->diagram, box)))
    return;
  (deep ? hr_navigator_set_all_open : hr_navigator_set_open) (self->navigator, entry, open);
  self->anchor = box != 0 ? entry : HR_NONE;
  set_goal (self, box != 0 ? GOAL_ANCHOR : open ? GOAL_NONE : GOAL_WHOLE);
}

void
hr_graph_canvas_set_band (HrGraphCanvas *self, const HrRect *band)
{
  self->has_band = band != NULL;
  self->band = band != NULL ? *band : (HrRect){ 0 };
  redraw (self);
}
