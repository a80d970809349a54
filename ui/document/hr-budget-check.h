/* Whether what a document shows fits its budget. Every view that says "fits" asks here. */
#pragma once

#include "ui/document/hr-document.h"

typedef enum
{
  HR_BUDGET_NONE,
  HR_BUDGET_MET,
  HR_BUDGET_MISSED,
  HR_BUDGET_MISSED_BY_RUN, /* whatever was predicted */
  HR_BUDGET_UNSURE,        /* the figure is only a bound, on the wrong side */
} HrBudgetOutcome;

typedef struct
{
  HrBudgetOutcome outcome;
  /* On the fullest device, with the weights if the budget counts them or there is none. Measured if
   * a run missed the budget, and else predicted. */
  guint64 bytes;
  HrSizeKind size_kind; /* of @bytes */
} HrBudgetCheck;

HrBudgetCheck hr_document_check_budget (HrDocument *self);
