/* The form of a program that the executor walks. Nodes and tensors here are those of the nest's
 * graph. */
#pragma once

#include "engine/program/hr-calibration.h"
#include "engine/program/hr-part.h"
#include "engine/program/hr-program.h"
#include "engine/rules/hr-lowering.h"
#include "engine/targets/hr-runtime.h"

/* A tensor, or the part of one, that a view stands for while the program runs. */
typedef struct
{
  guint tensor;
  HrDtype dtype;
  const HrShape *whole;
  HrPart part;
  guint buffer; /* HR_NONE for a weight, or a view of one */
  /* The slot whose view it takes over, in place; or HR_NONE if it lays its buffer out in @order. */
  guint replaces;
  guint8 order[HR_MAX_RANK];
} HrSlot;

typedef struct
{
  guint slot; /* HR_NONE for an operand that is not read */
  HrPart part;
} HrAccess;

typedef struct _HrInstruction HrInstruction;

typedef struct
{
  guint count;
  HrInstruction *instructions;
} HrCode;

/* Each lane of a loop has a frame in the arena, which holds the body's buffers. */
typedef struct
{
  const HrLoop *source;
  guint index;                /* among the program's loops */
  guint first_slot, end_slot; /* the body's */
  guint first_buffer, end_buffer;
  guint64 frame_bytes;
  HrCode body;
} HrLoopCode;

/* An op or a view reads @inputs and fills @outputs. A cut copies inputs[0] to outputs[0]; with
 * inputs[1], it puts the rows carried in that before them, and leaves the last ones there. A write
 * copies inputs[0] into inputs[1], or merges it by a rule, whose HrCarryOperand its inputs are. A
 * loop first lays out its @outputs. */
struct _HrInstruction
{
  HrStepKind kind;
  HrLoopCode *loop; /* if set, it is a loop and has no kind */
  guint step;
  const HrNode *node;
  guint n_inputs, n_outputs;
  HrAccess *inputs;
  guint *outputs;
  gboolean has_statistics; /* the last two outputs are a running softmax's */
  gboolean adds;           /* after its loop's first chunk, its product is added to its output */
  HrCombiner combiner;     /* of a write */
  guint scratch;           /* a buffer, or HR_NONE */
  guint64 kernel_scratch;  /* where in it the kernels' own scratch starts */
};

/* How another runtime asks its allocator for a buffer. */
typedef struct
{
  enum
  {
    HR_REQUEST_PLANNED, /* as one of a graph's tensors */
    HR_REQUEST_LOOSE,   /* by itself: scratch, or an output */
    HR_REQUEST_PIECES,  /* a piece at @step of each turn of that step's loop */
    HR_REQUEST_NONE,    /* the caller has it */
  } kind;
  guint step;
  guint64 likeness; /* see HrHabits */
  guint heir;       /* the buffer that takes it over without a request, or HR_NONE */
} HrRequest;

struct _HrProgram
{
  HrGraph *graph;
  HrNest *nest; /* NULL for a naive program */
  HrPool *pool;
  HrProgramOptions options;
  HrTarget target;
  HrCalibration calibration;
  HrRuntime runtime;
  const HrRuntimeTable *table;
  HrHabits habits;  /* of the nest's graph; not for the engine */
  GArray *requests; /* HrRequest, by buffer; likewise */

  GArray *steps, *loops, *buffers, *stays;
  GArray *slots;
  HrCode code;
  guint *outer_slots;  /* by tensor: its slot outside any loop, or HR_NONE */
  guint *node_steps;   /* by node of @graph */
  guint *tensor_stays; /* by tensor of @graph */

  guint64 peak_bytes, arena_bytes, weight_bytes, floor_bytes;
  HrPrimers primers;
  guint peak_step;
  HrSizeKind size_kind;
  HrOptimiser optimiser;
};

static inline const HrSlot *
hr_program_get_slot (const HrProgram *self, guint slot)
{
  return &g_array_index (self->slots, HrSlot, slot);
}

static inline HrBuffer *
hr_program_get_buffer (const HrProgram *self, guint buffer)
{
  return &g_array_index (self->buffers, HrBuffer, buffer);
}

/* Whether the slot is a cache that lies where its past does. */
static inline gboolean
hr_program_extends (const HrProgram *self, const HrSlot *slot)
{
  return slot->buffer != HR_NONE &&
         hr_program_get_buffer (self, slot->buffer)->extended == slot->tensor;
}

static inline HrRequest *
hr_program_get_request (const HrProgram *self, guint buffer)
{
  return &g_array_index (self->requests, HrRequest, buffer);
}

guint64 hr_program_count_bytes (const HrProgram *self, HrDtype dtype, gint64 count);

/* With @model's device, calibration and options, in the graph's order. It has a curve and times,
 * but no offsets and no arena. NULL if @plan is refused. */
HrProgram *hr_program_new_like (HrGraph *graph, const HrPlan *plan, const HrProgram *model);
/* With no steps: it only counts the bytes of tensors and of the floor, as @model does. */
HrProgram *hr_program_new_blank (const HrProgram *model);

/* Makes @outputs, which come row-major, views of @input. FALSE if the node has to compute them. */
gboolean hr_node_make_views (const HrGraph *graph, const HrNode *node, const HrView *input,
                             HrView *outputs);
/* Likewise for whole tensors, so it lays @outputs out itself. @input is NULL if there is none. */
gboolean hr_node_make_whole_views (const HrGraph *graph, const HrNode *node, const HrView *input,
                                   HrView *outputs);

typedef struct
{
  const HrTarget *target;
  guint64 scratch_bytes; /* the lowering's own and, from @kernel_start on, its kernels' */
  guint64 kernel_start;
  gboolean on_host;
  guint64 transfer_bytes;
} HrLoweringNeeds;

/* Runs @lowering with no device, to find what it needs. */
HrLoweringNeeds hr_lowering_measure (HrLowering *lowering, const HrTarget *target);
