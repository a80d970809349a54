/* One lane's place in one block of a program, and running an instruction there. Whoever walks the
 * program says where the buffers lie: the executor in its arena, the eager evaluator in allocations
 * of their own. */
#pragma once

#include "engine/run/hr-executor-private.h"

typedef struct _HrLane HrLane;

struct _HrLane
{
  const HrProgram *program;
  const HrLane *outer;
  const HrLoopCode *loop; /* NULL outside any */
  HrView *views;          /* of the block's slots */
  GArray *operands;       /* HrView; working space, cleared as it grows */
  HrPosition position;
  gint64 chunk;
  guint64 ops_run;
};

/* This lane or the one around it whose block has @slot. @index gets its place there. */
static inline const HrLane *
hr_lane_find (const HrLane *self, guint slot, guint *index)
{
  while (self->loop != NULL && (slot < self->loop->first_slot || slot >= self->loop->end_slot))
    self = self->outer;
  *index = slot - (self->loop != NULL ? self->loop->first_slot : 0);
  return self;
}

static inline HrView *
hr_lane_get_view (const HrLane *self, guint slot)
{
  guint index;

  self = hr_lane_find (self, slot, &index);
  return &self->views[index];
}

/* Gives a slot that is no view its shape and strides for this chunk. One that replaces another gets
 * that one's memory; any other is left for the caller to place. */
HrView *hr_lane_lay_out (HrLane *self, guint slot);
/* Runs an instruction that is no loop. Its outputs have been placed, unless it is a view, and so
 * has the memory of @launcher's scratch, if it needs any. */
gboolean hr_lane_run (HrLane *self, const HrInstruction *instruction, HrLauncher *launcher,
                      GError **error);
