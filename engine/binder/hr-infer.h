/* What an op's shape rule is given. The binder adds the node's name and its inputs' names and
 * shapes to an error. After HR_ERROR_UNSUPPORTED the model still opens, with an opaque node. */
#pragma once

#include "engine/base/hr-error.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

typedef struct _HrBinder HrBinder;

typedef struct
{
  HrDtype dtype;
  HrShape shape;
  const HrStored *stored; /* makes it a weight */
  HrArray *value;         /* makes it a constant; the graph's pool must own it */
} HrInferred;

struct _HrInfer
{
  const HrGraph *graph;
  HrNode *node; /* its outputs do not exist yet */
  HrPool *pool; /* the graph's */

  HrBinder *binder;
  const char *const *names;
  HrInferred *outputs;
  gboolean
      sized_by_first; /* the outputs' sizes are as certain as input 0's, whatever the others' */
};

/* NULL for one that is left out, or past the end. */
const HrTensor *hr_infer_input (const HrInfer *self, guint index);
/* Does nothing for an output that the node lacks. The binder checks that @shape is valid. Returns
 * TRUE. */
gboolean hr_infer_set_output (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape);
/* Makes an output a constant, and returns its data: a copy of @data, or with NULL zeroes to be
 * filled. */
gpointer hr_infer_set_constant (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape,
                                gconstpointer data, GError **error);
/* Says that the node can be sized, but not run. */
void hr_infer_refuse (HrInfer *self);
/* Zeroed memory that becomes the node's params. */
#define hr_infer_new_params(self, Type)                                                            \
  ((Type *) ((self)->node->params = hr_pool_new0 ((self)->pool, Type, 1)))

/* Checks that the inputs from @first up to, but without, @end have input 0's type. */
gboolean hr_infer_check_types (const HrInfer *self, guint first, guint end, GError **error);
gboolean hr_infer_check_float (const HrInfer *self, guint index, GError **error);
/* int32 or int64. */
gboolean hr_infer_check_indices (const HrInfer *self, guint index, GError **error);
gboolean hr_infer_check_rank (const HrInfer *self, guint index, int least, int most,
                              GError **error);

/* Says that running the node does not read input @index. */
void hr_infer_skip_input (HrInfer *self, guint index);
/* The values of the attribute @attr, where older opsets keep them (it may be NULL), or else of
 * input
 * @index, which is then skipped. Fails if they are not known until the model runs. */
gboolean hr_infer_get_ints (HrInfer *self, guint index, const char *attr, HrInts *ints,
                            GError **error);
gboolean hr_infer_get_reals (HrInfer *self, guint index, const char *attr, HrReals *reals,
                             GError **error);
/* The same for exactly one value. @value is left alone if the input is left out. */
gboolean hr_infer_get_int (HrInfer *self, guint index, const char *attr, gint64 *value,
                           GError **error);
gboolean hr_infer_get_real (HrInfer *self, guint index, const char *attr, double *value,
                            GError **error);
/* The same for a list of sizes, which are not checked. */
gboolean hr_infer_get_shape (HrInfer *self, guint index, const char *attr, HrShape *shape,
                             GError **error);
/* An input's value as @dtype, or NULL as above. The input is not skipped. */
HrArray *hr_infer_dup_value (HrInfer *self, guint index, HrDtype dtype, GError **error);
/* The same if it follows from the weights and the sizes alone, and otherwise NULL. */
HrArray *hr_infer_peek (HrInfer *self, guint index, HrDtype dtype);
/* What to take for an output if the rule fails from here on, as for want of a value. */
void hr_infer_assume (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape,
                      HrSizeKind kind);
/* Takes output 0 for a vector, once a value that its length depends on is found to be unknown. The
 * length becomes a dimension, "OUTPUT:0", and is exact if a person chose it. */
void hr_infer_assume_length (HrInfer *self, HrDtype dtype);
