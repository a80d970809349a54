/* The file's nodes, one by one. */
#include "engine/read/torch/hr-aten-scope.h"

#include "engine/base/hr-limits.h"
#include "engine/base/hr-stop.h"

#define KEYWORD_ARGUMENT 2
#define MAX_VIEW_DEPTH 256

static const json_t *
get_argument (const json_t *node, gsize index)
{
  return json_object_get (json_array_get (json_object_get (node, "inputs"), index), "arg");
}

/* Of the tensors among the node's results. */
static GPtrArray *
list_result_names (HrAten *aten, const json_t *node)
{
  const json_t *outputs = json_object_get (node, "outputs");
  GPtrArray *names = hr_aten_new_array (aten);

  for (gsize i = 0; i < json_array_size (outputs); i++)
    {
      const json_t *one = json_object_get (json_array_get (outputs, i), "as_tensor"),
                   *several = json_object_get (json_array_get (outputs, i), "as_tensors");

      for (gsize k = 0; k < (one != NULL ? 1 : json_array_size (several)); k++)
        g_ptr_array_add (names, (gpointer) hr_json_get_text (
                                    one != NULL ? one : json_array_get (several, k), "name"));
    }
  return names;
}

/* "add_" and "__iand__" do, and "__and__" does not. */
static gboolean
works_in_place (const char *target)
{
  return g_regex_match_simple ("^\\w+\\.(\\w*[^_]_|__i(and|or|xor|lshift|rshift)__)(\\.|$)", target,
                               0, 0);
}

gboolean
hr_aten_read_call (HrAtenScope *scope, const json_t *node, HrAtenValue *first, HrAtenCall *call)
{
  HrAten *aten = scope->aten;
  const json_t *inputs = json_object_get (node, "inputs");
  const char *target = hr_json_get_text (node, "target");
  GPtrArray *names = list_result_names (aten, node);

  if (g_str_has_prefix (target, "torch.ops."))
    target = strchr (strchr (target, '.') + 1, '.') + 1;
  *call = (HrAtenCall){ hr_pool_strndup (aten->pool, target,
                                         strlen (target) -
                                             (g_str_has_suffix (target, ".default") ? 8 : 0)),
                        "", hr_aten_new_table (aten), hr_aten_new_array (aten) };
  if (g_str_has_prefix (target, "aten."))
    {
      gsize length = strcspn (target += strlen ("aten."), ".");

      length -= length > 1 && target[length - 1] == '_' && target[length - 2] != '_';
      call->name = hr_pool_strndup (aten->pool, target, length);
    }
  for (guint i = 0; i < names->len; i++)
    g_ptr_array_add (call->results, (gpointer) hr_aten_scope_get_meta (scope, names->pdata[i]));
  for (gsize i = 0; i < json_array_size (inputs) && names->len > 0; i++)
    {
      const char *name = hr_json_get_text (json_array_get (inputs, i), "name");
      HrAtenValue *value =
          i == 0 && first != NULL ? first : hr_aten_scope_read (scope, get_argument (node, i));

      g_hash_table_insert (
          call->arguments,
          (gpointer) (*name != '\0' ? name : hr_aten_format (aten, "%" G_GSIZE_FORMAT, i)), value);
    }
  if (names->len == 0 || aten->error != NULL)
    return FALSE;
  call->dtype = hr_aten_read_dtype (json_object_get (call->results->pdata[0], "dtype"));
  return TRUE;
}

/* Whether the call gives the same results for any strides, and writes to nothing else. */
static gboolean
can_repeat (const HrAtenCall *call, const json_t *node)
{
  const json_t *outputs = json_object_get (node, "outputs");

  for (gsize i = 0; json_array_size (outputs) > 1 && i < json_array_size (outputs); i++)
    if (json_object_get (json_array_get (outputs, i), "as_tensor") == NULL)
      return FALSE;
  return !g_hash_table_contains (call->arguments, "out") &&
         !g_regex_match_simple (
             "^higher_order|as_strided|^aten\\.(set|resize(_as)?)_|_foreach_\\w+_", call->target, 0,
             0) &&
         (!hr_aten_is (g_hash_table_lookup (call->arguments, "running_mean"), HR_ATEN_TENSOR) ||
          g_regex_match_simple ("_functional|_no_training", call->target, 0, 0));
}

static HrAtenValue *
add_foreign (HrAten *aten, const json_t *node, const HrAtenCall *call)
{
  const json_t *inputs = json_object_get (node, "inputs"),
               *outputs = json_object_get (node, "outputs");
  HrAtenValue *shapes = hr_aten_list (aten), *dtypes = hr_aten_list (aten), *results;
  g_autoptr (GString) text = g_string_new (NULL);
  GPtrArray *tensors = hr_aten_new_array (aten);
  gboolean can = can_repeat (call, node);

  for (gsize i = 0; i < json_array_size (inputs); i++)
    {
      const json_t *input = json_array_get (inputs, i);
      const char *name = hr_json_get_text (input, "name");
      const HrAtenValue *value = g_hash_table_lookup (
          call->arguments, *name != '\0' ? name : hr_aten_format (aten, "%" G_GSIZE_FORMAT, i));

      if (value == NULL)
        continue;
      g_string_append (text, i > 0 ? ", " : "");
      if (json_integer_value (json_object_get (input, "kind")) == KEYWORD_ARGUMENT)
        g_string_append_printf (text, "%s=", name);
      can &= hr_aten_spell (aten, value, text, tensors);
      if (i == 0 && works_in_place (call->target))
        g_string_append (text, ".clone()");
    }
  for (guint i = 0; i < call->results->len; i++)
    {
      HrAtenValue *shape = hr_aten_vector (aten, hr_aten_sizes (aten, call->results->pdata[i]));
      HrDtype dtype = hr_aten_read_dtype (json_object_get (call->results->pdata[i], "dtype"));

      g_ptr_array_add (shapes->items,
                       shape != NULL ? shape : hr_aten_new (aten, HR_ATEN_NONE, HR_DTYPE_UNKNOWN));
      g_ptr_array_add (dtypes->items, hr_aten_int (aten, i == 0 ? call->dtype : dtype));
    }
  results =
      hr_aten_add_foreign (aten, call->target, can ? text->str : NULL, tensors, shapes, dtypes);
  if (results != NULL && json_object_get (json_array_get (outputs, 0), "as_tensors") != NULL)
    hr_aten_set (results->items->pdata[0], "listed", hr_aten_int (aten, TRUE));
  return results;
}

static HrAtenValue *
detach_all (HrAten *aten, HrAtenValue *value)
{
  for (guint i = 0; value->kind == HR_ATEN_LIST && i < value->items->len; i++)
    value->items->pdata[i] = detach_all (aten, value->items->pdata[i]);
  return hr_aten_detach (aten, value);
}

HrAtenValue *
hr_aten_add_call (HrAtenScope *scope, const json_t *node, const HrAtenCall *call)
{
  HrAten *aten = scope->aten;
  HrAtenValue *value, *results;
  GHashTableIter iter;

  for (g_hash_table_iter_init (&iter, call->arguments);
       scope->has_no_gradients && g_hash_table_iter_next (&iter, NULL, (gpointer *) &value);)
    g_hash_table_iter_replace (&iter, detach_all (aten, value));
  /* This overload reads the same bytes as another type. */
  value = g_str_equal (call->target, "aten.view.dtype") ? NULL : hr_aten_translate (aten, call);
  if (value == NULL)
    return add_foreign (aten, node, call);
  if (value->kind == HR_ATEN_LIST)
    return value;
  results = hr_aten_list (aten);
  g_ptr_array_add (results->items, value);
  return results;
}

/* A batch normalisation in training writes its statistics in passing, which a recomputation would
 * do twice. So it becomes the op that returns them. */
static HrAtenValue *
add_training_norm (HrAtenScope *scope, const json_t *node, HrAtenCall *call)
{
  HrAten *aten = scope->aten;
  HrAtenTensor *mean = hr_aten_scope_find (scope, get_argument (node, 3)),
               *variance = hr_aten_scope_find (scope, get_argument (node, 4));
  const HrAtenValue *training = g_hash_table_lookup (call->arguments, "training");
  HrAtenValue *results;

  if (!g_str_equal (call->target, "aten.batch_norm") || mean == NULL || variance == NULL ||
      training == NULL || training->integer == 0)
    return NULL;
  call->target = "aten._native_batch_norm_legit_functional";
  g_hash_table_remove (call->arguments, "cudnn_enabled");
  for (guint i = 0; i < 4; i++)
    g_ptr_array_add (call->results, (gpointer) mean->meta);
  if ((results = hr_aten_add_call (scope, node, call)) == NULL)
    return NULL;
  hr_aten_tensor_write (aten, mean, hr_aten_detach (aten, results->items->pdata[3]));
  hr_aten_tensor_write (aten, variance, hr_aten_detach (aten, results->items->pdata[4]));
  return results;
}

/* The graph of a block under no_grad or autocast. Its tensors' types tell what autocast did. */
static gboolean
add_block (HrAtenScope *scope, const json_t *node)
{
  const char *target = hr_json_get_text (node, "target");
  gboolean sets_gradients = g_str_has_suffix (target, ".wrap_with_set_grad_enabled");
  gsize place = sets_gradients ? 1 : 4;
  const json_t *graph =
      json_object_get (json_object_get (get_argument (node, place), "as_graph"), "graph");
  const json_t *inputs = json_object_get (graph, "inputs"),
               *outputs = json_object_get (graph, "outputs");
  GPtrArray *names = list_result_names (scope->aten, node);
  HrAtenScope *inner;

  if (graph == NULL || (!sets_gradients && !g_str_has_suffix (target, ".wrap_with_autocast")))
    return FALSE;
  if (scope->depth >= HR_MAX_NESTING)
    return !hr_aten_fail (scope->aten, HR_ERROR_LIMIT,
                          _ ("Functions and subgraphs nest deeper than the limit of %d"),
                          HR_MAX_NESTING);
  inner = hr_aten_scope_new (scope->aten, graph);
  inner->depth = scope->depth + 1;
  inner->has_no_gradients =
      sets_gradients ? json_is_false (json_object_get (get_argument (node, 0), "as_bool"))
                     : scope->has_no_gradients;
  for (gsize i = 0; i < json_array_size (inputs); i++)
    g_hash_table_insert (inner->tensors,
                         (gpointer) hr_json_get_text (
                             json_object_get (json_array_get (inputs, i), "as_tensor"), "name"),
                         hr_aten_scope_find (scope, get_argument (node, place + 1 + i)));
  hr_aten_add_nodes (inner);
  for (guint i = 0, taken = 0; i < json_array_size (outputs) && taken < names->len; i++)
    if (json_object_get (json_array_get (outputs, i), "as_tensor") != NULL)
      g_hash_table_insert (scope->tensors, names->pdata[taken++],
                           hr_aten_scope_find (inner, json_array_get (outputs, i)));
  return TRUE;
}

/* A size that is read from a tensor's value. All others follow from their formulas. */
static void
add_item (HrAtenScope *scope, const json_t *node)
{
  HrAten *aten = scope->aten;
  const json_t *output = json_array_get (json_object_get (node, "outputs"), 0);
  const char *name = hr_json_get_text (json_object_get (output, "as_sym_int"), "as_name");
  HrAtenValue *tensor;

  if (!g_regex_match_simple ("\\.(item|_local_scalar_dense)\\.", hr_json_get_text (node, "target"),
                             0, 0))
    return;
  tensor = hr_aten_convert (aten, hr_aten_scope_read (scope, get_argument (node, 0)), HR_I64);
  hr_aten_learn_size (
      aten, json_object_get (json_object_get (scope->graph, "sym_int_values"), name),
      hr_aten_op (aten, "Reshape", tensor, hr_aten_vector (aten, hr_aten_list (aten))));
}

/* In the form of PyTorch's ONNX exporter. The file has "KEY,PATH,CLASS;…", from the outermost. */
static void
begin_node (HrAten *aten, const json_t *node, const char *name)
{
  const json_t *metadata = json_object_get (node, "metadata");
  const char *stack = hr_json_get_text (metadata, "nn_module_stack"),
             *trace = hr_json_get_text (metadata, "stack_trace"), *innermost = strrchr (stack, ';');
  g_auto (GStrv) parts = g_strsplit (innermost != NULL ? innermost : stack, ",", 3);

  aten->stem = name;
  aten->metadata = hr_aten_new_bytes (aten);
  if (g_strv_length (parts) == 3)
    hr_aten_put_entry (aten->metadata, HR_NODE_PROTO_METADATA, HR_SCOPES_KEY,
                       hr_aten_format (aten, "['', '%s', 'op']", parts[1]));
  if (*trace != '\0')
    hr_aten_put_entry (aten->metadata, HR_NODE_PROTO_METADATA, HR_TRACE_KEY, trace);
}

static void
add_node (HrAtenScope *scope, const json_t *node)
{
  HrAten *aten = scope->aten;
  GPtrArray *names = list_result_names (aten, node);
  HrAtenTensor *first = hr_aten_scope_find (scope, get_argument (node, 0));
  HrAtenValue *results;
  HrAtenCall call;
  gboolean views, writes;

  begin_node (aten, node, names->len > 0 ? names->pdata[0] : "size");
  if (!hr_aten_read_call (scope, node, NULL, &call))
    {
      add_item (scope, node);
      return;
    }
  views = first != NULL && hr_aten_call_views (&call, first);
  writes = first != NULL && !views && works_in_place (call.target);
  if (views && first->depth >= MAX_VIEW_DEPTH)
    hr_aten_fail (aten, HR_ERROR_LIMIT, _ ("Views of views nest deeper than the limit of %d"),
                  MAX_VIEW_DEPTH);
  if ((results = add_training_norm (scope, node, &call)) == NULL &&
      (results = hr_aten_add_call (scope, node, &call)) == NULL)
    return;
  for (guint i = 0; i < names->len; i++)
    {
      HrAtenValue *value = results->items->pdata[i];
      HrAtenTensor *tensor;

      if (value->producer != NULL && !value->keeps_name && value->text == aten->stem)
        {
          value->text = names->pdata[i];
          value->keeps_name = TRUE;
          value->meta = NULL;
          value->varies &= hr_dtype_is_float (value->dtype);
        }
      tensor = hr_aten_scope_define (scope, names->pdata[i], value);
      hr_aten_learn_sizes (aten, value);
      if (views)
        *tensor = (HrAtenTensor){ value, tensor->meta, first->root, first->root->version, first,
                                  scope, node,         i,           first->depth + 1 };
      else if (writes && i == 0)
        {
          hr_aten_tensor_write (aten, first, value);
          g_hash_table_insert (scope->tensors, names->pdata[0], first);
        }
    }
}

void
hr_aten_add_nodes (HrAtenScope *scope)
{
  const json_t *nodes = json_object_get (scope->graph, "nodes");

  for (gsize i = 0; i < json_array_size (nodes) && scope->aten->error == NULL &&
                    !hr_should_stop (&scope->aten->error);
       i++)
    if (!add_block (scope, json_array_get (nodes, i)))
      add_node (scope, json_array_get (nodes, i));
}
