/* A row-major tensor in host memory, shared by reference. */
#pragma once

#include "engine/base/hr-view.h"

typedef struct
{
  HrDtype dtype;
  HrShape shape;
  gpointer data; /* aligned for its type; only its maker writes to it */
  gsize size;    /* bytes */
  GBytes *owner;
  gboolean owns_data;
  gatomicrefcount references;
} HrArray;

/* Zeroed. NULL if the memory cannot be had. */
HrArray *hr_array_new (HrDtype dtype, const HrShape *shape, GError **error);
/* Takes a reference to @bytes, which must be aligned and of the right size. */
HrArray *hr_array_new_for_bytes (HrDtype dtype, const HrShape *shape, GBytes *bytes);
HrArray *hr_array_ref (HrArray *self);
void hr_array_unref (HrArray *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrArray, hr_array_unref)

/* The caller will not read these bytes again. Their memory goes back to the system,
 * unless someone else holds the array. */
void hr_array_give_up (HrArray *self, gsize start, gsize end);

HrView hr_array_get_view (const HrArray *self);
