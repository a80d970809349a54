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
typedef struct _HrGradient HrGradient;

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
  HR_OP_READS_FILE = 1 << 4,  /* its params are an HrFileRead */
  HR_OP_FOREIGN = 1 << 5,     /* only PyTorch can run it; see hr-ops-foreign.c */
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

/* What the result is of the inputs, for those that follow values through a graph. */
typedef enum
{
  HR_MEANS_OTHER,
  HR_MEANS_CONSTANT, /* plans' fingerprints pass over these two, so no other op may take them */
  HR_MEANS_COPY,
  HR_MEANS_CONVERSION,
  HR_MEANS_ORDER,   /* it only compares its inputs */
  HR_MEANS_MODULAR, /* it, and each below, gives the same bits for signed integers as unsigned */
  HR_MEANS_PRODUCT,
  HR_MEANS_DIFFERENCE,
  HR_MEANS_CHOICE,
} HrOpMeaning;

/* What an input is, so that a stand-in for it keeps results in range. The later one decides. */
typedef enum
{
  HR_NEED_NONE, /* the op's class tells */
  HR_NEED_OFFSET,
  HR_NEED_TABLE,
  HR_NEED_SCALE,
  HR_NEED_FACTOR, /* of a product or a convolution */
  HR_NEED_POSITIVE,
  HR_NEED_QUANTUM, /* the step of a quantised tensor */
  HR_NEED_INDEX,   /* into input 0 */
  HR_NEED_TUPLES,  /* of those, along the last axis */
  HR_NEED_MASK,    /* also what becomes an index only after arithmetic, for which 1 is safest */
} HrNeed;

#define HR_MAX_NEEDS 5

typedef enum
{
  HR_RULE_ADDS = 1 << 0,         /* input 0's result includes @so_far */
  HR_RULE_MANY_OUTPUTS = 1 << 1, /* it takes the gradients of every output, not only the first */
  HR_RULE_STATISTICS = 1 << 2,   /* inputs 3 and 4 are not learnt where they are stored */
  HR_RULE_WIDE = 1 << 3,         /* it squares or sums, so narrow floats are widened for it */
  HR_RULE_WAVE = 1 << 4,         /* its input is an angle */
} HrGradientFlags;

typedef struct _HrGradientRule HrGradientRule;

struct _HrGradientRule
{
  const char *formula; /* see hr-formula.h; results are fitted to the inputs' shapes and types */
  /* For what depends on shapes. Gives the gradient of @input. */
  guint (*own) (HrGradient *self, guint input);
  HrGradientFlags flags;
  /* For where the model selects from the output, as it does to replace the NaN of a masked row. */
  const HrGradientRule *guarded;
};

/* What an export must do so that the op itself computes a chunk. */
typedef enum
{
  /* Nothing. It is refused if the op is cut through a window or by position, or if it moves data by
   * an input that only binding reads, which may hold the axis's length. */
  HR_CHUNKED_IF_PLAIN,
  HR_CHUNKED_AS_IT_IS, /* those inputs say nothing of an axis that can be cut */
  HR_CHUNKED_AS_PARTS, /* a composite that wants only the type of input 1, which may never be whole
                        */
  HR_CHUNKED_FROM_WHOLE,    /* it is so small that it is computed once, and then cut */
  HR_CHUNKED_BY_RESHAPE,    /* it is written as a Reshape to the chunk's shape */
  HR_CHUNKED_BY_SHAPE,      /* its last input becomes that shape */
  HR_CHUNKED_BY_REPEATS,    /* input 1 says how often each axis is repeated */
  HR_CHUNKED_BY_DIAGONAL,   /* input 1 moves with the chunk */
  HR_CHUNKED_BY_SLICE,      /* see hr_sizer_get_slice() */
  HR_CHUNKED_BY_PADDING,    /* see hr_sizer_get_padding() */
  HR_CHUNKED_BY_JOINING,    /* each input gives what falls in the chunk */
  HR_CHUNKED_BY_SLIDING,    /* it is given an aligned part with a halo, and its result is cropped */
  HR_CHUNKED_BY_SPREADING,  /* likewise, for a transposed convolution */
  HR_CHUNKED_BY_RESAMPLING, /* likewise, or as a product; see hr_node_get_scale() */
} HrChunking;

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
  HrChunking chunking;
  /* Without it: none for a move, and otherwise one for each element of the largest operand. */
  double (*flops) (const HrGraph *graph, const HrNode *node);
  /* Makes @out a view of @in (input 0), or returns FALSE. @out comes with the type, shape and
   * origin of a chunk of output @output, and gets its memory, offset and strides. The answer must
   * hold for smaller chunks too, so it may depend on strides but not on origins. */
  gboolean (*view) (const HrGraph *graph, const HrNode *node, guint output, const HrView *in,
                    HrView *out);
  /* Emits the kernels that compute a chunk. An op whose view never fails needs none. */
  void (*lower) (HrLowering *lowering);

  HrGradientRule gradient; /* see hr-gradient.h */
  /* A PyTorch expression; see hr-torch-ops.c. Where there is none that fits the node, the function
   * of the op's name in the export's helpers/ serves. */
  const char *torch;
  HrNeed needs[HR_MAX_NEEDS]; /* by input */
  HrOpMeaning meaning;

  gconstpointer data; /* for rules that several ops share */
  /* Small models that exercise the axis rule, as tests/support/hr-test-graph.h reads them. Inputs
   * get seeded values: floats in [−1, 1] and integers in 0..1. Ends with NULL. */
  const char *const *examples;
};

#define HR_COMPOSITE(op_name, inputs, rule)                                                        \
  .name = (op_name), .min_inputs = (inputs), .expand = (rule)
#define HR_GRADIENT(...) .gradient = { __VA_ARGS__ }
#define HR_NEEDS(...) .needs = { __VA_ARGS__ }
#define HR_EXAMPLES(...) .examples = ((const char *const[]){ __VA_ARGS__, NULL })

/* The newest version of the standard operator set whose semantics the table follows. */
#define HR_NEWEST_OPSET 29

/* NULL if there is none. A NULL or empty @domain is the standard one. */
const HrOpDef *hr_op_find (const char *domain, const char *name);
/* Every op, by domain and name. */
const HrOpDef *const *hr_op_list (guint *count);
/* What a node has when its op is unknown, or cannot be sized yet. It has no rule at all. */
extern const HrOpDef hr_op_opaque;

/* @self may be NULL. */
static inline gboolean
hr_op_means (const HrOpDef *self, HrOpMeaning meaning)
{
  return self != NULL && self->meaning == meaning;
}

static inline gboolean
hr_op_can_run (const HrOpDef *self)
{
  return self->lower != NULL || self->view != NULL;
}
