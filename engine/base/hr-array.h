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
} HrArray;

/* Zeroed. NULL if the memory cannot be had. */
HrArray *hr_array_new (HrDtype dtype, const HrShape *shape, GError **error);
/* Takes a reference to @bytes, which must be aligned and of the right size. */
HrArray *hr_array_new_for_bytes (HrDtype dtype, const HrShape *shape, GBytes *bytes);
HrArray *hr_array_ref (HrArray *self);
void hr_array_unref (HrArray *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (HrArray, hr_array_unref)

HrView hr_array_get_view (const HrArray *self);
