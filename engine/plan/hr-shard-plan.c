#include "engine/plan/hr-shard-plan.h"

void
hr_shard_pin_clear (HrShardPin *self)
{
  g_clear_pointer (&self->tensor, g_free);
  g_clear_pointer (&self->op, g_free);
  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    g_clear_pointer (&self->sizes[axis], g_array_unref);
}

void
hr_shard_plan_init (HrShardPlan *self)
{
  *self = (HrShardPlan){ .pins = g_array_new (FALSE, TRUE, sizeof (HrShardPin)) };
  g_array_set_clear_func (self->pins, (GDestroyNotify) hr_shard_pin_clear);
}

void
hr_shard_plan_clear (HrShardPlan *self)
{
  g_clear_pointer (&self->pins, g_array_unref);
}

static HrShardPin
dup_pin (const HrShardPin *pin)
{
  HrShardPin copy = *pin;

  copy.tensor = g_strdup (pin->tensor);
  copy.op = g_strdup (pin->op);
  for (int axis = 0; axis < HR_MAX_RANK; axis++)
    copy.sizes[axis] = pin->sizes[axis] != NULL ? g_array_copy (pin->sizes[axis]) : NULL;
  return copy;
}

void
hr_shard_plan_copy (HrShardPlan *self, const HrShardPlan *other)
{
  GArray *pins = g_array_set_size (self->pins, 0);

  *self = *other;
  self->pins = g_array_set_size (pins, other->pins->len);
  for (guint i = 0; i < pins->len; i++)
    g_array_index (pins, HrShardPin, i) = dup_pin (&g_array_index (other->pins, HrShardPin, i));
}

static gboolean
is_for (const HrShardPin *pin, const char *tensor, const char *op)
{
  return g_str_equal (pin->tensor, tensor) && g_strcmp0 (pin->op, op) == 0;
}

gboolean
hr_shard_plan_equal (const HrShardPlan *a, const HrShardPlan *b)
{
  gboolean equal = hr_shape_equal (&a->mesh, &b->mesh) && a->only_pinned == b->only_pinned &&
                   a->pins->len == b->pins->len;

  for (guint i = 0; equal && i < a->pins->len; i++)
    {
      const HrShardPin *ours = &g_array_index (a->pins, HrShardPin, i),
                       *theirs = &g_array_index (b->pins, HrShardPin, i);
      g_autofree char *our_text = hr_shard_pin_dup_text (ours);
      g_autofree char *their_text = hr_shard_pin_dup_text (theirs);

      equal = is_for (ours, theirs->tensor, theirs->op) && g_str_equal (our_text, their_text);
    }
  return equal;
}

const HrShardPin *
hr_shard_plan_find_pin (const HrShardPlan *self, const char *tensor, const char *op)
{
  for (guint i = 0; i < self->pins->len; i++)
    if (is_for (&g_array_index (self->pins, HrShardPin, i), tensor, op))
      return &g_array_index (self->pins, HrShardPin, i);
  return NULL;
}

void
hr_shard_plan_set_pin (HrShardPlan *self, const HrShardPin *pin)
{
  const HrShardPin *old = hr_shard_plan_find_pin (self, pin->tensor, pin->op);
  HrShardPin copy = dup_pin (pin);

  if (old != NULL)
    g_array_remove_index (self->pins, (guint) (old - (const HrShardPin *) self->pins->data));
  if (copy.mesh.rank > 0 || copy.placement >= 0 || copy.mapping.rank >= 0)
    g_array_append_val (self->pins, copy);
  else
    hr_shard_pin_clear (&copy);
}

gboolean
hr_mesh_is_valid (const HrShape *mesh)
{
  return mesh->rank > 0 && hr_shape_is_valid (mesh) && hr_shape_get_count (mesh) >= 1 &&
         hr_shape_get_count (mesh) <= HR_MAX_DEVICES;
}

static gboolean
parse_number (char *text, gint64 least, gint64 most, gint64 *number)
{
  return g_ascii_string_to_signed (g_strstrip (text), 10, least, most, number, NULL);
}

gboolean
hr_mesh_parse (const char *text, HrShape *mesh)
{
  g_auto (GStrv) sizes =
      g_regex_split_simple ("[xX,*]|×", g_utf8_validate (text, -1, NULL) ? text : "", 0, 0);

  mesh->rank = (int) MIN (g_strv_length (sizes), HR_MAX_RANK + 1);
  for (int axis = 0; axis < mesh->rank; axis++)
    if (axis == HR_MAX_RANK || !parse_number (sizes[axis], 1, HR_MAX_DEVICES, &mesh->dims[axis]))
      return FALSE;
  return hr_mesh_is_valid (mesh);
}

char *
hr_mesh_dup_text (const HrShape *mesh)
{
  GString *text = g_string_new (NULL);

  for (int axis = 0; axis < mesh->rank; axis++)
    g_string_append_printf (text, "%s%d", axis > 0 ? "x" : "", (int) mesh->dims[axis]);
  return g_string_free (text, FALSE);
}

/* Ends @text at @mark, and gives what followed it. */
static char *
cut_off (char *text, char mark)
{
  char *at = strchr (text, mark);

  if (at == NULL)
    return NULL;
  *at = '\0';
  return at + 1;
}

static gboolean
parse_axis (HrShardPin *self, int axis, char *text)
{
  char *shards = cut_off (text, ':');
  g_auto (GStrv) sizes = shards != NULL ? g_strsplit (shards, "+", -1) : NULL;

  if (sizes != NULL)
    self->sizes[axis] = g_array_new (FALSE, FALSE, sizeof (gint64));
  for (guint i = 0; sizes != NULL && sizes[i] != NULL; i++)
    {
      gint64 size;

      if (!parse_number (sizes[i], 0, HR_MAX_ELEMENTS, &size))
        return FALSE;
      g_array_append_val (self->sizes[axis], size);
    }
  return parse_number (text, G_MININT, G_MAXINT, &self->mapping.dims[axis]);
}

gboolean
hr_shard_pin_parse (HrShardPin *self, const char *text)
{
  g_autofree char *mapping = g_strdup (text);
  char *placement = cut_off (mapping, '@'), *mesh = cut_off (mapping, '/');
  g_auto (GStrv) axes = g_strsplit (g_strstrip (mapping), ",", -1);
  gint64 first = -1;

  if (g_strv_length (axes) > HR_MAX_RANK || (mesh != NULL && !hr_mesh_parse (mesh, &self->mesh)) ||
      (placement != NULL && !parse_number (placement, 0, HR_MAX_DEVICES - 1, &first)))
    return FALSE;
  self->placement = (int) first;
  self->mapping.rank =
      axes[0] == NULL && (mesh != NULL || placement != NULL) ? -1 : (int) g_strv_length (axes);
  for (int axis = 0; axis < self->mapping.rank; axis++)
    if (!parse_axis (self, axis, axes[axis]))
      return FALSE;
  return TRUE;
}

char *
hr_shard_pin_dup_text (const HrShardPin *self)
{
  GString *text = g_string_new (NULL);

  for (int axis = 0; axis < self->mapping.rank; axis++)
    {
      g_string_append_printf (text, "%s%d", axis > 0 ? "," : "", (int) self->mapping.dims[axis]);
      for (guint i = 0; self->sizes[axis] != NULL && i < self->sizes[axis]->len; i++)
        g_string_append_printf (text, "%c%" G_GINT64_FORMAT, i > 0 ? '+' : ':',
                                g_array_index (self->sizes[axis], gint64, i));
    }
  for (int axis = 0; axis < self->mesh.rank; axis++)
    g_string_append_printf (text, "%c%d", axis > 0 ? 'x' : '/', (int) self->mesh.dims[axis]);
  if (self->placement >= 0)
    g_string_append_printf (text, "@%d", self->placement);
  return g_string_free (text, FALSE);
}
