/* Reading what torch.export.save writes. Nothing in it is ever unpickled. */
#pragma once

#include "engine/base/hr-blob.h"

/* The program in a zip archive, as an ONNX model. Its larger weights stay in @blob, as external
 * data. */
GBytes *hr_pt2_translate (HrBlob *blob, GError **error);
