/* The normalisations that are written with others, ONNX Runtime's fused ones included. */
#include "engine/ops/hr-composite.h"

#define RUNTIME_EPSILON 1e-12F
#define VARIANCE_GUARD 1e-9

static guint
emit_groups (HrExpansion *x, guint value, gint64 groups)
{
  int rank = hr_expansion_rank (x, value);
  guint grouped = hr_emit_split_axis (x, value, 1, groups, -1);
  guint affine[2];

  /* These have a value for each channel, or before opset 21 for each group. */
  for (guint i = 0; i < 2; i++)
    {
      HrShape shape = { MAX (rank, 2), { groups, -1 } };

      for (int axis = 2; axis < rank; axis++)
        shape.dims[axis] = 1;
      affine[i] = hr_emit_reshape (
          x, hr_emit_cast (x, hr_expansion_input (x, 1 + i), hr_expansion_dtype (x, value)),
          &shape);
    }
  grouped =
      hr_emit_with (x, "LayerNormalization",
                    HR_ATTRS (HR_INT ("axis", 2),
                              HR_FLOAT ("epsilon", hr_node_get_float (x->node, "epsilon", 1e-5F))),
                    grouped, affine[0], affine[1]);
  return hr_emit_merge_axes (x, grouped, 1, 3);
}

static gboolean
group_expand (HrExpansion *x, GError **error)
{
  gint64 groups;

  return hr_composite_check_rank (x, 0, 2, HR_MAX_RANK, error) &&
         hr_composite_get_count (x, "num_groups", 0, &groups, error) &&
         hr_expansion_set_output (x, 0, emit_groups (x, hr_expansion_input (x, 0), groups));
}

/* GroupNorm and SkipGroupNorm. */
static gboolean
runtime_group_expand (HrExpansion *x, GError **error)
{
  int channels = hr_node_get_int (x->node, "channels_last", 1) != 0 ? 3 : 1;
  guint skip = hr_expansion_input (x, 3);
  guint value = hr_expansion_input (x, 0);
  gint64 groups;

  if (!hr_composite_check_rank (x, 0, 4, 4, error) ||
      !hr_composite_get_count (x, "groups", 0, &groups, error))
    return FALSE;
  if (hr_expansion_rank (x, skip) == 2)
    skip = hr_emit (x, "Unsqueeze", skip, HR_LIST (x, 2, channels == 3 ? 1 : 3));
  value = hr_emit_optional (x, "Add", value, skip);
  value =
      hr_emit_optional (x, "Add", value, hr_emit_along (x, hr_expansion_input (x, 4), channels, 4));
  hr_expansion_set_output (x, 1, value);
  value = emit_groups (x, hr_emit_move_axis (x, value, channels, 1), groups);
  if (hr_node_get_int (x->node, "activation", 0) != 0)
    value = hr_emit (x, "Mul", value, hr_emit (x, "Sigmoid", value));
  return hr_expansion_set_output (x, 0, hr_emit_move_axis (x, value, 1, channels));
}

static gboolean
lp_expand (HrExpansion *x, GError **error)
{
  gint64 order = hr_node_get_int (x->node, "p", 2);
  guint value = hr_emit_widen (x, hr_expansion_input (x, 0));
  guint norm;

  if (order != 1 && order != 2)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the attribute “p” must be 1 or 2"));
  norm = hr_emit (x, order == 1 ? "ReduceL1" : "ReduceL2", value,
                  HR_LIST (x, hr_node_get_int (x->node, "axis", -1)));
  /* Zeros stay zeros. */
  norm = hr_emit (x, "Where", hr_emit_by (x, "Equal", norm, 0), hr_emit_like (x, norm, 1), norm);
  return hr_composite_set_narrowed (x, hr_emit (x, "Div", value, norm));
}

static gboolean
local_response_expand (HrExpansion *x, GError **error)
{
  guint value = hr_emit_widen (x, hr_expansion_input (x, 0));
  HrExtents shape = hr_expansion_extents (x, value);
  gint64 size;
  guint mean;

  if (!hr_composite_check_rank (x, 0, 3, HR_MAX_RANK, error) ||
      !hr_composite_get_count (x, "size", 0, &size, error))
    return FALSE;
  /* The channels are pooled as the depth of a volume. */
  mean = hr_emit_reshape_to (x, hr_emit (x, "Mul", value, value),
                             HR_EXTENTS (shape.dims[0], hr_expansion_number (x, 1), shape.dims[1],
                                         shape.dims[2],
                                         hr_expansion_product (x, value, 3, shape.rank)));
  mean =
      hr_emit_with (x, "AveragePool",
                    HR_ATTRS (HR_INTS ("kernel_shape", size, 1, 1), HR_INT ("count_include_pad", 1),
                              HR_INTS ("pads", (size - 1) / 2, 0, 0, size / 2, 0, 0)),
                    mean);
  mean = hr_emit_by (x, "Mul", hr_emit_reshape_to (x, mean, &shape),
                     hr_node_get_float (x->node, "alpha", 1e-4F));
  mean = hr_emit_by (x, "Add", mean, hr_node_get_float (x->node, "bias", 1));
  return hr_composite_set_narrowed (
      x, hr_emit (x, "Div", value,
                  hr_emit_by (x, "Pow", mean, hr_node_get_float (x->node, "beta", 0.75))));
}

static gboolean
mean_variance_expand (HrExpansion *x, GError **error)
{
  HrInts given = hr_node_get_ints (x->node, "axes");
  guint axes = given.given ? hr_emit_list (x, given.values, given.count) : HR_LIST (x, 0, 2, 3);
  guint value = hr_emit_widen (x, hr_expansion_input (x, 0));
  guint centred = hr_emit (x, "Sub", value, hr_emit (x, "ReduceMean", value, axes));
  guint deviation =
      hr_emit (x, "Sqrt", hr_emit (x, "ReduceMean", hr_emit (x, "Mul", centred, centred), axes));

  /* The versions before opset 9 had other attributes. */
  return hr_composite_refuse_attr (x, "across_channels", error) &&
         hr_composite_set_narrowed (
             x, hr_emit (x, "Div", centred,
                         hr_emit_by (x, "Add", deviation,
                                     hr_node_get_float (x->node, "epsilon", VARIANCE_GUARD))));
}

static gboolean
simplified_expand (HrExpansion *x, GError **error)
{
  return hr_expansion_set_output (
      x, 0,
      hr_emit_as (x, "RMSNormalization", hr_expansion_input (x, 0), hr_expansion_input (x, 1)));
}

static void
normalise_rows (HrExpansion *x, gboolean is_rms, guint value, guint gamma, guint beta,
                guint *outputs, guint n_outputs)
{
  HrDtype dtype = hr_expansion_dtype (x, value);
  guint inputs[3] = { value };

  inputs[1] = hr_emit_cast (x, gamma, dtype);
  inputs[2] = hr_emit_cast (x, beta, dtype);
  hr_expansion_add (
      x, is_rms ? "RMSNormalization" : "LayerNormalization",
      HR_ATTRS (HR_FLOAT ("epsilon", hr_node_get_float (x->node, "epsilon", RUNTIME_EPSILON))),
      inputs, is_rms ? 2 : 3, outputs, n_outputs);
}

/* The simplified form, which HrOpDef.data marks, has no beta before its bias. */
static gboolean
skip_expand (HrExpansion *x, GError **error)
{
  gboolean is_rms = x->node->def->data != NULL;
  gboolean has_statistics =
      !is_rms && (hr_expansion_has_output (x, 1) || hr_expansion_has_output (x, 2));
  guint sum = hr_emit (x, "Add", hr_expansion_input (x, 0), hr_expansion_input (x, 1));
  guint outputs[3] = { HR_NONE, HR_NONE, HR_NONE };

  sum = hr_emit_optional (x, "Add", sum, hr_expansion_input (x, is_rms ? 3 : 4));
  normalise_rows (x, is_rms, sum, hr_expansion_input (x, 2),
                  is_rms ? HR_NONE : hr_expansion_input (x, 3), outputs, has_statistics ? 3 : 1);
  for (guint i = 0; i < 3; i++)
    hr_expansion_set_output (x, i, outputs[i]);
  return hr_expansion_set_output (x, 3, sum);
}

static gboolean
embed_expand (HrExpansion *x, GError **error)
{
  enum
  {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    GAMMA,
    BETA,
    MASK,
    POSITION_IDS
  };
  guint ids = hr_expansion_input (x, WORD_IDS);
  guint positions = hr_expansion_input (x, POSITION_IDS);
  guint mask = hr_expansion_input (x, MASK);
  guint sum = hr_emit (x, "Gather", hr_expansion_input (x, WORDS), ids);
  guint normalised;

  if (!hr_composite_check_rank (x, WORD_IDS, 2, 2, error))
    return FALSE;
  if (positions == HR_NONE)
    positions = hr_emit_range_to (x, hr_expansion_size (x, ids, 1));
  sum =
      hr_emit (x, "Add", sum, hr_emit (x, "Gather", hr_expansion_input (x, POSITIONS), positions));
  if (hr_expansion_input (x, SEGMENT_IDS) != HR_NONE)
    sum = hr_emit (x, "Add", sum,
                   hr_emit (x, "Gather", hr_expansion_input (x, SEGMENTS),
                            hr_expansion_input (x, SEGMENT_IDS)));
  normalise_rows (x, FALSE, sum, hr_expansion_input (x, GAMMA), hr_expansion_input (x, BETA),
                  &normalised, 1);
  hr_expansion_set_output (x, 0, normalised);
  hr_expansion_set_output (x, 2, sum);

  /* How many tokens of each item are not padding; zeros where there is no mask. */
  if (mask == HR_NONE)
    return hr_expansion_set_output (x, 1,
                                    hr_emit (x, "Expand", hr_emit_scalar (x, HR_I32, 0),
                                             HR_SIZES (x, hr_expansion_size (x, ids, 0))));
  mask = hr_emit_cast (x, hr_emit_by (x, "Equal", mask, 1), HR_I32);
  return hr_expansion_set_output (x, 1, hr_emit_total (x, "ReduceSum", mask, HR_LIST (x, 1)));
}

const HrOpDef hr_ops_composite_norms[] = {
  { HR_COMPOSITE ("GroupNormalization", 3, group_expand),
    HR_EXAMPLES ("opset 21; x: f32[2, 6, 3, 4]; s: weight f32[6]; b: weight f32[6]; "
                 "y = GroupNormalization(x, s, b, num_groups=3)") },
  { HR_COMPOSITE ("LpNormalization", 1, lp_expand),
    HR_EXAMPLES ("x: f32[3, 4, 5]; y = LpNormalization(x, axis=1)") },
  { HR_COMPOSITE ("LRN", 1, local_response_expand),
    HR_EXAMPLES ("x: f32[2, 7, 3, 4]; y = LRN(x, size=3, alpha=2.0)") },
  { HR_COMPOSITE ("MeanVarianceNormalization", 1, mean_variance_expand),
    HR_EXAMPLES ("x: f32[2, 5, 3, 4]; y = MeanVarianceNormalization(x)") },
  { HR_RUNTIME_COMPOSITE ("GroupNorm", 3, runtime_group_expand),
    HR_EXAMPLES ("x: f32[2, 3, 4, 6]; s: weight f32[6]; y = "
                 "com.microsoft.GroupNorm(x, s, s, groups=3, activation=1)") },
  { HR_RUNTIME_COMPOSITE ("SkipGroupNorm", 4, runtime_group_expand) },
  { HR_RUNTIME_COMPOSITE ("SimplifiedLayerNormalization", 2, simplified_expand) },
  { HR_RUNTIME_COMPOSITE ("SkipLayerNormalization", 3, skip_expand),
    HR_EXAMPLES ("x: f32[2, 5, 4]; r: f32[2, 5, 4]; s: weight f32[4]; y, _, _, z = "
                 "com.microsoft.SkipLayerNormalization(x, r, s, s, s)") },
  { HR_RUNTIME_COMPOSITE ("SkipSimplifiedLayerNormalization", 3, skip_expand),
    .data = "simplified" },
  { HR_RUNTIME_COMPOSITE ("EmbedLayerNormalization", 1, embed_expand),
    HR_EXAMPLES ("i: i32[2, 5]; w: weight f32[6, 4]; s: weight f32[4]; y, n = "
                 "com.microsoft.EmbedLayerNormalization(i, i, w, w, w, s, s, i)") },
  { NULL },
};
