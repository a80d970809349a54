#include "ui/memory/hr-chart-area-private.h"

#include <math.h>

#define DRAG_THRESHOLD 4
#define WHEEL_ZOOM 1.3
#define KEY_ZOOM 2

guint
hr_chart_area_find_tensor (HrChartArea *self, double x, double y)
{
  const HrChartLayout *layout = hr_chart_area_get_layout (self);
  const HrChartBuffer *placed = hr_chart_layout_find_buffer (layout, x, y);
  const HrChartColumn *column = hr_chart_layout_find_column (layout, x);
  guint n_stays, n_buffers;
  const HrStay *stays = hr_program_get_stays (layout->timeline->program, &n_stays);

  if (placed == NULL)
    return HR_NONE;
  for (guint i = 0; column != NULL && i < n_stays; i++)
    if (stays[i].buffer == placed->buffer && stays[i].first_step <= column->step &&
        column->step <= stays[i].last_step)
      return stays[i].tensor;
  return hr_program_get_buffers (layout->timeline->program, &n_buffers)[placed->buffer].tensor;
}

gboolean
hr_chart_area_is_on_budget (HrChartArea *self, double x, double y)
{
  const HrChartLayout *layout = hr_chart_area_get_layout (self);

  return x >= layout->plot.left && fabs (y - hr_chart_layout_get_budget_y (layout)) <= 4;
}

static guint
get_producer (HrChartArea *self, guint tensor)
{
  return hr_graph_get_tensor (hr_document_get_snapshot (self->document)->graph, tensor)->producer;
}

static void
zoom_at_pointer (HrChartArea *self, double x, double factor)
{
  const HrBox *plot = &hr_chart_area_get_layout (self)->plot;
  double part = CLAMP ((x - plot->left) / (plot->right - plot->left), 0, 1),
         span = self->end - self->start;

  hr_chart_area_set_range (self, self->start + part * span, part, span / factor);
}

static void
pan (HrChartArea *self, double pixels)
{
  const HrBox *plot = &hr_chart_area_get_layout (self)->plot;
  double span = self->end - self->start;

  hr_chart_area_set_range (self, self->start + pixels / (plot->right - plot->left) * span, 0, span);
}

static void
select_step (HrChartArea *self, guint step)
{
  guint node = hr_chart_area_get_layout (self)->timeline->steps[step].node;

  self->anchor = self->cursor = step;
  hr_selection_freeze (self->selection);
  hr_selection_select (self->selection, &node, 1, HR_NONE);
  hr_selection_set_step (self->selection, step);
  hr_selection_thaw (self->selection);
  hr_selection_reveal (self->selection);
}

static void
select_steps (HrChartArea *self, guint first, guint last)
{
  const HrStep *steps = hr_chart_area_get_layout (self)->timeline->steps;
  g_autoptr (GArray) nodes = g_array_new (FALSE, FALSE, sizeof (guint));

  /* A rebuilt op belongs far back in the model, and would stretch the range to there. */
  for (guint step = first; step <= last; step++)
    if (!steps[step].rebuilt)
      g_array_append_val (nodes, steps[step].node);
  hr_selection_select (self->selection, (guint *) (gpointer) nodes->data, nodes->len, HR_NONE);
}

static void
pick_range (HrChartArea *self, double left, double right)
{
  const GArray *columns = hr_chart_area_get_layout (self)->columns;
  guint first = HR_NONE, last = 0;

  for (guint i = 0; i < columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (columns, HrChartColumn, i);

      if (column->right > left && column->left < right)
        {
          first = MIN (first, column->step);
          last = MAX (last, column->step);
        }
    }
  if (first == HR_NONE)
    return;
  select_steps (self, first, last);
  hr_selection_reveal (self->selection);
  g_signal_emit_by_name (self, "range-picked");
}

static void
click (HrChartArea *self, double x, double y)
{
  const HrChartLayout *layout = hr_chart_area_get_layout (self);
  const HrChartLoop *loop = hr_chart_layout_find_loop (layout, x, y);
  const HrChartColumn *column = hr_chart_layout_find_column (layout, x);
  guint tensor = hr_chart_area_find_tensor (self, x, y);

  if (loop != NULL)
    hr_document_select_region (self->document, layout->timeline->loops[loop->loop].region);
  else if (tensor != HR_NONE)
    {
      hr_selection_select (self->selection, (guint[]){ get_producer (self, tensor) }, 1, tensor);
      hr_selection_reveal (self->selection);
    }
  else if (column != NULL && hr_chart_layout_is_on_curve (layout, x, y))
    select_step (self, column->step);
  else
    hr_selection_select (self->selection, NULL, 0, HR_NONE);
}

/* To a round figure: 64 to 128 steps in each doubling. */
static guint64
round_bytes (double bytes)
{
  double unit = exp2 (fmax (floor (log2 (fmax (bytes, 1))) - 6, 0));

  return (guint64) fmax (round (bytes / unit) * unit, 1);
}

static void
drag_budget (HrChartArea *self, double y)
{
  const HrChartLayout *layout = hr_chart_area_get_layout (self);
  HrBudgetSetting budget = hr_document_get_budget (self->document);
  double arena = hr_chart_layout_get_bytes (layout, fmin (y, layout->plot.bottom - 1)) -
                 hr_chart_layout_get_base (layout, &layout->timeline->shown);
  double weights = budget.counts_weights ? (double) layout->timeline->shown.weight_bytes : 0;

  budget.bytes = y <= layout->plot.top ? 0 : round_bytes (fmax (arena, 0) + weights);
  hr_document_set_budget (self->document, budget, "budget line");
}

static void
on_drag_begin (HrChartArea *self, double x, double y, GtkGestureSingle *gesture)
{
  gtk_widget_grab_focus (GTK_WIDGET (self));
  self->pointer_x = self->drag_x = x;
  self->drag_y = y;
  self->drag = gtk_gesture_single_get_current_button (gesture) == GDK_BUTTON_PRIMARY ? HR_DRAG_CLICK
                                                                                     : HR_DRAG_PAN;
}

static void
on_drag_update (HrChartArea *self, double dx, double dy)
{
  if (self->drag == HR_DRAG_CLICK && hypot (dx, dy) > DRAG_THRESHOLD)
    {
      gboolean on_budget = hr_chart_area_is_on_budget (self, self->drag_x, self->drag_y) &&
                           fabs (dy) > fabs (dx) / 2;

      self->drag = on_budget ? HR_DRAG_BUDGET : HR_DRAG_RANGE;
      self->held_top = on_budget ? self->layout->high : 0;
    }
  if (self->drag == HR_DRAG_BUDGET)
    drag_budget (self, self->drag_y + dy);
  else if (self->drag == HR_DRAG_PAN)
    pan (self, self->pointer_x - (self->drag_x + dx));
  self->pointer_x = self->drag_x + dx;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_drag_end (HrChartArea *self, double dx, double dy)
{
  on_drag_update (self, dx, dy);
  if (self->drag == HR_DRAG_CLICK)
    click (self, self->drag_x, self->drag_y);
  else if (self->drag == HR_DRAG_RANGE)
    pick_range (self, self->drag_x + fmin (dx, 0), self->drag_x + fmax (dx, 0));
  else if (self->drag == HR_DRAG_BUDGET)
    {
      self->held_top = 0;
      hr_document_end_merging (self->document);
      hr_chart_area_redraw (self);
    }
  self->drag = HR_DRAG_NONE;
}

static void
on_motion (HrChartArea *self, double x, double y)
{
  const HrChartLayout *layout;
  const HrChartColumn *column;
  guint tensor, node = HR_NONE;

  /* GTK repeats the last motion after each layout. */
  if (self->drag != HR_DRAG_NONE ||
      (self->has_pointer && x == self->pointer_x && y == self->pointer_y))
    return;
  self->has_pointer = TRUE;
  self->pointer_x = x;
  self->pointer_y = y;
  layout = hr_chart_area_get_layout (self);
  column = hr_chart_layout_find_column (layout, x);
  tensor = hr_chart_area_find_tensor (self, x, y);
  if (tensor != HR_NONE)
    node = get_producer (self, tensor);
  else if (column != NULL && hr_chart_layout_is_on_curve (layout, x, y))
    node = layout->timeline->steps[column->step].node;
  if (hr_chart_area_is_on_budget (self, x, y))
    gtk_widget_set_cursor_from_name (GTK_WIDGET (self), "ns-resize");
  else
    gtk_widget_set_cursor_from_name (
        GTK_WIDGET (self), hr_chart_layout_find_loop (layout, x, y) != NULL ? "pointer" : NULL);
  hr_selection_hover (self->selection, &node, 1, tensor);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_leave (HrChartArea *self)
{
  self->has_pointer = FALSE;
  hr_selection_hover (self->selection, NULL, 0, HR_NONE);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static gboolean
on_scroll (HrChartArea *self, double dx, double dy, GtkEventControllerScroll *controller)
{
  double notches =
      gtk_event_controller_scroll_get_unit (controller) == GDK_SCROLL_UNIT_WHEEL ? 1 : 1 / 40.0;

  if (gtk_event_controller_get_current_event_state (GTK_EVENT_CONTROLLER (controller)) &
      GDK_SHIFT_MASK)
    pan (self, (dx + dy) * notches * 40);
  else if (fabs (dx) > fabs (dy))
    pan (self, dx * notches * 40);
  else
    zoom_at_pointer (self, self->pointer_x, pow (WHEEL_ZOOM, -dy * notches));
  return TRUE;
}

static void
on_pinch_begin (HrChartArea *self)
{
  self->pinch_scale = 1;
  self->drag = HR_DRAG_NONE;
}

static void
on_pinch (HrChartArea *self, double scale, GtkGesture *gesture)
{
  double x, y;

  if (scale > 0 && gtk_gesture_get_bounding_box_center (gesture, &x, &y))
    {
      zoom_at_pointer (self, x, scale / self->pinch_scale);
      self->pinch_scale = scale;
    }
}

static void
move_cursor (HrChartArea *self, gint64 by, gboolean extend)
{
  const HrTimeline *timeline = hr_chart_area_get_layout (self)->timeline;
  guint step = hr_selection_get_step (self->selection), n_selected;
  gint64 last = (gint64) timeline->shown.count - 1;

  if (last < 0)
    return;
  hr_selection_get_nodes (self->selection, &n_selected);
  if (step != HR_NONE)
    self->anchor = self->cursor = step;
  else if (n_selected == 0 && ABS (by) == 1)
    {
      self->anchor = self->cursor = hr_program_get_peak_step (timeline->program);
      by = 0;
    }
  self->anchor = MIN (self->anchor, last);
  self->cursor = CLAMP (self->cursor + by, 0, last);
  if (extend)
    select_steps (self, MIN (self->anchor, self->cursor), MAX (self->anchor, self->cursor));
  else
    select_step (self, self->cursor);
}

static gboolean
on_key (HrChartArea *self, guint key, guint code, GdkModifierType modifiers)
{
  gboolean extend = (modifiers & GDK_SHIFT_MASK) != 0;

  if (modifiers & (GDK_CONTROL_MASK | GDK_ALT_MASK))
    return FALSE;
  switch (key)
    {
    case GDK_KEY_Left:
    case GDK_KEY_Right:
      move_cursor (self, key == GDK_KEY_Left ? -1 : 1, extend);
      return TRUE;
    case GDK_KEY_Page_Up:
    case GDK_KEY_Page_Down:
      move_cursor (self, key == GDK_KEY_Page_Up ? -20 : 20, extend);
      return TRUE;
    case GDK_KEY_Home:
    case GDK_KEY_End:
      move_cursor (self, key == GDK_KEY_Home ? -G_MAXINT : G_MAXINT, extend);
      return TRUE;
    case GDK_KEY_plus:
    case GDK_KEY_equal:
    case GDK_KEY_KP_Add:
      hr_chart_area_zoom (self, KEY_ZOOM);
      return TRUE;
    case GDK_KEY_minus:
    case GDK_KEY_KP_Subtract:
      hr_chart_area_zoom (self, 1.0 / KEY_ZOOM);
      return TRUE;
    case GDK_KEY_0:
    case GDK_KEY_KP_0:
      hr_chart_area_zoom (self, 0);
      return TRUE;
    case GDK_KEY_Return:
    case GDK_KEY_KP_Enter:
      g_signal_emit_by_name (self, "range-picked");
      return TRUE;
    default:
      return FALSE;
    }
}

void
hr_chart_area_add_controllers (HrChartArea *self)
{
  GtkEventController *drag = GTK_EVENT_CONTROLLER (gtk_gesture_drag_new ()),
                     *pinch = GTK_EVENT_CONTROLLER (gtk_gesture_zoom_new ());
  GtkEventController *motion = gtk_event_controller_motion_new (),
                     *keys = gtk_event_controller_key_new ();
  GtkEventController *scroll =
      gtk_event_controller_scroll_new (GTK_EVENT_CONTROLLER_SCROLL_BOTH_AXES);
  GtkEventController *all[] = { drag, pinch, motion, keys, scroll };

  gtk_gesture_single_set_button (GTK_GESTURE_SINGLE (drag), 0);
  g_signal_connect_swapped (drag, "drag-begin", G_CALLBACK (on_drag_begin), self);
  g_signal_connect_swapped (drag, "drag-update", G_CALLBACK (on_drag_update), self);
  g_signal_connect_swapped (drag, "drag-end", G_CALLBACK (on_drag_end), self);
  g_signal_connect_swapped (pinch, "begin", G_CALLBACK (on_pinch_begin), self);
  g_signal_connect_swapped (pinch, "scale-changed", G_CALLBACK (on_pinch), self);
  g_signal_connect_swapped (motion, "motion", G_CALLBACK (on_motion), self);
  g_signal_connect_swapped (motion, "leave", G_CALLBACK (on_leave), self);
  g_signal_connect_swapped (keys, "key-pressed", G_CALLBACK (on_key), self);
  g_signal_connect_swapped (scroll, "scroll", G_CALLBACK (on_scroll), self);
  for (guint i = 0; i < G_N_ELEMENTS (all); i++)
    gtk_widget_add_controller (GTK_WIDGET (self), all[i]);
}
