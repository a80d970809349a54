/* A part of the window that follows a stepper. Its children run downwards. */
#pragma once

#include "ui/step/hr-stepper.h"
#include "ui/widgets/hr-pane.h"

typedef struct
{
  HrPane pane;
  HrStepper *stepper;
} HrStepPane;

/* Its update also runs after any change to the stepper. */
typedef HrPaneClass HrStepPaneClass;

#define HR_TYPE_STEP_PANE (hr_step_pane_get_type ())
GType hr_step_pane_get_type (void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrStepPane, g_object_unref)

/* @type derives from HrStepPane. */
GtkWidget *hr_step_pane_new (GType type, HrStepper *stepper);

static inline HrStepper *
hr_step_pane_get_stepper (gpointer self)
{
  return ((HrStepPane *) self)->stepper;
}
