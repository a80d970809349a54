/* What stepping shows on the chart: the counted curve, the cost of pins, and the cursor. */
#include "ui/memory/hr-chart-area-private.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

/* TRUE if that changed them. */
static gboolean
set_values (GArray *kept, const guint64 *values, guint count)
{
  if (kept->len == count &&
      (count == 0 || memcmp (kept->data, values, count * sizeof *values) == 0))
    return FALSE;
  g_array_append_vals (g_array_set_size (kept, 0), values, count);
  return TRUE;
}

void
hr_chart_area_set_track (HrChartArea *self, const HrTrack *track)
{
  guint n_steps;
  gboolean differs;

  hr_program_get_steps (track->program, &n_steps);
  differs = set_values (self->counted, track->counted, track->n_counted);
  differs |= set_values (self->pin_costs, track->pin_costs, track->pin_costs != NULL ? n_steps : 0);
  self->step_cursor = track->cursor;
  g_signal_emit_by_name (self, "cursor-moved", &track->cursor);
  if (differs)
    hr_chart_area_redraw (self);
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

/* Close up, a loop is drawn round by round, and the cursor is in one of them. */
static const HrChartColumn *
find_column (const HrChartLayout *layout, const HrCursor *cursor)
{
  double left = -INFINITY, right = INFINITY;

  for (guint depth = 0; depth < cursor->depth; depth++)
    for (guint i = 0; i < layout->loops->len; i++)
      {
        const HrChartLoop *placed = &g_array_index (layout->loops, HrChartLoop, i);
        const HrProgramLoop *loop = &layout->timeline->loops[placed->loop];
        gint64 rounds;

        if (placed->depth != depth || placed->round < 0 || cursor->step < loop->first_step ||
            cursor->step > loop->last_step || placed->right <= left || placed->left >= right)
          continue;
        /* From any round, the cursor's is so many widths away. */
        rounds = cursor->loops[depth].chunk / MAX (loop->lanes, 1) - placed->round;
        left = placed->left + (placed->right - placed->left) * (double) rounds;
        right = left + placed->right - placed->left;
        break;
      }
  for (guint i = 0; i < layout->columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (layout->columns, HrChartColumn, i);
      double middle = (column->left + column->right) / 2;

      if (column->step == cursor->step && middle >= left && middle <= right)
        return column;
    }
  return NULL;
}

void
hr_chart_area_draw_cursor (HrChartArea *self, cairo_t *cr)
{
  const HrChartLayout *layout = self->layout;
  const HrPalette *palette = hr_theme_get_palette ();
  const HrChartColumn *column = find_column (layout, &self->step_cursor);
  double bottom = layout->view.show_buffers ? layout->map.bottom : layout->plot.bottom, x, y;

  if (column == NULL)
    return;
  x = round (CLAMP ((column->left + column->right) / 2, layout->plot.left, layout->plot.right));
  y = hr_chart_layout_get_y (layout, hr_chart_layout_get_base (layout, &layout->timeline->shown) +
                                         (double) self->step_cursor.live_bytes);
  if (layout->view.show_buffers && column->right < layout->map.right)
    {
      /* The buffers that are still to come. */
      cairo_rectangle (cr, column->right, layout->map.top, layout->map.right - column->right,
                       bottom - layout->map.top);
      hr_cairo_set_color (cr, palette->background, 0.6);
      cairo_fill (cr);
    }
  cairo_rectangle (cr, x - 1, layout->plot.top, 2, bottom - layout->plot.top);
  hr_cairo_set_color (cr, palette->text, 0.8);
  cairo_fill (cr);
  cairo_arc (cr, x, y, 4.5, 0, 2 * G_PI);
  hr_cairo_set_color (cr, palette->trace, 1);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, palette->text, 1);
  cairo_stroke (cr);
}
