/* ONNX Runtime's C interface, loaded at run time. Only a child process opens it. */
#pragma once

#include "engine/base/hr-array.h"

/* What to give hr_ort_open(): $HEADROOM_ONNXRUNTIME, or the library in the person's Python package,
 * or else the name of the system's. */
char *hr_ort_find_library (void);

typedef struct _HrOrt HrOrt;

/* Without the library, fails with HR_ERROR_UNSUPPORTED and says how to install it. */
HrOrt *hr_ort_open (const char *library, GError **error);
void hr_ort_free (HrOrt *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrOrt, hr_ort_free)

/* Before loading: gives an initializer whose side file is missing. Names are borrowed. */
gboolean hr_ort_add_weight (HrOrt *self, const char *name, HrArray *array, GError **error);
/* On the CPU, with the default optimisations. */
gboolean hr_ort_load (HrOrt *self, const char *path, guint threads, GError **error);
gboolean hr_ort_add_input (HrOrt *self, const char *name, HrArray *array, GError **error);
void hr_ort_add_output (HrOrt *self, const char *name);
gboolean hr_ort_run (HrOrt *self, GError **error);
/* Its data lasts until the next run. */
HrArray *hr_ort_get_output (HrOrt *self, guint index, GError **error);
