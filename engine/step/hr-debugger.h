/* An eager session in a child process, so that a crash or an out-of-memory kill leaves the caller
 * unharmed. The child is started again when it is needed, and given the replaced values back. Its
 * program must begin with hr_serve_if_child(). Steps, nodes and tensors are those of the
 * program that the order's plan and options compile to. */
#pragma once

#include "engine/step/hr-divergence.h"
#include "engine/step/hr-session.h"
#include "engine/step/hr-summary.h"

#define HR_HEAT_MAP_SIDE 256

typedef enum
{
  HR_ACTION_REPORT,
  HR_ACTION_MOVE,
  HR_ACTION_COMPUTE, /* flushes @tensors together, and describes the first */
  HR_ACTION_SLICE,   /* describes it again, but only its heat map */
  HR_ACTION_SAVE,    /* the first of @tensors, to @path */
  HR_ACTION_REPLACE, /* it, by @array or else by seeded values in the range */
  HR_ACTION_RESTORE,
  HR_ACTION_COMPARE, /* with a run of @other_plan */
  HR_ACTION_CLEAR_CACHE,
} HrAction;

typedef struct
{
  HrAction action;
  HrProgramOptions options;
  HrMove move;
  guint step;
  HrSlice slice;
  gboolean prefers_chunk; /* to the whole tensor, where the cursor holds one */
  gboolean held_only;     /* describe a tensor only if that computes nothing */
  double low, high;
  gboolean exact;
} HrOrderTerms;

/* It owns what it points to. */
typedef struct
{
  HrOrderTerms terms;
  HrPlan *plan, *other_plan;
  GStrv tensors, pinned;
  char *path;
  HrArray *array;
} HrOrder;

/* Copies @plan, which may be NULL. */
HrOrder *hr_order_new (HrAction action, const HrPlan *plan);
void hr_order_free (HrOrder *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOrder, hr_order_free)

typedef struct
{
  guint8 state; /* HrValueState */
  guint8 is_replaced;
  guint version;
} HrTensorStatus;

typedef struct
{
  HrCursor cursor;
  gboolean is_resolved; /* the shapes or branches were worked out from the data */
  guint failed_node;    /* or HR_NONE */
  gboolean was_edited;  /* a tensor was replaced or restored */
  guint64 ops_run;      /* for this order */
  guint64 kept_bytes;
  HrSessionCounts counts;

  gboolean has_summary, is_chunk;
  HrDtype dtype;
  HrShape shape;
  HrSummary summary;
  HrSlice slice;
  HrDivergence divergence;
} HrFindings;

typedef struct
{
  HrFindings findings;
  GError *error; /* why the order failed, or was cancelled; the rest still holds */
  /* The cursor's step in words; each may be empty. */
  char *title, *inputs, *outputs, *explanation;
  GArray *curve;     /* guint64: counted bytes, for each step that has been run */
  GArray *tensors;   /* HrTensorStatus; empty if no program could be had */
  HrArray *heat_map; /* or NULL */
} HrOutcome;

void hr_outcome_free (HrOutcome *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOutcome, hr_outcome_free)

typedef struct _HrDebugger HrDebugger;

/* Starts nothing yet. Missing weights get stand-ins. */
HrDebugger *hr_debugger_new (HrModel *model);
HrDebugger *hr_debugger_ref (HrDebugger *self);
void hr_debugger_unref (HrDebugger *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrDebugger, hr_debugger_unref)

/* Blocks; one thread at a time. A cancel pauses after the step in hand. NULL only if the child
 * could not be started, or ended. */
HrOutcome *hr_debugger_send (HrDebugger *self, const HrOrder *order, const HrProgress *progress,
                             GError **error);
/* Ends the child at once, and so frees its memory. Safe from any thread. */
void hr_debugger_stop (HrDebugger *self);
/* The child's process id, or 0. Safe from any thread. */
int hr_debugger_get_pid (HrDebugger *self);
