/* A runtime as a table, which the one program builder and the one search read. docs/targets.md
 * gives each entry's source. */
#pragma once

#include "engine/base/hr-pool.h"
#include "engine/base/hr-view.h"
#include "engine/chunk/hr-nest.h"
#include "engine/devices/hr-device.h"
#include "engine/targets/hr-allocator.h"

#define HR_MAX_SCRATCH 4
/* Stacked pieces are joined by looking up rows of at least this many elements, and otherwise by two
 * copies. */
#define HR_LEAST_JOINED_ROW 16

/* How a runtime runs one node of a nest. */
typedef struct
{
  guint kernel;                   /* the last of the nodes that it is fused with, or itself */
  guint8 is_view;                 /* its output is its first input's buffer */
  guint8 is_whole;                /* it is a part of a composite op that runs as one kernel */
  guint8 is_blocked;              /* its kernel writes channels in blocks, */
  guint8 reads_blocks;            /* and, by bit, reads these inputs so */
  guint8 is_spared;               /* it is a recomputation that the runtime does without */
  guint8 is_cropped;              /* its chunk comes with edges, which a copy takes off */
  guint8 overwrites;              /* by bit: the inputs whose place its output may take */
  double scratch[HR_MAX_SCRATCH]; /* bytes, for whole operands; each is a request of its own */
} HrHabit;

typedef struct
{
  HrHabit *nodes;
  /* By tensor. */
  guint8 *is_fleeting; /* it lives within a kernel, and is never in memory */
  guint64
      *likenesses; /* a freed buffer is kept for a later tensor of its likeness, unless that is 0 */
} HrHabits;

typedef struct
{
  const char *title; /* marked with N_() */
  /* Headroom's own executor, which its ops' entries describe. In any other the caller holds the
   * inputs, chunks run one at a time, and a loop's output never takes an input's place. */
  gboolean is_own;
  /* Its tensors have no strides. So a loop copies each chunk out, keeps the pieces that it makes,
   * stacks them, and copies the stack into the result. */
  gboolean is_dense;
  /* From the second run on, the tensors outside loops lie in one block, which the first run laid
   * out. Outputs and scratch do not. */
  gboolean has_pattern;
  gboolean packs_weights; /* of products and convolutions, when it loads the model */
  gboolean widens_halves; /* on the CPU, it computes float16 as float32 */
  int channel_block;      /* a blocked tensor's channels are rounded up to this */
  guint64 code_bytes;     /* of its kernels, which it maps in as it first runs them */
  gint64 quick_queries;   /* its fused attention is slower on fewer at a time */
  double op_seconds;      /* what starting a kernel costs, on the CPU */

  /* These may be NULL. */
  void (*reorder) (HrNest *nest, const HrHabits *habits);
  /* @takes_apart counts attention ops as their parts, even where no loop parts them. */
  void (*study) (HrNest *nest, const HrTarget *target, gboolean takes_apart, HrHabits *habits);
  /* For scratch that depends on strides. @views are the inputs and then the outputs. */
  void (*find_scratch) (const HrNode *node, const HrView *views, guint64 *scratch);
  /* Whether a composite op can run on chunks as the one kernel that it is. @members are those of
   * its steps that lie in the loop. */
  gboolean (*keeps_whole) (const HrGraph *graph, const HrMember *members, guint count);

  const HrAllocatorRules *cpu_allocator, *gpu_allocator;
  const HrAllocatorRules *recomputing_allocator; /* on the CPU, in training with a plan */
} HrRuntimeTable;

const HrRuntimeTable *hr_runtime_get_table (HrRuntime self);
/* For people: "ONNX Runtime". */
const char *hr_runtime_get_title (HrRuntime self);

/* With every node a kernel of its own, until the table's study says otherwise. */
HrHabits hr_habits_new (const HrGraph *graph, HrPool *pool);

/* The members around @index that are steps of the same node of the source, with any rebuilt copies
 * between them. Returns how many. */
guint hr_members_find_parts (const HrGraph *graph, const HrMember *members, guint n_members,
                             guint index, guint *first);

/* Whether PyTorch has one call for the composite op that @part belongs to. */
gboolean hr_pytorch_has_kernel (const HrGraph *graph, const HrNode *part);
/* The Add that alone reads a MatMul's result, if the two are a linear layer. Otherwise NULL. */
const HrNode *hr_pytorch_find_bias (const HrGraph *graph, const HrNode *product);
/* If @softmax is a cross-entropy's, and nothing else needs its logits: the node that makes them. */
const HrNode *hr_pytorch_find_logits (const HrGraph *graph, const HrNode *softmax);
