/* Recognising the files that people mistake for ONNX models. */
#pragma once

#include "engine/base/hr-blob.h"

/* For a file that did not read as a model: what it is and what to do next, translated. NULL if it
 * does look like a model, so that the reader's own message says more. */
const char *hr_sniff_explain (const HrBlob *blob);
gboolean hr_sniff_is_lfs_pointer (const HrBlob *blob);
