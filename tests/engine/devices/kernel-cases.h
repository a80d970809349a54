/* The one table of kernel cases that every device must pass. */
#pragma once

#include "engine/devices/hr-device.h"

#define MAX_CASE_OPS 11

typedef struct
{
  const char *name;
  /* Inputs, "->", outputs. Each is "float32:2x3", or "float32:3@2x3" for a broadcast, or "-" if it
   * is left out. An output of "=" is the first input. */
  const char *operands;
  HrKernel kernel; /* without its views */
  /* For a map of two inputs: row i takes op i, instead of the kernel's own expression. */
  HrMapOp row_ops[MAX_CASE_OPS];
  double range;     /* of the inputs, on both sides of 0; 3 unless given */
  gboolean special; /* some inputs are NaN, infinite or 0 */
} KernelCase;

typedef enum
{
  LAYOUT_ROW_MAJOR,
  LAYOUT_CHANNELS_LAST,
  LAYOUT_SLICED,    /* each operand a part of a larger tensor, every other one transposed */
  LAYOUT_SCATTERED, /* with gaps everywhere, and backwards */
  N_LAYOUTS,
} Layout;

extern const KernelCase kernel_cases[];
extern const guint n_kernel_cases;

/* Lays the case's operands out in one block of seeded values, which it returns. The views have
 * offsets but no memory. */
GByteArray *kernel_case_lay_out (const KernelCase *self, Layout layout, HrKernel *kernel);
HrKernel kernel_place (const HrKernel *kernel, gpointer memory);
/* Works out @kernel one element at a time, in extended precision, from its definition. */
void kernel_run_reference (const HrKernel *kernel);
/* Fails the test unless the outputs in two blocks agree and all other bytes are the same. */
void kernel_assert_same (const HrKernel *kernel, GByteArray *actual, GByteArray *expected);

/* The device that HEADROOM_TEST_DEVICE names. If it is absent, adds a skipped test that says why.
 */
HrDevice *open_test_device (HrTarget *target);

/* Steps @at through @shape's positions, in row-major order. FALSE after the last. */
gboolean position_next (gint64 *at, const HrShape *shape);
gint64 position_get_offset (const gint64 *at, const HrView *view);

#define FOR_POSITIONS(at, shape)                                                                   \
  for (gint64 at[HR_MAX_RANK] = { 0 }, more_##at = hr_shape_get_count (shape) > 0; more_##at;      \
       more_##at = position_next (at, shape))
