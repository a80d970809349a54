#include "engine/step/hr-serve.h"

#include "engine/run/hr-child.h"
#include "engine/step/hr-eager-private.h"

void
hr_serve_if_child (int argc, char **argv)
{
  const char *role = argc == 2 ? argv[1] : "";

  if (g_str_equal (role, HR_CHILD_DEBUGS))
    hr_debugger_serve ();
  if (g_str_equal (role, HR_CHILD_RUNS) || g_str_equal (role, HR_CHILD_IS_RANK))
    hr_job_serve (g_str_equal (role, HR_CHILD_IS_RANK), hr_runner_run_eagerly);
}
