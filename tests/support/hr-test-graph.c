#include "tests/support/hr-test-graph.h"

#include "engine/bind/hr-bind.h"

HrGraph *
hr_test_graph (const char *text)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (HrModel) model = hr_test_model (text);
  g_autoptr (HrPlan) sizes = hr_test_sizes (text);
  HrGraph *graph = hr_bind (model, sizes, NULL, &error);

  if (graph == NULL)
    g_error ("%s, in: %s", error->message, text);
  return graph;
}
