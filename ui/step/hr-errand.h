/* One order to the debugger, with the work that has to be done for it off the main thread. */
#pragma once

#include "ui/step/hr-stepper.h"

typedef struct
{
  HrDebugger *debugger;
  HrSnapshot *snapshot;
  HrOrder *order;
  gboolean is_passive;   /* nobody asked for it, and a later one may take its place */
  char *load_path;       /* the file that a replacement comes from, or NULL */
  gboolean wants_device; /* other_plan's device is still to be chosen */
  gboolean resizes;      /* the loaded file changed the order's sizes */
} HrErrand;

/* For @snapshot's program. @tensor may be NULL. */
HrErrand *hr_errand_new (HrDebugger *debugger, HrSnapshot *snapshot, HrAction action,
                         const char *tensor);
void hr_errand_free (gpointer self);
/* An HrWorkFuncs's work, which gives an HrOutcome. */
gpointer hr_errand_run (gpointer self, const HrProgress *progress, GError **error);
/* A sentence on what a successful errand came to, or NULL. */
char *hr_errand_dup_message (const HrErrand *self, const HrOutcome *outcome);

/* Gives @plan the sizes at which an input has @shape. FALSE if the model fixes them otherwise. */
gboolean hr_plan_fit_input (HrPlan *plan, const HrModel *model, const char *input,
                            const HrShape *shape);
