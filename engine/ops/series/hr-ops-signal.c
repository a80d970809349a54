/* Fourier transforms, as products with their basis, and the windows that go with them. */
#include "engine/base/hr-scalar.h"
#include "engine/ops/hr-composite.h"

#include <math.h>

/* Of a filter bank, which is worked out while binding. */
#define MAX_MEL_ELEMENTS ((gint64) 1 << 22)

/* exp (∓2πi × k × n / @period) as (k, the result's real and imaginary parts, the signal's, n). */
static guint
emit_basis (HrExpansion *x, const HrSize *bins, gint64 parts_out, gint64 parts_in,
            const HrSize *used, const HrSize *period, gboolean inverse, HrDtype dtype)
{
  guint rows = hr_emit_along (x, hr_emit_range_to (x, bins), 0, 4);
  guint turns =
      hr_emit_cast (x,
                    hr_emit_by_size (x, "Mod", hr_emit (x, "Mul", rows, hr_emit_range_to (x, used)),
                                     hr_size_at_least (period, 1)),
                    HR_F64);
  guint angles =
      hr_emit (x, "Mul", turns, hr_emit_ratio (x, turns, (inverse ? 2 : -2) * G_PI, NULL, period));
  guint cosines = hr_emit_cast (x, hr_emit (x, "Cos", angles), dtype);
  guint sines = hr_emit_cast (x, hr_emit (x, "Sin", angles), dtype);
  guint parts[] = { cosines, sines };

  if (parts_in == 2)
    {
      parts[0] = hr_emit_concat (x, 2, HR_ARRAY (guint, cosines, hr_emit (x, "Neg", sines)), 2);
      parts[1] = hr_emit_concat (x, 2, HR_ARRAY (guint, sines, cosines), 2);
    }
  return parts_out == 2 ? hr_emit_concat (x, 1, parts, 2) : parts[0];
}

static gboolean
get_size (HrExpansion *x, guint index, const HrSize **size, GError **error)
{
  if (hr_expansion_input (x, index) != HR_NONE &&
      !hr_expansion_get_size (x, hr_expansion_input (x, index), size, error))
    return FALSE;
  return ((*size)->value > 0 && (*size)->value <= HR_MAX_ELEMENTS) ||
         hr_fail (error, HR_ERROR_INVALID, _ ("input %u must be a positive size"), index);
}

static gboolean
check_parts (gint64 parts, GError **error)
{
  return parts == 1 || parts == 2 ||
         hr_fail (error, HR_ERROR_INVALID, _ ("the signal’s last axis must be of size 1 or 2"));
}

/* A one-sided spectrum stands for its mirror image too, but for its two ends. */
static guint
count_mirrored (HrExpansion *x, guint basis, const HrSize *count, const HrSize *period)
{
  guint positions = hr_emit_range_to (x, count);
  guint doubled = hr_emit (x, "Mod", hr_emit_by (x, "Mul", positions, 2),
                           hr_emit_size (x, hr_size_at_least (period, 1)));
  guint once = hr_emit_like (x, basis, 1);

  return hr_emit (
      x, "Mul", basis,
      hr_emit (x, "Where", hr_emit_cast (x, doubled, HR_BOOL), hr_emit_like (x, basis, 2), once));
}

static gboolean
dft_expand (HrExpansion *x, GError **error)
{
  guint signal = hr_expansion_input (x, 0);
  int rank = hr_expansion_rank (x, signal);
  gint64 parts = hr_expansion_dim (x, signal, -1);
  gboolean inverse = hr_node_get_int (x->node, "inverse", 0) != 0;
  gboolean one_sided = hr_node_get_int (x->node, "onesided", 0) != 0;
  gint64 given = hr_node_get_int (x->node, "axis", x->node->opset >= 20 ? -2 : 1);
  char letters[HR_MAX_RANK + 1] = "abcdefghijkl";
  g_autoptr (GString) equation = g_string_new (NULL);
  const HrSize *length, *period, *half, *used;
  guint basis;
  int axis;

  if ((hr_expansion_input (x, 2) != HR_NONE &&
       !hr_expansion_get_int (x, hr_expansion_input (x, 2), &given, error)) ||
      !hr_resolve_axis (given < 0 ? given + 1 - (given == -1) * rank : given, rank - 1, &axis,
                        error) ||
      !check_parts (parts, error))
    return FALSE;
  length = hr_expansion_size (x, signal, axis);
  period = inverse && one_sided ? hr_size_times (hr_size_plus (length, -1), 2) : length;
  if (!get_size (x, 1, &period, error))
    return FALSE;
  half = hr_size_plus (hr_size_over (period, 2), 1);
  used = hr_size_min (length, inverse && one_sided ? half : period);
  basis = emit_basis (x, one_sided && !inverse ? half : period, one_sided && inverse ? 1 : 2, parts,
                      used, period, inverse, hr_expansion_dtype (x, signal));
  if (inverse && one_sided)
    basis = count_mirrored (x, basis, used, period);
  if (inverse)
    basis = hr_emit (x, "Mul", basis, hr_emit_ratio (x, basis, 1, NULL, period));
  letters[rank] = '\0';
  g_string_printf (equation, "%s,KP%c%c->", letters, letters[rank - 1], letters[axis]);
  letters[axis] = 'K';
  letters[rank - 1] = 'P';
  return hr_expansion_set_output (
      x, 0,
      hr_emit_with (x, "Einsum",
                    HR_ATTRS (HR_TEXT ("equation", g_string_append (equation, letters)->str)),
                    hr_emit_slice_at (x, signal, axis, hr_expansion_number (x, 0), used), basis));
}

static gboolean
stft_expand (HrExpansion *x, GError **error)
{
  guint signal = hr_expansion_input (x, 0);
  guint window = hr_expansion_input (x, 2);
  int rank = hr_expansion_rank (x, signal);
  gint64 parts = rank == 2 ? 1 : hr_expansion_dim (x, signal, 2);
  const HrSize *length =
      window != HR_NONE ? hr_expansion_size (x, window, 0) : hr_expansion_size (x, signal, 1);
  const HrSize *step = hr_expansion_number (x, 0);
  const HrSize *bins;
  guint basis, frames;

  if (!check_parts (parts, error) || !get_size (x, 1, &step, error) ||
      !get_size (x, 3, &length, error))
    return FALSE;
  bins = hr_node_get_int (x->node, "onesided", 1) != 0 ? hr_size_plus (hr_size_over (length, 2), 1)
                                                       : length;
  basis = emit_basis (x, bins, 2, parts, length, length, FALSE, hr_expansion_dtype (x, signal));
  if (window != HR_NONE)
    basis = hr_emit (x, "Mul", basis, window);
  basis = hr_emit_merge_axes (x, basis, 0, 2);
  if (rank != 3)
    signal = hr_emit_reshape_to (x, signal,
                                 HR_EXTENTS (hr_expansion_size (x, signal, 0),
                                             hr_expansion_size (x, signal, 1),
                                             hr_expansion_number (x, parts)));
  signal = hr_emit_transpose (x, signal, 0, 2, 1);
  frames = hr_emit_with (x, "Conv", HR_ATTRS (HR_INTS ("strides", hr_expansion_fix (x, step))),
                         signal, basis);
  return hr_expansion_set_output (
      x, 0, hr_emit_split_axis (x, hr_emit_transpose (x, frames, 0, 2, 1), 2, -1, 2));
}

/* Its data is the weights of the first three harmonics. */
static gboolean
window_expand (HrExpansion *x, GError **error)
{
  const double *usual = x->node->def->data;
  gboolean adjustable = x->node->opset >= 29 && g_str_equal (x->node->op_type, "HammingWindow");
  const double *weights = adjustable ? HR_ARRAY (double, hr_node_get_float (x->node, "alpha", 0.54),
                                                 -hr_node_get_float (x->node, "beta", 0.46), 0)
                                     : usual;
  HrDtype dtype = HR_F32;
  const HrSize *size = hr_expansion_number (x, 0);
  guint angles, sum;

  if (!get_size (x, 0, &size, error) ||
      !hr_node_get_dtype (x->node, "output_datatype", dtype, &dtype, error))
    return FALSE;
  angles = hr_emit_cast (x, hr_emit_range_to (x, size), HR_F64);
  size = hr_size_plus (size, -(hr_node_get_int (x->node, "periodic", 1) == 0));
  angles = hr_emit (x, "Mul", angles, hr_emit_ratio (x, angles, 2 * G_PI, NULL, size));
  sum = hr_emit_scalar (x, HR_F64, weights[0]);
  for (int i = 1; i < 3 && weights[i] != 0; i++)
    sum = hr_emit (
        x, "Add", sum,
        hr_emit_by (x, "Mul", hr_emit (x, "Cos", hr_emit_by (x, "Mul", angles, i)), weights[i]));
  return hr_expansion_set_output (x, 0, hr_emit_cast (x, sum, dtype));
}

static double
to_mel (double hertz)
{
  return 2595 * log10 (1 + hertz / 700);
}

static gboolean
mel_infer (HrInfer *infer, GError **error)
{
  gint64 sizes[3] = { 0 }; /* bands, the transform's length, and samples a second */
  double edges[2] = { 0 };
  HrDtype dtype = HR_F32;
  gint64 bins;
  gpointer data;

  for (guint i = 0; i < 5; i++)
    if (!(i < 3 ? hr_infer_get_int (infer, i, NULL, &sizes[i], error)
                : hr_infer_get_real (infer, i, NULL, &edges[i - 3], error)))
      return FALSE;
  bins = sizes[1] / 2 + 1;
  if (sizes[0] < 1 || sizes[1] < 1 || sizes[2] < 1 || sizes[0] > MAX_MEL_ELEMENTS / bins ||
      !(edges[0] >= 0 && edges[0] <= edges[1] && edges[1] <= (double) sizes[2] / 2))
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("its sizes or frequencies are out of range"));
  if (!hr_node_get_dtype (infer->node, "output_datatype", dtype, &dtype, error))
    return FALSE;
  data = hr_infer_set_constant (infer, 0, dtype, HR_SHAPE (bins, sizes[0]), NULL, error);
  for (gint64 band = 0; data != NULL && hr_dtype_get_bits (dtype) > 0 && band < sizes[0]; band++)
    {
      gint64 corners[3];

      for (int i = 0; i < 3; i++)
        {
          double mel = to_mel (edges[0]) + (to_mel (edges[1]) - to_mel (edges[0])) *
                                               (double) (band + i) / (double) (sizes[0] + 2);

          corners[i] = (gint64) ((double) (sizes[1] + 1) * 700 * (pow (10, mel / 2595) - 1) /
                                 (double) sizes[2]);
        }
      for (gint64 bin = corners[0]; bin <= MIN (corners[2], bins - 1); bin++)
        {
          gint64 foot = corners[bin < corners[1] ? 0 : 2];

          hr_scalar_set_real (
              dtype, data, bin * sizes[0] + band,
              bin == corners[1] ? 1 : (double) (bin - foot) / (double) (corners[1] - foot));
        }
    }
  return data != NULL;
}

#define WINDOW(name, ...)                                                                          \
  HR_COMPOSITE (name, 1, window_expand), .data = ((const double[3]){ __VA_ARGS__ })

const HrOpDef hr_ops_signal[] = {
  { HR_COMPOSITE ("DFT", 1, dft_expand) },
  { HR_COMPOSITE ("STFT", 2, stft_expand) },
  { WINDOW ("HannWindow", 0.5, -0.5) },
  { WINDOW ("HammingWindow", 25.0 / 46, -21.0 / 46) },
  { WINDOW ("BlackmanWindow", 0.42, -0.5, 0.08) },
  { .name = "MelWeightMatrix", .op_class = HR_OP_CLASS_MOVE, .min_inputs = 5, .infer = mel_infer },
  { NULL },
};
