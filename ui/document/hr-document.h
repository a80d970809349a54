/* An open model, the plan being made for it, and that plan's history. It belongs to the main
 * thread, and does its long work on others. A window shows one document for as long as it lives.
 *
 * Signals:
 *   replaced ()       comes just before "changed". Whatever holds ids or steps of the old snapshot
 *                     drops them here, and emits nothing, so that no view meets the two together
 *   changed ()        there is a new snapshot; compare its graph with the old one's to see whether
 *                     the sizes changed
 *   state-changed ()  something else did: the history, the preview, the file, the budget
 *   explained ()      an outlook or the overview has been worked out */
#pragma once

#include "engine/run/hr-confirm.h"
#include "engine/run/hr-profile.h"
#include "engine/search/hr-search.h"
#include "ui/document/hr-selection.h"
#include "ui/document/hr-snapshot.h"

#define HR_TYPE_DOCUMENT (hr_document_get_type ())
G_DECLARE_FINAL_TYPE (HrDocument, hr_document, HR, DOCUMENT, GObject)

/* Starts from @snapshot's model, plan and options. */
HrDocument *hr_document_new (HrSnapshot *snapshot);

/* Never NULL. It shows the preview while there is one, and trails an edit by a moment. Take a
 * reference to keep it past the next "changed". */
HrSnapshot *hr_document_get_snapshot (HrDocument *self);
HrSelection *hr_document_get_selection (HrDocument *self);
/* Selects the nodes from @first to @last that are steps of the program. */
void hr_document_select_range (HrDocument *self, guint first, guint last);
/* Selects a region of the snapshot's plan with its nodes, and reveals it. */
void hr_document_select_region (HrDocument *self, guint region);

/* The plan that edits start from: the preview while there is one. */
const HrPlan *hr_document_get_plan (HrDocument *self);
/* Takes @plan. Edits in a row with the same @merge_key, which may be NULL, are undone together. */
void hr_document_edit (HrDocument *self, HrPlan *plan, const char *merge_key);
/* Whether the snapshot shows the last edit. */
gboolean hr_document_is_current (HrDocument *self);
/* Which device of a mesh the snapshot is about. It is not undone, nor saved. */
void hr_document_show_device (HrDocument *self, guint device);
/* Why the model cannot be had at the plan's sizes, or NULL. The snapshot is then the last good one.
 */
const char *hr_document_get_problem (HrDocument *self);
HrModel *hr_document_get_model (HrDocument *self);

const HrProgramOptions *hr_document_get_options (HrDocument *self);
void hr_document_set_options (HrDocument *self, const HrProgramOptions *options);

typedef struct
{
  guint64 bytes; /* 0 for none */
  gboolean counts_weights;
} HrBudgetSetting;

HrBudgetSetting hr_document_get_budget (HrDocument *self);
void hr_document_set_budget (HrDocument *self, HrBudgetSetting budget, const char *merge_key);
/* What the budget leaves for the arena: at least 1, or 0 if there is no budget. */
guint64 hr_document_get_arena_budget (HrDocument *self);
/* The plan with that budget written in, for saving. */
HrPlan *hr_document_dup_plan (HrDocument *self);

gboolean hr_document_can_undo (HrDocument *self);
gboolean hr_document_can_redo (HrDocument *self);
void hr_document_undo (HrDocument *self);
void hr_document_redo (HrDocument *self);
/* Makes the present state the first. */
void hr_document_forget_history (HrDocument *self);
/* Swaps histories with @other, the same file's document before it was reloaded. */
void hr_document_take_history (HrDocument *self, HrDocument *other);
/* The next edit is undone by itself, whatever its key. */
void hr_document_end_merging (HrDocument *self);

/* Takes @plan, and shows it until it is accepted or discarded. */
void hr_document_preview (HrDocument *self, HrPlan *plan);
gboolean hr_document_has_preview (HrDocument *self);
/* Leaves out the proposed regions that were switched off. */
void hr_document_accept_preview (HrDocument *self);
void hr_document_discard_preview (HrDocument *self);

/* NULL until the plan is saved. */
const char *hr_document_get_plan_path (HrDocument *self);
/* Notes that the file at @path holds @plan; a NULL @plan means that it holds something else. */
void hr_document_set_saved (HrDocument *self, const char *path, const HrPlan *plan);
gboolean hr_document_is_modified (HrDocument *self);
/* A lesson's plan is not work to be saved or recovered, until it is given a file. */
void hr_document_set_exercise (HrDocument *self, gboolean is_exercise);

/* Takes @result, which was found for @snapshot's sizes. */
void hr_document_set_search (HrDocument *self, HrSnapshot *snapshot, HrSearchResult *result);
/* NULL unless it is about the baseline that is shown. */
const HrSearchResult *hr_document_get_search (HrDocument *self);

/* How a plan was run. */
typedef struct
{
  HrConfirmation *confirmation;
  HrPlan *plan;
  HrProgramOptions options;
  HrRuntime runtime; /* that it ran in */
  gboolean random_weights;
} HrTrial;

/* It is made with g_atomic_rc_box_new(). */
HrTrial *hr_trial_ref (const HrTrial *self);
void hr_trial_unref (HrTrial *self);
/* Takes @trial. */
void hr_document_set_trial (HrDocument *self, HrTrial *trial);
/* NULL unless it ran the program that is shown. */
const HrTrial *hr_document_get_trial (HrDocument *self);

/* A curve to draw beside the others. A NULL @program takes it away. */
void hr_document_set_comparison (HrDocument *self, HrProgram *program, const char *name);
HrProgram *hr_document_get_comparison (HrDocument *self, const char **name);
/* A real run's profile, to lay over the curve. NULL takes it away. */
void hr_document_set_profile (HrDocument *self, HrProfile *profile);
HrProfile *hr_document_get_profile (HrDocument *self);

/* On the peak of the baseline, or of the program that is shown. NULL until it is worked out, which
 * asking starts. It lasts until the next "explained". */
const HrOutlook *hr_document_get_outlook (HrDocument *self, gboolean with_plan);
