/* A model at given sizes: every tensor has a type and a shape. A graph never changes once built,
 * so threads share it freely. Nodes and tensors are plain records that live as long as it does. */
#pragma once

#include "engine/base/hr-pool.h"
#include "engine/graph/hr-axis-rule.h"
#include "engine/graph/hr-model.h"
#include "engine/sizes/hr-size.h"

/* No node, tensor, step or buffer. */
#define HR_NONE G_MAXUINT

typedef struct _HrGraph HrGraph;
typedef struct _HrOpDef HrOpDef;
typedef struct _HrComposite HrComposite;
typedef struct _HrDeviceShare HrDeviceShare;

typedef enum
{
  HR_TENSOR_ACTIVATION,
  HR_TENSOR_INPUT,
  HR_TENSOR_WEIGHT,   /* stored in the model, or an input that the plan marks */
  HR_TENSOR_DERIVED,  /* made from weights alone, once, by a HR_NODE_WEIGHTS node */
  HR_TENSOR_CONSTANT, /* evaluated while binding, by a HR_NODE_FOLDED node */
} HrTensorKind;

typedef enum
{
  HR_SIZE_EXACT,
  HR_SIZE_AT_MOST, /* it depends on the data */
  HR_SIZE_UNKNOWN, /* it lies behind an op that cannot be sized; the shape is a stand-in */
} HrSizeKind;

/* Whether training gives a weight a gradient, or why it does not. */
typedef enum
{
  HR_LEARNING_NONE, /* it is no floating-point weight that a training graph reads */
  HR_LEARNING_TRAINED,
  HR_LEARNING_FROZEN,
  HR_LEARNING_BUFFER, /* the file says so */
  HR_LEARNING_CONSTANT,
  HR_LEARNING_MASK,
  HR_LEARNING_SINE,
  HR_LEARNING_NO_SLOPE, /* it feeds only indices, conditions or running statistics */
} HrLearning;

typedef struct
{
  guint id;
  const char *name; /* unique, except that a rebuilt copy has its original's */
  HrTensorKind kind;
  HrDtype dtype;
  HrShape shape;
  HrSizeKind size_kind;
  gboolean from_inputs; /* it depends on the inputs' values or shapes */
  gboolean is_output;
  guint producer; /* or HR_NONE; in a device's graph, also for an input that it does not load */
  guint n_readers;
  const guint *readers;   /* the HR_NODE_DATA nodes that read its data, rising, each once */
  const HrStored *stored; /* for a weight */
  HrArray *value;         /* for a constant; for another tensor, if binding had to know it */
  const HrSize *const
      *elements;           /* for a constant that a composite op made of its operands' sizes */
  guint original;          /* what a rebuilt copy stands for; otherwise its own id */
  const char *gradient_of; /* for an output of a training graph: whose gradient it is; else NULL */
  gboolean outside_arena;  /* a weight's gradient */
  HrLearning learning;
  guint8 is_marked; /* a weight that is an input in the file, though not among the graph's */
  guint8
      is_streamed; /* a weight, or what is derived from one, that each run reads or derives anew */
  guint8 is_wave;  /* the op that reads it takes it for sines or cosines */
} HrTensor;

typedef enum
{
  HR_NODE_DATA,    /* a step of the program */
  HR_NODE_WEIGHTS, /* runs once, before the program */
  HR_NODE_FOLDED,  /* shape arithmetic or a constant */
  HR_NODE_DEAD,    /* no output needs it */
} HrNodeRole;

typedef struct
{
  guint id; /* ids are in dependency order, and follow the source's */
  const char *name;
  const char *op_type;
  const char *module;
  const HrOpDef *def;   /* never NULL: an unknown op has one with no lowering */
  const HrOpDef *entry; /* its op's, even while @def is the opaque one; NULL for an unknown op */
  HrNodeRole role;
  int opset;
  const HrSourceNode *source;   /* the node of the main source graph that it is, or is a part of */
  gboolean expanded;            /* it is only a part of @source */
  const HrComposite *composite; /* the innermost that it is a part of, if the graph records them */
  guint n_inputs, n_outputs, n_attrs;
  const guint *inputs; /* tensors; HR_NONE for one that is left out */
  const guint *outputs;
  const HrAttr *attrs;
  guint32 shape_inputs;   /* bit i: input i mattered only while binding, and its data is not read */
  gconstpointer params;   /* what the op's shape rule worked out, for its other rules */
  const HrAxisRule *rule; /* NULL if it cannot be split at all */
  double flops;
  const char *refusal; /* why a known op cannot run in this form; may be NULL */
  /* Ids in the bound graph, from which this one may be derived. They differ in a rebuilt copy. */
  guint original; /* the node that it is, or is a copy of */
  guint position; /* the node that it is, or was copied for */
  guint forward;  /* for a backward node: the node that it differentiates */
} HrNode;

/* A branch, or a loop's body, bound once for any turn. */
typedef struct
{
  guint first_start, first_node, end_node; /* the nodes before the first make the starts */
  guint n_inputs, n_outputs;
  /* Tensors. The inputs are copies whose sizes and values are only examples. A loop's are the turn,
   * the condition and the carried values. Its outputs are the condition, those values and the
   * scanned ones. */
  const guint *inputs, *outputs;
  /* For a loop: the count and the first condition, either of which may be HR_NONE, the first
   * carried values, and what each scanned output is after no turn. */
  const guint *starts;
} HrBody;

/* A composite op, a function or control flow, which binding wrote out as parts. */
struct _HrComposite
{
  const HrComposite *parent;
  HrNode call; /* its op, attributes and operands, among which a sequence is its shadow */
  /* What the sizes and values that it read must meet, for it to be these very parts. */
  const HrSize *guard;
  /* Control flow also has its bodies beside the parts, for any sizes.
   * An If's are "else" and "then". If it is undecided, those are its parts. */
  guint n_bodies;
  HrBody bodies[2];
  gboolean is_undecided;
  /* It takes or gives sequences, and each has a *shadow*: a tensor that is never computed, but
   * names the sequence for a writer that makes the call itself. */
  gboolean is_on_sequences;
};

/* What a dimension counts, by its name and place. */
typedef enum
{
  HR_DIM_BATCH,
  HR_DIM_CHANNELS,
  HR_DIM_SIDE,
  HR_DIM_LATENT_SIDE, /* of a picture that an encoder has shrunk, and given more channels */
  HR_DIM_LENGTH,
  HR_DIM_SAMPLES,
  HR_DIM_PAST,  /* the tokens in a key-value cache */
  HR_DIM_TOTAL, /* those and the new ones */
} HrDimRole;

/* A dimension that the inputs leave open. */
typedef struct
{
  const char *name; /* the file's, or "INPUT:AXIS" for an unnamed one */
  gint64 size;
  gboolean is_default; /* nobody chose the size */
  gboolean is_unknown; /* and it depends on the data, so the default is only a lower bound */
  HrDimRole role;
} HrDim;

/* What a training graph has besides. Nodes are those of the bound graph. Its outputs are the loss,
 * the weights' gradients and then the probes'. */
typedef struct
{
  guint first_loss, first_backward; /* nodes */
  guint n_gradients;                /* of weights */
  /* How often a gradient rule was in the cache: without shapes, and with them. */
  guint formula_hits, formula_misses, specialised_hits, specialised_misses;
} HrTrainingInfo;

HrGraph *hr_graph_ref (HrGraph *self);
void hr_graph_unref (HrGraph *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrGraph, hr_graph_unref)

HrModel *hr_graph_get_model (const HrGraph *self);
/* The model's graph, with the nodes that slice its outputs. */
const HrSourceGraph *hr_graph_get_source (const HrGraph *self);
/* Of the sizes in its records. */
HrAlgebra *hr_graph_get_algebra (const HrGraph *self);
guint hr_graph_get_n_nodes (const HrGraph *self);
const HrNode *hr_graph_get_node (const HrGraph *self, guint id);
guint hr_graph_get_n_tensors (const HrGraph *self);
const HrTensor *hr_graph_get_tensor (const HrGraph *self, guint id);
/* NULL if there is none. Never a rebuilt copy. */
const HrTensor *hr_graph_find_tensor (const HrGraph *self, const char *name);
const guint *hr_graph_get_inputs (const HrGraph *self, guint *count);
const guint *hr_graph_get_outputs (const HrGraph *self, guint *count);
const HrDim *hr_graph_get_dims (const HrGraph *self, guint *count);
/* The names of tensors whose values decide a shape or a branch, and were not known while binding.
 * Each can be computed. Until they are given, the graph rests on assumptions and cannot run. */
const char *const *hr_graph_get_awaited (const HrGraph *self, guint *count);

/* NULL unless it is one device's part of a sharded graph. */
const HrDeviceShare *hr_graph_get_share (const HrGraph *self);
/* NULL unless it has a backward pass. */
const HrTrainingInfo *hr_graph_get_training (const HrGraph *self);

/* Whether the node runs in the backward pass, as a forward op that is recomputed does. */
static inline gboolean
hr_node_is_backward (const HrNode *self, const HrGraph *graph)
{
  return hr_graph_get_training (graph) != NULL &&
         self->position >= hr_graph_get_training (graph)->first_backward;
}

guint64 hr_tensor_get_bytes (const HrTensor *self);

/* Whether it takes room in the arena. */
static inline gboolean
hr_tensor_is_transient (const HrTensor *self)
{
  return self->kind == HR_TENSOR_ACTIVATION || self->kind == HR_TENSOR_INPUT;
}

/* Whether running the node reads the data of input @index. */
static inline gboolean
hr_node_reads (const HrNode *self, guint index)
{
  return self->inputs[index] != HR_NONE && !(index < 32 && (self->shape_inputs >> index & 1));
}

/* For sorting and searching arrays of nodes' or tensors' ids. */
static inline int
hr_compare_ids (gconstpointer a, gconstpointer b)
{
  return (*(const guint *) a > *(const guint *) b) - (*(const guint *) a < *(const guint *) b);
}
