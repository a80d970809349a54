/* The parts of the messages between a parent and its child. Both are one program, so plain structs
 * go as their bytes. Packing gives a floating reference, and unpacking takes one that is not. */
#pragma once

#include "engine/graph/hr-model.h"
#include "engine/plan/hr-plan.h"

#define HR_PACKED_ERROR "(sis)"
#define HR_PACKED_PLAN "(ays)"

GVariant *hr_pack_bytes (gconstpointer data, gsize size);
void hr_unpack_bytes (GVariant *packed, gpointer data, gsize size);
GVariant *hr_pack_list (GArray *list);
void hr_unpack_list (GVariant *packed, GArray *list);
/* @error may be NULL, and then unpacking sets none. */
GVariant *hr_pack_error (const GError *error);
void hr_unpack_error (GVariant *packed, GError **error);
/* With @checks, unpacking fails if @model's file has changed. That takes time. */
GVariant *hr_pack_plan (const HrPlan *plan, const HrModel *model, gboolean checks);
/* Reads the model if @model points to NULL. */
HrPlan *hr_unpack_plan (GVariant *packed, HrModel **model, GError **error);

static inline const char *
hr_or_empty (const char *text)
{
  return text != NULL ? text : "";
}
