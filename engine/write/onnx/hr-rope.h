/* Bytes to be written, of which the large runs stay in their files until then. */
#pragma once

#include "engine/base/hr-file.h"
#include "engine/base/hr-progress.h"
#include "engine/read/onnx/hr-wire.h"

typedef struct _HrRope HrRope;

HrRope *hr_rope_new (void);
void hr_rope_free (HrRope *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrRope, hr_rope_free)

guint64 hr_rope_get_size (const HrRope *self);
/* Where to append, until the next call on the rope. */
GByteArray *hr_rope_get_end (HrRope *self);
/* Borrows @blob. */
void hr_rope_add_span (HrRope *self, const HrBlob *blob, HrWireSpan span);
/* Appends @message as a field, and frees it. */
void hr_rope_add_message (HrRope *self, guint32 number, HrRope *message);

gboolean hr_rope_write (const HrRope *self, HrFileWriter *file, const HrProgress *progress,
                        GError **error);
