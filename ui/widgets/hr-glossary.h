/* Headroom's own terms, defined once for the tooltips and for the glossary. */
#pragma once

#include <gtk/gtk.h>

typedef enum
{
  HR_TERM_ALIVE,
  HR_TERM_ARENA,
  HR_TERM_BUDGET,
  HR_TERM_BUFFER,
  HR_TERM_CHUNK,
  HR_TERM_COUNTED,
  HR_TERM_DIFFERENCE,
  HR_TERM_FLOOR,
  HR_TERM_HALO,
  HR_TERM_MEASURED,
  HR_TERM_MESH,
  HR_TERM_OP,
  HR_TERM_PEAK,
  HR_TERM_PLAN,
  HR_TERM_PREDICTED,
  HR_TERM_REBUILT,
  HR_TERM_REGION,
  HR_TERM_SCRATCH,
  HR_TERM_TARGET,
  HR_TERM_WEIGHTS,
  HR_N_TERMS,
} HrGlossaryTerm;

/* Both are translated. */
const char *hr_term_get_name (HrGlossaryTerm self);
const char *hr_term_get_meaning (HrGlossaryTerm self);
/* Makes the meaning @widget's tooltip. */
void hr_explain (GtkWidget *widget, HrGlossaryTerm term);
