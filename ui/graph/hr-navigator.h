/* What the graph, the module list, the table and the details share of a document: its diagram, and
 * which groups are open. It belongs to the main thread, and lays out on another.
 *
 * Signals:
 *   changed ()        there is a new diagram
 *   marks-changed ()  the selected or the hovered entry may have changed */
#pragma once

#include "ui/document/hr-document.h"
#include "ui/graph/hr-diagram.h"

#define HR_TYPE_NAVIGATOR (hr_navigator_get_type ())
G_DECLARE_FINAL_TYPE (HrNavigator, hr_navigator, HR, NAVIGATOR, GObject)

/* The document's own, which lives as long as it does. It starts with the peak's module open. */
HrNavigator *hr_navigator_get (HrDocument *document);

/* NULL at first. Entries below are those of its outline. */
HrDiagram *hr_navigator_get_diagram (HrNavigator *self);
/* Whether the diagram shows all that was asked for. */
gboolean hr_navigator_is_current (HrNavigator *self);

void hr_navigator_set_open (HrNavigator *self, guint entry, gboolean open);
/* @entry and every group in it. */
void hr_navigator_set_all_open (HrNavigator *self, guint entry, gboolean open);
/* Opens the groups around @entry, which may be HR_NONE. */
void hr_navigator_open_to (HrNavigator *self, guint entry);
/* Whether shape arithmetic and constants are shown. */
void hr_navigator_set_everything (HrNavigator *self, gboolean everything);

/* These change the document's selection. Entries and tensors may be HR_NONE. */
void hr_navigator_select (HrNavigator *self, guint entry);
void hr_navigator_select_nodes (HrNavigator *self, const guint *nodes, guint n_nodes);
void hr_navigator_select_tensor (HrNavigator *self, guint tensor);
void hr_navigator_hover (HrNavigator *self, guint entry);
void hr_navigator_hover_tensor (HrNavigator *self, guint tensor);

/* The innermost entry that holds the selection, or HR_NONE. @is_whole, which may be NULL, says
 * whether all of it is selected. */
guint hr_navigator_get_selected (HrNavigator *self, gboolean *is_whole);
guint hr_navigator_get_hovered (HrNavigator *self);
