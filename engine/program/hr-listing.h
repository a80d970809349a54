/* A program in words. Names are the model's own, so the text is never markup. */
#pragma once

#include "engine/program/hr-program.h"

/* A line for each step and each loop: its number, the bytes alive, and what it computes. */
GStrv hr_program_dup_listing (const HrProgram *self);
/* "Softmax", "Cut for MatMul", "Write from Add". */
char *hr_program_dup_step_title (const HrProgram *self, guint index);
/* A sentence on how a step treats memory, if it is more than a new buffer; otherwise NULL. */
const char *hr_step_explain (const HrStep *self);
/* "“a” (float32 2×8), “b” (int64 3)", of the tensors that are not HR_NONE. */
char *hr_graph_describe_tensors (const HrGraph *graph, const guint *tensors, guint count);
