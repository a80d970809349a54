/* The ops, by family. Each list ends with an entry that has no name. */
#pragma once

#include "engine/binder/hr-expansion.h"
#include "engine/ops/hr-gradient.h"
#include "engine/rules/hr-expr.h"
#include "engine/rules/hr-rule-builder.h"
#include "engine/rules/hr-sizer.h"

extern const HrOpDef hr_ops_activations[];
extern const HrOpDef hr_ops_attention[];
extern const HrOpDef hr_ops_composite_norms[];
extern const HrOpDef hr_ops_einsum[];
extern const HrOpDef hr_ops_elementwise[];
extern const HrOpDef hr_ops_generate[];
extern const HrOpDef hr_ops_index[];
extern const HrOpDef hr_ops_join[];
extern const HrOpDef hr_ops_loss[];
extern const HrOpDef hr_ops_normalise[];
extern const HrOpDef hr_ops_product[];
extern const HrOpDef hr_ops_quantise[];
extern const HrOpDef hr_ops_quantised_fused[];
extern const HrOpDef hr_ops_quantised_product[];
extern const HrOpDef hr_ops_reduce[];
extern const HrOpDef hr_ops_reshape[];
extern const HrOpDef hr_ops_resize[];
extern const HrOpDef hr_ops_runtime_attention[];
extern const HrOpDef hr_ops_runtime_fused[];
extern const HrOpDef hr_ops_slice[];
extern const HrOpDef hr_ops_spatial[];
extern const HrOpDef hr_ops_control[];
extern const HrOpDef hr_ops_sequence[];
extern const HrOpDef hr_ops_select[];
extern const HrOpDef hr_ops_random[];
extern const HrOpDef hr_ops_recurrent[];
extern const HrOpDef hr_ops_signal[];
extern const HrOpDef hr_ops_series[];
extern const HrOpDef hr_ops_vision[];
extern const HrOpDef hr_ops_window[];

/* For HrOpDef.view: the input itself, broadcast if the output is larger. */
gboolean hr_view_of_input (const HrGraph *graph, const HrNode *node, guint output, const HrView *in,
                           HrView *out);
/* Gives @out the memory, offset and strides of @view. Returns TRUE. */
gboolean hr_view_take_place (HrView *out, const HrView *view);

/* For HrOpDef.flops: a product that sums over the last axis of input 0. */
double hr_matmul_flops (const HrGraph *graph, const HrNode *node);

/* Writes an expression, over a vector as long as the output's @axis, for the position in the whole
 * input that each position of the output reads. */
typedef HrTerm (*HrPositionFunc) (HrKernel *kernel, const HrLowering *lowering, int axis);
/* Fills output 0 from input 0, which is looked up by position along each of @axes. */
void hr_lowering_gather_axes (HrLowering *self, guint32 axes, HrPositionFunc position);

/* Whether @def, which may be NULL, is a function of one real number, and how many of alpha and beta
 * it takes. */
gboolean hr_op_is_activation (const HrOpDef *def, guint *n_parameters);
/* A parameter that is NaN takes its default. */
HrTerm hr_expr_activate (HrKernel *kernel, const HrOpDef *def, HrTerm x, double alpha, double beta);

/* An attribute of LSTM that no file has: round the hidden state to 8 bits before each product. */
#define HR_ROUNDED_STATE "headroom.rounded_state"

/* A convolution's or a pool's window over the whole tensors. */
const HrKernelWindow *hr_node_get_window (const HrNode *node);

/* hr-ops-foreign.c */

#define HR_FUSED_ATTENTION "aten.scaled_dot_product_attention"

const HrOpDef *hr_op_find_foreign (const char *name);
/* A step that stands for a kernel of PyTorch's, with @work operations for each element that it
 * makes. */
guint hr_emit_foreign (HrExpansion *x, const char *name, const guint *operands, guint count,
                       HrDtype dtype, const HrShape *shape, double work);
