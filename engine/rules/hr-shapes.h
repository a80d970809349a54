/* Every tensor's shape, and the elements of the small integer ones, as expressions. So a size can
 * be had without its tensor, which inside a loop is never whole. What no rule can express is read
 * from the tensor itself. */
#pragma once

#include "engine/graph/hr-graph.h"

/* What is known of one tensor. Each guard says where that is true. */
typedef struct
{
  HrSizeList dims;
  HrSizeList elements; /* with NULL items where they are not known */
  const HrSize *rank_guard, **dim_guards, *elements_guard;
  gboolean varies; /* its values may differ from run to run */
} HrKnowledge;

typedef struct _HrShapes HrShapes;

struct _HrShapes
{
  const HrGraph *graph;
  HrAlgebra *algebra;
  HrPool *pool;
  HrKnowledge *tensors;
  GHashTable *guards;      /* by HrComposite */
  const HrShapes *guarded; /* what these were made plain from, or NULL */
};

/* Says as much as it can, under guards. @graph is from hr_bind_for_export(), and is borrowed. What
 * control flow decides is followed only in the source nodes in the set @followed: the results of
 * the rest are read as it runs, so that later guards hold whichever way it goes. */
HrShapes *hr_shapes_new (const HrGraph *graph, GHashTable *followed);
/* Says only what holds at every size, so it needs no guard. It borrows @guarded. */
HrShapes *hr_shapes_new_plain (const HrShapes *guarded);
void hr_shapes_free (HrShapes *self);

/* Tensors and nodes may be those of a graph derived from the one that was given. */

static inline const HrSize *const *
hr_shapes_get_dims (const HrShapes *self, const HrTensor *tensor)
{
  return self->tensors[tensor->original].dims.items;
}

/* NULL unless it is a small tensor of integers that follows from the sizes. */
const HrSizeList *hr_shapes_get_elements (const HrShapes *self, const HrTensor *tensor);
/* Where all that is known of @tensor is true. */
const HrSize *hr_shapes_get_guard (const HrShapes *self, const HrTensor *tensor);
gboolean hr_shapes_know_rank (const HrShapes *self, const HrTensor *tensor);
/* Where a composite is the parts that it was bound as. */
const HrSize *hr_shapes_get_composite_guard (const HrShapes *self, const HrComposite *composite);
/* Where the inputs that shaped @node have the values that they were bound with, but for those that
 * its size rule takes. NULL if that cannot be expressed. */
const HrSize *hr_shapes_get_node_guard (const HrShapes *self, const HrGraph *graph,
                                        const HrNode *node);
/* @size with what is known in place of its readings. @guard, which may be NULL, is narrowed to
 * suit. */
const HrSize *hr_shapes_resolve (const HrShapes *self, const HrSize *size, const HrSize **guard);

HrSizeList hr_shapes_new_list (const HrShapes *self, guint count);
/* The attribute @attr, which may be NULL, or else input @index. The items are NULL if there is
 * neither, or if they are not known. */
HrSizeList hr_shapes_get_list (const HrShapes *self, const HrGraph *graph, const HrNode *node,
                               const char *attr, guint index);
