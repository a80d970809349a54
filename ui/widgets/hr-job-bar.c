#include "ui/widgets/hr-job-bar.h"

#define POLL_MS 100

struct _HrJobBar
{
  GtkBox parent_instance;
  gpointer owner;
  HrWorker *worker;
  guint poll;
  GtkWidget *title, *message, *progress, *cancel;
};

G_DEFINE_FINAL_TYPE (HrJobBar, hr_job_bar, GTK_TYPE_BOX)

/* Wraps the owner's work, so that the bar is gone before the owner hears of the end. */
typedef struct
{
  const HrWorkFuncs *work;
  gpointer input, result;
} Job;

static void
job_free (gpointer data)
{
  Job *self = data;

  if (self->result != NULL && self->work->free_result != NULL)
    self->work->free_result (self->result);
  self->work->free_input (self->input);
  g_free (self);
}

static gpointer
job_work (gpointer input, const HrProgress *progress, GError **error)
{
  Job *self = input;

  self->result = self->work->work (self->input, progress, error);
  return self->result;
}

static void
job_done (gpointer owner, gpointer input, gpointer result, const GError *error)
{
  HrJobBar *self = owner;
  Job *job = input;

  hr_job_bar_abandon (self);
  job->work->done (self->owner, job->input, g_steal_pointer (&job->result), error);
}

static const HrWorkFuncs job_wrapper = { job_work, job_done, job_free };

static gboolean
show_progress (gpointer data)
{
  HrJobBar *self = data;
  double fraction;
  g_autofree char *message = hr_worker_dup_progress (self->worker, &fraction);

  if (fraction > 0)
    gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress), MIN (fraction, 1));
  else
    gtk_progress_bar_pulse (GTK_PROGRESS_BAR (self->progress));
  if (gtk_widget_get_sensitive (self->cancel))
    gtk_label_set_label (GTK_LABEL (self->message), message != NULL ? message : "");
  return G_SOURCE_CONTINUE;
}

static void
hr_job_bar_unroot (GtkWidget *widget)
{
  HrJobBar *self = HR_JOB_BAR (widget);

  g_clear_handle_id (&self->poll, g_source_remove);
  hr_worker_abandon (self->worker);
  GTK_WIDGET_CLASS (hr_job_bar_parent_class)->unroot (widget);
}

static void
hr_job_bar_finalize (GObject *object)
{
  hr_worker_free (HR_JOB_BAR (object)->worker);
  G_OBJECT_CLASS (hr_job_bar_parent_class)->finalize (object);
}

static void
hr_job_bar_class_init (HrJobBarClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = hr_job_bar_finalize;
  GTK_WIDGET_CLASS (klass)->unroot = hr_job_bar_unroot;
}

static void
hr_job_bar_init (HrJobBar *self)
{
  GtkWidget *text = hr_append (self, gtk_box_new (GTK_ORIENTATION_VERTICAL, 4));

  self->worker = hr_worker_new (self);
  self->title = hr_append (text, hr_line_label_new ("", "heading"));
  self->progress = hr_append (text, gtk_progress_bar_new ());
  self->message = hr_append (text, hr_line_label_new ("", "caption dim-label"));
  self->cancel = hr_append (self, hr_text_button_new (_ ("Cancel"), NULL, NULL));
  g_signal_connect_swapped (self->cancel, "clicked", G_CALLBACK (hr_job_bar_cancel), self);
  hr_add_classes (GTK_WIDGET (self), "job-bar");
}

HrJobBar *
hr_job_bar_new (gpointer owner)
{
  HrJobBar *self = g_object_new (HR_TYPE_JOB_BAR, "spacing", 12, "visible", FALSE, NULL);

  self->owner = owner;
  return self;
}

void
hr_job_bar_start (HrJobBar *self, const char *title, const HrWorkFuncs *work, gpointer input)
{
  Job *job = g_new (Job, 1);

  *job = (Job){ work, input };
  hr_job_bar_abandon (self);
  hr_worker_submit (self->worker, &job_wrapper, job);
  gtk_label_set_label (GTK_LABEL (self->title), title);
  gtk_label_set_label (GTK_LABEL (self->message), "");
  hr_set_name (self->progress, title);
  gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress), 0);
  gtk_widget_set_sensitive (self->cancel, TRUE);
  self->poll = g_timeout_add (POLL_MS, show_progress, self);
  gtk_widget_set_visible (GTK_WIDGET (self), TRUE);
}

void
hr_job_bar_cancel (HrJobBar *self)
{
  hr_worker_cancel (self->worker);
  gtk_widget_set_sensitive (self->cancel, FALSE);
  gtk_label_set_label (GTK_LABEL (self->message), _ ("Stopping…"));
}

void
hr_job_bar_abandon (HrJobBar *self)
{
  hr_worker_abandon (self->worker);
  g_clear_handle_id (&self->poll, g_source_remove);
  gtk_widget_set_visible (GTK_WIDGET (self), FALSE);
}

gboolean
hr_job_bar_is_busy (HrJobBar *self)
{
  return hr_worker_is_busy (self->worker);
}
