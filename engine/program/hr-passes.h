/* The passes between a model's file and its program, by name. What a pass leaves is shown by the
 * real program that the passes up to it give, so no figure here is an estimate. */
#pragma once

#include "engine/program/hr-program.h"

typedef enum
{
  HR_PASS_BIND,
  HR_PASS_SIMPLIFY,
  HR_PASS_REBUILD,
  HR_PASS_CHUNK,
  HR_PASS_VIEWS,
  HR_PASS_IN_PLACE,
  HR_PASS_REORDER,
  HR_N_PASSES,
} HrPass;

/* For scripts: "in-place". */
const char *hr_pass_get_name (HrPass pass);
/* For people, translated. */
const char *hr_pass_get_title (HrPass pass);
const char *hr_pass_get_summary (HrPass pass);

gboolean hr_pass_is_optional (HrPass pass);
gboolean hr_pass_is_enabled (HrPass pass, const HrProgramOptions *options);
/* @pass is optional. */
void hr_pass_set_enabled (HrPass pass, HrProgramOptions *options, gboolean enabled);

/* The program as it is after @pass. After the last, it is hr_program_new()'s. @plan and @options
 * may be NULL. */
HrProgram *hr_pass_build (HrPass pass, HrGraph *graph, const HrPlan *plan,
                          const HrProgramOptions *options, GError **error);
