#include "engine/eager/hr-channel.h"

#include "engine/base/hr-error.h"
#include "engine/onnx/hr-onnx.h"
#include "engine/plan/hr-plan-file.h"
#include "engine/platform/hr-streams.h"

#define ORDER_FORMAT "(@ay^ayss^as^as^ay@m(uayay))"
#define ORDER_LENT_FORMAT "(@ay^&ay&s&s^as^as^ay@m(uayay))"
#define OUTCOME_FORMAT "(@aysisssss@ay@ay@m(uayay))"

gboolean
hr_channel_send (int socket, GVariant *message)
{
  g_autoptr (GVariant) boxed =
      message != NULL ? g_variant_ref_sink (g_variant_new_variant (message)) : NULL;
  guint64 size = boxed != NULL ? g_variant_get_size (boxed) : 0;

  return hr_socket_transfer (socket, &size, sizeof size, TRUE) &&
         (size == 0 ||
          hr_socket_transfer (socket, (gpointer) g_variant_get_data (boxed), size, TRUE));
}

gboolean
hr_channel_receive (int socket, GVariant **message)
{
  g_autoptr (GVariant) boxed = NULL;
  g_autofree gpointer data = NULL;
  guint64 size;

  *message = NULL;
  if (!hr_socket_transfer (socket, &size, sizeof size, FALSE))
    return FALSE;
  if (size == 0)
    return TRUE;
  if ((data = g_try_malloc (size)) == NULL || !hr_socket_transfer (socket, data, size, FALSE))
    return FALSE;
  boxed = g_variant_ref_sink (
      g_variant_new_from_data (G_VARIANT_TYPE_VARIANT, data, size, FALSE, g_free, data));
  data = NULL;
  *message = g_variant_get_variant (boxed);
  return TRUE;
}

static GVariant *
pack_bytes (gconstpointer data, gsize size)
{
  return g_variant_new_fixed_array (G_VARIANT_TYPE_BYTE, data, size, 1);
}

static GVariant *
pack_list (GArray *list)
{
  return pack_bytes (list->data, (gsize) list->len * g_array_get_element_size (list));
}

/* These take @bytes. */
static void
unpack_struct (GVariant *bytes, gpointer data, gsize size)
{
  if (size > 0 && g_variant_get_size (bytes) == size)
    g_variant_store (bytes, data);
  g_variant_unref (bytes);
}

static void
unpack_list (GVariant *bytes, GArray *list)
{
  g_array_set_size (list, (guint) (g_variant_get_size (bytes) / g_array_get_element_size (list)));
  unpack_struct (bytes, list->data, (gsize) list->len * g_array_get_element_size (list));
}

static GVariant *
pack_array (const HrArray *array)
{
  return g_variant_new_maybe (G_VARIANT_TYPE ("(uayay)"),
                              array == NULL
                                  ? NULL
                                  : g_variant_new ("(u@ay@ay)", array->dtype,
                                                   pack_bytes (&array->shape, sizeof array->shape),
                                                   pack_bytes (array->data, array->size)));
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
  unpack_struct (shape_bytes, &shape, sizeof shape);
  array = hr_array_new (dtype, &shape, NULL);
  unpack_struct (data, array != NULL ? array->data : NULL, array != NULL ? array->size : 0);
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
  g_autofree char *plan = hr_plan_to_text (self->plan, is_first ? model : NULL, "/", NULL);
  g_autofree char *other = self->other_plan != NULL
                               ? hr_plan_to_text (self->other_plan, NULL, "/", NULL)
                               : g_strdup ("");

  return g_variant_new (ORDER_FORMAT, pack_bytes (&self->terms, sizeof self->terms),
                        hr_model_get_path (model), plan, other,
                        self->tensors != NULL ? (gconstpointer) self->tensors : none,
                        self->pinned != NULL ? (gconstpointer) self->pinned : none,
                        self->path != NULL ? self->path : "", pack_array (self->array));
}

static HrPlan *
read_plan (const char *text, const HrModel *model, GError **error)
{
  g_autoptr (GBytes) bytes = g_bytes_new (text, strlen (text));
  g_autoptr (HrPlanFile) file = hr_plan_file_read_bytes (bytes, "/", error);

  if (file == NULL)
    return NULL;
  if (hr_plan_file_check_model (file, model, NULL))
    return hr_plan_dup (hr_plan_file_get_plan (file));
  hr_fail (error, HR_ERROR_INVALID, _ ("“%s” has changed since it was opened"),
           hr_model_get_path (model));
  return NULL;
}

HrOrder *
hr_order_unpack (GVariant *message, HrModel **model, GError **error)
{
  g_autoptr (HrOrder) self = g_new0 (HrOrder, 1);
  const char *model_path, *plan, *other;
  GVariant *terms, *array;

  g_variant_get (message, ORDER_LENT_FORMAT, &terms, &model_path, &plan, &other, &self->tensors,
                 &self->pinned, &self->path, &array);
  unpack_struct (terms, &self->terms, sizeof self->terms);
  self->array = unpack_array (array);
  if ((*model == NULL && (*model = hr_onnx_read (model_path, error)) == NULL) ||
      (self->plan = read_plan (plan, *model, error)) == NULL ||
      (*other != '\0' && (self->other_plan = read_plan (other, *model, error)) == NULL))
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

static const char *
or_empty (const char *text)
{
  return text != NULL ? text : "";
}

GVariant *
hr_outcome_pack (const HrOutcome *self)
{
  const GError *error = self->error;
  g_autofree char *message = g_utf8_make_valid (error != NULL ? error->message : "", -1);

  return g_variant_new (OUTCOME_FORMAT, pack_bytes (&self->findings, sizeof self->findings),
                        error != NULL ? g_quark_to_string (error->domain) : "",
                        error != NULL ? error->code : 0, message, or_empty (self->title),
                        or_empty (self->inputs), or_empty (self->outputs),
                        or_empty (self->explanation), pack_list (self->curve),
                        pack_list (self->tensors), pack_array (self->heat_map));
}

HrOutcome *
hr_outcome_unpack (GVariant *message)
{
  HrOutcome *self = hr_outcome_new ();
  g_autofree char *domain = NULL, *text = NULL;
  GVariant *findings, *curve, *tensors, *heat_map;
  int code;

  g_variant_get (message, OUTCOME_FORMAT, &findings, &domain, &code, &text, &self->title,
                 &self->inputs, &self->outputs, &self->explanation, &curve, &tensors, &heat_map);
  unpack_struct (findings, &self->findings, sizeof self->findings);
  unpack_list (curve, self->curve);
  unpack_list (tensors, self->tensors);
  self->heat_map = unpack_array (heat_map);
  if (*domain != '\0')
    self->error = g_error_new_literal (g_quark_from_string (domain), code, text);
  return self;
}
