/* Fitting a plan to ONNX Runtime, which has no strided views, holds a loop's output twice while it
 * joins the pieces, and spends more on each chunk than our executor does. */
#pragma once

#include "engine/base/hr-progress.h"
#include "engine/program/hr-program.h"

/* Switches off the regions that do not lower the peak there, saying so in @notes, and makes thin
 * chunks larger as far as that peak allows. */
gboolean hr_tune_for_onnxruntime (HrGraph *graph, HrPlan *plan, GPtrArray *notes,
                                  const HrProgress *progress, GError **error);
