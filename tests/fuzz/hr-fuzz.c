#include "tests/fuzz/hr-fuzz.h"

#include "engine/bind/hr-bind.h"
#include "engine/program/hr-program.h"
#include "tests/support/hr-test-graph.h"

void
hr_fuzz_check_error (GError *error)
{
  g_assert_nonnull (error);
  g_assert_true (*error->message != '\0' && g_utf8_validate (error->message, -1, NULL));
  g_error_free (error);
}

HrModel *
hr_fuzz_get_model (void)
{
  static HrModel *model;

  if (model == NULL)
    model = hr_test_model (HR_FUZZ_MODEL);
  return model;
}

static void
read_curve (HrGraph *graph, const HrPlan *plan, gboolean naive)
{
  GError *error = NULL;
  g_autoptr (HrProgram) program =
      hr_program_new (graph, plan, &(HrProgramOptions){ .naive = naive }, &error);
  const HrStep *steps;
  guint n_steps;

  if (program == NULL)
    {
      hr_fuzz_check_error (error);
      return;
    }
  steps = hr_program_get_steps (program, &n_steps);
  for (guint i = 0; i < n_steps; i++)
    g_assert_cmpuint (steps[i].live_bytes, <=, hr_program_get_peak_bytes (program));
  g_assert_cmpuint (hr_program_get_peak_bytes (program), <=, hr_program_get_arena_bytes (program));
  if (n_steps > 0)
    g_ptr_array_unref (hr_program_list_alive (program, hr_program_get_peak_step (program)));
}

void
hr_fuzz_draw_curve (HrModel *model, const HrPlan *plan, GHashTable *values)
{
  GError *error = NULL;
  g_autoptr (HrGraph) graph = hr_bind (model, plan, values, &error);

  if (graph == NULL)
    {
      hr_fuzz_check_error (error);
      return;
    }
  read_curve (graph, NULL, TRUE);
  read_curve (graph, plan, FALSE);
}
