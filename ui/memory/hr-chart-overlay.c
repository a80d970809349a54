#include "engine/base/hr-units.h"
#include "ui/draw/hr-text.h"
#include "ui/memory/hr-chart-area-private.h"
#include "ui/memory/hr-labels.h"
#include "ui/widgets/hr-theme.h"

#include <math.h>

#define BUBBLE_ROW 17

typedef gboolean (*StepTest) (HrSelection *selection, const HrTimeline *timeline, guint step);

static gboolean
is_selected (HrSelection *selection, const HrTimeline *timeline, guint step)
{
  return hr_selection_has_node (selection, timeline->steps[step].node);
}

static gboolean
is_hovered (HrSelection *selection, const HrTimeline *timeline, guint step)
{
  return hr_selection_is_hovered (selection, timeline->steps[step].node);
}

static gboolean
is_blocker (HrSelection *selection, const HrTimeline *timeline, guint step)
{
  return hr_selection_get_blocker (selection) == timeline->steps[step].node;
}

static gboolean
is_the_step (HrSelection *selection, const HrTimeline *timeline, guint step)
{
  return hr_selection_get_step (selection) == step;
}

static void
add_band (cairo_t *cr, const HrChartLayout *layout, double left, double right)
{
  left = floor (fmax (left, layout->plot.left));
  right = ceil (fmin (right, layout->plot.right));
  cairo_rectangle (cr, left + 0.5, layout->above.top + 0.5, fmax (right - left - 1, 1),
                   layout->plot.bottom - layout->above.top);
}

static void
fill_bands (cairo_t *cr, HrColor color, double opacity)
{
  hr_cairo_set_color (cr, color, opacity);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, color, fmin (opacity * 5, 1));
  cairo_stroke (cr);
}

static void
light_steps (HrChartArea *self, cairo_t *cr, StepTest test, HrColor color, double opacity)
{
  const HrChartLayout *layout = self->layout;
  double left = 0, right = -INFINITY;

  for (guint i = 0; i < layout->columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (layout->columns, HrChartColumn, i);

      if (!test (self->selection, layout->timeline, column->step))
        continue;
      if (column->left > right + 2)
        {
          if (isfinite (right))
            add_band (cr, layout, left, right);
          left = column->left;
        }
      right = column->right;
    }
  if (isfinite (right))
    add_band (cr, layout, left, right);
  fill_bands (cr, color, opacity);
}

/* Outlines its buffer, and underlines the steps that it lives through. */
static void
light_tensor (HrChartArea *self, cairo_t *cr, guint tensor, HrColor color)
{
  const HrChartLayout *layout = self->layout;
  const HrStay *stay =
      tensor != HR_NONE ? hr_program_find_stay (layout->timeline->program, tensor) : NULL;
  double left = INFINITY, right = -INFINITY;

  if (stay == NULL)
    return;
  for (guint i = 0; i < layout->columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (layout->columns, HrChartColumn, i);

      if (column->step >= stay->first_step && column->step <= stay->last_step)
        {
          left = fmin (left, fmax (column->left, layout->plot.left));
          right = fmin (column->right, layout->plot.right);
        }
    }
  if (right > left)
    cairo_rectangle (cr, left, layout->plot.bottom + 3, right - left, 1);
  for (guint i = 0; i < layout->buffers->len; i++)
    {
      const HrChartBuffer *placed = &g_array_index (layout->buffers, HrChartBuffer, i);
      const HrBox *box = &placed->box;

      if (placed->buffer == stay->buffer)
        cairo_rectangle (cr, round (box->left), round (box->top),
                         fmax (round (box->right - box->left), 1),
                         fmax (round (box->bottom - box->top), 1));
    }
  hr_cairo_set_color (cr, color, 1);
  cairo_set_line_width (cr, 2);
  cairo_stroke (cr);
  cairo_set_line_width (cr, 1);
}

static void
light_region (HrChartArea *self, cairo_t *cr, HrColor color)
{
  const HrChartLayout *layout = self->layout;

  for (guint i = 0; i < layout->loops->len; i++)
    {
      const HrChartLoop *loop = &g_array_index (layout->loops, HrChartLoop, i);
      HrBox bar = hr_chart_layout_locate_loop (layout, loop);

      if (layout->timeline->loops[loop->loop].region == hr_selection_get_region (self->selection) &&
          bar.bottom <= layout->lane.bottom)
        hr_cairo_rounded_rectangle (cr, bar.left - 0.5, bar.top - 0.5, bar.right - bar.left,
                                    HR_LANE_ROW, 3);
    }
  hr_cairo_set_color (cr, color, 1);
  cairo_stroke (cr);
}

static void
describe_step (HrChartArea *self, const HrChartColumn *column, GPtrArray *lines)
{
  const HrTimeline *timeline = self->timeline;
  const HrStep *step = &timeline->steps[column->step];
  g_autofree char *size = hr_label_bytes (timeline->program, step->live_bytes);
  g_autofree char *op = hr_label_node (timeline->snapshot->graph, step->node);
  guint unplanned = hr_program_find_step (timeline->snapshot->baseline, step->node);
  double position = hr_chart_layout_get_position (self->layout, self->pointer_x);
  const struct
  {
    const HrTimelineSeries *series;
    const char *format;
  } others[] = {
    { &timeline->counted, _ ("%s counted") },
    { &timeline->pinned, _ ("%s with what is pinned") },
    { &timeline->measured, _ ("%s measured") },
    { &timeline->comparison, _ ("%s in the comparison") },
  };

  g_ptr_array_add (lines, g_strdup_printf (_ ("%s at %s"), size, op));
  for (HrPurpose purpose = HR_N_PURPOSES; purpose-- > 0;)
    if (timeline->snapshot->mixes[column->step].bytes[purpose] > step->live_bytes / 20)
      g_ptr_array_add (lines, hr_purpose_dup_amount (
                                  purpose, timeline->snapshot->mixes[column->step].bytes[purpose]));
  if (unplanned < timeline->baseline.count)
    {
      g_autofree char *other = hr_format_bytes (timeline->baseline.bytes[unplanned]);

      g_ptr_array_add (lines, g_strdup_printf (_ ("%s without a plan"), other));
    }
  for (guint i = 0; i < G_N_ELEMENTS (others); i++)
    {
      guint index = hr_series_find (others[i].series, position);
      g_autofree char *other =
          index != HR_NONE ? hr_format_bytes (others[i].series->bytes[index]) : NULL;

      if (other != NULL)
        g_ptr_array_add (lines, g_strdup_printf (others[i].format, other));
    }
  if (step->on_host)
    {
      g_autofree char *copied = hr_format_bytes (step->transfer_bytes);

      g_ptr_array_add (
          lines,
          g_strdup_printf (_ ("The device waits while the CPU runs it; %s is copied"), copied));
    }
  if (step->rebuilt)
    g_ptr_array_add (lines, g_strdup (_ ("Computed again here instead of being kept")));
}

static void
describe_loops (HrChartArea *self, GPtrArray *lines)
{
  for (guint i = 0; i < self->layout->loops->len; i++)
    {
      const HrChartLoop *placed = &g_array_index (self->layout->loops, HrChartLoop, i);
      const HrProgramLoop *loop = &self->timeline->loops[placed->loop];
      g_autofree char *split = NULL;

      if (self->pointer_x < placed->left || self->pointer_x >= placed->right)
        continue;
      split = hr_snapshot_describe_region (self->timeline->snapshot, loop->region);
      if (placed->round >= 0)
        g_ptr_array_add (lines,
                         g_strdup_printf (_ ("%s: chunk %lld of %lld"), split,
                                          (long long) placed->round * MAX (loop->lanes, 1) + 1,
                                          (long long) loop->n_chunks));
      else
        g_ptr_array_add (
            lines, g_strdup_printf (ngettext ("%s: %lld chunk", "%s: %lld chunks", loop->n_chunks),
                                    split, (long long) loop->n_chunks));
    }
}

static void
describe_buffer (HrChartArea *self, const HrChartBuffer *placed, GPtrArray *lines)
{
  guint count, tensor = hr_chart_area_find_tensor (self, self->pointer_x, self->pointer_y);
  const HrBuffer *buffer =
      &hr_program_get_buffers (self->timeline->program, &count)[placed->buffer];
  g_autofree char *size = hr_format_bytes (buffer->bytes),
                  *offset = hr_format_bytes (buffer->offset);

  g_ptr_array_add (lines, tensor != HR_NONE
                              ? hr_label_tensor (self->timeline->snapshot->graph, tensor)
                              : g_strdup (_ ("A kernel’s scratch space")));
  g_ptr_array_add (lines, g_strdup_printf (_ ("%s at offset %s, from step %u to %u"), size, offset,
                                           buffer->first_step, buffer->last_step));
}

static void
draw_bubble (HrChartArea *self, cairo_t *cr, const GPtrArray *lines)
{
  const HrChartView *view = &self->layout->view;
  const HrPalette *dark = hr_palette_get (TRUE);
  HrTextStyle title = { 12, dark->text, TRUE, .max_width = view->width / 2 },
              body = { 12, dark->dim_text, .max_width = view->width / 2 };
  double width = 0, height = lines->len * BUBBLE_ROW + 12, x, y;

  for (guint i = 0; i < lines->len; i++)
    width = fmax (width, hr_text_measure (cr, lines->pdata[i], i == 0 ? &title : &body) + 20);
  x = self->pointer_x + 14 + width < view->width ? self->pointer_x + 14
                                                 : fmax (self->pointer_x - 14 - width, 2);
  y = CLAMP (self->pointer_y - height - 6, 2, view->height - height);
  hr_cairo_rounded_rectangle (cr, round (x) + 0.5, round (y) + 0.5, width, height, 8);
  hr_cairo_set_color (cr, dark->background, 0.94);
  cairo_fill_preserve (cr);
  hr_cairo_set_color (cr, dark->border, 1);
  cairo_stroke (cr);
  for (guint i = 0; i < lines->len; i++)
    hr_text_draw (cr, x + 10, y + 6 + i * BUBBLE_ROW, lines->pdata[i], i == 0 ? &title : &body);
}

static void
explain_pointer (HrChartArea *self, cairo_t *cr)
{
  const HrChartLayout *layout = self->layout;
  g_autoptr (GPtrArray) lines = g_ptr_array_new_with_free_func (g_free);
  const HrChartBuffer *buffer =
      hr_chart_layout_find_buffer (layout, self->pointer_x, self->pointer_y);
  const HrChartColumn *column = hr_chart_layout_find_column (layout, self->pointer_x);

  if (hr_chart_area_is_on_budget (self, self->pointer_x, self->pointer_y))
    return;
  if (buffer != NULL)
    describe_buffer (self, buffer, lines);
  else if (column != NULL && hr_chart_layout_is_on_curve (layout, self->pointer_x, self->pointer_y))
    describe_step (self, column, lines);
  if (buffer == NULL &&
      (lines->len > 0 || hr_box_contains (&layout->lane, self->pointer_x, self->pointer_y)))
    describe_loops (self, lines);
  if (lines->len > 0)
    draw_bubble (self, cr, lines);
}

/* With no budget, its line waits above the curves. */
static void
draw_budget_handle (HrChartArea *self, cairo_t *cr, const HrPalette *palette)
{
  const HrBox *plot = &self->layout->plot;
  double width = hr_text_draw (cr, plot->right, plot->top, _ ("drag down for a budget"),
                               &(HrTextStyle){ 11, palette->dim_text, .xalign = 1, .yalign = 0.6 });

  cairo_move_to (cr, plot->left, plot->top + 0.5);
  cairo_line_to (cr, plot->right - width - 6, plot->top + 0.5);
  cairo_set_dash (cr, (double[]){ 6, 4 }, 2, 0);
  hr_cairo_set_color (cr, palette->danger, 0.45);
  cairo_stroke (cr);
  cairo_set_dash (cr, NULL, 0, 0);
}

void
hr_chart_area_draw_overlay (HrChartArea *self, cairo_t *cr)
{
  const HrPalette *palette = hr_theme_get_palette ();

  cairo_set_line_width (cr, 1);
  if (self->has_pointer && self->layout->view.budget == 0)
    draw_budget_handle (self, cr, palette);
  light_steps (self, cr, is_hovered, palette->selection, 0.08);
  light_steps (self, cr, is_selected, palette->selection, 0.14);
  light_steps (self, cr, is_the_step, palette->selection, 0.3);
  light_steps (self, cr, is_blocker, palette->danger, 0.3);
  light_tensor (self, cr, hr_selection_get_hovered_tensor (self->selection), palette->dim_text);
  light_tensor (self, cr, hr_selection_get_tensor (self->selection), palette->text);
  light_region (self, cr, palette->text);
  hr_chart_area_draw_cursor (self, cr);
  if (self->drag == HR_DRAG_RANGE)
    {
      add_band (cr, self->layout, fmin (self->drag_x, self->pointer_x),
                fmax (self->drag_x, self->pointer_x));
      fill_bands (cr, palette->selection, 0.2);
    }
  else if (self->has_pointer && self->drag == HR_DRAG_NONE)
    explain_pointer (self, cr);
}
