#include "ui/step/hr-step-status.h"

/* Work that takes less than this shows no progress. */
#define POLL_MS 250

struct _HrStepStatus
{
  HrStepPane base;
  GtkWidget *message, *message_box, *bar, *activity, *progress;
  guint poll;
};

G_DEFINE_FINAL_TYPE (HrStepStatus, hr_step_status, HR_TYPE_STEP_PANE)

static gboolean
show_progress (gpointer data)
{
  HrStepStatus *self = data;
  double fraction;
  g_autofree char *activity = hr_stepper_dup_progress (self->base.stepper, &fraction);

  gtk_label_set_label (GTK_LABEL (self->activity), activity != NULL ? activity : _ ("Working"));
  if (fraction > 0)
    gtk_progress_bar_set_fraction (GTK_PROGRESS_BAR (self->progress), MIN (fraction, 1));
  else
    gtk_progress_bar_pulse (GTK_PROGRESS_BAR (self->progress));
  gtk_widget_set_visible (self->bar, TRUE);
  gtk_widget_set_visible (self->message_box, FALSE);
  return G_SOURCE_CONTINUE;
}

static void
update (HrPane *pane)
{
  HrStepStatus *self = HR_STEP_STATUS (pane);
  gboolean is_error;
  const char *message = hr_stepper_get_message (self->base.stepper, &is_error);

  if (!hr_stepper_is_busy (self->base.stepper) || hr_stepper_is_playing (self->base.stepper))
    {
      g_clear_handle_id (&self->poll, g_source_remove);
      gtk_widget_set_visible (self->bar, FALSE);
    }
  else if (self->poll == 0)
    self->poll = g_timeout_add (POLL_MS, show_progress, self);
  hr_text_label_set (self->message, message);
  hr_set_class (self->message, "error", is_error);
  gtk_widget_set_visible (self->message_box,
                          message != NULL && !gtk_widget_get_visible (self->bar));
}

static void
build (HrPane *pane)
{
  HrStepStatus *self = HR_STEP_STATUS (pane);
  GtkWidget *text = gtk_box_new (GTK_ORIENTATION_VERTICAL, 4);

  gtk_box_set_spacing (GTK_BOX (self), 0);
  self->message = hr_text_label_new ("", "job-bar");
  gtk_label_set_selectable (GTK_LABEL (self->message), TRUE);
  self->message_box = hr_append (
      self, g_object_new (GTK_TYPE_SCROLLED_WINDOW, "child", self->message, "hscrollbar-policy",
                          GTK_POLICY_NEVER, "vscrollbar-policy", GTK_POLICY_EXTERNAL,
                          "propagate-natural-height", TRUE, "max-content-height", 220, NULL));
  self->bar = hr_append (self, g_object_new (GTK_TYPE_BOX, "spacing", 12, "visible", FALSE, NULL));
  hr_add_classes (self->bar, "job-bar");
  hr_append (self->bar, text);
  self->activity = hr_append (text, hr_line_label_new ("", "caption"));
  self->progress = hr_append (text, gtk_progress_bar_new ());
  g_signal_connect_swapped (hr_append (self->bar, hr_text_button_new (_ ("Cancel"), NULL, NULL)),
                            "clicked", G_CALLBACK (hr_stepper_pause), self->base.stepper);
}

static void
hr_step_status_dispose (GObject *object)
{
  g_clear_handle_id (&HR_STEP_STATUS (object)->poll, g_source_remove);
  G_OBJECT_CLASS (hr_step_status_parent_class)->dispose (object);
}

static void
hr_step_status_class_init (HrStepStatusClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_step_status_dispose;
  HR_PANE_CLASS (klass)->build = build;
  HR_PANE_CLASS (klass)->update = update;
}

static void
hr_step_status_init (HrStepStatus *self)
{
}
