#include "ui/document/hr-worker.h"

typedef struct
{
  HrWorker *worker; /* NULL once abandoned */
  const HrWork *work;
  gpointer input, result;
  GError *error;
  GCancellable *cancellable;
  GMutex lock; /* guards the next two */
  double fraction;
  char *message;
} Request;

struct _HrWorker
{
  gpointer owner;
  Request *running, *waiting;
};

static guint n_running;

static void
request_free (Request *self)
{
  if (self->result != NULL && self->work->free_result != NULL)
    self->work->free_result (self->result);
  if (self->input != NULL)
    self->work->free_input (self->input);
  g_clear_error (&self->error);
  g_object_unref (self->cancellable);
  g_mutex_clear (&self->lock);
  g_free (self->message);
  g_free (self);
}

static void
note_progress (double fraction, const char *message, gpointer data)
{
  Request *self = data;

  g_mutex_lock (&self->lock);
  self->fraction = fraction;
  if (message != NULL)
    {
      g_free (self->message);
      self->message = g_strdup (message);
    }
  g_mutex_unlock (&self->lock);
}

static void start_waiting (HrWorker *self);

static gboolean
deliver (gpointer data)
{
  Request *self = data;
  HrWorker *worker = self->worker;

  n_running--;
  if (worker != NULL)
    {
      worker->running = NULL;
      start_waiting (worker);
      self->work->done (worker->owner, self->input, g_steal_pointer (&self->result), self->error);
    }
  request_free (self);
  return G_SOURCE_REMOVE;
}

static gpointer
run (gpointer data)
{
  Request *self = data;
  HrProgress progress = { self->cancellable, note_progress, self };

  self->result = self->work->work (self->input, &progress, &self->error);
  g_idle_add_full (G_PRIORITY_DEFAULT, deliver, self, NULL);
  return NULL;
}

static void
start_waiting (HrWorker *self)
{
  if (self->running != NULL || self->waiting == NULL)
    return;
  self->running = g_steal_pointer (&self->waiting);
  n_running++;
  g_thread_unref (g_thread_new ("worker", run, self->running));
}

HrWorker *
hr_worker_new (gpointer owner)
{
  HrWorker *self = g_new0 (HrWorker, 1);

  self->owner = owner;
  return self;
}

void
hr_worker_free (HrWorker *self)
{
  hr_worker_abandon (self);
  g_free (self);
}

void
hr_worker_submit (HrWorker *self, const HrWork *work, gpointer input)
{
  Request *request = g_new (Request, 1);

  *request = (Request){
    .worker = self, .work = work, .input = input, .cancellable = g_cancellable_new ()
  };
  g_mutex_init (&request->lock);
  g_clear_pointer (&self->waiting, request_free);
  self->waiting = request;
  start_waiting (self);
}

void
hr_worker_cancel (HrWorker *self)
{
  if (self->running != NULL)
    g_cancellable_cancel (self->running->cancellable);
}

void
hr_worker_abandon (HrWorker *self)
{
  hr_worker_cancel (self);
  g_clear_pointer (&self->waiting, request_free);
  if (self->running != NULL)
    self->running->worker = NULL;
  self->running = NULL;
}

gboolean
hr_worker_is_busy (HrWorker *self)
{
  return self->running != NULL;
}

char *
hr_worker_dup_progress (HrWorker *self, double *fraction)
{
  char *message;

  *fraction = 0;
  if (self->running == NULL)
    return NULL;
  g_mutex_lock (&self->running->lock);
  *fraction = self->running->fraction;
  message = g_strdup (self->running->message);
  g_mutex_unlock (&self->running->lock);
  return message;
}

gboolean
hr_worker_any_running (void)
{
  return n_running > 0;
}
