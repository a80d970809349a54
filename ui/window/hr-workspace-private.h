/* Shared by the workspace's layout and its actions. */
#pragma once

#include "ui/chunks/hr-chunk-view.h"
#include "ui/graph/hr-graph-view.h"
#include "ui/lesson/hr-tutor.h"
#include "ui/memory/hr-chart-area.h"
#include "ui/plan/hr-region-list.h"
#include "ui/plan/hr-region-picker.h"
#include "ui/plan/hr-sizes-panel.h"
#include "ui/plan/hr-summary-card.h"
#include "ui/plan/hr-why-banner.h"
#include "ui/widgets/hr-dialogs.h"
#include "ui/widgets/hr-job-bar.h"
#include "ui/window/hr-workspace.h"

struct _HrWorkspace
{
  HrPane pane;
  GSimpleActionGroup *actions;
  GtkWidget *training, *title, *reload_bar, *reload_label, *preview_bar, *sidebar, *modules,
      *plan_page;
  GtkWidget *sizes_button, *sizes_label, *target_label, *split;
  /* For what a template cannot make. */
  AdwBin *open_slot, *menu_slot, *modules_slot, *training_slot, *counting_slot, *overview_slot,
      *graph_slot, *table_slot, *memory_slot, *details_slot, *jobs_slot;
  AdwFlap *flap;
  HrWhyBanner *banner;
  HrChunkView *chunks;
  GtkStack *views;      /* "overview", "graph", "chunks" and "table" */
  GtkStack *pages;      /* "plan", "details", "alive", "step" and "mesh" */
  GtkStack *left_pages; /* "model" and, during a lesson, "lesson" */
  GtkWidget *left_switcher;
  HrTutor *tutor; /* belongs to that page; NULL without it */
  HrGraphView *graph;
  HrChartArea *chart;
  HrSizesPanel *sizes;
  HrSummaryCard *summary;
  HrRegionPicker *picker;
  HrRegionList *regions;
  HrJobBar *jobs;
};

void hr_workspace_add_edit_actions (HrWorkspace *self);
void hr_workspace_add_job_actions (HrWorkspace *self);
void hr_workspace_add_export_actions (HrWorkspace *self);
/* Shows the controls that were asked for or are in use, and hides the rest. */
void hr_workspace_update_extras (HrWorkspace *self);
/* Enables those that can be used now. */
void hr_workspace_update_actions (HrWorkspace *self);

/* The document as it is when a job starts. */
typedef struct
{
  HrSnapshot *snapshot; /* it may trail the plan until hr_job_input_prepare() */
  HrPlan *plan;
  HrProgramOptions options;
  HrBudgetSetting budget;
  char *path;
  HrScene *scene;
  guint mode;     /* the job's own */
  HrTrial *trial; /* these three are for pictures, and may be zero */
  HrStrip *strip;
  gint64 chunk;
} HrJobInput;

HrJobInput *hr_job_input_new (HrDocument *document, const char *path, guint mode);
void hr_job_input_free (gpointer input);
/* On the job's thread: brings the snapshot up to date. */
gboolean hr_job_input_prepare (HrJobInput *self, const HrProgress *progress, GError **error);
