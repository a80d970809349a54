/* A tensor as a rectangle, cut into its shards, each with the devices that hold it.
 *
 * Signals:
 *   picked (guint device) */
#pragma once

#include "engine/shard/hr-sharding.h"
#include "ui/widgets/hr-widgets.h"

#define HR_TYPE_SHARD_PICTURE (hr_shard_picture_get_type ())
G_DECLARE_FINAL_TYPE (HrShardPicture, hr_shard_picture, HR, SHARD_PICTURE, GtkDrawingArea)

/* @spread lives as long as @sharding, to which it keeps a reference. @device's shard is marked. */
void hr_shard_picture_set (HrShardPicture *self, HrSharding *sharding, const HrSpread *spread,
                           const HrShape *shape, guint device);
/* A sentence on what @device holds. */
char *hr_shard_picture_describe (HrShardPicture *self, guint device);
