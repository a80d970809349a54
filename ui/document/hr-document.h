/* An open model, the plan being made for it, and that plan's history. It belongs to the main
 * thread, and does its long work on others. A window shows one document for as long as it lives.
 *
 * Signals:
 *   changed ()        there is a new snapshot; compare its graph with the old one's to see whether
 *                     the sizes changed
 *   state-changed ()  something else did: the history, the preview, the file, the budget */
#pragma once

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

/* The plan that edits start from: the preview while there is one. */
const HrPlan *hr_document_get_plan (HrDocument *self);
/* Takes @plan. Edits in a row with the same @merge_key, which may be NULL, are undone together. */
void hr_document_edit (HrDocument *self, HrPlan *plan, const char *merge_key);
