/* Training memory by kind: what the forward pass saves, and what lies outside the arena. */
#pragma once

#include "engine/program/hr-program.h"

/* A tensor that the forward pass leaves for the backward pass. The list of them is all that joins
 * the two. */
typedef struct
{
  const HrStay *stay;
  guint reader;        /* the first node of the backward pass that needs it */
  gboolean recomputes; /* that node is a forward op, run again */
} HrSaved;

/* For a person: "the gradient of Softmax in encoder/layer.0". */
char *hr_saved_dup_reader (const HrSaved *self, const HrGraph *graph);

/* The first step of the backward pass; the number of steps if there is none. */
guint hr_program_get_first_backward_step (const HrProgram *self);
/* HrSaved, largest first. */
GArray *hr_program_list_saved (const HrProgram *self);
guint64 hr_program_get_saved_bytes (const HrProgram *self);

/* These are 0 without training. */
guint64 hr_program_get_gradient_bytes (const HrProgram *self);
guint64 hr_program_get_optimiser_bytes (const HrProgram *self);
/* Weights, gradients and optimiser state. */
guint64 hr_program_get_resting_bytes (const HrProgram *self);

static inline guint64
hr_program_get_total_bytes (const HrProgram *self)
{
  return hr_program_get_arena_bytes (self) + hr_program_get_resting_bytes (self);
}
