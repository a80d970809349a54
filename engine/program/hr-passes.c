#include "engine/program/hr-passes.h"

#include "engine/base/hr-error.h"

#define REQUIRED (-1)

static const struct
{
  const char *name, *title, *summary;
  glong off_switch; /* where in HrProgramOptions */
} passes[HR_N_PASSES] = {
  [HR_PASS_BIND] = { "bind", N_ ("Bind sizes"),
                     N_ ("Gives every tensor its shape, and a buffer of its own"), REQUIRED },
  [HR_PASS_SIMPLIFY] = { "simplify", N_ ("Simplify"),
                         N_ ("Folds shape arithmetic, and drops what no output needs"), REQUIRED },
  [HR_PASS_CHUNK] = { "chunk", N_ ("Chunk"), N_ ("Turns the plan’s regions into loops"), REQUIRED },
  [HR_PASS_REBUILD] = { "rebuild", N_ ("Rebuild"),
                        N_ ("Computes the plan’s rebuilt tensors again where they are read"),
                        REQUIRED },
  [HR_PASS_VIEWS] = { "views", N_ ("Views"),
                      N_ ("Lets reshapes, transposes and slices share their input’s memory"),
                      G_STRUCT_OFFSET (HrProgramOptions, no_views) },
  [HR_PASS_IN_PLACE] = { "in-place", N_ ("In place"),
                         N_ ("Writes an output over an input that nothing else reads"),
                         G_STRUCT_OFFSET (HrProgramOptions, no_in_place) },
  [HR_PASS_REORDER] = { "reorder", N_ ("Reorder"),
                        N_ ("Orders independent ops so that less is alive at once"),
                        G_STRUCT_OFFSET (HrProgramOptions, no_reordering) },
};

const char *
hr_pass_get_name (HrPass pass)
{
  return passes[pass].name;
}

const char *
hr_pass_get_title (HrPass pass)
{
  return _ (passes[pass].title);
}

const char *
hr_pass_get_summary (HrPass pass)
{
  return _ (passes[pass].summary);
}

gboolean
hr_pass_is_optional (HrPass pass)
{
  return passes[pass].off_switch != REQUIRED;
}

gboolean
hr_pass_is_enabled (HrPass pass, const HrProgramOptions *options)
{
  if (!hr_pass_is_optional (pass))
    return pass != HR_PASS_SIMPLIFY || !options->naive;
  return !options->naive && !G_STRUCT_MEMBER (gboolean, options, passes[pass].off_switch);
}

void
hr_pass_set_enabled (HrPass pass, HrProgramOptions *options, gboolean enabled)
{
  g_return_if_fail (hr_pass_is_optional (pass));
  G_STRUCT_MEMBER (gboolean, options, passes[pass].off_switch) = !enabled;
}

HrProgram *
hr_pass_build (HrPass pass, HrGraph *graph, const HrPlan *plan, const HrProgramOptions *options,
               GError **error)
{
  HrProgramOptions so_far = options != NULL ? *options : (HrProgramOptions){ 0 };
  g_autoptr (HrPlan) applied = plan == NULL             ? hr_plan_new ()
                               : pass < HR_PASS_REBUILD ? hr_plan_dup_sizes (plan)
                                                        : hr_plan_dup (plan);

  if (pass < HR_PASS_CHUNK)
    g_array_set_size (applied->regions, 0);
  so_far.naive |= pass < HR_PASS_SIMPLIFY;
  for (HrPass later = pass + 1; later < HR_N_PASSES; later++)
    if (hr_pass_is_optional (later))
      hr_pass_set_enabled (later, &so_far, FALSE);
  return hr_program_new (graph, applied, &so_far, error);
}
