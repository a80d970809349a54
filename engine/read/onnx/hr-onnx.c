#include "engine/read/onnx/hr-onnx.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-scalar.h"
#include "engine/base/hr-stop.h"
#include "engine/read/onnx/hr-parser.h"
#include "engine/read/onnx/hr-sniff.h"

/* AttributeProto.AttributeType's value for a sparse tensor, which is loaded as a dense one. */
#define SPARSE_TENSOR_TYPE 11
#define FIRST_IR_WITH_DEFAULTS 4
#define FIRST_IR_WITH_OPSETS 3

/* Fills in @record from one field. */
typedef void (*ReadFunc) (HrParser *parser, const HrWireField *field, gpointer record);

static void read_graph (HrParser *parser, HrWireSpan message, HrSourceGraph *graph);

/* A record of @size bytes for each field of @message that has @number, and room for @spare more. */
static gpointer
read_padded_list (HrParser *parser, HrWireSpan message, guint32 number, ReadFunc read, gsize size,
                  guint spare, guint *count)
{
  guint room = hr_parser_count (parser, message, number);
  guint8 *records = hr_parser_alloc (parser, (guint64) room + spare, size);
  HrWireField field;

  for (*count = 0;
       records != NULL && *count < room && hr_parser_next (parser, &message, number, &field);
       ++*count)
    read (parser, &field, records + *count * size);
  return records;
}

#define read_list(parser, message, number, read, Type, count)                                      \
  ((Type *) read_padded_list ((parser), (message), (number), (read), sizeof (Type), 0, (count)))

static void
read_name (HrParser *parser, const HrWireField *field, gpointer record)
{
  *(const char **) record = hr_parser_read_text (parser, field);
}

static const char *
find_domain (HrParser *parser, HrWireSpan message, guint32 number)
{
  const char *domain = hr_parser_find_text (parser, message, number);

  return g_str_equal (domain, "ai.onnx") ? "" : domain;
}

static const char *
find_op_name (HrParser *parser, HrWireSpan message, guint32 number, guint32 overload_number)
{
  const char *name = hr_parser_find_text (parser, message, number);
  const char *overload = hr_parser_find_text (parser, message, overload_number);
  g_autofree char *joined = *overload != '\0' ? g_strconcat (name, ":", overload, NULL) : NULL;

  return joined != NULL ? hr_parser_keep_text (parser, joined) : name;
}

/* Stores at most @room numbers in @values, as floats or integers. Returns how many there are. */
static guint64
scan_numbers (HrParser *parser, HrWireSpan message, guint32 number, gpointer values, guint64 room)
{
  HrWireType type = number == HR_ATTRIBUTE_FLOATS ? HR_WIRE_FIXED32 : HR_WIRE_VARINT;
  HrWireField field;
  guint64 count = 0;
  guint64 value;

  while (hr_parser_next (parser, &message, number, &field))
    for (; count <= HR_MAX_DESCRIPTION_BYTES / 8 &&
           hr_wire_next_number (parser->wire, &field, type, &value);
         count++)
      if (count < room && type == HR_WIRE_FIXED32)
        ((float *) values)[count] = hr_f32_from_bits ((guint32) value);
      else if (count < room)
        ((gint64 *) values)[count] = (gint64) value;
  return count;
}

static gpointer
read_numbers (HrParser *parser, HrWireSpan message, guint32 number, guint *count)
{
  guint64 found = scan_numbers (parser, message, number, NULL, 0);
  gpointer values = hr_parser_alloc (parser, found, sizeof (gint64));

  *count = values != NULL ? (guint) found : 0;
  scan_numbers (parser, message, number, values, *count);
  return values;
}

/* The oldest files leave the type out, and only the value's field tells it. */
static guint64
find_attr_type (HrParser *parser, HrWireSpan message)
{
  guint64 type = hr_parser_find (parser, message, HR_ATTRIBUTE_TYPE).value;
  HrWireField field;

  while (type == 0 && hr_wire_next (parser->wire, &message, &field))
    if (field.number >= HR_ATTRIBUTE_FLOAT && field.number <= HR_ATTRIBUTE_STRINGS)
      type = field.number - 1;
  return type;
}

/* @field is empty where the file leaves out a zero. */
static void
read_single_value (HrParser *parser, const HrWireField *field, HrAttr *attr)
{
  union
  {
    float real;
    gint64 integer;
    const char *text;
  } *value = hr_parser_alloc (parser, 1, sizeof *value);

  if (value == NULL)
    return;
  attr->count = 1;
  if (attr->type == HR_ATTR_FLOAT)
    {
      value->real = hr_f32_from_bits ((guint32) field->value);
      attr->floats = &value->real;
    }
  else if (attr->type == HR_ATTR_INT)
    {
      value->integer = (gint64) field->value;
      attr->ints = &value->integer;
    }
  else
    {
      value->text = hr_parser_read_text (parser, field);
      attr->strings = &value->text;
    }
}

static void
read_inner_message (HrParser *parser, const HrWireField *field, HrAttr *attr)
{
  gboolean is_graph = field->number == HR_ATTRIBUTE_GRAPH;
  gpointer record =
      hr_parser_alloc (parser, 1, is_graph ? sizeof (HrSourceGraph) : sizeof (HrStored));

  attr->type = HR_ATTR_OTHER;
  if (record == NULL || field->number == 0)
    return;
  attr->count = 1;
  attr->type = is_graph ? HR_ATTR_GRAPH : HR_ATTR_TENSOR;
  attr->graph = is_graph ? record : NULL;
  attr->tensor = is_graph ? NULL : record;
  if (field->number == HR_ATTRIBUTE_TENSOR)
    hr_parser_read_tensor (parser, field->body, record);
  else if (!is_graph)
    hr_parser_read_sparse_tensor (parser, field->body, record);
  else if (parser->nesting == HR_MAX_NESTING)
    hr_parser_fail (parser, HR_ERROR_LIMIT,
                    _ ("Functions and subgraphs nest deeper than the limit of %d"), HR_MAX_NESTING);
  else
    {
      parser->nesting++;
      read_graph (parser, field->body, record);
      parser->nesting--;
    }
}

static void
read_attr (HrParser *parser, const HrWireField *field, gpointer record)
{
  HrAttr *attr = record;
  HrWireSpan message = field->body;
  guint64 type = find_attr_type (parser, message);
  const char *reference = hr_parser_find_text (parser, message, HR_ATTRIBUTE_REFERENCE);
  guint32 number = type == SPARSE_TENSOR_TYPE ? HR_ATTRIBUTE_SPARSE_TENSOR : (guint32) type + 1;
  HrWireField value = hr_parser_find (parser, message, number);

  attr->name = hr_parser_find_text (parser, message, HR_ATTRIBUTE_NAME);
  attr->reference = *reference != '\0' ? reference : NULL;
  attr->type = type <= HR_ATTR_STRINGS ? (HrAttrType) type : HR_ATTR_OTHER;
  if (type == HR_ATTR_FLOAT || type == HR_ATTR_INT || type == HR_ATTR_STRING)
    read_single_value (parser, &value, attr);
  else if (type == HR_ATTR_TENSOR || type == HR_ATTR_GRAPH || type == SPARSE_TENSOR_TYPE)
    read_inner_message (parser, &value, attr);
  else if (type == HR_ATTR_FLOATS)
    attr->floats = read_numbers (parser, message, number, &attr->count);
  else if (type == HR_ATTR_INTS)
    attr->ints = read_numbers (parser, message, number, &attr->count);
  else if (type == HR_ATTR_STRINGS)
    attr->strings = read_list (parser, message, number, read_name, const char *, &attr->count);
}

/* NULL if the node does not say. */
static char *
dup_module (HrParser *parser, HrWireSpan message, const HrSourceNode *node)
{
  g_autofree char *text =
      hr_parser_dup_entry (parser, message, HR_NODE_PROTO_METADATA, HR_SCOPES_KEY);

  if (text != NULL)
    return hr_module_from_scopes (text);
  text = hr_parser_dup_entry (parser, message, HR_NODE_PROTO_METADATA, "namespace");
  if (text != NULL)
    return hr_module_from_namespace (text);
  /* An optimiser renames the nodes that it fuses, but keeps their outputs' names. */
  if (strchr (node->name, '/') == NULL && node->n_outputs > 0 && node->outputs[0][0] == '/')
    return hr_module_from_node_name (node->outputs[0]);
  return hr_module_from_node_name (node->name);
}

static void
read_node (HrParser *parser, const HrWireField *field, gpointer record)
{
  HrSourceNode *node = record;
  HrWireSpan message = field->body;
  g_autofree char *module = NULL;
  GError *stopped = NULL;

  if (hr_should_stop (&stopped))
    hr_wire_reader_fail (parser->wire, stopped);
  node->name = hr_parser_find_text (parser, message, HR_NODE_PROTO_NAME);
  node->op_type = find_op_name (parser, message, HR_NODE_PROTO_OP_TYPE, HR_NODE_PROTO_OVERLOAD);
  node->domain = find_domain (parser, message, HR_NODE_PROTO_DOMAIN);
  node->inputs =
      read_list (parser, message, HR_NODE_PROTO_INPUT, read_name, const char *, &node->n_inputs);
  node->outputs =
      read_list (parser, message, HR_NODE_PROTO_OUTPUT, read_name, const char *, &node->n_outputs);
  node->attrs =
      read_list (parser, message, HR_NODE_PROTO_ATTRIBUTE, read_attr, HrAttr, &node->n_attrs);
  node->code = hr_parser_read_code_place (parser, message);
  node->is_detached =
      hr_parser_find_entry (parser, message, HR_NODE_PROTO_METADATA, HR_DETACHED_KEY).number != 0;
  module = dup_module (parser, message, node);
  node->module = module != NULL ? hr_parser_keep_text (parser, module) : NULL;
  if (*node->op_type == '\0')
    hr_parser_fail (parser, HR_ERROR_INVALID, _ ("The node “%s” has no op type"), node->name);
}

/* Comes before all else in a graph, so that one past the limit is refused at once. */
static void
count_nodes (HrParser *parser, HrWireSpan message, guint32 number)
{
  parser->n_nodes += hr_parser_count (parser, message, number);
  if (parser->n_nodes > HR_MAX_NODES)
    hr_parser_fail (parser, HR_ERROR_LIMIT, _ ("The model has more nodes than the limit of %d"),
                    HR_MAX_NODES);
}

/* The graph's inputs, outputs and initializers must have been read. */
static void
read_nodes (HrParser *parser, HrWireSpan message, guint32 number, HrSourceGraph *graph)
{
  HrSourceNode *nodes;
  GError *error = NULL;

  graph->nodes = nodes =
      read_list (parser, message, number, read_node, HrSourceNode, &graph->n_nodes);
  for (guint i = 0; i < graph->n_nodes; i++)
    nodes[i].file_index = i;

  if (hr_parser_is_ok (parser) &&
      !hr_source_graph_order (graph, parser->nesting > 0, parser->model->pool, &error))
    hr_wire_reader_fail (parser->wire, error);
  if (hr_parser_is_ok (parser) && parser->nesting == 0)
    hr_source_graph_settle_modules (graph, parser->model->pool);
}

/* Converters write these for any open size, so two of them need not be equal. */
static gboolean
is_placeholder (const char *dim_name)
{
  return g_strv_contains ((const char *const[]){ "", "?", "*", "-1", "None", NULL }, dim_name);
}

static void
read_dims (HrParser *parser, HrWireSpan shape, HrValueInfo *info)
{
  guint rank = hr_parser_count (parser, shape, HR_SHAPE_DIM);
  gint64 *dims = hr_parser_alloc (parser, MIN (rank, HR_MAX_RANK), sizeof *dims);
  const char **names = hr_parser_alloc (parser, MIN (rank, HR_MAX_RANK), sizeof *names);
  HrWireField dim;

  if (rank > HR_MAX_RANK)
    hr_parser_fail (parser, HR_ERROR_LIMIT,
                    _ ("The tensor “%s” has more axes than the limit of %d"), info->name,
                    HR_MAX_RANK);
  if (dims == NULL || names == NULL)
    return;
  for (guint i = 0; i < rank && hr_parser_next (parser, &shape, HR_SHAPE_DIM, &dim); i++)
    {
      HrWireField size = hr_parser_find (parser, dim.body, HR_DIM_VALUE);
      const char *name = hr_parser_find_text (parser, dim.body, HR_DIM_NAME);

      dims[i] = size.number != 0 ? MAX ((gint64) size.value, -1) : -1;
      names[i] = dims[i] < 0 && !is_placeholder (name) ? name : NULL;
    }
  info->rank = (int) rank;
  info->dims = dims;
  info->dim_names = names;
}

static void
read_value_info (HrParser *parser, const HrWireField *field, gpointer record)
{
  HrValueInfo *info = record;
  HrWireSpan type = hr_parser_find (parser, field->body, HR_VALUE_TYPE).body;
  HrWireSpan tensor = hr_parser_find (parser, type, HR_TYPE_TENSOR).body;
  guint64 dtype = hr_parser_find (parser, tensor, HR_TYPE_ELEMENT).value;
  HrWireField shape = hr_parser_find (parser, tensor, HR_TYPE_SHAPE);

  info->name = hr_parser_find_text (parser, field->body, HR_VALUE_NAME);
  info->dtype = dtype < HR_N_DTYPES ? (HrDtype) dtype : HR_DTYPE_UNKNOWN;
  info->rank = -1;
  if (shape.number != 0)
    read_dims (parser, shape.body, info);
}

static void
read_parameter (HrParser *parser, const HrWireField *field, gpointer record)
{
  *(HrValueInfo *) record =
      (HrValueInfo){ .name = hr_parser_read_text (parser, field), .rank = -1 };
}

static void
read_initializer (HrParser *parser, const HrWireField *field, gpointer record)
{
  hr_parser_read_tensor (parser, field->body, record);
}

/* Of two initializers with one name, the later counts, as in ONNX Runtime. */
static void
read_initializers (HrParser *parser, HrWireSpan message, HrSourceGraph *graph, GHashTable *by_name)
{
  guint n_sparse = hr_parser_count (parser, message, HR_GRAPH_SPARSE_INITIALIZER);
  guint count;
  HrStored *stored = read_padded_list (parser, message, HR_GRAPH_INITIALIZER, read_initializer,
                                       sizeof *stored, n_sparse, &count);
  HrWireField field;

  if (stored == NULL)
    return;
  for (; n_sparse > 0 && hr_parser_next (parser, &message, HR_GRAPH_SPARSE_INITIALIZER, &field);
       n_sparse--)
    hr_parser_read_sparse_tensor (parser, field.body, &stored[count++]);
  for (guint i = 0; i < count; i++)
    {
      HrStored *place = g_hash_table_lookup (by_name, stored[i].name);

      if (place == NULL)
        place = &stored[graph->n_initializers++];
      *place = stored[i];
      g_hash_table_insert (by_name, (gpointer) place->name, place);
    }
  graph->initializers = stored;
}

static void
read_graph (HrParser *parser, HrWireSpan message, HrSourceGraph *graph)
{
  g_autoptr (GHashTable) initializers = g_hash_table_new (g_str_hash, g_str_equal);
  guint n_listed;
  HrValueInfo *inputs;

  count_nodes (parser, message, HR_GRAPH_NODE);
  inputs = read_list (parser, message, HR_GRAPH_INPUT, read_value_info, HrValueInfo, &n_listed);
  graph->name = hr_parser_find_text (parser, message, HR_GRAPH_NAME);
  graph->outputs =
      read_list (parser, message, HR_GRAPH_OUTPUT, read_value_info, HrValueInfo, &graph->n_outputs);
  graph->infos = read_list (parser, message, HR_GRAPH_VALUE_INFO, read_value_info, HrValueInfo,
                            &graph->n_infos);
  read_initializers (parser, message, graph, initializers);
  graph->inputs = inputs;
  for (guint i = 0; i < n_listed; i++)
    {
      HrStored *stored = g_hash_table_lookup (initializers, inputs[i].name);

      if (stored == NULL)
        inputs[graph->n_inputs++] = inputs[i];
      else if (graph == &parser->model->graph && parser->has_defaults)
        stored->input = hr_pool_dup (parser->model->pool, &inputs[i], 1, sizeof *inputs);
    }
  if (hr_parser_is_ok (parser))
    hr_parser_read_origins (parser, message, graph);
  read_nodes (parser, message, HR_GRAPH_NODE, graph);
}

static void
read_opset (HrParser *parser, const HrWireField *field, gpointer record)
{
  guint64 version = hr_parser_find (parser, field->body, HR_OPSET_VERSION).value;

  *(HrOpset *) record = (HrOpset){ find_domain (parser, field->body, HR_OPSET_DOMAIN),
                                   (int) MIN (version, G_MAXINT) };
}

static void
read_function (HrParser *parser, const HrWireField *field, gpointer record)
{
  HrFunction *function = record;
  HrSourceGraph *body = &function->body;
  HrWireSpan message = field->body;

  count_nodes (parser, message, HR_FUNCTION_NODE);
  function->name = body->name =
      find_op_name (parser, message, HR_FUNCTION_NAME, HR_FUNCTION_OVERLOAD);
  function->domain = find_domain (parser, message, HR_FUNCTION_DOMAIN);
  function->defaults =
      read_list (parser, message, HR_FUNCTION_DEFAULT, read_attr, HrAttr, &function->n_defaults);
  function->opsets =
      read_list (parser, message, HR_FUNCTION_OPSET, read_opset, HrOpset, &function->n_opsets);
  body->inputs =
      read_list (parser, message, HR_FUNCTION_INPUT, read_parameter, HrValueInfo, &body->n_inputs);
  body->outputs = read_list (parser, message, HR_FUNCTION_OUTPUT, read_parameter, HrValueInfo,
                             &body->n_outputs);
  body->infos = read_list (parser, message, HR_FUNCTION_VALUE_INFO, read_value_info, HrValueInfo,
                           &body->n_infos);
  read_nodes (parser, message, HR_FUNCTION_NODE, body);
  g_hash_table_add (parser->model->functions, function);
}

static void
read_opsets (HrParser *parser, HrWireSpan message)
{
  guint count;
  const HrOpset *opsets = read_list (parser, message, HR_MODEL_OPSET, read_opset, HrOpset, &count);

  for (guint i = 0; i < count; i++)
    g_hash_table_insert (parser->model->opsets, (gpointer) opsets[i].domain,
                         GINT_TO_POINTER (opsets[i].version));
  if (count == 0 &&
      hr_parser_find (parser, message, HR_MODEL_IR_VERSION).value < FIRST_IR_WITH_OPSETS)
    g_hash_table_insert (parser->model->opsets, "", GINT_TO_POINTER (1));
  else if (count == 0)
    hr_parser_fail (
        parser, HR_ERROR_INVALID,
        _ ("The file names no opset, so it is probably truncated. Download or export it again."));
}

static void
read_model (HrParser *parser, HrWireSpan message)
{
  guint n_functions;
  HrWireField entry;

  read_opsets (parser, message);
  parser->has_defaults =
      hr_parser_find (parser, message, HR_MODEL_IR_VERSION).value >= FIRST_IR_WITH_DEFAULTS;
  read_graph (parser, hr_parser_find (parser, message, HR_MODEL_GRAPH).body, &parser->model->graph);
  read_list (parser, message, HR_MODEL_FUNCTION, read_function, HrFunction, &n_functions);
  while (hr_parser_next (parser, &message, HR_MODEL_METADATA, &entry))
    g_hash_table_insert (parser->model->metadata,
                         (gpointer) hr_parser_find_text (parser, entry.body, HR_ENTRY_KEY),
                         (gpointer) hr_parser_find_text (parser, entry.body, HR_ENTRY_VALUE));
  if (parser->model->graph.n_outputs == 0)
    hr_parser_fail (parser, HR_ERROR_INVALID, _ ("The graph has no outputs"));
}

/* Whether the outermost fields are those of a model. If not, says what the file is instead. */
static gboolean
check_outline (HrParser *parser, GError **error)
{
  guint n_graphs = hr_parser_count (parser, hr_wire_reader_get_span (parser->wire), HR_MODEL_GRAPH);
  const char *explanation;

  if (n_graphs == 1 && hr_parser_is_ok (parser))
    return TRUE;
  explanation = hr_sniff_explain (parser->model->blob);
  if (explanation != NULL)
    return hr_fail (error, HR_ERROR_INVALID, "%s", explanation);
  if (!hr_wire_reader_check (parser->wire, error))
    return FALSE;
  return hr_fail (
      error, HR_ERROR_INVALID,
      n_graphs == 0
          ? _ ("The file holds no graph, so it is truncated or not an ONNX model")
          : _ ("The file holds several models, one after another. Download or export it again."));
}

HrModel *
hr_onnx_read (HrBlob *blob, const char *path, HrBlob *archive, GError **error)
{
  g_autoptr (HrModel) model = hr_model_new (blob, path);
  g_auto (HrParser) parser = { 0 };

  model->archive = archive != NULL ? hr_blob_ref (archive) : NULL;
  hr_parser_init (&parser, model);
  if (!check_outline (&parser, error))
    return NULL;
  read_model (&parser, hr_wire_reader_get_span (parser.wire));
  if (!hr_blob_check_unchanged (blob, error) || !hr_wire_reader_check (parser.wire, error) ||
      !hr_model_check_calls (model, error))
    return NULL;
  return g_steal_pointer (&model);
}
