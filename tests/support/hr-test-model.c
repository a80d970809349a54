/* From the text form that hr-test-graph.h describes to an ONNX file. */
#include "engine/base/hr-scalar.h"
#include "engine/read/hr-read.h"
#include "engine/read/onnx/hr-onnx-fields.h"
#include "engine/read/onnx/hr-tensor-file.h"
#include "engine/read/onnx/hr-wire.h"
#include "tests/support/hr-test-graph.h"

#define IR_VERSION 10
#define DEFAULT_OPSET 20

typedef struct
{
  const char *text;
  const char *at;
  HrPool *pool;
  HrPlan *sizes;
  GHashTable *domains;
  GHashTable *read; /* the names of tensors */
  gint64 opset;
  guint n_literals;
} Text;

typedef struct
{
  GByteArray *message;
  GPtrArray *made; /* the names of the nodes' outputs */
  gboolean has_return;
} Scope;

typedef struct
{
  HrDtype dtype;
  gboolean is_list, is_typed;
  GPtrArray *numbers; /* as written */
} Literal;

static GByteArray *parse_graph (Text *text);

static void
require (Text *text, gboolean condition, const char *wanted)
{
  if (!condition)
    g_error ("Expected %s at “%.30s”, in: %s", wanted, text->at, text->text);
}

static char
peek (Text *text)
{
  text->at += strspn (text->at, " \t\n");
  return *text->at;
}

static gboolean
accept_char (Text *text, char wanted)
{
  gboolean found = peek (text) == wanted;

  text->at += found;
  return found;
}

static void
expect (Text *text, char wanted)
{
  require (text, accept_char (text, wanted), (char[]){ wanted, '\0' });
}

/* A name or a number. */
static const char *
take_word (Text *text)
{
  const char *start;

  peek (text);
  for (start = text->at; *text->at != '\0' && strchr (" \t\n,;:=()[]{}'", *text->at) == NULL;)
    text->at++;
  require (text, text->at > start, "a name or a number");
  return hr_pool_strndup (text->pool, start, text->at - start);
}

static const char *
take_string (Text *text)
{
  const char *start;

  expect (text, '\'');
  start = text->at;
  text->at += strcspn (start, "'");
  expect (text, '\'');
  return hr_pool_strndup (text->pool, start, text->at - start - 1);
}

/* The character after the next word, which is left in place. */
static char
peek_past_word (const Text *text)
{
  Text ahead = *text;

  take_word (&ahead);
  return peek (&ahead);
}

static gboolean
accept_keyword (Text *text, const char *keyword)
{
  gboolean found = peek (text) != '\0' && g_str_has_prefix (text->at, keyword) &&
                   text->at[strlen (keyword)] == ' ' &&
                   strchr ("=:,", peek_past_word (text)) == NULL;

  text->at += found ? strlen (keyword) : 0;
  return found;
}

static HrDtype
take_dtype (Text *text)
{
  static const char *const short_names[HR_N_DTYPES] = {
    [HR_F32] = "f32", [HR_F64] = "f64", [HR_F16] = "f16", [HR_BF16] = "bf16", [HR_I4] = "i4",
    [HR_I8] = "i8",   [HR_I16] = "i16", [HR_I32] = "i32", [HR_I64] = "i64",   [HR_U4] = "u4",
    [HR_U8] = "u8",   [HR_U16] = "u16", [HR_U32] = "u32", [HR_U64] = "u64",
  };
  const char *name = take_word (text);

  for (guint dtype = 0; dtype < HR_N_DTYPES; dtype++)
    if (g_strcmp0 (short_names[dtype], name) == 0)
      return (HrDtype) dtype;
  require (text, hr_dtype_from_name (name) != HR_DTYPE_UNKNOWN, "a type");
  return hr_dtype_from_name (name);
}

static gboolean
is_at_literal (Text *text)
{
  char first = peek (text);
  Text ahead = *text;

  return first == '[' || first == '-' || g_ascii_isdigit (first) || peek_past_word (text) == '(' ||
         g_strv_contains ((const char *const[]){ "true", "false", "inf", "nan", NULL },
                          take_word (&ahead));
}

static Literal
take_literal (Text *text)
{
  Literal literal = { .dtype = HR_I64,
                      .is_typed = peek (text) != '[' && peek_past_word (text) == '(' };

  literal.numbers =
      hr_pool_adopt (text->pool, g_ptr_array_new (), (GDestroyNotify) g_ptr_array_unref);
  if (literal.is_typed)
    {
      literal.dtype = take_dtype (text);
      expect (text, '(');
    }
  literal.is_list = accept_char (text, '[');
  while (literal.is_list ? !accept_char (text, ']') : literal.numbers->len == 0)
    {
      const char *word = take_word (text);
      gboolean is_bool = g_str_equal (word, "true") || g_str_equal (word, "false");

      if (!literal.is_typed && (is_bool || strpbrk (word, ".en") != NULL))
        literal.dtype = is_bool ? HR_BOOL : HR_F32;
      g_ptr_array_add (literal.numbers, (gpointer) (!is_bool ? word : *word == 't' ? "1" : "0"));
      if (literal.is_list)
        accept_char (text, ',');
    }
  if (literal.is_typed)
    expect (text, ')');
  return literal;
}

static GByteArray *
encode_literal (const char *name, const Literal *literal)
{
  HrShape shape = { literal->is_list, { literal->numbers->len } };
  g_autoptr (HrArray) array = hr_array_new (literal->dtype, &shape, NULL);

  for (guint i = 0; i < literal->numbers->len; i++)
    if (hr_dtype_is_float (literal->dtype))
      hr_scalar_set_real (array->dtype, array->data, i,
                          g_ascii_strtod (literal->numbers->pdata[i], NULL));
    else
      hr_scalar_set_int (array->dtype, array->data, i,
                         g_ascii_strtoll (literal->numbers->pdata[i], NULL, 10));
  return hr_tensor_proto_encode (name, array);
}

static GByteArray *
encode_weight (const char *name, HrDtype dtype, const HrShape *shape)
{
  g_autoptr (HrArray) array = hr_array_new (dtype, shape, NULL);
  g_autoptr (GRand) random = g_rand_new_with_seed (g_str_hash (name));
  int limit = dtype == HR_BOOL ? 2 : hr_dtype_get_bits (dtype) <= 8 ? 256 : 4;

  for (gint64 i = hr_shape_get_count (shape); i-- > 0;)
    hr_scalar_set_real (dtype, array->data, i,
                        hr_dtype_is_float (dtype) ? g_rand_double_range (random, -0.5, 0.5)
                                                  : g_rand_int_range (random, 0, limit));
  return hr_tensor_proto_encode (name, array);
}

/* Appends a TensorShapeProto.Dimension to @dims, and returns its size. */
static gint64
parse_dim (Text *text, GByteArray *dims)
{
  GByteArray *dim = g_byte_array_new ();
  const char *word = take_word (text);
  gint64 size = g_ascii_strtoll (word, NULL, 10);

  if (g_ascii_isdigit (*word))
    hr_wire_put_int (dim, HR_DIM_VALUE, size);
  else if (*word != '?')
    hr_wire_put_string (dim, HR_DIM_NAME, word);
  if (accept_char (text, '='))
    {
      size = g_ascii_strtoll (take_word (text), NULL, 10);
      hr_plan_set_dim (text->sizes, word, size);
    }
  hr_wire_put_message (dims, HR_SHAPE_DIM, dim);
  return size;
}

static void
parse_declaration (Text *text, Scope *scope)
{
  const char *name = take_word (text);
  g_autoptr (GByteArray) dims = g_byte_array_new ();
  GByteArray *tensor, *type, *value;
  HrShape shape = { 0 };
  gboolean is_weight;
  HrDtype dtype;

  expect (text, ':');
  is_weight = accept_keyword (text, "weight");
  dtype = take_dtype (text);
  for (expect (text, '['); !accept_char (text, ']'); accept_char (text, ','))
    {
      require (text, !is_weight || shape.rank < HR_MAX_RANK, "fewer axes");
      shape.dims[shape.rank++ % HR_MAX_RANK] = parse_dim (text, dims);
    }
  if (is_weight)
    {
      hr_wire_put_message (scope->message, HR_GRAPH_INITIALIZER,
                           encode_weight (name, dtype, &shape));
      return;
    }
  hr_wire_put_int (tensor = g_byte_array_new (), HR_TYPE_ELEMENT, dtype);
  hr_wire_put_bytes (tensor, HR_TYPE_SHAPE, dims->data, dims->len);
  hr_wire_put_message (type = g_byte_array_new (), HR_TYPE_TENSOR, tensor);
  hr_wire_put_string (value = g_byte_array_new (), HR_VALUE_NAME, name);
  hr_wire_put_message (value, HR_VALUE_TYPE, type);
  hr_wire_put_message (scope->message, HR_GRAPH_INPUT, value);
}

static HrAttrType
put_literal_value (GByteArray *attr, const Literal *literal)
{
  HrAttrType type = literal->dtype == HR_F32 ? (literal->is_list ? HR_ATTR_FLOATS : HR_ATTR_FLOAT)
                                             : (literal->is_list ? HR_ATTR_INTS : HR_ATTR_INT);

  if (literal->is_typed)
    {
      hr_wire_put_message (attr, HR_ATTRIBUTE_TENSOR, encode_literal ("", literal));
      return HR_ATTR_TENSOR;
    }
  for (guint i = 0; i < literal->numbers->len; i++)
    if (literal->dtype == HR_F32)
      hr_wire_put_float (attr, type + 1, (float) g_ascii_strtod (literal->numbers->pdata[i], NULL));
    else
      hr_wire_put_int (attr, type + 1, g_ascii_strtoll (literal->numbers->pdata[i], NULL, 10));
  return type;
}

static HrAttrType
parse_attr_value (Text *text, GByteArray *attr)
{
  Text ahead = *text;
  Literal literal;

  if (accept_char (text, '{'))
    {
      hr_wire_put_message (attr, HR_ATTRIBUTE_GRAPH, parse_graph (text));
      expect (text, '}');
      return HR_ATTR_GRAPH;
    }
  if (peek (text) == '\'')
    {
      hr_wire_put_string (attr, HR_ATTRIBUTE_STRING, take_string (text));
      return HR_ATTR_STRING;
    }
  if (accept_char (&ahead, '[') && peek (&ahead) == '\'')
    {
      for (expect (text, '['); !accept_char (text, ']'); accept_char (text, ','))
        hr_wire_put_string (attr, HR_ATTRIBUTE_STRINGS, take_string (text));
      return HR_ATTR_STRINGS;
    }
  literal = take_literal (text);
  return put_literal_value (attr, &literal);
}

static const char *
take_tensor_name (Text *text)
{
  const char *name = take_word (text);

  return g_str_equal (name, "_") ? "" : name;
}

static void
parse_argument (Text *text, Scope *scope, GByteArray *node)
{
  const char *name;

  if (is_at_literal (text))
    {
      Literal literal = take_literal (text);
      g_autofree char *literal_name = g_strdup_printf ("literal_%u", text->n_literals++);

      hr_wire_put_message (scope->message, HR_GRAPH_INITIALIZER,
                           encode_literal (literal_name, &literal));
      hr_wire_put_string (node, HR_NODE_PROTO_INPUT, literal_name);
      return;
    }
  name = take_tensor_name (text);
  if (accept_char (text, '='))
    {
      GByteArray *attr = g_byte_array_new ();

      hr_wire_put_string (attr, HR_ATTRIBUTE_NAME, name);
      hr_wire_put_int (attr, HR_ATTRIBUTE_TYPE, parse_attr_value (text, attr));
      hr_wire_put_message (node, HR_NODE_PROTO_ATTRIBUTE, attr);
      return;
    }
  hr_wire_put_string (node, HR_NODE_PROTO_INPUT, name);
  g_hash_table_add (text->read, (gpointer) name);
}

/* A node has its first output's name. */
static void
parse_node (Text *text, Scope *scope)
{
  GByteArray *node = g_byte_array_new ();
  g_autoptr (GPtrArray) outputs = g_ptr_array_new ();
  const char *op, *point;

  do
    g_ptr_array_add (outputs, (gpointer) take_tensor_name (text));
  while (accept_char (text, ','));
  expect (text, '=');
  op = take_word (text);
  point = strrchr (op, '.');
  hr_wire_put_string (node, HR_NODE_PROTO_NAME, outputs->pdata[0]);
  hr_wire_put_string (node, HR_NODE_PROTO_OP_TYPE, point != NULL ? point + 1 : op);
  if (point != NULL)
    {
      hr_wire_put_bytes (node, HR_NODE_PROTO_DOMAIN, op, point - op);
      g_hash_table_add (text->domains, hr_pool_strndup (text->pool, op, point - op));
    }
  for (expect (text, '('); !accept_char (text, ')'); accept_char (text, ','))
    parse_argument (text, scope, node);
  for (guint i = 0; i < outputs->len; i++)
    {
      hr_wire_put_string (node, HR_NODE_PROTO_OUTPUT, outputs->pdata[i]);
      if (*(const char *) outputs->pdata[i] != '\0')
        g_ptr_array_add (scope->made, outputs->pdata[i]);
    }
  hr_wire_put_message (scope->message, HR_GRAPH_NODE, node);
}

static void
put_output (Scope *scope, const char *name)
{
  GByteArray *value = g_byte_array_new ();

  hr_wire_put_string (value, HR_VALUE_NAME, name);
  hr_wire_put_message (scope->message, HR_GRAPH_OUTPUT, value);
}

static void
parse_statement (Text *text, Scope *scope)
{
  if (accept_keyword (text, "opset"))
    text->opset = g_ascii_strtoll (take_word (text), NULL, 10);
  else if (accept_keyword (text, "return"))
    {
      scope->has_return = TRUE;
      do
        put_output (scope, take_word (text));
      while (accept_char (text, ','));
    }
  else if (peek_past_word (text) == ':')
    parse_declaration (text, scope);
  else
    parse_node (text, scope);
}

static GByteArray *
parse_graph (Text *text)
{
  g_autoptr (GPtrArray) made = g_ptr_array_new ();
  Scope scope = { g_byte_array_new (), made, FALSE };

  hr_wire_put_string (scope.message, HR_GRAPH_NAME, "test");
  while (peek (text) != '\0' && peek (text) != '}')
    if (!accept_char (text, ';'))
      parse_statement (text, &scope);
  for (guint i = 0; i < made->len && !scope.has_return; i++)
    if (!g_hash_table_contains (text->read, made->pdata[i]))
      put_output (&scope, made->pdata[i]);
  return scope.message;
}

static void
put_opset (GByteArray *model, const char *domain, gint64 version)
{
  GByteArray *opset = g_byte_array_new ();

  hr_wire_put_string (opset, HR_OPSET_DOMAIN, domain);
  hr_wire_put_int (opset, HR_OPSET_VERSION, version);
  hr_wire_put_message (model, HR_MODEL_OPSET, opset);
}

static GBytes *
encode_model (const char *source, HrPlan *sizes)
{
  g_autoptr (HrPool) pool = hr_pool_new ();
  g_autoptr (GHashTable) domains = g_hash_table_new (g_str_hash, g_str_equal);
  g_autoptr (GHashTable) read = g_hash_table_new (g_str_hash, g_str_equal);
  Text text = { source, source, pool, sizes, domains, read, DEFAULT_OPSET };
  GByteArray *model = g_byte_array_new ();
  GHashTableIter iter;
  gpointer domain;

  hr_wire_put_int (model, HR_MODEL_IR_VERSION, IR_VERSION);
  hr_wire_put_message (model, HR_MODEL_GRAPH, parse_graph (&text));
  require (&text, peek (&text) == '\0', "the end");
  put_opset (model, "", text.opset);
  for (g_hash_table_iter_init (&iter, domains); g_hash_table_iter_next (&iter, &domain, NULL);)
    put_opset (model, domain, 1);
  return g_byte_array_free_to_bytes (model);
}

GBytes *
hr_test_model_bytes (const char *text)
{
  g_autoptr (HrPlan) sizes = hr_plan_new ();

  return encode_model (text, sizes);
}

HrPlan *
hr_test_sizes (const char *text)
{
  HrPlan *sizes = hr_plan_new ();

  g_bytes_unref (encode_model (text, sizes));
  return sizes;
}

HrModel *
hr_test_model (const char *text)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GBytes) bytes = hr_test_model_bytes (text);
  HrModel *model = hr_model_read_bytes (bytes, &error);

  if (model == NULL)
    g_error ("%s, in: %s", error->message, text);
  return model;
}
