#include "engine/read/onnx/hr-tensor-file.h"
#include "tests/fuzz/hr-fuzz.h"

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  GError *error = NULL;
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (HrArray) array = hr_tensor_file_read_bytes (bytes, NULL, &error);
  g_autoptr (GHashTable) values = g_hash_table_new (g_str_hash, g_str_equal);

  if (array == NULL)
    {
      hr_fuzz_check_error (error);
      return 0;
    }
  /* One input takes its sizes from the tensor, and the other its values. */
  g_hash_table_insert (values, array->shape.rank == 1 ? "shape" : "x", array);
  hr_fuzz_draw_curve (hr_fuzz_get_model (), NULL, values);
  return 0;
}
