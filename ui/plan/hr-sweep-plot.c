#include "ui/plan/hr-sweep-plot.h"

#include "engine/base/hr-units.h"
#include "engine/bind/hr-bind.h"
#include "ui/document/hr-plan-compare.h"
#include "ui/document/hr-worker.h"
#include "ui/widgets/hr-mini-plot.h"

/* The sweep waits for a pause, so that it never competes with the curve for a core. */
#define PAUSE_MS 250
#define MAX_TRIED 8

struct _HrSweepPlot
{
  HrPane pane;
  GtkWidget *title;
  HrMiniPlot *plot;
  HrWorker *worker;
  HrSnapshot *snapshot; /* the last one seen */
  guint pause;
  char *dimension;
  GArray *points;
};

G_DEFINE_FINAL_TYPE (HrSweepPlot, hr_sweep_plot, HR_TYPE_PANE)

typedef struct
{
  HrSnapshot *snapshot;
  const HrDim *dim; /* NULL for the sweep to choose */
} Sweep;

static void
sweep_free (gpointer data)
{
  hr_snapshot_unref (((Sweep *) data)->snapshot);
  g_free (data);
}

/* Leaves out a size that the model does not allow. */
static void
add_point (GArray *points, const Sweep *sweep, gint64 size)
{
  const HrSnapshot *snapshot = sweep->snapshot;
  g_autoptr (HrPlan) plan = hr_plan_dup (snapshot->plan), sizes = NULL;
  g_autoptr (HrProgram) baseline = NULL, planned = NULL;
  g_autoptr (HrGraph) whole = NULL, graph = NULL;
  g_autofree char *peak = NULL;
  HrPlotPoint point = { (double) size };

  hr_plan_set_dim (plan, sweep->dim->name, size);
  sizes = hr_plan_dup_sizes (plan);
  if (size == sweep->dim->size)
    graph = hr_graph_ref (snapshot->graph);
  else if ((whole = hr_bind (hr_graph_get_model (snapshot->graph), plan, NULL, NULL)) != NULL)
    graph = hr_shard (whole, &plan->sharding, NULL);
  baseline = graph != NULL ? hr_program_new (graph, sizes, &snapshot->options, NULL) : NULL;
  if (baseline == NULL)
    return;
  if (snapshot->planned != NULL)
    planned = hr_program_new (graph, plan, &snapshot->options, NULL);
  point.y = (double) hr_program_get_peak_bytes (planned != NULL ? planned : baseline);
  point.other_y = snapshot->planned != NULL ? (double) hr_program_get_peak_bytes (baseline) : 0;
  peak = hr_format_bytes ((guint64) point.y);
  point.text =
      g_strdup_printf (_ ("Peak %s with %s at %lld"), peak, sweep->dim->name, (long long) size);
  g_array_append_val (points, point);
}

/* The one whose halving lowers the peak most; failing that, the first. */
static const HrDim *
choose_dimension (HrSnapshot *snapshot, const HrProgress *progress)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (snapshot->graph, &count), *best = &dims[0];
  double lowest = G_MAXDOUBLE;

  for (guint i = 0; i < MIN (count, MAX_TRIED) && !hr_progress_is_cancelled (progress, NULL); i++)
    {
      g_autoptr (GArray) halved = hr_plot_points_new ();
      const HrPlotPoint *point;

      if (dims[i].size > 1)
        add_point (halved, &(Sweep){ snapshot, &dims[i] }, dims[i].size / 2);
      point = halved->len > 0 ? &g_array_index (halved, HrPlotPoint, 0) : NULL;
      if (point != NULL && MAX (point->y, point->other_y) < lowest)
        {
          lowest = MAX (point->y, point->other_y);
          best = &dims[i];
        }
    }
  return best;
}

static gpointer
sweep_work (gpointer input, const HrProgress *progress, GError **error)
{
  static const int quarters[] = { 1, 2, 3, 4, 6, 8 };
  Sweep *sweep = input;
  g_autoptr (GArray) points = hr_plot_points_new ();
  gint64 last = 0;

  if (sweep->dim == NULL)
    sweep->dim = choose_dimension (sweep->snapshot, progress);
  for (guint i = 0; i < G_N_ELEMENTS (quarters); i++)
    {
      gint64 size = sweep->dim->size <= 4 ? (gint64) i + 1 : sweep->dim->size * quarters[i] / 4;

      if (hr_progress_is_cancelled (progress, error))
        return NULL;
      if (size > last)
        add_point (points, sweep, size);
      last = size;
    }
  return g_steal_pointer (&points);
}

static void
sweep_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrSweepPlot *self = owner;
  const HrDim *dim = ((Sweep *) input)->dim;
  g_autofree char *title = g_strdup_printf (_ ("Peak against %s"), dim->name);
  guint marked = 0;

  g_clear_pointer (&self->points, g_array_unref);
  self->points = result;
  g_free (self->dimension);
  self->dimension = g_strdup (dim->name);
  while (marked < self->points->len &&
         g_array_index (self->points, HrPlotPoint, marked).x != (double) dim->size)
    marked++;
  gtk_label_set_label (GTK_LABEL (self->title), title);
  hr_mini_plot_set_points (self->plot, self->points, marked);
}

/* NULL if none is chosen yet. */
static const HrDim *
find_dimension (HrSweepPlot *self)
{
  guint count;
  const HrDim *dims = hr_graph_get_dims (self->snapshot->graph, &count);

  for (guint i = 0; i < count; i++)
    if (g_strcmp0 (dims[i].name, self->dimension) == 0)
      return &dims[i];
  return NULL;
}

static gboolean
start_sweep (gpointer data)
{
  static const HrWorkFuncs work = { sweep_work, sweep_done, sweep_free,
                                    (GDestroyNotify) g_array_unref };
  HrSweepPlot *self = data;
  Sweep *sweep = g_new (Sweep, 1);

  self->pause = 0;
  *sweep = (Sweep){ hr_snapshot_ref (self->snapshot), find_dimension (self) };
  hr_worker_submit (self->worker, &work, sweep);
  return G_SOURCE_REMOVE;
}

static void
schedule (HrSweepPlot *self)
{
  guint n_dims;

  hr_graph_get_dims (self->snapshot->graph, &n_dims);
  hr_worker_abandon (self->worker);
  g_clear_handle_id (&self->pause, g_source_remove);
  gtk_widget_set_visible (GTK_WIDGET (self), n_dims > 0);
  if (n_dims > 0 && gtk_widget_get_mapped (GTK_WIDGET (self)))
    self->pause = g_timeout_add (PAUSE_MS, start_sweep, self);
}

void
hr_sweep_plot_set_dimension (HrSweepPlot *self, const char *name)
{
  const HrDim *before = find_dimension (self);

  g_free (self->dimension);
  self->dimension = g_strdup (name);
  if (find_dimension (self) != before)
    {
      g_autoptr (GArray) none = hr_plot_points_new ();

      hr_mini_plot_set_points (self->plot, none, HR_NONE);
      schedule (self);
    }
}

static void
update (HrPane *pane)
{
  HrSweepPlot *self = HR_SWEEP_PLOT (pane);

  if (self->snapshot == hr_pane_get_snapshot (pane))
    return;
  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  self->snapshot = hr_snapshot_ref (hr_pane_get_snapshot (pane));
  schedule (self);
}

static void
on_picked (HrSweepPlot *self, guint index)
{
  HrPlan *plan = hr_pane_dup_plan (&self->pane);

  hr_plan_set_dim (plan, self->dimension,
                   (gint64) g_array_index (self->points, HrPlotPoint, index).x);
  hr_document_edit (self->pane.document, plan, NULL);
}

static char *
format_size (double size)
{
  return g_strdup_printf ("%.0f", size);
}

static char *
format_peak (double bytes)
{
  return bytes >= 1 ? hr_format_bytes ((guint64) bytes) : g_strdup ("0");
}

static void
build (HrPane *pane)
{
  static const HrPlotAxes axes = { format_size, format_peak, .y_from_zero = TRUE };
  HrSweepPlot *self = HR_SWEEP_PLOT (pane);

  self->worker = hr_worker_new (self);
  gtk_box_set_spacing (GTK_BOX (self), 2);
  self->title = hr_append (self, hr_line_label_new (_ ("Peak against size"), "caption dim-label"));
  self->plot = hr_mini_plot_new (_ ("Peak against size"), &axes);
  hr_append (self, GTK_WIDGET (self->plot));
  g_signal_connect_after (self, "map", G_CALLBACK (schedule), NULL);
  g_signal_connect_swapped (self->plot, "picked", G_CALLBACK (on_picked), self);
}

static void
hr_sweep_plot_dispose (GObject *object)
{
  HrSweepPlot *self = HR_SWEEP_PLOT (object);

  g_clear_handle_id (&self->pause, g_source_remove);
  g_clear_pointer (&self->worker, hr_worker_free);
  g_clear_pointer (&self->snapshot, hr_snapshot_unref);
  g_clear_pointer (&self->dimension, g_free);
  g_clear_pointer (&self->points, g_array_unref);
  G_OBJECT_CLASS (hr_sweep_plot_parent_class)->dispose (object);
}

static void
hr_sweep_plot_class_init (HrSweepPlotClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_sweep_plot_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_sweep_plot_init (HrSweepPlot *self)
{
}
