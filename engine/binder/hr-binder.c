#include "engine/binder/hr-binder.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-stop.h"
#include "engine/rules/hr-rule-builder.h"

/* How many inputs a message lists. */
#define MAX_LISTED 6

static void
list_clear (gpointer data)
{
  g_array_unref (((HrList *) data)->items);
}

void
hr_binder_init (HrBinder *self, HrModel *model, const HrSourceGraph *source, GHashTable *values)
{
  *self = (HrBinder){
    .graph = hr_graph_new (model, source),
    .model = model,
    .values = values,
    .dims = g_hash_table_new (g_str_hash, g_str_equal),
    .lengths = g_hash_table_new (g_str_hash, g_str_equal),
    .bounds = g_hash_table_new (g_str_hash, g_str_equal),
    .facts = g_array_new (FALSE, TRUE, sizeof (HrFacts)),
    .asks = g_array_new (FALSE, FALSE, sizeof (HrAsk)),
    .lists = g_array_new (FALSE, FALSE, sizeof (HrList)),
    .weights = g_hash_table_new (NULL, NULL),
    .failures = g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify) g_error_free),
  };
  self->pool = hr_graph_get_pool (self->graph);
  g_array_set_clear_func (self->lists, list_clear);
}

void
hr_binder_clear (HrBinder *self)
{
  g_clear_pointer (&self->failures, g_hash_table_unref);
  g_clear_pointer (&self->weights, g_hash_table_unref);
  g_clear_pointer (&self->lists, g_array_unref);
  g_clear_pointer (&self->asks, g_array_unref);
  g_clear_pointer (&self->facts, g_array_unref);
  g_clear_pointer (&self->lengths, g_hash_table_unref);
  g_clear_pointer (&self->bounds, g_hash_table_unref);
  g_clear_pointer (&self->dims, g_hash_table_unref);
  g_clear_pointer (&self->graph, hr_graph_unref);
}

gboolean
hr_binder_spend (HrBinder *self, guint64 work, GError **error)
{
  if (hr_should_stop (error))
    {
      self->exhausted = TRUE;
      return FALSE;
    }
  self->exhausted |= work > HR_MAX_NODES - self->work;
  if (self->exhausted)
    return hr_fail (
        error, HR_ERROR_LIMIT,
        _ ("With its loops and functions written out, the model is past the limit of %d nodes"),
        HR_MAX_NODES);
  self->work += work;
  return TRUE;
}

/* A file's own name wins over one that was made up for a part of an expansion. */
static void
make_room_for_name (HrBinder *self, const char *name)
{
  const HrTensor *holder = hr_graph_find_tensor (self->graph, name);
  g_autofree char *other = NULL;

  if (holder == NULL || !g_str_equal (holder->name, name))
    return;
  other = g_strdup_printf ("%s#%u'", name, holder->id);
  hr_graph_rename_tensor (self->graph, holder->id, hr_pool_strdup (self->pool, other));
}

static const char *
unique_name (HrBinder *self, const char *name, guint id)
{
  g_autofree char *other = NULL;
  const HrTensor *holder = hr_graph_find_tensor (self->graph, name);

  if (holder == NULL || holder->id == id)
    return name;
  if (self->depth == 0)
    {
      make_room_for_name (self, name);
      return name;
    }
  other = g_strdup_printf ("%s#%u'", name, id);
  return hr_pool_strdup (self->pool, other);
}

void
hr_binder_rename (HrBinder *self, guint tensor, const char *name)
{
  hr_graph_rename_tensor (self->graph, tensor, unique_name (self, name, tensor));
  hr_binder_take_given (self, hr_graph_edit_tensor (self->graph, tensor));
}

static HrTensor *
add_tensor (HrBinder *self, const char *name, const HrInferred *inferred)
{
  const char *unique = unique_name (self, name, self->facts->len);
  HrTensor *tensor = hr_graph_add_tensor (self->graph, unique);

  if (self->depth == 0 && hr_graph_find_tensor (self->graph, unique) != tensor)
    hr_graph_rename_tensor (self->graph, tensor->id, unique);
  g_array_set_size (self->facts, tensor->id + 1);
  tensor->dtype = inferred->dtype;
  tensor->shape.rank = inferred->shape.rank;
  memcpy (tensor->shape.dims, inferred->shape.dims, inferred->shape.rank * sizeof (gint64));
  tensor->stored = inferred->stored;
  tensor->value = inferred->value;
  if (tensor->stored != NULL || tensor->value != NULL)
    {
      tensor->kind = tensor->stored != NULL ? HR_TENSOR_WEIGHT : HR_TENSOR_CONSTANT;
      hr_binder_get_facts (self, tensor->id)->known = HR_KNOWN_STATIC;
    }
  return tensor;
}

HrTensor *
hr_binder_add_input (HrBinder *self, const char *name, HrDtype dtype, const HrShape *shape)
{
  HrTensor *tensor = add_tensor (self, name, &(HrInferred){ dtype, *shape });

  tensor->kind = HR_TENSOR_INPUT;
  tensor->from_inputs = TRUE;
  hr_binder_take_given (self, tensor);
  return tensor;
}

guint
hr_binder_add_stored (HrBinder *self, const char *name, const HrStored *stored)
{
  HrTensor *tensor = g_hash_table_lookup (self->weights, stored);

  if (tensor == NULL)
    {
      tensor = add_tensor (self, name, &(HrInferred){ stored->dtype, stored->shape, stored });
      hr_binder_take_given (self, tensor);
      g_hash_table_insert (self->weights, (gpointer) stored, tensor);
    }
  return tensor->id;
}

static HrNode
describe_call (HrBinder *self, const HrCall *call, const HrOpDef *def)
{
  return (HrNode){
    .name = call->name,
    .op_type = call->op_type,
    .module = self->source->module,
    .def = def,
    .entry = def != &hr_op_opaque ? def : hr_op_find (call->domain, call->op_type),
    .opset = call->opset,
    .source = self->source,
    .expanded = self->depth > 0,
    .n_inputs = call->n_inputs,
    .n_outputs = call->n_outputs,
    .n_attrs = call->n_attrs,
    .inputs = call->inputs,
    .attrs = call->attrs,
  };
}

/* Adds a copy of @draft, with its outputs. They inherit what is uncertain about its inputs. */
static HrNode *
commit (HrBinder *self, const HrNode *draft, const char *const *names, const HrInferred *inferred,
        guint *outputs)
{
  HrNode *node = hr_graph_add_node (self->graph, draft);
  HrSizeKind size_kind = HR_SIZE_EXACT;
  gboolean from_inputs = FALSE;
  gboolean pending = FALSE;
  gboolean stored = draft->def == &hr_op_opaque;

  node->inputs = hr_pool_dup (self->pool, draft->inputs, draft->n_inputs, sizeof (guint));
  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (self->graph, node, i);

      if (input == NULL)
        continue;
      size_kind = MAX (size_kind, input->size_kind);
      from_inputs |= input->from_inputs;
      pending |= hr_binder_get_facts (self, input->id)->pending;
      stored |= hr_binder_get_facts (self, input->id)->stored;
    }
  for (guint i = 0; i < node->n_outputs; i++)
    {
      HrTensor *tensor;

      outputs[i] = HR_NONE;
      if (names[i] == NULL)
        continue;
      tensor = add_tensor (self, names[i], &inferred[i]);
      tensor->producer = node->id;
      tensor->size_kind = size_kind;
      tensor->from_inputs = from_inputs;
      hr_binder_get_facts (self, tensor->id)->pending = pending;
      hr_binder_get_facts (self, tensor->id)->stored = stored;
      outputs[i] = tensor->id;
    }
  node->outputs = hr_pool_dup (self->pool, outputs, node->n_outputs, sizeof (guint));
  return node;
}

guint
hr_binder_add_constant (HrBinder *self, const char *name, HrArray *value)
{
  const HrCall call = {
    .name = name, .op_type = "Constant", .opset = HR_NEWEST_OPSET, .n_outputs = 1
  };
  HrNode draft = describe_call (self, &call, hr_op_find (NULL, "Constant"));
  HrInferred inferred = { value->dtype, value->shape, .value = hr_array_ref (value) };
  guint tensor;

  hr_pool_adopt (self->pool, value, (GDestroyNotify) hr_array_unref);
  draft.role = HR_NODE_FOLDED;
  commit (self, &draft, &name, &inferred, &tensor);
  return tensor;
}

HrNode *
hr_binder_add_opaque (HrBinder *self, const HrCall *call, const HrAssumption *sizes,
                      gboolean pending, guint *outputs)
{
  g_autoptr (GArray) inputs = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autofree HrInferred *inferred = g_new0 (HrInferred, call->n_outputs + 1);
  HrNode draft = describe_call (self, call, &hr_op_opaque);
  HrNode *node;

  for (guint i = 0; i < call->n_inputs; i++)
    {
      pending |= hr_binder_is_pending (self, call->inputs[i]);
      if (call->inputs[i] == HR_NONE)
        g_array_append_val (inputs, call->inputs[i]);
      else
        hr_binder_flatten (self, call->inputs[i], inputs);
    }
  draft.inputs = (const guint *) inputs->data;
  draft.n_inputs = inputs->len;
  for (guint i = 0; i < call->n_outputs; i++)
    inferred[i] = sizes[i].tensor;
  node = commit (self, &draft, call->names, inferred, outputs);
  for (guint i = 0; i < call->n_outputs; i++)
    if (outputs[i] != HR_NONE)
      {
        HrTensor *tensor = hr_graph_edit_tensor (self->graph, outputs[i]);

        tensor->size_kind =
            sizes[i].kind == HR_SIZE_EXACT ? HR_SIZE_EXACT : MAX (tensor->size_kind, sizes[i].kind);
        hr_binder_get_facts (self, outputs[i])->pending = pending;
      }
  return node;
}

/* Kernels compute with neither strings nor complex numbers. */
static gboolean
is_computable (const HrTensor *tensor)
{
  return tensor->dtype != HR_STRING && tensor->dtype != HR_C64 && tensor->dtype != HR_C128;
}

static void
finish_node (HrBinder *self, HrNode *node)
{
  gboolean computable = TRUE;
  gboolean packed = FALSE; /* a chunk could start in the middle of a byte */
  gint64 largest = 0;

  for (guint i = 0; i < node->n_inputs + node->n_outputs; i++)
    {
      const HrTensor *tensor = i < node->n_inputs
                                   ? hr_node_get_input (self->graph, node, i)
                                   : hr_node_get_output (self->graph, node, i - node->n_inputs);

      if (tensor == NULL || (i < node->n_inputs && !hr_node_reads (node, i)))
        continue;
      computable &= is_computable (tensor);
      packed |= hr_dtype_get_bits (tensor->dtype) < 8;
      largest = MAX (largest, hr_shape_get_count (&tensor->shape));
    }
  if (node->def == &hr_op_opaque || (!computable && hr_op_can_run (node->def)))
    {
      node->def = &hr_op_opaque;
      return;
    }
  if (node->def->flops != NULL)
    node->flops = node->def->flops (self->graph, node);
  else if (node->def->op_class != HR_OP_CLASS_MOVE)
    node->flops = (double) largest;
  hr_binder_fold (self, node);
  if ((node->role != HR_NODE_FOLDED || self->guard != NULL) && node->def->axes != NULL && !packed)
    node->rule = hr_rule_build (self->graph, node, self->pool);
}

static gboolean
check_output (const HrInferred *output, guint index, GError **error)
{
  g_autofree char *shape = NULL;
  gboolean negative = FALSE;

  if (output->dtype == HR_DTYPE_UNKNOWN)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("it has no output %u"), index);
  if (hr_shape_is_valid (&output->shape))
    return TRUE;
  for (int i = 0; i < output->shape.rank; i++)
    negative |= output->shape.dims[i] < 0;
  shape = hr_shape_to_string (&output->shape);
  if (negative)
    return hr_fail (error, HR_ERROR_INVALID, _ ("its output would have the shape %s"), shape);
  return hr_fail (error, HR_ERROR_LIMIT,
                  _ ("its output, of shape %s, is past the limit of %lld elements"), shape,
                  (long long) HR_MAX_ELEMENTS);
}

/* A size that was read off an upper bound gives another only where results rise with it. And as
 * mere data, it casts no doubt on a size. */
static HrSizeKind
inherit_size_kind (const HrBinder *self, const HrNode *node)
{
  HrSizeKind most = HR_SIZE_EXACT;

  for (guint i = 0; i < node->n_inputs; i++)
    {
      const HrTensor *input = hr_node_get_input (self->graph, node, i);
      HrSizeKind kind = input != NULL ? input->size_kind : HR_SIZE_EXACT;
      gboolean is_size = kind != HR_SIZE_EXACT && input->kind == HR_TENSOR_CONSTANT;

      if (is_size && node->role != HR_NODE_FOLDED && node->def->op_class != HR_OP_CLASS_MOVE)
        kind = HR_SIZE_AT_MOST;
      else if (is_size && node->def->falls_with >> MIN (i, 31) & 1)
        kind = HR_SIZE_UNKNOWN;
      most = MAX (most, kind);
    }
  return most;
}

static gboolean
add_plain (HrBinder *self, const HrCall *call, const HrOpDef *def, guint *outputs, GError **error)
{
  g_autofree HrInferred *inferred = g_new0 (HrInferred, call->n_outputs);
  HrNode draft = describe_call (self, call, def);
  HrInfer infer = { self->graph, &draft, self->pool, self, call->names, inferred };
  HrNode *node;

  for (guint i = 0; i < call->n_inputs; i++)
    if (hr_binder_get_list (self, call->inputs[i]) != NULL)
      return hr_fail (error, HR_ERROR_INVALID, _ ("input %u must be a tensor"), i);
  if (!def->infer (&infer, error))
    return FALSE;
  for (guint i = 0; i < call->n_outputs; i++)
    if (call->names[i] != NULL && !check_output (&inferred[i], i, error))
      return FALSE;
  node = commit (self, &draft, call->names, inferred, outputs);
  finish_node (self, node);
  for (guint i = 0; i < call->n_outputs; i++)
    if (outputs[i] != HR_NONE)
      hr_graph_edit_tensor (self->graph, outputs[i])->size_kind =
          i == 0 && infer.sized_by_first ? hr_infer_input (&infer, 0)->size_kind
                                         : inherit_size_kind (self, node);
  return TRUE;
}

static gboolean
add_call (HrBinder *self, const HrCall *call, guint *outputs, GError **error)
{
  const HrOpDef *def = hr_op_find (call->domain, call->op_type);
  const HrFunction *function = NULL;
  gboolean kept = FALSE;

  if (def == NULL || *call->domain != '\0')
    function = hr_model_find_function (self->model, call->domain, call->op_type);
  if (function != NULL)
    return hr_binder_expand (self, call, NULL, function, outputs, &kept, error);
  if (def == NULL)
    return hr_fail (error, HR_ERROR_UNSUPPORTED, _ ("Headroom does not know this op"));
  for (guint i = 0; i < def->min_inputs; i++)
    if (i >= call->n_inputs || call->inputs[i] == HR_NONE)
      return hr_fail (error, HR_ERROR_INVALID, _ ("input %u is missing"), i);
  if (def->expand != NULL)
    {
      if (!hr_binder_expand (self, call, def, NULL, outputs, &kept, error))
        return FALSE;
      if (!kept)
        return TRUE;
    }
  return add_plain (self, call, def, outputs, error);
}

static void
name_the_call (HrBinder *self, const HrCall *call, GError **error)
{
  g_autoptr (GString) inputs = g_string_new (NULL);
  const char *name = *call->name != '\0' ? call->name : call->names[0];

  for (guint i = 0; i < MIN (call->n_inputs, MAX_LISTED); i++)
    if (call->inputs[i] < HR_LIST_BIT)
      {
        const HrTensor *tensor = hr_graph_get_tensor (self->graph, call->inputs[i]);
        g_autofree char *shape = hr_shape_to_string (&tensor->shape);

        if (inputs->len > 0)
          g_string_append (inputs, ", ");
        /* Translators: a tensor's name and its shape. */
        g_string_append_printf (inputs, _ ("“%s” (%s)"), tensor->name, shape);
      }
  if (inputs->len > 0)
    /* Translators: an op's type, a node's name and a list of tensors. The reason follows. */
    g_prefix_error (error, _ ("%s “%s” cannot take %s: "), call->op_type, name, inputs->str);
  else
    /* Translators: an op's type and a node's name. The reason follows. */
    g_prefix_error (error, _ ("%s “%s”: "), call->op_type, name);
}

gboolean
hr_binder_add (HrBinder *self, const HrCall *call, guint *outputs, GError **error)
{
  if (!hr_binder_spend (self, 1, error))
    return FALSE;
  self->waiting = FALSE;
  for (guint i = 0; i < HR_MAX_ASSUMED; i++)
    self->assumptions[i].tensor.dtype = HR_DTYPE_UNKNOWN;
  if (add_call (self, call, outputs, error))
    return TRUE;
  if (self->depth == 0 || error == NULL || !g_error_matches (*error, HR_ERROR, HR_ERROR_LIMIT))
    name_the_call (self, call, error);
  return FALSE;
}

const HrList *
hr_binder_get_list (const HrBinder *self, guint value)
{
  if (value == HR_NONE || value < HR_LIST_BIT)
    return NULL;
  return &g_array_index (self->lists, HrList, value - HR_LIST_BIT);
}

guint
hr_binder_add_list (HrBinder *self, const HrList *list)
{
  HrList copy = *list;

  g_array_ref (copy.items);
  g_array_append_val (self->lists, copy);
  return HR_LIST_BIT + self->lists->len - 1;
}

guint
hr_binder_add_shadow (HrBinder *self, guint value, const guint *tensors, guint count)
{
  g_autofree char *made = g_strdup_printf ("sequence#%u'", self->facts->len);
  const char *name = hr_pool_strdup (self->pool, made);
  HrCall call = {
    name, "Sequence", "", HR_NEWEST_OPSET, count, 1, .inputs = tensors, .names = &name
  };
  HrList list = *hr_binder_get_list (self, value);

  hr_binder_add_opaque (self, &call, &(HrAssumption){ { HR_F32 }, HR_SIZE_UNKNOWN }, TRUE,
                        &list.shadow);
  return hr_binder_add_list (self, &list);
}

guint
hr_binder_get_shadow (const HrBinder *self, guint value)
{
  const HrList *list = hr_binder_get_list (self, value);

  return list == NULL ? value : list->shadow != 0 ? list->shadow : HR_NONE;
}

/* Lists nest only as an optional sequence of tensors. */
void
hr_binder_flatten (const HrBinder *self, guint value, GArray *tensors)
{
  const HrList *list = hr_binder_get_list (self, value);

  if (list != NULL && list->optional)
    {
      value = list->length > 0 ? hr_list_get (list, 0) : HR_NONE;
      list = hr_binder_get_list (self, value);
    }
  if (list != NULL)
    g_array_append_vals (tensors, list->items->data, list->length);
  else if (value != HR_NONE)
    g_array_append_val (tensors, value);
}

gboolean
hr_binder_is_pending (const HrBinder *self, guint value)
{
  const HrList *list = hr_binder_get_list (self, value);

  if (list != NULL)
    return list->assumed;
  return value != HR_NONE && hr_binder_get_facts (self, value)->pending;
}

gboolean
hr_binder_is_uncertain (const HrBinder *self, guint value)
{
  return hr_binder_is_pending (self, value) ||
         (value < HR_LIST_BIT &&
          hr_graph_get_tensor (self->graph, value)->size_kind != HR_SIZE_EXACT);
}
