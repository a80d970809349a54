#include "ui/step/hr-step-pane.h"

G_DEFINE_ABSTRACT_TYPE (HrStepPane, hr_step_pane, HR_TYPE_PANE)

static void
hr_step_pane_dispose (GObject *object)
{
  g_signal_handlers_disconnect_by_data (((HrStepPane *) object)->stepper, object);
  G_OBJECT_CLASS (hr_step_pane_parent_class)->dispose (object);
}

static void
hr_step_pane_finalize (GObject *object)
{
  g_object_unref (((HrStepPane *) object)->stepper);
  G_OBJECT_CLASS (hr_step_pane_parent_class)->finalize (object);
}

static void
hr_step_pane_class_init (HrStepPaneClass *klass)
{
  G_OBJECT_CLASS (klass)->dispose = hr_step_pane_dispose;
  G_OBJECT_CLASS (klass)->finalize = hr_step_pane_finalize;
}

static void
hr_step_pane_init (HrStepPane *self)
{
}

GtkWidget *
hr_step_pane_new (GType type, HrStepper *stepper)
{
  HrStepPane *self = g_object_new (type, NULL);

  self->stepper = g_object_ref (stepper);
  hr_pane_start (&self->pane, hr_stepper_get_document (stepper));
  g_signal_connect_swapped (stepper, "changed", G_CALLBACK (hr_pane_update), self);
  return GTK_WIDGET (self);
}
