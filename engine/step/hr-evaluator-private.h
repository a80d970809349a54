/* What the parts of the evaluator share. Tensors here are those of the nest's graph, which has the
 * program's under the same ids, and after them the rebuilt copies. */
#pragma once

#include "engine/run/hr-inputs.h"
#include "engine/run/hr-stand-ins.h"
#include "engine/step/hr-evaluator.h"
#include "engine/step/hr-walker.h"

typedef struct
{
  HrValue value; /* of the present version, if there is one */
  GList link;    /* among the recent, while a transient tensor has a value */
  HrArray *replacement;
  guint version;
  guint computed; /* the version that was last computed, or 0 */
  guint uses;     /* by the flush in hand, or the last; it stays while there are any */
  gboolean pinned;
  gboolean counted; /* pinned, and in the cursor's footprint with a reference of its own */
} HrValueEntry;

struct _HrEvaluator
{
  HrProgram *program;
  const HrGraph *graph; /* the nest's */
  HrPool *pool;
  HrFlow *flow;
  HrHeap *heap;
  HrInputs inputs; /* it owns the stand-ins */
  guint64 ops_run;
  guint64 *runs; /* by node of the program's graph */
  guint failed_node;

  guint n_entries;
  HrValueEntry *entries; /* by tensor */
  GQueue recent;         /* HrValueEntry, the most recently used first */
  HrFootprint kept;      /* of those */
  guint64 limit;
  GArray *requests; /* guint */
  HrWalker *helper; /* runs the instructions that a flush needs */

  HrWalker *walker;  /* at the cursor */
  gboolean unfilled; /* it may lack values that it needs */
  HrCursor cursor;
  guint64 steps_taken; /* since the start */
  GArray *curve;       /* guint64 */
  GArray *pins;        /* guint */
  HrMadeFunc watch;    /* hears of each whole value that stepping makes */
  gpointer watch_data;
};

static inline const HrTensor *
hr_evaluator_get_tensor (const HrEvaluator *self, guint id)
{
  return hr_graph_get_tensor (self->graph, id);
}

/* hr-evaluator.c */

/* Keeps another reference to @value. */
void hr_evaluator_keep (HrEvaluator *self, guint tensor, const HrValue *value);
void hr_evaluator_drop (HrEvaluator *self, guint tensor);
/* Whether the tensor has a value, which may be taken from the cursor. Makes it the most recent. */
gboolean hr_evaluator_find (HrEvaluator *self, guint tensor);
void hr_evaluator_trim (HrEvaluator *self);
/* One step of @walker, counted. */
gboolean hr_evaluator_take_step (HrEvaluator *self, HrWalker *walker,
                                 const HrInstruction **instruction, GError **error);
/* Notes that a node, of either graph, ran. */
void hr_evaluator_note_run (HrEvaluator *self, const HrNode *node);
/* Notes that it failed, and adds its tensors and their shapes to the error. Returns FALSE. */
gboolean hr_evaluator_blame (HrEvaluator *self, const HrNode *node, GError **error);

/* hr-stepping.c */

/* Puts the cursor before an outermost instruction. What is alive there is computed when needed. */
void hr_evaluator_seek (HrEvaluator *self, guint place);
/* Takes the cursor's values of the tensors that @stale marks. */
void hr_evaluator_forget_at_cursor (HrEvaluator *self, const guint8 *stale);
/* Drops the kept values that share memory with the cursor's, so that steps free and overwrite it.
 */
void hr_evaluator_drop_shared (HrEvaluator *self);
/* Gives the cursor what it lacks. Moves begin with this. */
gboolean hr_evaluator_prepare (HrEvaluator *self, const HrProgress *progress, GError **error);
/* The next step, of which there is one. */
gboolean hr_evaluator_advance (HrEvaluator *self, const HrInstruction **instruction,
                               const HrProgress *progress, GError **error);
void hr_evaluator_on_stepped (guint slot, const HrValue *value, gpointer self);
/* The outermost instruction that has @step. */
guint hr_program_find_place (const HrProgram *program, guint step);

/* hr-pins.c */

/* Counts the pinned tensors that the cursor has come to. */
gboolean hr_evaluator_count_pins (HrEvaluator *self, const HrProgress *progress, GError **error);
void hr_evaluator_uncount (HrEvaluator *self, HrValueEntry *entry);
