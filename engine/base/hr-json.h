/* jansson, with GLib's habits. */
#pragma once

#include "engine/base/hr-shape.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC (json_t, json_decref)

/* Counts past 2⁶³ are clamped. */
json_t *hr_json_count (guint64 count);
/* Null for what JSON cannot hold: infinities and NaN. */
json_t *hr_json_real (double value);
/* Mends invalid UTF-8, and gives null for NULL. */
json_t *hr_json_text (const char *text);
json_t *hr_json_texts (const GPtrArray *texts);
json_t *hr_json_shape (const HrShape *shape);
/* FALSE unless @value is a list of sizes that make a valid shape. */
gboolean hr_json_get_shape (const json_t *value, HrShape *shape);
/* Also takes a whole number that is written as 128.0 or 1e3. */
gboolean hr_json_get_integer (const json_t *value, gint64 *number);
/* The same in every locale. @flags are json_dumps()'s. */
void hr_json_append (GString *text, const json_t *value, size_t flags);
