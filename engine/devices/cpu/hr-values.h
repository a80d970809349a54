/* Short runs of numbers, in which the CPU's kernels compute. Every type is held as one of five:
 * float32, float64, int64, uint64 or bool. No count here exceeds HR_BLOCK. */
#pragma once

#include "engine/devices/hr-kernel.h"

/* A few blocks fit the first-level cache together. */
#define HR_BLOCK 512

typedef union
{
  _Alignas(64) float f32[HR_BLOCK];
  double f64[HR_BLOCK];
  gint64 i64[HR_BLOCK];
  guint8 bytes[HR_BLOCK * sizeof (double)];
} HrValueBlock;

static inline HrDtype
hr_dtype_get_held (HrDtype dtype)
{
  if (dtype == HR_F32 || dtype == HR_F64 || dtype == HR_U64 || dtype == HR_BOOL)
    return dtype;
  return hr_dtype_is_float (dtype) ? HR_F32 : HR_I64;
}

/* The float type that holds @dtype well enough. */
static inline HrDtype
hr_dtype_get_held_real (HrDtype dtype)
{
  return hr_dtype_get_held (dtype) == HR_F32 ? HR_F32 : HR_F64;
}

static inline gint64
hr_held_get_size (HrDtype held)
{
  return held == HR_F32 ? 4 : held == HR_BOOL ? 1 : 8;
}

/* These go to and from elements @index, @index + @stride, … of @view's memory, converting. */
void hr_values_load (gpointer to, HrDtype held, const HrView *view, gint64 index, gint64 stride,
                     gint64 n);
void hr_values_store (gconstpointer from, HrDtype held, const HrView *view, gint64 index,
                      gint64 stride, gint64 n);
/* As hr_values_load(), but returns the view's own memory where that will do, and else @spare. */
gconstpointer hr_values_peek (gpointer spare, HrDtype held, const HrView *view, gint64 index,
                              gint64 stride, gint64 n);
/* Moves any number of elements between views of one type, bit for bit. */
void hr_values_move (const HrView *to, gint64 to_index, gint64 to_stride, const HrView *from,
                     gint64 from_index, gint64 from_stride, gint64 n);

/* Casts to @dtype, and leaves the results in the type that holds it. */
void hr_values_cast (gpointer to, HrDtype dtype, gconstpointer from, HrDtype from_held, gint64 n);
/* Rounds or wraps held values in place to what @dtype can represent. */
void hr_values_narrow (gpointer values, HrDtype dtype, gint64 n);
/* Fills with @real or @integer, as @held is. */
void hr_values_fill (gpointer to, HrDtype held, double real, gint64 integer, gint64 n);
/* Fills with the value that changes nothing under @op: add, multiply, minimum or maximum. */
void hr_values_fill_neutral (gpointer to, HrDtype dtype, HrMapOp op, gint64 n);

/* Applies a map's op to operands of @dtype; a selection's condition is @a. @to may be an operand of
 * its own type. */
void hr_values_apply (HrMapOp op, HrDtype dtype, gpointer to, gconstpointer a, gconstpointer b,
                      gconstpointer c, gint64 n);
/* Under, at or over 0 as a[@i] is to b[@j]. NaN is the largest value. */
int hr_values_compare (HrDtype held, gconstpointer a, gint64 i, gconstpointer b, gint64 j);

/* @to = @to op @from. */
static inline void
hr_values_combine (HrMapOp op, HrDtype dtype, gpointer to, gconstpointer from, gint64 n)
{
  hr_values_apply (op, dtype, to, to, from, NULL, n);
}
