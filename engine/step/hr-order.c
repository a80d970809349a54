/* Orders and outcomes, and how they travel. */
#include "engine/step/hr-eager-private.h"

#define ORDER_FORMAT "(@ay@" HR_PACKED_PLAN "m@" HR_PACKED_PLAN "^as^as^ay@m(uayay))"
#define OUTCOME_FORMAT "(@ay@" HR_PACKED_ERROR "ssss@ay@ay@m(uayay))"

static GVariant *
pack_array (const HrArray *array)
{
  return g_variant_new_maybe (
      G_VARIANT_TYPE ("(uayay)"),
      array == NULL ? NULL
                    : g_variant_new ("(u@ay@ay)", array->dtype,
                                     hr_pack_bytes (&array->shape, sizeof array->shape),
                                     hr_pack_bytes (array->data, array->size)));
}

/* Takes @maybe. */
static HrArray *
unpack_array (GVariant *maybe)
{
  g_autoptr (GVariant) packed = g_variant_get_maybe (maybe);
  GVariant *shape_bytes, *data;
  HrShape shape = { 0 };
  HrArray *array;
  guint32 dtype;

  g_variant_unref (maybe);
  if (packed == NULL)
    return NULL;
  g_variant_get (packed, "(u@ay@ay)", &dtype, &shape_bytes, &data);
  hr_unpack_bytes (shape_bytes, &shape, sizeof shape);
  array = hr_array_new (dtype, &shape, NULL);
  hr_unpack_bytes (data, array != NULL ? array->data : NULL, array != NULL ? array->size : 0);
  return array;
}

HrOrder *
hr_order_new (HrAction action, const HrPlan *plan)
{
  HrOrder *self = g_new0 (HrOrder, 1);

  self->terms.action = action;
  self->plan = plan != NULL ? hr_plan_dup (plan) : hr_plan_new ();
  return self;
}

void
hr_order_free (HrOrder *self)
{
  g_clear_pointer (&self->plan, hr_plan_free);
  g_clear_pointer (&self->other_plan, hr_plan_free);
  g_clear_pointer (&self->array, hr_array_unref);
  g_strfreev (self->tensors);
  g_strfreev (self->pinned);
  g_free (self->path);
  g_free (self);
}

GVariant *
hr_order_pack (const HrOrder *self, const HrModel *model, gboolean is_first)
{
  static const char *const none[] = { NULL };

  return g_variant_new (ORDER_FORMAT, hr_pack_bytes (&self->terms, sizeof self->terms),
                        hr_pack_plan (self->plan, model, is_first),
                        self->other_plan != NULL ? hr_pack_plan (self->other_plan, model, FALSE)
                                                 : NULL,
                        self->tensors != NULL ? (gconstpointer) self->tensors : none,
                        self->pinned != NULL ? (gconstpointer) self->pinned : none,
                        hr_or_empty (self->path), pack_array (self->array));
}

HrOrder *
hr_order_unpack (GVariant *message, HrModel **model, GError **error)
{
  g_autoptr (HrOrder) self = g_new0 (HrOrder, 1);
  g_autoptr (GVariant) other = NULL;
  GVariant *terms, *plan, *array;

  g_variant_get (message, ORDER_FORMAT, &terms, &plan, &other, &self->tensors, &self->pinned,
                 &self->path, &array);
  hr_unpack_bytes (terms, &self->terms, sizeof self->terms);
  self->array = unpack_array (array);
  if ((self->plan = hr_unpack_plan (plan, model, error)) == NULL ||
      (other != NULL &&
       (self->other_plan = hr_unpack_plan (g_steal_pointer (&other), model, error)) == NULL))
    return NULL;
  return g_steal_pointer (&self);
}

HrOutcome *
hr_outcome_new (void)
{
  HrOutcome *self = g_new0 (HrOutcome, 1);

  self->findings.cursor.step = self->findings.failed_node = self->findings.divergence.tensor =
      HR_NONE;
  self->curve = g_array_new (FALSE, TRUE, sizeof (guint64));
  self->tensors = g_array_new (FALSE, TRUE, sizeof (HrTensorStatus));
  return self;
}

void
hr_outcome_free (HrOutcome *self)
{
  g_clear_error (&self->error);
  g_free (self->title);
  g_free (self->inputs);
  g_free (self->outputs);
  g_free (self->explanation);
  g_array_unref (self->curve);
  g_array_unref (self->tensors);
  g_clear_pointer (&self->heat_map, hr_array_unref);
  g_free (self);
}

GVariant *
hr_outcome_pack (const HrOutcome *self)
{
  return g_variant_new (OUTCOME_FORMAT, hr_pack_bytes (&self->findings, sizeof self->findings),
                        hr_pack_error (self->error), hr_or_empty (self->title),
                        hr_or_empty (self->inputs), hr_or_empty (self->outputs),
                        hr_or_empty (self->explanation), hr_pack_list (self->curve),
                        hr_pack_list (self->tensors), pack_array (self->heat_map));
}

HrOutcome *
hr_outcome_unpack (GVariant *message)
{
  HrOutcome *self = hr_outcome_new ();
  GVariant *findings, *error, *curve, *tensors, *heat_map;

  g_variant_get (message, OUTCOME_FORMAT, &findings, &error, &self->title, &self->inputs,
                 &self->outputs, &self->explanation, &curve, &tensors, &heat_map);
  hr_unpack_bytes (findings, &self->findings, sizeof self->findings);
  hr_unpack_list (curve, self->curve);
  hr_unpack_list (tensors, self->tensors);
  self->heat_map = unpack_array (heat_map);
  hr_unpack_error (error, &self->error);
  return self;
}
