/* What there is to say of an op, a tensor or a group, as plain text. */
#pragma once

#include "ui/graph/hr-figures.h"

typedef enum
{
  HR_FACT_TITLE,   /* @label names the thing, and @value says where it is */
  HR_FACT_HEADING, /* @label alone */
  HR_FACT_PAIR,
  HR_FACT_SENTENCE, /* @value alone */
  HR_FACT_LINK,     /* to @tensor or @node, with @value beneath @label */
} HrFactKind;

typedef struct
{
  HrFactKind kind;
  char *label, *value;
  guint node, tensor; /* or HR_NONE */
} HrFact;

/* The HrFact array for a selection; empty if that is. */
GArray *hr_facts_list (const HrFigures *figures, const guint *nodes, guint n_nodes, guint tensor);
/* Why the tensor stays in memory as long as it does. NULL if it is not in the arena. */
char *hr_facts_explain_life (const HrFigures *figures, guint id);

/* A few lines, for a tooltip. */
char *hr_facts_summarise_entry (const HrFigures *figures, guint index);
char *hr_facts_summarise_tensors (const HrFigures *figures, const guint *tensors, guint count);
