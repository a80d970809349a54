#include "ui/memory/hr-chart.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-units.h"
#include "engine/program/hr-saved.h"
#include "ui/draw/hr-text.h"
#include "ui/memory/hr-buffer-map.h"
#include "ui/memory/hr-chart-private.h"
#include "ui/memory/hr-labels.h"

#include <math.h>

#define LEGEND_ROW 20

typedef enum
{
  STROKE_AREA,
  STROKE_SOLID,
  STROKE_DASHED,
  STROKE_DOTTED,
} Stroke;

typedef struct
{
  cairo_t *cr;
  const HrPalette *palette;
  const HrTimeline *timeline;
  const HrChartLayout *layout;
  double legend_x, legend_y;
  HrBox labels[4]; /* those on the plot so far, which later ones avoid */
  guint n_labels;
} Painter;

static void
stroke_path (cairo_t *cr, HrColor color, Stroke stroke, double width)
{
  static const double dashes[][2] = { [STROKE_DASHED] = { 6, 4 }, [STROKE_DOTTED] = { 2, 3 } };

  hr_cairo_set_color (cr, color, 1);
  cairo_set_line_width (cr, width);
  cairo_set_dash (cr, dashes[stroke], stroke >= STROKE_DASHED ? 2 : 0, 0);
  cairo_stroke (cr);
  cairo_set_dash (cr, NULL, 0, 0);
}

static void
draw_level (Painter *self, double y, HrColor color, Stroke stroke, double width)
{
  cairo_move_to (self->cr, self->layout->plot.left, floor (y) + 0.5);
  cairo_line_to (self->cr, self->layout->plot.right, floor (y) + 0.5);
  stroke_path (self->cr, color, stroke, width);
}

static void
add_legend_item (Painter *self, const HrChartView *view, const char *text, HrColor color,
                 Stroke stroke)
{
  HrTextStyle style = { 12, self->palette->dim_text, .yalign = 0.5, .max_width = 280 };
  double width = 22 + hr_text_measure (self->cr, text, &style), y;

  if (self->legend_x + width > view->width - 16)
    {
      self->legend_x = 16;
      self->legend_y += LEGEND_ROW;
    }
  y = self->legend_y + LEGEND_ROW / 2.0;
  if (stroke == STROKE_AREA)
    {
      hr_cairo_rounded_rectangle (self->cr, self->legend_x + 3, y - 5, 13, 10, 2);
      hr_cairo_set_color (self->cr, color, 1);
      cairo_fill (self->cr);
    }
  else
    {
      cairo_move_to (self->cr, self->legend_x, y);
      cairo_rel_line_to (self->cr, 16, 0);
      stroke_path (self->cr, color, stroke, 2);
    }
  hr_text_draw (self->cr, self->legend_x + 22, y, text, &style);
  self->legend_x += width + 12;
}

static gboolean
falls_back (const HrTimeline *timeline, guint step)
{
  return timeline->steps[step].on_host;
}

/* What lies under the curve in training, from the bottom up. */
typedef struct
{
  const char *name;
  guint64 bytes;
  HrColor color;
} Band;

#define N_BANDS 3

static void
get_bands (const Painter *self, Band *bands)
{
  const HrProgram *program = self->timeline->program;

  bands[0] = (Band){ _ ("weights"), hr_program_get_weight_bytes (program), self->palette->weights };
  bands[1] = (Band){ _ ("gradients"), hr_program_get_gradient_bytes (program),
                     self->palette->categories[3] };
  bands[2] = (Band){ _ ("optimiser state"), hr_program_get_optimiser_bytes (program),
                     self->palette->categories[5] };
}

/* Whether a kind of tensor ever has enough of the curve's height to be told apart. */
static gboolean
is_seen (const HrMix *mixes, const HrProgram *program, HrPurpose purpose)
{
  guint count;

  hr_program_get_steps (program, &count);
  while (count-- > 0)
    if (mixes[count].bytes[purpose] > hr_program_get_peak_bytes (program) / 128)
      return TRUE;
  return FALSE;
}

/* Returns its height. */
static double
draw_legend (Painter *self, const HrChartView *view, const char *comparison_name)
{
  const HrTimeline *timeline = self->timeline;
  const HrPalette *palette = self->palette;
  HrSizeKind kind = hr_program_get_size_kind (timeline->program);
  Band bands[N_BANDS];
  g_autofree char *size = hr_format_bytes (hr_program_get_floor_bytes (timeline->program));
  g_autofree char *floor_text = g_strdup_printf (_ ("floor %s"), size);

  self->legend_x = 16;
  for (HrPurpose purpose = HR_N_PURPOSES; purpose-- > 0;)
    if (is_seen (timeline->snapshot->mixes, timeline->program, purpose) ||
        (timeline->baseline.count > 0 &&
         is_seen (timeline->snapshot->baseline_mixes, timeline->snapshot->baseline, purpose)))
      add_legend_item (self, view, hr_purpose_get_name (purpose), palette->purposes[purpose],
                       STROKE_AREA);
  if (timeline->measured.count > 0)
    add_legend_item (self, view, _ ("measured"), palette->measured, STROKE_SOLID);
  if (timeline->counted.count > 0)
    add_legend_item (self, view, _ ("counted"), palette->trace, STROKE_SOLID);
  if (timeline->pinned.count > 0)
    add_legend_item (self, view, _ ("with pins"), palette->text, STROKE_DASHED);
  if (timeline->comparison.count > 0)
    add_legend_item (self, view, comparison_name, palette->comparison, STROKE_DASHED);
  get_bands (self, bands);
  for (guint i = N_BANDS; view->stack_weights && i-- > 0;)
    if (i == 0 || bands[i].bytes > 0)
      add_legend_item (self, view, bands[i].name, bands[i].color, STROKE_AREA);
  add_legend_item (self, view, floor_text, palette->text, STROKE_DOTTED);
  if (timeline->host.count > 0)
    add_legend_item (self, view, _ ("falls back to the CPU, with its memory there"),
                     palette->categories[3], STROKE_AREA);
  if (kind != HR_SIZE_EXACT)
    add_legend_item (self, view,
                     kind == HR_SIZE_AT_MOST ? _ ("upper bound: sizes depend on the data")
                                             : _ ("lower bound: some sizes are unknown"),
                     palette->categories[1], STROKE_AREA);
  return self->legend_y + LEGEND_ROW + 4;
}

static void
draw_size_ticks (Painter *self)
{
  const HrChartLayout *layout = self->layout;
  HrTextStyle style = { 11, self->palette->dim_text, .xalign = 1, .yalign = 0.5 };
  double n_ticks = fmax (1.5, (layout->plot.bottom - layout->plot.top) / 24);
  double gap = exp2 (ceil (log2 (fmax (1, layout->high / n_ticks))));
  double factor =
      layout->view.log_scale ? exp2 (ceil (log2 (layout->high / layout->low) / n_ticks)) : 1;

  for (int i = 0;; i++)
    {
      double bytes = layout->view.log_scale ? layout->low * pow (factor, i) : gap * i;
      double y = hr_chart_layout_get_y (layout, bytes);
      g_autofree char *text = NULL;

      if (bytes >= layout->high)
        break;
      text = bytes > 0 ? hr_format_bytes ((guint64) bytes) : g_strdup ("0");
      draw_level (self, y, self->palette->grid, STROKE_SOLID, 1);
      /* The curve above has its lowest label there. */
      if (y > layout->plot.top + 2 || self->timeline->baseline.count == 0)
        hr_text_draw (self->cr, layout->plot.left - 8, y - (i == 0 ? 3 : 0), text, &style);
    }
}

static void
draw_axis_ticks (Painter *self)
{
  const HrChartLayout *layout = self->layout;
  HrTextStyle style = { 11, self->palette->dim_text, .xalign = 1 };
  double start = hr_chart_layout_get_position (layout, layout->plot.left);
  double least = hr_chart_layout_get_position (layout, layout->plot.left + 80) - start;
  double power = pow (10, floor (log10 (least)));
  double gap = power * (least > 5 * power   ? 10
                        : least > 2 * power ? 5
                                            : 2),
         y = layout->lane.bottom + 2;

  hr_text_draw (self->cr, layout->plot.left - 8, y,
                self->timeline->by_time ? _ ("est. time") : _ ("step"), &style);
  if (!self->timeline->by_time)
    gap = fmax (gap, 1);
  style.xalign = 0.5;
  for (gint64 i = (gint64) ceil (start / gap - 1e-9);; i++)
    {
      double position = (double) i * gap, x = hr_chart_layout_get_x (layout, position);
      g_autofree char *text = NULL;

      if (x > layout->plot.right - 10)
        break;
      if (!self->timeline->by_time || i == 0)
        text = g_strdup_printf ("%.0f", position);
      else if (gap >= position / 100)
        text = hr_label_seconds (position);
      else
        text = g_strdup_printf (_ ("%.7g ms"), position * 1e3);
      if (i == 0 || x > layout->plot.left + 24)
        hr_text_draw (self->cr, x + (i == 0 ? 3 : 0), y, text, &style);
    }
}

/* A line through the highest value at each pixel, so that no peak falls between two. */
static void
draw_series (Painter *self, const HrTimelineSeries *series, HrColor color, Stroke stroke)
{
  const HrChartLayout *layout = self->layout;
  int width = (int) (layout->plot.right - layout->plot.left), reached = 0;
  g_autofree guint64 *bytes = g_new0 (guint64, width + 1);

  for (guint i = 0; i < series->count; i++)
    {
      double left = hr_chart_layout_get_x (layout, series->edges[i]) - layout->plot.left,
             right = hr_chart_layout_get_x (layout, series->edges[i + 1]) - layout->plot.left;
      int first = (int) CLAMP (round (left), 0, width - 1);

      if (right < 0 || left > width)
        continue;
      reached = (int) CLAMP (round (right), first + 1, width);
      for (int x = first; x < reached; x++)
        bytes[x] = MAX (bytes[x], series->bytes[i]);
    }
  for (int x = 0, end; x < reached; x = end)
    {
      double y = floor (hr_chart_layout_get_y (layout, hr_chart_layout_get_base (layout, series) +
                                                           (double) bytes[x])) +
                 0.5;

      for (end = x; end < reached && bytes[end] == bytes[x];)
        end++;
      cairo_line_to (self->cr, layout->plot.left + 0.5 + x, y);
      cairo_line_to (self->cr, layout->plot.left + 0.5 + end, y);
    }
  stroke_path (self->cr, color, stroke, stroke == STROKE_SOLID ? 1.8 : 1);
}

static void
draw_bands (Painter *self)
{
  const HrChartLayout *layout = self->layout;
  double bottom = layout->plot.bottom, bytes = 0;
  Band bands[N_BANDS];

  get_bands (self, bands);
  for (guint i = 0; layout->view.stack_weights && i < N_BANDS; i++)
    {
      double top = hr_chart_layout_get_y (layout, bytes += (double) bands[i].bytes);

      cairo_rectangle (self->cr, layout->plot.left, top, layout->plot.right - layout->plot.left,
                       bottom - top);
      hr_cairo_set_color (self->cr, bands[i].color, 0.6);
      cairo_fill (self->cr);
      bottom = top;
    }
}

/* The line between the two passes. */
static void
draw_training (Painter *self)
{
  const HrChartLayout *layout = self->layout;
  const HrTimeline *timeline = self->timeline;
  double x =
      floor (hr_chart_layout_get_x (
          layout, timeline->shown.edges[hr_program_get_first_backward_step (timeline->program)])) +
      0.5;
  HrTextStyle style = { 11, self->palette->text, .yalign = 1 };

  if (x > layout->plot.left && x < layout->plot.right)
    {
      cairo_move_to (self->cr, x, layout->plot.top);
      cairo_line_to (self->cr, x, layout->plot.bottom);
      stroke_path (self->cr, self->palette->dim_text, STROKE_DASHED, 1);
    }
  if (x < layout->plot.right - 80)
    hr_text_draw (self->cr, fmax (x, layout->plot.left) + 6, layout->plot.bottom - 1,
                  _ ("backward"), &style);
  style.xalign = 1;
  if (x > layout->plot.left + 80)
    hr_text_draw (self->cr, fmin (x, layout->plot.right) - 6, layout->plot.bottom - 1,
                  _ ("forward"), &style);
}

static gboolean
makes_inexact_size (const HrTimeline *timeline, guint step)
{
  const HrGraph *graph = timeline->snapshot->graph;
  const HrNode *node = hr_graph_get_node (graph, timeline->steps[step].node);

  for (guint i = 0; i < node->n_outputs; i++)
    if (node->outputs[i] != HR_NONE &&
        hr_graph_get_tensor (graph, node->outputs[i])->size_kind != HR_SIZE_EXACT)
      return TRUE;
  return FALSE;
}

/* Tints the plot behind the steps that pass @test. */
static void
mark_steps (Painter *self, gboolean (*test) (const HrTimeline *, guint), HrColor color)
{
  const HrChartLayout *layout = self->layout;
  double covered = layout->plot.left;

  for (guint i = 0; i < layout->columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (layout->columns, HrChartColumn, i);
      double left = fmax (floor (column->left), covered),
             right = fmin (floor (column->right) + 1, layout->plot.right);

      if (right > left && test (self->timeline, column->step))
        {
          cairo_rectangle (self->cr, left, layout->plot.top, right - left,
                           layout->plot.bottom - layout->plot.top);
          covered = right;
        }
    }
  hr_cairo_set_color (self->cr, color, 0.25);
  cairo_fill (self->cr);
}

static gboolean
is_free (const Painter *self, const HrBox *box)
{
  for (guint i = 0; i < self->n_labels; i++)
    {
      const HrBox *other = &self->labels[i];

      if (box->left < other->right + 4 && other->left < box->right + 4 &&
          box->top < other->bottom && other->top < box->bottom)
        return FALSE;
    }
  return TRUE;
}

/* Puts a label right of (@x, @y), or else left of it, as near as earlier ones allow. */
static void
draw_label (Painter *self, double x, double y, const char *text, HrColor color, gboolean bold)
{
  const HrBox *plot = &self->layout->plot;
  double room = MAX (x - plot->left, plot->right - x) - 16;
  HrTextStyle style = { 12, color, bold, .yalign = 0.5,
                        .max_width = MIN (room, (plot->right - plot->left) * 0.6) };
  double width = hr_text_measure (self->cr, text, &style) + 10;

  for (int attempt = 0; attempt < 80; attempt++)
    {
      double away = 5 + 8 * (attempt - attempt % 2);
      double left =
          (attempt % 2 == 0) == (x + width + 5 <= plot->right) ? x + away : x - away - width;
      HrBox box = { CLAMP (left, plot->left, plot->right - width), y - 9, 0, y + 9 };

      box.right = box.left + width;
      if (!is_free (self, &box))
        continue;
      self->labels[self->n_labels++] = box;
      hr_cairo_rounded_rectangle (self->cr, box.left, box.top, width, 18, 5);
      hr_cairo_set_color (self->cr, self->palette->background, 0.88);
      cairo_fill (self->cr);
      hr_text_draw (self->cr, box.left + 5, y, text, &style);
      return;
    }
}

char *
hr_chart_dup_peak_label (const HrChartLayout *layout, const HrProgram *program)
{
  guint n_steps;
  const HrStep *peak =
      &hr_program_get_steps (program, &n_steps)[hr_program_get_peak_step (program)];
  g_autofree char *size = hr_label_bytes (program, peak->live_bytes),
                  *op = hr_label_node (hr_program_get_graph (program), peak->node);

  if (layout->view.stack_weights)
    return g_strdup_printf (_ ("Peak %s above the weights"), size);
  return program == layout->timeline->snapshot->planned
             ? g_strdup_printf (_ ("Peak %s"), size)
             : g_strdup_printf (_ ("Peak %s at %s"), size, op);
}

static void
draw_peak (Painter *self, const HrProgram *program, const HrTimelineSeries *series)
{
  const HrChartLayout *layout = self->layout;
  gboolean planned = program == self->timeline->snapshot->planned;
  guint step = hr_program_get_peak_step (program);
  HrColor color = planned ? self->palette->planned : self->palette->text;
  g_autofree char *text = NULL;
  double x, y, bytes;

  if (step == HR_NONE)
    return;
  bytes = hr_chart_layout_get_base (layout, series) + (double) series->bytes[step];
  x = hr_chart_layout_get_x (layout, (series->edges[step] + series->edges[step + 1]) / 2);
  y = hr_chart_layout_get_y (layout, bytes);
  if (x < layout->plot.left || x > layout->plot.right)
    return;
  text = hr_chart_dup_peak_label (layout, program);
  draw_label (self, x, y - 12, text, color, TRUE);
  cairo_move_to (self->cr, x, y - 2);
  cairo_rel_line_to (self->cr, -4.5, -8);
  cairo_rel_line_to (self->cr, 9, 0);
  hr_cairo_set_color (self->cr, color, 1);
  cairo_fill (self->cr);
}

char *
hr_chart_dup_budget_label (const HrChartLayout *layout)
{
  const HrChartView *view = &layout->view;
  g_autofree char *size = hr_format_bytes (MAX (view->total_budget, view->budget));

  return g_strdup_printf (view->total_budget > 0 ? _ ("budget %s with weights")
                          : view->stack_weights  ? _ ("budget %s above the weights")
                                                 : _ ("budget %s"),
                          size);
}

static void
draw_budget_label (Painter *self)
{
  const HrChartLayout *layout = self->layout;
  double bytes =
      hr_chart_layout_get_base (layout, &self->timeline->shown) + (double) layout->view.budget;
  g_autofree char *label = hr_chart_dup_budget_label (layout);
  g_autofree char *text = g_strconcat (label, bytes > layout->high ? " ↑" : NULL, NULL);
  double y = hr_chart_layout_get_budget_y (layout);

  draw_label (self, layout->plot.right, y - 10 < layout->plot.top ? y : y - 10, text,
              self->palette->danger, FALSE);
}

/* In the corner that is far from the peak. */
static void
draw_title (Painter *self, const HrProgram *program, const char *text, HrColor color)
{
  const HrBox *plot = &self->layout->plot;
  guint count;

  hr_program_get_steps (program, &count);
  draw_label (self,
              hr_program_get_peak_step (program) < count / 2 ? plot->right + 5 : plot->left - 8,
              plot->top + 8, text, color, TRUE);
}

static void
draw_above (const Painter *below)
{
  HrChartLayout layout = hr_chart_layout_get_above (below->layout);
  const HrTimeline *timeline = below->timeline;
  Painter self = { below->cr, below->palette, timeline, &layout };

  draw_size_ticks (&self);
  draw_bands (&self);
  hr_chart_draw_stack (self.cr, &layout, &timeline->baseline, timeline->snapshot->baseline_mixes,
                       self.palette);
  draw_title (&self, timeline->snapshot->baseline,
              hr_plan_has_own_form (timeline->snapshot->plan) ? _ ("no regions") : _ ("no plan"),
              self.palette->dim_text);
  draw_peak (&self, timeline->snapshot->baseline, &timeline->baseline);
}

static void
draw_curve (Painter *self)
{
  const HrTimeline *timeline = self->timeline;
  const HrChartLayout *layout = self->layout;
  const HrPalette *palette = self->palette;
  double base = hr_chart_layout_get_base (layout, &timeline->shown);

  draw_size_ticks (self);
  draw_axis_ticks (self);
  if (hr_program_get_size_kind (timeline->program) != HR_SIZE_EXACT)
    mark_steps (self, makes_inexact_size, palette->categories[1]);
  if (timeline->host.count > 0)
    mark_steps (self, falls_back, palette->categories[3]);
  draw_bands (self);
  hr_chart_draw_stack (self->cr, layout, &timeline->shown, timeline->snapshot->mixes, palette);
  if (timeline->snapshot->plan->training.enabled)
    draw_training (self);
  draw_series (self, &timeline->host, palette->categories[3], STROKE_SOLID);
  draw_series (self, &timeline->comparison, palette->comparison, STROKE_DASHED);
  draw_series (self, &timeline->measured, palette->measured, STROKE_SOLID);
  draw_series (self, &timeline->pinned, palette->text, STROKE_DASHED);
  draw_series (self, &timeline->counted, palette->trace, STROKE_SOLID);
  draw_level (self,
              hr_chart_layout_get_y (
                  layout, base + (double) hr_program_get_floor_bytes (timeline->program)),
              palette->text, STROKE_DOTTED, 1);
  if (layout->view.budget > 0)
    {
      draw_level (self, hr_chart_layout_get_budget_y (layout), palette->danger, STROKE_DASHED, 1.5);
      draw_budget_label (self);
    }
  if (layout->above.bottom > layout->above.top)
    draw_above (self);
  if (timeline->baseline.count > 0)
    draw_title (self, timeline->program, _ ("with the plan, on its own scale"), palette->planned);
  draw_peak (self, timeline->program, &timeline->shown);
  hr_chart_draw_lanes (self->cr, layout, palette);
}

HrChartLayout *
hr_chart_draw (cairo_t *cr, const HrTimeline *timeline, const HrChartView *view,
               const char *comparison_name, const HrPalette *palette)
{
  Painter painter = { cr, palette, timeline };
  HrChartView measured = *view;
  HrChartLayout *layout;

  cairo_save (cr);
  cairo_new_path (cr);
  measured.stack_weights |= timeline->snapshot->plan->training.enabled;
  if (view->show_curve)
    measured.legend_height = draw_legend (&painter, &measured, comparison_name);
  painter.layout = layout = hr_chart_layout_new (timeline, &measured);
  if (view->show_curve)
    draw_curve (&painter);
  if (view->show_buffers)
    hr_buffer_map_draw (cr, layout, palette);
  cairo_restore (cr);
  return layout;
}

void
hr_chart_draw_curve_picture (cairo_t *cr, HrOverview *overview, const HrRunResult *measured,
                             const HrPalette *palette, double width, double height)
{
  HrSnapshot *snapshot = overview->figures->snapshot;
  g_autoptr (HrTimeline) timeline = hr_timeline_new (snapshot, NULL, measured, FALSE);
  HrChartView view = { width, height, .show_curve = TRUE, .end = 1,
                       .budget = snapshot->plan->budget };

  hr_timeline_set_overview (timeline, overview);
  hr_chart_layout_free (hr_chart_draw (cr, timeline, &view, NULL, palette));
}
