#include "engine/base/hr-scalar.h"
#include "tests/engine/devices/kernel-cases.h"

#include <math.h>

#define GUARD_BYTES 64

gboolean
position_next (gint64 *at, const HrShape *shape)
{
  for (int axis = shape->rank - 1; axis >= 0; at[axis--] = 0)
    if (++at[axis] < shape->dims[axis])
      return TRUE;
  return FALSE;
}

gint64
position_get_offset (const gint64 *at, const HrView *view)
{
  gint64 offset = 0;

  for (int axis = 0; axis < view->shape.rank; axis++)
    offset += at[axis] * view->strides[axis];
  return offset;
}

static HrShape
parse_shape (const char *text)
{
  HrShape shape = { 0 };

  for (char *end; g_ascii_isdigit (*text); text = end + (*end == 'x'))
    shape.dims[shape.rank++] = g_ascii_strtoll (text, &end, 10);
  return shape;
}

/* Sets the strides, and returns how many elements they span. */
static gint64
spread (HrView *view, Layout layout, gboolean odd)
{
  int rank = view->shape.rank;
  gint64 stride = layout == LAYOUT_SCATTERED ? 2 : 1;

  for (int i = rank - 1; i >= 0; i--)
    {
      int axis = i;

      if (layout == LAYOUT_CHANNELS_LAST && i > 0)
        axis = i + 1 < rank ? i + 1 : 1;
      else if (layout == LAYOUT_SLICED && odd && rank >= 2 && i >= rank - 2)
        axis = 2 * rank - 3 - i;
      view->strides[axis] = stride;
      stride *= MAX (view->shape.dims[axis], 1) + (layout >= LAYOUT_SLICED && i >= rank - 2);
    }
  return stride;
}

static double
draw (const KernelCase *self, HrDtype dtype, GRand *random)
{
  static const double specials[] = { NAN, INFINITY, -INFINITY, -INFINITY, 0, 0, 1, -1 };
  double range = self->range > 0 ? self->range : 3,
         value = g_rand_double_range (random, -range, range);

  if (dtype == HR_BOOL)
    return value > 0;
  if (!hr_dtype_is_float (dtype))
    return floor (hr_dtype_is_signed (dtype) ? value : fabs (value));
  return self->special && g_rand_int_range (random, 0, 6) == 0
             ? specials[g_rand_int_range (random, 0, G_N_ELEMENTS (specials))]
             : value;
}

static HrView
add_operand (const KernelCase *self, const char *text, Layout layout, gboolean odd,
             GByteArray *block, GRand *random)
{
  g_auto (GStrv) parts = g_strsplit_set (text, ":@", 3);
  HrView view = { .dtype = hr_dtype_from_name (parts[0]),
                  .shape = parse_shape (parts[1]),
                  .offset = block->len };
  guint bytes = (guint) hr_dtype_get_bytes (view.dtype, spread (&view, layout, odd));

  g_assert_cmpint (view.dtype, !=, HR_DTYPE_UNKNOWN);
  g_byte_array_set_size (block, block->len + (bytes + 63) / 64 * 64 + GUARD_BYTES);
  memset (block->data + view.offset, 0xff, block->len - view.offset);
  if (layout == LAYOUT_SCATTERED && view.shape.rank > 0 && hr_shape_get_count (&view.shape) > 0 &&
      hr_dtype_get_bits (view.dtype) >= 8)
    {
      int axis = odd ? 0 : view.shape.rank - 1;

      hr_view_narrow (&view, axis, view.shape.dims[axis] - 1, view.shape.dims[axis]);
      view.strides[axis] = -view.strides[axis];
    }
  FOR_POSITIONS (at, &view.shape)
  hr_scalar_set_real (view.dtype, block->data + view.offset, position_get_offset (at, &view),
                      draw (self, view.dtype, random));
  if (parts[2] != NULL)
    {
      HrShape shape = parse_shape (parts[2]);

      hr_view_broadcast (&view, &shape);
    }
  return view;
}

static void
write_row_ops (const KernelCase *self, HrKernel *kernel)
{
  HrMap *map = &kernel->map;
  HrDtype dtype = kernel->in[0].dtype, result = kernel->out[0].dtype;
  guint8 chosen = 0;

  hr_map_add (map, (HrMapInstruction){ HR_MAP_INPUT, dtype, 0 });
  hr_map_add (map, (HrMapInstruction){ HR_MAP_INPUT, dtype, 1 });
  for (int row = 0; self->row_ops[row] != HR_MAP_INPUT; row++)
    {
      guint8 value = hr_map_add (map, (HrMapInstruction){ self->row_ops[row], result, 0, 1 });

      if (row > 0)
        {
          guint8 elsewhere =
              hr_map_add (map, (HrMapInstruction){ HR_MAP_INDEX, HR_BOOL, 0, .integer = -row });

          value = hr_map_add (
              map, (HrMapInstruction){ HR_MAP_SELECT, result, elsewhere, chosen, value });
        }
      chosen = value;
    }
}

/* The table gives the indexed tensor whole, and each index's axis in place of its stride. */
static void
hide_indexed_axes (HrKernel *kernel, HrView *indexed, const HrShape *shape)
{
  HrView whole = *indexed;

  for (guint j = 0; j + 1 < kernel->n_inputs; j++)
    {
      gint64 axis = kernel->index.strides[j];

      kernel->index.sizes[j] = whole.shape.dims[axis];
      kernel->index.strides[j] = whole.strides[axis];
      indexed->strides[axis] = 0;
    }
  indexed->shape = *shape;
}

GByteArray *
kernel_case_lay_out (const KernelCase *self, Layout layout, HrKernel *kernel)
{
  g_auto (GStrv) words = g_strsplit (self->operands, " ", 0);
  g_autoptr (GRand) random = g_rand_new_with_seed (g_str_hash (self->name));
  GByteArray *block = g_byte_array_new ();
  gboolean outputs = FALSE;

  *kernel = self->kernel;
  for (guint i = 0; words[i] != NULL; i++)
    {
      HrView *view;

      if (g_str_equal (words[i], "->"))
        {
          outputs = TRUE;
          continue;
        }
      view = outputs ? &kernel->out[kernel->n_outputs++] : &kernel->in[kernel->n_inputs++];
      if (g_str_equal (words[i], "="))
        *view = kernel->in[0];
      else if (!g_str_equal (words[i], "-"))
        *view = add_operand (self, words[i], layout, i % 2, block, random);
    }
  if (self->row_ops[0] != HR_MAP_INPUT)
    write_row_ops (self, kernel);
  if (kernel->kind == HR_KERNEL_GATHER)
    hide_indexed_axes (kernel, &kernel->in[0], &kernel->out[0].shape);
  if (kernel->kind == HR_KERNEL_SCATTER)
    hide_indexed_axes (kernel, &kernel->out[0], &kernel->in[0].shape);
  return block;
}

HrKernel
kernel_place (const HrKernel *kernel, gpointer memory)
{
  HrKernel placed = *kernel;

  for (guint i = 0; i < placed.n_inputs; i++)
    placed.in[i].memory = memory;
  for (guint i = 0; i < placed.n_outputs; i++)
    placed.out[i].memory = memory;
  return placed;
}

static void
assert_close (const HrKernel *kernel, HrDtype dtype, double actual, double expected)
{
  double precision = dtype == HR_F64   ? 1e-12
                     : dtype == HR_F32 ? 2e-6
                     : dtype == HR_F16 ? 2e-3
                                       : 1.6e-2;
  /* A sum's error goes with its terms, which may cancel. */
  double least = kernel->kind == HR_KERNEL_SOFTMAX                  ? 1e-2
                 : kernel->kind == HR_KERNEL_MAP || dtype != HR_F32 ? 1
                                                                    : 100;

  if (actual != expected && !(isnan (actual) && isnan (expected)))
    g_assert_cmpfloat_with_epsilon (
        actual, expected, isfinite (expected) ? precision * (fabs (expected) + least) : 0);
}

void
kernel_assert_same (const HrKernel *kernel, GByteArray *actual, GByteArray *expected)
{
  g_autofree guint8 *rest = g_memdup2 (actual->data, actual->len);

  for (const HrView *view = kernel->out; view < kernel->out + kernel->n_outputs; view++)
    {
      HrDtype dtype = view->dtype;

      if (!hr_dtype_is_float (dtype) || kernel->kind == HR_KERNEL_SCATTER)
        continue;
      FOR_POSITIONS (at, &view->shape)
      {
        gint64 index = position_get_offset (at, view), size = hr_dtype_get_bits (dtype) / 8;

        assert_close (kernel, dtype, hr_scalar_get_real (dtype, actual->data + view->offset, index),
                      hr_scalar_get_real (dtype, expected->data + view->offset, index));
        memcpy (rest + view->offset + index * size, expected->data + view->offset + index * size,
                size);
      }
    }
  g_assert_cmpmem (rest, actual->len, expected->data, expected->len);
}

static void
skip (gconstpointer reason)
{
  g_test_skip (reason);
}

HrDevice *
open_test_device (HrTarget *target)
{
  g_autoptr (GError) error = NULL;
  HrDevice *device;

  /* Three threads share work unevenly. */
  if (!hr_target_init (target, g_getenv ("HEADROOM_TEST_DEVICE"), 3, &error))
    {
      g_test_add_data_func ("/device", g_intern_string (error->message), skip);
      return NULL;
    }
  device = hr_device_new (target, &error);
  g_assert_no_error (error);
  return device;
}
