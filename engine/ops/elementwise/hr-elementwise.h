/* What the element-wise ops and the activations share. HrOpDef.data is an HrMapFunction. */
#pragma once

#include "engine/ops/hr-families.h"

typedef struct
{
  double alpha, beta;
  int choice;
} HrMapParams;

typedef enum
{
  NEEDS_FLOAT = 1 << 0,
  NEEDS_INTEGER = 1 << 1,
  GIVES_BOOL = 1 << 2,
  SWAPS = 1 << 3, /* its operands */
} HrMapTraits;

typedef struct
{
  HrMapOp op; /* where there is no formula */
  HrMapTraits traits;
  HrTerm (*formula) (HrKernel *k, HrTerm x, const HrMapParams *params);
  double alpha, beta;    /* the attributes' defaults */
  const char *beta_name; /* if it is not "beta" */
} HrMapFunction;

gboolean hr_map_infer (HrInfer *infer, GError **error);
void hr_map_lower_unary (HrLowering *lowering);
gboolean hr_map_elements (HrSizer *sizer, HrSizeList elements);

static inline HrTerm
hr_map_constant (HrKernel *k, HrTerm like, double value)
{
  return hr_expr_real (k, hr_expr_get_dtype (k, like), value);
}

/* For the ops whose attributes need more than that. */
static inline HrMapParams *
hr_map_edit_params (HrInfer *infer)
{
  return (HrMapParams *) infer->node->params;
}

static inline HrTerm
hr_map_read (HrKernel *k, const HrLowering *lowering, guint index)
{
  return hr_expr_input (k, &lowering->in[index], lowering->in[index].dtype);
}

#define ELEMENTWISE(op_name, arity, infer_rule, lower_rule, example)                               \
  .name = (op_name), .op_class = HR_OP_CLASS_MAP, .flags = HR_OP_IN_PLACE | HR_OP_CHEAP,           \
  .layout = HR_LAYOUT_LIKE_INPUT, .min_inputs = (arity), .infer = (infer_rule),                    \
  .axes = hr_rule_elementwise, .lower = (lower_rule), HR_EXAMPLES (example)
#define FUNCTION(...)                                                                              \
  .elements = hr_map_elements, .data = &(const HrMapFunction) { __VA_ARGS__ }

/* @setup makes the example's operand, a, within the function's domain. */
#define UNARY_WITH(name, infer, setup, ...)                                                        \
  ELEMENTWISE (name, 1, infer, hr_map_lower_unary, setup "; y = " name "(a)"),                     \
      FUNCTION (__VA_ARGS__)
#define UNARY(name, ...) UNARY_WITH (name, hr_map_infer, "a: f32[3, 5]", __VA_ARGS__)
#define FORMULA(name, ...) UNARY (name, .traits = NEEDS_FLOAT, .formula = __VA_ARGS__)
