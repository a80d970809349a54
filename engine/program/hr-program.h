/* Steps, nested loops and buffers at offsets. The curve is read off the very program that runs.
 * A program never changes once built. Its nodes and tensors are those of the graph that it was
 * given. */
#pragma once

#include "engine/devices/hr-device.h"
#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

typedef struct _HrProgram HrProgram;

/* All zeroes give the best program. */
typedef struct
{
  gboolean naive; /* file order, and every tensor in a buffer of its own; cannot be run */
  gboolean no_views;
  gboolean no_in_place;
  gboolean no_reordering;
  HrDtype precision;     /* count float32 and float64 tensors at this type's size; cannot be run */
  gboolean uncalibrated; /* estimate time from typical figures, which every machine shares */
  gboolean takes_apart;  /* count a runtime's fused attention as its parts, as the search does to
                            plan those */
  gboolean unrolls;      /* in ONNX Runtime: the loops are written out */
  gboolean no_primers;   /* see HrPrimers */
} HrProgramOptions;

typedef enum
{
  HR_STEP_OP,
  HR_STEP_VIEW,  /* an op that moves no data */
  HR_STEP_CUT,   /* copies a chunk that no view can give, out of a merged axis */
  HR_STEP_WRITE, /* writes or accumulates a chunk into a loop's output */
} HrStepKind;

/* Why a step copies data that a view could otherwise have shown. */
typedef enum
{
  HR_COPY_NONE,
  HR_COPY_LAYOUT,     /* no strides describe it, as its input lies in memory */
  HR_COPY_SMALL_PART, /* a view would keep a much larger buffer alive */
  HR_COPY_VIEWS_OFF,
  HR_COPY_DENSE,  /* the runtime has no strided views */
  HR_COPY_BLOCKS, /* into or out of the layout of the runtime's convolutions */
  HR_COPY_JOIN,   /* of a loop's pieces */
  HR_COPY_CARRY,  /* of a chunk's rows, to join those of the chunk before */
} HrCopyReason;

/* A loop's body appears once, at its largest chunk. */
typedef struct
{
  HrStepKind kind;
  guint node; /* for a cut, the reader; for a write, the producer */
  guint loop; /* the innermost one around it, or HR_NONE */
  gboolean in_place;
  gboolean rebuilt; /* or recomputed */
  gboolean backward;
  guint64 output_bytes; /* of one chunk */
  guint64 live_bytes;   /* tensor bytes alive while it runs */
  guint64 scratch_bytes;
  gboolean on_host;       /* the device lacks a kernel of it, which runs on the CPU */
  guint64 transfer_bytes; /* copied there and back for one chunk, and held there meanwhile */
  double seconds;         /* estimated, for all its chunks together */
  HrCopyReason copy_reason;
  gboolean is_fused; /* it runs within a later step's kernel */
} HrStep;

typedef struct
{
  guint region; /* its index in the plan */
  guint parent; /* or HR_NONE */
  guint first_step, last_step;
  gint64 extent, size, n_chunks;
  guint lanes;
  gboolean overwrites; /* an output takes the place of an input */
  gboolean has_halo;   /* its chunks read more than their own ranges, and so differ at the ends */
  gboolean carries;
} HrProgramLoop;

/* A stretch of the arena. Views and in-place ops put several tensors in one. */
typedef struct
{
  guint64 offset, bytes; /* in a loop with lanes, the first lane's */
  guint lanes;           /* how many copies there are, */
  guint64 lane_stride;   /* and how far apart */
  guint first_step, last_step;
  guint loop;   /* the innermost loop that it is local to, or HR_NONE */
  guint tensor; /* the first one that it holds; HR_NONE for scratch */
  guint64
      outside_bytes; /* of a weight's gradient, which has memory of its own and none of the arena */
  guint
      extended; /* the output that the input @tensor grows into here, as a cache does; or HR_NONE */
} HrBuffer;

typedef enum
{
  HR_ALIVE_READ,   /* @last_reader reads it at @last_step */
  HR_ALIVE_VIEW,   /* @last_reader reads @through, a view of it */
  HR_ALIVE_LOOP,   /* every chunk of a loop that ends at @last_step needs it */
  HR_ALIVE_OUTPUT, /* it is an output, or @through is */
  HR_ALIVE_INPUT,  /* the caller holds it */
  HR_ALIVE_REUSE,  /* the runtime keeps its buffer for a later tensor */
} HrAliveReason;

/* A tensor's stay in a buffer. */
typedef struct
{
  guint tensor;
  guint buffer;
  HrShape shape; /* a chunk's, inside a loop */
  guint64 bytes; /* with every lane's copy */
  guint first_step, last_step;
  HrAliveReason reason;
  guint last_reader; /* or HR_NONE */
  guint through;     /* or HR_NONE */
  guint saved_for;   /* made in the forward pass: a node of the backward pass that reads it, or
                        HR_NONE */
  gboolean saved_for_view; /* that node only views it */
} HrStay;

/* ONNX Runtime's arena grows by regions, and one that is too small for a later request lies idle.
 * So an export with loops may begin with two requests that only size it. The smaller comes first.
 */
typedef struct
{
  guint64 block; /* bytes, or 0: in the main graph, for the block of its memory pattern */
  guint64 loose; /* likewise in a graph of its own, for all else; the first is held meanwhile */
  guint64
      gap; /* before both: left free in that block for small tensors, to keep them out of the way */
  guint step; /* they grow with the tensors that are alive here */
} HrPrimers;

static inline gboolean
hr_primers_are_needed (const HrPrimers *self)
{
  return self->block + self->loose + self->gap > 0;
}

/* A NULL @plan gives the baseline on the CPU; @options may be NULL. Keeps a reference to @graph. */
HrProgram *hr_program_new (HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
                           GError **error);
HrProgram *hr_program_ref (HrProgram *self);
void hr_program_unref (HrProgram *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrProgram, hr_program_unref)

HrGraph *hr_program_get_graph (const HrProgram *self);
const HrTarget *hr_program_get_target (const HrProgram *self);
HrRuntime hr_program_get_runtime (const HrProgram *self);
const HrStep *hr_program_get_steps (const HrProgram *self, guint *count);
const HrProgramLoop *hr_program_get_loops (const HrProgram *self, guint *count);
const HrBuffer *hr_program_get_buffers (const HrProgram *self, guint *count);
const HrStay *hr_program_get_stays (const HrProgram *self, guint *count);

/* The most tensor bytes alive at once, and the first step where they are (HR_NONE with no steps).
 */
guint64 hr_program_get_peak_bytes (const HrProgram *self);
guint hr_program_get_peak_step (const HrProgram *self);
/* With gaps and the kernels' scratch. For another runtime, it is how far the process grows beyond
 * the loaded model in three runs, inputs and outputs included. */
guint64 hr_program_get_arena_bytes (const HrProgram *self);
/* What the arena would be larger by, if the caller held the inputs to the end. 0 on a mesh. */
guint64 hr_program_get_held_input_bytes (const HrProgram *self);
const HrPrimers *hr_program_get_primers (const HrProgram *self);
/* The arena with the runtime's memory pattern switched off. */
guint64 hr_program_get_unpatterned_bytes (const HrProgram *self);
/* The larger of all inputs and all outputs; for another runtime, both. */
guint64 hr_program_get_floor_bytes (const HrProgram *self);
/* The stored weights that the outputs need, and what is derived from them by more than a view. */
guint64 hr_program_get_weight_bytes (const HrProgram *self);
double hr_program_get_flops (const HrProgram *self);
/* The time model's estimate. */
double hr_program_get_seconds (const HrProgram *self);
/* Whether the figures are exact, an upper bound, or (with unknown sizes) a lower bound. */
HrSizeKind hr_program_get_size_kind (const HrProgram *self);
/* A whole tensor's bytes at the program's precision. */
guint64 hr_program_get_tensor_bytes (const HrProgram *self, guint tensor);

/* The first step that computes @node, which may be HR_NONE; or HR_NONE. */
guint hr_program_find_step (const HrProgram *self, guint node);
/* The stay that holds @tensor, or what it is a view of; the outermost if there are several. NULL
 * for a weight. */
const HrStay *hr_program_find_stay (const HrProgram *self, guint tensor);
/* The HrStay pointers alive at @step, largest first. Their bytes add up to its live_bytes. */
GPtrArray *hr_program_list_alive (const HrProgram *self, guint step);
