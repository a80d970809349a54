/* The state of one binding: it adds nodes to a graph, sizing each as it comes. For hr_bind() and
 * for the ops that inline graphs. */
#pragma once

#include "engine/binder/hr-expansion.h"
#include "engine/graph/hr-graph-builder.h"

/* Whether binding can work out a tensor's value. */
typedef enum
{
  HR_KNOWN_NEVER,
  HR_KNOWN_GIVEN,  /* from values that the caller gave */
  HR_KNOWN_STATIC, /* from the weights and the sizes alone */
} HrKnown;

typedef struct
{
  HrKnown known;
  gboolean given;   /* the caller gave this very value */
  gboolean pending; /* it lies behind an assumption, so it cannot be computed yet */
  gboolean stored;  /* its size follows from a shape stored in the file, which may be out of date */
} HrFacts;

/* A rule asked for a tensor's value. */
typedef struct
{
  guint tensor;
  const char *name; /* the tensor's at the time */
  guint position;   /* how many nodes there were */
  gboolean awaited;
} HrAsk;

/* Sequences and optionals exist only while binding. A value with this bit numbers one of them. */
#define HR_LIST_BIT 0x80000000U

typedef struct
{
  GArray *items; /* values; longer lists may share it */
  guint length;
  gboolean optional;
  gboolean assumed; /* its length rests on a value that is not known yet */
  guint shadow;     /* for an export, a tensor that stands for it; or 0 */
} HrList;

typedef struct
{
  HrInferred tensor; /* of unknown type where nothing is assumed */
  HrSizeKind kind;
} HrAssumption;

#define HR_MAX_ASSUMED 4
#define HR_OPEN_LENGTH_SUFFIX ":0"

struct _HrBinder
{
  HrGraph *graph;
  HrPool *pool;
  HrModel *model;
  GHashTable *values;         /* may be NULL */
  GHashTable *dims;           /* name to HrDim */
  GHashTable *lengths;        /* name to the gint64 that was chosen, for hr_infer_assume_length() */
  GHashTable *bounds;         /* name to the largest HrShape that a person gave an inner tensor */
  GArray *facts;              /* HrFacts, by tensor */
  GArray *asks;               /* HrAsk */
  GArray *lists;              /* HrList */
  GHashTable *weights;        /* HrStored to tensor */
  GHashTable *failures;       /* node to the GError that stands if it is needed */
  const HrSourceNode *source; /* the main graph's node that is being bound */
  guint depth;                /* of expansions */
  guint speculative;          /* how many enclosing graphs may not run at all */
  guint64 work;               /* nodes and iterations so far */
  guint64 value_bytes;        /* taken by evaluated tensors */
  /* Only a graph for an export records its composites. Otherwise these are NULL. */
  const HrSize *guard;        /* of the innermost expansion so far */
  const HrSize *list_guard;   /* of all those that made sequences */
  GHashTable *elsewhere;      /* by an If's attributes: an HrGraph in which it goes the other way */
  GHashTable *former_names;   /* may be NULL; gets each part's name, by its name in a former plan */
  gboolean trains;            /* the graph will be differentiated */
  gboolean trains_in_pytorch; /* whose fused attention has a gradient of its own */
  gboolean exhausted;         /* a limit on the whole model was reached */
  gboolean waiting;           /* the last failure was for want of a value */
  HrAssumption assumptions[HR_MAX_ASSUMED];
};

/* A node to add. Everything that it points to but @inputs and @names must outlive the graph. */
typedef struct
{
  const char *name, *op_type, *domain;
  int opset;
  guint n_inputs, n_outputs, n_attrs;
  const guint *inputs;
  const char *const *names; /* of the outputs; NULL for one that is left out */
  const HrAttr *attrs;
  HrScope *scope;
} HrCall;

void hr_binder_init (HrBinder *self, HrModel *model, const HrSourceGraph *source,
                     GHashTable *values);
void hr_binder_clear (HrBinder *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrBinder, hr_binder_clear)

/* Counts work towards HR_MAX_NODES. */
gboolean hr_binder_spend (HrBinder *self, guint64 work, GError **error);
/* @outputs gets a value for each of the call's. */
gboolean hr_binder_add (HrBinder *self, const HrCall *call, guint *outputs, GError **error);
/* Adds the call as a node that cannot run, and that reads every tensor among its inputs. */
HrNode *hr_binder_add_opaque (HrBinder *self, const HrCall *call, const HrAssumption *sizes,
                              gboolean pending, guint *outputs);
HrTensor *hr_binder_add_input (HrBinder *self, const char *name, HrDtype dtype,
                               const HrShape *shape);
/* A weight is one tensor, however often its graph is inlined. */
guint hr_binder_add_stored (HrBinder *self, const char *name, const HrStored *stored);
guint hr_binder_add_constant (HrBinder *self, const char *name, HrArray *value);
void hr_binder_rename (HrBinder *self, guint tensor, const char *name);
/* By @function, or else by @def. */
gboolean hr_binder_expand (HrBinder *self, const HrCall *call, const HrOpDef *def,
                           const HrFunction *function, guint *outputs, gboolean *kept,
                           GError **error);

static inline HrFacts *
hr_binder_get_facts (const HrBinder *self, guint tensor)
{
  return &g_array_index (self->facts, HrFacts, tensor);
}

/* Takes the caller's value for a tensor, if there is one of its name, type and shape. */
void hr_binder_take_given (HrBinder *self, HrTensor *tensor);
/* Works out what can be known of a new node's outputs, and folds it if it is shape arithmetic. */
void hr_binder_fold (HrBinder *self, HrNode *node);
/* NULL unless it is known at least as well as @least. */
HrArray *hr_binder_evaluate (HrBinder *self, guint tensor, HrKnown least);
/* The same for a value that binding cannot do without. It is awaited if it is not known. */
HrArray *hr_binder_require (HrBinder *self, guint tensor, GError **error);
/* Its elements as @dtype, in the graph's pool. */
gconstpointer hr_binder_require_list (HrBinder *self, guint tensor, HrDtype dtype, guint *count,
                                      GError **error);

/* NULL for a tensor, or for HR_NONE. Adding a list invalidates the pointer. */
const HrList *hr_binder_get_list (const HrBinder *self, guint value);
/* Takes a reference to the items. */
guint hr_binder_add_list (HrBinder *self, const HrList *list);
/* The same sequence with a new shadow, which is made from those tensors. */
guint hr_binder_add_shadow (HrBinder *self, guint value, const guint *tensors, guint count);
/* A tensor itself, or a sequence's shadow. HR_NONE if there is none. */
guint hr_binder_get_shadow (const HrBinder *self, guint value);
/* Appends a value's tensors to an array of ids. */
void hr_binder_flatten (const HrBinder *self, guint value, GArray *tensors);
/* Whether a value's size, or its length, may be other than it seems. */
gboolean hr_binder_is_uncertain (const HrBinder *self, guint value);
gboolean hr_binder_is_pending (const HrBinder *self, guint value);

static inline guint
hr_list_get (const HrList *self, guint index)
{
  return g_array_index (self->items, guint, index);
}
