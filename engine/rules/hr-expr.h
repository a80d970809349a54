/* Writing map kernels, and shaping views for kernels, in a lowering. */
#pragma once

#include "engine/rules/hr-lowering.h"

/* A value of an expression. */
typedef guint8 HrTerm;

/* Starts a map that writes @out. */
HrKernel hr_expr_start (const HrView *out);
/* @view, broadcast to the output and converted to @dtype. */
HrTerm hr_expr_input (HrKernel *self, const HrView *view, HrDtype dtype);
HrTerm hr_expr_real (HrKernel *self, HrDtype dtype, double value);
HrTerm hr_expr_integer (HrKernel *self, HrDtype dtype, gint64 value);
/* The position along an axis of the output's view, plus @offset, as int64. */
HrTerm hr_expr_index (HrKernel *self, int axis, gint64 offset);
HrTerm hr_expr_cast (HrKernel *self, HrTerm a, HrDtype dtype);
HrTerm hr_expr_unary (HrKernel *self, HrMapOp op, HrTerm a);
HrTerm hr_expr_binary (HrKernel *self, HrMapOp op, HrTerm a, HrTerm b);
/* With a constant of @a's type as the second operand. */
HrTerm hr_expr_with (HrKernel *self, HrMapOp op, HrTerm a, double b);
HrTerm hr_expr_select (HrKernel *self, HrTerm condition, HrTerm a, HrTerm b);

static inline HrDtype
hr_expr_get_dtype (const HrKernel *self, HrTerm a)
{
  return self->map.code[a].dtype;
}

/* Starts the initialiser of any other kernel, with its first input and its first output. */
#define HR_KERNEL(kind, from, to) (kind), 1, 1, .in[0] = (from), .out[0] = (to)

/* NULL for an operand that is absent, or past the end. */
const HrView *hr_lowering_input (const HrLowering *self, guint index);
const HrView *hr_lowering_output (const HrLowering *self, guint index);
void hr_lowering_fill (HrLowering *self, const HrView *to, double value);
/* @to = @a @op @b, in @to's type. @b may be NULL. */
void hr_lowering_combine (HrLowering *self, HrMapOp op, const HrView *a, const HrView *b,
                          const HrView *to);
/* @out = @alpha × @a × @b + @beta × @addend, which may be NULL. As in NumPy, a factor may be a
 * vector, and the operands are broadcast to @out's leading axes. */
void hr_lowering_multiply (HrLowering *self, const HrView *a, const HrView *b, const HrView *addend,
                           const HrView *out, double alpha, double beta);
/* Copies the elements in row-major order between views of different shapes. Takes no scratch. */
void hr_lowering_copy_flat (HrLowering *self, const HrView *from, const HrView *to);
/* @to has size 1 on the reduced axes. */
void hr_lowering_reduce (HrLowering *self, HrReduceOp op, guint32 axes, const HrView *from,
                         const HrView *to);

/* A new axis with a stride of zero. */
void hr_view_insert_axis (HrView *self, int axis, gint64 size);
/* @size positions of an axis, which may count from the end. */
HrView hr_view_part (const HrView *view, int axis, gint64 start, gint64 size);
/* Keeps one position of an axis, and drops the axis. */
void hr_view_select (HrView *self, int axis, gint64 position);
/* Exchanges the last two axes. */
void hr_view_transpose (HrView *self);
/* A vector as axis @axis of @rank, with the axes after it of size 1, ready to broadcast. */
HrView hr_view_along (const HrView *vector, int axis, int rank);
