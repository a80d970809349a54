/* Tries a change of sharding off the main thread. It edits the document if the change is legal, and
 * otherwise says why not, where it stands. It is hidden while it has nothing to say.
 *
 * Signals:
 *   refused () */
#pragma once

#include "ui/widgets/hr-pane.h"

#define HR_TYPE_MESH_NOTICE (hr_mesh_notice_get_type ())
G_DECLARE_FINAL_TYPE (HrMeshNotice, hr_mesh_notice, HR, MESH_NOTICE, HrPane)

/* Takes @plan, of which only the sharding counts. */
void hr_mesh_notice_try (HrMeshNotice *self, HrPlan *plan);
/* A starting point. @remark, which may be NULL, is said if it works. */
void hr_mesh_notice_try_parallel (HrMeshNotice *self, const HrShape *mesh, const HrParallel *kinds,
                                  const char *remark);
void hr_mesh_notice_refuse (HrMeshNotice *self, const char *text);
void hr_mesh_notice_hide (HrMeshNotice *self);
