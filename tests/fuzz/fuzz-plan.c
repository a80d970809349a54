#include "engine/plan/hr-plan-file.h"
#include "tests/fuzz/hr-fuzz.h"

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  GError *error = NULL;
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (HrPlanFile) file = hr_plan_file_read_bytes (bytes, "/", &error);

  if (file == NULL || !hr_plan_file_check_model (file, hr_fuzz_get_model (), &error))
    hr_fuzz_check_error (error);
  if (file != NULL)
    hr_fuzz_draw_curve (hr_fuzz_get_model (), hr_plan_file_get_plan (file), NULL);
  return 0;
}
