/* Reading ONNX models. */
#pragma once

#include "engine/graph/hr-model.h"

/* Reads no weight, and needs no side file. */
HrModel *hr_onnx_read (const char *path, GError **error);
HrModel *hr_onnx_read_bytes (GBytes *bytes, GError **error);
