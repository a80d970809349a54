/* What a plan file remembers of its model's graph. It leaves out sizes, the weights' values and
 * names, and the nodes that only hold or rename a weight, since exporters merge equal weights. */
#pragma once

#include "engine/graph/hr-model.h"

/* One word for each node: "MatMul:" and twelve hexadecimal digits. It is cut short once
 * hr_should_stop(). */
char *hr_fingerprint_new (const HrModel *model);
/* Fails with a sentence that names the first difference. */
gboolean hr_fingerprint_check (const char *fingerprint, const HrModel *model, GError **error);
