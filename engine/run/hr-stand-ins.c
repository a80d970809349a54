#include "engine/run/hr-stand-ins.h"

#include "engine/base/hr-error.h"
#include "engine/base/hr-scalar.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"

#include <math.h>

#define SQRT_3 1.7320508 /* the half-width of a uniform distribution with a variance of 1 */
#define MAX_VISITS 4096  /* tensors followed from one start */
#define FEW_ELEMENTS 8   /* an input this small holds settings, such as scales or a time step */

struct _HrStandIns
{
  const HrGraph *graph;
  GArray **uses; /* Use, by tensor; NULL where there is none */
};

typedef struct
{
  const HrNode *node;
  guint operand;
} Use;

typedef struct
{
  HrNeed role;
  double fan_in;
  gint64 limit; /* of an index */
} Need;

HrStandIns *
hr_stand_ins_new (const HrGraph *graph)
{
  HrStandIns *self = g_new0 (HrStandIns, 1);

  self->graph = graph;
  self->uses = g_new0 (GArray *, hr_graph_get_n_tensors (graph));
  for (guint id = 0; id < hr_graph_get_n_nodes (graph); id++)
    {
      const HrNode *node = hr_graph_get_node (graph, id);

      for (guint i = 0; node->role != HR_NODE_DEAD && i < node->n_inputs; i++)
        if (hr_node_reads (node, i))
          {
            GArray **uses = &self->uses[node->inputs[i]];
            Use use = { node, i };

            if (*uses == NULL)
              *uses = g_array_new (FALSE, FALSE, sizeof (Use));
            g_array_append_val (*uses, use);
          }
    }
  return self;
}

void
hr_stand_ins_free (HrStandIns *self)
{
  for (guint i = 0; i < hr_graph_get_n_tensors (self->graph); i++)
    g_clear_pointer (&self->uses[i], g_array_unref);
  g_free (self->uses);
  g_free (self);
}

/* How many positions the indices in a node's second input may address. */
static gint64
get_index_limit (const HrStandIns *self, const HrNode *node, gboolean takes_tuples)
{
  const HrShape *data = &hr_graph_get_tensor (self->graph, node->inputs[0])->shape;
  const HrShape *indices = &hr_graph_get_tensor (self->graph, node->inputs[1])->shape;
  gint64 n_axes = takes_tuples && indices->rank > 0 ? indices->dims[indices->rank - 1] : 1;
  gint64 first = 0, limit = HR_MAX_ELEMENTS;

  for (guint i = 0; i < node->n_attrs; i++)
    if (node->attrs[i].type == HR_ATTR_INT && (g_str_has_suffix (node->attrs[i].name, "axis") ||
                                               g_str_equal (node->attrs[i].name, "batch_dims")))
      first = node->attrs[i].ints[0] + (node->attrs[i].ints[0] < 0 ? data->rank : 0);
  for (gint64 axis = MAX (first, 0); axis < data->rank && axis - first < n_axes; axis++)
    limit = MIN (limit, data->dims[axis]);
  return limit;
}

/* 1 − x and x − 1 turn a mask into a bias, as a cast to bool turns it into a condition. */
static gboolean
reads_a_mask (const HrStandIns *self, const Use *use, const HrTensor *output)
{
  const HrTensor *other = hr_node_get_input (self->graph, use->node, use->operand == 0);
  g_autoptr (HrArray) value = NULL;

  if (hr_op_means (use->node->entry, HR_MEANS_CONVERSION))
    return output->dtype == HR_BOOL;
  if (!hr_op_means (use->node->entry, HR_MEANS_DIFFERENCE) || other == NULL ||
      hr_shape_get_count (&other->shape) != 1)
    return FALSE;
  if (other->value != NULL)
    value = hr_array_ref (other->value);
  else if (other->stored != NULL)
    value = hr_stored_load (other->stored, NULL);
  return value != NULL && hr_scalar_get_real (value->dtype, value->data, 0) == 1;
}

static Need
get_need (const HrStandIns *self, const Use *use, const HrTensor *output)
{
  const HrNode *node = use->node;
  HrOpClass op_class = node->def->op_class;
  HrNeed role = node->entry != NULL && use->operand < HR_MAX_NEEDS
                    ? node->entry->needs[use->operand]
                    : HR_NEED_NONE;

  if (role == HR_NEED_INDEX || role == HR_NEED_TUPLES)
    return (Need){ HR_NEED_INDEX, .limit = get_index_limit (self, node, role == HR_NEED_TUPLES) };
  if (role != HR_NEED_NONE)
    return (Need){ role };
  if ((op_class == HR_OP_CLASS_PRODUCT || op_class == HR_OP_CLASS_CONV) && use->operand < 2)
    return (Need){ HR_NEED_FACTOR,
                   node->flops / 2 / (double) MAX (hr_shape_get_count (&output->shape), 1) };
  if (op_class == HR_OP_CLASS_NORMALISE && use->operand == 1)
    return (Need){ HR_NEED_SCALE };
  return (Need){ HR_NEED_NONE };
}

static gboolean
is_integer (HrDtype dtype)
{
  return dtype != HR_BOOL && !hr_dtype_is_float (dtype);
}

typedef struct
{
  const HrTensor *tensor;
  gboolean changed; /* by arithmetic, on the way from the start */
} Visit;

/* Follows a tensor through the ops that only move it, and an integer through arithmetic too. */
static Need
find_need (const HrStandIns *self, const HrTensor *start)
{
  g_autoptr (GArray) queue = g_array_new (FALSE, FALSE, sizeof (Visit));
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  gboolean is_float_input = start->kind == HR_TENSOR_INPUT && hr_dtype_is_float (start->dtype);
  Need total = { HR_NEED_NONE, 1, HR_MAX_ELEMENTS };

  g_array_append_vals (queue, &(Visit){ start }, 1);
  for (guint next = 0; next < queue->len && next < MAX_VISITS; next++)
    {
      Visit visit = g_array_index (queue, Visit, next);
      const GArray *uses = self->uses[visit.tensor->id];

      for (guint i = 0; uses != NULL && i < uses->len; i++)
        {
          const Use *use = &g_array_index (uses, Use, i);
          const HrNode *node = use->node;
          const HrTensor *output = hr_node_get_output (self->graph, node, 0);
          gboolean moves = node->def->op_class == HR_OP_CLASS_MOVE ||
                           hr_op_means (node->entry, HR_MEANS_CONVERSION);
          Need need;

          if (output == NULL)
            continue;
          need = get_need (self, use, output);
          if ((is_float_input && reads_a_mask (self, use, output)) ||
              (need.role == HR_NEED_INDEX && visit.changed))
            need.role = HR_NEED_MASK;
          if (need.role == HR_NEED_INDEX)
            total.limit = MIN (total.limit, need.limit);
          total.role = MAX (total.role, need.role);
          total.fan_in = MAX (total.fan_in, need.fan_in);
          if (need.role == HR_NEED_INDEX || output->dtype == HR_BOOL)
            continue;
          /* A mask for pairs is the product of two for positions. */
          if ((moves || (is_integer (start->dtype) && is_integer (output->dtype)) ||
               (is_float_input && hr_op_means (node->entry, HR_MEANS_PRODUCT))) &&
              g_hash_table_add (seen, (gpointer) output))
            g_array_append_vals (queue, &(Visit){ output, visit.changed || !moves }, 1);
        }
    }
  return total;
}

/* Uniform from @low up to @high; integers are rounded down. */
typedef struct
{
  double low, high;
} Range;

static Range
around (double middle, double deviation)
{
  return (Range){ middle - deviation * SQRT_3, middle + deviation * SQRT_3 };
}

static Range
choose_integers (const HrTensor *tensor, Need need)
{
  guint bits = hr_dtype_get_bits (tensor->dtype);
  double span = ldexp (1, (int) bits);
  double least = hr_dtype_is_signed (tensor->dtype) ? -span / 2 : 0;

  if (need.role == HR_NEED_INDEX)
    return (Range){ 0, MIN ((double) need.limit, least + span) };
  if (tensor->dtype == HR_BOOL || bits > 8 || need.role == HR_NEED_MASK)
    return (Range){ 1, 1 };
  /* Pixels or quantised weights, or else a zero point. */
  return tensor->shape.rank >= 2 ? (Range){ least, least + span } : around (least + span / 2, 0);
}

static Range
choose_input (const HrTensor *tensor, Need need)
{
  /* A mask that is only multiplied or added cannot be told by its uses. */
  if (need.role == HR_NEED_MASK ||
      g_regex_match_simple ("(^|_)mask$", tensor->name, G_REGEX_CASELESS, 0))
    return (Range){ 1, 1 };
  if (need.role >= HR_NEED_POSITIVE || hr_shape_get_count (&tensor->shape) <= FEW_ELEMENTS)
    return (Range){ 0.5, 1.5 };
  return around (0, 1);
}

/* Scales of exactly 1 and offsets of 0 would hide mistakes, so they vary. */
static Range
choose_weight (const HrTensor *tensor, Need need)
{
  switch (need.role)
    {
    case HR_NEED_FACTOR:
      return around (0, 1 / sqrt (need.fan_in));
    case HR_NEED_TABLE:
      return around (0, 0.5);
    case HR_NEED_SCALE:
    case HR_NEED_POSITIVE:
      return around (1, 0.1);
    case HR_NEED_QUANTUM:
      return around (1e-3, 1e-4);
    default:
      return around (0,
                     need.role == HR_NEED_NONE && tensor->shape.rank >= 2
                         ? 1 / sqrt ((double) MAX (tensor->shape.dims[tensor->shape.rank - 1], 1))
                         : 0.1);
    }
}

/* From 0 up to 1. It hashes the position, so the loops that call it vectorise. */
static inline float
draw (guint32 seed, gint64 position)
{
  guint32 bits = seed + (guint32) position * 0x9e3779b9u;

  bits = (bits ^ bits >> 16) * 0x85ebca6bu;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
  return (float) (gint32) ((bits ^ bits >> 16) >> 8) * 0x1p-24F;
}

static void
fill (HrArray *array, guint32 seed, Range range)
{
  gint64 count = hr_shape_get_count (&array->shape);
  float low = (float) range.low, width = (float) (range.high - range.low);
  float *floats = array->data;

  if (array->dtype == HR_F32)
    for (gint64 i = 0; i < count; i++)
      floats[i] = low + width * draw (seed, i);
  else
    for (gint64 i = 0; i < count; i++)
      {
        double value = range.low + (range.high - range.low) * draw (seed, i);

        hr_scalar_set_real (array->dtype, array->data, i,
                            hr_dtype_is_float (array->dtype) ? value : floor (value));
      }
}

static HrArray *
make (const HrTensor *tensor, Range range, GError **error)
{
  HrArray *array;

  if (hr_dtype_get_bits (tensor->dtype) == 0)
    {
      hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Cannot make up values for “%s”, whose type is %s"),
               tensor->name, hr_dtype_get_name (tensor->dtype));
      return NULL;
    }
  array = hr_array_new (tensor->dtype, &tensor->shape, error);
  if (array != NULL)
    fill (array, g_str_hash (tensor->name) * 0x2c1b3c6du, range);
  return array;
}

HrArray *
hr_stand_ins_make_in_range (const HrTensor *tensor, double low, double high, GError **error)
{
  return make (tensor,
               hr_dtype_is_float (tensor->dtype) ? (Range){ low, high }
                                                 : (Range){ ceil (low), floor (high) + 1 },
               error);
}

HrArray *
hr_stand_ins_make (HrStandIns *self, const HrTensor *tensor, GError **error)
{
  Need need = find_need (self, tensor);
  Range range;

  if (tensor->value != NULL)
    return hr_array_ref (tensor->value);
  if (!hr_dtype_is_float (tensor->dtype))
    range = choose_integers (tensor, need);
  else
    range = tensor->kind == HR_TENSOR_INPUT ? choose_input (tensor, need)
                                            : choose_weight (tensor, need);
  return make (tensor, range, error);
}

HrArray *
hr_stand_ins_load_weight (const HrTensor *tensor, gpointer self, GError **error)
{
  g_autoptr (GError) problem = NULL;
  HrArray *array = hr_stored_load (tensor->stored, &problem);

  if (g_error_matches (problem, HR_ERROR, HR_ERROR_MISSING_WEIGHTS))
    return hr_stand_ins_make (self, tensor, error);
  if (array == NULL)
    g_propagate_error (error, g_steal_pointer (&problem));
  return array;
}
