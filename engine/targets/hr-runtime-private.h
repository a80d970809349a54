/* The tables, and what the parts of ONNX Runtime's share. */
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
} HrSeat;

typedef struct
{
  const HrGraph *graph;
  const HrTarget *target;
  HrHabits *habits;
  HrSeat *seats; /* by node */
  gboolean has_loops;
} HrStudy;

/* Whether @name is among @names, which have a space on each side. */
gboolean hr_is_listed (const char *names, const char *name);

/* Whether @reader gets @input's producer's very buffer: no loop or crop lies between them. */
gboolean hr_study_is_adjacent (const HrStudy *self, const HrNode *reader, guint input);
/* Makes @node, and what was fused into it, a part of @kernel. */
void hr_study_fuse (HrStudy *self, const HrNode *node, const HrNode *kernel);
guint hr_study_find_kernel (const HrStudy *self, guint node);

/* hr-ort-kernels.c */
void hr_study_composites (HrStudy *self, gboolean takes_apart);
/* Whether the optimiser takes the node out, since it changes nothing. */
gboolean hr_study_is_idle (const HrStudy *self, const HrNode *node);
void hr_study_kernel (HrStudy *self, const HrNode *node);
gboolean hr_ort_keeps_whole (const HrGraph *graph, const HrMember *members, guint count);

/* hr-ort-fusions.c */
void hr_study_fusions (HrStudy *self, const HrNode *node);

/* hr-ort-layout.c */
gboolean hr_study_is_blocked (const HrStudy *self, const HrNode *node, guint input);
void hr_study_layout (HrStudy *self, const HrNode *node);

/* hr-ort-likeness.c */
void hr_study_likenesses (HrStudy *self);

/* hr-ort-order.c */
void hr_ort_reorder (HrNest *nest, const HrHabits *habits);
