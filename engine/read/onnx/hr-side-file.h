/* The files that hold a model's external data. They may lie only under the model's folder or, when
 * the model is a symbolic link, under its target's, so that a model cannot read a person's files.
 */
#pragma once

#include "engine/base/hr-blob.h"
#include "engine/base/hr-pool.h"

typedef struct _HrSideFile HrSideFile;

/* Lives as long as @pool. @model_path is absolute, or NULL for a model in memory. An absent file is
 * no error here; a @location that leads outside is. */
const HrSideFile *hr_side_file_new (HrPool *pool, const char *model_path, const char *location,
                                    GError **error);
/* Where it is, or should be. */
const char *hr_side_file_get_path (const HrSideFile *self);
/* Fails with HR_ERROR_MISSING_WEIGHTS unless it is there and holds at least @size bytes. */
HrBlob *hr_side_file_open (const HrSideFile *self, guint64 size, GError **error);
