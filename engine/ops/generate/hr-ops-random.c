/* Random numbers. Each is a hash of the seed and of its position, so every run gives the same ones,
 * however it is chunked and on whichever device. */
#include "engine/ops/hr-families.h"

/* With more axes than this, a position does not fit one map. */
#define MAX_AXES 7
/* Of each uniform number, which float32 holds exactly. */
#define BITS 24

typedef struct
{
  gboolean normal;
  gboolean like; /* it takes its shape from an input */
} Distribution;

static gboolean
random_infer (HrInfer *infer, GError **error)
{
  const Distribution *distribution = infer->node->def->data;
  const HrTensor *input = distribution->like ? hr_infer_input (infer, 0) : NULL;
  double seed = hr_node_get_float (infer->node, "seed", g_str_hash (infer->names[0]));
  HrShape shape = input != NULL ? input->shape : (HrShape){ 0 };
  HrDtype dtype = input != NULL ? input->dtype : HR_F32;
  guint64 *key = hr_infer_new_params (infer, guint64);
  int n_axes = 0;

  memcpy (key, &seed, sizeof seed);
  *key = (*key ^ *key >> 29) * 0xd1342543de82ef95;
  hr_infer_skip_input (infer, 0);
  if (!hr_node_get_dtype (infer->node, "dtype", dtype, &dtype, error) ||
      (input == NULL && !hr_infer_get_shape (infer, G_MAXUINT, "shape", &shape, error)))
    return FALSE;
  for (int i = 0; i < shape.rank; i++)
    n_axes += shape.dims[i] > 1;
  if (n_axes > MAX_AXES)
    hr_infer_refuse (infer);
  return hr_infer_set_output (infer, 0, dtype, &shape);
}

static HrTerm
with_bits (HrKernel *k, HrMapOp op, HrTerm a, guint64 b)
{
  return hr_expr_binary (k, op, a, hr_expr_integer (k, HR_U64, (gint64) b));
}

/* The SplitMix64 generator's output for each position in the whole tensor. */
static HrView
hash_positions (HrLowering *lowering)
{
  static const struct
  {
    guint64 factor;
    guint shift;
  } rounds[] = { { 0x9e3779b97f4a7c15, 30 },
                 { 0xbf58476d1ce4e5b9, 27 },
                 { 0x94d049bb133111eb, 31 } };
  const HrShape *whole = &hr_node_get_output (lowering->graph, lowering->node, 0)->shape;
  const HrView *out = &lowering->out[0];
  HrView bits = hr_lowering_take_scratch (lowering, HR_U64, &out->shape);
  HrKernel k = hr_expr_start (&bits);
  HrTerm value = hr_expr_integer (&k, HR_I64, 0);

  for (int i = 0; i < whole->rank; i++)
    if (whole->dims[i] > 1)
      {
        value = hr_expr_with (&k, HR_MAP_MUL, value, (double) whole->dims[i]);
        value = hr_expr_binary (&k, HR_MAP_ADD, value, hr_expr_index (&k, i, out->origin[i]));
      }
  hr_lowering_emit (lowering, &k);

  k = hr_expr_start (&bits);
  value = with_bits (&k, HR_MAP_ADD, hr_expr_input (&k, &bits, HR_U64),
                     *(const guint64 *) lowering->node->params + 1);
  for (guint i = 0; i < G_N_ELEMENTS (rounds); i++)
    {
      value = with_bits (&k, HR_MAP_MUL, value, rounds[i].factor);
      value = hr_expr_binary (&k, HR_MAP_XOR, value,
                              with_bits (&k, HR_MAP_SHIFT_RIGHT, value, rounds[i].shift));
    }
  hr_lowering_emit (lowering, &k);
  return bits;
}

/* In [0, @scale). */
static HrTerm
to_uniform (HrKernel *k, HrTerm bits, double scale)
{
  return hr_expr_with (k, HR_MAP_MUL, hr_expr_cast (k, bits, HR_F32), scale / (1 << BITS));
}

static void
random_lower (HrLowering *lowering)
{
  const HrNode *node = lowering->node;
  HrView bits = hash_positions (lowering);
  double low = hr_node_get_float (node, "low", 0);
  HrKernel k = hr_expr_start (&lowering->out[0]);
  HrTerm hash = hr_expr_input (&k, &bits, HR_U64);
  HrTerm high_bits = with_bits (&k, HR_MAP_SHIFT_RIGHT, hash, 64 - BITS);

  if (((const Distribution *) node->def->data)->normal)
    {
      /* Box and Muller's transform. */
      HrTerm open = hr_expr_with (&k, HR_MAP_ADD, to_uniform (&k, high_bits, -1), 1);
      HrTerm radius = hr_expr_unary (
          &k, HR_MAP_SQRT, hr_expr_with (&k, HR_MAP_MUL, hr_expr_unary (&k, HR_MAP_LOG, open), -2));
      HrTerm angle = to_uniform (&k, with_bits (&k, HR_MAP_AND, hash, (1 << BITS) - 1), 2 * G_PI);
      HrTerm normal =
          hr_expr_binary (&k, HR_MAP_MUL, radius, hr_expr_unary (&k, HR_MAP_COS, angle));

      hr_expr_with (&k, HR_MAP_ADD,
                    hr_expr_with (&k, HR_MAP_MUL, normal, hr_node_get_float (node, "scale", 1)),
                    hr_node_get_float (node, "mean", 0));
    }
  else
    hr_expr_with (&k, HR_MAP_ADD,
                  to_uniform (&k, high_bits, hr_node_get_float (node, "high", 1) - low), low);
  hr_lowering_emit (lowering, &k);
}

static guint
emit_uniform (HrExpansion *x, guint like)
{
  double seed = hr_node_get_float (x->node, "seed", g_str_hash (x->prefix));

  x->formerly = "RandomUniform";
  return hr_emit_with (x, "RandomUniformLike", HR_ATTRS (HR_FLOAT ("seed", seed)), like);
}

static gboolean
bernoulli_expand (HrExpansion *x, GError **error)
{
  HrDtype dtype = hr_expansion_dtype (x, hr_expansion_input (x, 0));
  guint chance = hr_emit_cast (x, hr_expansion_input (x, 0), HR_F32);
  guint hit = hr_emit (x, "Less", emit_uniform (x, chance), chance);

  return hr_node_get_dtype (x->node, "dtype", dtype, &dtype, error) &&
         hr_expansion_set_output (x, 0, hr_emit_cast (x, hit, dtype));
}

/* A sample is the number of classes whose running probability lies below a uniform number. */
static gboolean
multinomial_expand (HrExpansion *x, GError **error)
{
  guint logits = hr_emit_cast (x, hr_expansion_input (x, 0), HR_F32);
  guint running =
      hr_emit (x, "CumSum", hr_emit (x, "Softmax", logits), hr_emit_scalar (x, HR_I64, 1));
  guint bounds = hr_emit_unsqueeze (x, hr_emit_slice (x, running, 1, 0, -1), 1);
  const HrSize *samples = hr_expansion_number (x, hr_node_get_int (x->node, "sample_size", 1));
  HrDtype dtype = HR_I32;
  guint uniform;

  hr_expansion_name_steps (x, HR_SERIES_EXTRA, FALSE);
  uniform = hr_emit_expand_to (
      x, hr_emit_like (x, logits, 0),
      HR_EXTENTS (hr_expansion_size (x, logits, 0), samples, hr_expansion_number (x, 1)));
  hr_expansion_name_as_usual (x);
  uniform = emit_uniform (x, uniform);

  return hr_node_get_dtype (x->node, "dtype", dtype, &dtype, error) &&
         hr_expansion_set_output (
             x, 0,
             hr_emit_total (x, "ReduceSum",
                            hr_emit_cast (x, hr_emit (x, "LessOrEqual", bounds, uniform), dtype),
                            HR_LIST (x, 2)));
}

#define RANDOM(op_name, is_normal, is_like, operands)                                              \
  {                                                                                                \
    .name = (op_name), .op_class = HR_OP_CLASS_MAP, .min_inputs = (is_like),                       \
    .infer = random_infer, .axes = hr_rule_positional, .lower = random_lower,                      \
    .data = &(const Distribution){ is_normal, is_like },                                           \
    HR_EXAMPLES ("x: f32[3, 5]; r = " op_name "(" operands "); y = Add(x, r)")                     \
  }

const HrOpDef hr_ops_random[] = {
  RANDOM ("RandomUniform", FALSE, FALSE, "shape=[3, 5]"),
  RANDOM ("RandomUniformLike", FALSE, TRUE, "x, low=-2.0"),
  RANDOM ("RandomNormal", TRUE, FALSE, "shape=[3, 5], seed=3.0"),
  RANDOM ("RandomNormalLike", TRUE, TRUE, "x"),
  { HR_COMPOSITE ("Bernoulli", 1, bernoulli_expand) },
  { HR_COMPOSITE ("Multinomial", 1, multinomial_expand) },
  { NULL },
};
