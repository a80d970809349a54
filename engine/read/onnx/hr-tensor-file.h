/* Single tensors in files: NumPy's .npy, and the TensorProto .pb of ONNX's test data. */
#pragma once

#include "engine/base/hr-array.h"

/* Tells the two formats apart by content. @name, which may be NULL, gets the name that a .pb holds,
 * or "". Errors name the file. */
HrArray *hr_tensor_file_read (const char *path, char **name, GError **error);
HrArray *hr_tensor_file_read_bytes (GBytes *bytes, char **name, GError **error);

/* Atomic. Types that NumPy lacks are widened: floats to float32, integers to 8 bits. */
gboolean hr_tensor_file_write_npy (const char *path, const HrArray *array, GError **error);

/* The content of a TensorProto, which is also a whole .pb file. */
GByteArray *hr_tensor_proto_encode (const char *name, const HrArray *array);
