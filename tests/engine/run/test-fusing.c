/* The CPU stores no softmax that only a product reads. These have enough scores for that. */
#include "tests/support/hr-test-run.h"

#define SOFTMAX                                                                                    \
  "q: f32[2, 150, 8]; k: f32[2, 8, 700]; v: f32[2, 700, 20]; m: f32[150, 700]; "                   \
  "s = MatMul(q, k); u = Mul(s, 3.0); t = Add(u, m); p = Softmax(t, axis=-1); "
#define PRODUCT "o = MatMul(p, v); "
#define LATER "n = ReduceMax(o); e = Mul(n, 0.0); "
#define ROWS "s..o:1:64"

static GPtrArray *
run (const char *graph, const char *plan)
{
  g_autoptr (HrProgram) program = hr_test_program (graph, plan);
  g_autoptr (GPtrArray) inputs = hr_test_inputs (hr_program_get_graph (program), 1);
  GPtrArray *outputs = hr_test_run (program, inputs);

  g_ptr_array_set_size (outputs, 1);
  return outputs;
}

/* Compares the first outputs. */
static void
assert_agree (const char *reference, const char *graph, const char *plan)
{
  g_autoptr (GPtrArray) expected = run (reference, ""), actual = run (graph, plan);

  g_assert_true (hr_test_outputs_agree (expected, actual));
}

static void
test_product_is_the_same (void)
{
  static const char *const plans[] = { "", ROWS, (ROWS ":x2"), "s..o:0:1", "s..o:sum2:256" };

  for (guint i = 0; i < G_N_ELEMENTS (plans); i++)
    assert_agree (SOFTMAX PRODUCT "y = Neg(o); return y, p", SOFTMAX PRODUCT "y = Neg(o)",
                  plans[i]);
}

static void
test_output_is_stored (void)
{
  for (int planned = 0; planned < 2; planned++)
    {
      assert_agree (SOFTMAX "return p", SOFTMAX PRODUCT "return p, o", planned ? ROWS : "");
      assert_agree (SOFTMAX "return p", SOFTMAX PRODUCT LATER "return p, e", planned ? ROWS : "");
    }
}

static void
test_later_reader_sees_it (void)
{
  for (int planned = 0; planned < 2; planned++)
    {
      assert_agree (SOFTMAX "return p", SOFTMAX PRODUCT LATER "y = Add(p, e)", planned ? ROWS : "");
      assert_agree (SOFTMAX "y = Transpose(p)",
                    SOFTMAX "w = Transpose(p); " PRODUCT LATER "y = Add(w, e)",
                    planned ? ROWS : "");
    }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/fusing/product-is-the-same", test_product_is_the_same);
  g_test_add_func ("/fusing/output-is-stored", test_output_is_stored);
  g_test_add_func ("/fusing/later-reader-sees-it", test_later_reader_sees_it);
  return g_test_run ();
}
