#include "engine/train/hr-learning.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/graph/hr-graph-builder.h"
#include "engine/ops/hr-gradient.h"

#include <math.h>

/* So many rows tell most tensors from a mask, and all from a table of sines. */
#define FIRST_ROWS 4
/* What masks add to a score: in a few models the first, and in most less than the second. */
#define MILD_PENALTY (-100)
#define PENALTY (-9000)

/* How the loss depends on a tensor, past the ops that only move or convert it. */
enum
{
  USE_ANGLE = 1 << 0,  /* through a sine or a cosine */
  USE_SCORES = 1 << 1, /* through element-wise ops and a softmax */
  USE_FACTOR = 1 << 2, /* it multiplies element by element */
  USE_TERM = 1 << 3,   /* through any other element-wise op */
  USE_LAYER = 1 << 4,  /* through a product, a normalisation or the like */
};

static const struct
{
  const char *name, *reason;
} learnings[] = {
  [HR_LEARNING_TRAINED] = { "trained" },
  [HR_LEARNING_FROZEN] = { "frozen", N_ ("it is frozen") },
  [HR_LEARNING_BUFFER] = { "buffer", N_ ("the file says that it is no parameter") },
  [HR_LEARNING_CONSTANT] = { "constant", N_ ("it is a constant") },
  [HR_LEARNING_MASK] = { "mask", N_ ("it is a mask") },
  [HR_LEARNING_SINE] = { "sine", N_ ("it feeds only sines, or is a table of them") },
  [HR_LEARNING_NO_SLOPE] = { "no-gradient", N_ ("no gradient reaches it") },
};

const char *
hr_learning_get_name (HrLearning learning)
{
  return learnings[learning].name;
}

const char *
hr_learning_get_reason (HrLearning learning)
{
  return _ (learnings[learning].reason);
}

static gboolean
is_product (const HrNode *node)
{
  return node->def->op_class == HR_OP_CLASS_PRODUCT || node->def->op_class == HR_OP_CLASS_CONV;
}

/* An outer product, as of positions and frequencies, sums nothing. */
static gboolean
sums_products (const HrGraph *graph, guint id)
{
  const HrTensor *tensor = hr_graph_get_tensor (graph, id);
  const HrNode *node =
      tensor->producer != HR_NONE ? hr_graph_get_node (graph, tensor->producer) : NULL;

  return node != NULL && is_product (node) &&
         node->flops > 2 * (double) hr_shape_get_count (&tensor->shape);
}

static guint8
pass_through_map (const HrGraph *graph, const HrNode *node, guint8 uses)
{
  gboolean scales = hr_op_means (node->def, HR_MEANS_PRODUCT);
  guint8 kept = USE_ANGLE | USE_SCORES;
  guint n_arrays = 0;

  for (guint i = 0; i < node->n_inputs; i++)
    if (hr_node_reads (node, i) &&
        hr_shape_get_count (&hr_node_get_input (graph, node, i)->shape) > 1)
      n_arrays++;
  if (n_arrays <= 1)
    return uses;
  /* A product and its bias are a layer, whose activation may be a sine. */
  for (guint i = 0; i < node->n_inputs && !scales; i++)
    if (hr_node_reads (node, i) && sums_products (graph, node->inputs[i]))
      kept = USE_SCORES;
  return (uses & kept) | (!(uses & ~kept) ? 0 : scales ? USE_FACTOR : USE_TERM);
}

/* The uses that a node's inputs get from those of its outputs. */
static guint8
pass_uses (const HrGraph *graph, const HrNode *node, guint8 uses)
{
  HrGradientFlags flags = node->def->gradient.flags;

  if (flags & HR_RULE_WAVE)
    return USE_ANGLE;
  switch (node->def->op_class)
    {
    case HR_OP_CLASS_MOVE:
      return uses;
    case HR_OP_CLASS_MAP:
      return flags & HR_RULE_STATISTICS ? USE_LAYER : pass_through_map (graph, node, uses);
    case HR_OP_CLASS_SOFTMAX:
      return USE_SCORES;
    default:
      return uses == USE_ANGLE && is_product (node) && hr_node_get_input (graph, node, 2) == NULL
                 ? USE_ANGLE
                 : USE_LAYER;
    }
}

/* By tensor. */
static guint8 *
find_uses (const HrGraph *graph, guint loss)
{
  guint8 *uses = g_new0 (guint8, hr_graph_get_n_tensors (graph));

  uses[loss] = USE_LAYER;
  for (guint id = hr_graph_get_n_nodes (graph); id-- > 0;)
    {
      const HrNode *node = hr_graph_get_node (graph, id);
      guint8 passed = 0;

      for (guint i = 0; i < node->n_outputs; i++)
        {
          const HrTensor *output = hr_node_get_output (graph, node, i);

          if (output != NULL && hr_dtype_is_float (output->dtype) && uses[output->id] != 0)
            passed |= output->is_wave ? USE_ANGLE : uses[output->id];
        }
      passed = passed != 0 ? pass_uses (graph, node, passed) : 0;
      for (guint i = 0; passed != 0 && i < node->n_inputs; i++)
        if (hr_node_reads (node, i))
          /* What is projected on frequencies may itself be learnt. */
          uses[node->inputs[i]] |= is_product (node) && sums_products (graph, node->outputs[0]) &&
                                           hr_node_get_input (graph, node, i)->from_inputs
                                       ? USE_LAYER
                                       : passed;
    }
  return uses;
}

static int
find_row_axis (const HrShape *shape)
{
  int axis = 0;

  while (axis < shape->rank - 1 && shape->dims[axis] == 1)
    axis++;
  return axis;
}

/* Those or more; NULL if the values are absent. */
static HrArray *
load_first_rows (const HrStored *stored)
{
  const gint64 start[HR_MAX_RANK] = { 0 };
  HrShape shape = stored->shape;
  int axis = find_row_axis (&shape);

  if (axis == shape.rank - 1 || shape.dims[axis] <= FIRST_ROWS || !hr_stored_is_raw (stored))
    return hr_stored_load (stored, NULL);
  shape.dims[axis] = FIRST_ROWS;
  return hr_stored_load_part (stored, start, &shape, NULL);
}

/* In a table of positions or of rotations, the first column has a frequency of 1. */
static gboolean
holds_waves (const HrArray *table)
{
  int axis = find_row_axis (&table->shape);
  gint64 width = hr_shape_get_product (&table->shape, axis + 1, table->shape.rank);
  double tolerance = hr_dtype_get_bits (table->dtype) < 32 ? 5e-3 : 1e-3;
  gboolean sines = table->shape.dims[axis] >= FIRST_ROWS && width > 1, cosines = sines;

  for (int row = 0; row < FIRST_ROWS && (sines || cosines); row++)
    {
      double value = hr_scalar_get_real (table->dtype, table->data, row * width);

      sines &= fabs (value - sin (row)) < tolerance;
      cosines &= fabs (value - cos (row)) < tolerance;
    }
  return sines || cosines;
}

typedef enum
{
  VALUES_VARIED,
  VALUES_EQUAL,
  VALUES_SWITCHES, /* zeroes, and either ones or one penalty */
  VALUES_PENALTY,  /* some are so low that they shut a position out */
} Values;

static Values
survey (const HrArray *array)
{
  gboolean has_zero = FALSE, varied = FALSE;
  double other = 0;

  for (gint64 i = 0, count = hr_shape_get_count (&array->shape); i < count; i++)
    {
      double value = hr_scalar_get_real (array->dtype, array->data, i);

      if (value <= PENALTY)
        return VALUES_PENALTY;
      has_zero |= value == 0;
      varied |= value != 0 && other != 0 && value != other;
      other = value != 0 ? value : other;
    }
  if (varied || !has_zero || other == 0)
    return varied ? VALUES_VARIED : VALUES_EQUAL;
  return other == 1 || other <= MILD_PENALTY ? VALUES_SWITCHES : VALUES_VARIED;
}

static gboolean
holds_mask (const HrStored *stored, const HrArray *first_rows, guint8 uses)
{
  Values values = survey (first_rows);
  g_autoptr (HrArray) whole = NULL;

  /* A bias may start as zeroes and ones. */
  if (values == VALUES_PENALTY || uses & USE_TERM)
    return values == VALUES_PENALTY;
  if (values != VALUES_VARIED && !hr_shape_equal (&first_rows->shape, &stored->shape) &&
      (whole = hr_stored_load (stored, NULL)) != NULL)
    values = survey (whole);
  return values >= VALUES_SWITCHES;
}

/* A learnt bias of the scores differs from head to head. */
static gboolean
is_one_square (const HrShape *shape)
{
  int axis = find_row_axis (shape);

  return axis == shape->rank - 2 && shape->dims[axis] == shape->dims[axis + 1];
}

/* For a weight of which the file says nothing. */
static HrLearning
judge (const HrTensor *weight, guint8 uses)
{
  g_autoptr (HrArray) first_rows = NULL;

  if (uses == USE_ANGLE)
    return HR_LEARNING_SINE;
  if (uses == 0 || uses & USE_LAYER)
    return HR_LEARNING_TRAINED;
  /* The values of an input change from run to run, and what is trained must not. */
  first_rows = weight->is_marked ? NULL : load_first_rows (weight->stored);
  if (first_rows == NULL)
    return uses == USE_SCORES && is_one_square (&weight->shape) ? HR_LEARNING_MASK
                                                                : HR_LEARNING_TRAINED;
  if (holds_waves (first_rows))
    return HR_LEARNING_SINE;
  return holds_mask (weight->stored, first_rows, uses) ? HR_LEARNING_MASK : HR_LEARNING_TRAINED;
}

static gboolean
is_real_weight (const HrTensor *tensor)
{
  return tensor->kind == HR_TENSOR_WEIGHT && hr_dtype_is_float (tensor->dtype) &&
         hr_dtype_get_bits (tensor->dtype) >= 16;
}

/* A few converters keep all the weights in Constant nodes. In other files those hold none. */
static gboolean
has_initialised_weights (const HrGraph *graph, const guint8 *uses)
{
  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (is_real_weight (tensor) && tensor->producer == HR_NONE && uses[id] != 0 &&
          hr_shape_get_count (&tensor->shape) > 1)
        return TRUE;
    }
  return FALSE;
}

void
hr_graph_choose_parameters (HrGraph *graph, guint loss)
{
  g_autofree guint8 *uses = find_uses (graph, loss);
  gboolean nodes_are_constants = has_initialised_weights (graph, uses);
  const HrSourceGraph *source = hr_graph_get_source (graph);
  guint n_inputs = 0;

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      HrTensor *tensor = hr_graph_edit_tensor (graph, id);
      HrOrigin origin = tensor->stored != NULL ? tensor->stored->origin : HR_ORIGIN_UNKNOWN;

      /* The model's inputs are in its order. */
      if (n_inputs < source->n_inputs && (tensor->kind == HR_TENSOR_INPUT || tensor->is_marked))
        origin = source->inputs[n_inputs++].origin;
      if (!is_real_weight (tensor))
        continue;
      if (origin == HR_ORIGIN_PARAMETER)
        tensor->learning = HR_LEARNING_TRAINED;
      else if (origin == HR_ORIGIN_FROZEN)
        tensor->learning = HR_LEARNING_FROZEN;
      else if (origin == HR_ORIGIN_FIXED)
        tensor->learning = HR_LEARNING_BUFFER;
      else if (tensor->shape.rank == 0 || (tensor->producer != HR_NONE && nodes_are_constants))
        tensor->learning = HR_LEARNING_CONSTANT;
      else
        tensor->learning = judge (tensor, uses[id]);
    }
}

static int
compare_bytes_falling (gconstpointer a, gconstpointer b)
{
  guint64 left = hr_tensor_get_bytes (*(const HrTensor *const *) a),
          right = hr_tensor_get_bytes (*(const HrTensor *const *) b);

  return (left < right) - (left > right);
}

GPtrArray *
hr_graph_list_learning (const HrGraph *graph, gboolean trained)
{
  GPtrArray *list = g_ptr_array_new ();

  for (guint id = 0; id < hr_graph_get_n_tensors (graph); id++)
    {
      const HrTensor *tensor = hr_graph_get_tensor (graph, id);

      if (trained ? tensor->learning == HR_LEARNING_TRAINED
                  : tensor->learning == HR_LEARNING_FROZEN ||
                        (tensor->learning > HR_LEARNING_FROZEN && tensor->shape.rank > 0))
        g_ptr_array_add (list, (gpointer) tensor);
    }
  g_ptr_array_sort (list, compare_bytes_falling);
  return list;
}
