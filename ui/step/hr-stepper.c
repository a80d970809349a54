#include "ui/step/hr-stepper.h"

#include "engine/base/hr-error.h"
#include "ui/document/hr-worker.h"
#include "ui/step/hr-errand.h"

/* A key that is held down runs no further ahead of the child than this. */
#define MAX_WAITING 3
/* A larger tensor takes too long to summarise at every step of a play. */
#define MAX_PLAYED_BYTES ((guint64) 16 << 20)
#define DEFAULT_PACE 5

struct _HrStepper
{
  GObject parent_instance;
  HrDocument *document;
  HrSelection *selection;
  HrDebugger *debugger;
  HrWorker *worker;
  GQueue waiting;       /* HrErrand */
  HrSnapshot *snapshot; /* that the outcome and the view are about */

  HrOutcome *outcome;
  HrSessionCounts counts;
  gboolean has_child;
  gboolean is_long; /* the last errand that was sent */
  char *message;
  gboolean is_error;

  guint pace, play_timer;
  GPtrArray *marked[HR_N_MARKS];

  gboolean watched;
  guint tensor; /* or HR_NONE */
  HrTensorView view;
  HrSlice slice;
};

G_DEFINE_FINAL_TYPE (HrStepper, hr_stepper, G_TYPE_OBJECT)

static void on_done (gpointer owner, gpointer input, gpointer result, const GError *error);

static void
announce (HrStepper *self)
{
  g_signal_emit_by_name (self, "changed");
}

static void
send_next (HrStepper *self)
{
  static const HrWorkFuncs work = { hr_errand_run, on_done, hr_errand_free,
                                    (GDestroyNotify) hr_outcome_free };
  const GPtrArray *pins = self->marked[HR_MARK_PINNED];
  HrErrand *errand = hr_worker_is_busy (self->worker) ? NULL : g_queue_pop_head (&self->waiting);

  if (errand == NULL)
    return;
  errand->order->pinned = g_new0 (char *, pins->len + 1);
  for (guint i = 0; i < pins->len; i++)
    errand->order->pinned[i] = g_strdup (pins->pdata[i]);
  self->has_child = TRUE;
  self->is_long = !errand->is_passive && (errand->order->terms.action != HR_ACTION_MOVE ||
                                          errand->order->terms.move != HR_MOVE_STEP);
  hr_worker_submit (self->worker, &work, errand);
}

static HrErrand *
errand_new (HrStepper *self, HrAction action)
{
  const HrTensor *tensor = hr_stepper_get_tensor (self);
  HrErrand *errand =
      hr_errand_new (self->debugger, self->snapshot, action, tensor != NULL ? tensor->name : NULL);

  errand->order->terms.slice = self->slice;
  return errand;
}

/* Takes @errand. */
static void
enqueue (HrStepper *self, HrErrand *errand)
{
  const HrErrand *last = g_queue_peek_tail (&self->waiting);

  if (hr_stepper_get_obstacle (self) != NULL &&
      errand->order->terms.action != HR_ACTION_CLEAR_CACHE)
    {
      hr_errand_free (errand);
      return;
    }
  if (last != NULL && last->is_passive &&
      (errand->order->terms.action != HR_ACTION_SLICE ||
       last->order->terms.action == HR_ACTION_SLICE))
    hr_errand_free (g_queue_pop_tail (&self->waiting));
  g_queue_push_tail (&self->waiting, errand);
  send_next (self);
  announce (self);
}

/* Brings the outcome up to date, and the view if the tensor's value is there for the taking. */
static void
glance (HrStepper *self)
{
  const HrTensor *tensor = self->watched ? hr_stepper_get_tensor (self) : NULL;
  gboolean looks =
      tensor != NULL && (self->play_timer == 0 || hr_tensor_get_bytes (tensor) <= MAX_PLAYED_BYTES);
  HrErrand *errand;

  if (!self->has_child)
    return;
  errand = errand_new (self, looks ? HR_ACTION_COMPUTE : HR_ACTION_REPORT);
  errand->is_passive = errand->order->terms.held_only = errand->order->terms.prefers_chunk = TRUE;
  enqueue (self, errand);
}

static void
forget_view (HrStepper *self)
{
  g_clear_pointer (&self->view.heat_map, hr_array_unref);
}

static void
take_view (HrStepper *self, const HrErrand *errand, HrOutcome *outcome)
{
  const HrTensor *tensor = hr_stepper_get_tensor (self);
  HrAction action = errand->order->terms.action;

  if (tensor == NULL || g_strcmp0 (errand->order->tensors[0], tensor->name) != 0)
    return;
  if (action == HR_ACTION_COMPUTE)
    self->view.findings = outcome->findings;
  else if (action != HR_ACTION_SLICE || self->view.heat_map == NULL || outcome->heat_map == NULL)
    return;
  self->view.findings.slice = outcome->findings.slice;
  forget_view (self);
  self->view.heat_map = g_steal_pointer (&outcome->heat_map);
}

static void
select_node (HrStepper *self, guint node, guint tensor, guint step)
{
  hr_selection_freeze (self->selection);
  hr_selection_select (self->selection, &node, 1, tensor);
  hr_selection_set_step (self->selection, step);
  hr_selection_thaw (self->selection);
  hr_selection_reveal (self->selection);
}

/* Selects the op that failed, the tensor that differs or the op at the cursor. */
static void
follow (HrStepper *self, const HrFindings *findings)
{
  guint n_steps, step = findings->cursor.step;
  const HrStep *steps = hr_program_get_steps (hr_snapshot_get_program (self->snapshot), &n_steps);

  if (findings->failed_node != HR_NONE)
    select_node (self, findings->failed_node, HR_NONE, HR_NONE);
  else if (step < n_steps)
    select_node (self, steps[step].node, findings->divergence.tensor, step);
}

static void
set_message (HrStepper *self, char *message, gboolean is_error)
{
  g_free (self->message);
  self->message = message;
  self->is_error = is_error;
}

static void
resize_document (HrStepper *self, const HrOrder *order)
{
  HrPlan *plan = hr_plan_dup (hr_document_get_plan (self->document));

  hr_plan_fit_input (plan, hr_document_get_model (self->document), order->tensors[0],
                     &order->array->shape);
  hr_document_edit (self->document, plan, NULL);
}

/* Takes @outcome, which is about the program that is shown. */
static void
take_outcome (HrStepper *self, const HrErrand *errand, HrOutcome *outcome)
{
  HrAction action = errand->order->terms.action;
  const HrFindings *findings = &outcome->findings;
  gboolean moves = action == HR_ACTION_MOVE || action == HR_ACTION_COMPARE;

  g_clear_pointer (&self->outcome, hr_outcome_free);
  self->outcome = outcome;
  take_view (self, errand, outcome);
  if (findings->cursor.finished)
    g_clear_handle_id (&self->play_timer, g_source_remove);
  if (findings->was_edited)
    forget_view (self);
  if (moves || findings->failed_node != HR_NONE)
    follow (self, findings);
  if (moves)
    glance (self);
  else if (findings->was_edited && self->tensor != HR_NONE)
    {
      HrErrand *look = errand_new (self, HR_ACTION_COMPUTE);

      look->is_passive = TRUE;
      enqueue (self, look);
    }
}

static void
on_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrStepper *self = owner;
  const HrErrand *errand = input;
  g_autoptr (HrOutcome) outcome = result;
  const GError *failure = outcome != NULL ? outcome->error : error;
  gboolean is_shown =
      hr_snapshot_get_program (errand->snapshot) == hr_snapshot_get_program (self->snapshot) &&
      !errand->resizes;

  if (failure != NULL && !g_error_matches (failure, G_IO_ERROR, G_IO_ERROR_CANCELLED))
    {
      set_message (self, g_strdup (failure->message), TRUE);
      g_clear_handle_id (&self->play_timer, g_source_remove);
      g_queue_clear_full (&self->waiting, hr_errand_free);
    }
  else if (!errand->is_passive)
    set_message (self, failure == NULL && is_shown ? hr_errand_dup_message (errand, outcome) : NULL,
                 FALSE);

  self->has_child = hr_debugger_get_pid (self->debugger) != 0;
  if (outcome != NULL)
    self->counts = outcome->findings.counts;
  if (outcome != NULL && errand->resizes && outcome->findings.was_edited)
    resize_document (self, errand->order);
  if (!self->has_child || errand->order->terms.action == HR_ACTION_CLEAR_CACHE)
    {
      g_clear_pointer (&self->outcome, hr_outcome_free);
      forget_view (self);
    }
  else if (outcome != NULL && is_shown && outcome->tensors->len > 0)
    take_outcome (self, errand, g_steal_pointer (&outcome));
  send_next (self);
  announce (self);
}

static guint
find_selected_tensor (HrStepper *self)
{
  guint count, tensor = hr_selection_get_tensor (self->selection);
  const guint *nodes = hr_selection_get_nodes (self->selection, &count);
  const HrGraph *graph = self->snapshot->graph;

  if (tensor == HR_NONE && count == 1 && nodes[0] < hr_graph_get_n_nodes (graph) &&
      hr_graph_get_node (graph, nodes[0])->n_outputs > 0)
    tensor = hr_graph_get_node (graph, nodes[0])->outputs[0];
  return tensor < hr_graph_get_n_tensors (graph) ? tensor : HR_NONE;
}

static void
on_selection_changed (HrStepper *self)
{
  guint tensor = find_selected_tensor (self);
  const HrTensor *before = hr_stepper_get_tensor (self);

  if (tensor == self->tensor)
    return;
  self->tensor = tensor;
  if (before == NULL || tensor == HR_NONE ||
      before->shape.rank != hr_stepper_get_tensor (self)->shape.rank)
    self->slice = (HrSlice){ 0 };
  forget_view (self);
  if (self->watched && tensor != HR_NONE)
    glance (self);
  announce (self);
}

static void
cancel_errands (HrStepper *self)
{
  g_clear_handle_id (&self->play_timer, g_source_remove);
  g_queue_clear_full (&self->waiting, hr_errand_free);
  hr_worker_cancel (self->worker);
}

static void
forget_outcome (HrStepper *self)
{
  g_clear_pointer (&self->outcome, hr_outcome_free);
  set_message (self, NULL, FALSE);
  forget_view (self);
}

static void
on_snapshot_replaced (HrStepper *self)
{
  g_autoptr (HrSnapshot) before = self->snapshot;

  self->snapshot = hr_snapshot_ref (hr_document_get_snapshot (self->document));
  if (hr_snapshot_get_program (before) == hr_snapshot_get_program (self->snapshot))
    return;
  cancel_errands (self);
  forget_outcome (self);
  self->tensor = find_selected_tensor (self);
}

static void
on_document_changed (HrStepper *self)
{
  if (self->outcome == NULL)
    glance (self);
}

static void
hr_stepper_finalize (GObject *object)
{
  HrStepper *self = HR_STEPPER (object);

  g_clear_handle_id (&self->play_timer, g_source_remove);
  g_queue_clear_full (&self->waiting, hr_errand_free);
  hr_worker_free (self->worker);
  hr_debugger_stop (self->debugger);
  hr_debugger_unref (self->debugger);
  g_clear_pointer (&self->outcome, hr_outcome_free);
  forget_view (self);
  for (HrMark mark = 0; mark < HR_N_MARKS; mark++)
    g_ptr_array_unref (self->marked[mark]);
  g_free (self->message);
  hr_snapshot_unref (self->snapshot);
  g_object_unref (self->document);
  G_OBJECT_CLASS (hr_stepper_parent_class)->finalize (object);
}

static void
hr_stepper_class_init (HrStepperClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_stepper_finalize;
  g_signal_new ("changed", HR_TYPE_STEPPER, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
hr_stepper_init (HrStepper *self)
{
  self->worker = hr_worker_new (self);
  self->pace = DEFAULT_PACE;
  self->tensor = HR_NONE;
  for (HrMark mark = 0; mark < HR_N_MARKS; mark++)
    self->marked[mark] = g_ptr_array_new_with_free_func (g_free);
}

HrStepper *
hr_stepper_new (HrDocument *document)
{
  HrStepper *self = g_object_new (HR_TYPE_STEPPER, NULL);

  self->document = g_object_ref (document);
  self->selection = hr_document_get_selection (document);
  self->snapshot = hr_snapshot_ref (hr_document_get_snapshot (document));
  self->debugger = hr_debugger_new (hr_document_get_model (document));
  g_signal_connect_object (document, "replaced", G_CALLBACK (on_snapshot_replaced), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (document, "changed", G_CALLBACK (on_document_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->selection, "changed", G_CALLBACK (on_selection_changed), self,
                           G_CONNECT_SWAPPED);
  return self;
}

HrDocument *
hr_stepper_get_document (HrStepper *self)
{
  return self->document;
}

const char *
hr_stepper_get_obstacle (HrStepper *self)
{
  if (self->snapshot->options.naive || self->snapshot->options.precision != HR_DTYPE_UNKNOWN)
    return _ ("This program only counts memory. To run it, count floats as they are stored, and "
              "leave simplifying on.");
  if (self->snapshot->plan->runtime != HR_RUNTIME_ENGINE)
    return _ (
        "Stepping runs in Headroom’s own engine. Choose it as the runtime, beside the budget.");
  if (hr_shard_plan_is_enabled (&self->snapshot->plan->sharding))
    return _ (
        "Stepping runs on one device. Clear the mesh on the Mesh page to step through the model.");
  return NULL;
}

const HrOutcome *
hr_stepper_get_outcome (HrStepper *self)
{
  return self->outcome;
}

const char *
hr_stepper_get_message (HrStepper *self, gboolean *is_error)
{
  *is_error = self->is_error;
  return self->message;
}

const HrSessionCounts *
hr_stepper_get_counts (HrStepper *self)
{
  return self->has_child ? &self->counts : NULL;
}

gboolean
hr_stepper_is_busy (HrStepper *self)
{
  return hr_worker_is_busy (self->worker);
}

gboolean
hr_stepper_is_running (HrStepper *self)
{
  return hr_stepper_is_busy (self) && self->is_long;
}

char *
hr_stepper_dup_progress (HrStepper *self, double *fraction)
{
  return hr_worker_dup_progress (self->worker, fraction);
}

int
hr_stepper_get_pid (HrStepper *self)
{
  return hr_debugger_get_pid (self->debugger);
}

void
hr_stepper_move (HrStepper *self, HrMove move, guint step)
{
  HrErrand *errand;

  if (self->waiting.length >= MAX_WAITING)
    return;
  errand = errand_new (self, HR_ACTION_MOVE);
  errand->order->terms.move = move;
  errand->order->terms.step = step;
  enqueue (self, errand);
}

static gboolean
play_step (gpointer data)
{
  HrStepper *self = data;

  if (!hr_stepper_is_busy (self))
    hr_stepper_move (self, HR_MOVE_STEP, 0);
  return G_SOURCE_CONTINUE;
}

void
hr_stepper_play (HrStepper *self)
{
  g_clear_handle_id (&self->play_timer, g_source_remove);
  /* Below drawing, so that every step is seen. */
  self->play_timer =
      g_timeout_add_full (G_PRIORITY_DEFAULT_IDLE, 1000 / self->pace, play_step, self, NULL);
  if (self->outcome != NULL && self->outcome->findings.cursor.finished)
    hr_stepper_move (self, HR_MOVE_START, 0);
  else
    play_step (self);
  announce (self);
}

void
hr_stepper_pause (HrStepper *self)
{
  gboolean was_playing = hr_stepper_is_playing (self);

  cancel_errands (self);
  if (was_playing)
    glance (self);
  announce (self);
}

gboolean
hr_stepper_is_playing (HrStepper *self)
{
  return self->play_timer != 0;
}

void
hr_stepper_set_pace (HrStepper *self, guint steps_per_second)
{
  self->pace = steps_per_second;
  if (hr_stepper_is_playing (self))
    hr_stepper_play (self);
}

void
hr_stepper_stop (HrStepper *self)
{
  hr_debugger_stop (self->debugger);
  self->has_child = FALSE;
  forget_outcome (self);
  hr_stepper_pause (self);
}

void
hr_stepper_clear_cache (HrStepper *self)
{
  hr_program_cache_clear (self->snapshot->cache);
  hr_stepper_pause (self);
  if (self->has_child)
    enqueue (self, errand_new (self, HR_ACTION_CLEAR_CACHE));
}

void
hr_stepper_compare (HrStepper *self, HrRival rival, gboolean exact)
{
  HrErrand *errand = errand_new (self, HR_ACTION_COMPARE);
  HrOrder *order = errand->order;

  order->terms.exact = exact;
  order->other_plan =
      rival == HR_RIVAL_NO_PLAN ? hr_plan_dup_sizes (order->plan) : hr_plan_dup (order->plan);
  if (rival == HR_RIVAL_OTHER_DEVICE)
    {
      g_clear_pointer (&order->other_plan->device, g_free);
      errand->wants_device = hr_program_get_target (self->snapshot->baseline)->is_cpu;
    }
  enqueue (self, errand);
}

const HrTensor *
hr_stepper_get_tensor (HrStepper *self)
{
  return self->tensor != HR_NONE ? hr_graph_get_tensor (self->snapshot->graph, self->tensor) : NULL;
}

const HrTensorView *
hr_stepper_get_view (HrStepper *self)
{
  return self->view.heat_map != NULL ? &self->view : NULL;
}

void
hr_stepper_set_watched (HrStepper *self, gboolean watched)
{
  self->watched = watched;
  if (watched && self->view.heat_map == NULL)
    glance (self);
}

/* @first is described, and may be NULL. */
static void
compute_requests (HrStepper *self, const char *first)
{
  GPtrArray *requested = self->marked[HR_MARK_REQUESTED];
  g_autoptr (GStrvBuilder) names = g_strv_builder_new ();
  HrErrand *errand = errand_new (self, HR_ACTION_COMPUTE);

  if (first != NULL)
    g_strv_builder_add (names, first);
  for (guint i = 0; i < requested->len; i++)
    if (hr_graph_find_tensor (self->snapshot->graph, requested->pdata[i]) != NULL)
      g_strv_builder_add (names, requested->pdata[i]);
  g_strfreev (errand->order->tensors);
  errand->order->tensors = g_strv_builder_end (names);
  g_ptr_array_set_size (requested, 0);
  enqueue (self, errand);
}

void
hr_stepper_compute (HrStepper *self)
{
  compute_requests (self, hr_stepper_get_tensor (self)->name);
}

void
hr_stepper_flush (HrStepper *self)
{
  const HrTensor *tensor = hr_stepper_get_tensor (self);

  compute_requests (self,
                    tensor != NULL && hr_stepper_is_marked (self, HR_MARK_REQUESTED, tensor->name)
                        ? tensor->name
                        : NULL);
}

void
hr_stepper_set_slice (HrStepper *self, const HrSlice *slice)
{
  HrErrand *errand;

  self->slice = *slice;
  errand = errand_new (self, HR_ACTION_SLICE);
  errand->order->terms.prefers_chunk = self->view.findings.is_chunk;
  errand->is_passive = TRUE;
  enqueue (self, errand);
}

void
hr_stepper_save (HrStepper *self, const char *path)
{
  HrErrand *errand = errand_new (self, HR_ACTION_SAVE);

  errand->order->path = g_strdup (path);
  enqueue (self, errand);
}

void
hr_stepper_load (HrStepper *self, const char *path)
{
  HrErrand *errand = errand_new (self, HR_ACTION_REPLACE);

  errand->load_path = g_strdup (path);
  enqueue (self, errand);
}

void
hr_stepper_seed (HrStepper *self, double low, double high)
{
  HrErrand *errand = errand_new (self, HR_ACTION_REPLACE);

  errand->order->terms.low = low;
  errand->order->terms.high = high;
  enqueue (self, errand);
}

void
hr_stepper_restore (HrStepper *self)
{
  enqueue (self, errand_new (self, HR_ACTION_RESTORE));
}

const GPtrArray *
hr_stepper_get_marked (HrStepper *self, HrMark mark)
{
  return self->marked[mark];
}

gboolean
hr_stepper_is_marked (HrStepper *self, HrMark mark, const char *name)
{
  return g_ptr_array_find_with_equal_func (self->marked[mark], name, g_str_equal, NULL);
}

void
hr_stepper_set_marked (HrStepper *self, HrMark mark, const char *name, gboolean marked)
{
  guint index;

  if (g_ptr_array_find_with_equal_func (self->marked[mark], name, g_str_equal, &index) == marked)
    return;
  if (marked)
    g_ptr_array_add (self->marked[mark], g_strdup (name));
  else
    g_ptr_array_remove_index (self->marked[mark], index);
  if (mark == HR_MARK_PINNED)
    glance (self);
  announce (self);
}

guint64 *
hr_stepper_dup_pin_costs (HrStepper *self)
{
  const GPtrArray *names = self->marked[HR_MARK_PINNED];
  g_autofree guint *tensors = g_new (guint, names->len + 1);
  guint count = 0;

  for (guint i = 0; i < names->len; i++)
    {
      const HrTensor *tensor = hr_graph_find_tensor (self->snapshot->graph, names->pdata[i]);

      if (tensor != NULL)
        tensors[count++] = tensor->id;
    }
  return count > 0
             ? hr_program_dup_pin_costs (hr_snapshot_get_program (self->snapshot), tensors, count)
             : NULL;
}
