/* A plan is small plain data, edited alike by a person and by the search. It names tensors, so it
 * applies at other sizes and to retrained weights. */
#pragma once

#include "engine/plan/hr-shard-plan.h"

/* The ops from the one that makes @from to the one that makes @to, in the model's order, computed
 * @size positions at a time along an axis of @to. A region whose ops lie within another's is nested
 * in it; of two with the same ops, the first is the outer. */
typedef struct
{
  char *from;
  char *to;
  int axis; /* a negative one counts from the end */
  gint64 size;
  gboolean accumulate; /* @axis is one that the last op sums over, in its first input */
  guint lanes;         /* chunks computed side by side; 0 means 1 */
  gboolean disabled;
  gboolean pinned;  /* the search keeps it, and works around it */
  gboolean carries; /* each layer keeps its last rows for the next chunk, in place of a halo */
} HrRegion;

typedef struct
{
  char *name;
  gint64 size;
} HrPlanDim;

typedef struct
{
  char *input;
  HrShape shape;
} HrPlanShape;

/* In training, the ops from the one that makes @from to the one that makes @to keep nothing of
 * their own for the backward pass, which runs them again from the range's inputs. What later ops
 * read of the range stays, unless the range is a single op. A region is always recomputed. */
typedef struct
{
  char *from;
  char *to;
  gboolean pinned; /* the search keeps it */
} HrRecompute;

typedef enum
{
  HR_LOSS_AUTOMATIC, /* a scalar output, or else the mean square of output 0 */
  HR_LOSS_MEAN_SQUARE,
  HR_LOSS_CROSS_ENTROPY,
} HrLoss;

/* Its state is only counted: no, one or two copies of the learnt weights. */
typedef enum
{
  HR_OPTIMISER_NONE,
  HR_OPTIMISER_MOMENTUM,
  HR_OPTIMISER_ADAM,
  HR_OPTIMISER_SHARDED_ADAM, /* devices that hold the same weight share its state */
} HrOptimiser;

/* Whose memory a plan is meant to save. */
typedef enum
{
  HR_RUNTIME_ENGINE,
  HR_RUNTIME_ONNXRUNTIME,
  HR_RUNTIME_PYTORCH,
  HR_N_RUNTIMES,
} HrRuntime;

/* As the plan file and the command line spell them. Each list ends with NULL. */
extern const char *const hr_loss_names[];
extern const char *const hr_optimiser_names[];
extern const char *const hr_runtime_names[];

typedef struct
{
  gboolean enabled;
  HrLoss loss;
  HrOptimiser optimiser;
  GPtrArray *frozen; /* weights and modules, by name or pattern */
  GPtrArray *only;   /* likewise; if there are any, all else is frozen */
  GPtrArray *probes; /* tensors whose gradient is an output */
} HrTraining;

/* The arrays own their strings. */
typedef struct
{
  GArray *dims;       /* HrPlanDim */
  GArray *shapes;     /* HrPlanShape */
  GPtrArray *outputs; /* tensors to compute in place of the model's outputs, by name or pattern */
  GPtrArray *dropped; /* likewise, outputs to leave out */
  GPtrArray *slices;  /* the parts of outputs to compute, as hr_slice_parse() reads them */
  GArray *regions;    /* HrRegion */
  GPtrArray *rebuilt; /* tensors that are not kept, but computed again for each loop or op that
                         reads them */
  char *device;       /* NULL for the CPU */
  guint threads;      /* 0 for every core */
  guint64 budget;     /* the arena bytes asked for, or 0 */
  HrTraining training;
  GArray *recomputed; /* HrRecompute */
  HrShardPlan sharding;
  GPtrArray *weight_inputs; /* names or patterns of the inputs that are weights */
  HrRuntime runtime;
  /* Its form. Each gives another graph with the same results. */
  gboolean gathers; /* normalisations over a whole picture gather their statistics, and then apply
                       them */
  gboolean streams; /* weights are read as they are needed; see hr_plan_streams() */
  /* Only while it is exported: the tensor, which the graph owns, whose loss is its one output. */
  const char *spelt_loss;
} HrPlan;

HrPlan *hr_plan_new (void);
HrPlan *hr_plan_dup (const HrPlan *self);
/* A copy with no regions and nothing rebuilt or recomputed: the baseline's plan. */
HrPlan *hr_plan_dup_sizes (const HrPlan *self);
/* Likewise, in the model's own form. */
HrPlan *hr_plan_dup_original (const HrPlan *self);
void hr_plan_free (HrPlan *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrPlan, hr_plan_free)

static inline gboolean
hr_plan_changes_outputs (const HrPlan *self)
{
  return self != NULL && self->outputs->len + self->dropped->len + self->slices->len > 0;
}

/* Only the engine streams, for inference on one device. */
static inline gboolean
hr_plan_can_stream (const HrPlan *self)
{
  return self->runtime == HR_RUNTIME_ENGINE && !self->training.enabled &&
         !hr_shard_plan_is_enabled (&self->sharding);
}

static inline gboolean
hr_plan_streams (const HrPlan *self)
{
  return self->streams && hr_plan_can_stream (self);
}

static inline gboolean
hr_plan_has_own_form (const HrPlan *self)
{
  return self->gathers || hr_plan_streams (self);
}

/* Makes it ask for the model's own outputs. */
void hr_plan_reset_outputs (HrPlan *self);

/* Only the engine is counted for a mesh, and only it and PyTorch for training. */
gboolean hr_plan_can_aim_at (const HrPlan *self, HrRuntime runtime);
/* Sets the runtime if it can, and otherwise the engine. */
void hr_plan_aim_at (HrPlan *self, HrRuntime runtime);
HrPlan *hr_plan_dup_for (const HrPlan *self, HrRuntime runtime);

/* These copy their arguments. */
void hr_plan_set_dim (HrPlan *self, const char *name, gint64 size);
void hr_plan_set_shape (HrPlan *self, const char *input, const HrShape *shape);
void hr_plan_add_region (HrPlan *self, const HrRegion *region);
void hr_plan_set_rebuilt (HrPlan *self, const char *tensor, gboolean rebuilt);
void hr_plan_add_recompute (HrPlan *self, const HrRecompute *range);
/* Where the plan holds each name that has a "#", as those of composite ops' parts do. */
GPtrArray *hr_plan_list_inner_names (const HrPlan *self);
/* Puts a copy of @name in a plan's list of names, or takes it out. */
void hr_names_set (GPtrArray *names, const char *name, gboolean present);
gboolean hr_names_have (GPtrArray *names, const char *name);
/* Whether @pattern, in which `*` stands for any run of characters, matches the whole of @name. */
gboolean hr_name_matches (const char *pattern, const char *name);

static inline HrRegion *
hr_plan_get_region (const HrPlan *self, guint index)
{
  return &g_array_index (self->regions, HrRegion, index);
}

static inline HrRecompute *
hr_plan_get_recompute (const HrPlan *self, guint index)
{
  return &g_array_index (self->recomputed, HrRecompute, index);
}
