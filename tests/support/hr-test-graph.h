/* Small models written as text, for tests:
 *
 *   "x: f32[n=8, 16]; w: weight f32[16, 4]; a = MatMul(x, w); s = Softmax(a, axis=-1);
 *    y = Reshape(s, [2, -1]); p, q = Split(y, [8, 8], axis=1); z = Mul(p, 0.5); return z, q"
 *
 * Types are f32, f64, f16, bf16, i8 to i64, u8 to u64 and bool. `n=8` is a named dimension and the
 * size that hr_test_graph() gives it. Weights hold seeded values. An operand may be a literal (an
 * integer or a list of them is int64, a number with a point float32) or `_` for one that is left
 * out. Attributes are integers, floats, 'strings' and lists. "opset 13;" sets the opset, which is
 * otherwise 20. Without `return`, the outputs are the tensors that nothing reads. A mistake in the
 * text aborts the test.
 *
 * Also: types by their full names (`int4`); `?` for an unnamed open dimension; `true` and `false`;
 * a typed literal, `f16(0.5)` or `i32([1, 2])`, which as an attribute is a tensor; a domain before
 * an op, `com.microsoft.FastGelu(x)`; `_` for an output that is left out; and a subgraph as an
 * attribute, `body={ i: i64[]; b = Add(i, outer); return b }`. Float weights lie within ±0.5, and
 * integer ones wider than a byte from 0 to 3. */
#pragma once

#include "engine/graph/hr-graph.h"
#include "engine/plan/hr-plan.h"

/* The ONNX file. */
GBytes *hr_test_model_bytes (const char *text);
HrModel *hr_test_model (const char *text);
HrGraph *hr_test_graph (const char *text);
/* A plan with only the sizes of the text's named dimensions. */
HrPlan *hr_test_sizes (const char *text);

/* A path under the shared sample folder ($HEADROOM_SHARED, or ../shared beside the source). If that
 * is absent, marks the test as skipped and returns NULL. */
char *hr_test_shared_path (const char *relative);
/* A path in a folder that is removed when the program ends, with its parent folders made. */
char *hr_test_temp_path (const char *relative);
/* Writes @bytes there, and returns the path. */
char *hr_test_temp_file (const char *relative, GBytes *bytes);
/* Puts the user's state, data and settings in that folder. Call it before GLib looks any of them
 * up. */
void hr_test_use_empty_home (void);
