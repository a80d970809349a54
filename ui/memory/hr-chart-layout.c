#include "ui/memory/hr-chart-layout.h"

#include <math.h>

#define LEFT_MARGIN 72
#define RIGHT_MARGIN 16
#define MAX_LOOP_ROWS 3
#define ABOVE_SHARE 0.52
#define TICKS_HEIGHT 18
#define MAP_TITLE_HEIGHT 26
#define LABEL_ROOM 22      /* above the highest curve, for the peak's label */
#define MIN_ROUND_WIDTH 10 /* a narrower round of a loop is not drawn by itself */

/* Turns a position on the axis into pixels. */
typedef struct
{
  double scale, shift;
} Transform;

static double
get_edge (const HrChartLayout *self, Transform transform, guint step)
{
  const HrTimelineSeries *shown = &self->timeline->shown;

  return shown->edges[MIN (step, shown->count)] * transform.scale + transform.shift;
}

static gboolean
is_visible (const HrChartLayout *self, double left, double right)
{
  return right >= self->plot.left && left <= self->plot.right;
}

static void
place_boxes (HrChartLayout *self)
{
  const HrChartView *view = &self->view;
  double right = fmax (view->width - RIGHT_MARGIN, LEFT_MARGIN + 1), bottom = view->height - 8;
  double map_height = 0, plot_bottom, top = view->legend_height;
  double modules = self->timeline->overview != NULL || view->keeps_modules ? HR_LANE_ROW : 0;
  guint rows = 0, most_rows = view->height < 300 ? MAX_LOOP_ROWS - 1 : MAX_LOOP_ROWS;

  if (!view->show_curve)
    {
      self->map = (HrBox){ LEFT_MARGIN, MAP_TITLE_HEIGHT + 4, right, bottom };
      self->plot = self->lane = (HrBox){ LEFT_MARGIN, 0, right, 0 };
      return;
    }
  if (view->show_buffers)
    map_height = round (fmax (view->height - 90, 0) * 0.3);
  self->map = (HrBox){ LEFT_MARGIN, bottom - map_height, right, bottom };
  for (guint i = 0; i < self->timeline->n_loops; i++)
    for (guint loop = i, depth = 1; loop != HR_NONE;
         loop = self->timeline->loops[loop].parent, depth++)
      rows = MIN (MAX (rows, depth), most_rows);
  plot_bottom = (view->show_buffers ? self->map.top - MAP_TITLE_HEIGHT : view->height) -
                TICKS_HEIGHT - modules - rows * HR_LANE_ROW - 6;
  self->above = (HrBox){ LEFT_MARGIN, top, right, top };
  /* Without room for both, the plan's curve has it all. */
  if (self->timeline->baseline.count > 0 && plot_bottom - top > 3.6 * LABEL_ROOM)
    top = (self->above.bottom = round (top + (plot_bottom - top) * ABOVE_SHARE)) + 6;
  self->plot = (HrBox){ LEFT_MARGIN, top, right, fmax (plot_bottom, top + 1.5 * LABEL_ROOM) };
  self->modules =
      (HrBox){ LEFT_MARGIN, self->plot.bottom + 6, right, self->plot.bottom + 6 + modules };
  self->lane = (HrBox){ LEFT_MARGIN, self->modules.bottom, right,
                        self->modules.bottom + rows * HR_LANE_ROW };
}

/* For @all, which ends with NULL and starts with the curve of @program. */
static void
fit_scale (HrChartLayout *self, const HrProgram *program, const HrTimelineSeries *const *all)
{
  double base = hr_chart_layout_get_base (self, all[0]),
         height = self->plot.bottom - self->plot.top;
  double most = 16, room = self->view.show_curve ? height / (height - LABEL_ROOM) : 1;
  double budget = base + (double) self->view.budget;

  for (guint i = 0; all[i] != NULL; i++)
    for (guint j = 0; j < all[i]->count; j++)
      most = fmax (most, hr_chart_layout_get_base (self, all[i]) + (double) all[i]->bytes[j]);
  if (self->view.log_scale)
    {
      double least = base + (double) hr_program_get_floor_bytes (program);
      double peak = base + (double) hr_program_get_peak_bytes (program);

      self->low = exp2 (
          floor (log2 (fmax (1, fmax (fmin (least, peak) / 4, fmin (peak, most / 8) / 512)))));
      self->low = fmin (self->low, most / 4);
    }
  /* A budget far above the curves would flatten them; its line waits at the top instead. */
  if (budget < 2 * most)
    most = fmax (most, budget);
  self->high = self->view.log_scale ? self->low * pow (most / self->low, room) : most * room;
  if (self->view.top > self->low)
    self->high = self->view.top;
}

static void
place_buffers (HrChartLayout *self, guint loop, Transform transform)
{
  const HrTimeline *timeline = self->timeline;
  const GArray *own = timeline->loop_buffers[MIN (loop, timeline->n_loops)];
  double scale = (self->map.bottom - self->map.top) /
                 fmax (1, (double) hr_program_get_arena_bytes (timeline->program));
  guint count;
  const HrBuffer *buffers = hr_program_get_buffers (timeline->program, &count);

  for (guint i = 0; self->view.show_buffers && i < own->len; i++)
    {
      HrChartBuffer placed = { .buffer = g_array_index (own, guint, i) };
      const HrBuffer *buffer = &buffers[placed.buffer];

      placed.box.left = get_edge (self, transform, buffer->first_step);
      placed.box.right =
          get_edge (self, transform, MIN (buffer->last_step, timeline->shown.count) + 1);
      if (!is_visible (self, placed.box.left, placed.box.right))
        continue;
      placed.box.left = fmax (placed.box.left, self->map.left);
      placed.box.right = fmin (placed.box.right, self->map.right);
      for (guint lane = 0; lane < MAX (buffer->lanes, 1); lane++)
        {
          placed.box.bottom =
              self->map.bottom - (double) (buffer->offset + lane * buffer->lane_stride) * scale;
          placed.box.top = placed.box.bottom - (double) buffer->bytes * scale;
          g_array_append_val (self->buffers, placed);
        }
    }
}

static void place_steps (HrChartLayout *self, guint loop, guint depth, Transform transform);

static void
place_loop (HrChartLayout *self, guint index, guint depth, Transform transform)
{
  const HrProgramLoop *loop = &self->timeline->loops[index];
  HrChartLoop placed = { get_edge (self, transform, loop->first_step),
                         get_edge (self, transform, loop->last_step + 1), index, depth, -1 };
  double rounds = ceil ((double) loop->n_chunks / MAX (loop->lanes, 1));
  double left = placed.left, width = (placed.right - placed.left) / rounds;
  gboolean close_up = self->view.end - self->view.start <= 0.5;

  if (!is_visible (self, placed.left, placed.right))
    return;
  if (!close_up || width < fmax (MIN_ROUND_WIDTH, loop->last_step - loop->first_step))
    {
      g_array_append_val (self->loops, placed);
      place_steps (self, index, depth + 1, transform);
      return;
    }
  for (placed.round = (gint64) fmax (0, (self->plot.left - left) / width);
       (double) placed.round < rounds; placed.round++)
    {
      placed.left = left + (double) placed.round * width;
      placed.right = placed.left + width;
      if (placed.left > self->plot.right)
        break;
      g_array_append_val (self->loops, placed);
      place_steps (
          self, index, depth + 1,
          (Transform){ transform.scale / rounds, placed.left + (transform.shift - left) / rounds });
    }
}

/* The body of @loop, or of the program for HR_NONE. It recurses only as deep as loops nest. */
static void
place_steps (HrChartLayout *self, guint loop, guint depth, Transform transform)
{
  const HrTimeline *timeline = self->timeline;
  guint step = loop != HR_NONE ? timeline->loops[loop].first_step : 0;
  guint end = loop != HR_NONE ? timeline->loops[loop].last_step + 1 : timeline->shown.count;

  place_buffers (self, loop, transform);
  for (; step < end; step++)
    {
      HrChartColumn column = { get_edge (self, transform, step),
                               get_edge (self, transform, step + 1), step };
      guint inner = timeline->steps[step].loop;

      if (inner == loop)
        {
          if (is_visible (self, column.left, column.right))
            g_array_append_val (self->columns, column);
          continue;
        }
      while (timeline->loops[inner].parent != loop)
        inner = timeline->loops[inner].parent;
      place_loop (self, inner, depth, transform);
      step = timeline->loops[inner].last_step;
    }
}

HrChartLayout *
hr_chart_layout_new (const HrTimeline *timeline, const HrChartView *view)
{
  HrChartLayout *self = g_new0 (HrChartLayout, 1);
  double origin;

  self->timeline = timeline;
  self->view = *view;
  self->columns = g_array_new (FALSE, FALSE, sizeof (HrChartColumn));
  self->loops = g_array_new (FALSE, FALSE, sizeof (HrChartLoop));
  self->buffers = g_array_new (FALSE, FALSE, sizeof (HrChartBuffer));
  place_boxes (self);
  fit_scale (self, timeline->program,
             (const HrTimelineSeries *[]){ &timeline->shown, &timeline->comparison,
                                           &timeline->measured, &timeline->counted,
                                           &timeline->pinned, NULL });
  origin = hr_chart_layout_get_x (self, 0);
  place_steps (self, HR_NONE, 0, (Transform){ hr_chart_layout_get_x (self, 1) - origin, origin });
  return self;
}

void
hr_chart_layout_free (HrChartLayout *self)
{
  g_array_unref (self->columns);
  g_array_unref (self->loops);
  g_array_unref (self->buffers);
  g_free (self);
}

HrChartLayout
hr_chart_layout_get_above (const HrChartLayout *self)
{
  HrChartLayout above = *self;

  above.plot = self->above;
  above.view.top = 0;
  above.view.budget = 0;
  fit_scale (&above, self->timeline->snapshot->baseline,
             (const HrTimelineSeries *[]){ &self->timeline->baseline, NULL });
  return above;
}

HrBox
hr_chart_layout_locate_loop (const HrChartLayout *self, const HrChartLoop *loop)
{
  double top = self->lane.top + loop->depth * HR_LANE_ROW;

  return (HrBox){ fmax (loop->left, self->lane.left), top, fmin (loop->right, self->lane.right),
                  top + HR_LANE_ROW };
}

double
hr_chart_layout_get_x (const HrChartLayout *self, double position)
{
  double part =
      (position / self->timeline->length - self->view.start) / (self->view.end - self->view.start);

  return self->plot.left + part * (self->plot.right - self->plot.left);
}

double
hr_chart_layout_get_position (const HrChartLayout *self, double x)
{
  double part = (x - self->plot.left) / (self->plot.right - self->plot.left);

  return (self->view.start + part * (self->view.end - self->view.start)) * self->timeline->length;
}

double
hr_chart_layout_get_y (const HrChartLayout *self, double bytes)
{
  double part = self->view.log_scale
                    ? log (fmax (bytes, self->low) / self->low) / log (self->high / self->low)
                    : bytes / self->high;

  return self->plot.bottom - fmin (part, 1) * (self->plot.bottom - self->plot.top);
}

double
hr_chart_layout_get_bytes (const HrChartLayout *self, double y)
{
  double part = (self->plot.bottom - y) / (self->plot.bottom - self->plot.top);

  return self->view.log_scale ? self->low * pow (self->high / self->low, part) : part * self->high;
}

double
hr_chart_layout_get_base (const HrChartLayout *self, const HrTimelineSeries *series)
{
  return self->view.stack_weights ? (double) series->weight_bytes : 0;
}

double
hr_chart_layout_get_budget_y (const HrChartLayout *self)
{
  if (self->view.budget == 0)
    return self->plot.top;
  return hr_chart_layout_get_y (self, hr_chart_layout_get_base (self, &self->timeline->shown) +
                                          (double) self->view.budget);
}

const HrChartColumn *
hr_chart_layout_find_column (const HrChartLayout *self, double x)
{
  const HrStep *steps = self->timeline->steps;
  const HrChartColumn *best = NULL;

  for (guint i = 0; i < self->columns->len; i++)
    {
      const HrChartColumn *column = &g_array_index (self->columns, HrChartColumn, i);

      if (column->left > x + 0.5)
        break;
      if (column->right >= x - 0.5 &&
          (best == NULL || steps[column->step].live_bytes > steps[best->step].live_bytes))
        best = column;
    }
  return best;
}

const HrChartLoop *
hr_chart_layout_find_loop (const HrChartLayout *self, double x, double y)
{
  for (guint i = 0; y <= self->lane.bottom && i < self->loops->len; i++)
    {
      const HrChartLoop *loop = &g_array_index (self->loops, HrChartLoop, i);

      HrBox bar = hr_chart_layout_locate_loop (self, loop);

      if (x >= bar.left - 1 && x <= bar.right + 1 && y >= bar.top && y < bar.bottom)
        return loop;
    }
  return NULL;
}

const HrChartBuffer *
hr_chart_layout_find_buffer (const HrChartLayout *self, double x, double y)
{
  for (guint i = self->buffers->len; hr_box_contains (&self->map, x, y) && i-- > 0;)
    {
      const HrChartBuffer *buffer = &g_array_index (self->buffers, HrChartBuffer, i);

      if (hr_box_contains (&buffer->box, x, y))
        return buffer;
    }
  return NULL;
}
