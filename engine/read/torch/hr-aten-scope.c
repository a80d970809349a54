/* Reading the file's tensors and arguments. */
#include "engine/read/torch/hr-aten-scope.h"

#include "engine/base/hr-limits.h"

HrAtenScope *
hr_aten_scope_new (HrAten *aten, const json_t *graph)
{
  return hr_pool_dup (aten->pool, &(HrAtenScope){ aten, graph, hr_aten_new_table (aten) }, 1,
                      sizeof (HrAtenScope));
}

const json_t *
hr_aten_scope_get_meta (HrAtenScope *self, const char *name)
{
  const json_t *meta = json_object_get (json_object_get (self->graph, "tensor_values"), name),
               *sizes = json_object_get (meta, "sizes");

  if (!json_is_array (sizes))
    return hr_aten_fail (self->aten, HR_ERROR_INVALID,
                         _ ("The file gives no shape for the tensor “%s”"), name);
  if (json_array_size (sizes) > HR_MAX_RANK)
    return hr_aten_fail (self->aten, HR_ERROR_LIMIT,
                         _ ("The tensor “%s” has more axes than the limit of %d"), name,
                         HR_MAX_RANK);
  if (hr_aten_read_dtype (json_object_get (meta, "dtype")) == HR_DTYPE_UNKNOWN)
    return hr_aten_fail (self->aten, HR_ERROR_UNSUPPORTED,
                         _ ("The tensor “%s” has a type that Headroom does not know"), name);
  return meta;
}

HrAtenTensor *
hr_aten_scope_define (HrAtenScope *self, const char *name, HrAtenValue *value)
{
  HrAtenTensor *tensor = hr_pool_new0 (self->aten->pool, HrAtenTensor, 1);

  *tensor = (HrAtenTensor){ value, hr_aten_scope_get_meta (self, name), tensor };
  if (value->meta == NULL)
    value->meta = tensor->meta;
  g_hash_table_insert (self->tensors, (gpointer) name, tensor);
  return tensor;
}

static HrAtenTensor *
find_named (HrAtenScope *self, const json_t *reference)
{
  const char *name = hr_json_get_text (reference, "name");
  HrAtenTensor *tensor = g_hash_table_lookup (self->tensors, name);

  return tensor != NULL ? tensor
                        : hr_aten_fail (self->aten, HR_ERROR_INVALID,
                                        _ ("The graph reads “%s”, which nothing produces"), name);
}

HrAtenTensor *
hr_aten_scope_find (HrAtenScope *self, const json_t *argument)
{
  const json_t *reference = json_object_get (argument, "as_tensor");

  return reference != NULL ? find_named (self, reference) : NULL;
}

static HrAtenValue *
new_other (HrAten *aten, const char *text)
{
  HrAtenValue *value = hr_aten_new (aten, HR_ATEN_OTHER, HR_DTYPE_UNKNOWN);

  value->text = text;
  return value;
}

static HrAtenValue *
read_setting (HrAten *aten, const char *kind, const json_t *content)
{
  static const char *const formats[] = { NULL, "torch.contiguous_format", "torch.channels_last",
                                         "torch.channels_last_3d", "torch.preserve_format" };
  guint64 code = (guint64) json_integer_value (content);
  HrDtype dtype = hr_aten_read_dtype (content);

  if (g_str_equal (kind, "scalar_type") && dtype != HR_DTYPE_UNKNOWN)
    return new_other (aten, hr_aten_format (aten, "torch.%s", hr_dtype_get_name (dtype)));
  if (g_str_equal (kind, "memory_format") && code < G_N_ELEMENTS (formats))
    return new_other (aten, formats[code]);
  return new_other (aten, g_str_equal (kind, "device")                ? "device"
                          : g_str_equal (kind, "layout") && code == 7 ? "torch.strided"
                                                                      : NULL);
}

static HrAtenValue *read_tagged (HrAtenScope *self, const json_t *argument, guint depth);

/* @kind is what follows "as_" in the argument's one key. NULL if the value cannot be worked out. */
static HrAtenValue *
read_content (HrAtenScope *self, const char *kind, const json_t *content, guint depth)
{
  HrAten *aten = self->aten;
  const char *name = json_string_value (json_object_get (content, "as_name"));
  HrAtenTensor *tensor;
  HrAtenValue *value;

  if (json_is_array (content) && depth < HR_MAX_NESTING && *kind != '\0')
    {
      kind = hr_pool_strndup (aten->pool, kind, strlen (kind) - 1);
      value = hr_aten_list (aten);
      for (gsize i = 0; i < json_array_size (content); i++)
        {
          HrAtenValue *item = read_content (self, kind, json_array_get (content, i), depth + 1);

          g_ptr_array_add (value->items, item != NULL ? item : new_other (aten, NULL));
        }
      return value;
    }
  if (g_str_equal (kind, "tensor"))
    return (tensor = find_named (self, content)) != NULL ? hr_aten_tensor_read (aten, tensor)
                                                         : NULL;
  if (name != NULL)
    return g_str_equal (kind, "sym_int")
               ? hr_aten_size (
                     aten, json_object_get (json_object_get (self->graph, "sym_int_values"), name))
               : NULL;
  if (g_str_has_prefix (kind, "sym_") || g_str_equal (kind, "optional_tensor"))
    return read_tagged (self, content, depth + 1);
  if (g_str_equal (kind, "none"))
    return hr_aten_new (aten, HR_ATEN_NONE, HR_DTYPE_UNKNOWN);
  if (g_str_equal (kind, "string") && json_is_string (content))
    return hr_aten_text (aten, json_string_value (content));
  if (g_str_equal (kind, "int") && json_is_integer (content))
    return hr_aten_int (aten, json_integer_value (content));
  if (g_str_equal (kind, "float"))
    return hr_aten_real (aten, json_is_string (content)
                                   ? g_ascii_strtod (json_string_value (content), NULL)
                                   : json_number_value (content));
  if (!g_str_equal (kind, "bool"))
    return read_setting (aten, kind, content);
  value = hr_aten_int (aten, json_is_true (content));
  value->dtype = HR_BOOL;
  return value;
}

static HrAtenValue *
read_tagged (HrAtenScope *self, const json_t *argument, guint depth)
{
  gpointer entry = json_object_iter ((json_t *) argument);
  const char *key = entry != NULL ? json_object_iter_key (entry) : "";

  return g_str_has_prefix (key, "as_") && depth < HR_MAX_NESTING
             ? read_content (self, key + strlen ("as_"), json_object_iter_value (entry), depth)
             : NULL;
}

HrAtenValue *
hr_aten_scope_read (HrAtenScope *self, const json_t *argument)
{
  HrAtenValue *value = read_tagged (self, argument, 0);

  return value != NULL ? value : new_other (self->aten, NULL);
}
