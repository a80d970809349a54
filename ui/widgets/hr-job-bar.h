/* Runs one long job at a time, and meanwhile shows its progress and a Cancel button. It is visible
 * exactly while the job runs. */
#pragma once

#include "ui/document/hr-worker.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_JOB_BAR (hr_job_bar_get_type ())
G_DECLARE_FINAL_TYPE (HrJobBar, hr_job_bar, HR, JOB_BAR, GtkBox)

/* Jobs report to @owner, unless the bar has left its window by then. */
HrJobBar *hr_job_bar_new (gpointer owner);
/* Takes @input. A job that is still running is abandoned. */
void hr_job_bar_start (HrJobBar *self, const char *title, const HrWorkFuncs *work, gpointer input);
void hr_job_bar_cancel (HrJobBar *self);
/* Stops the job; its owner hears no more of it. */
void hr_job_bar_abandon (HrJobBar *self);
gboolean hr_job_bar_is_busy (HrJobBar *self);
