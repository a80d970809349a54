#include "engine/shard/hr-spread.h"

#include "engine/rules/hr-node.h"

guint
hr_site_get_size (const HrSite *self)
{
  return (guint) hr_shape_get_count (&self->mesh);
}

gboolean
hr_site_has (const HrSite *self, guint device)
{
  return device >= self->first && device - self->first < hr_site_get_size (self);
}

static guint
get_stride (const HrSite *self, int mesh_axis)
{
  return (guint) hr_shape_get_product (&self->mesh, mesh_axis + 1, self->mesh.rank);
}

guint
hr_site_get_coordinate (const HrSite *self, guint device, int mesh_axis)
{
  return (device - self->first) / get_stride (self, mesh_axis) % (guint) self->mesh.dims[mesh_axis];
}

guint
hr_site_get_peer (const HrSite *self, guint device, int mesh_axis, guint coordinate)
{
  return device + (coordinate - hr_site_get_coordinate (self, device, mesh_axis)) *
                      get_stride (self, mesh_axis);
}

HrSpread
hr_spread_whole (const HrSite *site)
{
  HrSpread spread = { site };

  memset (spread.axes, -1, sizeof spread.axes);
  return spread;
}

gboolean
hr_spread_equal (const HrSpread *a, const HrSpread *b)
{
  for (int m = 0; m < HR_MAX_RANK; m++)
    if (a->axes[m] != b->axes[m] || a->partitions[m] != b->partitions[m])
      return FALSE;
  return a->site == b->site && a->partial == b->partial;
}

int
hr_spread_get_mesh_axis (const HrSpread *self, int axis)
{
  for (int m = 0; m < self->site->mesh.rank; m++)
    if (self->axes[m] == axis)
      return m;
  return -1;
}

HrShardBox
hr_spread_get_box (const HrSpread *self, const HrShape *whole, guint device)
{
  HrShardBox box = { .shape = *whole };

  for (int m = 0; m < self->site->mesh.rank; m++)
    {
      const HrPartition *partition = self->partitions[m];
      guint shard = hr_site_get_coordinate (self->site, device, m);
      gint64 unit;

      if (partition == NULL)
        continue;
      unit = whole->dims[self->axes[m]] / partition->bounds[partition->count];
      box.start[self->axes[m]] = partition->bounds[shard] * unit;
      box.shape.dims[self->axes[m]] =
          (partition->bounds[shard + 1] - partition->bounds[shard]) * unit;
    }
  return box;
}

gboolean
hr_spread_is_first_holder (const HrSpread *self, guint device)
{
  for (int m = 0; m < self->site->mesh.rank; m++)
    if (self->axes[m] < 0 && hr_site_get_coordinate (self->site, device, m) > 0)
      return FALSE;
  return hr_site_has (self->site, device);
}

gboolean
hr_shard_box_intersect (const HrShardBox *a, const HrShardBox *b, HrShardBox *common)
{
  common->shape.rank = a->shape.rank;
  for (int axis = 0; axis < a->shape.rank; axis++)
    {
      common->start[axis] = MAX (a->start[axis], b->start[axis]);
      common->shape.dims[axis] =
          MIN (a->start[axis] + a->shape.dims[axis], b->start[axis] + b->shape.dims[axis]) -
          common->start[axis];
      if (common->shape.dims[axis] <= 0)
        return FALSE;
    }
  return TRUE;
}
