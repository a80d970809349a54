/* What the parts that make a script share. A failure sticks, and later calls give stand-ins, so no
 * step needs to check the one before. */
#pragma once

#include "engine/base/hr-error.h"
#include "engine/binder/hr-expansion.h"
#include "engine/chunk/hr-carry.h"
#include "engine/rules/hr-sizer.h"
#include "engine/targets/hr-runtime.h"
#include "engine/write/script/hr-proof.h"
#include "engine/write/script/hr-script.h"

/* The positions of a cut that a chunk has. Unless said, they are never empty. */
typedef struct
{
  const HrSize *start, *end;
} HrOpenRange;

typedef struct
{
  HrOpenCut cut;
  HrOpenRange range;
} HrOpenPart;

/* A tensor as the loops around a statement cut it. */
typedef struct _HrChunk HrChunk;
struct _HrChunk
{
  const HrTensor *tensor;
  const HrOperand *operand;
  guint depth; /* of the body that holds it */
  HrOpenPart parts[HR_MAX_DEPTH];
  HrChunk *first_narrower, *next_narrower; /* the slices already taken of it */
};

/* The rows that a member carries. */
typedef struct
{
  const HrSize *start, *next_start; /* of those that it is given, and of those that it leaves */
  const HrOperand *operand;         /* when unrolling: what the last chunk left */
} HrTail;

/* A loop whose body is being written. */
typedef struct
{
  const HrLoop *loop;
  const HrProof *proof;
  GPtrArray *body;
  HrOpenRange **ranges; /* by member and operand */
  const HrSize *start;
  const HrSize *weight; /* the positions that this chunk adds to a sum; 0 if it only repeats one */
  const HrOperand *maxima, *sums; /* this chunk's own, of a running softmax */
  HrTail *tails;                  /* by member, or NULL */
} HrLevel;

/* The nodes that fall back together: an outermost loop, and all of each source node that it takes
 * apart under a guard, with any other loops in that. */
typedef struct
{
  guint first_node, last_node;
  guint first_item, end_item;   /* in the nest's block */
  guint region;                 /* the first in it */
  const HrComposite *undecided; /* an If around a loop, whose condition is data; or NULL */
} HrSection;

/* A list of statements outside any loop: the model's own, an arm of a section, or a body of control
 * flow. A tensor is made in the innermost one that it belongs to. */
typedef struct _HrFrame HrFrame;

struct _HrFrame
{
  HrFrame *parent;
  const HrShapes *shapes;
  GPtrArray *body;
  GHashTable *wholes; /* HrChunk, by the reference's tensor */
  GHashTable *done;   /* the source nodes, sizes and composites that have been seen to */
  const HrSection *section;
  const HrSize *guard;        /* so far, in an arm that has loops; else NULL */
  const HrComposite *control; /* with the body of it that this runs, or NULL */
  const HrBody *branch;
};

/* What the nest does with a node of the reference. */
typedef struct
{
  const HrSection *section;     /* that it belongs to, or NULL */
  gboolean is_chunked;          /* so it is never whole, where the guards hold */
  gboolean is_rebuilt, is_kept; /* in a loop; outside them */
} HrFate;

typedef struct
{
  HrScript *script;
  const HrDialect *dialect;
  const HrShapes *shapes; /* the frame's */
  const HrGraph *graph;   /* the nest's; top-level statements are made from the reference's nodes */
  const gint64 *lengths;  /* by region: of its axis, at the plan's sizes */
  HrFrame *frame;
  HrChunk **chunks; /* by the nest's tensor: those made in the open loops */
  HrFate *fates;
  HrHabits habits; /* of the nest in the dialect's runtime */
  GHashTable
      *calls; /* by a composite op that is kept whole: the chunks of its inputs and outputs */
  GHashTable *makers; /* the source node that makes each name */
  /* The source nodes that a region touches, each with one more than its index, and those whose
   * parts have guards. */
  GHashTable *parted, *guarded;
  /* The tensors and sizes that sections must give. One that is found late sets @lacks, and the
   * script is written again. */
  GHashTable *wanted;
  gboolean lacks;
  GHashTable *given;    /* the sizes that they have given */
  gboolean misses_plan; /* a guard fails at the plan's own sizes */
  GHashTable *proofs;   /* by HrLoop */
  HrLevel levels[HR_MAX_DEPTH];
  guint depth;
  const char *module; /* for helper statements */
  guint recursion;
  guint64 n_statements;
  GError *error;
  guint culprit;  /* the region to leave out because of @error, or HR_NONE */
  guint obstacle; /* a node that it could start after instead, or HR_NONE */
} HrScripter;

/* hr-statements.c */

/* Takes @error. HR_NONE blames the innermost open loop, if there is one. */
void hr_scripter_fail (HrScripter *self, guint region, GError *error);
/* A size's value at the plan's sizes. */
gint64 hr_scripter_get_planned (const HrScripter *self, const HrSize *size);
/* It lives as long as the script. */
GPtrArray *hr_scripter_new_list (HrScripter *self);
/* The statements at @depth. */
GPtrArray *hr_scripter_get_body (HrScripter *self, guint depth);
HrOperand *hr_scripter_new_operand (HrScripter *self, HrDtype dtype, int rank,
                                    const HrTensor *tensor, const char *role);
/* Appends a statement for @node, with its operands to be filled in. Make those first. */
HrStatement *hr_scripter_add (HrScripter *self, guint depth, const HrNode *node,
                              const HrOperand *const *inputs, guint n_inputs, guint n_outputs);
/* Appends an op of the newest opset. Its output starts as a copy of its first input's record.
 * @attrs end with one that has no name, or are NULL. */
HrOperand *hr_scripter_add_op (HrScripter *self, guint depth, const char *op_type,
                               const HrAttr *attrs, const HrOperand *const *inputs, guint n_inputs);
#define hr_scripter_op_at(self, depth, op_type, attrs, ...)                                        \
  hr_scripter_add_op (self, depth, op_type, attrs, (const HrOperand *[]){ __VA_ARGS__ },           \
                      HR_COUNT (const HrOperand *, __VA_ARGS__))
#define hr_scripter_op(self, op_type, attrs, ...)                                                  \
  hr_scripter_op_at (self, (self)->depth, op_type, attrs, __VA_ARGS__)

/* These also make the tensors that the sizes are read from. */
void hr_scripter_need_size (HrScripter *self, const HrSize *size);
HrOperand *hr_scripter_list (HrScripter *self, const HrSize *const *sizes, guint count);
/* A size as a scalar of @dtype. */
const HrOperand *hr_scripter_cast_size (HrScripter *self, const HrSize *size, HrDtype dtype);
const HrOperand *hr_scripter_scalar (HrScripter *self, HrDtype dtype, double value);
const HrOperand *hr_scripter_floats (HrScripter *self, const double *values, int count);
/* A copy of @node in which the attribute @attr->name is @attr, or is absent if that has no type. */
const HrNode *hr_scripter_replace_attr (HrScripter *self, const HrNode *node, HrAttr attr);
HrOperand *hr_scripter_reshape (HrScripter *self, guint depth, const HrOperand *operand,
                                const HrSize *const *dims, int rank);
/* @axes has an entry for each axis. Gives @operand itself if they are all whole. */
const HrOperand *hr_scripter_slice (HrScripter *self, guint depth, const HrOperand *operand,
                                    const HrSliceAxis *axes);
const HrOperand *hr_scripter_slice_axis (HrScripter *self, guint depth, const HrOperand *operand,
                                         int axis, const HrSize *start, const HrSize *end);

/* Of the reference. */
static inline const HrNode *
hr_scripter_get_node (const HrScripter *self, guint id)
{
  return hr_graph_get_node (self->script->reference, id);
}

static inline const HrSize *
hr_scripter_number (const HrScripter *self, gint64 number)
{
  return hr_size_number (self->shapes->algebra, number);
}

static inline const HrSize *
hr_open_range_get_length (HrOpenRange range)
{
  return hr_size_subtract (range.end, range.start);
}

/* A window counts single positions, where a cut may count groups of them. */
static inline HrOpenRange
hr_open_range_ungroup (HrOpenRange range, const HrOpenCut *cut)
{
  return (HrOpenRange){ hr_size_multiply (range.start, cut->inner),
                        hr_size_multiply (range.end, cut->inner) };
}

/* hr-whole.c */

/* Makes a frame within the present one, and goes into it. */
HrFrame *hr_scripter_open_frame (HrScripter *self, const HrShapes *shapes);
/* Returns the one that it left. */
HrFrame *hr_scripter_switch_frame (HrScripter *self, HrFrame *frame);
/* The innermost frame that has @tensor, or else that it is to be made in. */
HrFrame *hr_scripter_find_frame (HrScripter *self, const HrTensor *tensor);
HrOperand *hr_scripter_define (HrScripter *self, const HrTensor *tensor, HrOperandKind kind);
/* Sees to it that the composites around @node are the parts that they were bound as. */
void hr_scripter_guard_parts (HrScripter *self, const HrNode *node);
/* A tensor outside every loop, with the statements that make it if there are none yet. */
HrChunk *hr_scripter_need_whole (HrScripter *self, const HrTensor *tensor);
/* The same by the source's name, which may be a sequence's. */
void hr_scripter_need_name (HrScripter *self, const char *name);
/* Writes a node of the reference, unless that has been done. */
void hr_scripter_need_source (HrScripter *self, const HrNode *node);
HrChunk *hr_scripter_new_chunk (HrScripter *self, const HrTensor *tensor, const HrOperand *operand,
                                guint depth);
/* Fails unless the node can be written on its own. */
void hr_scripter_check_node (HrScripter *self, const HrGraph *graph, const HrNode *node);

static inline gboolean
hr_node_is_hoisted (const HrNode *node)
{
  return node->def->chunking == HR_CHUNKED_FROM_WHOLE;
}

/* hr-sections.c */

/* Settles the fates, and counts the loops. */
void hr_scripter_survey (HrScripter *self, const HrBlock *block);
/* NULL if it belongs to none. */
const HrSection *hr_scripter_get_section (const HrScripter *self, const HrItem *item);

/* hr-forks.c */

void hr_scripter_add_sections (HrScripter *self, const HrBlock *block);
/* Makes a reading known in the present frame. */
void hr_scripter_need_reading (HrScripter *self, const HrSize *reading);
/* Asks the section that makes a tensor or a size to give it. */
void hr_scripter_want (HrScripter *self, gconstpointer wanted);
HrFork *hr_scripter_new_fork (HrScripter *self);
/* Ends the present frame as an arm of @fork, which gives these tensors of the reference. */
HrArm *hr_scripter_close_arm (HrScripter *self, HrFork *fork, const guint *tensors, guint count);

/* hr-packing.c */

/* For ONNX. Call it before the fork is added, since it may add statements. */
void hr_scripter_lay_out_fork (HrScripter *self, HrFork *fork);

/* hr-control.c */

/* Whether @node makes what a loop starts from, and so is written before it. */
static inline gboolean
hr_composite_starts_with (const HrComposite *self, const HrNode *node)
{
  return self->n_bodies == 1 && node->id >= self->bodies[0].first_start &&
         node->id < self->bodies[0].first_node;
}

/* The outermost control flow, op on sequences or fused op around @node that is written as such
 * here, or NULL. */
const HrComposite *hr_scripter_find_control (const HrScripter *self, const HrNode *node);
void hr_scripter_add_control (HrScripter *self, const HrComposite *control);
/* Whether a condition, which is a tensor of one element, is true. */
const HrSize *hr_scripter_get_truth (const HrScripter *self, guint condition);

/* hr-ranges.c */

/* @position, but from 0 to @extent. */
const HrSize *hr_size_clip (const HrSize *position, const HrSize *extent);

/* Works out the ranges of every member of the innermost loop, for a chunk that has @own. That may
 * be empty when unrolled, and @filled is then one position. A member that has a range in @fresh,
 * which may be NULL, makes just that, and the range is widened to what its readers need. */
HrOpenRange **hr_scripter_find_ranges (HrScripter *self, HrOpenRange own, HrOpenRange filled,
                                       HrOpenRange *fresh);
/* How the loop cuts a tensor that it makes. */
const HrOpenCut *hr_scripter_get_output_cut (const HrScripter *self, const HrLevel *level,
                                             const HrTensor *tensor);
/* The positions that a chunk writes of a tensor that leaves the loop; they may be empty. */
HrOpenRange hr_level_get_share (const HrLevel *self, const HrOpenCut *cut, HrOpenRange own);
/* The sizes of @chunk's axes. */
void hr_scripter_get_dims (const HrScripter *self, const HrChunk *chunk, const HrSize **dims);
/* The positions in @chunk that go with one position of @cut, a cut at @level. */
const HrSize *hr_chunk_get_inner (const HrChunk *chunk, guint level, const HrOpenCut *cut);
/* @dims with the merged axis of @cut as two: what lies outside the cut, and then @length positions
 * of it with all inside. Returns the rank. */
int hr_chunk_split_dims (const HrScripter *self, const HrChunk *chunk, guint level,
                         const HrOpenCut *cut, const HrSize *length, const HrSize **dims);
/* The positions of @part in @chunk. A merged axis is left split in two. */
const HrOperand *hr_scripter_take_range (HrScripter *self, guint depth, const HrChunk *chunk,
                                         guint level, const HrOpenPart *part);
/* The same as a chunk. It is taken once, in the outermost body that can. */
HrChunk *hr_scripter_narrow (HrScripter *self, HrChunk *chunk, guint level, const HrOpenPart *part);

/* hr-chunk.c */

/* Whether @node, in a loop, is a part of a composite op that is written as itself. */
static inline gboolean
hr_scripter_keeps_whole (const HrScripter *self, const HrNode *node)
{
  return self->habits.nodes[node->id].is_whole;
}

/* Writes a node of the nest for the chunks of the open loops. */
void hr_scripter_add_member (HrScripter *self, const HrNode *node);

/* hr-stretch.c */

/* Resizes the member's cut axis of @operand, which has the positions @read, to those of @made. */
const HrOperand *hr_scripter_stretch (HrScripter *self, const HrProvenMember *member,
                                      HrOpenRange read, HrOpenRange made, const HrOperand *operand);

/* hr-loop.c */

void hr_scripter_add_loop (HrScripter *self, const HrLoop *loop);
/* The same value, in a loop's body, with sizes that shape inference cannot see. OpenVINO fails if a
 * loop without turns gives less than the sizes that it inferred, and it fuses a convolution with an
 * addend that has yet to be broadcast. */
const HrOperand *hr_scripter_veil (HrScripter *self, const HrOperand *operand);
/* Once for each loop. NULL, and the scripter fails, if it cannot be written for every size. */
const HrProof *hr_scripter_prove (HrScripter *self, const HrLoop *loop);

/* hr-merge.c */

/* The values that the innermost loop carries for one of its outputs. */
typedef struct
{
  HrScripter *scripter;
  const HrLevel *level;
  HrScriptLoop *record; /* NULL when unrolling */
  HrCombiner combiner;
  const HrOperand *values[HR_N_CARRY_OPERANDS];
  guint carries[HR_N_CARRY_OPERANDS]; /* places in the record's, or HR_NONE */
} HrMerger;

void hr_merger_begin (HrMerger *self, HrScripter *scripter, HrScriptLoop *record,
                      const HrLoopOutput *output);
void hr_merger_add_chunk (HrMerger *self, const HrChunk *part);
/* After the loop. @part is any of its chunks. */
const HrOperand *hr_merger_finish (HrMerger *self, const HrChunk *part);
/* A running softmax's chunk, as HrCarryOperand describes it. */
const HrOperand *hr_scripter_run_softmax (HrScripter *self, const HrOperand *scores, int axis);

/* hr-tails.c */

/* As hr_scripter_find_ranges(), for a loop that carries rows. */
HrOpenRange **hr_scripter_find_fresh_ranges (HrScripter *self, HrOpenRange own, HrOpenRange filled);
/* Puts the rows that @node carries, if any, before those that it has just made. @record is NULL
 * when unrolling. */
void hr_scripter_carry_rows (HrScripter *self, HrScriptLoop *record, const HrNode *node);

/* hr-unroll.c */

/* A loop's chunk, and how many there are, at the plan's sizes. */
gint64 hr_scripter_get_planned_size (const HrScripter *self, const HrLoop *loop,
                                     const HrProof *proof);
gint64 hr_scripter_count_chunks (const HrScripter *self, const HrLoop *loop, const HrProof *proof);
/* Enlarges the plan's chunks where too many would be written out. TRUE if it did, and the nest has
 * to be made again. */
gboolean hr_scripter_limit_unrolling (HrScripter *self, const HrBlock *block);
void hr_script_report_enlarged (const HrScript *self, GPtrArray *notes);
