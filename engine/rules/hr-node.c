#include "engine/rules/hr-node.h"

#include "engine/base/hr-error.h"

const HrAttr *
hr_node_find_attr (const HrNode *self, const char *name, HrAttrType type)
{
  for (guint i = 0; i < self->n_attrs; i++)
    {
      const HrAttr *attr = &self->attrs[i];

      if (attr->type == type && g_str_equal (attr->name, name))
        return type > HR_ATTR_STRING || attr->count > 0 ? attr : NULL;
    }
  return NULL;
}

gint64
hr_node_get_int (const HrNode *self, const char *name, gint64 fallback)
{
  const HrAttr *attr = hr_node_find_attr (self, name, HR_ATTR_INT);

  return attr != NULL ? attr->ints[0] : fallback;
}

double
hr_node_get_float (const HrNode *self, const char *name, double fallback)
{
  const HrAttr *attr = hr_node_find_attr (self, name, HR_ATTR_FLOAT);

  if (attr != NULL)
    return attr->floats[0];
  attr = hr_node_find_attr (self, name, HR_ATTR_INT);
  return attr != NULL ? (double) attr->ints[0] : fallback;
}

const char *
hr_node_get_string (const HrNode *self, const char *name, const char *fallback)
{
  const HrAttr *attr = hr_node_find_attr (self, name, HR_ATTR_STRING);

  return attr != NULL ? attr->strings[0] : fallback;
}

HrInts
hr_node_get_ints (const HrNode *self, const char *name)
{
  const HrAttr *attr = hr_node_find_attr (self, name, HR_ATTR_INTS);

  if (attr == NULL)
    attr = hr_node_find_attr (self, name, HR_ATTR_INT);
  return attr != NULL ? (HrInts){ TRUE, attr->count, attr->ints } : (HrInts){ FALSE };
}

gboolean
hr_node_get_choice (const HrNode *self, const char *name, const char *const *choices, int *choice,
                    GError **error)
{
  const char *text = hr_node_get_string (self, name, "");

  for (*choice = 0; choices[*choice] != NULL; ++*choice)
    if (*text == '\0' || g_str_equal (choices[*choice], text))
      return TRUE;
  *choice = 0;
  return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” is not a known value of “%s”"), text, name);
}

gboolean
hr_node_get_dtype (const HrNode *self, const char *name, HrDtype fallback, HrDtype *dtype,
                   GError **error)
{
  gint64 value = hr_node_get_int (self, name, fallback);

  if (value <= HR_DTYPE_UNKNOWN || value >= HR_N_DTYPES)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("“%s” does not name a known type"), name);
  *dtype = (HrDtype) value;
  return TRUE;
}

const HrTensor *
hr_node_get_input (const HrGraph *graph, const HrNode *self, guint index)
{
  if (index >= self->n_inputs || self->inputs[index] == HR_NONE)
    return NULL;
  return hr_graph_get_tensor (graph, self->inputs[index]);
}

const HrTensor *
hr_node_get_output (const HrGraph *graph, const HrNode *self, guint index)
{
  if (index >= self->n_outputs || self->outputs[index] == HR_NONE)
    return NULL;
  return hr_graph_get_tensor (graph, self->outputs[index]);
}

gboolean
hr_resolve_axis (gint64 value, int rank, int *axis, GError **error)
{
  *axis = 0;
  if (value < -rank || value >= rank)
    return hr_fail (error, HR_ERROR_INVALID, _ ("a tensor of rank %d has no axis %lld"), rank,
                    (long long) value);
  *axis = (int) (value < 0 ? value + rank : value);
  return TRUE;
}

gboolean
hr_resolve_axes (const HrInts *list, int rank, int *axes, guint32 *mask, GError **error)
{
  *mask = 0;
  for (guint i = 0; i < list->count; i++)
    {
      int axis;

      if (!hr_resolve_axis (list->values[i], rank, &axis, error))
        return FALSE;
      if (*mask >> axis & 1)
        return hr_fail (error, HR_ERROR_INVALID, _ ("axis %d is named twice"), axis);
      *mask |= 1U << axis;
      if (axes != NULL)
        axes[i] = axis;
    }
  return TRUE;
}

static gboolean
fail_broadcast (const HrShape *a, const HrShape *b, GError **error)
{
  g_autofree char *first = hr_shape_to_string (a);
  g_autofree char *second = hr_shape_to_string (b);

  return hr_fail (error, HR_ERROR_INVALID, _ ("the shapes %s and %s do not broadcast"), first,
                  second);
}

gboolean
hr_broadcast_shapes (HrShape *shape, const HrShape *other, GError **error)
{
  HrShape result = { .rank = MAX (shape->rank, other->rank) };

  for (int i = 1; i <= result.rank; i++)
    {
      gint64 a = i <= shape->rank ? shape->dims[shape->rank - i] : 1;
      gint64 b = i <= other->rank ? other->dims[other->rank - i] : 1;

      if (a != b && a != 1 && b != 1)
        return fail_broadcast (shape, other, error);
      result.dims[result.rank - i] = a == 1 ? b : a;
    }
  *shape = result;
  return TRUE;
}

gboolean
hr_check_broadcast (const HrShape *shape, const HrShape *target, GError **error)
{
  HrShape result = *shape;

  return (hr_broadcast_shapes (&result, target, NULL) && hr_shape_equal (&result, target)) ||
         fail_broadcast (shape, target, error);
}

gboolean
hr_check_rank (gint64 rank, GError **error)
{
  return rank <= HR_MAX_RANK ||
         hr_fail (error, HR_ERROR_LIMIT, _ ("a rank of %lld is past the limit of %d"),
                  (long long) rank, HR_MAX_RANK);
}

gboolean
hr_source_is_plain_attention (const HrSourceNode *self)
{
  for (guint i = 0; i < self->n_attrs; i++)
    if (!g_str_equal (self->attrs[i].name, "is_causal") &&
        !g_str_equal (self->attrs[i].name, "scale"))
      return FALSE;
  return self->domain[0] == '\0' && g_str_equal (self->op_type, "Attention") &&
         self->n_inputs <= 4 && self->n_outputs == 1;
}
