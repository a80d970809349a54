/* A plan applied to a model, as statements that are right at every size. The ONNX and the PyTorch
 * writers each only translate it. Its ops are ONNX's. The nest's loops stand under the guards that
 * they rest on, and the original nodes run where those fail. */
#pragma once

#include "engine/rules/hr-shapes.h"
#include "engine/write/hr-export.h"

typedef enum
{
  HR_OPERAND_COMPUTED, /* by a statement, or given as an input */
  HR_OPERAND_STORED,   /* @tensor is a weight */
  HR_OPERAND_ARRAY,
  HR_OPERAND_SIZES, /* integers, as a list or a scalar */
} HrOperandKind;

typedef struct
{
  HrOperandKind kind;
  HrDtype dtype;
  int rank;
  const HrTensor *tensor; /* what it is, is a chunk of, or helps to make; may be NULL */
  gboolean is_whole;      /* it is @tensor itself, outside every loop, and keeps that name */
  const char *role;       /* a word for its name, or NULL */
  const HrArray *array;
  HrSizeList sizes;
  GPtrArray *readings; /* the HrSize that are read from it, or NULL */
} HrOperand;

/* A value that each chunk updates. */
typedef struct
{
  const HrOperand *initial;
  const HrOperand *before, *after; /* in the body */
  const HrOperand *result;
  gboolean is_sum; /* each chunk only adds to it */
} HrCarry;

/* A tensor that each chunk makes a piece of. */
typedef struct
{
  const HrOperand *piece;
  const HrOperand *result; /* in ONNX, the stack of the pieces, which are alike; otherwise: */
  int axis;
  const HrSize *start, *end; /* of the piece along @axis */
  HrSizeList dims;           /* of the result */
} HrGather;

typedef struct
{
  guint region; /* its index in the plan */
  const HrSize *extent, *size, *count;
  const HrSize *start, *end; /* of this chunk; the first is a HR_SIZE_VARIABLE */
  GPtrArray *body;           /* HrStatement */
  GArray *carries;           /* HrCarry */
  GArray *gathers;           /* HrGather */
  gboolean has_halo, carries_rows;
} HrScriptLoop;

typedef struct
{
  const HrSize *guard; /* NULL for the last arm, which runs if no other does */
  GPtrArray *body;
  GPtrArray *results, *sizes; /* HrOperand and HrSize: what it gives for each of the fork's */
  const HrShapes *shapes;     /* what is true in it */
} HrArm;

/* Runs the first arm whose guard holds. */
typedef struct
{
  GArray *arms;
  GPtrArray *results;  /* HrOperand */
  GPtrArray *sizes;    /* HrSize: readings of tensors that stay inside it */
  const char *purpose; /* for a comment, or NULL */
} HrFork;

/* A Loop or a Scan of the source. */
typedef struct
{
  const HrOperand *count; /* or NULL */
  const HrOperand *index;
  gboolean stops; /* once its first carried value is false */
  GPtrArray *body;
  GArray *carries; /* HrCarry */
  GArray *scans;   /* HrScan */
} HrTurns;

typedef struct
{
  const HrOperand *piece, *result;
  const HrOperand *empty; /* the result if there is no turn */
  gint64 axis;
  gboolean is_reversed;
} HrScan;

/* One of the first four, or else an op. */
typedef struct
{
  HrScriptLoop *loop;
  HrFork *fork;
  HrTurns *turns;
  const HrSize *demand; /* the run ends with an error unless it holds; @node is what needs that */
  const HrNode *node;   /* its type, attributes, opset and module */
  const char *helper;   /* a function of the PyTorch export that stands for several ops, or NULL */
  gboolean is_verbatim; /* the node's source, untouched */
  guint n_inputs, n_outputs;
  const HrOperand **inputs, **outputs; /* NULL for one that is left out */
} HrStatement;

/* What the writer can say. */
typedef struct
{
  gboolean keeps_source; /* untouched nodes pass through, shape arithmetic included */
  gboolean has_sizes;    /* sizes can be worked out as it runs; otherwise they must be numbers */
  gboolean unrolls;
  /* Whether it can write a node that is not passed through. Otherwise sets @error to a sentence. */
  gboolean (*check_node) (const HrGraph *graph, const HrNode *node, GError **error);
} HrDialect;

typedef struct
{
  HrGraph *reference, *planned; /* see hr-reference.h; they may be one */
  HrShapes *guarded, *shapes;   /* of the reference: in a loop's arm, and everywhere else */
  HrPlan *plan;                 /* with the regions that were left out switched off */
  guint n_loops;                /* counting an unrolled one once */
  GPtrArray *body;              /* HrStatement */
  GPtrArray *inputs, *outputs;  /* HrOperand */
  GArray *omissions;
  const HrNode *demander; /* the first composite whose parts hold only at some sizes, or NULL */
  guint8 *enlarged;       /* by region: it had too many chunks to unroll */
  HrPool *pool;
} HrScript;

/* With no statements yet. */
HrScript *hr_script_new (HrGraph *graph, const HrPlan *plan, const HrProgress *progress,
                         GError **error);
/* Writes the statements for the script's plan, which may have been changed since the last time.
 * Switches off each region that cannot be written for every size, and enlarges the chunks of those
 * that have too many to unroll. */
gboolean hr_script_write (HrScript *self, const HrDialect *dialect, const HrProgress *progress,
                          GError **error);
/* Fills in the regions that were written, and notes on those that were not. */
void hr_script_report (const HrScript *self, HrExportResult *result);
void hr_script_free (HrScript *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrScript, hr_script_free)
