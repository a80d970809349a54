/* What is selected and hovered. Every view shares one, and lights what it holds. Ids are those of
 * the document's current snapshot; the document clears whatever a new snapshot makes stale before
 * it announces that snapshot.
 *
 * Signals:
 *   changed (guint parts)  the HrSelectionPart flags that changed
 *   reveal ()              views should bring the selected nodes into sight */
#pragma once

#include "engine/search/hr-regions.h"

#include <glib-object.h>

typedef enum
{
  HR_SELECTION_NODES = 1 << 0, /* the nodes or the tensor */
  HR_SELECTION_HOVER = 1 << 1,
  HR_SELECTION_STEP = 1 << 2,
  HR_SELECTION_REGION = 1 << 3,
  HR_SELECTION_TRACE = 1 << 4,
} HrSelectionPart;

#define HR_TYPE_SELECTION (hr_selection_get_type ())
G_DECLARE_FINAL_TYPE (HrSelection, hr_selection, HR, SELECTION, GObject)

HrSelection *hr_selection_new (void);
void hr_selection_clear (HrSelection *self);

/* Copies @nodes, in any order. @tensor is the one that was picked, or HR_NONE; with a tensor,
 * @nodes is its producer if it has one. Forgets the step and the region. */
void hr_selection_select (HrSelection *self, const guint *nodes, guint n_nodes, guint tensor);
/* Rising. */
const guint *hr_selection_get_nodes (HrSelection *self, guint *count);
gboolean hr_selection_has_node (HrSelection *self, guint node);
guint hr_selection_get_tensor (HrSelection *self);

void hr_selection_hover (HrSelection *self, const guint *nodes, guint n_nodes, guint tensor);
const guint *hr_selection_get_hovered_nodes (HrSelection *self, guint *count);
gboolean hr_selection_is_hovered (HrSelection *self, guint node);
guint hr_selection_get_hovered_tensor (HrSelection *self);

/* A step of hr_snapshot_get_program(), or HR_NONE. */
void hr_selection_set_step (HrSelection *self, guint step);
guint hr_selection_get_step (HrSelection *self);
/* An index into the snapshot's plan, or HR_NONE. */
void hr_selection_set_region (HrSelection *self, guint region);
guint hr_selection_get_region (HrSelection *self);

/* @axes holds HrTensorAxis and may be NULL; @blocker is the node that stops the axis, or HR_NONE.
 */
void hr_selection_set_trace (HrSelection *self, const GArray *axes, guint blocker);
/* The axis of @tensor that is traced, or -1. */
int hr_selection_get_traced_axis (HrSelection *self, guint tensor);
guint hr_selection_get_blocker (HrSelection *self);

void hr_selection_reveal (HrSelection *self);

/* Changes made between these are announced together, at the end. They nest. */
void hr_selection_freeze (HrSelection *self);
void hr_selection_thaw (HrSelection *self);
