/* Products with a quantised matrix. They take it as it lies, or widen it a tile at a time in
 * scratch, so that the weights take no more memory in a run than in the file. */
#include "engine/ops/hr-composite.h"

#define TILE_COLUMNS 256
#define TILE_ELEMENTS ((gint64) 1 << 17)
/* Tiles grow past this many, which bounds the kernels that one lowering emits. */
#define MAX_TILES 256

static gint64
divide_up (gint64 size, gint64 part)
{
  return (size + part - 1) / part;
}

/* Input 0 is (…, rows, inner), and the result (…, rows, @columns). */
static gboolean
set_product_output (HrInfer *infer, HrDtype dtype, gint64 inner, gint64 columns, GError **error)
{
  HrShape shape = hr_infer_input (infer, 0)->shape;

  if (!hr_infer_check_rank (infer, 0, 1, HR_MAX_RANK, error))
    return FALSE;
  if (shape.dims[shape.rank - 1] != inner)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the inner sizes, %lld and %lld, differ"),
                    (long long) shape.dims[shape.rank - 1], (long long) inner);
  shape.dims[shape.rank - 1] = columns;
  return hr_infer_set_output (infer, 0, dtype, &shape);
}

/* Returns the factor of the columns. */
static int
add_product_factors (HrRuleBuilder *rule)
{
  int last = hr_rule_output_shape (rule, 0)->rank - 1;

  hr_rule_add_outputs (rule, 0, NULL);
  for (int axis = 0; axis < last; axis++)
    hr_rule_set_input (rule, 0, axis, axis);
  hr_rule_set_input (rule, 0, last,
                     hr_rule_add_whole (rule, N_ ("%s sums over the whole of this axis."), NULL));
  return last;
}

/* MatMulInteger's inputs. */
enum
{
  INTEGER_LEFT,
  INTEGER_RIGHT,
  INTEGER_LEFT_ZERO,
  INTEGER_RIGHT_ZERO,
};

/* What the lowering does not cover is computed in float64, which is exact too. */
static gboolean
integer_expand (HrExpansion *x, GError **error)
{
  guint right = hr_expansion_input (x, INTEGER_RIGHT);
  guint left_zero = hr_expansion_input (x, INTEGER_LEFT_ZERO);
  gint64 inner = hr_expansion_size (x, right, 0)->value; /* either way holds at any size */
  guint factors[2];

  if (hr_expansion_rank (x, right) == 2 && inner > 0 &&
      hr_expansion_count (x, left_zero)->value == 1 && hr_expansion_rank (x, left_zero) <= 1 &&
      hr_expansion_rank (x, hr_expansion_input (x, INTEGER_RIGHT_ZERO)) <= 1)
    return hr_expansion_keep (x);
  for (guint i = 0; i < 2; i++)
    {
      guint zero = hr_emit_cast (x, hr_expansion_input (x, INTEGER_LEFT_ZERO + i), HR_F64);

      if (hr_expansion_rank (x, zero) == 1 && !hr_composite_is_single (x, zero))
        zero = hr_emit_along (x, zero, (int) i, 2);
      factors[i] =
          hr_emit_optional (x, "Sub", hr_emit_cast (x, hr_expansion_input (x, i), HR_F64), zero);
    }
  return hr_expansion_set_output (
      x, 0, hr_emit_cast (x, hr_emit (x, "MatMul", factors[0], factors[1]), HR_I32));
}

static gboolean
integer_infer (HrInfer *infer, GError **error)
{
  const HrShape *right = &hr_infer_input (infer, INTEGER_RIGHT)->shape;
  const HrTensor *zero = hr_infer_input (infer, INTEGER_RIGHT_ZERO);

  for (guint i = 0; i < 2; i++)
    if (hr_infer_input (infer, i)->dtype != HR_U8 && hr_infer_input (infer, i)->dtype != HR_I8)
      return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must be int8 or uint8"),
                      hr_infer_input (infer, i)->name);
  return (zero == NULL || hr_check_broadcast (&zero->shape, right, error)) &&
         set_product_output (infer, HR_I32, right->dims[0], right->dims[1], error);
}

static void
integer_axes (HrRuleBuilder *rule)
{
  const HrTensor *zero = hr_node_get_input (rule->graph, rule->node, INTEGER_RIGHT_ZERO);
  int columns = add_product_factors (rule);

  hr_rule_set_input (rule, INTEGER_RIGHT, 1, columns);
  if (zero != NULL && hr_shape_get_count (&zero->shape) != 1)
    hr_rule_set_input (rule, INTEGER_RIGHT_ZERO, 0, columns);
}

/* The sum of (a − x)(b − y) is that of ab, less that of xb, less y times that of a − x. */
static void
integer_lower (HrLowering *lowering)
{
  const HrView *left = &lowering->in[INTEGER_LEFT], *right = &lowering->in[INTEGER_RIGHT];
  const HrView *left_zero = hr_lowering_input (lowering, INTEGER_LEFT_ZERO);
  const HrView *right_zero = hr_lowering_input (lowering, INTEGER_RIGHT_ZERO);
  gint64 inner = right->shape.dims[0];
  HrKernel k = hr_expr_start (lowering->out);
  HrTerm value = hr_expr_input (&k, lowering->out, HR_I32);

  hr_lowering_multiply (lowering, left, right, NULL, lowering->out, 1, 0);
  if (left_zero != NULL)
    {
      HrView zeros = *left_zero;
      HrView sums = hr_lowering_take_scratch (lowering, HR_I32, HR_SHAPE (right->shape.dims[1]));

      hr_view_broadcast (&zeros, HR_SHAPE (inner));
      hr_lowering_multiply (lowering, &zeros, right, NULL, &sums, 1, 0);
      value = hr_expr_binary (&k, HR_MAP_SUB, value, hr_expr_input (&k, &sums, HR_I32));
    }
  if (right_zero != NULL)
    {
      HrView ones = hr_lowering_take_scratch (lowering, HR_I8, HR_SHAPE (1, 1));
      HrView column = hr_view_part (lowering->out, -1, 0, 1);
      HrView sums = hr_lowering_take_scratch (lowering, HR_I32, &column.shape);
      HrKernel step = hr_expr_start (&ones);
      HrTerm sum;

      hr_expr_integer (&step, HR_I8, 1);
      hr_lowering_emit (lowering, &step);
      hr_view_broadcast (&ones, HR_SHAPE (inner, 1));
      hr_lowering_multiply (lowering, left, &ones, NULL, &sums, 1, 0);
      if (left_zero != NULL)
        {
          step = hr_expr_start (&sums);
          sum = hr_expr_input (&step, &sums, HR_I32);
          hr_expr_binary (&step, HR_MAP_SUB, sum,
                          hr_expr_with (&step, HR_MAP_MUL, hr_expr_input (&step, left_zero, HR_I32),
                                        (double) inner));
          hr_lowering_emit (lowering, &step);
        }
      sum = hr_expr_input (&k, &sums, HR_I32);
      hr_expr_binary (&k, HR_MAP_SUB, value,
                      hr_expr_binary (&k, HR_MAP_MUL, sum, hr_expr_input (&k, right_zero, HR_I32)));
    }
  if (left_zero != NULL || right_zero != NULL)
    hr_lowering_emit (lowering, &k);
}

/* The inputs of MatMulNBits. Once reshaped, the codes are (columns, blocks, bytes), and the scales
 * and zero points have a row for each column. MatMulBnb4 is given the same, and a table of what its
 * codes stand for. */
enum
{
  BLOCK_LEFT,
  BLOCK_CODES,
  BLOCK_SCALES,
  BLOCK_ZEROS,
  BLOCK_GROUPS,
  BLOCK_BIAS,
  BLOCK_TABLE,
};

typedef struct
{
  gint64 inner, columns, bits, block, n_blocks;
} Blocks;

static gboolean
get_blocks (const HrNode *node, Blocks *blocks, GError **error)
{
  *blocks =
      (Blocks){ hr_node_get_int (node, "K", 0), hr_node_get_int (node, "N", 0),
                hr_node_get_int (node, "bits", 4), hr_node_get_int (node, "block_size", 0), 1 };
  if (MIN (MIN (blocks->inner, blocks->columns), blocks->block) < 1 ||
      MAX (MAX (blocks->inner, blocks->columns), blocks->block) > HR_MAX_COUNT)
    return hr_fail (error, HR_ERROR_INVALID, _ ("K, N and block_size must be numbers from 1 to %d"),
                    (int) HR_MAX_COUNT);
  if ((blocks->bits != 2 && blocks->bits != 4 && blocks->bits != 8) ||
      blocks->block * blocks->bits % 8 != 0)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("this layout of the blocks is not supported"));
  blocks->n_blocks = divide_up (blocks->inner, blocks->block);
  return TRUE;
}

static gboolean
nbits_expand (HrExpansion *x, GError **error)
{
  guint operands[BLOCK_TABLE];
  gboolean changed = FALSE;
  Blocks blocks;

  if (!get_blocks (x->node, &blocks, error) ||
      !hr_composite_refuse_input (x, BLOCK_GROUPS, "g_idx", error) ||
      !hr_composite_refuse_attr (x, "weight_prepacked", error))
    return FALSE;
  for (guint i = 0; i < BLOCK_TABLE; i++)
    {
      /* Only weights are reshaped, and that fixes their sizes. */
      gint64 per_column = hr_expansion_count (x, hr_expansion_input (x, i))->value / blocks.columns;

      operands[i] = hr_expansion_input (x, i);
      if (i == BLOCK_CODES)
        operands[i] = hr_emit_reshape (
            x, operands[i],
            HR_SHAPE (blocks.columns, blocks.n_blocks, per_column / blocks.n_blocks));
      else if ((i == BLOCK_SCALES || i == BLOCK_ZEROS) && operands[i] != HR_NONE)
        operands[i] = hr_emit_reshape (x, operands[i], HR_SHAPE (blocks.columns, per_column));
      changed |= operands[i] != hr_expansion_input (x, i);
    }
  if (!changed)
    return hr_expansion_keep (x);
  return hr_expansion_set_output (
      x, 0, hr_emit_with_own_attrs (x, HR_RUNTIME ":MatMulNBits", operands, BLOCK_TABLE));
}

/* The values of bitsandbytes' FP4 and NF4 codes. */
static guint
emit_code_table (HrExpansion *x, gboolean is_normal)
{
  static const float tables[2][16] = {
    { 0, 1 / 192.0F, 2 / 3.0F, 1, 1 / 3.0F, 0.5F, 1 / 6.0F, 0.25F, 0, -1 / 192.0F, -2 / 3.0F, -1,
      -1 / 3.0F, -0.5F, -1 / 6.0F, -0.25F },
    { -1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
      0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1 },
  };
  g_autoptr (GBytes) bytes = g_bytes_new_static (tables[is_normal], sizeof tables[0]);
  g_autoptr (HrArray) table = hr_array_new_for_bytes (HR_F32, HR_SHAPE (16), bytes);

  return hr_emit_cast (x, hr_emit_array (x, table),
                       hr_expansion_dtype (x, hr_expansion_input (x, BLOCK_LEFT)));
}

/* Its blocks run on from one column into the next, so they are cut to a size that divides both. */
static gboolean
bnb4_expand (HrExpansion *x, GError **error)
{
  guint scales = hr_expansion_input (x, BLOCK_SCALES);
  guint codes = hr_expansion_input (x, BLOCK_CODES);
  Blocks blocks;
  gint64 piece;

  if (hr_expansion_input (x, BLOCK_TABLE) != HR_NONE)
    return hr_expansion_keep (x);
  if (!get_blocks (x->node, &blocks, error))
    return FALSE;
  piece = MIN (blocks.block & -blocks.block, blocks.inner & -blocks.inner);
  if (piece == 1 || hr_node_get_int (x->node, "transB", 1) == 0)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("this layout of the blocks is not supported"));
  if (piece != blocks.block)
    {
      guint starts = hr_emit_by (x, "Mul", hr_emit_range (x, blocks.columns * blocks.inner / piece),
                                 (double) piece);

      scales = hr_emit (x, "Gather", scales, hr_emit_by (x, "Div", starts, (double) blocks.block));
    }
  scales = hr_emit_reshape (x, scales, HR_SHAPE (blocks.columns, blocks.inner / piece));
  codes = hr_emit_reshape (x, codes, HR_SHAPE (blocks.columns, blocks.inner / piece, piece / 2));
  return hr_expansion_set_output (
      x, 0,
      hr_emit_with (x, HR_RUNTIME ":MatMulBnb4",
                    HR_ATTRS (HR_INT ("K", blocks.inner), HR_INT ("N", blocks.columns),
                              HR_INT ("block_size", piece)),
                    hr_expansion_input (x, BLOCK_LEFT), codes, scales, HR_NONE, HR_NONE, HR_NONE,
                    emit_code_table (x, hr_node_get_int (x->node, "quant_type", 0) != 0)));
}

static gboolean
check_operand (HrInfer *infer, guint index, HrDtype dtype, const HrShape *shape, GError **error)
{
  const HrTensor *input = hr_infer_input (infer, index);
  g_autofree char *text = NULL;

  if (input == NULL || (input->dtype == dtype && hr_shape_equal (&input->shape, shape)))
    return TRUE;
  text = hr_shape_to_string (shape);
  return hr_fail (error, HR_ERROR_INVALID, _ ("“%s” must be %s of %s"), input->name, text,
                  hr_dtype_get_name (dtype));
}

static gboolean
blocks_infer (HrInfer *infer, GError **error)
{
  Blocks *blocks = hr_infer_new_params (infer, Blocks);
  HrDtype dtype = hr_infer_input (infer, BLOCK_LEFT)->dtype;
  const HrTensor *zeros = hr_infer_input (infer, BLOCK_ZEROS);
  gboolean packed = zeros != NULL && zeros->dtype == HR_U8;

  return get_blocks (infer->node, blocks, error) &&
         hr_infer_check_float (infer, BLOCK_LEFT, error) &&
         check_operand (
             infer, BLOCK_CODES, HR_U8,
             HR_SHAPE (blocks->columns, blocks->n_blocks, blocks->block * blocks->bits / 8),
             error) &&
         check_operand (infer, BLOCK_SCALES, dtype, HR_SHAPE (blocks->columns, blocks->n_blocks),
                        error) &&
         check_operand (
             infer, BLOCK_ZEROS, packed ? HR_U8 : dtype,
             HR_SHAPE (blocks->columns,
                       packed ? divide_up (blocks->n_blocks * blocks->bits, 8) : blocks->n_blocks),
             error) &&
         check_operand (infer, BLOCK_BIAS, dtype, HR_SHAPE (blocks->columns), error) &&
         check_operand (infer, BLOCK_TABLE, dtype, HR_SHAPE (1 << blocks->bits), error) &&
         set_product_output (infer, dtype, blocks->inner, blocks->columns, error);
}

static void
blocks_axes (HrRuleBuilder *rule)
{
  static const guint by_column[] = { BLOCK_CODES, BLOCK_SCALES, BLOCK_ZEROS, BLOCK_BIAS };
  int columns = add_product_factors (rule);

  for (guint i = 0; i < G_N_ELEMENTS (by_column); i++)
    if (by_column[i] < rule->node->n_inputs)
      hr_rule_set_input (rule, by_column[i], 0, columns);
}

/* Spreads the codes of @bytes along the last axis of @to. */
static void
emit_unpack (HrLowering *lowering, const HrView *bytes, gint64 bits, gboolean high_first,
             const HrView *to)
{
  int last = bytes->shape.rank - 1;
  gint64 per_byte = 8 / bits;

  for (gint64 i = 0; i < per_byte; i++)
    {
      HrView part =
          hr_view_part (to, last, high_first ? per_byte - 1 - i : i, bytes->shape.dims[last]);
      HrKernel k;
      HrTerm code;

      part.strides[last] *= per_byte;
      k = hr_expr_start (&part);
      code = hr_expr_input (&k, bytes, HR_I32);
      if (i > 0)
        code = hr_expr_with (&k, HR_MAP_SHIFT_RIGHT, code, (double) (i * bits));
      if (i < per_byte - 1)
        hr_expr_with (&k, HR_MAP_AND, code, (1 << bits) - 1);
      hr_lowering_emit (lowering, &k);
    }
}

/* The scratch for a stretch of columns. */
typedef struct
{
  HrView weights; /* (columns, blocks, block) */
  HrView codes;   /* likewise, where there is a table */
  HrView zeros;   /* (columns, blocks and padding), where they are packed */
} Tile;

static void
emit_lookup (HrLowering *lowering, const HrView *table, const HrView *codes, const HrView *to)
{
  HrKernel kernel = {
    HR_KERNEL_GATHER,   2,       1,
    { *table, *codes }, { *to }, .index = { { table->shape.dims[0] }, { table->strides[0] } }
  };

  hr_view_select (&kernel.in[0], 0, 0);
  hr_view_broadcast (&kernel.in[0], &to->shape);
  hr_lowering_emit (lowering, &kernel);
}

/* Returns the weights of @size columns from @start, as (inner, columns). */
static HrView
widen_tile (HrLowering *lowering, const Tile *tile, gint64 start, gint64 size)
{
  const Blocks *blocks = lowering->node->params;
  const HrView *table = hr_lowering_input (lowering, BLOCK_TABLE);
  const HrView *given_zeros = hr_lowering_input (lowering, BLOCK_ZEROS);
  HrView bytes = hr_view_part (&lowering->in[BLOCK_CODES], 0, start, size);
  HrView scales = hr_view_part (&lowering->in[BLOCK_SCALES], 0, start, size);
  HrView zeros = given_zeros != NULL ? hr_view_part (given_zeros, 0, start, size) : scales;
  HrView weights = hr_view_part (&tile->weights, 0, 0, size);
  HrView codes = table != NULL ? hr_view_part (&tile->codes, 0, 0, size) : weights;
  HrKernel k;
  HrTerm value;

  emit_unpack (lowering, &bytes, blocks->bits, table != NULL, &codes);
  if (table != NULL)
    emit_lookup (lowering, table, &codes, &weights);
  if (zeros.dtype == HR_U8)
    {
      HrView unpacked = hr_view_part (&tile->zeros, 0, 0, size);

      emit_unpack (lowering, &zeros, blocks->bits, FALSE, &unpacked);
      zeros = hr_view_part (&unpacked, 1, 0, blocks->n_blocks);
    }
  hr_view_insert_axis (&scales, 2, 1);
  hr_view_insert_axis (&zeros, 2, 1);

  k = hr_expr_start (&weights);
  value = hr_expr_input (&k, &weights, HR_F32);
  if (table == NULL)
    value =
        hr_expr_binary (&k, HR_MAP_SUB, value,
                        given_zeros != NULL ? hr_expr_input (&k, &zeros, HR_F32)
                                            : hr_expr_real (&k, HR_F32, 1 << (blocks->bits - 1)));
  hr_expr_binary (&k, HR_MAP_MUL, value, hr_expr_input (&k, &scales, HR_F32));
  hr_lowering_emit (lowering, &k);

  hr_view_reshape (&weights, HR_SHAPE (size, blocks->n_blocks * blocks->block));
  hr_view_narrow (&weights, 1, 0, blocks->inner);
  hr_view_transpose (&weights);
  return weights;
}

static void
blocks_lower (HrLowering *lowering)
{
  const Blocks *blocks = lowering->node->params;
  const HrView *zeros = hr_lowering_input (lowering, BLOCK_ZEROS);
  const HrView *bias = hr_lowering_input (lowering, BLOCK_BIAS);
  gint64 columns = lowering->in[BLOCK_CODES].shape.dims[0];
  gint64 width =
      MAX (MAX (TILE_ELEMENTS / blocks->inner / 64, 1) * 64, divide_up (columns, MAX_TILES));
  HrShape shape = { 3, { MIN (width, columns), blocks->n_blocks, blocks->block } };
  Tile tile = { hr_lowering_take_scratch (lowering, lowering->out->dtype, &shape) };

  if (hr_lowering_input (lowering, BLOCK_TABLE) != NULL)
    tile.codes = hr_lowering_take_scratch (lowering, HR_I32, &shape);
  if (zeros != NULL && zeros->dtype == HR_U8)
    tile.zeros = hr_lowering_take_scratch (
        lowering, HR_F32, HR_SHAPE (shape.dims[0], zeros->shape.dims[1] * 8 / blocks->bits));
  for (gint64 start = 0; start < columns; start += width)
    {
      gint64 size = MIN (width, columns - start);
      HrView weights = widen_tile (lowering, &tile, start, size);
      HrView out = hr_view_part (lowering->out, -1, start, size);
      HrView bias_part = bias != NULL ? hr_view_part (bias, 0, start, size) : out;

      hr_lowering_multiply (lowering, &lowering->in[BLOCK_LEFT], &weights,
                            bias != NULL ? &bias_part : NULL, &out, 1, 1);
    }
}

#define BLOCKS(op_name, rule)                                                                      \
  .name = (op_name), .domain = HR_RUNTIME, .op_class = HR_OP_CLASS_PRODUCT, .min_inputs = 3,       \
  .expand = (rule), .infer = blocks_infer, .axes = blocks_axes, .flops = hr_matmul_flops,          \
  .lower = blocks_lower

const HrOpDef hr_ops_quantised_product[] = {
  {
      .name = "MatMulInteger",
      .op_class = HR_OP_CLASS_PRODUCT,
      .min_inputs = 2,
      .expand = integer_expand,
      .infer = integer_infer,
      .axes = integer_axes,
      .flops = hr_matmul_flops,
      .lower = integer_lower,
      HR_EXAMPLES (
          "a: u8[2, 5, 4]; b: weight i8[4, 3]; z: weight i8[3]; y = MatMulInteger(a, b, u8(7), z)"),
  },
  {
      BLOCKS ("MatMulNBits", nbits_expand),
      HR_NEEDS ([2] = HR_NEED_QUANTUM),
      HR_EXAMPLES (
          "a: f32[2, 3, 40]; w: weight u8[5, 3, 8]; s: weight f32[15]; z: weight u8[10]; b: weight "
          "f32[5]; y = com.microsoft.MatMulNBits(a, w, s, z, _, b, K=40, N=5, block_size=16)"),
  },
  {
      BLOCKS ("MatMulBnb4", bnb4_expand),
      HR_EXAMPLES ("a: f32[3, 24]; w: weight u8[48]; s: weight f32[6]; y = "
                   "com.microsoft.MatMulBnb4(a, w, s, K=24, N=4, block_size=16, quant_type=1)"),
  },
  { NULL },
};
