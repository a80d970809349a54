/* The strided kernels that ops lower to, and that a device implements.
 *
 * Every kernel takes views with any strides, and empty ones. An output overlaps no input, except
 * that map, softmax and normalise may write over an input that is the very same view, and
 * matmul over such an addend. */
#pragma once

#include "engine/base/hr-view.h"

#define HR_KERNEL_MAX_INPUTS 8
#define HR_KERNEL_MAX_OUTPUTS 3
#define HR_MAP_MAX_INSTRUCTIONS 32
#define HR_MAX_SPATIAL 3

typedef enum
{
  /* out[0] = an expression of the inputs, which all have its shape. */
  HR_KERNEL_MAP,
  /* out[0] has in[0]'s rank, with size 1 on the reduced axes. */
  HR_KERNEL_REDUCE,
  /* out[0] (…, m, n) = alpha × in[0] (…, m, k) × in[1] (…, k, n) + beta × in[2] (…, m, n).
   * All have one rank and the same leading sizes. in[2] may be left out. */
  HR_KERNEL_MATMUL,
  /* Of in[0] (n, c, spatial…) with weights in[1], laid out as in ONNX, and a bias in[2] (c) that
   * may be left out. */
  HR_KERNEL_CONV,
  /* Over the spatial axes of in[0] (n, c, spatial…). A maximum's flat positions may go to out[1].
   */
  HR_KERNEL_POOL,
  /* Over the axes in a mask. Each row's maximum and its sum of exp (x − maximum) may go to out[1]
   * and out[2], which have size 1 on those axes. Then out[0] is not divided by that sum, and a row
   * of −∞ gives zeros. */
  HR_KERNEL_SOFTMAX,
  /* (in[0] − mean) / sqrt (variance + epsilon) × in[1] + in[2] over the axes in a mask. in[1] and
   * in[2] have in[0]'s shape or are left out. The mean and 1 / sqrt (…) may go to out[1] and
   * out[2]. */
  HR_KERNEL_NORMALISE,
  /* out[0][p] = the element at in[0][p], moved by in[1 + j][p] × strides[j] elements for each j.
   * Every input has out[0]'s shape. A negative index counts from sizes[j]; one out of range fails.
   */
  HR_KERNEL_GATHER,
  /* The reverse: combines in[0][p] into the element at out[0][p] moved likewise, in row-major
   * order. */
  HR_KERNEL_SCATTER,
  /* Interpolates in[0] along one axis. */
  HR_KERNEL_RESAMPLE,
  /* Running sums along an axis. */
  HR_KERNEL_SCAN,
  /* The first values along an axis, in stable order, to out[0], and their positions to out[1]. */
  HR_KERNEL_SORT,
  HR_N_KERNELS,
} HrKernelKind;

typedef enum
{
  HR_MAP_INPUT,    /* input a, converted to the instruction's type */
  HR_MAP_CONSTANT, /* real or integer, as the type is */
  HR_MAP_INDEX,    /* the position along axis a, plus integer */
  HR_MAP_CAST,
  /* Of value a. Rounding is to even. */
  HR_MAP_NEG,
  HR_MAP_ABS,
  HR_MAP_SIGN,
  HR_MAP_FLOOR,
  HR_MAP_CEIL,
  HR_MAP_ROUND,
  HR_MAP_SQRT,
  HR_MAP_EXP,
  HR_MAP_LOG,
  HR_MAP_LOG1P,
  HR_MAP_SIN,
  HR_MAP_COS,
  HR_MAP_TAN,
  HR_MAP_ASIN,
  HR_MAP_ACOS,
  HR_MAP_ATAN,
  HR_MAP_SINH,
  HR_MAP_COSH,
  HR_MAP_TANH,
  HR_MAP_ASINH,
  HR_MAP_ACOSH,
  HR_MAP_ATANH,
  HR_MAP_ERF,
  HR_MAP_SIGMOID,
  HR_MAP_NOT, /* logical for bool, bitwise for integers; so are AND, OR and XOR */
  /* Of values a and b. MIN and MAX pass NaN on. Integer DIV truncates, and gives 0 for a divisor of
   * 0. */
  HR_MAP_ADD,
  HR_MAP_SUB,
  HR_MAP_MUL,
  HR_MAP_DIV,
  HR_MAP_POW,
  HR_MAP_MIN,
  HR_MAP_MAX,
  HR_MAP_MOD,  /* with the divisor's sign */
  HR_MAP_FMOD, /* with the dividend's sign */
  HR_MAP_AND,
  HR_MAP_OR,
  HR_MAP_XOR,
  HR_MAP_SHIFT_LEFT,
  HR_MAP_SHIFT_RIGHT,
  /* These give bool. */
  HR_MAP_EQUAL,
  HR_MAP_LESS,
  HR_MAP_LESS_EQUAL,
  HR_MAP_SELECT, /* a ? b : c */
  HR_N_MAP_OPS,
} HrMapOp;

/* Instruction i makes value i from earlier ones. Its operands have its type, but for a cast's, a
 * comparison's (which agree with each other) and a selection's condition. Floats narrower than
 * float32 are computed in float32, and rounded by a cast and by the final store. */
typedef struct
{
  HrMapOp op;
  HrDtype dtype;
  guint8 a, b, c;
  double real;
  gint64 integer;
} HrMapInstruction;

/* The last value is stored, converted to the output's type. */
typedef struct
{
  guint length;
  HrMapInstruction code[HR_MAP_MAX_INSTRUCTIONS];
} HrMap;

typedef enum
{
  HR_REDUCE_SUM,
  HR_REDUCE_MEAN,
  HR_REDUCE_MAX,
  HR_REDUCE_MIN,
  HR_REDUCE_PRODUCT,
  HR_REDUCE_SUM_ABS,
  HR_REDUCE_SUM_SQUARE,
  HR_REDUCE_LOG_SUM_EXP,
  HR_REDUCE_ARG_MAX, /* these two take one axis and give int64 */
  HR_REDUCE_ARG_MIN,
} HrReduceOp;

/* Output position p reads p × stride − pad + j × dilation for each j under size. What lies outside
 * the input is padding, and a pad may be negative. When transposed, input and output swap roles. */
typedef struct
{
  gint64 size[HR_MAX_SPATIAL];
  gint64 stride[HR_MAX_SPATIAL];
  gint64 dilation[HR_MAX_SPATIAL];
  gint64 pad[HR_MAX_SPATIAL];
} HrKernelWindow;

typedef enum
{
  HR_RESAMPLE_NEAREST,
  HR_RESAMPLE_LINEAR,
  HR_RESAMPLE_CUBIC,
} HrResampleMode;

typedef enum
{
  HR_ROUND_HALF_DOWN,
  HR_ROUND_HALF_UP,
  HR_ROUND_FLOOR,
  HR_ROUND_CEIL,
} HrRounding;

typedef struct
{
  HrKernelKind kind;
  guint n_inputs, n_outputs;
  HrView in[HR_KERNEL_MAX_INPUTS];
  HrView out[HR_KERNEL_MAX_OUTPUTS];
  HrView scratch; /* hr_kernel_get_scratch_bytes() bytes of the arena */
  union
  {
    HrMap map;
    struct
    {
      HrReduceOp op;
      guint32 axes;
      gboolean last_index;
    } reduce;
    struct
    {
      double alpha, beta;
    } matmul;
    struct
    {
      HrKernelWindow window;
      gint64 groups;
      gboolean transposed;
    } conv;
    struct
    {
      HrKernelWindow window;
      HrReduceOp op;      /* maximum, mean or sum */
      gboolean count_pad; /* a mean counts the padding, up to pad_end past the input */
      gint64 pad_end[HR_MAX_SPATIAL];
      gboolean column_major; /* the order of out[1]'s positions */
    } pool;
    struct
    {
      guint32 axes;
      gboolean log;
    } softmax;
    struct
    {
      guint32 axes;
      double epsilon;
      gboolean rms; /* take the mean as 0 */
    } normalise;
    struct
    {
      gint64 sizes[HR_KERNEL_MAX_INPUTS - 1];
      gint64 strides[HR_KERNEL_MAX_INPUTS - 1];
      gboolean
          combines; /* scatter with @op (add, multiply, minimum or maximum), not by replacing */
      HrMapOp op;
    } index;
    /* Position p of the whole output lies at (p + before) × numerator / denominator + after in the
     * whole input, which has @extent positions. The views start at the two origins. */
    struct
    {
      int axis;
      HrResampleMode mode;
      HrRounding rounding;
      double before, numerator, denominator, after;
      gint64 extent, in_origin, out_origin;
      double cubic_a;
      double stretch; /* of the filter, over 1 to antialias */
      gboolean exclude_outside;
      gboolean extrapolates; /* positions outside the input give @fill */
      double fill;
    } resample;
    struct
    {
      int axis;
      gboolean exclusive, reverse;
    } scan;
    struct
    {
      int axis;
      gboolean descending;
    } sort;
  };
} HrKernel;

/* Appends to a map's expression, and returns the new value's number. */
static inline guint8
hr_map_add (HrMap *self, HrMapInstruction instruction)
{
  g_assert (self->length < HR_MAP_MAX_INSTRUCTIONS);
  self->code[self->length] = instruction;
  return (guint8) self->length++;
}
