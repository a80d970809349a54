#include "engine/binder/hr-infer.h"

#include "engine/base/hr-scalar.h"
#include "engine/binder/hr-binder.h"

const HrTensor *
hr_infer_input (const HrInfer *self, guint index)
{
  return hr_node_get_input (self->graph, self->node, index);
}

gboolean
hr_infer_set_output (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape)
{
  if (index < self->node->n_outputs)
    self->outputs[index] = (HrInferred){ dtype, *shape };
  return TRUE;
}

gpointer
hr_infer_set_constant (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape,
                       gconstpointer data, GError **error)
{
  HrArray *value = hr_array_new (dtype, shape, error);

  if (value == NULL)
    return NULL;
  if (data != NULL)
    memcpy (value->data, data, value->size);
  hr_pool_adopt (self->pool, value, (GDestroyNotify) hr_array_unref);
  if (index < self->node->n_outputs)
    self->outputs[index] = (HrInferred){ dtype, *shape, .value = value };
  return value->data;
}

gboolean
hr_infer_check_types (const HrInfer *self, guint first, guint end, GError **error)
{
  HrDtype dtype = hr_infer_input (self, 0)->dtype;

  for (guint i = first; i < MIN (end, self->node->n_inputs); i++)
    {
      const HrTensor *input = hr_infer_input (self, i);

      if (input != NULL && input->dtype != dtype)
        return hr_fail (error, HR_ERROR_INVALID, _ ("the types %s and %s differ"),
                        hr_dtype_get_name (dtype), hr_dtype_get_name (input->dtype));
    }
  return TRUE;
}

static gboolean
fail_type (const HrTensor *input, HrError code, GError **error)
{
  return hr_fail (error, code, _ ("“%s” cannot be of type %s"), input->name,
                  hr_dtype_get_name (input->dtype));
}

gboolean
hr_infer_check_float (const HrInfer *self, guint index, GError **error)
{
  const HrTensor *input = hr_infer_input (self, index);

  return input == NULL || hr_dtype_is_float (input->dtype) ||
         fail_type (input, HR_ERROR_UNSUPPORTED, error);
}

gboolean
hr_infer_check_indices (const HrInfer *self, guint index, GError **error)
{
  const HrTensor *input = hr_infer_input (self, index);

  return input == NULL || input->dtype == HR_I64 || input->dtype == HR_I32 ||
         fail_type (input, HR_ERROR_INVALID, error);
}

gboolean
hr_infer_check_rank (const HrInfer *self, guint index, int least, int most, GError **error)
{
  const HrTensor *input = hr_infer_input (self, index);

  return input == NULL || (input->shape.rank >= least && input->shape.rank <= most) ||
         hr_fail (error, HR_ERROR_INVALID, _ ("“%s” cannot be of rank %d"), input->name,
                  input->shape.rank);
}

void
hr_infer_skip_input (HrInfer *self, guint index)
{
  if (index < MIN (self->node->n_inputs, 32))
    self->node->shape_inputs |= 1U << index;
}

gboolean
hr_infer_get_ints (HrInfer *self, guint index, const char *attr, HrInts *ints, GError **error)
{
  const HrTensor *input = hr_infer_input (self, index);

  *ints = attr != NULL ? hr_node_get_ints (self->node, attr) : (HrInts){ FALSE };
  hr_infer_skip_input (self, index);
  if (input == NULL)
    return TRUE;
  ints->given = TRUE;
  ints->values = hr_binder_require_list (self->binder, input->id, HR_I64, &ints->count, error);
  return ints->values != NULL;
}

gboolean
hr_infer_get_reals (HrInfer *self, guint index, const char *attr, HrReals *reals, GError **error)
{
  const HrTensor *input = hr_infer_input (self, index);
  const HrAttr *found = attr != NULL ? hr_node_find_attr (self->node, attr, HR_ATTR_FLOATS) : NULL;

  *reals = (HrReals){ FALSE };
  hr_infer_skip_input (self, index);
  if (input != NULL)
    {
      reals->given = TRUE;
      reals->values =
          hr_binder_require_list (self->binder, input->id, HR_F64, &reals->count, error);
      return reals->values != NULL;
    }
  if (found == NULL && attr != NULL)
    found = hr_node_find_attr (self->node, attr, HR_ATTR_FLOAT);
  if (found != NULL)
    {
      double *values = hr_pool_new0 (self->pool, double, found->count);

      for (guint i = 0; i < found->count; i++)
        values[i] = found->floats[i];
      *reals = (HrReals){ TRUE, found->count, values };
    }
  return TRUE;
}

static gboolean
check_single (gboolean given, guint count, guint index, GError **error)
{
  return !given || count == 1 ||
         hr_fail (error, HR_ERROR_INVALID, _ ("input %u must hold one value"), index);
}

gboolean
hr_infer_get_int (HrInfer *self, guint index, const char *attr, gint64 *value, GError **error)
{
  HrInts ints;

  if (!hr_infer_get_ints (self, index, attr, &ints, error) ||
      !check_single (ints.given, ints.count, index, error))
    return FALSE;
  if (ints.given)
    *value = ints.values[0];
  return TRUE;
}

gboolean
hr_infer_get_real (HrInfer *self, guint index, const char *attr, double *value, GError **error)
{
  HrReals reals;

  if (!hr_infer_get_reals (self, index, attr, &reals, error) ||
      !check_single (reals.given, reals.count, index, error))
    return FALSE;
  if (reals.given)
    *value = reals.values[0];
  return TRUE;
}

static HrArray *
convert (HrArray *value, HrDtype dtype, GError **error)
{
  HrArray *result;

  if (value == NULL)
    return NULL;
  if (value->dtype == dtype)
    return hr_array_ref (value);
  result = hr_array_new (dtype, &value->shape, error);
  if (result != NULL && hr_dtype_get_bits (value->dtype) > 0)
    hr_scalar_convert (value->dtype, value->data, dtype, result->data,
                       hr_shape_get_count (&value->shape));
  return result;
}

HrArray *
hr_infer_dup_value (HrInfer *self, guint index, HrDtype dtype, GError **error)
{
  return convert (hr_binder_require (self->binder, self->node->inputs[index], error), dtype, error);
}

HrArray *
hr_infer_peek (HrInfer *self, guint index, HrDtype dtype)
{
  const HrTensor *input = hr_infer_input (self, index);

  if (input == NULL || input->size_kind != HR_SIZE_EXACT)
    return NULL;
  return convert (hr_binder_evaluate (self->binder, input->id, HR_KNOWN_STATIC), dtype, NULL);
}

void
hr_infer_assume (HrInfer *self, guint index, HrDtype dtype, const HrShape *shape, HrSizeKind kind)
{
  if (index < HR_MAX_ASSUMED && hr_shape_is_valid (shape))
    self->binder->assumptions[index] = (HrAssumption){ { dtype, *shape }, kind };
}

gboolean
hr_infer_get_shape (HrInfer *self, guint index, const char *attr, HrShape *shape, GError **error)
{
  HrInts sizes;

  if (!hr_infer_get_ints (self, index, attr, &sizes, error) || !hr_check_rank (sizes.count, error))
    return FALSE;
  for (shape->rank = 0; shape->rank < (int) sizes.count; shape->rank++)
    shape->dims[shape->rank] = sizes.values[shape->rank];
  return TRUE;
}

void
hr_infer_refuse (HrInfer *self)
{
  self->node->def = &hr_op_opaque;
}

void
hr_infer_assume_length (HrInfer *self, HrDtype dtype)
{
  g_autofree char *name = g_strconcat (self->names[0], HR_OPEN_LENGTH_SUFFIX, NULL);
  gboolean is_open = self->binder->waiting && self->binder->depth == 0;
  const gint64 *chosen = is_open ? g_hash_table_lookup (self->binder->lengths, name) : NULL;
  gint64 length = chosen != NULL ? *chosen : 1;

  if (is_open)
    hr_graph_add_dim (self->binder->graph, &(HrDim){ hr_pool_strdup (self->pool, name), length,
                                                     chosen == NULL, chosen == NULL });
  hr_infer_assume (self, 0, dtype, HR_SHAPE (length),
                   chosen != NULL ? HR_SIZE_EXACT : HR_SIZE_UNKNOWN);
}
