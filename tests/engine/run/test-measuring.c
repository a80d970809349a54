#include "engine/base/hr-scalar.h"
#include "engine/platform/hr-meter.h"
#include "engine/read/hr-read.h"
#include "engine/run/hr-compare.h"
#include "engine/run/hr-run.h"
#include "engine/run/hr-stand-ins.h"
#include "engine/step/hr-serve.h"
#include "tests/support/hr-test-graph.h"

#include <math.h>

#define MIB ((guint64) 1 << 20)

typedef struct
{
  double least, most, mean_square;
} Spread;

static Spread
make_up (const char *text, const char *name)
{
  g_autoptr (HrGraph) graph = hr_test_graph (text);
  g_autoptr (HrStandIns) stand_ins = hr_stand_ins_new (graph);
  g_autoptr (HrArray) array =
      hr_stand_ins_make (stand_ins, hr_graph_find_tensor (graph, name), NULL);
  gint64 count = hr_shape_get_count (&array->shape);
  Spread spread = { INFINITY, -INFINITY, 0 };

  for (gint64 i = 0; i < count; i++)
    {
      double value = hr_scalar_get_real (array->dtype, array->data, i);

      spread = (Spread){ MIN (spread.least, value), MAX (spread.most, value),
                         spread.mean_square + value * value / (double) count };
    }
  return spread;
}

static void
test_indices_stay_in_range (void)
{
  Spread ids = make_up ("i: i64[500]; a: weight f32[9, 2]; b: weight f32[2, 7]; r = Reshape(i, "
                        "[-1, 5]); y = Gather(a, r); z = Gather(b, i, axis=1)",
                        "i");
  Spread shifted =
      make_up ("i: i64[500]; a: weight f32[9, 2]; j = Add(i, 7); y = Gather(a, j)", "i");

  g_assert_true (ids.least == 0 && ids.most == 6);
  g_assert_cmpfloat (shifted.most, <=, 1);
}

static void
test_masks_are_ones (void)
{
  Spread integers = make_up ("m: i64[50]; y = Cast(m, to=1)", "m");
  Spread floats = make_up ("m: f32[50]; u = Unsqueeze(m, [0]); y = Sub(1.0, u)", "m");

  g_assert_true (integers.least == 1 && integers.most == 1 && floats.least == 1 &&
                 floats.most == 1);
  g_assert_cmpfloat (make_up ("x: f32[50]; y = Sub(2.0, x)", "x").least, <, 0);
  g_assert_cmpfloat (make_up ("x: f32[50]; y = Log(x)", "x").least, >, 0);
}

static void
test_weights_are_well_scaled (void)
{
  const char *text = "x: f32[1, 400]; w: weight f32[30, 400]; g: weight f32[30]; b: weight "
                     "f32[30]; t = Transpose(w); a = MatMul(x, t); y = LayerNormalization(a, g, b)";
  Spread scale = make_up (text, "g");

  g_assert_cmpfloat_with_epsilon (make_up (text, "w").mean_square * 400, 1, 0.05);
  g_assert_true (scale.least > 0.8 && scale.least < scale.most && scale.most < 1.2);
  g_assert_cmpfloat_with_epsilon (make_up (text, "b").mean_square, 0.01, 0.005);
}

static HrComparison
compare (float a, float b, float c, float d)
{
  g_autoptr (HrArray) reference = hr_array_new (HR_F32, &(HrShape){ 1, { 2 } }, NULL),
                      other = hr_array_new (HR_F32, &reference->shape, NULL);

  memcpy (reference->data, (float[]){ a, b }, reference->size);
  memcpy (other->data, (float[]){ c, d }, other->size);
  return hr_compare (reference, other);
}

static void
test_outputs_agree_within_a_share_of_the_largest (void)
{
  g_assert_cmpint (compare (100, 0, 100, 0.009F).agreement, ==, HR_AGREE);
  g_assert_cmpint (compare (100, 0, 100, 0.011F).agreement, ==, HR_DIFFER_IN_VALUE);
  g_assert_cmpint (compare (INFINITY, 1, INFINITY, 2).agreement, ==, HR_DIFFER_IN_VALUE);
  g_assert_cmpint (compare (1, 1, 1, NAN).agreement, ==, HR_DIFFER_BY_NAN);
  g_assert_cmpint (compare (1, NAN, 1, NAN).agreement, ==, HR_AGREE);
  g_assert_true (compare (NAN, NAN, NAN, NAN).is_vacuous);
  g_assert_true (compare (-INFINITY, NAN, -INFINITY, NAN).is_vacuous);
}

/* Of 1,000 values between -1 and 1, @n_huge are moved by @huge, and one of the rest by @error. */
static HrAgreement
compare_beside_huge (float huge, int n_huge, float error, gboolean as_gradient)
{
  g_autoptr (HrArray) reference = hr_array_new (HR_F32, &(HrShape){ 1, { 1000 } }, NULL),
                      other = hr_array_new (HR_F32, &reference->shape, NULL);
  float *expected = reference->data, *actual = other->data;

  for (int i = 0; i < 1000; i++)
    {
      expected[i] = sinf ((float) i) + (i < n_huge ? huge : 0);
      actual[i] = expected[i] * (1 + 1e-6F);
    }
  actual[999] += error;
  return (as_gradient ? hr_compare_gradient (reference, other, hr_array_measure_scale (reference))
                      : hr_compare (reference, other))
      .agreement;
}

static void
test_huge_values_excuse_no_others (void)
{
  static const struct
  {
    float huge;
    int count;
  } cases[] = { { -1e9F, 1 },   { -1e9F, 600 },  { -1e9F, 990 },
                { -1e4F, 900 }, { -3e38F, 500 }, { 900, 100 } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++)
    for (int gradient = FALSE; gradient <= TRUE; gradient++)
      {
        g_assert_cmpint (compare_beside_huge (cases[i].huge, cases[i].count, 1e-5F, gradient), ==,
                         HR_AGREE);
        g_assert_cmpint (compare_beside_huge (cases[i].huge, cases[i].count,
                                              gradient ? 0.03F : 0.003F, gradient),
                         ==, HR_DIFFER_IN_VALUE);
      }
}

static void
put_file (const char *relative, const char *text)
{
  g_autoptr (GBytes) bytes = g_bytes_new (text, strlen (text));

  g_free (hr_test_temp_file (relative, bytes));
}

static void
test_free_memory_heeds_control_groups (void)
{
  g_autofree char *root = hr_test_temp_path ("root");

  put_file ("root/proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8192 kB\n");
  g_assert_cmpuint (hr_meter_get_free (root), ==, 8 * MIB);

  put_file ("root/proc/self/cgroup", "4:memory:/old\n0::/outer/inner\n");
  put_file ("root/sys/fs/cgroup/outer/inner/memory.max", "max\n");
  put_file ("root/sys/fs/cgroup/outer/memory.max", "5000\n");
  put_file ("root/sys/fs/cgroup/outer/memory.current", "3000\n");
  put_file ("root/sys/fs/cgroup/outer/memory.stat", "anon 1\ninactive_file 700\nactive_file 300\n");
  g_assert_cmpuint (hr_meter_get_free (root), ==, 3000);

  put_file ("root/sys/fs/cgroup/memory/old/memory.limit_in_bytes", "900\n");
  put_file ("root/sys/fs/cgroup/memory/old/memory.usage_in_bytes", "400\n");
  g_assert_cmpuint (hr_meter_get_free (root), ==, 500);
}

static void
test_cores_heed_control_groups (void)
{
  g_autofree char *root = hr_test_temp_path ("quota");

  put_file ("quota/proc/self/cgroup", "3:cpu,cpuacct:/old\n0::/outer/inner\n");
  put_file ("quota/sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  put_file ("quota/sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "-1\n");
  put_file ("quota/sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_period_us", "100000\n");
  g_assert_cmpfloat (hr_meter_get_core_quota (root), ==, G_MAXUINT);
  put_file ("quota/sys/fs/cgroup/outer/cpu.max", "175000 50000\n");
  g_assert_cmpfloat (hr_meter_get_core_quota (root), ==, 3.5);
  put_file ("quota/sys/fs/cgroup/cpu,cpuacct/old/cpu.cfs_quota_us", "200000\n");
  g_assert_cmpfloat (hr_meter_get_core_quota (root), ==, 2);
}

/* The product is 64 MiB, and gone once it has been reduced. */
static void
test_measured_curve_falls_with_the_live_bytes (void)
{
  g_autoptr (GBytes) bytes =
      hr_test_model_bytes ("x: f32[4096, 2]; t = Transpose(x); s = MatMul(x, t); r = ReduceMax(s, "
                           "[1]); y = Softmax(r, axis=0)");
  g_autofree char *path = hr_test_temp_file ("curve.onnx", bytes);
  g_autoptr (HrModel) model = hr_model_read (path, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (HrRunResult) result =
      hr_run (model, NULL, &(HrRunOptions){ .want_steps = TRUE }, NULL, &error);
  guint64 highest = 0;

  g_assert_no_error (error);
  for (guint i = 0; i < result->steps->len; i++)
    highest = MAX (highest, g_array_index (result->steps, HrStepSample, i).bytes);
  g_assert_cmpfloat_with_epsilon ((double) result->measured_peak_bytes / MIB, 64, 12);
  g_assert_cmpfloat_with_epsilon ((double) highest / MIB, 64, 12);
  g_assert_cmpuint (g_array_index (result->steps, HrStepSample, result->steps->len - 1).bytes, <,
                    16 * MIB);
}

int
main (int argc, char **argv)
{
  hr_serve_if_child (argc, argv);
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/stand-ins/indices-stay-in-range", test_indices_stay_in_range);
  g_test_add_func ("/stand-ins/masks-are-ones", test_masks_are_ones);
  g_test_add_func ("/stand-ins/weights-are-well-scaled", test_weights_are_well_scaled);
  g_test_add_func ("/compare/outputs-agree-within-a-share-of-the-largest",
                   test_outputs_agree_within_a_share_of_the_largest);
  g_test_add_func ("/compare/huge-values-excuse-no-others", test_huge_values_excuse_no_others);
  g_test_add_func ("/meter/free-memory-heeds-control-groups",
                   test_free_memory_heeds_control_groups);
  g_test_add_func ("/run/measured-curve-falls-with-the-live-bytes",
                   test_measured_curve_falls_with_the_live_bytes);
  g_test_add_func ("/measuring/cores-heed-control-groups", test_cores_heed_control_groups);
  return g_test_run ();
}
