/* Ops that move or sample the pixels of (batch, channels, spatial…). */
#include "engine/ops/hr-composite.h"

#define MAX_TAPS 4
#define CUBIC_A (-0.75)

typedef enum
{
  SAMPLE_LINEAR,
  SAMPLE_NEAREST,
  SAMPLE_CUBIC,
} SampleMode;

typedef enum
{
  PADDING_ZEROS,
  PADDING_BORDER,
  PADDING_REFLECTION,
} Padding;

typedef struct
{
  SampleMode mode;
  Padding padding;
  gboolean align_corners;
} Sampling;

/* The pixels that each point reads along one axis. A weight of HR_NONE is 1. */
typedef struct
{
  guint count;
  guint offsets[MAX_TAPS], weights[MAX_TAPS];
} Taps;

static gboolean
get_blocks (HrExpansion *x, gint64 *block, int *channels_first, GError **error)
{
  return hr_composite_check_rank (x, 0, 4, 4, error) &&
         hr_composite_get_count (x, "blocksize", 0, block, error) &&
         hr_node_get_choice (x->node, "mode", (const char *const[]){ "DCR", "CRD", NULL },
                             channels_first, error);
}

static gboolean
depth_to_space_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  HrExtents shape = hr_expansion_extents (x, value);
  const HrSize **dims = shape.dims;
  const HrSize *side, *channels;
  int channels_first;
  gint64 block;

  if (!get_blocks (x, &block, &channels_first, error) ||
      !hr_composite_check_divides (dims[1]->value, block * block, error))
    return FALSE;
  side = hr_expansion_number (x, block);
  channels = hr_size_over (dims[1], block * block);
  if (channels_first)
    value = hr_emit_transpose (
        x,
        hr_emit_reshape_to (x, value, HR_EXTENTS (dims[0], channels, side, side, dims[2], dims[3])),
        0, 1, 4, 2, 5, 3);
  else
    value = hr_emit_transpose (
        x,
        hr_emit_reshape_to (x, value, HR_EXTENTS (dims[0], side, side, channels, dims[2], dims[3])),
        0, 3, 4, 1, 5, 2);
  return hr_expansion_set_output (
      x, 0,
      hr_emit_reshape_to (x, value,
                          HR_EXTENTS (dims[0], channels, hr_size_times (dims[2], block),
                                      hr_size_times (dims[3], block))));
}

static gboolean
space_to_depth_expand (HrExpansion *x, GError **error)
{
  guint value = hr_expansion_input (x, 0);
  HrExtents shape = hr_expansion_extents (x, value);
  const HrSize **dims = shape.dims;
  const HrSize *side;
  int channels_first;
  gint64 block;

  if (!get_blocks (x, &block, &channels_first, error) ||
      !hr_composite_check_divides (dims[2]->value, block, error) ||
      !hr_composite_check_divides (dims[3]->value, block, error))
    return FALSE;
  side = hr_expansion_number (x, block);
  value = hr_emit_reshape_to (x, value,
                              HR_EXTENTS (dims[0], dims[1], hr_size_over (dims[2], block), side,
                                          hr_size_over (dims[3], block), side));
  value = channels_first ? hr_emit_transpose (x, value, 0, 1, 3, 5, 2, 4)
                         : hr_emit_transpose (x, value, 0, 3, 5, 1, 2, 4);
  return hr_expansion_set_output (x, 0, hr_emit_merge_axes (x, value, 1, 4));
}

static guint
emit_line (HrExpansion *x, guint value, double slope, double intercept)
{
  return hr_emit_by (x, "Add", hr_emit_by (x, "Mul", value, slope), intercept);
}

/* The weight of tap @tap of four, for a point that lies @fraction past the second. */
static guint
emit_cubic_weight (HrExpansion *x, guint fraction, guint tap)
{
  static const double inner[] = { CUBIC_A + 2, -(CUBIC_A + 3), 0, 1 };
  static const double outer[] = { CUBIC_A, -5 * CUBIC_A, 8 * CUBIC_A, -4 * CUBIC_A };
  const double *terms = tap == 1 || tap == 2 ? inner : outer;
  guint distance =
      tap < 2 ? hr_emit_by (x, "Add", fraction, 1.0 - tap) : emit_line (x, fraction, -1, tap - 1.0);
  guint weight = emit_line (x, distance, terms[0], terms[1]);

  for (int i = 2; i < 4; i++)
    weight = hr_emit_by (x, "Add", hr_emit (x, "Mul", weight, distance), terms[i]);
  return weight;
}

/* The pixel that stands for @pixel, which may lie outside an axis of @size. */
static guint
emit_padded (HrExpansion *x, const Sampling *sampling, guint pixel, const HrSize *size)
{
  if (sampling->padding == PADDING_REFLECTION)
    {
      const HrSize *span = hr_size_plus (size, -sampling->align_corners);
      guint phase;

      hr_expansion_name_steps (x, HR_SERIES_MAIN, span->value > 0);
      span = hr_size_at_least (span, 1);
      phase = hr_emit (x, "Abs", hr_emit_by (x, "Sub", pixel, sampling->align_corners ? 0 : -0.5));
      phase = hr_emit_with (x, "Mod", HR_ATTRS (HR_INT ("fmod", 1)), phase,
                            hr_emit_ratio (x, pixel, 2, span, NULL));
      pixel =
          hr_emit_by (x, "Mul", hr_emit (x, "Abs", hr_emit_by_size (x, "Sub", phase, span)), -1);
      pixel =
          hr_emit (x, "Add", pixel,
                   hr_emit_ratio (
                       x, pixel, 0.5,
                       hr_size_plus (hr_size_times (span, 2), sampling->align_corners - 1), NULL));
      hr_expansion_name_as_usual (x);
    }
  return hr_emit (x, "Clip", pixel, hr_emit_like (x, pixel, 0),
                  hr_emit_ratio (x, pixel, 1, hr_size_plus (size, -1), NULL));
}

/* @coordinate runs from −1 to 1 over an axis of @size, whose pixels are @stride apart. */
static Taps
emit_taps (HrExpansion *x, const Sampling *sampling, guint coordinate, const HrSize *size,
           const HrSize *stride)
{
  Taps taps = { sampling->mode == SAMPLE_NEAREST ? 1 : sampling->mode == SAMPLE_LINEAR ? 2 : 4 };
  guint half =
      hr_emit_ratio (x, coordinate, 0.5, hr_size_plus (size, -sampling->align_corners), NULL);
  guint scaled = hr_emit (x, "Mul", hr_emit_by (x, "Add", coordinate, 1), half);
  guint place = hr_emit_by (x, "Add", scaled, sampling->align_corners ? 0 : -0.5);
  guint base = hr_emit (x, sampling->mode == SAMPLE_NEAREST ? "Round" : "Floor", place);
  guint fraction = sampling->mode == SAMPLE_NEAREST ? HR_NONE : hr_emit (x, "Sub", place, base);

  for (guint i = 0; i < taps.count; i++)
    {
      int step = (int) i - (sampling->mode == SAMPLE_CUBIC);
      guint pixel = step != 0 ? hr_emit_by (x, "Add", base, step) : base;
      guint padded = emit_padded (x, sampling, pixel, size);
      guint weight = fraction;

      if (sampling->mode == SAMPLE_CUBIC)
        weight = emit_cubic_weight (x, fraction, i);
      else if (sampling->mode == SAMPLE_LINEAR && i == 0)
        weight = emit_line (x, fraction, -1, 1);
      if (sampling->padding == PADDING_ZEROS)
        weight = hr_emit_optional (
            x, "Mul", weight,
            hr_emit_cast (x, hr_emit (x, "Equal", pixel, padded), hr_expansion_dtype (x, place)));
      taps.weights[i] = weight;
      taps.offsets[i] = hr_emit_by_size (x, "Mul", hr_emit_cast (x, padded, HR_I64), stride);
    }
  return taps;
}

/* Sums over the taps of the first @n_axes of @axes, starting from @offset in @pixels. */
static guint
emit_samples (HrExpansion *x, guint pixels, const Taps *axes, int n_axes, guint offset)
{
  guint sum = HR_NONE;

  if (n_axes == 0)
    return hr_emit_on_axis (
        x, "GatherElements", 2, pixels,
        hr_emit (x, "Expand", offset,
                 HR_SIZES (x, hr_expansion_size (x, pixels, 1), hr_expansion_number (x, 1))));
  for (guint i = 0; i < axes->count; i++)
    {
      guint sample = emit_samples (x, pixels, axes + 1, n_axes - 1,
                                   hr_emit_optional (x, "Add", offset, axes->offsets[i]));

      sum = hr_emit_optional (x, "Add", sum, hr_emit_optional (x, "Mul", sample, axes->weights[i]));
    }
  return sum;
}

static gboolean
get_sampling (HrExpansion *x, Sampling *sampling, GError **error)
{
  static const char *const modes[] = { "linear",  "nearest", "cubic", "bilinear",
                                       "nearest", "bicubic", NULL };
  static const char *const paddings[] = { "zeros", "border", "reflection", NULL };
  int mode, padding;

  if (!hr_node_get_choice (x->node, "mode", modes, &mode, error) ||
      !hr_node_get_choice (x->node, "padding_mode", paddings, &padding, error))
    return FALSE;
  *sampling = (Sampling){ (SampleMode) (mode % 3), (Padding) padding,
                          hr_node_get_int (x->node, "align_corners", 0) != 0 };
  return TRUE;
}

static gboolean
grid_sample_expand (HrExpansion *x, GError **error)
{
  guint image = hr_expansion_input (x, 0);
  guint grid = hr_expansion_input (x, 1);
  HrDtype dtype = hr_expansion_dtype (x, image);
  HrDtype wide = dtype == HR_F64 ? HR_F64 : HR_F32;
  HrExtents result = hr_expansion_extents (x, image);
  int n_axes = result.rank - 2;
  Taps axes[HR_MAX_SPATIAL];
  Sampling sampling;
  guint pixels;

  if (!get_sampling (x, &sampling, error) ||
      !hr_composite_check_rank (x, 0, 3, 2 + HR_MAX_SPATIAL, error) ||
      !hr_composite_check_rank (x, 1, result.rank, result.rank, error))
    return FALSE;
  if (hr_expansion_size (x, grid, -1)->value != n_axes ||
      hr_expansion_size (x, grid, 0)->value != result.dims[0]->value)
    return hr_fail (error, HR_ERROR_INVALID, _ ("the grid does not match the image"));
  for (int i = 0; i < n_axes; i++)
    result.dims[2 + i] = hr_expansion_size (x, grid, 1 + i);

  /* As (batch, 1, points, coordinates), the innermost axis's coordinate first. */
  grid =
      hr_emit_unsqueeze (x, hr_emit_merge_axes (x, hr_emit_cast (x, grid, wide), 1, 1 + n_axes), 1);
  for (int i = 0; i < n_axes; i++)
    axes[i] = emit_taps (x, &sampling, hr_emit_select (x, grid, 3, n_axes - 1 - i),
                         hr_expansion_size (x, image, 2 + i),
                         hr_expansion_product (x, image, 3 + i, result.rank));
  pixels = hr_emit_merge_axes (x, hr_emit_cast (x, image, wide), 2, result.rank);
  pixels = hr_emit_cast (x, emit_samples (x, pixels, axes, n_axes, HR_NONE), dtype);
  return hr_expansion_set_output (x, 0,
                                  n_axes > 1 ? hr_emit_reshape_to (x, pixels, &result) : pixels);
}

const HrOpDef hr_ops_spatial[] = {
  { HR_COMPOSITE ("DepthToSpace", 1, depth_to_space_expand),
    HR_EXAMPLES ("x: f32[2, 8, 3, 5]; y = DepthToSpace(x, blocksize=2)") },
  { HR_COMPOSITE ("SpaceToDepth", 1, space_to_depth_expand),
    HR_EXAMPLES ("x: f32[2, 3, 6, 4]; y = SpaceToDepth(x, blocksize=2)") },
  { HR_COMPOSITE ("GridSample", 2, grid_sample_expand),
    HR_EXAMPLES ("x: f32[2, 3, 4, 5]; g: f32[2, 3, 2, 2]; y = GridSample(x, g, mode='nearest')") },
  { NULL },
};
