/* A small attention layer: a gather, a product, a map and a softmax, with sizes that fit no tile.
 */
#include "engine/base/hr-error.h"
#include "engine/devices/gpu/hr-gpu-private.h"

#include <math.h>

#define ROWS 37
#define WIDTH 19
#define N_KERNELS 4
#define TOLERANCE 1e-4F

typedef struct
{
  gint64 indices[ROWS];
  float keys[ROWS][WIDTH], queries[ROWS][WIDTH], scores[ROWS][ROWS];
} Tensors;

static HrView
view_matrix (gpointer memory, gsize offset, gint64 rows, gint64 columns)
{
  HrView view;

  hr_view_init (&view, memory, (gint64) offset, HR_F32, &(HrShape){ 2, { rows, columns } });
  return view;
}

static void
describe_kernels (gpointer memory, HrKernel *kernels)
{
  HrView keys = view_matrix (memory, offsetof (Tensors, keys), ROWS, WIDTH);
  HrView queries = view_matrix (memory, offsetof (Tensors, queries), ROWS, WIDTH);
  HrView scores = view_matrix (memory, offsetof (Tensors, scores), ROWS, ROWS);
  HrView indices = { .memory = memory, .dtype = HR_I64, .shape = keys.shape, .strides = { 1, 0 } };

  kernels[0] = (HrKernel){ HR_KERNEL_GATHER,  2,           1,
                           { keys, indices }, { queries }, .index = { { ROWS }, { WIDTH } } };
  kernels[0].in[0].strides[0] = 0;
  hr_view_permute (&keys, (const int[]){ 1, 0 });
  kernels[1] =
      (HrKernel){ HR_KERNEL_MATMUL, 2, 1, { queries, keys }, { scores }, .matmul = { 0.25, 0 } };
  kernels[2] = (HrKernel){
    HR_KERNEL_MAP, 1,          1,
    { scores },    { scores }, .map = { 2, { { HR_MAP_INPUT, HR_F32 }, { HR_MAP_TANH, HR_F32 } } }
  };
  kernels[3] =
      (HrKernel){ HR_KERNEL_SOFTMAX, 1, 1, { scores }, { scores }, .softmax = { .axes = 1 << 1 } };
}

static gboolean
run_on_device (HrDevice *device, Tensors *tensors, GError **error)
{
  gpointer memory = hr_device_alloc (device, sizeof *tensors, error);
  gboolean ran =
      memory != NULL && hr_device_write (device, memory, 0, tensors, sizeof *tensors, error);
  HrKernel kernels[N_KERNELS];
  HrView *scratch = &kernels[1].scratch;

  describe_kernels (memory, kernels);
  ran = ran &&
        (scratch->memory = hr_device_alloc (
             device, hr_kernel_get_scratch_bytes (&kernels[1], &device->target), error)) != NULL;
  for (guint i = 0; i < N_KERNELS; i++)
    ran = ran && hr_device_launch (device, &kernels[i], error);
  ran = ran && hr_device_read (device, memory, 0, tensors, sizeof *tensors, error);
  hr_device_release (device, scratch->memory);
  hr_device_release (device, memory);
  return ran;
}

gboolean
hr_device_test_itself (HrDevice *device, GError **error)
{
  Tensors expected = { 0 }, actual;
  HrKernel kernels[N_KERNELS];

  for (int row = 0; row < ROWS; row++)
    {
      expected.indices[row] = row * 7 % ROWS - row % 2 * ROWS;
      for (int column = 0; column < WIDTH; column++)
        expected.keys[row][column] = sinf ((float) (row * row + column * (row + 1)));
    }
  actual = expected;
  if (!run_on_device (device, &actual, error))
    return FALSE;
  describe_kernels (&expected, kernels);
  for (guint i = 0; i < N_KERNELS; i++)
    if (!hr_kernel_run_on_host (&kernels[i], error))
      return FALSE;
  for (int i = 0; i < ROWS * ROWS; i++)
    {
      float right = expected.scores[i / ROWS][i % ROWS], given = actual.scores[i / ROWS][i % ROWS];

      if (!(fabsf (given - right) <= TOLERANCE * right))
        return hr_fail (error, HR_ERROR_FAILED,
                        _ ("It failed its self-test, giving %g where the CPU gives %g. Its driver "
                           "may be faulty."),
                        given, right);
    }
  return TRUE;
}
