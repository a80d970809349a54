/* What the libFuzzer targets share. build-aux/fuzz runs them. */
#pragma once

#include "engine/graph/hr-model.h"
#include "engine/plan/hr-plan.h"

/* The model that the plans and the tensors are tried on. */
#define HR_FUZZ_MODEL                                                                              \
  "x: f32[b=2, n=12, 8]; shape: i64[?]; w: weight f32[8, 8]; k: weight f32[2, 12, 3]; "            \
  "q = MatMul(x, w); t = Transpose(x, perm=[0, 2, 1]); s = MatMul(q, t); p = Softmax(s); "         \
  "c = MatMul(p, x); f = Reshape(c, [-1, 8]); g = Relu(f); r = ReduceSum(g, [0]); "                \
  "v = Conv(c, k, pads=[1, 1]); e = Expand(r, shape)"

int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

/* Binds @model, builds its programs and reads their curves. Refusals are fine; it aborts if a
 * message is not text or a curve contradicts itself. The arguments are hr_bind()'s. */
void hr_fuzz_draw_curve (HrModel *model, const HrPlan *plan, GHashTable *values);
/* Frees @error. */
void hr_fuzz_check_error (GError *error);
/* HR_FUZZ_MODEL, read once. */
HrModel *hr_fuzz_get_model (void);
