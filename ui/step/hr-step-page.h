/* The sidebar's page for stepping: the controls, the cursor's step and the selected tensor. */
#pragma once

#include "ui/memory/hr-chart-area.h"
#include "ui/step/hr-step-pane.h"

#define HR_TYPE_STEP_PAGE (hr_step_page_get_type ())
G_DECLARE_FINAL_TYPE (HrStepPage, hr_step_page, HR, STEP_PAGE, HrStepPane)

/* It adds its actions to @actions, which is the "doc" group, and draws its cursor on @chart. An
 * action that moves the cursor makes the page the visible child of the stack that it is in. */
GtkWidget *hr_step_page_new (HrDocument *document, GActionMap *actions, HrChartArea *chart);
