#include "engine/read/hr-read.h"
#include "tests/fuzz/hr-fuzz.h"

#define MAX_LOADED_ELEMENTS 100000

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  GError *error = NULL;
  g_autoptr (GBytes) bytes = g_bytes_new_static (data, size);
  g_autoptr (HrModel) model = hr_model_read_bytes (bytes, &error);
  const HrSourceGraph *graph;

  if (model == NULL)
    {
      hr_fuzz_check_error (error);
      return 0;
    }
  graph = hr_model_get_graph (model);
  for (guint i = 0; i < graph->n_initializers; i++)
    if (hr_shape_get_count (&graph->initializers[i].shape) <= MAX_LOADED_ELEMENTS)
      {
        HrArray *array = hr_stored_load (&graph->initializers[i], NULL);

        g_clear_pointer (&array, hr_array_unref);
      }
  hr_fuzz_draw_curve (model, NULL, NULL);
  return 0;
}
