/* How a tensor lies over devices. */
#pragma once

#include "engine/graph/hr-axis-rule.h"

/* A mesh, on consecutive devices in row-major order. */
typedef struct
{
  HrShape mesh;
  guint first;
} HrSite;

/* The shards of an axis, in proportion: shard i is from bounds[i] to bounds[i + 1], times the
 * axis's length over bounds[count]. It is in lowest terms, so it is the same on both sides of a
 * reshape. */
typedef struct
{
  guint count;
  gint64 bounds[];
} HrPartition;

/* Sites and partitions are interned, so equal ones are the same pointer. */
typedef struct
{
  const HrSite *site;
  gint8 axes[HR_MAX_RANK]; /* by mesh axis: the tensor's axis that it splits, or -1 */
  const HrPartition *partitions[HR_MAX_RANK]; /* likewise, or NULL */
  guint partial; /* bit m: the devices along mesh axis m hold parts of a sum */
} HrSpread;

/* A block of a tensor. */
typedef struct
{
  gint64 start[HR_MAX_RANK];
  HrShape shape;
} HrShardBox;

static inline gboolean
hr_partition_is_even (const HrPartition *self)
{
  return self->bounds[self->count] == self->count;
}

guint hr_site_get_size (const HrSite *self);
gboolean hr_site_has (const HrSite *self, guint device);
guint hr_site_get_coordinate (const HrSite *self, guint device, int mesh_axis);
/* The device that differs from @device only in having this coordinate. */
guint hr_site_get_peer (const HrSite *self, guint device, int mesh_axis, guint coordinate);

/* Whole on every device of @site. */
HrSpread hr_spread_whole (const HrSite *site);
gboolean hr_spread_equal (const HrSpread *a, const HrSpread *b);
/* The mesh axis that splits @axis, or -1: an entry of the dims mapping. */
int hr_spread_get_mesh_axis (const HrSpread *self, int axis);
/* What @device, which is on the site, holds of a tensor of shape @whole. */
HrShardBox hr_spread_get_box (const HrSpread *self, const HrShape *whole, guint device);
/* Whether no lower device holds the same box. */
gboolean hr_spread_is_first_holder (const HrSpread *self, guint device);

/* FALSE if they have no element in common. */
gboolean hr_shard_box_intersect (const HrShardBox *a, const HrShardBox *b, HrShardBox *common);
