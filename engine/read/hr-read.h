/* Opening a model: an ONNX file, or a program from torch.export.save. */
#pragma once

#include "engine/graph/hr-model.h"

/* Reads no large weight, and needs no side file. */
HrModel *hr_model_read (const char *path, GError **error);
HrModel *hr_model_read_bytes (GBytes *bytes, GError **error);
