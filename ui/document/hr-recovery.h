/* A copy of a document's unsaved plan that outlives a crash. */
#pragma once

#include "ui/document/hr-document.h"

typedef struct _HrRecovery HrRecovery;

/* Follows @document, writing the copy soon after each change. */
HrRecovery *hr_recovery_new (HrDocument *document);
/* The copy goes too. */
void hr_recovery_free (HrRecovery *self);

/* A copy whose program is no longer running. While it is held, no other program offers it. */
typedef struct
{
  char *path;      /* a plan file */
  char *plan_path; /* where that plan was last saved, or NULL */
  char *model_name;
  char *lock_path;
  int lock;
} HrOrphan;

/* NULL if there is none. */
HrOrphan *hr_orphan_find (void);
/* Leaves it to be found again. */
void hr_orphan_free (HrOrphan *self);
/* Removes its files, and frees it. */
void hr_orphan_delete (HrOrphan *self);
