/* Writes the fuzzers' first inputs into the folders onnx, tensor and plan of the given one. */
#include "engine/base/hr-file.h"
#include "engine/base/hr-scalar.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/rules/hr-node.h"
#include "engine/rules/hr-op.h"
#include "tests/fuzz/hr-fuzz.h"
#include "tests/support/hr-test-graph.h"

static const char *folder;

static char *
next_path (const char *target)
{
  static guint count;

  return g_strdup_printf ("%s/%s/%u", folder, target, count++);
}

static void
write_seed (const char *target, gconstpointer data, gsize size)
{
  g_autofree char *path = next_path (target);

  g_assert_true (hr_file_write (path, data, size, NULL));
}

static void
write_models (void)
{
  guint count;
  const HrOpDef *const *ops = hr_op_list (&count);

  for (guint i = 0; i < count; i++)
    for (const char *const *text = ops[i]->examples; text != NULL && *text != NULL; text++)
      {
        g_autoptr (GBytes) bytes = hr_test_model_bytes (*text);

        write_seed ("onnx", g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
      }
}

static void
write_tensor (HrDtype dtype, const HrShape *shape)
{
  g_autoptr (HrArray) array = hr_array_new (dtype, shape, NULL);
  g_autoptr (GByteArray) proto = NULL;
  g_autofree char *path = next_path ("tensor");

  for (gint64 i = 0; i < hr_shape_get_count (shape); i++)
    hr_scalar_set_int (dtype, array->data, i, 8);
  proto = hr_tensor_proto_encode ("x", array);
  write_seed ("tensor", proto->data, proto->len);
  g_assert_true (hr_tensor_file_write_npy (path, array, NULL));
}

/* Each plan has one region more than the last. */
static void
write_plans (void)
{
  static const HrRegion regions[] = {
    { "s", "c", 1, 5 },
    { "s", "c", 0, 1, .lanes = 2 },
    { "s", "c", -1, 4, .accumulate = TRUE },
    { "f", "r", 0, 7, .accumulate = TRUE },
    { "v", "v", 2, 3, .pinned = TRUE },
  };
  g_autoptr (HrPlan) plan = hr_test_sizes (HR_FUZZ_MODEL);

  hr_plan_set_shape (plan, "shape", HR_SHAPE (2));
  hr_plan_set_rebuilt (plan, "t", TRUE);
  for (guint i = 0; i < G_N_ELEMENTS (regions); i++)
    {
      g_autofree char *text = NULL;

      hr_plan_add_region (plan, &regions[i]);
      text = hr_plan_to_text (plan, i % 2 ? hr_fuzz_get_model () : NULL, "/", NULL);
      write_seed ("plan", text, strlen (text));
    }
}

int
main (int argc, char **argv)
{
  g_assert_cmpint (argc, ==, 2);
  folder = argv[1];
  write_models ();
  write_tensor (HR_F32, HR_SHAPE (1, 12, 8));
  write_tensor (HR_I64, HR_SHAPE (2));
  write_tensor (HR_BOOL, HR_SHAPE (3, 2));
  write_plans ();
  return 0;
}
