/* Shared by the window's frame and its handling of files. */
#pragma once

#include "ui/document/hr-file-watch.h"
#include "ui/document/hr-recovery.h"
#include "ui/widgets/hr-job-bar.h"
#include "ui/window/hr-main-window.h"
#include "ui/window/hr-workspace.h"

struct _HrMainWindow
{
  AdwApplicationWindow parent_instance;
  GtkStack *pages; /* "opening", and "welcome" or "workspace" */
  HrJobBar *opener;
  HrWorker *saver;

  /* These come and go with the document. */
  HrDocument *document;
  HrWorkspace *workspace;
  guint warm_up;    /* the source that runs until the workspace shows */
  HrLesson *lesson; /* to start then */
  HrRecovery *recovery;
  HrFileWatch *model_watch, *plan_watch;
  gboolean plan_changed; /* on disk */

  /* What waits for the plan to be saved or given up. */
  HrOpenRequest *next_request;
  gboolean closing;
  HrOrphan *orphan; /* being offered or recovered */
};

/* Takes @document, which may be NULL, in place of the one that is shown. */
void hr_main_window_set_document (HrMainWindow *self, HrDocument *document);
/* Goes back to the document, or else the welcome page. */
void hr_main_window_show_current_page (HrMainWindow *self);

void hr_main_window_add_file_actions (HrMainWindow *self);
/* Returns whether closing must wait. */
gboolean hr_main_window_ask_before_closing (HrMainWindow *self);
void hr_main_window_offer_recovery (HrMainWindow *self);
