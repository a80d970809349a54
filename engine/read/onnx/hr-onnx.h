/* Reading ONNX models. */
#pragma once

#include "engine/graph/hr-model.h"

/* @path may be NULL. If there is an @archive, it holds all external data. */
HrModel *hr_onnx_read (HrBlob *blob, const char *path, HrBlob *archive, GError **error);
