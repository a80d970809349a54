#include "engine/step/hr-pixels.h"
#include "engine/step/hr-summary.h"
#include "tests/engine/step/eager-support.h"

#include <math.h>

static void
test_figures_leave_out_what_is_not_finite (void)
{
  g_autoptr (HrArray) array = filled (HR_F16, (HrShape){ 1, { 7 } }, 0);
  const double values[] = { -2, 0, 0, 6, NAN, -INFINITY, NAN };
  HrSummary summary;

  for (gint64 i = 0; i < 7; i++)
    hr_scalar_set_real (HR_F16, array->data, i, values[i]);
  summary = hr_summarise (array);
  g_assert_cmpint (summary.n_nan, ==, 2);
  g_assert_cmpint (summary.n_infinite, ==, 1);
  g_assert_cmpint (summary.n_zero, ==, 2);
  g_assert_cmpfloat (summary.min, ==, -2);
  g_assert_cmpfloat (summary.max, ==, 6);
  g_assert_cmpfloat (summary.mean, ==, 1);
  g_assert_cmpfloat (summary.deviation, ==, 3);
  g_assert_cmpint (summary.bins[0], ==, 1);
  g_assert_cmpint (summary.bins[HR_SUMMARY_BINS / 4], ==, 2);
  g_assert_cmpint (summary.bins[HR_SUMMARY_BINS - 1], ==, 1);
}

static void
test_slice_is_pooled (void)
{
  g_autoptr (HrArray) array = filled (HR_I32, (HrShape){ 3, { 4, 3, 2 } }, 0), map = NULL;
  HrSlice slice = { .rows = 2, .columns = 0, .index = { 0, 99 } };

  for (int i = 0; i < 24; i++)
    ((gint32 *) array->data)[i] = i;
  hr_slice_fit (&slice, &array->shape);
  g_assert_cmpint (slice.index[1], ==, 2);
  map = hr_slice_dup_map (&slice, array, 2);
  g_assert_cmpmem (map->data, map->size, ((double[]){ 7, 19, 8, 20 }), 32);
}

static void
test_scalars_and_empty_tensors (void)
{
  g_autoptr (HrArray) scalar = filled (HR_F32, (HrShape){ 0 }, 3),
                      empty = filled (HR_F32, (HrShape){ 3, { 0, 2, 2 } }, 0);
  g_autoptr (HrArray) one = NULL, none = NULL;
  HrSlice slice = { 0 };

  hr_slice_fit (&slice, &scalar->shape);
  one = hr_slice_dup_map (&slice, scalar, 8);
  g_assert_cmpmem (one->data, one->size, ((double[]){ 3 }), 8);
  hr_slice_fit (&slice, &empty->shape);
  none = hr_slice_dup_map (&slice, empty, 8);
  g_assert_cmpuint (none->size, ==, 0);
  g_assert_cmpfloat (hr_summarise (empty).max, ==, 0);
}

static void
test_picture_takes_the_inputs_layout (void)
{
  const guint8 pixels[] = { 255, 0, 51, 0, 255, 102 };
  const HrTensor planes = { .name = "x", .dtype = HR_F32, .shape = { 4, { 1, 3, 1, 2 } } };
  const HrTensor packed = { .name = "x", .dtype = HR_U8, .shape = { 4, { 1, 1, 2, 3 } } };
  const HrTensor tokens = { .name = "x", .dtype = HR_I64, .shape = { 2, { 1, 8 } } };
  g_autoptr (HrArray) floats = NULL, bytes = NULL;
  HrPixelLayout layout;

  g_assert_true (hr_pixel_layout_find (&layout, &planes, NULL));
  floats = hr_pixels_dup_array (&layout, &planes, pixels, 3, 6, NULL);
  g_assert_cmpmem (floats->data, floats->size, ((float[]){ 1, 0, 0, 1, 0.2F, 0.4F }), 24);
  g_assert_true (hr_pixel_layout_find (&layout, &packed, NULL));
  bytes = hr_pixels_dup_array (&layout, &packed, pixels, 3, 6, NULL);
  g_assert_cmpmem (bytes->data, bytes->size, pixels, 6);
  g_assert_false (hr_pixel_layout_find (&layout, &tokens, NULL));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/summary/figures", test_figures_leave_out_what_is_not_finite);
  g_test_add_func ("/summary/slice-is-pooled", test_slice_is_pooled);
  g_test_add_func ("/summary/scalars-and-empty", test_scalars_and_empty_tensors);
  g_test_add_func ("/summary/picture", test_picture_takes_the_inputs_layout);
  return g_test_run ();
}
