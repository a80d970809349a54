/* Copies parts of the source file, deciding on the way where each tensor's data goes. */
#pragma once

#include "engine/graph/hr-model.h"
#include "engine/write/onnx/hr-rope.h"

typedef enum
{
  HR_MESSAGE_OTHER, /* holds no tensor */
  HR_MESSAGE_MODEL,
  HR_MESSAGE_FUNCTION,
  HR_MESSAGE_GRAPH,
  HR_MESSAGE_NODE,
  HR_MESSAGE_ATTRIBUTE,
  HR_MESSAGE_SPARSE_TENSOR,
  HR_MESSAGE_TENSOR,
} HrMessageKind;

typedef struct _HrCopier HrCopier;

/* For an export at @path. Side files that lie beside it, or are missing, are still pointed at.
 * Others are copied to one of its own, as are the weights of a model that is nearly too large for
 * one file. Small tensors go inline, where shape inference can read them. */
HrCopier *hr_copier_new (const HrModel *model, const char *path);
void hr_copier_free (HrCopier *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrCopier, hr_copier_free)

/* Over the source file. Failures stick to it. */
HrWireReader *hr_copier_get_reader (HrCopier *self);
/* The last field of @message that has @number, or one that is all zeroes. */
HrWireField hr_copier_find (HrCopier *self, HrWireSpan message, guint32 number);
/* Appends a field of a message of the kind @parent. */
void hr_copier_copy (HrCopier *self, HrMessageKind parent, const HrWireField *field, HrRope *out);
/* The export's own side file. It may be empty, and is then not needed. */
const HrRope *hr_copier_get_data (const HrCopier *self, const char **path);
