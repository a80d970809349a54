/* Each kernel straight from its definition in hr-kernel.h, sharing no code with any device. */
#include "engine/base/hr-scalar.h"
#include "tests/engine/devices/kernel-cases.h"

#include <tgmath.h>

/* Holds any 64-bit integer. */
typedef long double Number;

static Number
read_number (HrDtype dtype, gconstpointer data, gint64 index)
{
  if (hr_dtype_is_float (dtype))
    return hr_scalar_get_real (dtype, data, index);
  return dtype == HR_U64 ? (Number) ((const guint64 *) data)[index]
                         : (Number) hr_scalar_get_int (dtype, data, index);
}

static guint64
get_bits (Number x)
{
  return !isfinite (x) ? 0 : x < 0 ? -(guint64) -x : (guint64) x;
}

static void
write_number (HrDtype dtype, gpointer data, gint64 index, Number x)
{
  if (hr_dtype_is_float (dtype) || dtype == HR_BOOL)
    hr_scalar_set_real (dtype, data, index, (double) x);
  else
    hr_scalar_set_int (dtype, data, index, (gint64) get_bits (x));
}

static Number
convert (HrDtype dtype, Number x)
{
  g_autofree gpointer stored = g_malloc0 (sizeof (double));

  write_number (dtype, stored, 0, x);
  return read_number (dtype, stored, 0);
}

static Number
get (const HrView *view, const gint64 *at)
{
  return read_number (view->dtype, hr_view_get_data (view), position_get_offset (at, view));
}

static Number
get_or (const HrView *view, const gint64 *at, Number otherwise)
{
  return hr_view_is_present (view) ? get (view, at) : otherwise;
}

static void
set (const HrView *view, const gint64 *at, Number x)
{
  if (hr_view_is_present (view))
    write_number (view->dtype, hr_view_get_data (view), position_get_offset (at, view), x);
}

static int
compare (Number x, Number y)
{
  return isnan (x) || isnan (y) ? !!isnan (x) - !!isnan (y) : (x > y) - (x < y);
}

static Number
apply (HrMapOp op, HrDtype dtype, Number x, Number y)
{
  static Number (*const functions[HR_N_MAP_OPS]) (Number) = {
    [HR_MAP_ABS] = fabsl,
    [HR_MAP_FLOOR] = floorl,
    ceill,
    nearbyintl,
    sqrtl,
    expl,
    logl,
    log1pl,
    sinl,
    cosl,
    tanl,
    asinl,
    acosl,
    atanl,
    sinhl,
    coshl,
    tanhl,
    asinhl,
    acoshl,
    atanhl,
    erfl,
  };

  switch (op)
    {
    case HR_MAP_NEG:
      return -x;
    case HR_MAP_SIGN:
      return isnan (x) ? x : compare (x, 0);
    case HR_MAP_SIGMOID:
      return 1 / (1 + exp (-x));
    case HR_MAP_NOT:
      return dtype == HR_BOOL ? x == 0 : -x - 1;
    case HR_MAP_ADD:
      return x + y;
    case HR_MAP_SUB:
      return x - y;
    case HR_MAP_MUL:
      return x * y;
    case HR_MAP_DIV:
      return x / y;
    case HR_MAP_POW:
      return pow (x, y);
    case HR_MAP_MIN:
      return isnan (x) || isnan (y) ? NAN : fmin (x, y);
    case HR_MAP_MAX:
      return isnan (x) || isnan (y) ? NAN : fmax (x, y);
    case HR_MAP_FMOD:
      return fmod (x, y);
    case HR_MAP_MOD:
      return fmod (x, y) + (fmod (x, y) * y < 0 ? y : 0);
    case HR_MAP_AND:
      return (gint64) (get_bits (x) & get_bits (y));
    case HR_MAP_OR:
      return (gint64) (get_bits (x) | get_bits (y));
    case HR_MAP_XOR:
      return (gint64) (get_bits (x) ^ get_bits (y));
    case HR_MAP_SHIFT_LEFT:
      return x * exp2 (y);
    case HR_MAP_SHIFT_RIGHT:
      return floor (x / exp2 (y));
    case HR_MAP_EQUAL:
      return x == y;
    case HR_MAP_LESS:
      return x < y;
    case HR_MAP_LESS_EQUAL:
      return x <= y;
    default:
      return functions[op](x);
    }
}

static void
map_at (const HrKernel *kernel, const gint64 *at)
{
  Number values[HR_MAP_MAX_INSTRUCTIONS] = { 0 }, x = 0;

  for (guint i = 0; i < kernel->map.length; i++)
    {
      const HrMapInstruction *code = &kernel->map.code[i];
      gboolean is_real = hr_dtype_is_float (code->dtype);

      if (code->op == HR_MAP_INPUT)
        x = get (&kernel->in[code->a], at);
      else if (code->op == HR_MAP_CONSTANT)
        x = is_real ? code->real : (Number) code->integer;
      else if (code->op == HR_MAP_INDEX)
        x = at[code->a] + code->integer;
      else if (code->op == HR_MAP_CAST)
        x = values[code->a];
      else if (code->op == HR_MAP_SELECT)
        x = values[values[code->a] != 0 ? code->b : code->c];
      else
        x = apply (code->op, code->dtype, values[code->a], values[code->b]);
      x = values[i] = convert (
          is_real && code->dtype != HR_F64 && code->op != HR_MAP_CAST ? HR_F32 : code->dtype, x);
    }
  set (&kernel->out[0], at, x);
}

typedef struct
{
  Number count, sum, sum_abs, squares, product, maximum, minimum, sum_exp;
  gint64 largest, smallest;
} Figures;

/* Of the row that starts at @corner. */
static Figures
measure_row (const HrView *in, const gint64 *corner, const HrShape *row, gboolean last)
{
  Figures f = { .product = 1, .maximum = -INFINITY, .minimum = INFINITY };
  gint64 start = position_get_offset (corner, in);

  FOR_POSITIONS (at, row)
  {
    Number x = read_number (in->dtype, hr_view_get_data (in), start + position_get_offset (at, in));

    f.largest = x > f.maximum || (last && x == f.maximum) ? (gint64) f.count : f.largest;
    f.smallest = x < f.minimum || (last && x == f.minimum) ? (gint64) f.count : f.smallest;
    f.maximum = apply (HR_MAP_MAX, HR_F64, f.maximum, x);
    f.minimum = apply (HR_MAP_MIN, HR_F64, f.minimum, x);
    f.count++;
    f.sum += x;
    f.sum_abs += fabs (x);
    f.squares += x * x;
    f.product *= x;
    f.sum_exp += exp (x);
  }
  return f;
}

static void
finish_row (const HrKernel *kernel, const gint64 *corner, const HrShape *row, const Figures *f)
{
  gboolean softmax = kernel->kind == HR_KERNEL_SOFTMAX;
  Number mean = softmax || kernel->normalise.rms ? 0 : f->sum / f->count;
  Number factor =
      softmax ? 0 : 1 / sqrt (f->squares / f->count - mean * mean + kernel->normalise.epsilon);
  gboolean is_running = hr_view_is_present (&kernel->out[2]),
           masked = f->sum_exp == 0 && is_running;

  FOR_POSITIONS (step, row)
  {
    gint64 at[HR_MAX_RANK];
    Number x, share;

    for (int axis = 0; axis < HR_MAX_RANK; axis++)
      at[axis] = corner[axis] + step[axis];
    x = get (&kernel->in[0], at);
    share = masked               ? 0
            : is_running         ? exp (x - f->maximum)
            : isinf (f->sum_exp) ? NAN
                                 : exp (x) / f->sum_exp;
    if (softmax)
      set (&kernel->out[0], at, kernel->softmax.log ? log (share) : share);
    else
      set (&kernel->out[0], at,
           (x - mean) * factor * get_or (&kernel->in[1], at, 1) + get_or (&kernel->in[2], at, 0));
  }
  set (&kernel->out[1], corner, softmax ? f->maximum : mean);
  set (&kernel->out[2], corner, !softmax ? factor : masked ? 0 : f->sum_exp / exp (f->maximum));
}

static void
run_rows (const HrKernel *kernel, guint32 axes)
{
  HrShape rows = kernel->in[0].shape, row = rows;

  for (int axis = 0; axis < row.rank; axis++)
    (axes >> axis & 1 ? &rows : &row)->dims[axis] = 1;
  FOR_POSITIONS (corner, &rows)
  {
    Figures f = measure_row (&kernel->in[0], corner, &row,
                             kernel->kind == HR_KERNEL_REDUCE && kernel->reduce.last_index);
    const Number results[] = { f.sum,     f.sum / f.count, f.maximum,       f.minimum, f.product,
                               f.sum_abs, f.squares,       log (f.sum_exp), f.largest, f.smallest };

    if (kernel->kind == HR_KERNEL_REDUCE)
      set (&kernel->out[0], corner, results[kernel->reduce.op]);
    else
      finish_row (kernel, corner, &row, &f);
  }
}

static void
matmul_at (const HrKernel *kernel, const gint64 *at)
{
  const HrView *a = &kernel->in[0], *b = &kernel->in[1];
  int columns = a->shape.rank - 1, rows = columns - 1;
  gint64 left = position_get_offset (at, a) - at[columns] * a->strides[columns],
         right = position_get_offset (at, b) - at[rows] * b->strides[rows];
  Number total = 0;

  for (gint64 k = 0; k < a->shape.dims[columns]; k++)
    total += read_number (a->dtype, hr_view_get_data (a), left + k * a->strides[columns]) *
             read_number (b->dtype, hr_view_get_data (b), right + k * b->strides[rows]);
  set (&kernel->out[0], at,
       kernel->matmul.alpha * total + kernel->matmul.beta * get_or (&kernel->in[2], at, 0));
}

/* Sets the spatial part of @source, and says if it is inside the input. */
static gboolean
find_source (const HrKernelWindow *window, gboolean transposed, const HrShape *in, const gint64 *at,
             const gint64 *tap, gint64 *source)
{
  gboolean inside = TRUE;

  for (int i = 2; i < in->rank; i++)
    {
      gint64 reach = tap[i] * window->dilation[i - 2] - window->pad[i - 2],
             stride = window->stride[i - 2];

      source[i] = transposed ? (at[i] - reach) / stride : at[i] * stride + reach;
      inside &= source[i] >= 0 && source[i] < in->dims[i] &&
                (!transposed || (at[i] - reach) % stride == 0);
    }
  return inside;
}

static void
conv_at (const HrKernel *kernel, const gint64 *at)
{
  HrShape patch = kernel->in[1].shape;
  gint64 outputs = kernel->out[0].shape.dims[1] / kernel->conv.groups;
  Number total = get_or (&kernel->in[2], &at[1], 0);

  patch.dims[0] = 1;
  patch.dims[1] = kernel->in[0].shape.dims[1] / kernel->conv.groups;
  FOR_POSITIONS (tap, &patch)
  {
    gint64 source[HR_MAX_RANK] = { at[0], at[1] / outputs * patch.dims[1] + tap[1] };
    gint64 weight[HR_MAX_RANK] = { kernel->conv.transposed ? source[1] : at[1],
                                   kernel->conv.transposed ? at[1] % outputs : tap[1], tap[2],
                                   tap[3], tap[4] };

    if (find_source (&kernel->conv.window, kernel->conv.transposed, &kernel->in[0].shape, at, tap,
                     source))
      total += get (&kernel->in[0], source) * get (&kernel->in[1], weight);
  }
  set (&kernel->out[0], at, total);
}

static void
pool_at (const HrKernel *kernel, const gint64 *at)
{
  const HrShape *in = &kernel->in[0].shape;
  const gint64 *size = kernel->pool.window.size;
  HrShape patch = { in->rank, { 1, 1, size[0], size[1], size[2] } };
  Number sum = 0, count = 0, maximum = -INFINITY;

  FOR_POSITIONS (tap, &patch)
  {
    gint64 source[HR_MAX_RANK] = { at[0], at[1] }, flat = at[0] * in->dims[1] + at[1];
    gboolean inside = find_source (&kernel->pool.window, FALSE, in, at, tap, source),
             padding = kernel->pool.count_pad;
    Number x = inside ? get (&kernel->in[0], source) : 0;

    for (int i = 2; i < in->rank; i++)
      {
        int axis = kernel->pool.column_major ? in->rank + 1 - i : i;

        padding &= source[i] < in->dims[i] + kernel->pool.pad_end[i - 2];
        flat = flat * in->dims[axis] + source[axis];
      }
    count += inside || padding;
    sum += x;
    if (inside && x > maximum)
      {
        maximum = x;
        set (&kernel->out[1], at, flat);
      }
  }
  set (&kernel->out[0], at,
       kernel->pool.op == HR_REDUCE_MAX    ? maximum
       : kernel->pool.op == HR_REDUCE_MEAN ? sum / count
                                           : sum);
}

static void
index_at (const HrKernel *kernel, const gint64 *at)
{
  const HrView *in = &kernel->in[0], *out = &kernel->out[0];
  gint64 from = position_get_offset (at, in), to = position_get_offset (at, out);
  Number x;

  for (guint j = 0; j + 1 < kernel->n_inputs; j++)
    *(kernel->kind == HR_KERNEL_GATHER ? &from : &to) +=
        ((gint64) get (&kernel->in[1 + j], at) + kernel->index.sizes[j]) % kernel->index.sizes[j] *
        kernel->index.strides[j];
  x = read_number (in->dtype, hr_view_get_data (in), from);
  if (kernel->index.combines)
    x = apply (kernel->index.op, in->dtype, read_number (out->dtype, hr_view_get_data (out), to),
               x);
  write_number (out->dtype, hr_view_get_data (out), to, x);
}

static Number
get_along (const HrView *view, const gint64 *at, int axis, gint64 position)
{
  return read_number (view->dtype, hr_view_get_data (view),
                      position_get_offset (at, view) + (position - at[axis]) * view->strides[axis]);
}

static void
resample_at (const HrKernel *kernel, const gint64 *at)
{
  __auto_type r = &kernel->resample;
  double centre =
             ((double) (at[r->axis] + r->out_origin) + r->before) * r->numerator / r->denominator +
             r->after,
         a = r->cubic_a;
  const double rounded[] = { ceil (centre - 0.5), floor (centre + 0.5), floor (centre),
                             ceil (centre) };
  Number sum = 0, weights = 0;

  for (gint64 p = -20; p < r->extent + 20; p++)
    {
      double x = fabs ((double) p - centre) / r->stretch;
      double cubic = x <= 1  ? (a + 2) * x * x * x - (a + 3) * x * x + 1
                     : x < 2 ? a * x * x * x - 5 * a * x * x + 8 * a * x - 4 * a
                             : 0;
      double weight = r->mode == HR_RESAMPLE_NEAREST  ? (double) p == rounded[r->rounding]
                      : r->mode == HR_RESAMPLE_LINEAR ? fmax (1 - x, 0)
                                                      : cubic;

      if (weight == 0 || (r->exclude_outside && (p < 0 || p >= r->extent)))
        continue;
      sum += weight *
             get_along (&kernel->in[0], at, r->axis, CLAMP (p, 0, r->extent - 1) - r->in_origin);
      weights += weight;
    }
  set (&kernel->out[0], at,
       r->extrapolates && (centre < 0 || centre > (double) r->extent - 1) ? r->fill
                                                                          : sum / weights);
}

static void
scan_at (const HrKernel *kernel, const gint64 *at)
{
  int axis = kernel->scan.axis;
  Number total = 0;

  for (gint64 i = 0; i < kernel->in[0].shape.dims[axis]; i++)
    if (i == at[axis] ? !kernel->scan.exclusive : (i > at[axis]) == kernel->scan.reverse)
      total += get_along (&kernel->in[0], at, axis, i);
  set (&kernel->out[0], at, total);
}

static void
sort_at (const HrKernel *kernel, const gint64 *at)
{
  int axis = kernel->sort.axis;
  Number x = get (&kernel->in[0], at);
  gint64 place[HR_MAX_RANK];

  memcpy (place, at, sizeof place);
  place[axis] = 0;
  for (gint64 i = 0; i < kernel->in[0].shape.dims[axis]; i++)
    {
      int order =
          compare (get_along (&kernel->in[0], at, axis, i), x) * (kernel->sort.descending ? -1 : 1);

      place[axis] += order < 0 || (order == 0 && i < at[axis]);
    }
  if (place[axis] >= kernel->out[0].shape.dims[axis])
    return;
  set (&kernel->out[0], place, x);
  set (&kernel->out[1], place, at[axis]);
}

void
kernel_run_reference (const HrKernel *kernel)
{
  static void (*const functions[HR_N_KERNELS]) (const HrKernel *, const gint64 *) = {
    [HR_KERNEL_MAP] = map_at,           [HR_KERNEL_MATMUL] = matmul_at,
    [HR_KERNEL_CONV] = conv_at,         [HR_KERNEL_POOL] = pool_at,
    [HR_KERNEL_GATHER] = index_at,      [HR_KERNEL_SCATTER] = index_at,
    [HR_KERNEL_RESAMPLE] = resample_at, [HR_KERNEL_SCAN] = scan_at,
    [HR_KERNEL_SORT] = sort_at,
  };
  const HrShape *shape =
      kernel->kind == HR_KERNEL_SORT ? &kernel->in[0].shape : &kernel->out[0].shape;

  if (functions[kernel->kind] == NULL)
    run_rows (kernel, kernel->kind == HR_KERNEL_REDUCE    ? kernel->reduce.axes
                      : kernel->kind == HR_KERNEL_SOFTMAX ? kernel->softmax.axes
                                                          : kernel->normalise.axes);
  else
    FOR_POSITIONS (at, shape)
  functions[kernel->kind](kernel, at);
}
