/* Every tensor's shape, and the elements of the small integer ones, as expressions of the inputs'
 * dimensions. So a size can be had without its tensor, which inside a loop is never whole. A rule
 * here only proposes an expression, and that is kept if it gives what binding gave in every probe.
 * Where none does, the size is read from the tensor itself. */
#pragma once

#include "engine/export/script/hr-size.h"

typedef struct
{
  const HrProbes *probes;
  const HrGraph *graph; /* the reference */
  HrAlgebra *algebra;
  HrPool *pool;
  HrSizeList *dims;     /* by tensor */
  HrSizeList *elements; /* by tensor; with NULL items where they are not known */
} HrShapes;

/* Borrows @probes. */
HrShapes *hr_shapes_new (const HrProbes *probes);
void hr_shapes_free (HrShapes *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrShapes, hr_shapes_free)

/* Tensors and nodes may be those of a graph derived from the reference, where @graph is given. */

static inline const HrSize *const *
hr_shapes_get_dims (const HrShapes *self, const HrTensor *tensor)
{
  return self->dims[tensor->original].items;
}

/* NULL unless it is a small tensor of integers that follows from the sizes. */
const HrSizeList *hr_shapes_get_elements (const HrShapes *self, const HrTensor *tensor);
HrSizeList hr_shapes_new_list (const HrShapes *self, guint count);
/* The attribute @attr, which may be NULL, or else input @index. The items are NULL if there is
 * neither, or if they are not known. */
HrSizeList hr_shapes_get_list (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                               const char *attr, guint index);

/* What a Slice takes of one axis, as the file has it. */
typedef struct
{
  const HrSize *start, *end; /* NULL for an axis that it leaves whole */
  gint64 step;
} HrSliceAxis;

/* Fills one for each axis. FALSE if they are not known. */
gboolean hr_shapes_get_slice (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                              HrSliceAxis *axes);
/* A start or an end as a position from 0 to @length. NULL if its sign depends on the sizes. */
const HrSize *hr_slice_resolve (const HrSize *bound, const HrSize *length);

/* For hr_shapes_new(): a proposal for each element of @output, or NULL items. */
HrSizeList hr_shapes_propose_elements (const HrShapes *self, const HrNode *node,
                                       const HrTensor *output);
/* A size of the operands of the composite that @node is a part of, or a product of two, that has
 * @values. An expansion holds its sizes as plain numbers. */
const HrSize *hr_shapes_recognise (const HrShapes *self, const HrNode *node, const gint64 *values);
