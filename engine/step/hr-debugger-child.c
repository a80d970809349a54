/* The child's side of the debugger. One thread listens, so that it hears a pause at once. */
#include "engine/base/hr-error.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/run/hr-child.h"
#include "engine/step/hr-eager-private.h"
#include "engine/step/hr-outcome.h"

#include <unistd.h>

typedef struct
{
  GAsyncQueue *orders;
  GCancellable *pause;
} Inbox;

typedef struct
{
  HrSession *session;
  const HrOrder *order;
  const HrProgress *progress;
  const HrRun *run;
  HrOutcome *outcome;
} Errand;

static const HrTensor *
find_tensor (const Errand *self, const char *name, GError **error)
{
  const HrTensor *tensor =
      name != NULL
          ? hr_graph_find_tensor (
                hr_program_get_graph (hr_evaluator_get_program (self->run->evaluator)), name)
          : NULL;

  if (tensor == NULL)
    hr_fail (error, HR_ERROR_INVALID, _ ("This run has no tensor called “%s”"),
             name != NULL ? name : "");
  return tensor;
}

static void
set_pins (const Errand *self)
{
  HrEvaluator *evaluator = self->run->evaluator;
  guint count =
      hr_graph_get_n_tensors (hr_program_get_graph (hr_evaluator_get_program (evaluator)));
  g_autofree guint8 *pinned = g_new0 (guint8, count + 1);

  for (char **name = self->order->pinned; *name != NULL; name++)
    {
      const HrTensor *tensor = find_tensor (self, *name, NULL);

      if (tensor != NULL)
        pinned[tensor->id] = TRUE;
    }
  for (guint id = 0; id < count; id++)
    hr_evaluator_set_pinned (evaluator, id, pinned[id]);
}

static gboolean
move (const Errand *self, GError **error)
{
  const HrOrderTerms *terms = &self->order->terms;
  HrEvaluator *evaluator = self->run->evaluator;
  g_autoptr (GError) failure = NULL;

  hr_evaluator_move (evaluator, terms->move,
                     terms->move == HR_MOVE_TO ? hr_run_find_real_step (self->run, terms->step) : 0,
                     self->progress, &failure);
  if (!hr_evaluator_wait (evaluator, self->progress, error))
    return FALSE;
  if (failure == NULL)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

static gboolean
flush_together (const Errand *self, GError **error)
{
  for (char **name = self->order->tensors; *name != NULL; name++)
    if (find_tensor (self, *name, error) == NULL)
      return FALSE;
  for (char **name = self->order->tensors; *name != NULL; name++)
    hr_evaluator_request (self->run->evaluator, find_tensor (self, *name, NULL)->id);
  return hr_evaluator_flush (self->run->evaluator, self->progress, error);
}

static gboolean
inspect (const Errand *self, GError **error)
{
  const HrOrderTerms *terms = &self->order->terms;
  HrEvaluator *evaluator = self->run->evaluator;
  HrFindings *findings = &self->outcome->findings;
  const HrTensor *tensor =
      find_tensor (self, self->order->tensors[0], terms->held_only ? NULL : error);
  g_autoptr (HrArray) array = NULL;

  if (tensor == NULL)
    return terms->held_only;
  if (self->order->tensors[1] != NULL && !flush_together (self, error))
    return FALSE;
  if (terms->prefers_chunk)
    array = hr_evaluator_dup_chunk (evaluator, tensor->id, NULL);
  findings->is_chunk = array != NULL;
  if (array == NULL && terms->held_only &&
      hr_evaluator_get_state (evaluator, tensor->id) != HR_VALUE_HELD)
    return TRUE;
  if (array == NULL &&
      (array = hr_evaluator_dup_array (evaluator, tensor->id, self->progress, error)) == NULL)
    return FALSE;
  if (terms->action == HR_ACTION_SAVE)
    return hr_tensor_file_write_npy (self->order->path, array, error);

  findings->dtype = array->dtype;
  findings->shape = array->shape;
  findings->slice = terms->slice;
  hr_slice_fit (&findings->slice, &array->shape);
  self->outcome->heat_map = hr_slice_dup_map (&findings->slice, array, HR_HEAT_MAP_SIDE);
  findings->has_summary = terms->action == HR_ACTION_COMPUTE;
  if (findings->has_summary)
    findings->summary = hr_summarise (array);
  return TRUE;
}

static gboolean
compare (const Errand *self, GError **error)
{
  const HrOrder *order = self->order;
  const HrRun *other = hr_session_lend_other (self->session, order->other_plan,
                                              &order->terms.options, self->progress, error);
  HrDivergence *divergence = &self->outcome->findings.divergence;
  gboolean done =
      other != NULL && hr_find_divergence (self->run->evaluator, other->evaluator,
                                           order->terms.exact, divergence, self->progress, error);

  divergence->tensor = done ? hr_run_find_planned_tensor (self->run, divergence->tensor) : HR_NONE;
  return done;
}

static gboolean
carry_out (Errand *self, GError **error)
{
  const HrOrder *order = self->order;
  HrAction action = order->terms.action;
  HrReplacement replacement = { order->array, order->terms.low, order->terms.high };
  guint64 ops_before;
  gboolean done = TRUE;

  if (action == HR_ACTION_CLEAR_CACHE)
    {
      hr_session_clear (self->session);
      return TRUE;
    }
  if (action == HR_ACTION_REPLACE || action == HR_ACTION_RESTORE)
    {
      if (!hr_session_replace (self->session, order->plan,
                               order->tensors[0] != NULL ? order->tensors[0] : "",
                               action == HR_ACTION_REPLACE ? &replacement : NULL, error))
        return FALSE;
      self->outcome->findings.was_edited = TRUE;
    }
  self->run =
      hr_session_select (self->session, order->plan, &order->terms.options, self->progress, error);
  if (self->run == NULL)
    return FALSE;

  set_pins (self);
  ops_before = hr_evaluator_get_ops_run (self->run->evaluator);
  if (action == HR_ACTION_MOVE)
    done = move (self, error);
  else if (action == HR_ACTION_COMPARE)
    done = compare (self, error);
  else if (action == HR_ACTION_COMPUTE || action == HR_ACTION_SLICE || action == HR_ACTION_SAVE)
    done = inspect (self, error);
  self->outcome->findings.ops_run = hr_evaluator_get_ops_run (self->run->evaluator) - ops_before;
  hr_outcome_describe (self->outcome, self->run, !done);
  return done;
}

static gpointer
listen_to_parent (gpointer data)
{
  Inbox *inbox = data;

  for (GVariant *message; hr_child_receive (&message);)
    if (message == NULL)
      g_cancellable_cancel (inbox->pause);
    else
      {
        /* The parent sends an order only once the last is answered. */
        g_cancellable_reset (inbox->pause);
        g_async_queue_push (inbox->orders, message);
      }
  _exit (0);
}

void
hr_debugger_serve (void)
{
  Inbox inbox = { g_async_queue_new (), g_cancellable_new () };
  HrProgress progress = { inbox.pause, hr_child_report };
  HrSession *session = NULL;
  HrModel *model = NULL;

  hr_child_begin (FALSE);
  g_thread_unref (g_thread_new ("listener", listen_to_parent, &inbox));
  for (;;)
    {
      g_autoptr (GVariant) message = g_async_queue_pop (inbox.orders);
      g_autoptr (HrOutcome) outcome = hr_outcome_new ();
      g_autoptr (HrOrder) order = hr_order_unpack (message, &model, &outcome->error);

      if (order != NULL)
        {
          session = session != NULL ? session : hr_session_new (model, TRUE, HR_SESSION_CAPACITY);
          carry_out (&(Errand){ session, order, &progress, NULL, outcome }, &outcome->error);
          outcome->findings.counts = hr_session_get_counts (session);
        }
      hr_child_answer (hr_outcome_pack (outcome));
    }
}
