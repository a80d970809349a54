#include "ui/mesh/hr-placing-text.h"

#include "engine/base/hr-error.h"

gboolean
hr_field_is_pinned (HrField field, const HrPlacing *placing)
{
  static const HrPinned flags[] = { HR_PINNED_MAPPING, HR_PINNED_SIZES, HR_PINNED_MESH,
                                    HR_PINNED_PLACEMENT };

  return (placing->pinned & flags[field]) != 0;
}

gboolean
hr_spread_is_even (const HrSpread *self)
{
  for (int m = 0; m < self->site->mesh.rank; m++)
    if (self->partitions[m] != NULL && !hr_partition_is_even (self->partitions[m]))
      return FALSE;
  return TRUE;
}

char *
hr_field_dup_text (HrField field, const HrSpread *spread, const HrShape *shape)
{
  GString *text;

  if (field == HR_FIELD_MESH)
    return hr_mesh_dup_text (&spread->site->mesh);
  if (field == HR_FIELD_PLACEMENT)
    return g_strdup_printf ("%u", spread->site->first);
  text = g_string_new (NULL);
  for (int axis = 0; axis < shape->rank; axis++)
    {
      int m = hr_spread_get_mesh_axis (spread, axis);
      const HrPartition *partition = m >= 0 ? spread->partitions[m] : NULL;

      if (field == HR_FIELD_MAPPING)
        g_string_append_printf (text, "%s%d", axis > 0 ? ", " : "", m);
      for (guint i = 0; field == HR_FIELD_SIZES && partition != NULL && i < partition->count; i++)
        g_string_append_printf (text, "%s%" G_GINT64_FORMAT,
                                i > 0           ? "+"
                                : text->len > 0 ? ", "
                                                : "",
                                shape->dims[axis] / partition->bounds[partition->count] *
                                    (partition->bounds[i + 1] - partition->bounds[i]));
    }
  return g_string_free (text, FALSE);
}

/* The mapping with a sum for each split axis, as hr_shard_pin_parse() reads it. NULL if there are
 * too many sums or too few. */
static char *
join_sizes (const char *text, const HrSpread *spread, int rank)
{
  g_auto (GStrv) sums = g_strsplit (text, ",", -1);
  g_autoptr (GString) joined = g_string_new (NULL);
  guint used = 0;

  for (int axis = 0; axis < rank; axis++)
    {
      int m = hr_spread_get_mesh_axis (spread, axis);

      g_string_append_printf (joined, "%s%d", axis > 0 ? "," : "", m);
      if (m >= 0 && sums[used] == NULL)
        return NULL;
      if (m >= 0)
        g_string_append_printf (joined, ":%s", sums[used++]);
    }
  return sums[used] == NULL ? g_strdup (joined->str) : NULL;
}

gboolean
hr_field_pin (HrField field, const char *text, const HrTensor *tensor, const char *op,
              const HrSpread *spread, HrShardPlan *plan, GError **error)
{
  const char *const hints[] = {
    _ ("Give a mesh axis, or -1, for each axis of “%s”, such as 0, -1."),
    _ ("Give the shards’ sizes for each split axis of “%s”, such as 5+3."),
    _ ("Give a mesh for “%s”, such as 4 or 2x2."),
    _ ("Give the number of the first device that holds “%s”."),
  };
  const HrShardPin *old = hr_shard_plan_find_pin (plan, tensor->name, op);
  HrShardPin pin = old != NULL ? *old : (HrShardPin) HR_SHARD_PIN_INIT;
  g_auto (HrShardPin) typed = HR_SHARD_PIN_INIT;
  g_autofree char *spelt = text == NULL ? NULL
                           : field == HR_FIELD_SIZES
                               ? join_sizes (text, spread, tensor->shape.rank)
                               : g_strconcat (field == HR_FIELD_MESH        ? "/"
                                              : field == HR_FIELD_PLACEMENT ? "@"
                                                                            : "",
                                              text, NULL);

  if (text != NULL &&
      (spelt == NULL || strpbrk (text, "/@") != NULL || !hr_shard_pin_parse (&typed, spelt)))
    return hr_fail (error, HR_ERROR_INVALID, hints[field], tensor->name);
  pin.tensor = (char *) tensor->name;
  pin.op = (char *) op;
  if (field == HR_FIELD_MESH)
    pin.mesh = typed.mesh;
  else if (field == HR_FIELD_PLACEMENT)
    pin.placement = typed.placement;
  else
    {
      pin.mapping = field == HR_FIELD_SIZES && text == NULL ? pin.mapping : typed.mapping;
      memcpy (pin.sizes, typed.sizes, sizeof pin.sizes);
    }
  hr_shard_plan_set_pin (plan, &pin);
  return TRUE;
}

char *
hr_shard_box_dup_text (const HrShardBox *self, const HrShape *whole)
{
  GString *text = g_string_new ("[");

  for (int axis = 0; axis < whole->rank; axis++)
    {
      g_string_append (text, axis > 0 ? ", " : "");
      if (self->shape.dims[axis] == whole->dims[axis])
        g_string_append_c (text, ':');
      else
        g_string_append_printf (text, "%" G_GINT64_FORMAT ":%" G_GINT64_FORMAT, self->start[axis],
                                self->start[axis] + self->shape.dims[axis]);
    }
  return g_string_free (g_string_append_c (text, ']'), FALSE);
}
