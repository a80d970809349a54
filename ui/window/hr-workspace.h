/* The window's page for an open document: its header bar, its views, and the "doc" actions. */
#pragma once

#include "engine/lesson/hr-lesson.h"
#include "ui/widgets/hr-pane.h"

#define HR_TYPE_WORKSPACE (hr_workspace_get_type ())
G_DECLARE_FINAL_TYPE (HrWorkspace, hr_workspace, HR, WORKSPACE, HrPane)

GActionGroup *hr_workspace_get_actions (HrWorkspace *self);
/* Offers a reload, in a bar above the views. */
void hr_workspace_note_file_changed (HrWorkspace *self, const char *path);

/* Once, when the workspace is in its window. The document has the lesson's model. */
void hr_workspace_start_lesson (HrWorkspace *self, HrLesson *lesson);
/* NULL if there is none, or it was left. */
HrLesson *hr_workspace_get_lesson (HrWorkspace *self);
