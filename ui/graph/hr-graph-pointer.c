/* What the pointer, the wheel and the fingers do on the graph. */
#include "engine/base/hr-error.h"
#include "ui/graph/hr-facts.h"
#include "ui/graph/hr-graph-canvas.h"

#include <math.h>

#define DRAG_THRESHOLD 4.0
#define LINK_REACH 5.0 /* pixels */
#define WHEEL_ZOOM 1.18
#define WHEEL_PAN 60.0
#define EXPANDER_WIDTH 22.0

typedef struct
{
  HrGraphCanvas *canvas;
  HrNavigator *navigator;
  GtkWidget *menu;
  HrPoint at;         /* in the widget */
  HrPoint band_start; /* in the scene */
  HrPoint dragged;
  gboolean is_dragging, is_banding, hit_expander;
  double pinch;
  guint hovered_entry, hovered_tensor;
} Pointer;

/* At most one member is set. An open group is hit only on its header. */
typedef struct
{
  guint box;
  const HrLink *link;
  const HrRegionFrame *frame;
} Hit;

static Hit
pick (Pointer *self, double x, double y)
{
  HrPaint paint = hr_graph_canvas_get_paint (self->canvas);
  HrPoint point = hr_graph_canvas_to_scene (self->canvas, x, y);
  const HrScene *scene;
  guint box, link, n_links;

  if (paint.diagram == NULL)
    return (Hit){ HR_NONE };
  scene = paint.diagram->scene;
  box = hr_scene_pick_box (scene, point);
  if (!hr_scene_get_box (scene, box)->is_open)
    return (Hit){ box };
  if (hr_diagram_pick_frame (paint.diagram, point, paint.viewport.x) != NULL)
    return (Hit){ HR_NONE,
                  .frame = hr_diagram_pick_frame (paint.diagram, point, paint.viewport.x) };
  if (box != 0 && point.y < hr_scene_get_box (scene, box)->rect.y + HR_FRAME_HEADER + 4)
    return (Hit){ box };
  link = hr_scene_pick_link (scene, point, LINK_REACH / paint.zoom);
  return (Hit){ HR_NONE, link != HR_NONE ? &hr_scene_get_links (scene, &n_links)[link] : NULL };
}

static const HrDiagram *
get_diagram (Pointer *self)
{
  return hr_navigator_get_diagram (self->navigator);
}

static HrSelection *
get_selection (Pointer *self)
{
  return hr_document_get_selection (hr_graph_canvas_get_document (self->canvas));
}

static guint
get_entry (Pointer *self, const Hit *hit)
{
  return hit->box != HR_NONE ? hr_scene_get_box (get_diagram (self)->scene, hit->box)->entry
                             : HR_NONE;
}

static void
hover (Pointer *self, Hit hit)
{
  guint entry = get_entry (self, &hit);
  guint tensor =
      hit.link != NULL ? hr_diagram_get_link_tensor (get_diagram (self), hit.link) : HR_NONE;

  if (entry == self->hovered_entry && tensor == self->hovered_tensor)
    return;
  self->hovered_entry = entry;
  self->hovered_tensor = tensor;
  if (tensor != HR_NONE)
    hr_navigator_hover_tensor (self->navigator, tensor);
  else
    hr_navigator_hover (self->navigator, entry);
}

static void
moved (Pointer *self, double x, double y)
{
  self->at = (HrPoint){ x, y };
  if (!self->is_dragging)
    hover (self, pick (self, x, y));
}

static void
left (Pointer *self)
{
  if (hr_graph_canvas_get_document (self->canvas) != NULL)
    hover (self, (Hit){ HR_NONE });
}

static gboolean
query_tooltip (Pointer *self, int x, int y, gboolean keyboard, GtkTooltip *tooltip)
{
  gboolean has_menu = self->menu != NULL && gtk_widget_get_visible (self->menu);
  Hit hit = keyboard || has_menu || self->is_dragging ? (Hit){ HR_NONE } : pick (self, x, y);
  g_autofree char *text = NULL;

  if (hit.box != HR_NONE)
    text = hr_facts_summarise_entry (get_diagram (self)->figures, get_entry (self, &hit));
  else if (hit.link != NULL)
    text = hr_facts_summarise_tensors (get_diagram (self)->figures, hit.link->tensors,
                                       hit.link->n_tensors);
  gtk_tooltip_set_text (tooltip, text);
  return text != NULL;
}

/* Adds an entry's ops to the selection, or takes them out if they are in it. */
static void
toggle_selected (Pointer *self, guint entry)
{
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  const HrOutline *outline = get_diagram (self)->figures->outline;
  guint n_old, n_own;
  const guint *old = hr_selection_get_nodes (get_selection (self), &n_old);
  const guint *own = hr_outline_get_nodes (outline, entry, &n_own);

  for (guint i = 0; i < n_old; i++)
    if (!hr_outline_contains (outline, entry, hr_outline_find_node (outline, old[i])))
      g_array_append_val (nodes, old[i]);
  if (n_old - nodes->len < n_own)
    g_array_append_vals (nodes, own, n_own);
  hr_navigator_select_nodes (self->navigator, (guint *) nodes->data, nodes->len);
}

/* Each click goes one region further into those that share the frame. */
static void
select_region (Pointer *self, const HrRegionFrame *frame)
{
  const HrSnapshot *snapshot = get_diagram (self)->figures->snapshot;
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  guint region = g_array_index (frame->regions, guint, 0);

  if (snapshot != hr_document_get_snapshot (hr_graph_canvas_get_document (self->canvas)))
    return;
  for (guint i = 1; i < frame->regions->len; i++)
    if (g_array_index (frame->regions, guint, i - 1) ==
        hr_selection_get_region (get_selection (self)))
      region = g_array_index (frame->regions, guint, i);
  for (guint i = snapshot->regions[region].first;
       i <= snapshot->regions[region].last && i != HR_NONE; i++)
    if (hr_graph_get_node (snapshot->graph, i)->role == HR_NODE_DATA)
      g_array_append_val (nodes, i);
  hr_navigator_select_nodes (self->navigator, (guint *) nodes->data, nodes->len);
  hr_selection_set_region (get_selection (self), region);
}

static gboolean
hits_expander (Pointer *self, const Hit *hit, double x, double y)
{
  const HrSceneBox *box = hr_scene_get_box (get_diagram (self)->scene, hit->box);
  HrPoint point = hr_graph_canvas_to_scene (self->canvas, x, y);
  double start = box->is_open ? MAX (box->rect.x, hr_graph_canvas_to_scene (self->canvas, 0, 0).x)
                              : box->rect.x;

  return hr_outline_entry_is_group (hr_diagram_get_entry (get_diagram (self), hit->box)) &&
         point.x < start + EXPANDER_WIDTH && point.y < box->rect.y + HR_FRAME_HEADER;
}

static void
follow_link (Pointer *self, const HrLink *link)
{
  guint far = link->kind == HR_LINK_INCOMING ? link->from : link->to;

  if (far == HR_NONE)
    return;
  hr_navigator_select (self->navigator, get_entry (self, &(Hit){ far }));
  hr_graph_canvas_scroll_to (self->canvas,
                             &hr_scene_get_box (get_diagram (self)->scene, far)->rect);
}

static void
clicked (Pointer *self, int n_presses, double x, double y, GtkEventController *gesture)
{
  Hit hit = pick (self, x, y);
  GdkModifierType state = gtk_event_controller_get_current_event_state (gesture);

  /* A double click on an expander opens the group once. */
  if (self->is_dragging || get_diagram (self) == NULL || (n_presses == 2 && self->hit_expander))
    return;
  self->hit_expander = hit.box != HR_NONE && hits_expander (self, &hit, x, y);
  if (hit.frame != NULL)
    select_region (self, hit.frame);
  else if (hit.link != NULL && n_presses == 2)
    follow_link (self, hit.link);
  else if (hit.link != NULL)
    hr_navigator_select_tensor (self->navigator,
                                hr_diagram_get_link_tensor (get_diagram (self), hit.link));
  else if (hit.box != HR_NONE && state & (GDK_SHIFT_MASK | GDK_CONTROL_MASK))
    toggle_selected (self, get_entry (self, &hit));
  else if (hit.box != HR_NONE && (n_presses == 2 || self->hit_expander))
    hr_graph_canvas_set_open (self->canvas, hit.box,
                              !hr_scene_get_box (get_diagram (self)->scene, hit.box)->is_open,
                              FALSE);
  else
    hr_navigator_select (self->navigator, get_entry (self, &hit));
}

static void
drag_began (Pointer *self, double x, double y, GtkGestureSingle *gesture)
{
  GdkModifierType state =
      gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (gesture));
  gboolean selects;

  g_object_get (self->canvas, "selects", &selects, NULL);
  gtk_widget_grab_focus (GTK_WIDGET (self->canvas));
  self->is_dragging = FALSE;
  self->is_banding = gtk_gesture_single_get_current_button (gesture) == GDK_BUTTON_PRIMARY &&
                     selects != ((state & (GDK_SHIFT_MASK | GDK_CONTROL_MASK)) != 0);
  self->band_start = hr_graph_canvas_to_scene (self->canvas, x, y);
  self->dragged = (HrPoint){ 0 };
}

/* Selects every card that the band touches. */
static void
stretch_band (Pointer *self, HrPoint end)
{
  HrRect band = hr_rect_unite (&(HrRect){ self->band_start.x, self->band_start.y },
                               &(HrRect){ end.x, end.y });
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  guint n_boxes, n_nodes, n_old;
  const HrSceneBox *boxes = hr_scene_get_boxes (get_diagram (self)->scene, &n_boxes);

  for (guint i = 1; i < n_boxes; i++)
    if (!boxes[i].is_open && hr_rect_intersects (&boxes[i].rect, &band))
      {
        const guint *own =
            hr_outline_get_nodes (get_diagram (self)->figures->outline, boxes[i].entry, &n_nodes);

        g_array_append_vals (nodes, own, n_nodes);
      }
  hr_graph_canvas_set_band (self->canvas, &band);
  hr_selection_get_nodes (get_selection (self), &n_old);
  if (n_old != nodes->len ||
      (n_old > 0 && !hr_selection_has_node (get_selection (self), g_array_index (nodes, guint, 0))))
    hr_navigator_select_nodes (self->navigator, (guint *) nodes->data, nodes->len);
}

static void
drag_updated (Pointer *self, double dx, double dy, GtkGestureDrag *gesture)
{
  double x, y;

  self->is_dragging |= hypot (dx, dy) >= DRAG_THRESHOLD;
  if (!self->is_dragging || get_diagram (self) == NULL)
    return;
  gtk_gesture_drag_get_start_point (gesture, &x, &y);
  if (self->is_banding)
    {
      /* Past an edge, the graph slides along under the band. */
      double beyond = x + dx - CLAMP (x + dx, 0, gtk_widget_get_width (GTK_WIDGET (self->canvas)));

      hr_graph_canvas_pan (self->canvas, CLAMP (beyond, -30, 30), 0);
      stretch_band (self, hr_graph_canvas_to_scene (self->canvas, x + dx, y + dy));
    }
  else
    hr_graph_canvas_pan (self->canvas, self->dragged.x - dx, self->dragged.y - dy);
  self->dragged = (HrPoint){ dx, dy };
}

static void
drag_ended (Pointer *self)
{
  self->is_dragging = FALSE;
  if (hr_graph_canvas_get_document (self->canvas) != NULL)
    hr_graph_canvas_set_band (self->canvas, NULL);
}

/* A wheel zooms and a touchpad pans; Ctrl always zooms, and Shift always pans. */
static gboolean
scrolled (Pointer *self, double dx, double dy, GtkEventControllerScroll *controller)
{
  GdkModifierType state =
      gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller));
  GdkDevice *device =
      gtk_event_controller_get_current_event_device (GTK_EVENT_CONTROLLER (controller));
  gboolean in_clicks = gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL;
  gboolean is_wheel =
      in_clicks && (device == NULL || gdk_device_get_source (device) != GDK_SOURCE_TOUCHPAD);
  double pixels = in_clicks ? WHEEL_PAN : 2;

  if (state & GDK_SHIFT_MASK)
    hr_graph_canvas_pan (self->canvas, (dx + dy) * pixels, 0);
  else if (state & GDK_CONTROL_MASK || (is_wheel && dx == 0))
    hr_graph_canvas_zoom_at (self->canvas, pow (WHEEL_ZOOM, -dy * pixels / WHEEL_PAN), self->at.x,
                             self->at.y);
  else
    hr_graph_canvas_pan (self->canvas, dx * pixels, dy * pixels);
  return TRUE;
}

static void
pinch_began (Pointer *self)
{
  self->pinch = 1;
}

static void
pinched (Pointer *self, double scale, GtkGesture *gesture)
{
  double x = self->at.x, y = self->at.y;

  gtk_gesture_get_bounding_box_center (gesture, &x, &y);
  if (scale <= 0)
    return;
  hr_graph_canvas_zoom_at (self->canvas, scale / self->pinch, x, y);
  self->pinch = scale;
}

static GtkWidget *
new_menu (void)
{
  g_autoptr (GMenu) menu = g_menu_new ();
  g_autoptr (GMenu) groups = g_menu_new ();

  g_menu_append (menu, _ ("Make a _Region"), "doc.new-region");
  g_menu_append (menu, _ ("Copy _Name"), "graph.copy-name");
  g_menu_append (groups, _ ("_Open or Close"), "graph.toggle");
  g_menu_append (groups, _ ("Open _Everything Inside"), "graph.open-inside");
  g_menu_append (groups, _ ("_Close the Group Around"), "graph.close-around");
  g_menu_append_section (menu, NULL, G_MENU_MODEL (groups));
  return g_object_new (GTK_TYPE_POPOVER_MENU, "menu-model", menu, "has-arrow", FALSE, "halign",
                       GTK_ALIGN_START, NULL);
}

static void
menu_clicked (Pointer *self, int n_presses, double x, double y)
{
  Hit hit = pick (self, x, y);
  guint count = 0;
  const guint *nodes = hit.box != HR_NONE
                           ? hr_outline_get_nodes (get_diagram (self)->figures->outline,
                                                   get_entry (self, &hit), &count)
                           : NULL;

  if (hit.box != HR_NONE && (count == 0 || !hr_selection_has_node (get_selection (self), nodes[0])))
    hr_navigator_select (self->navigator, get_entry (self, &hit));
  if (hr_navigator_get_selected (self->navigator, NULL) == HR_NONE)
    return;
  if (self->menu == NULL)
    gtk_widget_set_parent (self->menu = new_menu (), GTK_WIDGET (self->canvas));
  gtk_popover_set_pointing_to (GTK_POPOVER (self->menu), &(GdkRectangle){ (int) x, (int) y, 1, 1 });
  gtk_popover_popup (GTK_POPOVER (self->menu));
}

static gpointer
add_controller (Pointer *self, gpointer controller, const char *signal, GCallback callback)
{
  g_signal_connect_swapped (controller, signal, callback, self);
  gtk_widget_add_controller (GTK_WIDGET (self->canvas), controller);
  return controller;
}

void
hr_graph_canvas_add_pointer (HrGraphCanvas *canvas)
{
  Pointer *self = g_new0 (Pointer, 1);
  gpointer controller;

  *self = (Pointer){ canvas, hr_navigator_get (hr_graph_canvas_get_document (canvas)),
                     .hovered_entry = HR_NONE, .hovered_tensor = HR_NONE };
  g_object_set_data_full (G_OBJECT (canvas), "hr-pointer", self, g_free);
  gtk_widget_set_has_tooltip (GTK_WIDGET (canvas), TRUE);
  g_signal_connect_swapped (canvas, "query-tooltip", G_CALLBACK (query_tooltip), self);

  controller =
      add_controller (self, gtk_event_controller_motion_new (), "motion", G_CALLBACK (moved));
  g_signal_connect_swapped (controller, "enter", G_CALLBACK (moved), self);
  g_signal_connect_swapped (controller, "leave", G_CALLBACK (left), self);
  for (guint button = GDK_BUTTON_PRIMARY; button <= GDK_BUTTON_MIDDLE; button++)
    {
      controller =
          add_controller (self, gtk_gesture_drag_new (), "drag-begin", G_CALLBACK (drag_began));
      gtk_gesture_single_set_button (controller, button);
      g_signal_connect_swapped (controller, "drag-update", G_CALLBACK (drag_updated), self);
      g_signal_connect_swapped (controller, "drag-end", G_CALLBACK (drag_ended), self);
    }
  /* Added after the drags, it hears of a release before they do. */
  add_controller (self, gtk_gesture_click_new (), "released", G_CALLBACK (clicked));
  controller =
      add_controller (self, gtk_gesture_click_new (), "pressed", G_CALLBACK (menu_clicked));
  gtk_gesture_single_set_button (controller, GDK_BUTTON_SECONDARY);
  add_controller (self, gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES),
                  "scroll", G_CALLBACK (scrolled));
  controller = add_controller (self, gtk_gesture_zoom_new (), "begin", G_CALLBACK (pinch_began));
  g_signal_connect_swapped (controller, "scale-changed", G_CALLBACK (pinched), self);
}
