/* Where stepping stands, and the ways to move it. */
#pragma once

#include "engine/chunk/hr-nest.h"

typedef enum
{
  HR_MOVE_STEP,
  HR_MOVE_OVER,  /* the whole loop or module that the next step enters, or else a step */
  HR_MOVE_OUT,   /* to the end of the loop, or outside any of the module, that it is in */
  HR_MOVE_CHUNK, /* to the end of the next step's chunk */
  HR_MOVE_TO,    /* to a given step, from the start if that is behind */
  HR_MOVE_PEAK,
  HR_MOVE_END,
  HR_MOVE_START,
} HrMove;

typedef struct
{
  guint region; /* its index in the plan */
  gint64 chunk, n_chunks, chunk_size;
  guint lanes;        /* chunks in hand, from @chunk on */
  gint64 start, size; /* their positions along the axis, */
  gint64 extent;      /* of so many */
} HrCursorLoop;

/* It stands at the step that ran last, whose inputs and outputs are both still held. */
typedef struct
{
  guint step; /* HR_NONE before the first, and when finished */
  gboolean finished;
  guint depth;
  HrCursorLoop loops[HR_MAX_DEPTH]; /* the outermost first */
  guint64 live_bytes, peak_bytes;   /* counted, with what is pinned */
  guint64 taken_bytes;              /* allocated by that step */
  guint64 freed_bytes;              /* since the step before it */
} HrCursor;
