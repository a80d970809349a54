/* A plan's sharding: the mesh, and the fields that a person has pinned. The rest is inferred. */
#pragma once

#include "engine/base/hr-shape.h"

#define HR_MAX_DEVICES 65536

/* A mesh is a shape. It lies on consecutive devices in row-major order, from its placement on. */

typedef struct
{
  char *tensor;
  char *op; /* NULL for the tensor itself; else a tensor that names the op whose operand is meant */
  HrShape mesh;    /* rank 0 if not pinned */
  int placement;   /* the first device, or -1 if not pinned */
  HrShape mapping; /* for each axis, the mesh axis that splits it or -1; rank -1 if not pinned */
  GArray *sizes[HR_MAX_RANK]; /* gint64: a split axis's shards; NULL for even ones */
} HrShardPin;

#define HR_SHARD_PIN_INIT                                                                          \
  {                                                                                                \
    .placement = -1, .mapping = { -1 }                                                             \
  }

typedef struct
{
  HrShape mesh;         /* where no other is pinned or inferred; rank 0 for no sharding */
  GArray *pins;         /* HrShardPin */
  gboolean only_pinned; /* nothing is inferred: the other tensors are whole on every device */
  guint device;         /* the one whose graph binding gives; it is not saved */
} HrShardPlan;

void hr_shard_plan_init (HrShardPlan *self);
void hr_shard_plan_clear (HrShardPlan *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrShardPlan, hr_shard_plan_clear)
/* Makes @self, which is initialised, a copy of @other. */
void hr_shard_plan_copy (HrShardPlan *self, const HrShardPlan *other);
gboolean hr_shard_plan_equal (const HrShardPlan *a, const HrShardPlan *b);

/* NULL if there is none. */
const HrShardPin *hr_shard_plan_find_pin (const HrShardPlan *self, const char *tensor,
                                          const char *op);
/* Copies @pin over any for the same tensor and op. One with no field pinned removes that. */
void hr_shard_plan_set_pin (HrShardPlan *self, const HrShardPin *pin);

/* Reads "2x2". FALSE unless it is a mesh of at most HR_MAX_DEVICES. */
gboolean hr_mesh_parse (const char *text, HrShape *mesh);
/* As that reads it. */
char *hr_mesh_dup_text (const HrShape *mesh);
gboolean hr_mesh_is_valid (const HrShape *mesh);
/* Reads a pin's fields from "0,-1", with any of: shard sizes, "0:5+3,-1"; a mesh, "0,-1/2x2"; a
 * placement, "0,-1@4". The mapping may be left out. Free them with hr_shard_pin_clear(). */
gboolean hr_shard_pin_parse (HrShardPin *self, const char *text);
/* The pinned fields, as that reads them. */
char *hr_shard_pin_dup_text (const HrShardPin *self);
void hr_shard_pin_clear (HrShardPin *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (HrShardPin, hr_shard_pin_clear)

static inline gboolean
hr_shard_plan_is_enabled (const HrShardPlan *self)
{
  return self->mesh.rank > 0;
}
