#include "ui/document/hr-worker.h"

typedef struct
{
  HrWorker *worker; /* NULL once abandoned */
  const HrWorkFuncs *work;
  gpointer input;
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
  if (self->input != NULL)
    self->work->free_input (self->input);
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

/* The request is freed here and not with the task, whose last reference may be the thread's. */
static void
deliver (GObject *source, GAsyncResult *task, gpointer data)
{
  Request *self = data;
  HrWorker *worker = self->worker;
  g_autoptr (GError) error = NULL;
  gpointer result = g_task_propagate_pointer (G_TASK (task), &error);

  n_running--;
  if (worker != NULL)
    {
      worker->running = NULL;
      start_waiting (worker);
      self->work->done (worker->owner, self->input, result, error);
    }
  else if (result != NULL && self->work->free_result != NULL)
    self->work->free_result (result);
  request_free (self);
}

static void
run (GTask *task, gpointer source, gpointer data, GCancellable *unused)
{
  Request *self = data;
  HrProgress progress = { self->cancellable, note_progress, self };
  g_autoptr (GError) error = NULL;
  gpointer result = self->work->work (self->input, &progress, &error);

  if (result == NULL && error != NULL)
    g_task_return_error (task, g_steal_pointer (&error));
  else
    g_task_return_pointer (task, result, NULL);
}

static void
start_waiting (HrWorker *self)
{
  g_autoptr (GTask) task = NULL;

  if (self->running != NULL || self->waiting == NULL)
    return;
  self->running = g_steal_pointer (&self->waiting);
  n_running++;
  task = g_task_new (NULL, NULL, deliver, self->running);
  g_task_set_task_data (task, self->running, NULL);
  g_task_run_in_thread (task, run);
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
hr_worker_submit (HrWorker *self, const HrWorkFuncs *work, gpointer input)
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
