/* The graph's actions, and its keys. */
#include "ui/graph/hr-graph-canvas.h"

#include <math.h>

#define KEY_ZOOM 1.25
#define KEY_PAN 80.0

static HrNavigator *
get_navigator (GtkWidget *widget)
{
  return hr_navigator_get (hr_graph_canvas_get_document (HR_GRAPH_CANVAS (widget)));
}

/* The box that holds the selection, or HR_NONE. */
static guint
get_selected_box (GtkWidget *widget)
{
  guint entry = hr_navigator_get_selected (get_navigator (widget), NULL);

  return entry != HR_NONE
             ? hr_scene_find_entry (hr_navigator_get_diagram (get_navigator (widget))->scene, entry)
             : HR_NONE;
}

static void
zoom (GtkWidget *widget, const char *action, GVariant *parameter)
{
  HrGraphCanvas *canvas = HR_GRAPH_CANVAS (widget);
  double factor = g_str_has_suffix (action, "in")    ? KEY_ZOOM
                  : g_str_has_suffix (action, "out") ? 1 / KEY_ZOOM
                                                     : 1 / hr_graph_canvas_get_paint (canvas).zoom;

  hr_graph_canvas_zoom_at (canvas, factor, gtk_widget_get_width (widget) / 2.0,
                           gtk_widget_get_height (widget) / 2.0);
}

static void
fit (GtkWidget *widget, const char *action, GVariant *parameter)
{
  hr_graph_canvas_fit (HR_GRAPH_CANVAS (widget));
}

static void
show_peak (GtkWidget *widget, const char *action, GVariant *parameter)
{
  hr_graph_canvas_show_peak (HR_GRAPH_CANVAS (widget));
}

static void
open_or_close (GtkWidget *widget, const char *action, GVariant *parameter)
{
  const HrDiagram *diagram = hr_navigator_get_diagram (get_navigator (widget));
  guint box = g_str_has_suffix (action, "-all") ? 0 : get_selected_box (widget);
  gboolean open = g_str_has_prefix (action, "graph.open"), deep = open || box == 0;

  if (diagram == NULL || box == HR_NONE)
    return;
  if (g_str_equal (action, "graph.toggle"))
    open = !hr_scene_get_box (diagram->scene, box)->is_open;
  else if (g_str_equal (action, "graph.close-around") &&
           !hr_scene_get_box (diagram->scene, box)->is_open)
    {
      box = hr_scene_get_box (diagram->scene, box)->parent;
      if (box == 0)
        return;
      hr_navigator_select (get_navigator (widget), hr_scene_get_box (diagram->scene, box)->entry);
    }
  hr_graph_canvas_set_open (HR_GRAPH_CANVAS (widget), box, open, deep);
}

static void
copy_name (GtkWidget *widget, const char *action, GVariant *parameter)
{
  guint entry = hr_navigator_get_selected (get_navigator (widget), NULL);
  const HrFigures *figures;
  g_autofree char *name = NULL;

  if (entry == HR_NONE)
    return;
  figures = hr_navigator_get_diagram (get_navigator (widget))->figures;
  /* For an op it is the output's, since plans and the command line name tensors. */
  if (hr_outline_entry_is_group (hr_outline_get_entry (figures->outline, entry)) ||
      figures->entries[entry].tensor == HR_NONE)
    name = hr_outline_dup_path (figures->outline, entry);
  else
    name = g_strdup (
        hr_graph_get_tensor (figures->snapshot->graph, figures->entries[entry].tensor)->name);
  gdk_clipboard_set_text (gtk_widget_get_clipboard (widget), name);
}

static HrPoint
get_offset (const HrRect *from, const HrRect *to)
{
  return (HrPoint){ to->x + to->width / 2 - from->x - from->width / 2,
                    to->y + to->height / 2 - from->y - from->height / 2 };
}

/* Along an edge; of several, the one that runs straightest. */
static guint
find_linked (const HrScene *scene, guint box, gboolean forward)
{
  guint count, best = HR_NONE;
  const HrLink *links = hr_scene_get_links (scene, &count);
  double least = G_MAXDOUBLE;

  for (guint i = 0; i < count; i++)
    {
      guint near = forward ? links[i].from : links[i].to,
            far = forward ? links[i].to : links[i].from;
      HrPoint offset;

      if (near != box || far == HR_NONE)
        continue;
      offset =
          get_offset (&hr_scene_get_box (scene, box)->rect, &hr_scene_get_box (scene, far)->rect);
      if (fabs (offset.x) + fabs (offset.y) < least)
        {
          least = fabs (offset.x) + fabs (offset.y);
          best = far;
        }
    }
  return best;
}

/* The nearest card above (@side -1) or below (1), or on any side (0). */
static guint
find_nearest (const HrScene *scene, const HrRect *from, int side)
{
  guint count, best = HR_NONE;
  const HrSceneBox *boxes = hr_scene_get_boxes (scene, &count);
  double least = side != 0 ? 1200 : G_MAXDOUBLE;

  for (guint i = 1; i < count; i++)
    {
      HrPoint offset = get_offset (from, &boxes[i].rect);
      double distance = 2 * fabs (offset.x) + fabs (offset.y);

      if (!boxes[i].is_open && (side == 0 || offset.y * side > from->height / 2) &&
          distance < least)
        {
          least = distance;
          best = i;
        }
    }
  return best;
}

/* The card that a step starts from: of several selected ones, that at the end it heads for. */
static guint
find_start (const HrPaint *paint, GtkWidget *widget, gboolean forward)
{
  guint count, box = get_selected_box (widget);
  const guint *nodes = hr_selection_get_nodes (paint->selection, &count);
  guint tensor = hr_selection_get_tensor (paint->selection);
  guint output =
      hr_outline_find_terminal (paint->diagram->figures->outline, tensor, HR_ENTRY_OUTPUT);

  if (output != HR_NONE)
    return hr_scene_find_entry (paint->diagram->scene, output);
  if (box == HR_NONE || !hr_scene_get_box (paint->diagram->scene, box)->is_open)
    return box;
  return hr_scene_find_node (paint->diagram->scene, nodes[forward ? count - 1 : 0]);
}

static void
extend_selection (const HrPaint *paint, HrNavigator *navigator, guint entry)
{
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));
  guint count;
  const guint *own = hr_outline_get_nodes (paint->diagram->figures->outline, entry, &count);

  for (guint i = 0; i < count; i++)
    if (!hr_selection_has_node (paint->selection, own[i]))
      g_array_append_val (nodes, own[i]);
  own = hr_selection_get_nodes (paint->selection, &count);
  g_array_append_vals (nodes, own, count);
  hr_navigator_select_nodes (navigator, (guint *) nodes->data, nodes->len);
}

/* An arrow steps, with Shift extends the selection, and with Ctrl pans. */
static gboolean
arrow_pressed (GtkWidget *widget, GVariant *arguments, gpointer data)
{
  HrPaint paint = hr_graph_canvas_get_paint (HR_GRAPH_CANVAS (widget));
  gboolean is_whole;
  guint modifier, box, selected;
  int dx, dy;

  g_variant_get (arguments, "(iiu)", &dx, &dy, &modifier);
  if (modifier == GDK_CONTROL_MASK || paint.diagram == NULL)
    {
      hr_graph_canvas_pan (HR_GRAPH_CANVAS (widget), dx * KEY_PAN, dy * KEY_PAN);
      return TRUE;
    }
  selected = hr_scene_find_entry (paint.diagram->scene,
                                  hr_navigator_get_selected (get_navigator (widget), &is_whole));
  box = find_start (&paint, widget, dx + dy > 0);
  if (box == HR_NONE)
    box = find_nearest (paint.diagram->scene, &paint.viewport, 0);
  else if (dx > 0 && modifier == 0 && is_whole &&
           hr_scene_get_box (paint.diagram->scene, selected)->is_open)
    for (box = selected; hr_scene_get_box (paint.diagram->scene, box)->is_open;)
      box++;
  else if (dx != 0)
    box = find_linked (paint.diagram->scene, box, dx > 0);
  else
    box = find_nearest (paint.diagram->scene, &hr_scene_get_box (paint.diagram->scene, box)->rect,
                        dy);
  if (box == HR_NONE)
    return TRUE;
  if (modifier == GDK_SHIFT_MASK)
    extend_selection (&paint, get_navigator (widget),
                      hr_scene_get_box (paint.diagram->scene, box)->entry);
  else
    hr_navigator_select (get_navigator (widget),
                         hr_scene_get_box (paint.diagram->scene, box)->entry);
  hr_graph_canvas_scroll_to (HR_GRAPH_CANVAS (widget),
                             &hr_scene_get_box (paint.diagram->scene, box)->rect);
  return TRUE;
}

static gboolean
escape_pressed (GtkWidget *widget, GVariant *arguments, gpointer data)
{
  if (get_selected_box (widget) == HR_NONE)
    return FALSE;
  hr_navigator_select (get_navigator (widget), HR_NONE);
  return TRUE;
}

void
hr_graph_canvas_class_add_keys (GtkWidgetClass *widget_class)
{
  static const struct
  {
    const char *name;
    GtkWidgetActionActivateFunc activate;
    const char *keys;
  } actions[] = {
    { "graph.zoom-in", zoom, "plus|equal|KP_Add|<Control>plus|<Control>equal" },
    { "graph.zoom-out", zoom, "minus|KP_Subtract|<Control>minus" },
    { "graph.zoom-reset", zoom, "0|KP_0|<Control>0" },
    { "graph.fit", fit, "f" },
    { "graph.peak", show_peak, "p" },
    { "graph.toggle", open_or_close, "Return|KP_Enter|space" },
    { "graph.open-inside", open_or_close, "<Shift>Return" },
    { "graph.close-around", open_or_close, "BackSpace" },
    { "graph.open-all", open_or_close, "asterisk" },
    { "graph.close-all", open_or_close, "Home" },
    { "graph.copy-name", copy_name, "<Control>c" },
  };
  static const struct
  {
    guint key;
    int dx, dy;
  } arrows[] = {
    { GDK_KEY_Left, -1, 0 }, { GDK_KEY_Right, 1, 0 }, { GDK_KEY_Up, 0, -1 }, { GDK_KEY_Down, 0, 1 }
  };
  static const GdkModifierType modifiers[] = { 0, GDK_SHIFT_MASK, GDK_CONTROL_MASK };

  for (guint i = 0; i < G_N_ELEMENTS (actions); i++)
    {
      g_autoptr (GtkShortcut) shortcut =
          gtk_shortcut_new (gtk_shortcut_trigger_parse_string (actions[i].keys),
                            gtk_named_action_new (actions[i].name));

      gtk_widget_class_install_action (widget_class, actions[i].name, NULL, actions[i].activate);
      gtk_widget_class_add_shortcut (widget_class, shortcut);
    }
  for (guint i = 0; i < G_N_ELEMENTS (arrows); i++)
    for (guint k = 0; k < G_N_ELEMENTS (modifiers); k++)
      gtk_widget_class_add_binding (widget_class, arrows[i].key, modifiers[k], arrow_pressed,
                                    "(iiu)", arrows[i].dx, arrows[i].dy, modifiers[k]);
  gtk_widget_class_add_binding (widget_class, GDK_KEY_Escape, 0, escape_pressed, NULL);
}
