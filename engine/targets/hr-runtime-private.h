/* The tables, and what their parts share. */
#pragma once

#include "engine/chunk/hr-recompute.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"
#include "engine/targets/hr-runtime.h"

extern const HrRuntimeTable hr_onnxruntime_table, hr_pytorch_table;

/* AVX-512's. With AVX2 it is 8, which matters only for fewer channels than that. */
#define HR_ORT_CHANNEL_BLOCK 16

/* Where a node of the nest runs. */
typedef struct
{
  const HrLoop *loops[HR_MAX_DEPTH]; /* around it, outermost first */
  guint depth;
  const char *kernel; /* the op that it has become, with the nodes fused into it */
} HrNodeSeat;

typedef struct _HrStudy HrStudy;

/* A runtime's kernels for composite ops. Both are given one of the op's parts. */
typedef struct
{
  gboolean (*has) (const HrStudy *study, const HrNode *part);
  void (*find_scratch) (const HrStudy *study, const HrNode *part, double *scratch);
} HrKernels;

struct _HrStudy
{
  const HrGraph *graph;
  const HrTarget *target;
  HrHabits *habits;
  HrNodeSeat *seats; /* by node */
  const HrKernels *kernels;
  gboolean is_dense, has_loops;
};

/* hr-study.c */

/* Fills in the seats of the nodes in @block. */
void hr_study_seat (HrStudy *self, const HrBlock *block, const HrNodeSeat *around);
/* Whether @name is among @names, which have a space on each side. */
gboolean hr_is_listed (const char *names, const char *name);

/* Whether @reader gets @input's producer's very buffer: no loop or crop lies between them. */
gboolean hr_study_is_adjacent (const HrStudy *self, const HrNode *reader, guint input);
/* Makes @node, and what was fused into it, a part of @kernel. */
void hr_study_fuse (HrStudy *self, const HrNode *node, const HrNode *kernel);
guint hr_study_find_kernel (const HrStudy *self, guint node);

/* hr-composites.c */
void hr_study_composites (HrStudy *self, gboolean takes_apart);
gboolean hr_composite_stays_whole (const HrGraph *graph, const HrMember *members, guint count);
/* NULL for one that is left out. */
const HrTensor *hr_source_find_input (const HrGraph *graph, const HrSourceNode *source,
                                      guint index);

/* hr-ort-kernels.c */
extern const HrKernels hr_ort_kernels;
/* Whether the optimiser takes the node out, since it changes nothing. */
gboolean hr_study_is_idle (const HrStudy *self, const HrNode *node);
void hr_study_kernel (HrStudy *self, const HrNode *node);

/* hr-ort-fusions.c */
void hr_study_fusions (HrStudy *self, const HrNode *node);

/* hr-ort-layout.c */
gboolean hr_study_is_blocked (const HrStudy *self, const HrNode *node, guint input);
void hr_study_layout (HrStudy *self, const HrNode *node);

/* hr-ort-likeness.c */
void hr_study_likenesses (HrStudy *self);

/* hr-ort-order.c */
void hr_ort_reorder (HrNest *nest, const HrHabits *habits);
