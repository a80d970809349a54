/* A PyTorch module's weights, beside it as safetensors. */
#pragma once

#include "engine/base/hr-file.h"
#include "engine/write/hr-export-private.h"

#define HR_WEIGHTS_SUFFIX ".safetensors"

/* Writes @weights, which are HrTorchWeight, and leaves the commit to the caller. The module must
 * hold @checksum: a file is replaced only if the old module holds that file's, or nothing changes.
 */
HrFileWriter *hr_torch_write_weights (const HrExportJob *job, GArray *weights, char **checksum,
                                      GError **error);
