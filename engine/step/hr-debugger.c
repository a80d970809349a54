/* The parent's side of the debugger. */
#include "engine/base/hr-error.h"
#include "engine/run/hr-child.h"
#include "engine/step/hr-eager-private.h"

struct _HrDebugger
{
  HrModel *model;
  GHashTable *replacements; /* name → the packed order, for a new child */
  GMutex lock;              /* of the next two */
  HrChild *child;
  gboolean was_stopped;
};

HrDebugger *
hr_debugger_new (HrModel *model)
{
  HrDebugger *self = g_atomic_rc_box_new0 (HrDebugger);

  self->model = hr_model_ref (model);
  self->replacements =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify) g_variant_unref);
  g_mutex_init (&self->lock);
  return self;
}

HrDebugger *
hr_debugger_ref (HrDebugger *self)
{
  return g_atomic_rc_box_acquire (self);
}

void
hr_debugger_stop (HrDebugger *self)
{
  g_mutex_lock (&self->lock);
  self->was_stopped = TRUE;
  if (self->child != NULL)
    g_subprocess_force_exit (hr_child_get_process (self->child));
  g_mutex_unlock (&self->lock);
}

int
hr_debugger_get_pid (HrDebugger *self)
{
  const char *id;
  int pid;

  g_mutex_lock (&self->lock);
  id = self->child != NULL && !self->was_stopped
           ? g_subprocess_get_identifier (hr_child_get_process (self->child))
           : NULL;
  pid = id != NULL ? (int) g_ascii_strtoll (id, NULL, 10) : 0;
  g_mutex_unlock (&self->lock);
  return pid;
}

static void
set_child (HrDebugger *self, HrChild *child)
{
  g_mutex_lock (&self->lock);
  g_clear_pointer (&self->child, hr_child_free);
  self->child = child;
  g_mutex_unlock (&self->lock);
}

static void
debugger_finalize (gpointer data)
{
  HrDebugger *self = data;

  set_child (self, NULL);
  g_mutex_clear (&self->lock);
  g_hash_table_unref (self->replacements);
  hr_model_unref (self->model);
}

void
hr_debugger_unref (HrDebugger *self)
{
  g_atomic_rc_box_release_full (self, debugger_finalize);
}

static gboolean
take_stop (HrDebugger *self)
{
  gboolean was_stopped;

  g_mutex_lock (&self->lock);
  was_stopped = self->was_stopped;
  self->was_stopped = FALSE;
  g_mutex_unlock (&self->lock);
  return was_stopped;
}

static HrOutcome *
exchange (HrDebugger *self, GVariant *order, const HrProgress *progress, GError **error)
{
  g_autoptr (GVariant) answer = hr_child_ask (self->child, order, progress, error);

  if (answer != NULL)
    return hr_outcome_unpack (answer);
  set_child (self, NULL);
  if (take_stop (self))
    {
      g_clear_error (error);
      g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, _ ("Cancelled"));
    }
  return NULL;
}

/* A new child checks the model, and gets the values that an earlier one had. */
static gboolean
start (HrDebugger *self, GError **error)
{
  g_autoptr (HrOrder) greeting = hr_order_new (HR_ACTION_CLEAR_CACHE, NULL);
  g_autoptr (GVariant) packed = NULL;
  g_autoptr (HrOutcome) outcome = NULL;
  GHashTableIter iter;
  gpointer order;

  set_child (self, hr_child_new_debugger (self->model, error));
  if (self->child == NULL)
    return FALSE;
  packed = g_variant_ref_sink (hr_order_pack (greeting, self->model, TRUE));
  if ((outcome = exchange (self, packed, NULL, error)) == NULL)
    return FALSE;
  if (outcome->error != NULL)
    {
      g_propagate_error (error, g_steal_pointer (&outcome->error));
      set_child (self, NULL);
      return FALSE;
    }
  g_hash_table_iter_init (&iter, self->replacements);
  while (outcome != NULL && g_hash_table_iter_next (&iter, NULL, &order))
    {
      hr_outcome_free (outcome);
      outcome = exchange (self, order, NULL, error);
    }
  return outcome != NULL;
}

HrOutcome *
hr_debugger_send (HrDebugger *self, const HrOrder *order, const HrProgress *progress,
                  GError **error)
{
  g_autoptr (GVariant) packed = NULL;
  HrOutcome *outcome;

  if (take_stop (self))
    set_child (self, NULL);
  if (self->child == NULL && !start (self, error))
    return NULL;
  packed = g_variant_ref_sink (hr_order_pack (order, self->model, FALSE));
  outcome = exchange (self, packed, progress, error);
  if (outcome != NULL && outcome->findings.was_edited && order->terms.action == HR_ACTION_REPLACE)
    g_hash_table_insert (self->replacements, g_strdup (order->tensors[0]),
                         g_steal_pointer (&packed));
  else if (outcome != NULL && outcome->findings.was_edited)
    g_hash_table_remove (self->replacements, order->tensors[0]);
  return outcome;
}
