/* Everything that is known about an op sits in one HrOpDef. Omitted fields mean the safe default.
 */
#pragma once

#include "engine/devices/hr-kernel.h"
#include "engine/graph/hr-graph.h"

typedef struct _HrInfer HrInfer;
typedef struct _HrExpansion HrExpansion;
typedef struct _HrRuleBuilder HrRuleBuilder;
typedef struct _HrSizer HrSizer;
typedef struct _HrLowering HrLowering;

/* The kind of work, for the time model and for colours. */
typedef enum
{
  HR_OP_CLASS_OTHER,
  HR_OP_CLASS_MOVE, /* rearranges, looks up or generates */
  HR_OP_CLASS_MAP,
  HR_OP_CLASS_REDUCE, /* pools too */
  HR_OP_CLASS_NORMALISE,
  HR_OP_CLASS_SOFTMAX,
  HR_OP_CLASS_PRODUCT,
  HR_OP_CLASS_CONV,
  HR_N_OP_CLASSES,
} HrOpClass;

typedef enum
{
  HR_OP_IN_PLACE =
      1 << 0, /* output 0 may be the very view of any input of its shape and element size */
  HR_OP_IN_PLACE_FIRST = 1 << 1, /* likewise, but of input 0 alone */
  HR_OP_CHEAP = 1 << 2,          /* a pass or two over its data, so worth rebuilding */
  HR_OP_ONE_PRODUCT = 1 << 3, /* with two inputs, it lowers to one matmul kernel with no addend */
  HR_OP_EXCHANGE =
      1 << 8, /* devices meet in it, so it stays outside loops and keeps its place among its kind */
} HrOpFlags;

/* How a new output's axes are ordered in memory. It is always dense. */
typedef enum
{
  HR_LAYOUT_ROW_MAJOR,
  HR_LAYOUT_LIKE_INPUT,    /* the lowering takes any order; that of the largest input is best */
  HR_LAYOUT_ROWS,          /* any order that keeps the last axis innermost */
  HR_LAYOUT_CHANNELS_LAST, /* any order; axis 1 innermost is best */
} HrLayout;

struct _HrOpDef
{
  const char *name;
  const char *domain; /* NULL for the standard one */
  HrOpClass op_class;
  HrOpFlags flags;
  HrLayout layout;
  guint falls_with; /* bit i: as input i rises, the result's values or its size may fall */
  guint min_inputs; /* so many must be there, and none of them left out */

  /* Validates the node and gives its outputs their types and shapes. */
  gboolean (*infer) (HrInfer *infer, GError **error);
  /* For a composite: adds the simpler nodes that it stands for. It needs no other rule, unless it
   * calls hr_expansion_keep(). */
  gboolean (*expand) (HrExpansion *expansion, GError **error);
  void (*axes) (HrRuleBuilder *rule);
  /* For an export, which holds at every size; see hr-sizer.h. The length of one axis of an output.
   * Without it, the axis rule gives that. */
  const HrSize *(*size) (HrSizer *sizer);
  guint32 size_inputs; /* bit i: the rules hold for any value of input i, though binding skips it */
  /* Assumes what the outputs' ranks depend on, where that is more than the inputs' ranks. */
  void (*rank) (HrSizer *sizer);
  /* Fills in an output that is a short list of integers. Without it, they are read as it runs. */
  gboolean (*elements) (HrSizer *sizer, HrSizeList elements);
  /* Without it: none for a move, and otherwise one for each element of the largest operand. */
  double (*flops) (const HrGraph *graph, const HrNode *node);
  /* Makes @out a view of @in (input 0), or returns FALSE. @out comes with the type, shape and
   * origin of a chunk of output @output, and gets its memory, offset and strides. The answer must
   * hold for smaller chunks too, so it may depend on strides but not on origins. */
  gboolean (*view) (const HrGraph *graph, const HrNode *node, guint output, const HrView *in,
                    HrView *out);
  /* Emits the kernels that compute a chunk. An op whose view never fails needs none. */
  void (*lower) (HrLowering *lowering);

  gconstpointer data; /* for rules that several ops share */
  /* Small models that exercise the axis rule, as tests/support/hr-test-graph.h reads them. Inputs
   * get seeded values: floats in [−1, 1] and integers in 0..1. Ends with NULL. */
  const char *const *examples;
};

#define HR_EXAMPLES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The newest version of the standard operator set whose semantics the table follows. */
#define HR_NEWEST_OPSET 29

/* NULL if there is none. A NULL or empty @domain is the standard one. */
const HrOpDef *hr_op_find (const char *domain, const char *name);
/* Every op, by domain and name. */
const HrOpDef *const *hr_op_list (guint *count);
/* What a node has when its op is unknown, or cannot be sized yet. It has no rule at all. */
extern const HrOpDef hr_op_opaque;

static inline gboolean
hr_op_can_run (const HrOpDef *self)
{
  return self->lower != NULL || self->view != NULL;
}
