/* The fields of a placing, as a person reads and types them. */
#pragma once

#include "engine/shard/hr-sharding.h"

typedef enum
{
  HR_FIELD_MAPPING,   /* "0, -1" */
  HR_FIELD_SIZES,     /* "5+3": a sum for each split axis, parted by commas */
  HR_FIELD_MESH,      /* "2x2" */
  HR_FIELD_PLACEMENT, /* "4" */
  HR_N_FIELDS,
} HrField;

gboolean hr_field_is_pinned (HrField field, const HrPlacing *placing);
char *hr_field_dup_text (HrField field, const HrSpread *spread, const HrShape *shape);
/* Whether every split axis has shards of one size. */
gboolean hr_spread_is_even (const HrSpread *self);

/* Pins a field of @tensor, or of @tensor at @op, which lies as @spread now; with no @text, leaves
 * it to inference. Only the spelling is checked. */
gboolean hr_field_pin (HrField field, const char *text, const HrTensor *tensor, const char *op,
                       const HrSpread *spread, HrShardPlan *plan, GError **error);

/* "[0:4, :, :]". */
char *hr_shard_box_dup_text (const HrShardBox *self, const HrShape *whole);
