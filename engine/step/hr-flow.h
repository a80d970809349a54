/* Which instruction makes each slot of a program, and which reads it last. It is read off the code
 * alone, and not off the program's buffers, so that an eager run checks those. */
#pragma once

#include "engine/program/hr-code.h"

typedef struct
{
  /* By slot. Places are among the instructions of the slot's own block. */
  guint *maker; /* HR_NONE for an input, a weight or a constant */
  guint *last;  /* HR_NONE if it outlives the program */
  guint *next_death;
  /* By step, and then by loop: a slot that nothing reads after it, from which next_death leads to
   * the others; or HR_NONE. */
  guint *first_death;
  guint n_steps;
  /* Of guint, for each outermost instruction: the slots from before it that it reads. */
  GArray **reads;
} HrFlow;

/* The result lives in @pool. */
HrFlow *hr_flow_new (const HrProgram *program, HrPool *pool);

static inline guint *
hr_flow_get_first_death (const HrFlow *self, const HrInstruction *instruction)
{
  return &self->first_death[instruction->loop != NULL ? self->n_steps + instruction->loop->index
                                                      : instruction->step];
}
