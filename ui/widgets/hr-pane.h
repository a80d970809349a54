/* A part of the window that follows a document. Its children run downwards. */
#pragma once

#include "ui/document/hr-document.h"
#include "ui/widgets/hr-widgets.h"

typedef struct
{
  GtkBox parent_instance;
  HrDocument *document;
  HrSelection *selection;
  gboolean updating; /* widgets are being set to match the document, and must not edit it */
} HrPane;

typedef struct
{
  GtkBoxClass parent_class;
  void (*build) (HrPane *self);
  /* After any change to the document, so it skips what is already right. May be NULL. */
  void (*update) (HrPane *self);
  void (*selection_changed) (HrPane *self, guint parts); /* may be NULL */
} HrPaneClass;

#define HR_TYPE_PANE (hr_pane_get_type ())
#define HR_PANE_CLASS(klass) G_TYPE_CHECK_CLASS_CAST (klass, HR_TYPE_PANE, HrPaneClass)
GType hr_pane_get_type (void);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrPane, g_object_unref)

/* @type derives from HrPane. The panes in its template get the document too, and are built first.
 */
GtkWidget *hr_pane_new (GType type, HrDocument *document);
/* The rest of that, for a pane that needs more than the document before it is built. */
void hr_pane_start (HrPane *self, HrDocument *document);
void hr_pane_update (HrPane *self);

static inline HrSnapshot *
hr_pane_get_snapshot (HrPane *self)
{
  return hr_document_get_snapshot (self->document);
}

/* A copy to change and give to hr_document_edit(). */
static inline HrPlan *
hr_pane_dup_plan (HrPane *self)
{
  return hr_plan_dup (hr_document_get_plan (self->document));
}
