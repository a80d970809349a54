/* The search's light model of a run of nodes: what each allocates and frees, and the regions worth
 * trying. It has no chunk sizes, so one serves for all of them. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/chunk/hr-trace.h"
#include "engine/program/hr-code.h"
#include "engine/search/hr-front.h"

/* Loops that the search puts inside one another. */
#define HR_SEARCH_DEPTH 3
/* The span of a tensor that a loop does not cut. */
#define HR_UNCUT G_MAXUINT16

/* An amount that shrinks with the chunks of the loops around. */
typedef struct
{
  double whole;
  guint16 spans[HR_SEARCH_DEPTH];
} HrAmount;

/* For each loop around, each span's share of its axis. */
typedef struct
{
  const double *shares[HR_SEARCH_DEPTH];
} HrShares;

static inline double
hr_amount_get (const HrAmount *self, const HrShares *shares, guint depth)
{
  double amount = self->whole;

  for (guint i = 0; i < depth; i++)
    amount *= self->spans[i] != HR_UNCUT ? shares->shares[i][self->spans[i]] : 1;
  return amount;
}

/* Memory that the sequence answers for: a tensor and its views. */
typedef struct
{
  HrAmount bytes;
  int made;         /* by this entry, or -1 if it was there before */
  int last;         /* the last entry to read it, or the number of entries if it is needed later */
  gboolean is_copy; /* of the chunk of a tensor from outside the loop */
  gboolean is_carried;
} HrStore;

typedef struct
{
  HrAmount bytes;
  double elements_per_byte; /* 0 for an operand that is not read */
  int store;                /* or -1 */
} HrEntryOperand;

typedef struct
{
  const HrNode *node;
  guint parent; /* its entry in the sequence that this one was taken from */
  gboolean is_view;
  gboolean is_fused; /* it works, but within a later entry's kernel, and so counts as a view */
  gboolean in_place;
  HrEntryOperand *operands; /* inputs, then outputs */
  HrAmount flops, scratch;
  const HrMember *members[HR_SEARCH_DEPTH];
} HrEntry;

typedef struct _HrSequence HrSequence;

/* A region's parts. Repeats of a block share one, and so are solved once. */
typedef struct
{
  guint first; /* of the candidate that it was made for */
  HrTrace trace;
  HrSequence *parts[3]; /* by HrPlace; NULL if empty */
  /* Besides what merely passes by: the bytes that lie untouched during each part, and the loop's
   * own. */
  GArray *held[3]; /* HrAmount */
  guint n_inputs;
  HrAmount *inputs;    /* what is alive at the start and is used */
  GArray *joined;      /* HrAmount: the loop's outputs, if its runtime copies them after it */
  GArray *tails;       /* HrAmount, inside the loop: the rows that it carries */
  double join_surplus; /* outside loops: the bytes of that copy, less those of the inputs gone by
                          then */
} HrSplit;

typedef struct
{
  guint first, last; /* entries */
  guint from;        /* the entry that the region names as its first */
  HrSeed seed;
  guint split;                /* its index in the sequence */
  gboolean is_first, is_last; /* of those that have that split */
} HrCandidate;

struct _HrSequence
{
  guint depth;
  guint n_entries, n_stores;
  gsize n_operands; /* of all its entries */
  HrEntry *entries;
  HrStore *stores;
  HrShares nominal;   /* typical shares, for choosing candidates */
  double fixed_bytes; /* of the whole: what lies apart from all its stores */
  gboolean has_halo;  /* a loop around reads more than its own chunk */
  gboolean searched;
  guint n_candidates, n_splits;
  HrCandidate *candidates; /* by rising last entry */
  HrSplit **splits;        /* NULL before it is made, and for a region that is not legal */
};

/* How thoroughly a graph is searched. */
typedef struct
{
  /* Of long regions whose ends differ by less than their length over this, one is tried. 0 tries
   * them all. */
  guint fineness;
  guint depth; /* of loops inside one another */
} HrEffort;

/* One graph being searched. */
typedef struct
{
  const HrProgram *baseline; /* in the model's order, with this world's tensors rebuilt */
  const HrGraph *graph;
  HrPool *pool;
  HrTracer *tracer;
  const guint8 *taken; /* by position: the node lies in a pinned region. May be NULL. */
  const HrProgress *progress;
  const HrEffort *effort;
  gboolean counts_pieces; /* of a loop, beside their stack */
  gboolean holds_inputs;  /* the caller does, to the end */
  gboolean carries;       /* outermost loops may carry rows */
  /* Work is counted, not timed, so that plans are the same on every machine. Its unit is a look at
   * one operand. */
  guint64 work, work_limit; /* at the present effort */
  guint64 total_work;       /* at all that were tried */
} HrWorld;

/* Whether the work under way should end as soon as it can. */
static inline gboolean
hr_world_is_stopped (const HrWorld *self)
{
  return self->work > self->work_limit || hr_progress_is_cancelled (self->progress, NULL);
}

/* Whether a loop's output may take the place of an input. */
static inline gboolean
hr_world_overwrites (const HrWorld *self)
{
  return self->baseline->table->is_own && !self->baseline->options.no_in_place;
}

/* The whole program. NULL if it is stopped by hr_should_stop(). */
HrSequence *hr_sequence_new (HrWorld *world);
/* Gives the bytes alive before each entry and after the last, and at each entry's height. */
void hr_sequence_measure (const HrSequence *self, const HrShares *shares, double *live,
                          double *heights);
/* Takes the candidate's entries apart. NULL if the region is not legal there. */
HrSplit *hr_sequence_split (HrWorld *world, const HrSequence *self, const HrCandidate *candidate);
/* Whether a loop could cut @entry so, inside the loops already around it. */
gboolean hr_entry_can_nest (const HrEntry *self, guint depth, const HrMember *member);
/* The largest and the mean share of each span, with chunks of @size. */
void hr_trace_get_shares (const HrTrace *trace, gint64 size, double *largest, double *mean);

/* hr-candidates.c: fills in the candidates, once. They have no splits yet. */
void hr_sequence_find_candidates (HrWorld *world, HrSequence *self);
