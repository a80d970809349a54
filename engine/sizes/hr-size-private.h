/* What the normal forms share. */
#pragma once

#include "engine/sizes/hr-size.h"

#define HR_MAX_TERMS 24

/* A number plus multiples of sizes that are no sums, by rising id. */
typedef struct
{
  gint64 number;
  guint count;
  struct
  {
    const HrSize *size;
    gint64 factor;
  } terms[HR_MAX_TERMS];
} HrSum;

/* The op as it stands, or a number if its interval leaves only one. */
const HrSize *hr_size_make (HrSizeOp op, const HrSize *a, const HrSize *b, const HrSize *c);
gint64 hr_divide_down (gint64 a, gint64 b);

/* hr-sum.c: adds @factor times @size. FALSE if that has too many terms, or overflows. */
gboolean hr_sum_add (HrSum *self, const HrSize *size, gint64 factor);
const HrSize *hr_sum_to_size (const HrSum *self, HrAlgebra *algebra);
/* For the ops from HR_SIZE_ADD to HR_SIZE_MODULO. NULL where there is no normal form. */
const HrSize *hr_size_reckon (HrSizeOp op, const HrSize *a, const HrSize *b);

/* hr-condition.c: for those from HR_SIZE_MIN to HR_SIZE_AND. */
const HrSize *hr_size_compare (HrSizeOp op, const HrSize *a, const HrSize *b);
