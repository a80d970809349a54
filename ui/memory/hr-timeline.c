#include "ui/memory/hr-timeline.h"

#include "engine/program/hr-saved.h"

static void
series_init (HrTimelineSeries *self, guint count, guint64 weight_bytes)
{
  *self = (HrTimelineSeries){ count, g_new0 (double, count + 1), g_new0 (guint64, count),
                              weight_bytes };
}

static void
series_clear (HrTimelineSeries *self)
{
  g_free (self->edges);
  g_free (self->bytes);
}

static void
read_program (HrTimelineSeries *self, const HrProgram *program, gboolean by_time)
{
  guint count;
  const HrStep *steps = hr_program_get_steps (program, &count);

  series_init (self, count, hr_program_get_resting_bytes (program));
  for (guint i = 0; i < count; i++)
    {
      self->bytes[i] = steps[i].live_bytes;
      self->edges[i + 1] = self->edges[i] + (by_time ? steps[i].seconds : 1);
    }
}

/* Of @places, keeps the longest rising run and sets the rest to HR_NONE. */
static void
keep_longest_rising (guint *places, guint count)
{
  g_autofree guint *ends = g_new (guint, count + 1); /* the best end of a run of each length */
  g_autofree guint *before = g_new (guint, count + 1);
  guint longest = 0, kept;

  for (guint i = 0; i < count; i++)
    {
      guint low = 0, high = longest;

      if (places[i] == HR_NONE)
        continue;
      while (low < high)
        {
          guint middle = (low + high) / 2;

          if (places[ends[middle]] < places[i])
            low = middle + 1;
          else
            high = middle;
        }
      before[i] = low > 0 ? ends[low - 1] : HR_NONE;
      ends[low] = i;
      longest = MAX (longest, low + 1);
    }
  kept = longest > 0 ? ends[longest - 1] : HR_NONE;
  for (guint i = count; i-- > 0;)
    if (i == kept)
      kept = before[i];
    else
      places[i] = HR_NONE;
}

/* Stretches another program's steps, in their own order, so that as many as can lie under the
 * shown steps of the same ops. Another model's are only spread evenly. */
static void
align_steps (HrTimeline *self, HrTimelineSeries *series, const HrProgram *program)
{
  guint count, anchor = 0;
  const HrStep *steps = hr_program_get_steps (program, &count);
  const HrGraph *graph = hr_program_get_graph (program);
  gboolean same_ops = hr_graph_get_model (graph) == hr_graph_get_model (self->snapshot->graph) &&
                      hr_graph_get_n_nodes (graph) == hr_graph_get_n_nodes (self->snapshot->graph);
  g_autofree guint *places = g_new (guint, count + 1);

  for (guint i = 0; i < count; i++)
    places[i] = same_ops && i > 0 ? hr_program_find_step (self->program, steps[i].node) : HR_NONE;
  keep_longest_rising (places, count);
  places[count] = self->shown.count;
  for (guint i = 1; i <= count; i++)
    if (places[i] != HR_NONE)
      {
        double start = series->edges[anchor];

        for (guint j = anchor + 1; j <= i; j++)
          series->edges[j] = start + (places[i] - start) * (j - anchor) / (i - anchor);
        anchor = i;
      }
}

static void
add_program (HrTimeline *self, HrTimelineSeries *series, const HrProgram *program)
{
  read_program (series, program, self->by_time);
  if (!self->by_time)
    align_steps (self, series, program);
  self->length = MAX (self->length, series->edges[series->count]);
}

static void
add_measured (HrTimeline *self, const HrRunResult *run)
{
  guint n_samples = run->steps != NULL ? run->steps->len : 0;

  series_init (&self->measured, MAX (n_samples, 1), self->shown.weight_bytes);
  self->measured.bytes[0] = run->measured_peak_bytes;
  self->measured.edges[1] = self->shown.edges[self->shown.count];
  for (guint i = 0; i < n_samples; i++)
    {
      const HrStepSample *sample = &g_array_index (run->steps, HrStepSample, i);

      self->measured.bytes[i] = sample->bytes;
      self->measured.edges[i + 1] = self->shown.edges[MIN (sample->step + 1, self->shown.count)];
    }
}

static void
add_host (HrTimeline *self)
{
  for (guint i = 0; i < self->shown.count; i++)
    if (self->steps[i].on_host)
      {
        if (self->host.count == 0)
          {
            series_init (&self->host, self->shown.count, 0);
            memcpy (self->host.edges, self->shown.edges, (self->shown.count + 1) * sizeof (double));
          }
        self->host.bytes[i] = self->steps[i].transfer_bytes;
      }
}

static void
sort_buffers (HrTimeline *self)
{
  guint count;
  const HrBuffer *buffers = hr_program_get_buffers (self->program, &count);

  self->loop_buffers = g_new (GArray *, self->n_loops + 1);
  for (guint i = 0; i <= self->n_loops; i++)
    self->loop_buffers[i] = g_array_new (FALSE, FALSE, sizeof (guint));
  for (guint i = 0; i < count; i++)
    if (buffers[i].bytes > 0 && buffers[i].first_step < self->shown.count)
      g_array_append_val (self->loop_buffers[MIN (buffers[i].loop, self->n_loops)], i);
}

HrTimeline *
hr_timeline_new (HrSnapshot *snapshot, HrProgram *comparison, const HrRunResult *measured,
                 gboolean by_time)
{
  HrTimeline *self = g_new0 (HrTimeline, 1);
  guint n_steps;

  self->snapshot = hr_snapshot_ref (snapshot);
  self->program = hr_snapshot_get_program (snapshot);
  self->steps = hr_program_get_steps (self->program, &n_steps);
  self->loops = hr_program_get_loops (self->program, &self->n_loops);
  self->by_time = by_time;
  read_program (&self->shown, self->program, by_time);
  self->length = self->shown.edges[n_steps];
  if (snapshot->planned != NULL)
    add_program (self, &self->baseline, snapshot->baseline);
  if (comparison != NULL)
    add_program (self, &self->comparison, comparison);
  if (measured != NULL)
    add_measured (self, measured);
  if (!(self->length > 0))
    self->length = 1;
  add_host (self);
  sort_buffers (self);
  return self;
}

static void
set_by_step (HrTimeline *self, HrTimelineSeries *series, const GArray *bytes)
{
  series_clear (series);
  series_init (series, MIN (bytes->len, self->shown.count), self->shown.weight_bytes);
  for (guint i = 0; i < series->count; i++)
    {
      series->bytes[i] = g_array_index (bytes, guint64, i);
      series->edges[i + 1] = self->shown.edges[i + 1];
    }
}

void
hr_timeline_set_overview (HrTimeline *self, HrOverview *overview)
{
  g_clear_pointer (&self->overview, hr_overview_unref);
  self->overview = overview != NULL ? hr_overview_ref (overview) : NULL;
}

void
hr_timeline_set_profile (HrTimeline *self, const HrProfile *profile)
{
  g_autoptr (HrProfileFit) fit = profile != NULL && self->measured.count == 0
                                     ? hr_profile_lay_over (profile, self->program, NULL)
                                     : NULL;

  if (fit != NULL)
    set_by_step (self, &self->measured, &(GArray){ (char *) fit->curve, fit->n_steps });
}

void
hr_timeline_set_stepping (HrTimeline *self, const GArray *counted, const GArray *pin_costs)
{
  set_by_step (self, &self->counted, counted);
  set_by_step (self, &self->pinned, pin_costs);
  for (guint i = 0; i < self->pinned.count; i++)
    self->pinned.bytes[i] += self->shown.bytes[i];
}

void
hr_timeline_free (HrTimeline *self)
{
  series_clear (&self->counted);
  series_clear (&self->pinned);
  series_clear (&self->shown);
  series_clear (&self->baseline);
  series_clear (&self->comparison);
  series_clear (&self->measured);
  series_clear (&self->host);
  for (guint i = 0; i <= self->n_loops; i++)
    g_array_unref (self->loop_buffers[i]);
  g_free (self->loop_buffers);
  g_clear_pointer (&self->overview, hr_overview_unref);
  hr_snapshot_unref (self->snapshot);
  g_free (self);
}

guint
hr_series_find (const HrTimelineSeries *self, double position)
{
  guint low = 0, high = self->count;

  if (self->count == 0 || position < 0 || position >= self->edges[self->count])
    return HR_NONE;
  while (high - low > 1)
    {
      guint middle = (low + high) / 2;

      if (self->edges[middle] <= position)
        low = middle;
      else
        high = middle;
    }
  return low;
}
