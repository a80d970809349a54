/* Steps that several composite ops share. */
#pragma once

#include "engine/ops/hr-families.h"

/* The domain of ONNX Runtime's own ops. */
#define HR_RUNTIME "com.microsoft"
#define HR_RUNTIME_COMPOSITE(...) HR_COMPOSITE (__VA_ARGS__), .domain = HR_RUNTIME

/* The largest count that an attribute may give, so that a size times one cannot overflow. */
#define HR_MAX_COUNT ((gint64) 1 << 20)

/* Whether @value has one element. Only a yes leaves a guard, so what follows a no must hold for one
 * element too. */
gboolean hr_composite_is_single (const HrExpansion *self, guint value);

/* An integer attribute from 1 to HR_MAX_COUNT. A @fallback of 0 makes it required. */
gboolean hr_composite_get_count (const HrExpansion *self, const char *name, gint64 fallback,
                                 gint64 *count, GError **error);
/* Of input @index. One that is left out passes. */
gboolean hr_composite_check_rank (const HrExpansion *self, guint index, int least, int most,
                                  GError **error);
gboolean hr_composite_check_divides (gint64 size, gint64 parts, GError **error);
/* Fails as unsupported if input @index is given, or if the integer attribute is not 0. */
gboolean hr_composite_refuse_input (const HrExpansion *self, guint index, const char *name,
                                    GError **error);
gboolean hr_composite_refuse_attr (const HrExpansion *self, const char *name, GError **error);

/* Adds @op with the composite's own attributes. */
guint hr_emit_with_own_attrs (HrExpansion *self, const char *op, const guint *inputs,
                              guint n_inputs);
#define hr_emit_as(x, op, ...)                                                                     \
  hr_emit_with_own_attrs (x, op, HR_ARRAY (guint, __VA_ARGS__), HR_COUNT (guint, __VA_ARGS__))

/* Output 0 is @value, in the type of input 0. Returns TRUE. */
gboolean hr_composite_set_narrowed (HrExpansion *self, guint value);
/* A matrix product times @alpha, which overflows a narrow type only where its result does. */
guint hr_emit_scaled_product (HrExpansion *self, guint a, guint b, double alpha);

/* A binary op, or the one operand that is not left out. */
guint hr_emit_optional (HrExpansion *self, const char *op, guint a, guint b);
/* A binary op with a constant of @value's type. */
guint hr_emit_by (HrExpansion *self, const char *op, guint value, double constant);
guint hr_emit_by_size (HrExpansion *self, const char *op, guint value, const HrSize *size);
/* A vector, followed by axes of 1 so that it broadcasts along @axis of @rank. Anything else, and
 * an operand that is left out, is returned as it is. */
guint hr_emit_along (HrExpansion *self, guint vector, int axis, int rank);
/* Reshapes axis @axis into two, the first of size @outer. One of them may be −1, for the rest. */
guint hr_emit_split_axis (HrExpansion *self, guint value, int axis, gint64 outer, gint64 inner);
/* Reshapes the axes from @first up to, but without, @end into one. */
guint hr_emit_merge_axes (HrExpansion *self, guint value, int first, int end);
/* Transposes so that the @count axes from @from on start at @to. */
guint hr_emit_move_axes (HrExpansion *self, guint value, int from, int count, int to);
#define hr_emit_move_axis(x, value, from, to) hr_emit_move_axes (x, value, from, 1, to)
