/* The CPU's pass over a softmax and its product gives what the kernels give one by one. */
#include "engine/devices/hr-device-private.h"

#include <float.h>
#include <math.h>

#define HEADS 2

typedef enum
{
  NO_MAP,
  SCALED,          /* scores × 0.25 + mask */
  DIVIDED,         /* bias + scores / 3 + mask */
  SCALED_TOO_LATE, /* (scores + mask) × 0.25, which the pass does not take */
} Form;

typedef enum
{
  MASK_RANDOM,
  MASK_CAUSAL,
  MASK_LEFT_PADDED, /* with the lowest float, and row 1 all of it */
  MASK_EMPTY_ROW,   /* row 1 is all −∞ */
  MASK_BY_KEY,
  MASK_BY_ROW,
  MASK_ONE_VALUE,
} Mask;

typedef struct
{
  const char *name;
  gint64 m, k, n;
  Form form;
  Mask mask;
  gboolean transposes_values, wants_figures, writes_over_mask;
  float odd_score, odd_value; /* at the last key, which a causal mask hides */
  gboolean keeps_weights;
} Case;

static const Case cases[] = {
  { "plain", 50, 300, 64 },
  { "several-panels", 25, 1700, 40, SCALED },
  { "several-blocks", 530, 45, 5, SCALED, .transposes_values = TRUE },
  { "short-rows", 1700, 7, 17, DIVIDED },
  { "long-rows", 6, 16500, 3, SCALED },
  { "wide-values", 60, 150, 400, DIVIDED },
  { "other-map", 20, 900, 16, SCALED_TOO_LATE },
  { "causal", 20, 1100, 16, SCALED, MASK_CAUSAL },
  { "hidden-nan", 20, 1100, 16, SCALED, MASK_CAUSAL, .odd_score = NAN },
  { "hidden-infinity", 20, 1100, 16, SCALED, MASK_CAUSAL, .odd_value = INFINITY },
  { "infinite-score", 20, 1100, 16, .odd_score = INFINITY },
  { "left-padded", 20, 1100, 16, SCALED, MASK_LEFT_PADDED },
  { "empty-row", 20, 1100, 16, SCALED, MASK_EMPTY_ROW },
  { "running", 20, 1100, 16, SCALED, MASK_EMPTY_ROW, .wants_figures = TRUE },
  { "mask-by-key", 20, 1100, 16, DIVIDED, MASK_BY_KEY },
  { "mask-by-row", 20, 1100, 16, DIVIDED, MASK_BY_ROW },
  { "one-value", 20, 1100, 16, SCALED, MASK_ONE_VALUE },
  { "output-over-mask", 20, 1100, 16, SCALED, .writes_over_mask = TRUE },
  { "weights-read-later", 20, 1100, 16, SCALED, .keeps_weights = TRUE },
};

/* The tensors, each in a stretch of memory of one size. */
enum
{
  SCORES,
  MASK,
  BIAS,
  VALUES,
  OUT,
  MAXIMA,
  SUMS,
  N_TENSORS,
};

static gint64
get_stretch (const Case *test)
{
  return HEADS * MAX (test->m * MAX (test->k, test->n), test->k * test->n);
}

static HrView
view_tensor (const Case *test, float *memory, int tensor, gint64 rows, gint64 columns)
{
  HrView view;

  hr_view_init (&view, memory, tensor * get_stretch (test) * (gint64) sizeof (float), HR_F32,
                &(HrShape){ 3, { HEADS, rows, columns } });
  return view;
}

static float *
new_memory (const Case *test)
{
  g_autoptr (GRand) random = g_rand_new_with_seed (7);
  gint64 stretch = get_stretch (test);
  float *memory = g_new (float, N_TENSORS *stretch), *mask = memory + MASK * stretch;

  for (gint64 i = 0; i < N_TENSORS * stretch; i++)
    memory[i] = (float) g_rand_double_range (random, -4, 4);
  for (gint64 i = 0; i < test->m * test->k; i++)
    {
      gint64 row = i / test->k, key = i % test->k;

      if ((test->mask == MASK_CAUSAL && key > 40 * row) ||
          (test->mask == MASK_EMPTY_ROW && (row == 1 || key < 40 * row)))
        mask[i] = -INFINITY;
      if (test->mask == MASK_LEFT_PADDED && (row == 1 || key < 700))
        mask[i] = -FLT_MAX;
    }
  memory[SCORES * stretch + test->k - 1] += test->odd_score;
  memory[VALUES * stretch + test->k * test->n - 1] += test->odd_value;
  return memory;
}

static HrKernel
make_map (const Case *test, float *memory)
{
  HrKernel kernel = { HR_KERNEL_MAP, 3, 1 };
  HrMap *map = &kernel.map;
  guint8 value, constant, mask;

  for (int i = SCORES; i <= BIAS; i++)
    kernel.in[i] = view_tensor (test, memory, i, test->m, test->k);
  kernel.out[0] = kernel.in[SCORES];
  kernel.in[MASK].strides[0] = 0;
  kernel.in[MASK].strides[1] *= test->mask != MASK_BY_KEY && test->mask != MASK_ONE_VALUE;
  kernel.in[MASK].strides[2] *= test->mask != MASK_BY_ROW && test->mask != MASK_ONE_VALUE;

  value = hr_map_add (map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, SCORES });
  mask = hr_map_add (map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, MASK });
  constant = hr_map_add (
      map, (HrMapInstruction){ HR_MAP_CONSTANT, HR_F32, .real = test->form == DIVIDED ? 3 : 0.25 });
  if (test->form == SCALED_TOO_LATE)
    value = hr_map_add (map, (HrMapInstruction){ HR_MAP_ADD, HR_F32, value, mask });
  value = hr_map_add (map, (HrMapInstruction){ test->form == DIVIDED ? HR_MAP_DIV : HR_MAP_MUL,
                                               HR_F32, value, constant });
  if (test->form == DIVIDED)
    {
      guint8 bias = hr_map_add (map, (HrMapInstruction){ HR_MAP_INPUT, HR_F32, BIAS });

      value = hr_map_add (map, (HrMapInstruction){ HR_MAP_ADD, HR_F32, bias, value });
    }
  if (test->form != SCALED_TOO_LATE)
    hr_map_add (map, (HrMapInstruction){ HR_MAP_ADD, HR_F32, value, mask });
  return kernel;
}

/* One by one if @device is NULL. */
static void
attend (const Case *test, float *memory, HrDevice *device)
{
  HrView scores = view_tensor (test, memory, SCORES, test->m, test->k);
  HrKernel kernels[] = {
    make_map (test, memory),
    { HR_KERNEL_SOFTMAX,
      1,
      test->wants_figures ? 3 : 1,
      { scores },
      { scores, view_tensor (test, memory, MAXIMA, test->m, 1),
        view_tensor (test, memory, SUMS, test->m, 1) },
      .softmax = { 1U << 2 } },
    { HR_KERNEL_MATMUL,
      2,
      1,
      { scores, view_tensor (test, memory, VALUES, test->k, test->n) },
      { view_tensor (test, memory, test->writes_over_mask ? MASK : OUT, test->m, test->n) },
      .matmul = { 0.5 } },
  };

  if (test->transposes_values)
    hr_view_set_order (&kernels[2].in[1], (const guint8[]){ 0, 2, 1 });
  for (guint i = test->form == NO_MAP; i < G_N_ELEMENTS (kernels); i++)
    g_assert_true (device != NULL ? hr_device_launch (device, &kernels[i], NULL)
                                  : hr_kernel_run_on_host (&kernels[i], NULL));
  if (device != NULL && !test->keeps_weights)
    hr_device_discard (device, memory, 0, (guint64) get_stretch (test) * sizeof (float));
  g_assert_true (device == NULL || hr_device_finish (device, NULL));
  /* As a running softmax does at its end. */
  for (gint64 i = 0; test->wants_figures && i < HEADS * test->m * test->n; i++)
    ((float *) hr_view_get_data (&kernels[2].out[0]))[i] /=
        MAX (memory[SUMS * get_stretch (test) + i / test->n], 1);
}

static void
test_case (gconstpointer data)
{
  const Case *test = data;
  g_autofree float *expected = new_memory (test), *actual = new_memory (test);
  gint64 stretch = get_stretch (test), last_score = HEADS * test->m * test->k - 1;
  float untouched = actual[last_score];
  g_autoptr (HrDevice) device = NULL;
  HrTarget target;

  g_assert_true (hr_target_init (&target, "cpu", 3, NULL));
  device = hr_device_new (&target, NULL);
  attend (test, expected, NULL);
  attend (test, actual, device);
  for (gint64 i = test->keeps_weights ? 0 : stretch; i < N_TENSORS * stretch; i++)
    if (isnan (expected[i]))
      g_assert_true (isnan (actual[i]));
    else if (actual[i] != expected[i])
      g_assert_cmpfloat_with_epsilon (actual[i], expected[i], 4e-6 * MAX (fabsf (expected[i]), 1));

  /* Which way it went. */
  if (!test->keeps_weights && test->form != SCALED_TOO_LATE && !test->writes_over_mask)
    g_assert_cmpfloat (actual[last_score], ==, untouched);
  else if (!test->keeps_weights)
    g_assert_cmpfloat (actual[last_score], !=, expected[last_score]);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    {
      g_autofree char *path = g_strconcat ("/attention/", cases[i].name, NULL);

      g_test_add_data_func (path, &cases[i], test_case);
    }
  return g_test_run ();
}
