#include "ui/graph/hr-navigator.h"

#include "ui/document/hr-worker.h"

#include <string.h>

struct _HrNavigator
{
  GObject parent_instance;
  HrDocument *document; /* which owns it */
  HrWorker *worker;
  HrDiagram *diagram;
  guint8 *open;       /* by entry of the diagram's outline */
  guint8 *shown_open; /* those that its scene was made with */
  gboolean everything;
  gboolean is_stale; /* something was asked for while the worker was busy */
};

G_DEFINE_FINAL_TYPE (HrNavigator, hr_navigator, G_TYPE_OBJECT)

static guint changed_signal, marks_changed_signal;

typedef struct
{
  HrSnapshot *snapshot;
  gboolean everything;
  HrDiagram *previous; /* may be NULL */
  gboolean keeps_scene;
  guint8 *open; /* for the previous outline; afterwards, for the new one */
} Job;

static void
free_job (gpointer data)
{
  Job *job = data;

  hr_snapshot_unref (job->snapshot);
  g_clear_pointer (&job->previous, hr_diagram_unref);
  g_free (job->open);
  g_free (job);
}

static guint8 *
carry_open (const Job *job, const HrFigures *figures)
{
  guint n_entries = hr_outline_get_n_entries (figures->outline);
  g_autofree guint8 *open = g_new0 (guint8, n_entries);
  g_autoptr (GHashTable) keys = g_hash_table_new (g_int64_hash, g_int64_equal);
  const HrOutline *old = job->previous != NULL ? job->previous->figures->outline : NULL;
  gboolean any_carried = FALSE, any_open = old == NULL;

  for (guint i = 1; old != NULL && i < hr_outline_get_n_entries (old); i++)
    if (job->open[i])
      any_open =
          g_hash_table_add (keys, (gpointer) &hr_outline_get_entry (old, i)->key) || any_open;
  for (guint i = 1; i < n_entries; i++)
    {
      open[i] = g_hash_table_contains (keys, &hr_outline_get_entry (figures->outline, i)->key);
      any_carried |= open[i];
    }
  return any_open && !any_carried ? hr_figures_dup_first_open (figures) : g_steal_pointer (&open);
}

static gpointer
build (gpointer input, const HrProgress *progress, GError **error)
{
  Job *job = input;
  HrFigures *old = job->previous != NULL ? job->previous->figures : NULL;
  const HrGraph *graph = job->snapshot->graph;
  gboolean matches = old != NULL && hr_outline_matches (old->outline, graph, job->everything);
  g_autoptr (HrOutline) outline =
      matches ? hr_outline_ref (old->outline) : hr_outline_new (graph, job->everything);
  g_autoptr (HrFigures) figures = matches && old->snapshot == job->snapshot
                                      ? hr_figures_ref (old)
                                      : hr_figures_new (outline, job->snapshot);
  g_autoptr (HrScene) scene = NULL;

  if (!matches)
    {
      guint8 *open = carry_open (job, figures);

      g_free (job->open);
      job->open = open;
    }
  scene = matches && job->keeps_scene ? hr_scene_ref (job->previous->scene)
                                      : hr_scene_new (outline, graph, job->open);
  return hr_diagram_new (scene, figures);
}

static void update (HrNavigator *self);

static void
built (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrNavigator *self = owner;
  Job *job = input;
  g_autoptr (HrDiagram) old = self->diagram;

  self->diagram = result;
  if (old == NULL || old->figures->outline != self->diagram->figures->outline)
    {
      g_free (self->open);
      self->open =
          g_memdup2 (job->open, hr_outline_get_n_entries (self->diagram->figures->outline));
    }
  g_free (self->shown_open);
  self->shown_open = g_steal_pointer (&job->open);
  if (self->is_stale)
    update (self);
  g_signal_emit (self, changed_signal, 0);
  g_signal_emit (self, marks_changed_signal, 0);
}

/* Each job starts from the last one's diagram, so none is queued behind another. */
static void
update (HrNavigator *self)
{
  static const HrWorkFuncs work = { build, built, free_job, (GDestroyNotify) hr_diagram_unref };
  Job job = { hr_document_get_snapshot (self->document), self->everything, self->diagram };

  self->is_stale = hr_worker_is_busy (self->worker);
  if (self->is_stale)
    return;
  if (self->diagram != NULL)
    {
      const HrFigures *figures = self->diagram->figures;
      guint n_entries = hr_outline_get_n_entries (figures->outline);

      job.keeps_scene = memcmp (self->open, self->shown_open, n_entries) == 0;
      if (job.keeps_scene && figures->snapshot == job.snapshot &&
          hr_outline_has_everything (figures->outline) == self->everything)
        return;
      job.open = g_memdup2 (self->open, n_entries);
      hr_diagram_ref (job.previous);
    }
  hr_snapshot_ref (job.snapshot);
  hr_worker_submit (self->worker, &work, g_memdup2 (&job, sizeof job));
}

static void
selection_changed (HrNavigator *self, guint parts)
{
  if (self->diagram != NULL && parts & (HR_SELECTION_NODES | HR_SELECTION_HOVER))
    g_signal_emit (self, marks_changed_signal, 0);
}

static void
hr_navigator_finalize (GObject *object)
{
  HrNavigator *self = HR_NAVIGATOR (object);

  hr_worker_free (self->worker);
  g_clear_pointer (&self->diagram, hr_diagram_unref);
  g_free (self->open);
  g_free (self->shown_open);
  G_OBJECT_CLASS (hr_navigator_parent_class)->finalize (object);
}

static void
hr_navigator_class_init (HrNavigatorClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_navigator_finalize;
  changed_signal = g_signal_new ("changed", HR_TYPE_NAVIGATOR, G_SIGNAL_RUN_LAST, 0, NULL, NULL,
                                 NULL, G_TYPE_NONE, 0);
  marks_changed_signal = g_signal_new ("marks-changed", HR_TYPE_NAVIGATOR, G_SIGNAL_RUN_LAST, 0,
                                       NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
hr_navigator_init (HrNavigator *self)
{
  self->worker = hr_worker_new (self);
}

HrNavigator *
hr_navigator_get (HrDocument *document)
{
  HrNavigator *self = g_object_get_data (G_OBJECT (document), "hr-navigator");

  if (self != NULL)
    return self;
  self = g_object_new (HR_TYPE_NAVIGATOR, NULL);
  self->document = document;
  g_object_set_data_full (G_OBJECT (document), "hr-navigator", self, g_object_unref);
  g_signal_connect_object (document, "changed", G_CALLBACK (update), self, G_CONNECT_SWAPPED);
  g_signal_connect_object (hr_document_get_selection (document), "changed",
                           G_CALLBACK (selection_changed), self, G_CONNECT_SWAPPED);
  update (self);
  return self;
}

HrDiagram *
hr_navigator_get_diagram (HrNavigator *self)
{
  return self->diagram;
}

gboolean
hr_navigator_is_current (HrNavigator *self)
{
  return !hr_worker_is_busy (self->worker);
}

void
hr_navigator_set_open (HrNavigator *self, guint entry, gboolean open)
{
  self->open[entry] = open;
  update (self);
}

void
hr_navigator_set_all_open (HrNavigator *self, guint entry, gboolean open)
{
  memset (self->open + entry, open,
          hr_outline_get_entry (self->diagram->figures->outline, entry)->end - entry);
  update (self);
}

void
hr_navigator_open_to (HrNavigator *self, guint entry)
{
  hr_outline_open_to (self->diagram->figures->outline, self->open, entry);
  update (self);
}

void
hr_navigator_set_everything (HrNavigator *self, gboolean everything)
{
  self->everything = everything;
  update (self);
}

/* The diagram trails the document by a moment, in which its ids may mean nothing. */
static gboolean
ids_hold (HrNavigator *self)
{
  const HrGraph *shown = self->diagram->figures->snapshot->graph;
  const HrGraph *graph = hr_document_get_snapshot (self->document)->graph;

  return hr_graph_get_n_nodes (shown) == hr_graph_get_n_nodes (graph) &&
         hr_graph_get_n_tensors (shown) == hr_graph_get_n_tensors (graph);
}

typedef void (*Marker) (HrSelection *selection, const guint *nodes, guint n_nodes, guint tensor);

static void
mark_tensor (HrNavigator *self, Marker mark, guint tensor)
{
  guint producer =
      tensor != HR_NONE
          ? hr_graph_get_tensor (self->diagram->figures->snapshot->graph, tensor)->producer
          : HR_NONE;

  if (ids_hold (self))
    mark (hr_document_get_selection (self->document), &producer, producer != HR_NONE, tensor);
}

static void
mark_entry (HrNavigator *self, Marker mark, guint entry)
{
  const HrOutline *outline = self->diagram->figures->outline;
  guint count = 0;
  const guint *nodes = entry != HR_NONE ? hr_outline_get_nodes (outline, entry, &count) : NULL;

  if (count == 0)
    mark_tensor (self, mark,
                 entry != HR_NONE ? hr_outline_get_entry (outline, entry)->id : HR_NONE);
  else if (ids_hold (self))
    mark (hr_document_get_selection (self->document), nodes, count, HR_NONE);
}

void
hr_navigator_select (HrNavigator *self, guint entry)
{
  mark_entry (self, hr_selection_select, entry);
}

void
hr_navigator_select_nodes (HrNavigator *self, const guint *nodes, guint n_nodes)
{
  if (ids_hold (self))
    hr_selection_select (hr_document_get_selection (self->document), nodes, n_nodes, HR_NONE);
}

void
hr_navigator_select_tensor (HrNavigator *self, guint tensor)
{
  mark_tensor (self, hr_selection_select, tensor);
}

void
hr_navigator_hover (HrNavigator *self, guint entry)
{
  mark_entry (self, hr_selection_hover, entry);
}

void
hr_navigator_hover_tensor (HrNavigator *self, guint tensor)
{
  mark_tensor (self, hr_selection_hover, tensor);
}

static guint
find_marked (HrNavigator *self, const guint *nodes, guint count, guint tensor)
{
  if (self->diagram == NULL)
    return HR_NONE;
  if (count == 0)
    return hr_outline_find_terminal (self->diagram->figures->outline, tensor, HR_ENTRY_INPUT);
  return hr_outline_find_common (self->diagram->figures->outline, nodes, count);
}

guint
hr_navigator_get_selected (HrNavigator *self, gboolean *is_whole)
{
  HrSelection *selection = hr_document_get_selection (self->document);
  guint count;
  const guint *nodes = hr_selection_get_nodes (selection, &count);
  guint entry = find_marked (self, nodes, count, hr_selection_get_tensor (selection));

  if (is_whole != NULL)
    *is_whole = entry != HR_NONE &&
                count >= hr_outline_get_entry (self->diagram->figures->outline, entry)->count;
  return entry;
}

guint
hr_navigator_get_hovered (HrNavigator *self)
{
  HrSelection *selection = hr_document_get_selection (self->document);
  guint count;
  const guint *nodes = hr_selection_get_hovered_nodes (selection, &count);

  return find_marked (self, nodes, count, hr_selection_get_hovered_tensor (selection));
}
