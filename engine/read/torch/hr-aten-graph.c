/* Drafting ONNX nodes and constants, and writing those that are needed. */
#include "engine/read/torch/hr-aten.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-scalar.h"
#include "engine/graph/hr-model.h"

void
hr_aten_init (HrAten *self)
{
  *self = (HrAten){ hr_pool_new (), .stem = "" };
  self->nodes = hr_aten_new_array (self);
  self->stored = hr_aten_new_array (self);
  self->cache = hr_aten_new_table (self);
  self->sizes = hr_aten_new_table (self);
}

void
hr_aten_clear (HrAten *self)
{
  g_clear_pointer (&self->pool, hr_pool_free);
  g_clear_error (&self->error);
}

gpointer
hr_aten_fail (HrAten *self, HrError code, const char *format, ...)
{
  va_list arguments;

  va_start (arguments, format);
  if (self->error == NULL)
    self->error = g_error_new_valist (HR_ERROR, code, format, arguments);
  va_end (arguments);
  return NULL;
}

const char *
hr_aten_format (HrAten *self, const char *format, ...)
{
  va_list arguments;
  char *text;

  va_start (arguments, format);
  text = g_strdup_vprintf (format, arguments);
  va_end (arguments);
  return hr_pool_adopt (self->pool, text, g_free);
}

GPtrArray *
hr_aten_new_array (HrAten *self)
{
  return hr_pool_adopt (self->pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
}

GByteArray *
hr_aten_new_bytes (HrAten *self)
{
  return hr_pool_adopt (self->pool, g_byte_array_new (), (GDestroyNotify) g_byte_array_unref);
}

GHashTable *
hr_aten_new_table (HrAten *self)
{
  return hr_pool_adopt (self->pool, g_hash_table_new (g_str_hash, g_str_equal),
                        (GDestroyNotify) g_hash_table_unref);
}

HrAtenValue *
hr_aten_new (HrAten *self, HrAtenKind kind, HrDtype dtype)
{
  return hr_pool_dup (self->pool, &(HrAtenValue){ kind, dtype }, 1, sizeof (HrAtenValue));
}

HrAtenValue *
hr_aten_int (HrAten *self, gint64 number)
{
  HrAtenValue *value = hr_aten_new (self, HR_ATEN_NUMBER, HR_I64);

  value->integer = number;
  value->real = (double) number;
  return value;
}

HrAtenValue *
hr_aten_real (HrAten *self, double number)
{
  HrAtenValue *value = hr_aten_new (self, HR_ATEN_NUMBER, HR_F64);

  value->real = number;
  return value;
}

HrAtenValue *
hr_aten_text (HrAten *self, const char *text)
{
  HrAtenValue *value = hr_aten_new (self, HR_ATEN_TEXT, HR_STRING);

  value->text = text;
  return value;
}

HrAtenValue *
hr_aten_list (HrAten *self)
{
  HrAtenValue *value = hr_aten_new (self, HR_ATEN_LIST, HR_DTYPE_UNKNOWN);

  value->items = hr_aten_new_array (self);
  return value;
}

void
hr_aten_put_entry (GByteArray *out, guint32 number, const char *key, const char *value)
{
  GByteArray *entry = g_byte_array_new ();

  hr_wire_put_string (entry, HR_ENTRY_KEY, key);
  hr_wire_put_string (entry, HR_ENTRY_VALUE, value);
  hr_wire_put_message (out, number, entry);
}

HrAtenValue *
hr_aten_store (HrAten *self, HrDtype dtype, const HrShape *shape, const char *origin)
{
  HrAtenValue *value = hr_aten_new (self, HR_ATEN_TENSOR, dtype);

  value->text = "constant";
  value->stored = hr_aten_new_bytes (self);
  for (int axis = 0; axis < shape->rank; axis++)
    hr_wire_put_int (value->stored, HR_TENSOR_PROTO_DIMS, shape->dims[axis]);
  hr_wire_put_int (value->stored, HR_TENSOR_PROTO_TYPE, dtype);
  hr_aten_put_entry (value->stored, HR_TENSOR_PROTO_METADATA, HR_KIND_KEY, origin);
  g_ptr_array_add (self->stored, value);
  return value;
}

/* NULL if an integer type cannot hold it. */
static HrAtenValue *
store_number (HrAten *self, const HrAtenValue *number, HrDtype dtype)
{
  char digits[G_ASCII_DTOSTR_BUF_SIZE];
  const char *key = hr_aten_format (self, "%d %" G_GINT64_FORMAT " %s", dtype, number->integer,
                                    g_ascii_dtostr (digits, sizeof digits, number->real));
  HrAtenValue *value = g_hash_table_lookup (self->cache, key);
  gint64 data = 0;

  if (value != NULL)
    return value;
  if (hr_dtype_get_bits (dtype) < 8 || dtype == HR_C64 || dtype == HR_C128)
    return NULL;
  hr_scalar_convert (number->dtype == HR_F64 ? HR_F64 : HR_I64,
                     number->dtype == HR_F64 ? (gconstpointer) &number->real : &number->integer,
                     dtype, &data, 1);
  if (!hr_dtype_is_float (dtype) && hr_scalar_get_real (dtype, &data, 0) != number->real)
    return NULL;
  value = hr_aten_store (self, dtype, &(HrShape){ 0 }, "CONSTANT_TENSOR");
  hr_wire_put_bytes (value->stored, HR_TENSOR_PROTO_RAW, &data, hr_dtype_get_bytes (dtype, 1));
  if (hr_dtype_widen (dtype) != dtype)
    hr_aten_put_entry (value->stored, HR_TENSOR_PROTO_METADATA, HR_UNROUNDED_KEY, digits);
  g_hash_table_insert (self->cache, (gpointer) key, value);
  return value;
}

HrAtenValue *
hr_aten_convert (HrAten *self, HrAtenValue *value, HrDtype dtype)
{
  if (hr_aten_is (value, HR_ATEN_NUMBER))
    return store_number (self, value, dtype);
  if (hr_aten_is (value, HR_ATEN_NONE) ||
      (hr_aten_is (value, HR_ATEN_TENSOR) && value->dtype == dtype))
    return value;
  if (hr_aten_is (value, HR_ATEN_TENSOR))
    {
      HrAtenValue *made =
          hr_aten_set (hr_aten_op (self, "Cast", value), "to", hr_aten_int (self, dtype));

      if (made != NULL)
        *made = (HrAtenValue){ made->kind,
                               dtype,
                               .text = made->text,
                               .meta = value->meta,
                               .varies = made->varies && hr_dtype_is_float (dtype),
                               .producer = made->producer };
      return made;
    }
  return NULL;
}

/* NULL unless they are all known integers. */
static HrAtenValue *
store_vector (HrAten *self, HrAtenValue *const *items, guint count)
{
  g_autofree gint64 *data = g_new (gint64, count + 1);
  g_autoptr (GString) key = g_string_new ("[");
  HrAtenValue *value;

  for (guint i = 0; i < count; i++)
    {
      if (!hr_aten_is_int (items[i]))
        return NULL;
      g_string_append_printf (key, "%" G_GINT64_FORMAT " ", data[i] = items[i]->integer);
    }
  if ((value = g_hash_table_lookup (self->cache, key->str)) != NULL)
    return value;
  value = hr_aten_store (self, HR_I64, &(HrShape){ 1, { count } }, "CONSTANT_TENSOR");
  hr_wire_put_bytes (value->stored, HR_TENSOR_PROTO_RAW, data, count * sizeof *data);
  g_hash_table_insert (self->cache, (gpointer) hr_pool_strdup (self->pool, key->str), value);
  return value;
}

HrAtenValue *
hr_aten_vector (HrAten *self, HrAtenValue *value)
{
  gboolean is_list = hr_aten_is (value, HR_ATEN_LIST);
  HrAtenValue **items = is_list ? (HrAtenValue **) value->items->pdata : &value;
  guint count = is_list ? value->items->len : 1;
  g_autoptr (GString) key = g_string_new ("(");
  g_autofree HrAtenValue **parts = g_new (HrAtenValue *, count + 1);
  HrAtenValue *vector = store_vector (self, items, count);

  if (vector != NULL || hr_aten_is (value, HR_ATEN_NONE))
    return vector != NULL ? vector : value;
  for (guint i = 0; i < count; i++)
    if (hr_aten_is_int (items[i]))
      g_string_append_printf (key, "%" G_GINT64_FORMAT " ", items[i]->integer);
    else if (items[i] != NULL && items[i]->is_size)
      g_string_append_printf (key, "%p ", (gpointer) items[i]);
    else
      return NULL;
  if ((vector = g_hash_table_lookup (self->cache, key->str)) != NULL)
    return vector;
  for (guint i = 0; i < count; i++)
    parts[i] = count > 1 || !items[i]->is_size
                   ? hr_aten_vector (self, items[i])
                   : hr_aten_op (self, "Unsqueeze", items[i],
                                 hr_aten_vector (self, hr_aten_int (self, 0)));
  vector = count == 1 ? parts[0]
                      : hr_aten_set (hr_aten_add (self, "Concat", parts, count), "axis",
                                     hr_aten_int (self, 0));
  g_hash_table_insert (self->cache, (gpointer) hr_pool_strdup (self->pool, key->str), vector);
  return vector;
}

static HrDtype
find_result_dtype (const char *op_type, const GPtrArray *inputs)
{
  static const char *const truths[] = { "Equal",          "Less",  "LessOrEqual", "Greater",
                                        "GreaterOrEqual", "IsNaN", "IsInf",       NULL },
                           *const counts[] = { "Shape", "Size", "ArgMax", "ArgMin", NULL };
  guint model = g_str_equal (op_type, "Where");

  return g_strv_contains (truths, op_type)   ? HR_BOOL
         : g_strv_contains (counts, op_type) ? HR_I64
         : model < inputs->len               ? ((const HrAtenValue *) inputs->pdata[model])->dtype
                                             : HR_DTYPE_UNKNOWN;
}

static HrAtenValue *
add_result (HrAten *self, HrAtenNode *node, HrDtype dtype)
{
  HrAtenValue *made = hr_aten_new (self, HR_ATEN_TENSOR, dtype);

  made->text = self->stem;
  made->producer = node;
  for (guint i = 0; i < node->inputs->len; i++)
    made->varies |= ((const HrAtenValue *) node->inputs->pdata[i])->varies;
  g_ptr_array_add (node->outputs, made);
  return made;
}

HrAtenValue *
hr_aten_add (HrAten *self, const char *op_type, HrAtenValue *const *inputs, guint n_inputs)
{
  HrAtenNode *node = hr_pool_new0 (self->pool, HrAtenNode, 1);

  if (self->nodes->len >= HR_MAX_NODES)
    return hr_aten_fail (self, HR_ERROR_LIMIT, _ ("The model has more nodes than the limit of %d"),
                         HR_MAX_NODES);
  *node = (HrAtenNode){ op_type, "", hr_aten_new_array (self), hr_aten_new_array (self),
                        hr_aten_new_bytes (self) };
  for (guint i = 0; i < n_inputs; i++)
    {
      HrAtenValue *input = hr_aten_is (inputs[i], HR_ATEN_NUMBER)
                               ? store_number (self, inputs[i], inputs[i]->dtype)
                               : inputs[i];

      if (!hr_aten_is (input, HR_ATEN_TENSOR) && !hr_aten_is (input, HR_ATEN_NONE))
        return NULL;
      g_ptr_array_add (node->inputs, input);
    }
  if (self->metadata != NULL)
    g_byte_array_append (node->fields, self->metadata->data, self->metadata->len);
  g_ptr_array_add (self->nodes, node);
  return add_result (self, node, find_result_dtype (op_type, node->inputs));
}

HrAtenValue *
hr_aten_add_output (HrAten *self, const HrAtenValue *made, HrDtype dtype)
{
  return made != NULL ? add_result (self, made->producer, dtype) : NULL;
}

HrAtenValue *
hr_aten_set (HrAtenValue *made, const char *name, const HrAtenValue *value)
{
  g_autoptr (GByteArray) attr = g_byte_array_new ();
  HrAttrType type;

  if (made == NULL || value == NULL || value->kind == HR_ATEN_NONE)
    return value != NULL ? made : NULL;
  type = value->kind == HR_ATEN_LIST   ? HR_ATTR_INTS
         : value->kind == HR_ATEN_TEXT ? HR_ATTR_STRING
         : hr_aten_is_int (value)      ? HR_ATTR_INT
                                       : HR_ATTR_FLOAT;
  hr_wire_put_string (attr, HR_ATTRIBUTE_NAME, name);
  hr_wire_put_int (attr, HR_ATTRIBUTE_TYPE, type);
  if (type == HR_ATTR_STRING)
    hr_wire_put_string (attr, HR_ATTRIBUTE_STRING, value->text);
  else if (type == HR_ATTR_INT)
    hr_wire_put_int (attr, HR_ATTRIBUTE_INT, value->integer);
  else if (value->kind == HR_ATEN_NUMBER)
    hr_wire_put_float (attr, HR_ATTRIBUTE_FLOAT, (float) value->real);
  else if (type != HR_ATTR_INTS)
    return NULL;
  for (guint i = 0; type == HR_ATTR_INTS && i < value->items->len; i++)
    if (hr_aten_is_int (value->items->pdata[i]))
      hr_wire_put_int (attr, HR_ATTRIBUTE_INTS, ((HrAtenValue *) value->items->pdata[i])->integer);
    else
      return NULL;
  hr_wire_put_message (made->producer->fields, HR_NODE_PROTO_ATTRIBUTE, g_steal_pointer (&attr));
  return made;
}

HrAtenValue *
hr_aten_detach (HrAten *self, HrAtenValue *value)
{
  HrAtenValue *made = value != NULL && value->varies ? hr_aten_op (self, "Identity", value) : NULL;

  if (made == NULL)
    return value;
  hr_aten_put_entry (made->producer->fields, HR_NODE_PROTO_METADATA, HR_DETACHED_KEY, "1");
  made->varies = FALSE;
  made->meta = value->meta;
  return made;
}

/* @counts has each name that is taken, with the last number that was put after it. */
static void
give_name (HrAten *self, GHashTable *counts, HrAtenValue *value)
{
  /* A plan takes a name with "#" for that of a composite op's part. */
  const char *stem = g_strdelimit (hr_pool_strdup (self->pool, value->text), "#", '_');
  guint number = GPOINTER_TO_UINT (g_hash_table_lookup (counts, stem));

  if (value->name != NULL)
    return;
  for (value->name = stem; *value->name == '\0' || g_hash_table_contains (counts, value->name);)
    value->name = hr_aten_format (self, "%s.%u", stem, ++number);
  g_hash_table_insert (counts, (gpointer) value->name, NULL);
  g_hash_table_insert (counts, (gpointer) stem, GUINT_TO_POINTER (number));
}

static gboolean
is_needed (const HrAtenNode *node)
{
  for (guint i = 0; i < node->outputs->len; i++)
    if (((const HrAtenValue *) node->outputs->pdata[i])->is_needed)
      return TRUE;
  return FALSE;
}

static void
mark_needed (gpointer value, gpointer unused)
{
  ((HrAtenValue *) value)->is_needed = TRUE;
}

static void
write_node (const HrAtenNode *node, GByteArray *graph)
{
  GByteArray *message = g_byte_array_new ();
  HrAtenValue **inputs = (HrAtenValue **) node->inputs->pdata,
              **outputs = (HrAtenValue **) node->outputs->pdata;
  guint n_inputs = node->inputs->len;

  while (*node->domain == '\0' && n_inputs > 0 && inputs[n_inputs - 1]->kind == HR_ATEN_NONE)
    n_inputs--;
  for (guint i = 0; i < n_inputs; i++)
    hr_wire_put_string (message, HR_NODE_PROTO_INPUT,
                        inputs[i]->kind == HR_ATEN_NONE ? "" : inputs[i]->name);
  for (guint i = 0; i < node->outputs->len; i++)
    hr_wire_put_string (message, HR_NODE_PROTO_OUTPUT, outputs[i]->name);
  hr_wire_put_string (message, HR_NODE_PROTO_NAME, outputs[0]->name);
  hr_wire_put_string (message, HR_NODE_PROTO_OP_TYPE, node->op_type);
  hr_wire_put_string (message, HR_NODE_PROTO_DOMAIN, node->domain);
  g_byte_array_append (message, node->fields->data, node->fields->len);
  hr_wire_put_message (graph, HR_GRAPH_NODE, message);
}

void
hr_aten_write (HrAten *self, GPtrArray *inputs, GPtrArray *outputs, GByteArray *graph)
{
  GHashTable *counts = hr_aten_new_table (self);
  GPtrArray *tensors = hr_aten_new_array (self);

  g_ptr_array_foreach (outputs, mark_needed, NULL);
  for (guint i = self->nodes->len; i-- > 0;)
    if (is_needed (self->nodes->pdata[i]))
      g_ptr_array_foreach (((HrAtenNode *) self->nodes->pdata[i])->inputs, mark_needed, NULL);
  g_ptr_array_extend (tensors, inputs, NULL, NULL);
  for (guint i = 0; i < self->stored->len; i++)
    if (((HrAtenValue *) self->stored->pdata[i])->is_needed)
      g_ptr_array_add (tensors, self->stored->pdata[i]);
  for (guint i = 0; i < self->nodes->len; i++)
    if (is_needed (self->nodes->pdata[i]))
      g_ptr_array_extend (tensors, ((HrAtenNode *) self->nodes->pdata[i])->outputs, NULL, NULL);
  for (int is_first_round = TRUE; is_first_round >= FALSE; is_first_round--)
    for (guint i = 0; i < tensors->len; i++)
      if (!is_first_round || ((HrAtenValue *) tensors->pdata[i])->keeps_name)
        give_name (self, counts, tensors->pdata[i]);

  for (guint i = 0; i < self->nodes->len; i++)
    if (is_needed (self->nodes->pdata[i]))
      write_node (self->nodes->pdata[i], graph);
  for (guint i = 0; i < tensors->len; i++)
    {
      HrAtenValue *tensor = tensors->pdata[i];

      if (tensor->stored == NULL)
        continue;
      hr_wire_put_string (tensor->stored, HR_TENSOR_PROTO_NAME, tensor->name);
      hr_wire_put_bytes (graph, HR_GRAPH_INITIALIZER, tensor->stored->data, tensor->stored->len);
    }
}
